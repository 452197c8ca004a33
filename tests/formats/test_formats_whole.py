"""Ordinary files open, and come back whole."""

import itertools
import math
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from format_samples import SAMPLES, WET, assert_same, revised, sprinkler
from support import SHARED, needs_shared

import ifthen
from ifthen.errors import InputError
from ifthen.formats import read_network, write_network

WRITTEN = [suffix for suffix in SAMPLES if suffix != "uai"]
REAL = [
    "formats/bnlearn_child.net",
    "formats/genie_benefits.xdsl",
    "formats/genie_hepar2.xdsl",
    "formats/hugin_golf.net",
    "formats/hugin_test1.net",
    "formats/javabayes_dog.bif",
    "formats/javabayes_dog.xmlbif",
    "formats/netica_miniaced.dne",
    "formats/samiam_cancer.net",
    "formats/synthetic_deterministic.xdsl",
    "cases/genie_noisymax.xdsl",
    "cases/netica_with_findings.dne",
    "cases/netica_without_table.dne",
]


@pytest.fixture
def file(tmp_path):
    def made(suffix, old="", new="", encoding="utf-8"):
        assert old in SAMPLES[suffix]
        (path := tmp_path / f"mine.{suffix}").write_bytes(SAMPLES[suffix].replace(old, new).encode(encoding))
        return path

    return made


def with_table(network, name, table, parents=None):
    parents = {**network.parents, name: network.parents[name] if parents is None else parents}
    return replace(network, parents=parents, tables={**network.tables, name: np.array(table)})


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-16")])
@pytest.mark.parametrize("suffix", WRITTEN)
def test_only_the_revised_row_changes(file, suffix, newline, encoding):
    path = file(suffix, "\n", newline, encoding)
    before, table = path.read_bytes().decode(encoding), np.array(WET)
    table[1, 1] = 0.625, 0.375
    assert write_network(with_table(read_network(path), "Wet", table), path) == []
    assert path.read_bytes() == re.sub(r"0\.6(,? )0\.4", r"0.625\g<1>0.375", before).encode(encoding)


def test_bytes_of_an_unknown_code_page_stay(file):
    path = file("dne", "made up", "\x81\x8d\xe9 up", "latin-1")
    write_network(with_table(read_network(path), "Rain", [0.25, 0.75]), path)
    assert b"\x81\x8d\xe9 up" in path.read_bytes()


@pytest.mark.parametrize("suffix", WRITTEN)
def test_a_save_over_the_source_counts_its_arcs(file, suffix):
    result = ifthen.load(path := file(suffix)).learn("Q(Wet = wet) = 0.9").solve()
    (note,) = write_network(result.posterior.ordinary(), path)
    assert "has 1 arc that" in note and "keep structure" in note
    saved = ifthen.load(path).solve()
    assert saved.ask("Q(Rain, Sprinkler = low)") == pytest.approx(
        result.ask("Q(Rain, Sprinkler = low)"), 1e-12
    )
    assert re.search("(?i)lawn", path.read_text())


def test_edits_made_since_reading_are_kept(file):
    network = with_table(read_network(file("net")), "Rain", [0.25, 0.75])
    write_network(network, path := file("net", "Rain?", "Has it rained?"))
    assert read_network(path).origin.titles == {"Rain": "Has it rained?"}
    with pytest.raises(InputError, match="other variables"):
        write_network(network, file("net", "Wet", "Damp"))


@pytest.mark.parametrize(
    ("suffix", "old", "new", "lost"),
    [
        ("net", "", "", "the experience counts of Wet"),
        (
            "net",
            "experience = ((1 1 1) (1 1 1));",
            "model_nodes = (); model_data = (Rain);",
            "the expression of Wet",
        ),
        (
            "dne",
            "states = (wet, dry);",
            'states = (wet, dry); equation = "Wet (Rain) = Rain";',
            "the equation of Wet",
        ),
    ],
)
def test_the_source_is_not_replaced_if_something_would_be_lost(file, tmp_path, suffix, old, new, lost):
    before = (path := file(suffix, old, new)).read_bytes()
    network = with_table(read_network(path), "Wet", [[0.5, 0.5], [0.1, 0.9]], ("Rain",))
    with pytest.raises(InputError, match=f"would lose {lost}"):
        write_network(network, path)
    assert path.read_bytes() == before
    assert lost in write_network(network, copy := tmp_path / f"copy.{suffix}")[0]
    assert not re.search("experience|model_data|equation", copy.read_text())


