"""Sweeps in Python and on the command line."""

import csv
import io
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paper_formulas as f
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import ifthen
from ifthen.cli import main
from ifthen.studies import sweep as sweeping
from ifthen.studies.sweep_landmarks import Curve
from ifthen.studies.tasks import Workers

MODEL = ifthen.parse(f.CONDITIONAL + "; ask Q(A); ask Q(C) as consequent")


def run(*arguments):
    return CliRunner().invoke(main, ["sweep", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "t.ifthen").write_text(f.CONDITIONAL + "; let n = 3; ask Q(A); ask Q(C)")
    return tmp_path / "t.ifthen"


def test_the_dataset_has_a_variable_for_each_question():
    data = MODEL.sweep({"k": [0, 0.75, 1], "a": range(1, 2)}, parameters={"p": 0.5})
    assert list(data.data_vars) == ["Q(A)", "consequent", "status"]
    assert data["Q(A)"].dims == ("k", "a") and data.k.values.tolist() == [0, 0.75, 1]
    assert data.attrs == {"p": 0.5, "q": 0.2, "divergence": "kl", "reading": "conditional"}


def test_every_point_is_what_solve_gives():
    settings = {
        "divergence": ["kl", "alpha(0.3)", lambda r: (r - 1) ** 2],
        "reading": ["conditional", "material"],
    }
    data = MODEL.sweep({"p": [0.7, 0.1], "k": [0.3, 0.9, 0.6]}, **settings)
    assert data["Q(A)"].dims == ("p", "k", "reading", "divergence")
    for (i, j, r, d), value in np.ndenumerate(data["Q(A)"].values):
        chosen = {"reading": settings["reading"][r], "divergence": settings["divergence"][d]}
        result = MODEL.solve({"p": data.p.values[i], "k": data.k.values[j]}, **chosen)
        assert value == pytest.approx(result.ask("Q(A)"), abs=1e-9)


def test_settings_may_be_keys_of_the_grid():
    data = MODEL.sweep({"divergence": ["kl", "inverse-kl"], "k": [0.75]})
    assert data["Q(A)"].dims == ("divergence", "k")
    assert data["Q(A)"].sel(divergence="inverse-kl").item() == pytest.approx(0.4)


@pytest.mark.parametrize("shape", [(1,), (1000,), (7, 1, 50), (40, 3, 5), (2, 300)])
def test_any_cut_into_tasks_gives_the_same_grid(shape, monkeypatch):
    monkeypatch.setattr(sweeping, "_TASK_NUMBERS", 74)
    grid = {name: np.linspace(0.1, 0.9, length) for name, length in zip("apk", shape, strict=False)}
    points = {"p": 0.6, "k": 0.5} | dict(zip(grid, np.meshgrid(*grid.values(), indexing="ij"), strict=True))
    seen = []
    with ThreadPoolExecutor(2) as pool:
        data = MODEL.sweep(grid, executor=Workers(pool, progress=lambda *counts: seen.append(counts)))
    assert_allclose(data["Q(A)"], f.antecedent(**points), atol=1e-9, rtol=0)
    assert seen[-1] == (len(seen), len(seen)) and len(seen) >= np.prod(shape) / 37


def test_the_ends_are_exact():
    data = MODEL.sweep({"k": [0, 1]}, ["Q(A, not C)", "Q(C | A)", "Q(A) - P(A)"])
    assert data["Q(A, not C)"][1] == 0 and data["Q(C | A)"][1] == 1 and data["Q(A) - P(A)"][0] == 0


def test_a_point_without_an_answer_is_nan_beside_its_status():
    model = ifthen.parse(f.TWO).learn("Q(A) = k", "Q(A, C) >= p")
    data = model.sweep({"k": [0.8, 0.2, 1.5], "p": [0.5]}, "Q(A)")
    assert data.status.values.ravel().tolist() == ["solved", "conflict", "invalid"]
    assert_allclose(data["Q(A)"].values.ravel(), [0.8, np.nan, np.nan])
    data = ifthen.parse(f.TWO).learn("Q(A) = k").sweep({"k": [0]}, ["Q(C | A)", "Q(C)"])
    assert (data.status.item(), data["Q(C)"].item()) == ("undefined", pytest.approx(0.2))


def test_updates_that_cannot_be_batched():
    data = ifthen.load("car-disabler").sweep({"d": [0.05, 0.2]})
    assert_allclose(data["Q(D)"], [0.05, 1], atol=1e-9)


def test_tables_rows_and_empty_grids():
    rows = ifthen.from_rows({"A": [1, 1, 0, 0], "C": [1, 0, 1, 0]})
    for model in (rows, ifthen.from_table(np.ones((2, 2)), ["A", "C"])):
        data = model.extend("let x = 0.5").learn("Q(A) = x").sweep({"x": [0.2, 1]}, "Q(A, C)")
        assert_allclose(data["Q(A, C)"], [0.1, 0.5])
    assert MODEL.sweep({})["Q(A)"].item() == pytest.approx(f.antecedent(0.4, 0.6, 0.5))


def test_a_dataset_can_be_saved(tmp_path):
    import xarray

    data = MODEL.sweep({"k": [0.5, 2]}, "Q(A) as qa", reading=["conditional", "material"])
    data.to_netcdf(tmp_path / "sweep.nc")
    assert xarray.load_dataset(tmp_path / "sweep.nc").equals(data)
    assert data.to_dataframe()["status"].tolist() == ["solved"] * 2 + ["invalid"] * 2


def test_memory_beyond_the_result_is_small():
    grid = dict.fromkeys("apk", np.linspace(0.1, 0.9, 100))
    MODEL.sweep({})
    tracemalloc.start()
    data = MODEL.sweep(grid, executor=Workers(cores=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes + 100e6  # all points at once would take several times that


@pytest.mark.parametrize(
    ("grid", "more", "message"),
    [
        ({"kk": [0.5]}, {}, "no parameter kk.\nDid you mean k"),
        ({"k": []}, {}, "range of k is empty"),
        ({"k": [0.5]}, {"divergence": []}, "range of divergence is empty"),
        ({"k": [np.nan]}, {}, "finite numbers"),
        ({"k": ["0.5"]}, {}, "finite numbers"),
        ({"k": [[0.1], [0.2, 0.3]]}, {}, "finite numbers"),
        ({"k": [None]}, {}, "finite numbers"),
        ([0.5], {}, "as a dict"),
        ({"k": [0.5]}, {"parameters": {"k": 1}}, "both swept and set"),
        ({"reading": ["material"]}, {"reading": "material"}, "given twice"),
        ({"k": [0.5]}, {"divergence": ["kl", "tv"]}, "no such divergence"),
        ({"k": [0.5]}, {"ask": "Q(A) as status"}, "would be called status"),
        ({"k": [0.5]}, {"ask": ["Q(A) as x", "Q(C) as x"]}, "label x already belongs"),
        ({"k": [0.5]}, {"ask": "k"}, "nothing is asked"),
    ],
)
def test_bad_arguments(grid, more, message):
    with pytest.raises(ifthen.InputError, match=message):
        MODEL.sweep(grid, **more)


def test_a_grid_too_large_is_refused_before_it_is_made():
    with pytest.raises(ifthen.LimitError, match="numbers in the sweep's result"):
        MODEL.sweep({"k": range(10**12)})
    with pytest.raises(ifthen.LimitError, match="one at a time"):
        MODEL.sweep(dict.fromkeys("apk", np.linspace(0, 1, 200)), keep_structure=True)


def curve(question, values, model=MODEL, **settings):
    return Curve(sweeping.prepare(model.problem, {"k": values}, question, **settings).run(), question)


def test_landmarks_are_found_between_the_points_of_a_coarse_grid():
    values = np.linspace(0, 1, 8)
    assert_allclose(curve("1 - (k - 0.31)^2", values).peaks(), [(0.31, 1)], atol=1e-5)
    assert_allclose(curve("(k - 0.31) * (k - 0.8)", values).flips(), [0.31, 0.8], atol=1e-7)
    step = curve("(k - 0.31) / abs(k - 0.31) + k", values)
    assert_allclose(step.jumps(), [(0.31, -0.69, 1.31)], atol=1e-7)


@pytest.mark.parametrize("question", ["Q(C | not A)", "Q(C | not A) - q", "k^0.2", "min(k, 0.3, 1 - k)"])
def test_noise_steepness_and_plateaus_are_no_landmarks(question):
    flat = curve(question, np.linspace(0, 1, 51))
    assert not (flat.peaks() or flat.jumps() or flat.flips())


def test_a_jump_at_the_end_is_no_peak():
    jumping = curve("Q(C)", np.linspace(0, 1, 51), divergence="inverse-kl")
    assert not jumping.peaks()
    assert_allclose(jumping.jumps(), [(1, 0.52, 3 / 7)], atol=1e-7)


def test_the_table_and_its_summary(path):
    lines = [" ".join(line.split()) for line in run(path, "--over", "k=0:1.2:7").stdout.splitlines()]
    assert lines[0] == "k Q(A) Q(C) status"
    assert "1 0.2857 0.4286 solved" in lines and "1.2 - - invalid" in lines
    assert "Q(C) peaks at k = 0.8086, where it is 0.4437." in lines
    assert any(line.startswith("At 1 of 7 points, a number is outside its range") for line in lines)
    assert "20 of 1,000 rows" in run(path, "--over", "k=0:1:1000").stdout


@pytest.mark.parametrize(
    ("over", "values"),
    [
        ("k=0:1:11", [i / 10 for i in range(11)]),
        ("k", [i / 20 for i in range(21)]),
        ("a", [i / 20 for i in range(1, 20)]),
        (" k = 1/4, 50% ", [0.25, 0.5]),
        ("k=1e-4:1:3:log", [1e-4, 0.01, 1]),
    ],
)
def test_ranges(path, over, values):
    rows = list(csv.reader(io.StringIO(run(path, "--over", over, "--csv", "-").stdout)))
    assert [float(row[0]) for row in rows[1:]] == values


def test_csv_keeps_every_digit_and_text_stays_text(path, tmp_path):
    questions = ["-Q(A, C)", 'Q(A) as "=cmd|x"', "Q(C) as λ"]
    asked = [f"--ask={question}" for question in questions]
    outcome = run(path, "--over", "k=0.3,2", "--reading", "all", *asked, "--csv", tmp_path / "out.csv")
    assert outcome.exit_code == 0
    header, *rows = csv.reader(io.StringIO((tmp_path / "out.csv").read_text(encoding="utf-8")))
    assert header == ["k", "reading", "'-Q(A, C)", "'=cmd|x", "λ", "status"]
    assert float(rows[0][4]) == MODEL.sweep({"k": [0.3, 2]})["consequent"].values[0]
    assert rows[5] == ["2.0", "material", "", "", "", "invalid"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "Its parameters are a, p, q, k"),
        ("--over z", 2, "no parameter z"),
        ("--over n", 2, "no range of its own"),
        ("--over k=1:0", 2, "is empty"),
        ("--over k=0:1:0", 2, "is empty"),
        ("--over k=0:1:0.1", 2, "a count, of at least 2, and not a step"),
        ("--over k=0:0.1:1", 2, "a count, of at least 2, and not a step"),
        ("--over k=0::5", 2, "Cannot read the range"),
        ("--over k=0:1:5:log", 2, "above 0"),
        ("--over k=0,1:0,5", 2, "decimal comma"),
        ("--over k --over k", 2, "twice"),
        ("--over k=0:1:1e12", 4, "Too many numbers"),
        ("--over k --plot x.jpg", 2, "must end in .png"),
        ("--over k --plot x.png --kind heat", 2, "needs two parameters"),
        ("--over k --csv t.ifthen", 2, "must end in .csv"),
        ("--over k --csv nowhere/x.csv", 2, "no folder nowhere"),
    ],
)
def test_bad_commands(path, arguments, status, message):
    outcome = run(path, *arguments.split())
    assert outcome.exit_code == status and message in outcome.stderr


def test_csv_never_replaces_the_rows_of_the_prior(tmp_path):
    (tmp_path / "rows.csv").write_text("A\nyes\nno\n")
    (tmp_path / "m.ifthen").write_text('prior "rows.csv"; let x = 0.5; learn Q(A) = x; ask Q(A)')
    outcome = run(tmp_path / "m.ifthen", "--over", "x", "--csv", tmp_path / "rows.csv")
    assert outcome.exit_code == 2 and (tmp_path / "rows.csv").read_text() == "A\nyes\nno\n"


def test_a_table_imports_no_heavy_library(path):
    code = f"""
import sys
from ifthen.cli import main
main(["sweep", {str(path)!r}, "--over", "k"], standalone_mode=False)
assert not {{"xarray", "pandas", "matplotlib", "scipy", "numba"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_sweep_is_not_called_proved_where_some_of_its_updates_are_not():
    model = ifthen.parse("let x = 0.5; P(A) = 0.5; P(B) = 0.5; keep structure; learn Q(A or B) = x; ask Q(A)")
    proved, both = (" ".join(model.sweep({"x": grid}).attrs["notes"]) for grid in ([0.75], [0.75, 0.9]))
    assert "proved to be the global" in proved
    assert "not proved global" in both and "proved to be" not in both


def test_a_sweep_over_the_power_has_one_note_for_all_its_powers():
    model = ifthen.parse("let r = 1; P(A) = 0.5; P(B) = 0.5; divergence alpha(r); learn A or B; ask Q(A)")
    (note,) = model.sweep({"r": [-2, -0.5, 0, 1]}).attrs["notes"]
    assert note.startswith("alpha(r), for r up to 0, is infinite")
