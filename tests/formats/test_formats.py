"""Reading network files: what loads, and what is refused with its cause."""

import gzip
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from format_samples import SAMPLES, WET, assert_same, sprinkler
from support import SHARED, needs_shared

import ifthen
from ifthen import limits
from ifthen.errors import InputError, LimitError, OutputError
from ifthen.formats import is_network_file, read_network
from ifthen.formats.files import read_bytes, read_text, replacing


@pytest.fixture
def load(tmp_path):
    def read(suffix, content):
        path = tmp_path / f"network.{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_network(path)

    return read


def edited(suffix, old, new):
    assert old in SAMPLES[suffix]
    return SAMPLES[suffix].replace(old, new, 1)


def root(numbers):
    states = ", ".join(f"s{i}" for i in range(numbers.count(",") + 1))
    declared = f"variable A {{ type discrete [{states.count('s')}] {{ {states} }}; }}"
    return f"{declared}\nprobability (A) {{ table {numbers}; }}"


SAVED_AS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "two gzip members": lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace("  ", "\t").rstrip().encode(),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("suffix", SAMPLES)
def test_every_format_gives_the_same_network(load, suffix, saved):
    network = load(suffix, SAVED_AS[saved](SAMPLES[suffix]))
    if suffix == "uai":
        assert network.parents["X2"] == ("X0", "X1")
        assert network.tables["X2"].tolist() == WET
    else:
        assert_same(network, sprinkler())


