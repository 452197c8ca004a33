"""Saving networks and converting them, judged by loading them again and by pgmpy and pyAgrum."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from format_samples import WET, assert_same, sprinkler
from support import SHARED, needs_shared

import ifthen
from ifthen import limits
from ifthen.errors import InputError, LimitError
from ifthen.formats import read_network, write_network
from ifthen.formats.libraries import from_pgmpy, from_pyagrum, to_pgmpy, to_pyagrum
from ifthen.priors.network import Network
from ifthen.priors.origin import Origin
from ifthen.worlds.variables import Variable

PGMPY = {"bif": "BIF", "xmlbif": "XMLBIF", "net": "NET", "xdsl": "XDSL"}


def random_network(seed, fewest_states=1):
    """Children are listed before their parents, and entries go down to about 1e-50."""
    rng = np.random.default_rng(seed)
    sizes = {f"V{i}": int(rng.integers(fewest_states, 5)) for i in range(7)}
    names = list(sizes)
    parents = {name: tuple(rng.permutation(names[i + 1 :])[:3].tolist()) for i, name in enumerate(names)}
    tables = {name: rng.random([sizes[n] for n in (*parents[name], name)]) ** 20 for name in names}
    return Network(
        {name: Variable(name, tuple(f"s{i}" for i in range(size))) for name, size in sizes.items()},
        parents,
        {name: table / table.sum(axis=-1, keepdims=True) for name, table in tables.items()},
    )


def by_pgmpy(path):
    readers = pytest.importorskip("pgmpy.readwrite")
    return getattr(readers, PGMPY[path.suffix[1:]] + "Reader")(str(path)).get_model()


@pytest.mark.parametrize("suffix", [*PGMPY, "dne", "oobn", "bif.gz", "XDSL.GZ"])
def test_saving_and_loading_change_no_bit(tmp_path, suffix):
    for seed in range(20):
        write_network(network := random_network(seed), path := tmp_path / f"a.{suffix}")
        assert_same(read_network(path), network)
    assert path.read_bytes().startswith(b"\x1f\x8b") == suffix.lower().endswith(".gz")


@pytest.mark.parametrize("suffix", [*PGMPY, "dne"])
def test_any_name_is_kept_or_refused(tmp_path, suffix):
    rng = np.random.default_rng(0)
    pieces = [*"ab1é _-.+<>&'\"\\/*%#|,;:=()[]{}\n", "table", "default", "property", "node", "//", "]]>"]
    kept = 0
    for _ in range(200):
        name = "".join(rng.choice(pieces, rng.integers(1, 4)))
        for network in sprinkler(state=name), sprinkler(name=name):
            try:
                write_network(network, path := tmp_path / f"a.{suffix}")
            except InputError as error:
                assert f"cannot hold the state name {name!r}" in str(error) or "variable name" in str(error)
                assert write_network(network, path, rename=True)[0].startswith("Renamed for")
                assert read_network(path).tables["Wet"].tolist() == WET
            else:
                assert_same(read_network(path), network)
                kept += 1
    assert kept > 20


def test_a_refused_name_suggests_formats_and_leaves_the_file(tmp_path):
    (path := tmp_path / "a.xdsl").write_text("old")
    with pytest.raises(
        InputError, match=r"'a, b' of Sprinkler.\nSave as .xmlbif or .net or .oobn or .dne or"
    ):
        write_network(sprinkler(state="a, b"), path)
    with pytest.raises(InputError, match=r"must end in one of \.bif"):
        write_network(sprinkler(), tmp_path / "a.uai")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_model_text(tmp_path, monkeypatch):
    write_network(sprinkler("not", '<5"'), path := tmp_path / "a.ifthen")
    lines = path.read_text().splitlines()
    assert lines[1] == 'var "not": off, "<5""", high'
    assert "P(Rain) = (0.2, 0.8)" in lines
    assert 'P(Wet | Rain = no, "not" = "<5""") = (0.6, 0.4)' in lines
    monkeypatch.setattr(limits, "MODEL_BYTES", 100)
    with pytest.raises(LimitError, match="bytes for a model"):
        write_network(sprinkler(), path)
    assert path.read_text().splitlines() == lines


@pytest.mark.parametrize("name", ['<5"', "1.50", "not", "a b", "#", "a;b", "≤", "P"])
def test_model_text_loads_again(tmp_path, name):
    for network in sprinkler(name, name), random_network(0):
        write_network(network, path := tmp_path / "a.ifthen")
        assert ifthen.load(path).solve().table() == pytest.approx(network.table(), rel=1e-12, abs=0)