def test_netica_links_follow_their_parents(file):
    links = "link 1 {path = ((1, 1));}; link 2 {path = ((2, 2));};"
    path = file("dne", "center = (1, 2); };", f"{links} }}; inputs = (R, S); belief = (0.5, 0.5);")
    write_network(with_table(read_network(path), "Wet", WET[0], ("Sprinkler",)), path)
    text = path.read_text()
    assert re.findall("link.*?;};", text) == ["link 1 {path = ((2, 2));};"]
    assert "inputs = (S);" in text and "belief" not in text


@needs_shared
@pytest.mark.parametrize("name", REAL)
def test_real_files_come_back_whole(tmp_path, name):
    network, copy = read_network(SHARED / name), tmp_path / Path(name).name
    write_network(network, copy)
    assert copy.read_bytes() == (SHARED / name).read_bytes()
    for arcs in False, True:
        write_network(changed := revised(network, np.random.default_rng(0), arcs), copy)
        assert_same(saved := read_network(copy), changed, 1e-14)
        assert (saved.origin.positions, saved.origin.titles) == (
            network.origin.positions,
            network.origin.titles,
        )
        if arcs and name.endswith(("xdsl", "dne")):
            order = list(saved.variables)
            assert all(
                order.index(parent) < order.index(child) for child in order for parent in saved.parents[child]
            )


@needs_shared
def test_a_revised_genie_file_differs_in_its_tables_alone(tmp_path):
    source = SHARED / "formats" / "genie_hepar2.xdsl"
    ifthen.load(source).learn("Q(PBC = present) = 0.3").solve().save(copy := tmp_path / "a.xdsl")
    before, after = (Counter(path.read_bytes().split(b"\r\n")) for path in (source, copy))
    differing = (before - after) + (after - before)
    assert differing and all(re.match(rb"\s*<(probabilities|parents)>", line) for line in differing)


def test_genie_submodels_are_drawn_apart(file):
    node = '<node id="{}"><name>{}</name><position>0 0 100 40</position></node>'.format
    drawing = f'<genie>{node("Rain", "Rain?")}<submodel id="S">{node("Wet", "Wet")}</submodel></genie>'
    origin = read_network(file("xdsl", '<genie app="GeNIe"/>', drawing)).origin
    assert (origin.positions, origin.titles) == ({"Rain": (50, 20), "Wet": (50, 100)}, {"Rain": "Rain?"})


def test_noisy_max_is_the_strongest_of_its_causes(file):
    rows = np.random.default_rng(0).dirichlet(np.ones(3), 6)
    strengths = [1, 0], [1, 2, 0]
    node = (
        '<noisymax id="N"><state id="a"/><state id="b"/><state id="c"/><parents>Rain Sprinkler</parents>'
        f"<strengths>1 0 1 2 0</strengths><parameters>{' '.join(map(str, rows.ravel()))}</parameters></noisymax>"
    )
    expected = np.zeros((2, 3, 3))
    for i, j, *states in itertools.product(range(2), *[range(3)] * 4):
        chance = math.prod(rows[[i, 2 + j, 5], states])
        expected[strengths[0][i], strengths[1][j], min(states)] += chance
    assert read_network(file("xdsl", "</nodes>", node + "</nodes>")).tables["N"] == pytest.approx(
        expected, 1e-14
    )
    with pytest.raises(InputError, match="strengths of N"):
        read_network(file("xdsl", "</nodes>", node.replace("1 2 0", "1 1 0") + "</nodes>"))


@needs_shared
def test_noisy_or_agrees_with_genies_own_expansion():
    compact, full = (read_network(SHARED / "cases" / f"genie_noisyor{end}.xdsl") for end in ("", "_expanded"))
    assert_same(compact, full, 1e-15)


