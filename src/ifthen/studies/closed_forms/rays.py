"""The lowest and highest values of a quantity in closed form, from the extreme beliefs that meet a stage.

The masses that meet the constraints form a cone. A quotient of two linear functions takes its extremes on the
cone's extreme rays, which the double description method finds one constraint at a time.
"""

from collections.abc import Sequence

from ifthen.errors import Conflict, Undefined
from ifthen.studies.closed_forms.exactness import NoClosedForm
from ifthen.studies.closed_forms.forms import Form, lifted, total
from ifthen.studies.closed_forms.projection import Linear, Row

Ray = dict[int, Form]  # its positive entries: by cell, and under ~k for the slack of constraint k

_MOST_RAYS = 2000


def extreme_rays(masses: Row, constraints: Sequence[Linear]) -> list[Ray]:
    """The extreme rays of the beliefs that meet the constraints, and keep the zeros of the masses."""
    case = masses[0].case
    rays = [{cell: lifted(case, 1)} for cell, mass in enumerate(masses) if mass > 0]
    for place, (row, bound, _) in enumerate(constraints):
        sides: dict[int, list[tuple[Ray, Form]]] = {-1: [], 0: [], 1: []}
        for ray in rays:
            value = _along(row, ray)
            sides[value.sign].append((ray, value))
        if len(sides[1]) * len(sides[-1]) > _MOST_RAYS:
            raise NoClosedForm("the statements leave too many extreme beliefs")
        rays = [ray for ray, _ in sides[0]] + [ray | {~place: value} for ray, value in sides[1] if bound]
        # An extreme ray is one whose support holds no other's.
        pairs = {frozenset(up[0] | down[0]): (up, down) for up in sides[1] for down in sides[-1]}
        supports = [*map(frozenset, rays), *pairs]
        rays += [
            {key: up.get(key, 0) * -fall + down.get(key, 0) * rise for key in sorted(support)}
            for support, ((up, rise), (down, fall)) in pairs.items()
            if not any(other < support for other in supports)
        ]
    if not rays:
        raise Conflict("No beliefs satisfy the statements.")
    return rays


def quotients(rays: Sequence[Ray], top: Row, bottom: Row) -> list[Form]:
    """The distinct values of the mean of `top` over that of `bottom`, which is an event, along the rays."""
    reaching = [ray for ray in rays if any(cell >= 0 and not bottom[cell].vanishes for cell in ray)]
    if not reaching:
        raise Undefined("The condition is impossible.")
    values = [_along(top, ray) / _along(bottom, ray) for ray in reaching]
    return list({value.value: value for value in values}.values())


def _along(row: Row, ray: Ray) -> Form:
    return total((row[cell] * mass for cell, mass in ray.items() if cell >= 0), row[0].case)