@needs_shared
@pytest.mark.parametrize("suffix", ["bif", "xmlbif", "net", "ifthen.gz"])
def test_odd_states_are_loaded_revised_saved_and_loaded_again(tmp_path, suffix):
    model = ifthen.load(SHARED / "networks" / "child.bif.gz")
    result = model.learn('Q(LowerBodyO2 = "<5" | ChestXray = "Asy/Patch") = 0.75').solve()
    result.save(path := tmp_path / f"a.{suffix}")
    again = ifthen.load(path).solve()
    assert again.ask('Q(LowerBodyO2 = "<5" | ChestXray = "Asy/Patch")') == pytest.approx(0.75, abs=1e-9)
    assert again.marginals()["LowerBodyO2"] == pytest.approx(result.marginals()["LowerBodyO2"], abs=1e-12)


@pytest.mark.parametrize("suffix", PGMPY)
def test_pgmpy_loads_what_we_write(tmp_path, suffix):
    inference = pytest.importorskip("pgmpy.inference")
    write_network(network := random_network(1, fewest_states=2), path := tmp_path / f"a.{suffix}")
    model = by_pgmpy(path)
    assert_same(from_pgmpy(model), network)
    marginal = inference.VariableElimination(model).query(["V0"], show_progress=False).values
    assert marginal == pytest.approx(network.table().reshape(len(marginal), -1).sum(axis=1), rel=1e-12)


def test_pgmpy_loads_bif_states_with_spaces(tmp_path):
    write_network(network := sprinkler(state="very low"), path := tmp_path / "a.bif")
    assert_same(from_pgmpy(by_pgmpy(path)), network)


@pytest.mark.parametrize(("suffix", "tolerance"), [("bif", 1e-7), ("net", 1e-7), ("bifxml", 0)])
def test_pyagrum_loads_what_we_write(tmp_path, suffix, tolerance):
    """It holds the numbers of BIF and NET files in float32."""
    pyagrum = pytest.importorskip("pyagrum")
    write_network(network := random_network(2, fewest_states=2), path := tmp_path / f"a.{suffix}")
    assert_same(from_pyagrum(pyagrum.loadBN(str(path))), network, tolerance)


@pytest.mark.parametrize("suffix", PGMPY)
def test_we_load_what_pgmpy_writes(tmp_path, suffix):
    writers = pytest.importorskip("pgmpy.readwrite")
    getattr(writers, PGMPY[suffix] + "Writer")(to_pgmpy(sprinkler())).write(str(tmp_path / f"a.{suffix}"))
    assert_same(read_network(tmp_path / f"a.{suffix}"), sprinkler())


@pytest.mark.parametrize("suffix", ["bif", "net", "bifxml", "xdsl", "uai"])
def test_what_pyagrum_writes_is_never_misread(tmp_path, suffix):
    pytest.importorskip("pyagrum").saveBN(to_pyagrum(sprinkler()), path := str(tmp_path / f"a.{suffix}"))
    if suffix in ("xdsl", "uai"):
        with pytest.raises(InputError, match="in doubt"):
            read_network(path)
    else:
        assert_same(read_network(path), sprinkler())


@needs_shared
@pytest.mark.parametrize("name", ["child", "alarm", "water"])
def test_real_networks_agree_with_pgmpy(tmp_path, name):
    network = read_network(SHARED / "networks" / f"{name}.bif.gz")
    for suffix in "net", "xmlbif", "bif":
        write_network(network, path := tmp_path / f"a.{suffix}")
        assert_same(read_network(path), network)
    assert_same(from_pgmpy(by_pgmpy(path)), network)


def test_conversions_put_each_number_in_its_place():
    pytest.importorskip("pgmpy"), pytest.importorskip("pyagrum")
    assert to_pgmpy(sprinkler()).get_cpds("Wet").get_value(Wet="dry", Rain="no", Sprinkler="low") == 0.4
    model = to_pyagrum(sprinkler())  # its tables die with it
    assert model.cpt("Wet")[{"Wet": "dry", "Rain": "no", "Sprinkler": "low"}] == 0.4
    for network in map(random_network, range(10)):
        assert_same(from_pgmpy(to_pgmpy(network)), network)
        assert_same(from_pyagrum(to_pyagrum(network)), network)


def test_pgmpy_tables_are_aligned_by_state_name():
    tabular = pytest.importorskip("pgmpy.factors.discrete").TabularCPD
    model = to_pgmpy(sprinkler())
    model.add_cpds(tabular("Rain", 2, [[0.8], [0.2]], state_names={"Rain": ["no", "yes"]}))
    assert from_pgmpy(model).tables["Wet"].tolist() == WET[::-1]
    model.add_cpds(tabular("Rain", 2, [[0.8], [0.2]]))
    with pytest.raises(InputError, match="gives Rain other states"):
        from_pgmpy(model)
    model.remove_cpds("Rain")
    with pytest.raises(InputError, match="Rain has no table"):
        from_pgmpy(model)


