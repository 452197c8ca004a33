"""Margins that a graph can meet only within their rounding.

Deterministic tables tie margins together, so shares that were read off a network and rounded may fit no network
with that graph. Each share is then taken as the range that its digits leave open.
"""

from dataclasses import replace
from fractions import Fraction

from ifthen.compiler.constraints import Constraint, Margin, target_constraint
from ifthen.compiler.expressions import Constant, complement
from ifthen.engine.revision import Revision
from ifthen.engine.structured import methods
from ifthen.engine.structured.request import NothingFound, Request, Unattained
from ifthen.errors import Error
from ifthen.tolerances import TOLERANCE

_FINEST = 0.005  # digits that leave more open, as in (0.5, 0.5), are taken to be meant exactly


def within_rounding(request: Request) -> Revision | None:
    """None unless several margins are rounded, and some tables meet them so."""
    statements = request.stage.statements
    ranges = {margin: own for s in statements for margin in s.margins if (own := _ranges(margin))}
    if len(ranges) < 2 or not request.keep_structure or request.ridge or request.clearance:
        return None
    widened = [
        replace(
            statement,
            scalars=(
                *statement.scalars,
                *(each for margin in statement.margins for each in ranges.get(margin, ())),
            ),
            margins=tuple(margin for margin in statement.margins if margin not in ranges),
        )
        for statement in statements
    ]
    try:
        revision = methods.solve(replace(request, numbers=request.values_of(widened), explain=False))
    except (NothingFound, Unattained, Error):
        return None
    note = (
        "No tables on this graph were found that meet the distributions exactly. So each share was taken as the "
        f"range that its rounding leaves open, and is off by {max(max(m.rounding) for m in ranges):g} at most."
    )
    unknown = [float("nan")] * (request.linear_count + sum(len(s.nonlinear) for s in statements))
    return replace(revision, notes=(note, *revision.notes), multipliers=unknown)


def _ranges(margin: Margin) -> list[Constraint]:
    """Empty if the shares are exact."""
    shares = [share.value for share in margin.shares or () if isinstance(share, Constant)]
    if margin.by or not (
        len(shares) == len(margin.rounding) == margin.size and TOLERANCE < max(margin.rounding) <= _FINEST
    ):
        return []
    found = []
    # Of two shares, the smaller says all.
    for level in [shares.index(min(shares))] if margin.size == 2 else range(margin.size):
        room = Fraction(margin.rounding[level] or max(margin.rounding))
        for relation, end in ((">=", shares[level] - room), ("<=", shares[level] + room)):
            if 0 < end < 1:
                found.append(
                    target_constraint(margin.term(level), relation, bound := Constant(end), complement(bound))
                )
    return found
