"""What a check says of a claim."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from ifthen.studies.closed_forms.domain import Domain


@dataclass(frozen=True)
class Tally:
    """What became of the points that were tried, of those that meet the assumptions."""

    decided: int = 0  # the claim had a value
    conflicts: int = 0  # no beliefs satisfy the statements
    undefined: int = 0  # a quantity has no value, or a number is outside its range
    skipped: int = 0  # left unsolved, mostly because they need the solver's slow path

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Proof:
    """What the prover found. `reason` says how the claim was proved, or why not.

    `example` is a point at which it may fail. It surely does if the example is `exact`, and rests on no bounds.
    """

    proved: bool
    reason: str
    example: list[Fraction] | None = None
    exact: bool = False


@dataclass(frozen=True)
class Witness:
    """A setting of the parameters, and the values there of the quantities that the claim compares.

    Under `prior any`, `prior` gives the probability of each world of the variables in question.
    """

    parameters: dict[str, float]
    values: dict[str, float]
    prior: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    """A claim is refuted by its `witnesses`: one point, or two for a claim that something increases or decreases.

    `reason` says how the verdict was reached, and for an unrefuted claim why there is no proof. A claim is
    unjudged if it has a value at no setting, or is past a limit, and `reason` is then that error.
    """

    claim: str
    line: int
    status: Literal["proved", "refuted", "unrefuted", "unjudged"]
    reason: str
    points: Tally = field(default_factory=Tally)
    witnesses: tuple[Witness, ...] = ()
    share: float | None = None  # if refuted: the share of evenly drawn points at which the claim does hold
    margin: float | None = None  # if unrefuted: the nearest that it came to failing
    # Whether an antecedent never holds; None if it was neither met nor ruled out.
    vacuous: bool | None = False
    domain: Domain = field(default_factory=Domain)
    notes: tuple[str, ...] = ()

    @property
    def scope(self) -> str:
        """What ranged and what was fixed, such as "for h in (0, 1), at k = 4"."""
        return str(self.domain)

    @property
    def counterexample(self) -> dict[str, float] | None:
        """The parameters' values at the first witness."""
        return dict(self.witnesses[0].parameters) if self.witnesses else None


@dataclass(frozen=True)
class Finding:
    """Whether some conditions can hold together: found with a `witness`, proved impossible, or unknown."""

    conditions: tuple[str, ...]
    status: Literal["found", "impossible", "unknown"]
    reason: str
    points: Tally
    witness: Witness | None
    domain: Domain
    notes: tuple[str, ...]

    @property
    def scope(self) -> str:
        return str(self.domain)
