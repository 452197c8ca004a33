"""The network as SVG: a card for each variable, with bars for the prior and for each posterior."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from ifthen.language.tokens import quoted
from ifthen.priors.network import Network
from ifthen.priors.origin import NO_ORIGIN
from ifthen.studies.solved import Solved
from ifthen.views.layout import Layout, Point, layout, spread
from ifthen.views.markup import Content, Markup, joined, tag
from ifthen.views.palette import GREY, MUTED, colours
from ifthen.views.svg import Drawing, fitted, placed, text_width
from ifthen.views.wording import number
from ifthen.worlds.variables import Variable

WHOLE = 40  # variables; of a larger network, only a part is drawn
PART = 20
STATES = 10  # of one variable
_ROOMY = 10  # cards; where there are more, each bar lies behind its label
_WIDEST = 920  # of a layer, so that it fits a laptop's screen at its full size
_WIDEST_FILE = 2400  # of a file's own layout, which is worth scrolling for
_STILL = 1e-9  # a smaller shift is rounding

Parents = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class _Card:
    variable: Variable
    series: list[tuple[str, str, Mapping[str, float]]]  # heading, colour and marginal; the prior comes first
    shift: float
    title: str  # its display name

    @property
    def states(self) -> list[str]:
        """Those that get a row: for a yes or no only yes, and of many states those that moved most."""
        states, prior = self.variable.states, self.series[0][2]
        if self.variable.true_state is not None:
            return [states[self.variable.true_state]]
        if len(states) <= STATES:
            return list(states)

        def interest(state: str) -> tuple[float, float]:
            return round(max(abs(own[state] - prior[state]) for *_, own in self.series), 9), prior[state]

        chosen = set(sorted(states, key=interest, reverse=True)[: STATES - 1])
        return [state for state in states if state in chosen]

    def drawn(self, compact: bool) -> Drawing:
        name, states, rows = self.variable.name, self.states, []
        size, y, draw = (10, 16.0, self._compact_row) if compact else (12.5, 25.0, self._roomy_row)
        labels = min(max(text_width(state, 11) for state in states) + 8, 96)
        needed = min(text_width(self.title, size * 1.02) + 12, 150 if compact else 220)
        width = max(needed, min(max(labels + 22, 100), 124) if compact else 136 + labels)
        for state in states:
            shapes, height = draw(state, width, labels)
            values = ", ".join(f"{heading} {number(own[state])}" for heading, _, own in self.series)
            event = f"{quoted(name)} = {quoted(state)}"
            ground = tag("rect", x=2, y=-1, width=width - 4, height=height, rx=2, fill="none")
            rows.append(
                placed(
                    [tag("title", f"{event}: {values}"), ground, shapes],
                    0,
                    y,
                    data_event=event,
                    data_value=f"{self.series[-1][2][state]:.2f}",
                )
            )
            y += height
        if len(self.variable.states) > STATES:
            rest = f"and {len(self.variable.states) - len(states):,} more"
            rows.append(tag("text", rest, x=6, y=y + 9, font_size=9.5, fill=MUTED))
            y += 12
        moved = self.shift >= 0.005  # enough to show in two decimals
        frame = tag(
            "rect",
            width=width,
            height=y + 3,
            rx=5,
            fill="white",
            stroke="#5C93B8" if moved else "#CDD1D6",
            stroke_width=1.3 if moved else 1,
        )
        shown, left = fitted(self.title, width - 12, size * 1.02), 5 if compact else 9
        title = tag(
            "text",
            tag("title", name),
            shown,
            x=left,
            y=size * 1.25 + 2 * (not compact),
            font_size=size,
            font_weight="bold",
        )
        return Drawing([frame, title, rows], width, y + 3, name)

    def _roomy_row(self, state: str, width: float, labels: float) -> tuple[Content, float]:
        left, track, step = 9 + labels, width - labels - 52, 11
        shapes = [tag("text", fitted(state, labels - 8, 11), x=9, y=8, fill=MUTED)]
        for position, (_, colour, own) in enumerate(self.series):
            y, ink = position * step, None if position else MUTED
            shapes += [
                tag("rect", x=left, y=y, width=track, height=8, fill="#F1F3F4"),
                tag("rect", x=left, y=y, width=track * own[state], height=8, fill=colour),
                tag(
                    "text",
                    _short(own[state], 3),
                    x=width - 8,
                    y=y + 8,
                    text_anchor="end",
                    font_size=10.5,
                    fill=ink,
                ),
            ]
        return shapes, step * len(self.series) + 4

    def _compact_row(self, state: str, width: float, _labels: float) -> tuple[Content, float]:
        track, (prior, *posteriors), shapes = width - 10, self.series, []
        for position, (_, colour, own) in enumerate(posteriors or [prior]):
            y = 10 * position
            shapes += [
                tag("rect", x=5, y=y, width=track * own[state], height=10, fill=colour),
                tag("text", _short(own[state], 2), x=width - 6, y=y + 8.5, text_anchor="end"),
            ]
        label = tag("text", fitted(state, track - 22, 9.5), x=6, y=8.5)
        before = tag("rect", x=5, y=y + 10, width=track * prior[2][state], height=2, fill=prior[1])
        return tag("g", shapes, label, before if posteriors else None, font_size=9.5), y + 13


def _tint(colour: str) -> str:
    """A colour light enough to lie behind text."""
    return "#" + bytes(255 - (255 - level) // 3 for level in bytes.fromhex(colour[1:])).hex()


def _short(probability: float, decimals: int) -> str:
    """A few decimals, which never pass a small chance off as none, nor a large one as certainty."""
    least = 10.0**-decimals
    if probability == 0 or abs(probability - 1) < 1e-12:
        return f"{probability:.0f}"
    if not least / 2 < probability < 1 - least / 2:
        return (
            "<" if probability < least else ">"
        ) + f"{min(max(probability, least), 1 - least):.{decimals}f}"[1:]
    return f"{probability:.{decimals}f}"


def network(results: Mapping[str, Solved | None], prior: Solved) -> tuple[Drawing, str]:
    """The drawing of some updates of one prior, and a caption if it shows only a part.

    A heading whose update failed keeps its colour, and has no bars.
    """
    solved = {heading: result for heading, result in results.items() if result}
    before, palette = prior.prior_marginals(), colours(results)
    shifts = dict.fromkeys(before, 0.0)
    for shift in (shift for result in solved.values() for shift in result.moved()):
        shifts[shift.variable] = max(shifts[shift.variable], round(shift.distance, 12))
    names, caption = _chosen(shifts)
    compact = len(names) > _ROOMY
    series = [("prior", MUTED if compact and solved else "#D5D8DC" if compact else GREY, before)]
    series += [
        (h, _tint(palette[h]) if compact else palette[h], own.marginals()) for h, own in solved.items()
    ]
    origin = prior.prior.origin if isinstance(prior.prior, Network) else NO_ORIGIN
    cards = {
        name: _Card(
            prior.prior.variables[name],
            [(h, colour, own[name]) for h, colour, own in series],
            shifts[name],
            origin.titles.get(name, name),
        ).drawn(compact)
        for name in names
    }
    known = prior.prior.parents if isinstance(prior.prior, Network) else {}
    parents = tuple((name, tuple(p for p in known.get(name, ()) if p in cards)) for name in names)
    shapes, width, height = _as_in_file(cards, parents, origin.positions) or _arranged(
        cards, parents, compact
    )
    drawing = Drawing(shapes, width, height, f"The prior and posterior probabilities of {', '.join(names)}")
    return drawing.keyed({heading: colour for heading, colour, _ in series}), caption


def _chosen(shifts: Mapping[str, float]) -> tuple[list[str], str]:
    if len(shifts) <= WHOLE:
        return list(shifts), ""
    moved = sorted((name for name in shifts if shifts[name] > _STILL), key=lambda name: -shifts[name])
    if not moved:
        return list(shifts)[:PART], f"The first {PART} of {len(shifts):,} variables. None has moved."
    part, most = set(moved[:PART]), " most" * (len(moved) > PART)
    caption = f"The {len(part)} of {len(shifts):,} variables that moved{most}."
    return [name for name in shifts if name in part], caption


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
    pitch = max((card.width for card in lone), default=0) + gap
    across = max(int((width + gap) / pitch), 7 if compact else math.ceil(len(lone) / 4), 1)
    for start in range(0, len(lone), across):
        row, top = lone[start : start + across], height + gap * bool(height)
        shapes += [placed(card.shapes, position * pitch, top) for position, card in enumerate(row)]
        width, height = max(width, len(row) * pitch - gap), top + max(card.height for card in row)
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
