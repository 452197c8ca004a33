"""The network as SVG: a card for each variable, with bars for the prior and for each posterior."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from ifthen.errors import InputError
from ifthen.language import syntax
from ifthen.priors.network import Network
from ifthen.priors.origin import NO_ORIGIN, Origin
from ifthen.priors.rows import Rows
from ifthen.studies.solved import Solved
from ifthen.views import svg_cards
from ifthen.views.layout import Layout, Point, layout, spread
from ifthen.views.markup import Content, Markup, joined, tag
from ifthen.views.palette import GREY, MUTED, colours
from ifthen.views.svg import Drawing, key, placed, told_apart
from ifthen.views.updates import Results
from ifthen.worlds.beliefs import Beliefs

WHOLE = 40  # variables; of a larger network, only a part is drawn at a time
_WHOLE_FILE = 100  # the same, where its file has a layout
PART = 20
_FOCUSED_STATES = 100  # rows on the card of a variable that was sought by name
_ROOMY = 10  # cards; where there are more, each bar lies behind its label
_WIDEST = 840  # of a layer, so that it fits a laptop's screen at its full size
_WIDEST_FILE = 2400  # of a file's own layout, which is worth scrolling for
_STILL = 1e-9  # a smaller shift is rounding

Parents = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class Choice:
    """The variables to draw, on one `page` of several. The `caption` says which they are, unless they are all."""

    names: Sequence[str]
    caption: str = ""
    page: int = 0
    pages: int = 1
    focus: str | None = None  # the variable that was sought by name


def network(results: Results, prior: Solved) -> tuple[Drawing, str]:
    """The drawing of some updates of one prior, and a caption if it shows only a part."""
    choice = choose(results, prior)
    return drawn(results, prior, choice), choice.caption


def choose(results: Results, prior: Solved, search: str = "", page: int = 0) -> Choice:
    """A variable that is sought by name, with its neighbours; those whose names hold the text; or else all.

    Where they are too many for one page, those that moved most come first.
    """
    if prior.problem.any_prior:
        raise InputError("The model has no particular prior.")
    names, titles, focus = list(prior.prior.variables), _origin(prior.prior).titles, None
    found, which = names, "variables"
    if sought := search.strip().casefold():
        spelled = {name: (name.casefold(), titles.get(name, name).casefold()) for name in names}
        exact = [name for name in names if name == search.strip()] or [
            n for n in names if sought in spelled[n]
        ]
        found = exact or [name for name in names if any(sought in text for text in spelled[name])]
        which = f"variables with “{search.strip()}” in their names"
        if len(found) == 1:
            (focus,) = found
            found, which = _neighbours(prior.prior, focus), f"neighbours of {focus}"
    whole = len(found) <= PART if sought else len(found) <= WHOLE or _fits_as_in_file(prior.prior)
    pages = 1 if whole else math.ceil(len(found) / PART)
    page = min(page, pages - 1)
    if whole:
        caption = f"{focus} and its neighbours." if focus and found else f"{focus} has no neighbours."
        caption = caption if focus else f"{len(found) or 'There are no'} {which}." * bool(sought)
    else:
        shifts, count, start = _shifts(results, prior), len(found), page * PART
        found = sorted(found, key=lambda name: -shifts.get(name, 0))[start : start + PART]
        moved = any(shift > _STILL for shift in shifts.values())
        caption = f"{start + 1:,} to {start + len(found):,} of {count:,} {which}"
        caption += ", in the order of how far they moved." if moved else "."
    chosen = {*found, focus}
    return Choice([name for name in names if name in chosen], caption, page, pages, focus)


def _fits_as_in_file(beliefs: Beliefs) -> bool:
    """Whether all the cards, at their usual sizes, can lie where the network's file has them."""
    if len(beliefs.variables) > _WHOLE_FILE or not (positions := _origin(beliefs).positions):
        return False
    rows = {
        name: 1 if own.true_state is not None else len(own.states) for name, own in beliefs.variables.items()
    }
    centres = spread(positions, {name: (150, 37 + 13 * count) for name, count in rows.items()})
    return centres is not None and max(x for x, _ in centres.values()) < _WIDEST_FILE


def _neighbours(beliefs: Beliefs, name: str) -> list[str]:
    """A variable's parents, its children and their other parents; or the columns on either side."""
    names = list(beliefs.variables)
    if not isinstance(beliefs, Network):
        return [
            other for other in names[max(names.index(name) - 2, 0) : names.index(name) + 3] if other != name
        ]
    children = [child for child, own in beliefs.parents.items() if name in own]
    near = [
        *beliefs.parents[name],
        *children,
        *(other for child in children for other in beliefs.parents[child]),
    ]
    return [other for other in dict.fromkeys(near) if other != name]


