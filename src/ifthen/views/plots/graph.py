"""A network's graph."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError
from ifthen.priors.origin import NO_ORIGIN, Origin, Position
from ifthen.studies.solved import Solved
from ifthen.views.layout import layout, spread
from ifthen.views.look import is_mathematics, relabelled
from ifthen.views.palette import INK
from ifthen.views.plots import style

NODES = 1200
_LONGEST_SIDE = 30  # inches; a larger drawing is scaled down, and can be enlarged again as SVG or PDF
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0, 0.9, 256)))


@style.styled()
def figure(prior: object, shifts: Mapping[str, float] | None = None) -> style.Figure:
    """The graph of a prior that has one. `shifts` shade the nodes.

    A network from a file keeps the file's own layout and display names.
    """
    parents = getattr(prior, "parents", None)
    if parents is None:
        raise InputError("This prior is a table, so it has no graph.")
    limits.require(len(parents), NODES, "variables to draw", "`ifthen explore` draws a network in parts.")
    origin: Origin = getattr(prior, "origin", NO_ORIGIN)
    names = {name: relabelled(name) or style.label(origin.titles.get(name, name), 28) for name in parents}
    # Lengths are in points. Single letters get circles, as in the literature.
    font, height = (11.0, 26.0) if max(map(style.visible_length, names.values())) <= 2 else (8.0, 16.0)
    face = FontProperties(size=font)
    widths = {
        name: max(height, _width(text, face, text == relabelled(name)) + 11) for name, text in names.items()
    }
    centres, arcs = _as_in_file(parents, origin.positions, widths, height) or _placed(parents, widths, height)
    low = (
        np.min(
            [centres[n] - (widths[n] / 2, height / 2) for n in parents] + [a.min(0) for a in arcs.values()], 0
        )
        - 6
    )
    high = (
        np.max(
            [centres[n] + (widths[n] / 2, height / 2) for n in parents] + [a.max(0) for a in arcs.values()], 0
        )
        + 6
    )
    scale = min(1, 72 * _LONGEST_SIDE / (high - low).max())
    most = max((shifts or {}).values(), default=0)
    most = most if most > 1e-12 else 1  # or rounding would be drawn
    shades = ScalarMappable(Normalize(0, most), _SHADES)
    axes, drawing = _canvas(low, high, scale, shades if shifts else None)
    _draw_arcs(
        axes,
        {arc: _trimmed(line, centres[arc[1]], widths[arc[1]], height) for arc, line in arcs.items()},
        scale,
    )
    for name, (x, y) in centres.items():
        shade = shifts[name] / most if shifts else 0.0
        outline = _outline(widths[name], height) + np.array([x, y])
        axes.add_artist(
            Polygon(outline, fc=_SHADES(shade) if shifts else "white", ec=INK, lw=0.7 * scale, zorder=2)
        )
        ink = "white" if shade > 0.62 else INK
        axes.text(
            x, y, names[name], size=font * scale, color=ink, ha="center", va="center_baseline", zorder=3
        )
    return drawing


def shifted(result: Solved) -> style.Figure:
    """The prior's graph, with each variable shaded by how far it moved."""
    drawing = figure(result.prior, {shift.variable: shift.distance for shift in result.moved()})
    drawing.notes = result.notes
    return drawing


def _width(text: str, face: FontProperties, labelled: bool) -> float:
    return text_to_path.get_text_width_height_descent(text, face, labelled and is_mathematics(text))[0]


def _as_in_file(
    parents: Mapping[str, tuple[str, ...]],
    positions: Mapping[str, Position],
    widths: Mapping[str, float],
    height: float,
) -> tuple[dict[str, Array], dict[tuple[str, str], Array]] | None:
    """The file's own places with straight arcs, or None if it gave none that keep the nodes apart."""
    places = spread(positions, {name: (width + 8, height + 10) for name, width in widths.items()})
    if places is None:
        return None
    centres = {name: np.array([x, -y]) for name, (x, y) in places.items()}
    arcs = {
        (p, child): np.linspace(centres[p], centres[child], 200) for child in parents for p in parents[child]
    }
    return centres, arcs


