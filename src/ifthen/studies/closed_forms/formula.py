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
        return f"{self.text}\n  {self.scope}" if self.pieces and not self._constant_truth else self.text

    @property
    def scope(self) -> str:
        """What ranged and what was fixed, such as "for h in (0, 1), at k = 4"."""
        return str(self.domain)

    @property
    def _constant_truth(self) -> str:
        """The word for a comparison that holds throughout the domain, or nowhere in it."""
        if self.holds_when is None or self.holds_when.free_symbols:
            return ""
        return "always" if self.holds_when else "never"

    @property
    def expression(self) -> Any:
        """One expression in the parameters alone, or None."""
        from sympy import Piecewise

        return written_out(Piecewise(*self.pieces), self.where) if self.pieces else None

    @property
    def text(self) -> str:
        """The equation, with arithmetic as a model spells it."""
        from ifthen.studies.closed_forms.printing import plain

        if not self.pieces:
            return f"{self.question}: no closed form is known, as {self.reason}."
        *special, last = self.pieces
        lines = [f"{plain(piece.expression)}   if {plain(piece.condition)}" for piece in special]
        lines.append(plain(last.expression) + "   otherwise" * bool(special))
        text = f"{self.question} = " + f"\n{' ' * len(self.question)}   ".join(lines)
        text += "".join(f"\n  where {plain(name)} = {plain(value)}" for name, value in self.where.items())
        if self._constant_truth:
            text += f"\n  so {self.comparison} {self._constant_truth}, {self.scope}"
        elif self.holds_when is not None:
            text += f"\n  so {self.comparison} exactly when {plain(self.holds_when)}"
        return text

    @property
    def latex(self) -> str:
        """The equation, its condition and its scope, as mathematics for a display."""
        from sympy import Piecewise

        from ifthen.studies.closed_forms.printing import latex, latex_label, latex_scope

        if not self.pieces:
            return rf"{latex_label(self.question)}\text{{: no closed form is known}}"
        whole = Piecewise(*self.pieces, evaluate=False) if self.pieces[1:] else self.pieces[0].expression
        parts = [f"{latex_label(self.question)} = {latex(whole)}"]
        parts += [f"{latex(name)} = {latex(value)}" for name, value in self.where.items()]
        if self.holds_when is not None:
            when = rf"\text{{ exactly when }} {latex(self.holds_when)}"
            when = rf"\text{{ {self._constant_truth}}}" if self._constant_truth else when
            parts.append(rf"\text{{so }} {latex_label(self.comparison)} {when}")
        return r", \quad ".join(parts + latex_scope(self.domain))