def _shifts(results: Results, prior: Solved) -> dict[str, float]:
    """How far each variable moved. Of the columns without a marginal, only those that the model names are read."""
    solved, shifts = list(filter(None, results.values())), dict[str, float]()
    for shift in (shift for result in solved for shift in result.moved()):
        shifts[shift.variable] = max(shifts.get(shift.variable, 0), round(shift.distance, 12))
    if isinstance(prior.prior, Rows):
        nodes = (node for stage in prior.problem.learned for line in stage for node in syntax.walk(line))
        for name in {node.text for node in nodes if isinstance(node, syntax.Name)} - shifts.keys():
            if name in prior.prior.variables:
                shifts[name] = round(_cards([name], solved, prior)[0].shift, 12)
    return shifts


def _cards(
    names: Sequence[str], solved: Sequence[Solved], prior: Solved, focus: str | None = None
) -> list[svg_cards.Card]:
    most = {name: _FOCUSED_STATES if name == focus else svg_cards.STATES for name in names}
    if series := [
        own for own in (prior.prior, *(each.posterior for each in solved)) if isinstance(own, Rows)
    ]:
        return [svg_cards.of_column(name, series, most[name]) for name in names]
    marginals, variables = (
        [prior.prior_marginals(), *(own.marginals() for own in solved)],
        prior.prior.variables,
    )
    return [
        svg_cards.of_variable(variables[name], [list(own[name].values()) for own in marginals], most[name])
        for name in names
    ]


def drawn(results: Results, prior: Solved, choice: Choice, buttons: bool = False) -> Drawing:
    """With `buttons`, the keyboard and a screen reader can reach each row of each card."""
    solved = {heading: result for heading, result in results.items() if result}
    names, origin, palette = choice.names, _origin(prior.prior), colours(results)
    compact = len(names) > _ROOMY
    series = {"prior": MUTED if compact and solved else "#D5D8DC" if compact else GREY}
    series |= {heading: _tint(palette[heading]) if compact else palette[heading] for heading in solved}
    titles = [origin.titles.get(name, name) for name in names]
    counts = Counter(titles)
    titles = [
        f"{title} ({name})" if counts[title] > 1 else title for name, title in zip(names, titles, strict=True)
    ]
    titles = told_apart(titles, 150, 10.2) if compact else told_apart(titles, 210, 12.75)
    cards = {
        card.name: card.drawn(title, series, compact, buttons, card.name == choice.focus)
        for card, title in zip(_cards(names, list(solved.values()), prior, choice.focus), titles, strict=True)
    }
    known = prior.prior.parents if isinstance(prior.prior, Network) else {}
    parents = tuple((name, tuple(p for p in known.get(name, ()) if p in cards)) for name in names)
    positions = {} if choice.focus else origin.positions  # neighbours may lie far apart in a file
    shapes, width, height = _as_in_file(cards, parents, positions) or _arranged(cards, parents, compact)
    about = f"The prior and posterior probabilities of {', '.join(names)}"
    samples = {
        heading: tag("rect", width=10, height=10, rx=2, fill=colour) for heading, colour in series.items()
    }
    return Drawing(shapes, width, height, about, "group" if buttons else "img").below(key(samples, width))


def _origin(beliefs: Beliefs) -> Origin:
    return beliefs.origin if isinstance(beliefs, Network) else NO_ORIGIN


