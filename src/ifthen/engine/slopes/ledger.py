"""Where one pass gathers its slopes: in the parameters, in the statements' numbers, and in terms of beliefs."""

from collections import defaultdict
from dataclasses import dataclass, field

from ifthen.compiler.expressions import Atom, Expression, Extreme, Quantile, Symbol, Term
from ifthen.compiler.scope import Scope
from ifthen.engine.slopes.calculus import partials
from ifthen.engine.slopes.influence import Influence
from ifthen.engine.slopes.kinks import Kinks, NoSlopes
from ifthen.engine.update import Update
from ifthen.engine.walk import Route, routed
from ifthen.errors import Span

Key = tuple[float, int, float]  # a stage, a statement of it, and what tells two of its numbers apart


@dataclass
class Stated:
    """A number of a statement: a target, a likelihood, a confidence or a count of cases."""

    name: str
    value: float
    span: Span | None
    slope: float = 0.0


@dataclass
class Ledger:
    update: Update
    kinks: Kinks
    symbols: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    stated: dict[tuple[Key, str, Span | None], Stated] = field(default_factory=dict)
    terms: dict[Route, defaultdict[Term | Quantile, float]] = field(default_factory=dict)
    influences: defaultdict[Route, Influence] = field(default_factory=lambda: defaultdict(Influence))
    notes: dict[str, None] = field(default_factory=dict)
    opens_zeros: bool = True  # whether the influence also tells what a world that is impossible would do

    def add(
        self, expression: Expression, slope: float, scope: Scope | None = None, route: Route | None = None
    ) -> None:
        """Credit a slope in an expression to its atoms. In a statement's `scope`, P is the belief after `route`."""
        for atom, weight in partials(expression, slope, scope or self.update.scope, self.kinks):
            if isinstance(atom, Symbol):
                self.symbols[atom.name] += weight
            else:
                own, term = self._routed(atom, route)
                self.terms.setdefault(own, defaultdict(float))[term] += weight

    def _routed(self, atom: Atom, route: Route | None) -> tuple[Route, Term | Quantile]:
        if isinstance(atom, Extreme):
            raise NoSlopes("The slopes of the ends of a range are not computed. A sweep shows how they move.")
        if route is None:
            route, term = routed(self.update.problem, self.update.settings, atom)
            return route, atom if isinstance(atom, Quantile) else term
        assert isinstance(atom, Term | Quantile)
        return route, atom

    def derive(self) -> None:
        """Credit the slopes in derived values to what they are derived from."""
        for name, expression in reversed(list(self.update.problem.derived.items())):
            self.add(expression, self.symbols.pop(name, 0.0))

    def state(self, key: Key, name: str, value: float, span: Span | None, slope: float) -> None:
        """A statement that lies on several routes has the sum of its slopes on them."""
        self.stated.setdefault((key, name, span), Stated(name, value, span)).slope += slope
