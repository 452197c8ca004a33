"""Figures, and the layout of graphs."""

import random
from itertools import combinations, pairwise

import matplotlib
import numpy as np
import paper_formulas as f
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from support import SHARED, needs_shared

import ifthen
from ifthen.cli import main
from ifthen.views.layout import layout, spread

MODEL = ifthen.parse(f.CONDITIONAL + "; ask Q(A); ask Q(C)")
AXIS = np.linspace(0.05, 0.95, 12)


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_curves_show_the_answers_the_priors_and_the_peak():
    figure = MODEL.plot_sweep({"k": np.linspace(1, 0, 11)})
    lines = [line.get_xydata() for line in figure.axes[0].lines]
    k = np.linspace(0, 1, 11)
    for expected in [
        (k, f.antecedent(0.4, 0.6, k)),
        (k, 0.4 + 0 * k),
        (k, 0.36 + 0 * k),
        ([0.8086], [0.4437]),
    ]:
        assert any(
            line.T.shape == np.shape(expected) and np.allclose(line.T, expected, atol=5e-5) for line in lines
        )
    assert legend(figure) == ["Q(A)", "Q(C)", "prior", "peak"]


def test_further_axes_become_colours_and_panels():
    figure = MODEL.plot_sweep({"k": AXIS}, divergence=["kl", "chi2"], reading=["conditional", "conjunction"])
    panels = [(axes.get_ylabel(), axes.get_title("left")) for axes in figure.axes]
    assert panels == [(q, reading) for q in ("Q(A)", "Q(C)") for reading in ("conditional", "conjunction")]
    assert legend(figure)[:2] == ["kl", "chi2"]


def test_maps_put_the_first_parameter_across():
    figure = MODEL.plot_sweep({"k": AXIS, "p": AXIS[::-1][:10]}, "Q(A)")
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("k", "p")
    assert_allclose(figure.axes[0].collections[0].get_array(), f.antecedent(0.4, AXIS[2:, None], AXIS))


def test_a_map_finer_than_its_pixels_keeps_its_ends_and_its_scale():
    figure = MODEL.plot_sweep({"k": np.geomspace(1e-4, 0.95, 2502), "p": AXIS}, "Q(A)")
    drawn = figure.axes[0].collections[0].get_array()
    assert figure.axes[0].get_xscale() == "log" and 600 < drawn.shape[1] <= 1200
    assert_allclose(drawn[:, [0, -1]], f.antecedent(0.4, AXIS[:, None], np.array([1e-4, 0.95])))


def test_sign_regions_compare_a_probability_with_its_prior_and_mark_conflicts():
    model = ifthen.parse(f.TWO).learn("Q(C) = k", "Q(A, C) <= k", "Q(C) <= 0.9")
    figure = model.plot_sweep({"k": AXIS, "p": AXIS}, "Q(A)", kind="signs")
    k, p = np.meshgrid(AXIS, AXIS)
    expected = np.where(k > 0.9, 9, np.sign((k - 0.4 * p - 0.12) * (p - 0.2)))
    assert (figure.axes[0].collections[0].get_array().filled(9) == expected).all()
    assert legend(figure) == ["Q(A) > P(A)", "Q(A) < P(A)", "conflict"]


@pytest.mark.parametrize("kind", ["curves", "heat", "signs"])
@pytest.mark.parametrize("k", [[2, 3], [0.5, 2], [1e-9, 1e-6, 1e-3]])
def test_flat_and_missing_values_can_be_drawn(kind, k):
    assert MODEL.plot_sweep({"k": k, "p": [0.3, 0.4]}, "Q(C | not A)", kind=kind).rendered("png", dpi=30)


def test_bars_and_shading():
    result = ifthen.load("ski-trip").solve()
    prior, posterior = result.plot("Q(E)", "Q(B)").axes[0].containers
    assert_allclose([prior.datavalues, posterior.datavalues], [[0.3, 0.314], [result.ask("Q(E)"), 1]])
    shades = [sum(patch.get_facecolor()) for patch in result.plot_graph().axes[0].patches]
    assert shades == sorted(shades, reverse=True)  # E moved least, and B most


def test_names_are_never_mathtext(tmp_path):
    name = r"$\nonsense{ $ <b>"
    model = ifthen.parse(
        f'let k = 0.5; P("{name}") = 0.3; learn Q("{name}") = k; ask Q("{name}"); ask k^2 as _k'
    )
    before = dict(matplotlib.rcParams)
    curves = model.plot_sweep({"k": AXIS})
    for figure in (curves, model.plot_graph(), model.solve().plot()):
        figure.savefig(tmp_path / "figure.svg")
    assert legend(curves)[:2] == [f'Q("{name}")', "_k"]
    assert dict(matplotlib.rcParams) == before


def test_the_command_writes_each_format(tmp_path):
    starts = {"a.png": b"\x89PNG", "b.PDF": b"%PDF", "c.svg": b"<?xml"}
    for more in (["--graph"], ["--divergence", "kl,chi2"]):
        outcome = CliRunner().invoke(
            main, ["plot", "ski-trip", *(str(tmp_path / name) for name in starts), *more]
        )
        assert outcome.exit_code == 0
        assert all((tmp_path / name).read_bytes().startswith(start) for name, start in starts.items())
    assert b"/Type3" not in (tmp_path / "b.PDF").read_bytes()