BIF_ROWS = SAMPLES["bif"][SAMPLES["bif"].index("  (yes, off)") : SAMPLES["bif"].rindex("}")]


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("bif", BIF_ROWS, "table 0.8 0.9 0.99 0 0.6 0.9  0.2 0.1 0.01 1 0.4 0.1;"),
        ("bif", "(yes, low) 0.9, 0.1;", "default 0.9, 0.1;"),
        ("bif", "(no, low) 0.6, 0.4;", "(no, low) 0.6, 0.4; default 0.5, 0.5;"),
        ("bif", "(no, low) 0.6, 0.4;", '( "no" "low" ) 6e-1\u00a0.4 ; property "a; b }" ;'),
        ("bif", "Wet | Rain, Sprinkler", '"Wet" "Rain" "Sprinkler"'),
        ("bif", "{ yes, no };", "{ yes no }; property see http://example.org/a;"),
        ("net", "(0.2 0.8)", "(20 80)"),
        ("bif", "A lawn", "A lawn \x1a\x01 pasted from elsewhere"),
        ("net", "(0 1)", "(0 7)"),
        ("net", "(0.2 0.8)", "(1 4)"),
        ("net", "(0 1)", "(-1.19209e-07 1)"),
        ("net", "node Rain", "discrete node Rain"),
        ("net", SAMPLES["net"], "class Lawn {" + SAMPLES["net"].partition("\n")[2] + "}"),
        ("xmlbif", 'VERSION="0.3"', 'VERSION="0.3" xmlns="urn:example"'),
        ("xmlbif", "0.2 0.8", "0.2 <!-- rain --> 0.8"),
        ("dne", "node Rain", 'node TITLE1 { kind = CONSTANT; title = "Lawn"; };\nnode Rain'),
        ("dne", "states = (yes, no)", 'numstates = 2; statetitles = ("yes", "no")'),
    ],
)
def test_other_spellings(load, suffix, old, new):
    assert_same(load(suffix, edited(suffix, old, new)), sprinkler())


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message", "spot"),
    [
        ("bif", "0.6, 0.4", "0, 0", "P(Wet | Rain = no, Sprinkler = low) is all zeros", "no"),
        ("bif", "0.6, 0.4", "0.6, 0.3", "P(Wet | Rain = no, Sprinkler = low) sums to 0.9", "no"),
        ("bif", "0.6, 0.4", "1.5, -0.5", "Sprinkler = low) has the negative entry -0.5", "no"),
        ("bif", "0.6, 0.4", "nan, 0.4", "'nan', which is not a number", "no"),
        ("bif", "0.6, 0.4", "0.6, 0.4_0", "'0.4_0', which is not a number", "no"),
        ("bif", "0.6, 0.4", "1e999, 0", "sums to inf", "no"),
        ("bif", "0.6, 0.4", "0,6, 0,4", "has 4 numbers for 2 states", "no"),
        ("bif", "0.1;\n  (no, low) 0.6,", "0.1, 0.6;\n  (no, low)", "numbers for 2 states", None),
        ("bif", "(no, low) 0.6, 0.4;", "", "P(Wet | Rain = no, Sprinkler = low) is missing", None),
        ("bif", "(no, low)", "(no, off)", "P(Wet | Rain = no, Sprinkler = off) is given twice", "no"),
        ("bif", "(no, low)", "(no, lo)", "Did you mean low?", "no"),
        ("bif", "(no, low)", "(no)", "names 1 states, and Wet has 2 parents", "no"),
        ("bif", "| Rain,", "| rain,", "rain is a parent of Wet, but is not declared", "Wet"),
        ("bif", "Rain, Sprinkler", "Rain, Rain", "has the parent Rain twice", "Wet"),
        ("bif", "( Rain ) {\n  table", "( Rain | Wet ) {\n  default", "cycle: Rain -> Wet -> Rain", "Rain"),
        ("bif", "( Rain ) {\n  table", "( Rain | Rain ) {\n  default", "cycle: Rain -> Rain", "Rain"),
        ("bif", "probability ( Sprinkler )", "probability ( Rain )", "Rain has two tables", "Rain"),
        ("bif", "variable Wet", "variable Rain", "Rain is declared twice", "Rain"),
        ("bif", "off, low", "off, off", "has the state off twice", "Sprinkler"),
        ("bif", "[ 3 ]", "[ 4 ]", "declares 4 states, and lists 3", "Sprinkler"),
        ("bif", "discrete [ 3 ] { off, low, high }", "continuous", "is a continuous node", "Sprinkler"),
        ("bif", "table 0.2, 0.8;", "", "Rain has no table", "Rain"),
        ("bif", "table 0.2, 0.8;", "table ;", "has 0 entries, and needs 2", None),
        ("bif", "*/", "", "comment is never closed", "/*"),
        ("bif", "variable Wet", "varable Wet", "Expected a network, variable or probability", "varable"),
        ("net", "(0.6 0.4)", "(0.6 0.3)", "P(Wet | Rain = no, Sprinkler = low) sums to 0.9", "0.6"),
        ("net", "(0.6 0.4)", "(0.6 4)", "sums to 4.6", "0.6"),
        ("net", "data = (0.2", "Data = (0.2", "Expected `data`", "Data"),
        ("net", '"Rain?";', '"Rain?"', "label should end with ;", "label"),
        ("dne", "center = (1, 2);", "node Hidden { states = (a, b); };", "inside `node Wet`", "node"),
        ("dne", "node Wet {", "probs = (1, 0); node Wet {", "outside any node", "probs"),
        ("dne", "probs = (0.2", "prob = (0.2", "Expected `probs`", "prob"),
        ("dne", "2); probs", "2) probs", "levels should end with ;", "levels"),
        ("dne", "0.1)));", "0.1)))", "probs should end with ;", "probs"),
        ("net", "(0.6 0.4)", "(0 0)", "is all zeros", "0"),
        ("net", "(0.6 0.4)", "(6 -4)", "negative entry", "6"),
        ("net", "(0.6 0.4)", "(0.6 O.4)", "Sprinkler = low) has 'O.4', which is not a number", "O.4"),
        ("net", "(0.6 0.4)", "", "has 10 entries, and needs 12", "0.8"),
        ("net", "node Rain", "decision Rain", "Rain is a decision node", "decision"),
        ("net", "data = (0.2 0.8);", "model_data = (Binomial(1, 0.8));", "by an expression", "potential"),
        ("net", "data = (0.2 0.8);", "data = (0.2 0.8); data = (1 0);", "data is given twice", "1"),
        ("net", "node Rain", "instance I : Other ();\nnode Rain", "instance of another", "instance"),
        ("xmlbif", '"nature"', '"utility"', "Rain is a utility node", "<VARIABLE"),
        ("xmlbif", "0.6 0.4", "0.6 0.6", "Sprinkler = low) sums to 1.2", "<TABLE"),
        ("xmlbif", "<GIVEN>Rain</GIVEN>", "<GIVN>Rain</GIVN>", "has no <GIVN>", "<GIVN"),
        ("xmlbif", "</NETWORK>", "</NETWORK><NETWORK/>", "Expected one <NETWORK>", "<BIF"),
        ("xmlbif", "</NETWORK>", "", "not well-formed XML: mismatched tag", None),
        ("xmlbif", "UTF-8", "klingon", "encoding that it declares", None),
        ("xdsl", "<nodes>", '<nodes><noisyadder id="N"/>', "N is a noisy-adder node", "<noisyadder"),
        ("xdsl", "</nodes>", '</nodes><dynamic numslices="3"/>', "dynamic network", "<dynamic"),
        ("xdsl", "GeNIe", "aGrUM 3.3.1", "order of the rows of Wet is in doubt", "<cpt"),
        ("dne", "kind = NATURE", "kind = UTILITY", "Rain is a utility node", "node"),
        ("dne", "kind = NATURE", "kind = CONSTANT", "a constant node, and a parent of Wet", "Rain"),
        ("dne", "discrete = TRUE", "discrete = FALSE", "Rain is a continuous node", "node"),
        ("dne", "kind = NATURE", "kind = DISCONNECTED", "a fragment of a network", "node"),
        ("dne", "probs = (0.2, 0.8)", 'equation = "p(Rain) = 0.2"', "by an equation alone", "node"),
        ("dne", "node Rain", "node Rain (Weather)", "inherit", "node"),
        ("uai", "BAYES", "MARKOV", "Markov network", "MARKOV"),
        ("uai", "2 3 2\n", "2 3000000000 2\n", "too short for the 3,000,000,000 states", "3000000000"),
        ("uai", "\n12\n", "\n13\n", "has 13 entries, and needs 12", "13"),
        ("uai", "0.4 0.9 0.1", "0.4 0.9 0.1 7", "Expected the end of the file", "7"),
        ("uai", "1 0\n1 1\n3 0 1 2", "1 0 # a\n1 1 # b\n3 0 1 2 # c", "rows of X2 is in doubt", "3"),
    ],
)
def test_faults_are_named_and_shown(load, suffix, old, new, message, spot):
    text = edited(suffix, old, new)
    with pytest.raises(InputError) as raised:
        load(suffix, text)
    assert message in str(raised.value)
    if spot:
        span = raised.value.span
        assert (span.text, span.source) == (spot, text.splitlines()[span.line - 1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("numbers", [".04, .04, .82, .10", ".333, .333, .333", "0.9750000238, 0.02500000037"])
def test_rounded_rows_are_rescaled_quietly(load, numbers):
    written = np.array(numbers.split(","), dtype=float)
    assert load("bif", root(numbers)).tables["A"] == pytest.approx(written / written.sum(), abs=1e-15)


@pytest.mark.parametrize("numbers", ["0.3330, 0.3330, 0.3330", "0.5, 0.48", "20, 80"])
def test_rows_further_off_than_their_digits_are_refused(load, numbers):
    with pytest.raises(InputError, match=r"The row P\(A\) sums to"):
        load("bif", root(numbers))


@pytest.mark.parametrize("suffix", SAMPLES)
def test_a_tiny_entry_is_kept(load, suffix):
    text = SAMPLES[suffix].replace("0.2, 0.8", "1e-50, 1", 1).replace("0.2 0.8", "1e-50 1", 1)
    assert next(iter(load(suffix, text).tables.values())).tolist() == [1e-50, 1]


def test_percentages_may_have_fractions(load):
    assert load("net", edited("net", "0.2 0.8", "0.5 99.5")).tables["Rain"].tolist() == [0.005, 0.995]


def test_bif_states_with_spaces_and_brackets(load):
    network = load("bif", SAMPLES["bif"].replace("low", "very low").replace("high", "(2_5]"))
    assert network.variables["Sprinkler"].states == ("off", "very low", "(2_5]")
    assert network.tables["Wet"].tolist() == WET


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ('subtype = number; state_values = (0 2.5); states = ("" "")', ("0", "2.5")),
        ('subtype = interval; state_values = (0 1 infinity); states = ("" "")', ("0 - 1", "1 - infinity")),
        ('states = ("50% {or; so}" "a \\"b\\"")', ("50% {or; so}", 'a "b"')),
    ],
)
def test_hugin_state_names(load, fields, states):
    assert load("net", edited("net", 'states = ("yes" "no")', fields)).variables["Rain"].states == states


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ("states = (a, b); functable = ((b, a, #1), (a, a, b))", ("a", "b")),
        ("discrete = FALSE; levels = (0, 5, INFINITY); functable = (5, 0, 9, 4.9, #0, 1e9)", None),
    ],
)
def test_netica_deterministic_nodes(load, fields, states):
    network = load(
        "dne", edited("dne", "node Wet", f"node D {{ parents = (Rain, Sprinkler); {fields}; }};node Wet")
    )
    assert network.variables["D"].states == (states or ("0 to 5", "5 to INFINITY"))
    assert network.tables["D"][..., 1].tolist() == [[1, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize("suffix", ["bif", "net", "dne"])
@pytest.mark.parametrize(
    ("encoding", "name", "state"),
    [
        ("cp1252", "Größe", "mäßig"),
        ("cp1252", "Irrigação", "médio"),
        ("utf-16", "Größe", "低"),
        ("utf-16-be", "Größe", "mäßig"),
        ("gbk", "洒水器", "低"),
        ("gbk", "Sprinkler", "正常"),
    ],
)
def test_names_in_other_encodings(load, suffix, encoding, name, state):
    text = SAMPLES[suffix].replace("Sprinkler", name).replace("low", state)
    assert_same(load(suffix, text.encode(encoding)), sprinkler(name, state))


@pytest.mark.parametrize("suffix", ["ifthen", "bif", "csv", ""])
@pytest.mark.parametrize(
    ("content", "own_suffix", "kind"),
    [
        (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>", "pdf", "a PDF document"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "png", "an image"),
        (b"PK\3\4\x14" + bytes(40), "zip", "an archive"),
    ],
)
def test_other_kinds_of_file_are_named(tmp_path, suffix, content, own_suffix, kind):
    (path := tmp_path / f"a.{suffix or own_suffix}").write_bytes(content)
    with pytest.raises(InputError) as raised:
        ifthen.load(path)
    assert kind in raised.value.message
    assert ".xdsl" in raised.value.hint and "UTF-8" not in str(raised.value)


def test_an_r_data_file_is_named(tmp_path):
    (path := tmp_path / "alarm.rda").write_bytes(gzip.compress(b"RDX3\nX\n\0\0\0\3\0\4\3\1"))
    with pytest.raises(InputError, match="is an R data file"):
        ifthen.load(path)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16"])
def test_xml_is_read_in_its_declared_encoding(load, encoding):
    text = edited("xdsl", "UTF-8", encoding).replace("low", "mäßig")
    assert load("xdsl", text.encode(encoding)).variables["Sprinkler"].states[1] == "mäßig"


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_xml_declarations_that_expand_are_refused(load, tmp_path, encoding):
    (other := tmp_path / "other.txt").write_text("text")
    for declaration, message in [
        ('<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">', "entity"),
        (f'<!ENTITY b SYSTEM "{other.as_uri()}">', "entity"),
        (f'<!ATTLIST NAME x CDATA "{"x" * 1000}">', "default attributes"),
    ]:
        text = edited("xmlbif", "<BIF", f"<!DOCTYPE BIF [{declaration}]><BIF").replace(">yes<", ">&b;<")
        with pytest.raises(InputError, match=message):
            load("xmlbif", text.replace("UTF-8", encoding).encode(encoding))


@pytest.mark.parametrize(
    ("parents", "message"), [(29, "entries in the network's tables"), (40, "parents of V0")]
)
def test_huge_tables_are_refused_before_they_are_made(load, parents, message):
    names = [f"V{i}" for i in range(parents + 1)]
    declared = "".join(f"variable {name} {{ type discrete [2] {{ a, b }}; }}" for name in names)
    with pytest.raises(LimitError, match=message):
        load("bif", f"{declared} probability ({' '.join(names)}) {{ default 0.5, 0.5; }}")


def test_a_long_chain_listed_from_its_end(load):
    size = 3000
    declared = "".join(f'node V{i} {{ states = ("a"); }}' for i in range(size + 1))
    arcs = "".join(f"potential (V{i} | V{i + 1}) {{ data = (1); }}" for i in range(size))
    assert len(load("net", f"{declared}{arcs} potential (V{size}) {{ data = (1); }}").variables) == size + 1


@pytest.mark.parametrize("suffix", SAMPLES)
def test_an_empty_file_is_refused(load, suffix):
    with pytest.raises(InputError):
        load(suffix, "")


def test_suffixes():
    assert all(map(is_network_file, ["a.bif", "v1.2/A.BIF.GZ", "a.b.xdsl", "a.bifxml", "a.dne"]))
    assert not any(map(is_network_file, ["bif", "a.gz", "a.csv", "a.ifthen", "a.bif/b", "a.bif.txt"]))
    with pytest.raises(InputError, match=r"must end in one of \.bif"):
        read_network("a.neta")


def test_reading_imports_no_heavy_library(tmp_path):
    for suffix, text in SAMPLES.items():
        (tmp_path / f"a.{suffix}").write_text(text)
    code = "import os, sys, ifthen.formats as f; list(map(f.read_network, os.listdir())); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert not {"numba", "scipy", "pandas", "pgmpy", "pyagrum"} & set(run.stdout.split())


def test_a_file_that_unpacks_past_its_limit_is_never_held(tmp_path, monkeypatch):
    monkeypatch.setattr("ifthen.formats.files._HELD_UNMEASURED", 2**17)
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(content := b"0123456789" * 10**6, 1))
    assert read_bytes(path, 10**7) == content
    tracemalloc.start()
    with pytest.raises(LimitError):
        read_bytes(path, 10**7 - 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 10**6


def test_files_that_cannot_be_read(tmp_path):
    path = tmp_path / "a.gz"
    with pytest.raises(InputError, match="no such file"):
        read_bytes(path, limits.FILE_BYTES)
    path.write_bytes(packed := gzip.compress(bytes(10**6)))
    assert len(read_bytes(path, 10**6)) == 10**6
    with pytest.raises(LimitError, match="999,999 bytes"):
        read_bytes(path, 10**6 - 1)
    path.write_bytes(packed[:-9])
    with pytest.raises(InputError, match="compression is damaged"):
        read_bytes(path, 10**6)
    path.write_bytes("a\né".encode("utf-8-sig"))
    assert read_text(path, 100) == "a\né"
    path.write_bytes("a\né".encode("cp1252"))
    assert read_text(path, 100) == "a\né"
    path.write_bytes(b"a\n\x00\x01\x02")
    with pytest.raises(InputError, match="not text"):
        read_text(path, 100)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_replacing(tmp_path):
    target, link = tmp_path / "a.txt", tmp_path / "link.txt"
    target.write_text("old")
    usual = target.stat().st_mode
    target.chmod(0o640)
    link.symlink_to(target)
    with pytest.raises(OutputError, match="no space"), replacing(link) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert target.read_text() == "old"
    for path in link, tmp_path / "new.txt":
        with replacing(path) as draft:
            draft.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)
    assert (tmp_path / "new.txt").stat().st_mode == usual
    assert len(list(tmp_path.iterdir())) == 3
    for path in tmp_path, tmp_path / "missing" / "a.txt":
        with pytest.raises(OutputError, match="Cannot write"), replacing(path):
            pass


# A count of variables, or the cause of the refusal.
REAL_FILES = {
    "agrum_comments.uai": "sums to 0.8",
    "agrum_default_table.bif": "n6 has 10 entries, and needs 12",
    "agrum_named.xmlbif": 5,
    "bnlearn_child.net": 20,
    "carpo_properties.bif": "noisy-MAX",
    "genie_benefits.xdsl": 14,
    "genie_hepar2.xdsl": 70,
    "genie_pinball_influence_diagram.xdsl": "decision node",
    "genie_win95pts.xdsl": 76,
    "hugin_continuous.net": "continuous node",
    "hugin_golf.net": 8,
    "hugin_test1.net": 4,
    "hugin_test2.net": 19,
    "javabayes_dog.bif": 5,
    "javabayes_dog.xmlbif": 5,
    "merlin_chestclinic.uai": 8,
    "merlin_pedigree1.uai": "all zeros",
    "netica_cost_influence_diagram.dne": "decision node",
    "netica_irt5.dne": 6,
    "netica_miniaced.dne": 6,
    "samiam_cancer.net": 5,
    "synthetic_deterministic.xdsl": 3,
}


@needs_shared
@pytest.mark.parametrize(("name", "expected"), REAL_FILES.items())
def test_real_files(name, expected):
    if isinstance(expected, int):
        assert len(read_network(SHARED / "formats" / name).variables) == expected
    else:
        with pytest.raises(InputError, match=expected) as raised:
            read_network(SHARED / "formats" / name)
        assert raised.value.line


@needs_shared
@pytest.mark.parametrize(
    ("name", "other", "tolerance"),
    [
        ("bnlearn_child.net", "networks/child.bif.gz", 0),
        ("genie_hepar2.xdsl", "networks/hepar2.bif.gz", 2e-7),  # 7 digits, and a sum 1e-7 off
        ("javabayes_dog.bif", "formats/javabayes_dog.xmlbif", 0),
    ],
)
def test_one_network_saved_by_two_programs(name, other, tolerance):
    assert_same(read_network(SHARED / "formats" / name), read_network(SHARED / other), tolerance)


@needs_shared
@pytest.mark.parametrize(
    ("name", "variable", "expected"),
    [
        ("synthetic_deterministic.xdsl", "Alarm", [0.72, 0.28]),
        ("merlin_chestclinic.uai", "X7", [0.4359706, 0.5640294]),  # dyspnoea in Asia
        ("netica_miniaced.dne", "TableGeometric", [0.2403464, 0.2527488, 0.5069048]),  # Netica's own beliefs
        ("hugin_test1.net", "C1", [6 / 14, 8 / 14]),
        ("samiam_cancer.net", "D", [0.32, 0.68]),
    ],
)
def test_known_marginals(name, variable, expected):
    network = read_network(SHARED / "formats" / name)
    axis = list(network.variables).index(variable)
    marginal = np.moveaxis(network.table(), axis, 0).reshape(len(expected), -1).sum(axis=1)
    assert marginal == pytest.approx(expected, abs=1e-7)


@needs_shared
def test_the_bnlearn_networks_have_their_published_sizes():
    rows = [line.split("|") for line in (SHARED / "networks" / "README.md").read_text().splitlines()]
    sizes = {row[1].strip(): list(map(int, row[2:5])) for row in rows if row[2:] and row[2].strip().isdigit()}
    assert len(sizes) == 24
    for name, expected in sizes.items():
        network = read_network(SHARED / "networks" / f"{name}.bif.gz")
        tables = network.tables.values()
        assert [len(tables), sum(map(len, network.parents.values())), sum(t.size for t in tables)] == expected
        assert max(abs(table.sum(axis=-1) - 1).max() for table in tables) < 1e-14