def _placed(
    parents: Mapping[str, tuple[str, ...]], widths: Mapping[str, float], height: float
) -> tuple[dict[str, Array], dict[tuple[str, str], Array]]:
    """The nodes' centres, and each arc as a smooth line from centre to centre."""
    placed = layout(parents, widths, gap=1.1 * height if height > 20 else 12)
    if placed.layers == len(parents) == len(placed.arcs) + 1 <= 6:  # a short chain reads from left to right
        step = max(widths.values()) + 30
        centres = {name: np.array([layer * step, 0]) for name, (_, layer) in placed.nodes.items()}
        return centres, {arc: np.linspace(centres[arc[0]], centres[arc[1]], 200) for arc in placed.arcs}
    # The wider the drawing, the more room its arcs need in order not to lie flat.
    step = float(np.clip(0.45 * placed.width / placed.layers, height + 26, 400))
    centres = {name: np.multiply(point, (1, -step)) for name, point in placed.nodes.items()}
    return centres, {arc: _smoothed(np.multiply(points, (1, -step))) for arc, points in placed.arcs.items()}


def _smoothed(points: Array) -> Array:
    """A line through the points that crosses each layer upright enough to miss the nodes beside its path."""
    t = np.linspace(0, 1, 48)[:, None]
    directions = np.gradient(points, axis=0)
    directions[:, 0] = np.clip(directions[:, 0], directions[:, 1], -directions[:, 1])
    directions[1:-1, 0] *= 0.5
    pieces = []
    for (start, end), (leaving, arriving) in zip(pairwise(points), pairwise(directions), strict=True):
        controls = start, start + leaving / 3, end - arriving / 3, end
        pieces.append(sum(k * t**i * (1 - t) ** (3 - i) * controls[i] for i, k in enumerate((1, 3, 3, 1))))
    return np.concatenate(pieces)


def _outline(width: float, height: float) -> Array:
    """Two half circles, joined by straight lines."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 32)
    right = np.column_stack([np.cos(angles) * height / 2 + (width - height) / 2, np.sin(angles) * height / 2])
    return np.vstack([right, -right])


def _trimmed(line: Array, centre: Array, width: float, height: float) -> Array:
    """The line up to where it meets the outline of the node at its end."""
    offsets = np.abs(line - centre)
    outside = np.hypot(np.maximum(offsets[:, 0] - (width - height) / 2, 0), offsets[:, 1]) - height / 2 - 0.6
    last = np.flatnonzero(outside > 0)[-1]
    share = outside[last] / (outside[last] - outside[last + 1])
    return np.vstack([line[: last + 1], line[last] + share * (line[last + 1] - line[last])])


def _draw_arcs(axes: Axes, arcs: Mapping[tuple[str, str], Array], scale: float) -> None:
    shafts, heads = [], []
    for line in arcs.values():
        tip = line[-1]
        shaft = line[np.hypot(*(line - tip).T) > 5]
        along = (tip - shaft[-1]) / np.hypot(*(tip - shaft[-1]))
        across = 2.1 * along[::-1] * (1, -1)
        shafts.append(Path(np.vstack([shaft, tip - 3 * along])))
        heads.append([tip, tip - 6 * along + across, tip - 6 * along - across])
    axes.add_collection(
        PathCollection(shafts, facecolor="none", edgecolor="#50545A", linewidth=0.7 * scale), autolim=False
    )
    axes.add_collection(PolyCollection(heads, facecolor="#50545A", linewidth=0), autolim=False)


def _canvas(
    low: Array, high: Array, scale: float, shades: ScalarMappable | None
) -> tuple[Axes, style.Figure]:
    """Axes on which a unit is `scale` points, over the colour bar if there is one."""
    width, height = (high - low) * scale / 72
    below, whole = (0.6, max(width, 2.8)) if shades else (0, width)
    drawing = style.Figure(figsize=(whole, height + below))
    bottom = below / (height + below)
    axes = drawing.add_axes(((1 - width / whole) / 2, bottom, width / whole, 1 - bottom))
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    if shades:
        place = drawing.add_axes((0.5 - 1.1 / whole, 0.75 * bottom, 2.2 / whole, 0.15 * bottom))
        drawing.colorbar(shades, place, orientation="horizontal", label="how far it moved (total variation)")
    return axes, drawing