def test_labels_are_mathematics_and_the_size_is_exact():
    labels = {"k": r"$\lambda$", "p": "$p_1$", "Q(A)": "$P'(A)$"}
    figure = MODEL.plot_sweep({"k": AXIS, "p": [0.3, 0.6]}, "Q(A)", size=(3, 2), labels=labels, title="T")
    across, up = figure.axes[0].xaxis.label, figure.axes[0].yaxis.label
    assert (across.get_text(), up.get_text(), legend(figure)[0]) == (
        labels["k"],
        labels["Q(A)"],
        "$p_1$ = 0.3",
    )
    assert all(text.get_parse_math() for text in [across, up, *figure.legends[0].get_texts()])
    assert b'width="216pt" height="144pt"' in figure.rendered("svg")


def test_the_command_takes_the_same_look(tmp_path):
    look = ["--size", "7.62x5.08cm", "--label", "Q(E = true)=passed", "--ylabel", r"$\alpha$"]
    arguments = [
        "sweep",
        "ski-trip",
        "--over",
        "s=0:1:5",
        "--ask",
        "Q(E = true)",
        "--plot",
        str(tmp_path / "x.svg"),
    ]
    assert CliRunner().invoke(main, arguments + look).exit_code == 0
    assert 'width="216pt" height="144pt"' in (tmp_path / "x.svg").read_text()


@pytest.mark.parametrize(
    ("look", "cause"),
    [
        ({"size": (0, 3)}, "from 1 to 40 inches"),
        ({"xlabel": r"$\nonsense$"}, "Cannot set the label"),
        ({"labels": {"Q(a)": "x"}}, r"Did you mean Q\(A\)"),
        ({"sise": (3, 3)}, "Did you mean size"),
    ],
)
def test_a_look_that_cannot_be_had(look, cause):
    with pytest.raises(ifthen.InputError, match=cause):
        MODEL.solve().plot(**look)


def test_curves_differ_without_colour():
    figure = MODEL.plot_sweep({"k": AXIS, "p": AXIS[:8]}, "Q(C | A)")
    assert len({str(line._unscaled_dash_pattern) for line in figure.legends[0].legend_handles[:8]}) == 8


def test_a_file_s_places_keep_their_order_and_its_boxes_stay_apart():
    positions = {"a": (0, 0), "b": (10, 1), "c": (5, 30), "d": (40, 31)}
    places = spread(positions, dict.fromkeys(positions, (60, 20)))
    for first, second in combinations(positions, 2):
        gap = np.subtract(places[first], places[second])
        assert (np.sign(gap) == np.sign(np.subtract(positions[first], positions[second]))).all()
        assert (np.abs(gap) >= (60 - 1e-9, 20 - 1e-9)).any()
    assert spread(dict.fromkeys("ab", (0, 0)), dict.fromkeys("ab", (60, 20))) is None


def test_what_cannot_be_drawn():
    with pytest.raises(ifthen.InputError, match="no graph"):
        ifthen.from_table([1, 1], ["A"]).plot_graph()
    with pytest.raises(ifthen.InputError, match="Did you mean heat"):
        MODEL.plot_sweep({"k": AXIS}, kind="heatmap")
    with pytest.raises(ifthen.LimitError, match="maps for one figure"):
        MODEL.plot_sweep(dict.fromkeys("apqk", AXIS))


def crossings(placed):
    links = [link for points in placed.arcs.values() for link in pairwise(points)]
    pairs = combinations(links, 2)
    return sum(a[1] == c[1] and (a[0] - c[0]) * (b[0] - d[0]) < 0 for (a, b), (c, d) in pairs)


@pytest.mark.parametrize("seed", range(12))
def test_layouts_point_down_and_keep_nodes_apart(seed):
    chance = random.Random(seed)
    parents = {f"n{i}": [f"n{j}" for j in range(i) if chance.random() < 2 / (i + 2)] for i in range(2 * seed)}
    parents = dict(chance.sample(list(parents.items()), len(parents)))
    widths = {name: chance.uniform(0.5, 3) for name in parents}
    placed = layout(parents, widths, gap=0.5)
    assert placed == layout(parents, widths, gap=0.5) and placed.crossings == crossings(placed)
    assert set(placed.arcs) == {(parent, child) for child in parents for parent in parents[child]}
    for (parent, child), points in placed.arcs.items():
        assert (points[0], points[-1]) == (placed.nodes[parent], placed.nodes[child])
        assert all(lower[1] == upper[1] + 1 for upper, lower in pairwise(points))
    for (a, (x, y)), (b, (other, layer)) in combinations(placed.nodes.items(), 2):
        assert y != layer or abs(x - other) >= (widths[a] + widths[b]) / 2 + 0.5 - 1e-9


@needs_shared
@pytest.mark.parametrize(("name", "most"), [("asia", 0), ("child", 1), ("alarm", 7)])
def test_few_crossings_in_real_networks(name, most):
    assert (
        crossings(layout(ifthen.load(SHARED / "networks" / f"{name}.bif.gz").problem.prior.parents)) <= most
    )


def test_a_prime_in_a_pdf_brings_no_warning_and_a_common_prior_is_drawn_once(caplog):
    model = ifthen.parse(
        "let r = 0.5; let x = 0.5; P(A) = 0.3; P(C | A) = r; P(C | not A) = 0.1; learn Q(C) = x"
    )
    figure = model.plot_sweep({"x": np.linspace(0.1, 0.9, 9), "r": [0.1, 0.35, 0.7]}, "Q(A)", ylabel="$P'$")
    figure.rendered("pdf")
    assert not caplog.records
    assert (
        sum(np.allclose(line.get_ydata(), 0.3) for line in figure.axes[0].lines if line.get_zorder() < 2) == 1
    )