@needs_shared
@pytest.mark.parametrize("name", ["netica_with_findings.dne", "netica_without_table.dne"])
def test_netica_notes_lead_to_neticas_own_beliefs(name):
    path = SHARED / "cases" / name
    (note,) = read_network(path).origin.notes
    findings = re.findall("observe ([^;]+)", note)
    assert findings or "uniform" in note
    model = ifthen.load(path)
    marginals = (model.learn(*findings) if findings else model).solve().marginals()
    beliefs = re.findall(r"node (\w+) \{(?:(?!\nnode ).)*?belief = \((.*?)\)", path.read_text(), re.DOTALL)
    assert len(beliefs) == len(marginals)
    for node, numbers in beliefs:
        assert list(marginals[node].values()) == pytest.approx(list(map(float, numbers.split(","))), abs=1e-6)


@pytest.mark.parametrize(
    ("fields", "finding"),
    [
        ("evidence = #1; value = 1;", "observe Sprinkler = low"),
        ("value = 2;", "observe Sprinkler = high"),
        ("likelihood = (1, 0.5, 0);", "observe likelihood Sprinkler = (1, 0.5, 0)"),
    ],
)
def test_netica_findings_are_listed_and_left_out(file, fields, finding):
    network = read_network(file("dne", "levels = (0, 1, 2);", f"levels = (0, 1, 2); {fields}"))
    assert_same(network, sprinkler())
    assert network.origin.notes[0].endswith(finding)


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("dne", "probs = (0.2, 0.8);", ""),
        ("dne", "(0.2, 0.8)", "(@undef, @undef)"),
        ("net", "data = (0.2 0.8);", ""),
    ],
)
def test_a_missing_table_is_uniform_and_can_be_revised(file, suffix, old, new):
    network = read_network(path := file(suffix, old, new))
    assert network.tables["Rain"].tolist() == [0.5, 0.5]
    assert re.search("Rain.*uniform", network.origin.notes[0])
    write_network(with_table(network, "Rain", [0.2, 0.8]), path)
    assert_same(read_network(path), sprinkler())


def test_bnlearn_names_with_spaces(file):
    network = read_network(path := file("bif", "Sprinkler", "Lawn sprinkler"))
    assert_same(network, sprinkler("Lawn sprinkler"))
    write_network(changed := revised(network, np.random.default_rng(0), arcs=True), path)
    assert_same(read_network(path), changed, 1e-14)


def test_a_guessed_code_page_is_told(file):
    assert (
        "Windows-1252, which gives the name mäßig"
        in read_network(file("bif", "low", "mäßig", "cp1252")).origin.notes[0]
    )


@pytest.mark.parametrize("suffix", ["bif", "bif.gz", "xmlbif", "net", "xdsl", "ifthen"])
def test_files_saved_by_version_0_1_open_with_the_same_numbers(suffix):
    """Each is the sprinkler network after `learn Q(Wet = wet) = 0.9`, which is Jeffrey's rule."""
    joint = np.einsum("i,j,ijk->ijk", [0.2, 0.8], [0.5, 0.3, 0.2], WET)
    joint *= [0.9, 0.1] / joint.sum(axis=(0, 1))
    model = ifthen.load(Path(__file__).with_name("saved_by_0.1") / f"lawn.{suffix}")
    assert model.variables == {name: variable.states for name, variable in sprinkler().variables.items()}
    axes = [list(model.variables).index(name) for name in sprinkler().variables]
    assert model.solve().table().transpose(axes) == pytest.approx(joint, abs=1e-14)


@pytest.mark.parametrize(("suffix", "name"), [("dne", "Wet,"), ("xdsl", "Wet grass")])
def test_a_name_that_cannot_be_a_parent_spoils_no_file(tmp_path, suffix, name):
    (path := tmp_path / f"a.{suffix}").write_text(text := SAMPLES[suffix].replace("Wet", name))
    old = read_network(path)
    parents = {"Rain": (name,), "Sprinkler": (), name: ()}
    new = replace(old, parents=parents, tables={**old.tables, "Rain": np.eye(2), name: np.array([0.5, 0.5])})
    with pytest.raises(InputError, match="cannot hold"):
        write_network(new, path)
    assert path.read_text() == text
    write_network(new, other := tmp_path / f"b.{suffix}", rename=True)
    assert read_network(other).tables["Rain"].tolist() == [[1, 0], [0, 1]]
