"""The three commonest statements, each matched whole, in a third of the time that the grammar takes.

They give exactly the grammar's tree. Any other spelling, and any mistake, is left to the grammar.
"""

import re
from decimal import Decimal

from ifthen.errors import Span
from ifthen.language import syntax as s
from ifthen.language.keywords import RESERVED

_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,30})?"
_STATE = r"(?P<variable>[A-Za-z_]\w*) = (?P<state>\w+)"
_FINDING = re.compile(_STATE, re.ASCII)
_PROBABILITY = re.compile(rf"Q\({_STATE}\) = (?P<number>{_NUMBER})", re.ASCII)
_LIKELIHOOD = re.compile(rf"likelihood ([A-Za-z_]\w*) = \(({_NUMBER}(?:, {_NUMBER})+)\)", re.ASCII)
_new = tuple.__new__  # a third of the cost of a named tuple's own constructor


def common_statement(text: str, file: str, line: int) -> s.Node | None:
    """`X = a`, `Q(X = a) = 0.3` or `likelihood X = (0.8, 0.1)`; None for anything else."""
    found = _PROBABILITY.fullmatch(text) or _FINDING.fullmatch(text) or _LIKELIHOOD.fullmatch(text)
    if not found or found[1].lower() in RESERVED:
        return None
    (start, name_end), (rest, end) = found.span(1), found.span(2)
    whole = _new(Span, (file, line, 1, len(text) + 1, text))
    variable = s.Name(_new(Span, (file, line, start + 1, name_end + 1, text)), found[1])
    if found.re is _LIKELIHOOD:
        items, at = [], rest + 1
        for number in found[2].split(", "):
            items.append(s.Number(_new(Span, (file, line, at, at + len(number), text)), Decimal(number)))
            at += len(number) + 2
        return s.Likelihood(
            whole, variable, s.Vector(_new(Span, (file, line, rest, end + 2, text)), tuple(items))
        )
    state = s.Name(_new(Span, (file, line, rest + 1, end + 1, text)), found[2])
    test = s.Test(_new(Span, (file, line, start + 1, end + 1, text)), variable, "=", (state,))
    if found.re is _FINDING:
        return s.Assertion(whole, None, test, None)
    probability = s.Probability(_new(Span, (file, line, 1, end + 2, text)), "Q", test, None)
    value = s.Number(_new(Span, (file, line, found.start(3) + 1, len(text) + 1, text)), Decimal(found[3]))
    return s.Comparison(whole, (probability, value), ("=",))
