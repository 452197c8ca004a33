"""`ifthen run` and `ifthen examples`, and the Python names that programs rely on."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from cli_support import invoked
from support import SHARED, T, needs_shared

import ifthen
from ifthen import examples


def test_run_shows_meaning_prior_and_posterior():
    lines = [" ".join(line.split()) for line in invoked("run", "ski-trip").stdout.splitlines()]
    assert "if E then S with strength s Q(S | E) = 0.7" in lines
    assert "Q(E) 0.3000 0.4199" in lines


def test_side_by_side():
    outcome = invoked("run", "judy-benjamin", "--divergence", "kl,inverse-kl", "--divergence", "chi2")
    assert "Q(not Red) 0.5000 0.5327 0.5000 0.5556" in [
        " ".join(line.split()) for line in outcome.stdout.splitlines()
    ]
    results = json.loads(invoked("run", "ski-trip", "--reading", "all", "--json").stdout)["results"]
    assert [result["settings"]["reading"] for result in results] == ["conditional", "conjunction", "material"]
    assert results[1]["answers"]["Q(E)"] == pytest.approx(0.6326605505)


def test_one_conflicting_column_leaves_the_others():
    outcome = invoked(
        "run",
        "judy-benjamin",
        "--set",
        "x=0",
        "--learn",
        "HQ or not Red",
        "--learn",
        "Red",
        "--reading",
        "all",
    )
    assert outcome.exit_code == 3
    assert "(conditional)" in outcome.stderr


def test_json():
    outcome = invoked(
        "run", "ski-trip", "--set", "s=5/6", "--ask", "Q(E) - P(E)", "--divergence", "hellinger", "--json"
    )
    printed = json.loads(outcome.stdout)
    assert printed["answers"]["Q(E) - P(E)"] == pytest.approx(0.1076921632)
    assert printed["divergence"] > 0
    assert printed["residual"] <= 1e-9
    assert printed["notes"] == []


@needs_shared
def test_a_network_without_questions_shows_what_moved():
    statement = "Q(BP = LOW | HYPOVOLEMIA) = 0.9"
    outcome = invoked(
        "run", SHARED / "networks" / "alarm.bif.gz", "--learn", statement, "--divergence", "hellinger"
    )
    assert outcome.stdout.split("Moved most")[1].splitlines()[2].startswith("BP = LOW")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["run", "ski-trp"], 2, "Did you mean ski-trip?"),
        (["run", "nowhere.bif"], 2, "no file"),
        (["run", "."], 2, "."),
        (["run", "ski-trip", "--set", "t=1"], 2, "no parameter t"),
        (["run", "ski-trip", "--set", "s=0,5"], 2, "decimal comma"),
        (["run", "ski-trip", "--set", "s=2"], 2, "between 0 and 1"),
        (["run", "ski-trip", "--set", "s"], 2, "a name and a value"),
        (["run", "ski-trip", "--divergence", "tv"], 2, "not strictly convex"),
        (["run", "ski-trip", "--ask", "Q(E | not B)"], 2, "rules out not B"),
        (["run", "ski-trip", "--learn", "not B"], 3, "stage 1 rules out not B"),
        (["run", "ski-trip", "--ask", "(" * 999], 4, "nested"),
        (["examples", "ski"], 2, "ski-trip"),
        (["rnu"], 2, "Did you mean run?"),
    ],
)
def test_errors_go_to_standard_error_with_their_status(arguments, status, words):
    outcome = invoked(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (status, "")
    assert words in outcome.stderr


@pytest.mark.parametrize("name", examples.names())
def test_every_example_is_listed_and_runs(name):
    assert examples.title(name) in invoked("examples").stdout
    assert invoked("examples", name).stdout == examples.text(name)
    assert ("any prior" if "prior any" in examples.text(name) else "Checked") in invoked("run", name).stdout


def test_saving_never_replaces_the_model(tmp_path):
    (path := tmp_path / "mine.ifthen").write_text(T + "learn A")
    assert invoked("run", path, "--save", path).exit_code == 2
    assert path.read_text() == T + "learn A"


def test_a_result_can_be_pickled():
    result = pickle.loads(pickle.dumps(ifthen.load("ski-trip").solve()))
    assert result.ask("Q(S | E)") == pytest.approx(0.7)


def test_names_cannot_steer_the_terminal():
    printed = invoked("run", "ski-trip", "--ask", 'Q(E) as "\x1b]0;label"').stdout
    assert "label" in printed
    assert "\x1b" not in printed


def test_a_small_job_loads_no_heavy_library():
    program = "import sys, ifthen.cli; ifthen.cli.main(['run', 'ski-trip'], standalone_mode=False)"
    program += "; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "numpy" in loaded
    assert not {"numba", "scipy", "pandas", "matplotlib", "xarray", "sympy", "pyarrow"} & set(loaded)


def test_every_exported_name_exists():
    assert [name for name in ifthen.__all__ if not hasattr(ifthen, name)] == []


def test_models_and_results_are_unaffected_by_use():
    counts = np.array([[48.0, 12], [16, 24]])
    model = ifthen.from_table(counts, ["A", "C"])
    first = model.learn("A").solve()
    counts[:] = 1
    first.table()[:] = 0
    assert first.marginals() == {
        "A": {"false": 0, "true": 1},
        "C": pytest.approx({"false": 0.4, "true": 0.6}),
    }
    assert model.solve().table() == pytest.approx(ifthen.parse(T).solve().table())


@pytest.mark.parametrize(
    ("array", "variables"),
    [
        ([1, -1], ["A"]),
        ([0, 0], ["A"]),
        (np.array([1, 1j]), ["A"]),
        ([1, np.nan], ["A"]),
        ([1, 1], ["A", "B"]),
        ([[1], [1, 2]], ["A"]),
        ([1, 1], {"A": ["x"]}),
    ],
)
def test_bad_tables_are_refused(array, variables):
    with pytest.raises(ifthen.InputError):
        ifthen.from_table(array, variables)


def test_a_table_saves_as_a_network(tmp_path):
    result = (
        ifthen.from_table([[1, 0, 2], [3, 0, 4]], {"A": ["no", "yes"], "X": "abc"})
        .learn("Q(A) = 0.5")
        .solve()
    )
    result.save(tmp_path / "table.ifthen")
    assert ifthen.load(tmp_path / "table.ifthen").solve().table() == pytest.approx(result.table())
