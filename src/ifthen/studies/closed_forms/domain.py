"""What a verdict or a formula speaks of: the parameters that ranged, those that were fixed, and the assumptions."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ifthen.compiler.problem import Problem
from ifthen.engine import notes
from ifthen.language.tokens import quoted
from ifthen.studies.remarks import REASSURANCE, of_many


@dataclass(frozen=True)
class Domain:
    """Ranges and values are texts in the spelling of a model, and exact. `prior` is "any", "regular" or None."""

    ranges: dict[str, str] = field(default_factory=dict)
    fixed: dict[str, str] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    prior: str | None = None

    @property
    def names_by_range(self) -> dict[str, list[str]]:
        return {
            limits: [n for n, own in self.ranges.items() if own == limits] for limits in self.ranges.values()
        }

    @property
    def priors(self) -> str:
        return f"every {'regular ' * (self.prior == 'regular')}prior"

    def __str__(self) -> str:
        """Such as "for h in (0, 1), at k = 4"."""
        ranged = [self.priors] if self.prior else []
        ranged += [
            f"{', '.join(map(quoted, names))} in {limits}" for limits, names in self.names_by_range.items()
        ]
        clauses = {
            "for": " and ".join(ranged),
            "at": ", ".join(f"{quoted(name)} = {value}" for name, value in self.fixed.items()),
            "assuming": "; ".join(self.assumptions),
        }
        return (
            ", ".join(f"{word} {text}" for word, text in clauses.items() if text) or "for the model as it is"
        )


def domain_of(problem: Problem) -> Domain:
    parameters = problem.parameters.values()
    return Domain(
        {each.name: str(each.range) for each in parameters if each.range},
        {each.name: each.value.text for each in parameters if not each.range},
        tuple(assumption.span.text for assumption in problem.assumptions),
        None if not problem.any_prior else "regular" if problem.any_prior.regular else "any",
    )


def notes_of(problem: Problem, seen: Iterable[str]) -> tuple[str, ...]:
    """The notes on reading the model, and then one of each kind that was `seen` while solving at some points."""
    read, kinds = notes.of_reading(problem, None), dict[str, None]()
    # Beside a claim, the proof of one update would read as that of the claim.
    notes.gather(kinds, [*read, *(note for note in of_many(list(seen)) if REASSURANCE not in note)])
    varies = problem.any_prior or any(each.range for each in problem.parameters.values())
    return (
        *read,
        *(f"Seen at one of the settings: {note}" if varies else note for note in kinds if note not in read),
    )
