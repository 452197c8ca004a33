"""Models, results and verdicts as HTML, and the drawings in them."""

import random
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from support import SHARED, T, needs_shared

import ifthen
from ifthen.views import svg_network
from ifthen.views.svg_curves import Curves

SVG = "{http://www.w3.org/2000/svg}"


def shown(thing):
    return ElementTree.fromstring(thing._repr_html_())


def rows(page):
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def cards(result):
    """Each card's box, by name, and the drawing with its caption."""
    drawing, caption = svg_network.network({"posterior": result}, result)
    boxes = {}
    for group in ElementTree.fromstring(drawing.svg()).iter(f"{SVG}g"):
        if (title := group.find(f"{SVG}text/{SVG}title")) is not None:
            x, y = map(float, group.get("transform")[10:-1].split())
            boxes[title.text] = x, y, x + float(group[0].get("width")), y + float(group[0].get("height"))
    return boxes, drawing, caption


def test_a_model_shows_its_prior_and_its_lines():
    page = shown(ifthen.load("ski-trip"))
    assert ["s", "[0, 1]", "0.5"] in rows(page) and ["learn", "if E then S with strength s"] in rows(page)
    assert "S = true: prior 0.19" in [title.text for title in page.iter(f"{SVG}title")]


def test_a_model_whose_statements_conflict_still_shows():
    assert ["learn", "not A"] in rows(shown(ifthen.parse(T).learn("A", "not A")))


def test_a_result_shows_its_answers_and_bars_in_proportion():
    page = shown(ifthen.parse(T).learn("if A then C with probability 0.9").ask("Q(A)").solve())
    assert ["Q(A)", "0.4000", "0.3471"] in rows(page)
    assert ["if A then C with probability 0.9", "Q(C | A) = 0.9"] in rows(page)
    row = page.find(".//*[@data-event='A = true']")
    _, track, prior, _, posterior = (float(bar.get("width")) for bar in row.iter(f"{SVG}rect"))
    assert (prior / track, posterior / track) == pytest.approx((0.4, 0.3471), abs=1e-3)


def test_a_question_without_a_value_says_why():
    page = shown(ifthen.parse(T).learn("not A").ask("Q(C | A)", "Q(C)").solve())
    assert rows(page)[-2:] == [["Q(C | A)", "–", "–"], ["Q(C)", "0.3600", "0.2000"]]
    assert "rules out A" in "".join(page.itertext())


def test_a_small_chance_is_not_drawn_as_none():
    texts = set(shown(ifthen.parse("P(A) = 1e-9; P(B) = 1 - 1e-9; P(C) = 0").solve()).itertext())
    assert {"<.001", ">.999", "0"} <= texts


def test_verdicts_show():
    model = ifthen.parse(f"let x = 0.5\n{T}learn Q(A) = x\nclaim Q(A) < P(A)")
    text = "".join(shown(model.check(points=1000, proof_seconds=0)).itertext())
    assert "refuted Q(A) < P(A)" in text and "At x = " in text


def test_names_stay_text():
    name, state = "<script>alert(1)</script>", "\"><b a='&\x07"
    model = ifthen.from_table([1, 3], {name: [state, "other"]})
    for page in (shown(model), shown(model.solve())):
        assert name in page.itertext()
        assert not {element.tag.removeprefix(SVG) for element in page.iter()} & {"script", "b"}


def test_rows_show_their_weights_even_without_any_states():
    result = ifthen.from_rows({"Income": np.linspace(0.5, 99.5, 2000)}).learn("mean(Income) = 60").solve()
    size = 1 / (result.weights() ** 2).sum()
    assert ["Effective sample size", "2,000.0", f"{size:,.1f}"] in rows(shown(result))


@pytest.mark.parametrize("seed", range(12))
def test_cards_never_overlap_and_arcs_point_down(seed):
    chance, parents = random.Random(seed), {}
    for index in range(chance.choice([3, 9, 30])):
        pool = list(parents)[: chance.choice([1, 30])]  # often a star, whose layer must wrap
        parents[f"V{index}" + "_long" * chance.randrange(4)] = chance.sample(
            pool, chance.randint(0, min(2, len(pool)))
        )
    lines = []
    for name, own in parents.items():
        given = " and ".join(own)
        lines += (
            [f"P({name} | {given}) = 0.8", f"P({name} | not ({given})) = 0.3"]
            if own
            else [f"P({name}) = 0.5"]
        )
    boxes, drawing, _ = cards(ifthen.parse("\n".join(lines)).solve())
    assert set(boxes) == set(parents) and drawing.width < 1400
    for a, b in combinations(boxes.values(), 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
    assert all(boxes[parent][3] < boxes[name][1] for name in parents for parent in parents[name])


@needs_shared
def test_alarm_is_drawn_whole_and_of_a_larger_network_what_moved():
    boxes, drawing, caption = cards(ifthen.load(SHARED / "networks/alarm.bif.gz").learn("BP = LOW").solve())
    assert len(boxes) == 37 and not caption and drawing.width < 1000
    result = ifthen.load(SHARED / "networks/hepar2.bif.gz").learn("Cirrhosis = decompensate").solve()
    boxes, _, caption = cards(result)
    assert set(boxes) == {shift.variable for shift in result.moved(20)}
    assert caption == "The 20 of 70 variables that moved most."


def test_a_file_s_layout_and_display_names_are_drawn(tmp_path):
    (path := tmp_path / "two.net").write_text(
        """net { }
        node a { label = "First <cause>"; position = (300 100); states = ("x" "y"); }
        node b { label = "Effect"; position = (100 100); states = ("x" "y"); }
        potential (a) { data = (0.5 0.5); }
        potential (b | a) { data = ((0.9 0.1) (0.2 0.8)); }"""
    )
    model = ifthen.load(path)
    boxes, drawing, _ = cards(model.solve())
    assert boxes["b"][2] < boxes["a"][0] and boxes["a"][1] == boxes["b"][1]
    assert "First &lt;cause&gt;" in drawing.svg()
    cause, effect = model.plot_graph().axes[0].texts
    assert cause.get_text() == "First <cause>" and effect.get_position()[0] < cause.get_position()[0]


@pytest.mark.parametrize(
    "low, high", [(0, 1), (0.3, 0.3), (1e-12, 3e-12), (-5e4, 2e6), (7, 7 + 1e-7), (0, 0), (-2, -2)]
)
def test_a_curve_stays_in_its_chart_and_breaks_at_a_gap(low, high):
    values = np.array([[low, high, np.nan, high, low, high]])
    (chart,) = Curves(
        "s", (0, 1), np.array([0, 0.25, 0.5, 0.75, 1, 0.25]), ["q"], values * np.nan, {"kl": values}
    ).charts()
    page = ElementTree.fromstring(chart.svg())
    labels = [
        float(text.text) for text in page.iterfind(f".//{SVG}g/{SVG}g/{SVG}text") if "=" not in text.text
    ][:-2]
    assert labels == sorted(set(labels)) and labels[0] <= low and high <= labels[-1]
    assert page.find(".//*[@stroke-width='1.8']").get("d").count("M") == 2
