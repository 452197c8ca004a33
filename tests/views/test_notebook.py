"""Models, results and verdicts as HTML, and the drawings in them."""

import random
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from support import SHARED, T, needs_shared

import ifthen
from ifthen.views import svg_network
from ifthen.views.svg import text_width, told_apart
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


def test_a_notebook_runs_in_a_real_kernel(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    for variable in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):  # so that the user's own kernels play no part
        monkeypatch.setenv(variable, str(tmp_path))
    sources = {
        "import ifthen; model = ifthen.load('ski-trip'); model": "<svg",
        "model.solve({'s': 0.8})": "Q(S | E) = 0.88",
        "model.check(points=1000, proof_seconds=0)": "for s in [0, 1]",
        "model.solve().changes()": "<table",
    }
    notebook = nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, [*sources, "model.solve().plot()"]))
    )
    nbclient.execute(notebook, cwd=tmp_path, timeout=120)
    (*outputs, (figure,)) = (cell.outputs for cell in notebook.cells)  # each shows one thing, once
    for (output,), part in zip(outputs, sources.values(), strict=True):
        assert part in output.data["text/html"]
    assert {"image/png", "image/svg+xml"} & figure.data.keys()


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
    row = page.find(".//*[@data-quantity='Q(A = true)']")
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


def test_every_column_has_a_card_with_its_mean_or_its_blanks():
    ages, people = np.linspace(20, 60, 101), [f"person {i}" for i in range(101)]
    columns = {
        "age": ages,
        "pet": [None, *["cat", "dog", "dog", "dog"] * 25],
        "who": people,
        "void": [None] * 101,
    }
    result = ifthen.from_rows(columns).learn("mean(age) = 45").solve()
    boxes, drawing, _ = cards(result)
    assert list(boxes) == list(columns) and not result.notes
    for text in [
        "mean(age): prior 40, posterior 45",
        "cat: prior 0.25",
        "in 1 row<",
        "101 different",
        "in 101 rows",
    ]:
        assert text in drawing.svg()


@pytest.mark.parametrize("seed", range(20))
def test_labels_stay_distinct_and_within_their_room(seed):
    chance, words = (
        random.Random(seed),
        ["Somewhat", "satisfied", "dissatisfied", "very" * 9, "1", "2", "非常"],
    )
    texts = [" ".join(chance.choices(words, k=chance.randint(1, 6))) for _ in range(12)]
    shown = told_apart(texts, room := chance.choice([60, 90, 150]), 11)
    assert len(set(shown)) == len(texts) and all(text_width(label, 11) <= room + 12 for label in shown)
    assert told_apart(["Somewhat satisfied", "Somewhat dissatisfied"], 90, 11) == [
        "…satisfied",
        "…dissatisfied",
    ]


def test_pages_and_search_reach_every_variable():
    rows = [f"P(V{i} | Hub) = 0.9; P(V{i} | not Hub) = 0.2" for i in range(45)]
    result = ifthen.parse("\n".join(["P(Hub) = 0.5", *rows])).solve()

    def found(search):
        pages = range(svg_network.choose({}, result, search).pages)
        return {name for page in pages for name in svg_network.choose({}, result, search, page).names}

    assert found("") == found("hub") == set(result.marginals())
    assert found("V4") == {"Hub", "V4"} and found("3") == {name for name in result.marginals() if "3" in name}
    assert not found("nothing")


def test_curves_on_one_course_have_their_stripes_in_turn():
    values = np.array([[0.2, 0.8, 0.5]])
    (chart,) = Curves(
        "s", (0, 1), np.array([0, 1, 0.5]), ["q"], values, dict.fromkeys("abc", values)
    ).charts()
    stripes = ElementTree.fromstring(chart.svg()).findall(".//*[@stroke-dashoffset]")
    assert [(own.get("stroke-dasharray"), own.get("stroke-dashoffset")) for own in stripes] == [
        ("5 16", offset) for offset in ("0", "-7", "-14")
    ]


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
    assert caption == "1 to 20 of 70 variables, in the order of how far they moved."


@needs_shared
def test_a_larger_network_is_drawn_whole_if_its_file_has_a_layout():
    boxes, drawing, caption = cards(ifthen.load(SHARED / "formats/genie_hepar2.xdsl").solve())
    assert len(boxes) == 70 and not caption and "History of hospitalization" in drawing.svg()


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
