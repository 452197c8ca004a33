"""Files of targets as people keep them, judged by raking written out in the plainest way."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from table_files import saved, workbook

import ifthen

SEX, REGION = {"f": 0.52, "m": 0.48}, {"north": 0.3, "south": 0.45, "west": 0.25}
LONG = (
    "variable,category,share\nsex,f,0.52\nsex,m,0.48\nregion,north,0.3\nregion,south,0.45\nregion,west,0.25\n"
)
COUNTS = (
    "variable,category,count\nsex,f,1300\nsex,m,1200\nregion,north,900\nregion,south,1350\nregion,west,750\n"
)
SECTIONS = "Category,Percent\nSex,\nf,52\nm,48\nRegion,\nnorth,30\nsouth,45\nwest,25\n"
CROSSED = "sex,region,n\nf,north,10\nf,south,20\nf,west,15\nm,north,25\nm,south,12\nm,west,118\n"
CELLS = {("f", "north"): 10, ("f", "south"): 20, ("f", "west"): 15}
CELLS |= {("m", "north"): 25, ("m", "south"): 12, ("m", "west"): 118}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    choices = {"sex": list(SEX), "region": list(REGION), "wave": [1, 2], "owner": [True, False]}
    frame = pd.DataFrame({name: rng.choice(states, 600) for name, states in choices.items()})
    return frame.assign(zone=rng.integers(101, 151, 600), count=rng.integers(0, 3, 600), x=rng.random(600))


def raked(frame, **margins):
    weights = pd.Series(1.0, frame.index)
    for _ in range(40):
        for name, targets in margins.items():
            wanted = frame[name].map(targets) / sum(targets.values())
            weights *= wanted / weights.groupby(frame[name]).transform("sum")
    return weights.to_numpy()


@pytest.fixture(scope="module")
def expected(people):
    return raked(people, sex=SEX, region=REGION)


def weights(frame, source, **options):
    return ifthen.from_rows(frame).targets(source, **options).solve().weights()


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        COUNTS,
        COUNTS.replace("1350", '"1,350"').replace("1300", '"1,300"').replace("1200", '"1,200"'),
        COUNTS.replace(",", ";").replace("1350", "1.350").replace("1300", "1 300"),
        LONG.replace(",", ";").replace(".", ","),
        LONG.replace(",", "\t").encode("utf-16"),
        LONG.replace("0.52", "52%").replace("0.48", "48 %"),
        LONG.replace("sex,f", " SEX , F ").replace("north", "North."),
        LONG.replace("variable,category,share", "Merkmal,Ausprägung,Wert"),
        LONG.replace("variable,category,share\n", ""),
        "Census 2021\nSource:,ONS\n\n" + LONG + "\nFigures are rounded.\n",
        LONG.replace("sex,m", ",m").replace("region,s", ",s").replace("region,w", ",w"),
        COUNTS.replace("region,north", "sex,Total,2500\nregion,north") + ",All,3000\nTotal,,5500\n",
        LONG + "region,east,0\n",
        "share,category,variable,year\n"
        + "".join(f"{n},{c},{v},2021\n" for v, c, n in (s.split(",") for s in LONG.split()[1:])),
        "variable,level,n,percent\nsex,f,13,52\nsex,m,12,48\nregion,north,,30\nregion,south,,45\nregion,west,,25\n",
        "sex,share\nf,0.52\nm,0.48\nTotal,1\n\nregion,people\nnorth,6\nsouth,9\nwest,5\nTotal,20\n",
        "sex,share,,region,share\nf,0.52,,north,30\nm,0.48,,south,45\n,,,west,25\n",
        "sex,region,share\nf,,0.52\nm,,0.48\n,north,30\n,south,45\n,west,25\n",
        "sex,region,share\nf,Total,0.52\nm,Total,0.48\nTotal,north,30\nTotal,south,45\nTotal,west,25\n",
        COUNTS.replace("region,north", "sex,All persons,2500\nregion,north"),
        LONG.replace("share", "2021"),
        "variable,category,sample_pct,census\n"
        + "".join(f"{v},{c},10,{n}\n" for v, c, n in (s.split(",") for s in LONG.split()[1:])),
        SECTIONS,
        "holder,year,variable,category,share\n" + "".join(f"yes,2021,{line}\n" for line in LONG.split()[1:]),
        "Sex\nCategory,Percent\nf,52\nm,48\n\nRegion\nCategory,People\nnorth,6\nsouth,9\nwest,5\n",
        "Group,Sample,Census\nAll residents,9,9\nSex\nf,30,52\nm,70,48\nRegion\nnorth,1,30\nsouth,1,45\nwest,1,25\n",
        "Published,2022\nSample size:,950\nwave,2\n\n" + LONG,
        ",category,variable,year\n"
        + "".join(f"{n},{c},{v},2021\n" for v, c, n in (s.split(",") for s in LONG.split()[1:])),
    ],
)
def test_layouts_of_two_margins(tmp_path, people, expected, text):
    assert weights(people, saved(tmp_path, text)) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        CROSSED,
        CROSSED.replace(",n\n", ",n\n,,(thousands)\n"),
        CROSSED.replace(",n\n", ",count\n"),  # as a column of the data is called
        CROSSED.replace("m,north", "f,Total,45\nm,north") + "m,Total,155\nTotal,Total,200\n",
        "sex,region,n\nf,north,10\n,south,20\n,west,15\nf Total,,45\nm,north,25\n,south,12\n,west,118\nTotal,,200\n",
        "sex,north,south,west,Total\nf,10,20,15,45\nm,25,12,118,155\nTotal,35,32,133,200\n",
        "sex,north,south,west,Total population\nf,10,20,15,45\nm,25,12,118,155\n",
        "region / sex,f,m\nnorth,10,25\nsouth,20,12\nwest,15,118\n",
        "variable,category,n\n" + "".join(f"sex x region,{s} x {r},{n}\n" for (s, r), n in CELLS.items()),
    ],
)
def test_layouts_of_a_crossed_margin(tmp_path, people, text):
    cells = people.groupby(["sex", "region"]).x.transform("size")
    wanted = [CELLS[key] / 200 for key in zip(people.sex, people.region, strict=True)] / cells
    assert weights(people, saved(tmp_path, text)) == pytest.approx(wanted.to_numpy(), rel=1e-9)


def test_workbooks_frames_and_dicts(tmp_path, people, expected):
    frame = pd.read_csv(saved(tmp_path, LONG))
    frame.to_parquet(tmp_path / "t.parquet")
    book = workbook(
        tmp_path / "t.xlsx",
        about=[["Source", "Census"], ["Year", 2021], ["Checked", 2022]],
        one=[
            ["Targets"],
            [],
            [None, "variable", "category", "share"],
            [None, "sex", "f", 0.52],
            [None, "sex", "m", "0,48"],
        ],
        Region=[
            ["Category", "People"],
            ["north", 1.125],
            ["south", 1.6875],
            ["west", 0.9375],
            ["Total", 3.75],
        ],
    )
    for source in (
        frame,
        pl.from_pandas(frame),
        tmp_path / "t.parquet",
        book,
        {"sex": SEX, "region": REGION},
    ):
        assert weights(people, source) == pytest.approx(expected, rel=1e-8)
    assert "No targets were found" in " ".join(ifthen.from_rows(people).targets(book).solve().notes)
    alone = raked(people, region=REGION)
    assert weights(people, book, sheet="region") == pytest.approx(alone)
    assert weights(people, pd.Series(REGION).rename_axis("region")) == pytest.approx(alone)
    crossed = weights(people, saved(tmp_path, CROSSED))
    table = pd.Series(CELLS).rename_axis(["sex", "region"])
    for source in (table, table.unstack(), {("sex", "region"): CELLS}):
        assert weights(people, source) == pytest.approx(crossed)


def test_numeric_codes_and_truths_are_categories(tmp_path, people):
    zones = {zone: zone % 7 + 5 for zone in range(101, 151)}
    lines = "".join(f"zone,0{zone},{share}\n" for zone, share in zones.items())
    path = saved(tmp_path, f"variable,category,n\n{lines}owner,yes,3\nowner,0,7\n")
    result = ifthen.from_rows(people).targets(path).solve()
    wanted = raked(people, zone=zones, owner={True: 3, False: 7})
    assert result.weights() == pytest.approx(wanted, rel=1e-8)
    assert result.ask("mean(zone)") == pytest.approx(wanted @ people.zone)


@pytest.mark.parametrize("varies", [False, True])
def test_within_groups(tmp_path, people, varies):
    second = {"f": 0.3, "m": 0.7} if varies else SEX
    text = LONG
    if varies:
        rows = [(w, "sex", *p) for w, own in [(1, SEX), (2, second)] for p in own.items()]
        rows += [(w, "region", *pair) for w in (1, 2) for pair in REGION.items()]
        text = pd.DataFrame(rows, columns=["wave", "variable", "category", "share"]).to_csv(index=False)
    found = weights(people, saved(tmp_path, text), by="wave")
    for wave, sex in [(1, SEX), (2, second)]:
        own = people.wave == wave
        assert found[own] == pytest.approx(own.mean() * raked(people[own], sex=sex, region=REGION))


def test_a_column_of_numbers_for_each_wave(tmp_path, people):
    path = saved(tmp_path, "variable,category,1,2\nsex,f,0.52,0.3\nsex,m,0.48,0.7\n")
    result = ifthen.from_rows(people.drop(columns=["count", "owner"])).targets(path, by="wave").solve()
    assert [result.ask(f"Q(sex = f | wave = {wave})") for wave in (1, 2)] == pytest.approx([0.52, 0.3])


def test_a_column_of_numbers_that_is_passed_over_is_named(tmp_path, people):
    path = saved(tmp_path, "variable,category,share,estimate\nsex,f,0.52,0.3\nsex,m,0.48,0.7\n")
    assert "not those under 'estimate'" in " ".join(ifthen.from_rows(people).targets(path).solve().notes)


def test_rounded_shares_are_rescaled_and_the_result_says_so(tmp_path, people):
    path = saved(tmp_path, "region,share\nnorth,0.333\nsouth,0.333\nwest,0.333\n")
    result = ifthen.from_rows(people).targets(path).solve()
    assert result.ask("Q(region = west)") == pytest.approx(1 / 3, abs=1e-12)
    assert "sum to 0.999" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            LONG.replace("north", "nroth"),
            r"nroth \(row 4\).*not in the targets: north.*Did you mean north for nroth",
        ),
        (LONG.replace("f,", "female,"), "Did you mean f for female"),
        (LONG.replace("region,west,0.25\n", ""), "not in the targets: west"),
        (LONG + "region,east,0.1\n", r"no row of the data: east \(row 7\)"),
        (LONG.replace("region", "regoin"), "no variable regoin.*row 4.*Did you mean region"),
        ("regoin,share\nnorth,1\nsouth,1\nwest,1\n", "no variable regoin.*Did you mean region"),
        ("regoin,share\nnorth,1\nsouth,1\nwest,1\n\nsex,share\nf,1\nm,1\n", "no variable regoin"),
        ("sex,share,,regoin,share\nf,0.52,,north,30\nm,0.48,,south,45\n,,,west,25\n", "no variable regoin"),
        ("sex,regoin,share\nf,,0.52\nm,,0.48\n,north,30\n,south,45\n,west,25\n", "no variable regoin"),
        ("north,1\nsouth,1\nwest,1\n\nsex,share\nf,1\nm,1\n", "No variable is named, as row 1"),
        (LONG.replace("f,0.52", "women,52k").replace("m,0.48", "men,48k"), "row 2 .* '52k'"),
        (CROSSED.replace("region", "regoin"), "two targets.*rows 2 and 3.*Did you mean region"),
        (CROSSED.replace("m,west,118\n", ""), 'not in the targets: "m, west"'),
        (LONG + "region,North,0.1\n", "two targets for region, in rows 4 and 7"),
        (LONG.replace("0.52", ""), "row 2 .* is blank"),
        (LONG.replace("0.45", ""), "row 5 .* is blank"),
        (LONG.replace("0.45", "n/a"), "row 5 .* 'n/a'"),
        (LONG.replace("0.45", "-0.45"), "row 5 .* -0.45"),
        (LONG.replace("0.45", "1e999999"), "row 5 .* no share or count"),
        (LONG.replace("0.45", "4.5%"), "percent sign"),
        ("sex,n\nf,0\nm,0\n", "all 0"),
        ("sex,n\nf,52\nm,4\nTotal,100\n", "total in row 4 .* is 100, .* sum to 56"),
        ("sex,value\nf,1.300\nm,950\n", "1.300 or 1300"),
        ("sex,2011,2021\nf,5,6\nm,5,4\n", "under '2011' or those under '2021'"),
        ("variable,category,2011,2021\nsex,f,5,6\nsex,m,5,4\n", "under '2011' or those under '2021'"),
        ("variable,category,n,census\nsex,f,5,0.6\nsex,m,5,0.4\n", "under 'n' or those under 'census'"),
        ("sex,f,5,0.6\nsex,m,5,0.4\n", "either of two columns"),
        ("wave,sex,share\n1,f,0.5\n1,m,0.5\n2,f,0.4\n2,m,0.6\n", "within each wave.*`by wave`"),
        ("wave / sex,f,m\n1,50,50\n2,40,60\n", "within each wave.*`by wave`"),
        ("variable,category,share\nx,0.5,1\n", "x holds measurements"),
        (LONG.replace("region,north", 'region,"north'), "row 4 .* never closed"),
        (SECTIONS.replace("f,", "fs,"), "Did you mean f for fs"),
        (SECTIONS.replace("f,", "women,").replace("m,", "men,"), r"no row of the data: women \(row 3\)"),
        (SECTIONS.replace("Sex,\nf,52\nm", "Gender,\nwomen,52\nmen"), "no variable Gender"),
        ("sex,share\nf 52\nm,48\n\nregion,n\nnorth,6\nsouth,9\nwest,5\n", "sex in row 1 .* has no targets"),
        ("sex,m,0.48x\nsx,f,0.52\n" + LONG[LONG.index("region") :], "no variable sx"),
        (LONG.replace("sex,f,0.52\nsex,m", "sx,m").replace("share", "2021"), "look like targets for sex"),
        (",region,share\nf,,0.52\nm,,0.48\n,north,30\n,south,45\n,west,25\n", "look like targets for sex"),
        ("sex,region,n\nf,,52k\nm,,48k\n,north,30\n,south,45\n,west,25\n", "row 2 .* '52k'"),
        ("sex,percent\nf,52,5\nm,47,5\n", "5 in row 2 .* under no heading"),
        (COUNTS.replace("1350", "1,350"), "350 in row 5 .* under no heading"),
        ("sex,north,south,west\nf,10,5,20,15\nm,25,12,118\n", "under no heading"),
        ("sex,n,target\nf,290,\nm,310,\n", "'target' has no numbers"),
        ("sex,sample,census\nf,290,#REF!\nm,310,#REF!\n", "'census' has no numbers"),
        (SECTIONS.replace("f,52\nm,48", "women,\nmen,"), "sex in row 2 .* has no targets"),
        ("sex,share,,area,\nf,0.52,,nroth,30\nm,0.48,,south,45\n", "look like targets for region"),
        ("sex,share,,region,share\nf,52,,N,\nm,48,,S,\n", "region in row 1 .* has no targets"),
        ("just some words\n", "no targets in"),
        ("", "no targets in"),
    ],
)
def test_a_faulty_file_gets_its_cause(tmp_path, people, text, message):
    with pytest.raises(ifthen.InputError, match=f"(?s){message}"):
        weights(people, saved(tmp_path, text))


def test_blanks_need_a_decision(tmp_path):
    frame, path = {"sex": ["f", "m", "", "m"]}, saved(tmp_path, "sex,n\nf,1\nm,1\n")
    with pytest.raises(ifthen.InputError, match="sex is blank in 1 row"):
        weights(frame, path)
    dropped = ifthen.from_rows(frame, drop_blank=["sex"]).targets(path).solve()
    assert dropped.weights(total="rows") == pytest.approx([1.5, 0.75, 0, 0.75])
    kept = ifthen.from_rows(frame, keep_blank=["sex"]).targets({"sex": {"f": 2, "m": 2, "blank": 1}})
    assert kept.solve().weights() == pytest.approx([0.4, 0.2, 0.2, 0.2])


def test_a_category_may_be_called_total():
    found = weights({"loss": ["total", "partial", "partial"]}, {"loss": {"Total": 1, "partial": 4}})
    assert found == pytest.approx([0.2, 0.4, 0.4])


def test_targets_for_a_network(tmp_path):
    model = ifthen.parse("P(A) = 0.4\nP(C | A) = 0.6\nP(C | not A) = 0.2")
    result = model.targets(saved(tmp_path, "A,share\nyes,0.7\nno,0.3\n")).solve()
    assert result.ask("Q(C)") == pytest.approx(0.7 * 0.6 + 0.3 * 0.2)


@pytest.mark.parametrize("header", ["regoin,share", "regoin,Wert", "area,", ","])
def test_a_margin_under_a_faulty_header_is_never_dropped(tmp_path, people, header):
    text = "sex,share,,{}\nf,0.52,,north,30\nm,0.48,,south,45\n,,,west,25\n"
    with pytest.raises(ifthen.InputError, match="region"):
        ifthen.from_rows(people).targets(saved(tmp_path, text.format(header))).solve()
    mended = ifthen.from_rows(people).targets(saved(tmp_path, text.format("region,target"))).solve()
    assert mended.ask("Q(region = north)") == pytest.approx(0.3)


def test_damaged_files_give_errors_or_weights_that_are_sound(tmp_path, people):
    rng, model = np.random.default_rng(1), ifthen.from_rows(people)
    pieces = [",", "\n", '"', "Total", "sex", "wave", "%", "0", "1e5", "-", ";", "f", "*", ""]
    for _ in range(150):
        text = [LONG, COUNTS, CROSSED][rng.integers(3)]
        for at in rng.integers(len(text), size=rng.integers(1, 4)):
            text = text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(6) :]
        try:
            found = model.targets(saved(tmp_path, text)).solve().weights()
        except ifthen.Error:
            continue
        assert found.min() >= 0 and found.sum() == pytest.approx(1)
