"""The labels by which a table names the questions that were rated."""

import re
import unicodedata
from collections.abc import Sequence

from ifthen.compiler.expressions import INFERENCES

BEFORE = "_before"  # ends the label of a question's form before the conditional
_FULL_NAMES = ("modus ponens", "denial of the antecedent", "affirmation of the consequent", "modus tollens")
_SPELLINGS = {
    spelling.lower(): inference
    for names in (INFERENCES, _FULL_NAMES, ("MP", "denying the antecedent", "affirming the consequent"))
    for spelling, inference in zip(names, INFERENCES, strict=False)
}


def word(text: str) -> str:
    """A cell or heading without the differences that typing makes."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace(".", "").replace("_", " ").split())


def is_question(label: str) -> bool:
    """Whether a label is a question written out, such as P(C | A), which any theory can answer."""
    return bool(re.search(r"\b([PQ]\s*[(\[]|mean\s*\()", label))


def match(text: str, labels: Sequence[str]) -> str | None:
    """The one label that the text means, in any letter case. The four inferences may be spelled out."""
    if text in labels:
        return text
    if is_question(text):  # in which case matters
        alike = [label for label in labels if label.replace(" ", "") == text.replace(" ", "")]
    else:
        alike = [label for label in labels if word(label) == word(_SPELLINGS.get(word(text), text))]
    return alike[0] if len(alike) == 1 else None


def known_labels(asked: Sequence[str]) -> list[str]:
    """The inferences, and then the labels that theories ask, without the forms of these before the conditional."""
    labels = list(dict.fromkeys([*INFERENCES, *(match(label, INFERENCES) or label for label in asked)]))
    return [each for each in labels if not (each.endswith(BEFORE) and match(each[: -len(BEFORE)], labels))]