def test_pyagrum_objects_are_checked():
    pyagrum = pytest.importorskip("pyagrum")
    model = to_pyagrum(sprinkler())
    model.addOR(pyagrum.LabelizedVariable("Any", "", 2))
    model.addArc("Rain", "Any")
    assert from_pyagrum(model).tables["Any"].tolist() == [[1, 0], [0, 1]]
    model.cpt("Rain").fillWith(0)
    with pytest.raises(InputError, match=r"P\(Rain\) is all zeros"):
        from_pyagrum(model)
    with pytest.raises(InputError, match="Expected a BayesNet, not a InfluenceDiagram"):
        from_pyagrum(pyagrum.InfluenceDiagram())


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyagrum", None)
    with pytest.raises(InputError, match="pip install pyagrum"):
        to_pyagrum(sprinkler())


@pytest.mark.parametrize(
    "name", ["class", "net", "decision", "utility", "potential", "discrete", "continuous"]
)
def test_hugin_keywords_are_no_names(tmp_path, name):
    with pytest.raises(InputError, match=rf"cannot hold the variable name '{name}'(?s:.*)--rename"):
        write_network(sprinkler(name), tmp_path / "a.net")
    write_network(sprinkler(name), tmp_path / "a.net", rename=True)
    assert read_network(tmp_path / "a.net").origin.titles == {f"v_{name}": name}


def test_new_names_are_distinct_and_keep_their_sense(tmp_path):
    states = ("<5", ">5", "-1", "1", "a b", "a_b", "a-b", "5%")
    network = Network(
        {"Höhe (m)": Variable("Höhe (m)", states)}, {"Höhe (m)": ()}, {"Höhe (m)": np.full(8, 1 / 8)}
    )
    write_network(network, tmp_path / "a.xdsl", rename=True)
    saved = read_network(tmp_path / "a.xdsl")
    assert saved.variables["Hohe_m"].states == (
        "lt_5",
        "gt_5",
        "minus_1",
        "s_1",
        "a_b_2",
        "a_b",
        "a_b_3",
        "s_5_pct",
    )
    assert saved.origin.titles == {"Hohe_m": "Höhe (m)"}


def drawn(title):
    positions = {"Rain": (-300, 10), "Sprinkler": (200, -40), "Wet": (0, 250)}
    return replace(sprinkler(), origin=Origin(positions=positions, titles={"Wet": title}))


@pytest.mark.parametrize("first", [*PGMPY, "dne", "oobn"])
@pytest.mark.parametrize("second", [*PGMPY, "dne"])
def test_positions_and_display_names_carry_across_formats(tmp_path, first, second):
    network = drawn("Lawn <wet>, 50% a\\b & {größer} // c")
    write_network(network, tmp_path / f"a.{first}")
    write_network(read_network(tmp_path / f"a.{first}"), tmp_path / f"b.{second}")
    origin = read_network(tmp_path / f"b.{second}").origin
    assert origin.titles == network.origin.titles
    shifts = {tuple(np.subtract(origin.positions[name], at)) for name, at in network.origin.positions.items()}
    assert len(shifts) == 1


@pytest.mark.parametrize("title", ["Is the lawn wet?", 'Wet = "yes" (50%); or {so}, a/b'])
@pytest.mark.parametrize("suffix", PGMPY)
def test_other_programs_load_files_with_a_drawing(tmp_path, suffix, title):
    write_network(drawn(title), path := tmp_path / f"a.{suffix}")
    assert_same(from_pgmpy(by_pgmpy(path)), sprinkler())
    if suffix != "xdsl":
        path = path.rename(path.with_suffix(path.suffix.replace("xmlbif", "bifxml")))
        assert_same(from_pyagrum(pytest.importorskip("pyagrum").loadBN(str(path))), sprinkler(), 1e-7)


def test_pgmpy_nodes_and_states_come_back_as_they_were():
    tabular = pytest.importorskip("pgmpy.factors.discrete").TabularCPD
    model = pytest.importorskip("pgmpy.models").DiscreteBayesianNetwork([("A", 7)])
    states = {"A": [0, 1], 7: [False, True]}
    model.add_cpds(
        tabular("A", 2, [[0.6], [0.4]]), tabular(7, 2, [[0.8, 0.4], [0.2, 0.6]], ["A"], [2], states)
    )
    revised = ifthen.from_pgmpy(model).learn("Q(A = 1) = 0.5").solve().to_pgmpy()
    assert repr(revised.get_cpds(7).state_names) == repr({7: [False, True], "A": [0, 1]})
    inference = pytest.importorskip("pgmpy.inference").VariableElimination(revised)
    assert inference.query(["A"], {7: True}, show_progress=False).get_value(A=1) == pytest.approx(0.75)
