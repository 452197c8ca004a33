"""A closed form, as `derive` returns it. Its expressions and conditions are SymPy's."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ifthen.studies.closed_forms.domain import Domain


def written_out(expression: Any, where: dict[Any, Any]) -> Any:
    """An expression without the symbols that `where` defines, each of them in terms of earlier ones."""
    for symbol, value in reversed(where.items()):
        expression = expression.xreplace({symbol: value})
    return expression


class Piece(NamedTuple):
    expression: Any
    condition: Any  # true for the last piece


@dataclass(frozen=True)
class ClosedForm:
    """The first of the `pieces` whose condition holds gives the question's value, wherever it has one.

    If no closed form is known there are no pieces, and `reason` says why. For a `comparison`, the question is
    the difference of its sides, and `holds_when` is its exact condition, if that is one in polynomials.
    """

    question: str
    pieces: tuple[Piece, ...] = ()
    where: dict[Any, Any] = field(default_factory=dict)  # what the pieces' other symbols stand for
    checked: int = 0  # the points at which it was compared with the solver
    reason: str = ""
    comparison: str = ""
    holds_when: Any = None
    domain: Domain = field(default_factory=Domain)
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.text}\n  {self.scope}" if self.pieces and not self.is_constant_truth else self.text

    @property
    def scope(self) -> str:
        """What ranged and what was fixed, such as "for h in (0, 1), at k = 4"."""
        return str(self.domain)

    @property
    def is_constant_truth(self) -> bool:
        """Whether the comparison holds throughout the domain, or nowhere in it. `text` then names the domain."""
        return self.holds_when is not None and not self.holds_when.free_symbols

    @property
    def expression(self) -> Any:
        """One expression in the parameters alone, or None."""
        from sympy import Piecewise

        return written_out(Piecewise(*self.pieces), self.where) if self.pieces else None

    @property
    def text(self) -> str:
        """The equation, with arithmetic as a model spells it."""
        from ifthen.studies.closed_forms.printing import as_text

        return as_text(self)

    @property
    def latex(self) -> str:
        from ifthen.studies.closed_forms.printing import as_latex

        return as_latex(self)