def _tint(colour: str) -> str:
    """A colour light enough to lie behind text."""
    return "#" + bytes(255 - (255 - level) // 3 for level in bytes.fromhex(colour[1:])).hex()


def _as_in_file(
    cards: Mapping[str, Drawing], parents: Parents, positions: Mapping[str, Point]
) -> tuple[Content, float, float] | None:
    """The cards where the network's file has them, with straight arcs; None if that would not fit a screen."""
    centres = spread(positions, {name: (card.width + 14, card.height + 18) for name, card in cards.items()})
    if centres is None:
        return None
    halves = {name: np.array([card.width, card.height]) / 2 for name, card in cards.items()}
    low = np.min([centres[name] - half for name, half in halves.items()], axis=0)
    middles = {name: centres[name] - low for name in cards}
    width, height = np.max([middles[name] + half for name, half in halves.items()], axis=0).tolist()
    if width > _WIDEST_FILE:
        return None
    lines, heads = [], []
    for parent, child in ((parent, child) for child, own in parents for parent in own):
        along = (step := middles[child] - middles[parent]) / np.hypot(*step)
        tip = middles[child] - along / np.max(np.abs(along) / halves[child])  # on the card's edge
        base, across = tip - 6 * along, 3 * along[::-1] * (1, -1)
        lines.append("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*middles[parent], *base))
        heads.append(
            "M{:.1f} {:.1f}L{:.1f} {:.1f} {:.1f} {:.1f}z".format(*tip, *(base + across), *(base - across))
        )
    shapes = [placed(card.shapes, *(middles[name] - halves[name]).tolist()) for name, card in cards.items()]
    return [_arcs(lines, heads), shapes], width, height


def _arcs(lines: Sequence[str], heads: Sequence[str]) -> Markup:
    shafts = tag("path", d="".join(lines), fill="none", stroke="#80868B")
    return joined([shafts, tag("path", d="".join(heads), fill="#80868B")])


def _arranged(cards: Mapping[str, Drawing], parents: Parents, compact: bool) -> tuple[Content, float, float]:
    """The cards that have arcs in layers, and the others in rows below them."""
    gap, drop = (8, 20) if compact else (20, 26)
    linked = {name for child, own in parents if own for name in (child, *own)}
    graph = tuple((name, own) for name, own in parents if name in linked)
    corners, arcs, width, height = _layered(
        graph, tuple((cards[name].width, cards[name].height) for name, _ in graph), gap, drop
    )
    shapes = [arcs, *(placed(cards[name].shapes, *corner) for name, corner in corners.items())]
    lone = [card for name, card in cards.items() if name not in linked]
    widest = max((card.width for card in lone), default=0) + gap
    room = max(width + gap, _WIDEST if compact else min(math.ceil(len(lone) / 4) * widest, _WIDEST))
    x, top = 0.0, height + gap * bool(height)
    for card in lone:
        if x and x + card.width > room:
            x, top = 0, height + gap
        shapes.append(placed(card.shapes, x, top))
        width, height = max(width, x + card.width), max(height, top + card.height)
        x += card.width + gap if compact else widest
    return shapes, width, height


def _wrapped(parents: Mapping[str, tuple[str, ...]], widths: Mapping[str, float], gap: float) -> Layout:
    """The layout, with some cards of each crowded layer pushed down by arcs that are not drawn."""
    pushed = dict(parents)
    for _ in range(len(parents)):
        found, layers = layout(pushed, widths, gap), dict[float, list[str]]()
        for name, (_, layer) in sorted(found.nodes.items(), key=lambda node: node[1][::-1]):
            layers.setdefault(layer, []).append(name)
        crowded = next((row for row in layers.values() if sum(widths[n] + gap for n in row) > _WIDEST), None)
        if not crowded:
            break
        for neighbour, name in zip(crowded[::2], crowded[1::2], strict=False):
            pushed[name] += (neighbour,)
    return replace(found, arcs={arc: path for arc, path in found.arcs.items() if arc[0] in parents[arc[1]]})


@lru_cache(maxsize=32)
def _layered(
    graph: Parents, sizes: tuple[Point, ...], gap: float, drop: float
) -> tuple[dict[str, Point], Markup, float, float]:
    """Each card's corner, the arcs, and the size of the whole. A slider changes none of these."""
    if not graph:
        return {}, Markup(), 0, 0
    size = dict(zip((name for name, _ in graph), sizes, strict=True))
    found = _wrapped(dict(graph), {name: width for name, (width, _) in size.items()}, gap)
    heights = [
        max((size[name][1] for name, (_, y) in found.nodes.items() if y == layer), default=0)
        for layer in range(found.layers)
    ]
    tops = list(accumulate((height + drop for height in heights), initial=0.0))
    corners = {name: (x - size[name][0] / 2, tops[int(y)]) for name, (x, y) in found.nodes.items()}

    def port(name: str, end: int, arc: tuple[str, str]) -> float:
        """Arcs meet a card side by side, in the order in which they come."""
        rivals = sorted(
            (a for a in found.arcs if a[end] == name), key=lambda a: found.arcs[a][-2 if end else 1]
        )
        pitch = min(22, size[name][0] * 0.8 / len(rivals))
        return found.nodes[name][0] + pitch * (rivals.index(arc) - (len(rivals) - 1) / 2)

    lines, heads = [], []
    for arc, points in found.arcs.items():
        (parent, child), first = arc, int(points[0][1])
        xs = [port(parent, 0, arc), *(x for x, _ in points[1:-1]), port(child, 1, arc)]
        lines.append(f"M{xs[0]:.1f} {tops[first] + size[parent][1]:.1f}")
        for layer, (x, to) in enumerate(pairwise(xs), first + 1):
            start, end = tops[layer] - drop, tops[layer] - 5
            middle = (start + end) / 2
            lines.append(f"V{start:.1f}C{x:.1f} {middle:.1f} {to:.1f} {middle:.1f} {to:.1f} {end:.1f}")
        heads.append(f"M{xs[-1]:.1f} {end + 5:.1f}l-3 -6h6z")
    return corners, _arcs(lines, heads), found.width, tops[-1] - drop
