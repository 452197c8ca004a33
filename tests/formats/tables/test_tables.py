"""Tables as people save them, and as we save them again."""

import csv
import datetime
import gzip
import pickle
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from table_files import saved, workbook

import ifthen
from ifthen.formats.tables import as_table, read_table
from ifthen.formats.tables.writing import write_csv

CLEAN = (
    "id,region,income,w\n001,north,51000.5,1.5\n002,süd,1200.25,2\n003,north,33000,1\n004,süd,7000.75,0.5\n"
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
WEIGHTS = [0.36, 0.32, 0.24, 0.08]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", '=HYPERLINK("a","b")']


def solved(path):
    return ifthen.load(path, weight="w").learn('Q(region = "süd") = 0.4').solve()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS.replace("51000", "51.000").replace("1200", "1\xa0200"),
        CLEAN.replace("51000.5", '"51,000.5"').replace("33000", "3.3E+04"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n") + "  \n,,,\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("5\n", "5,\n").replace("2\n", "2,\n").replace("1\n", "1,\n"),
        CLEAN.replace(",", ", ").replace("north", '"north"'),
        CLEAN.replace("ü", "u\u0308", 1),
        CLEAN.replace("region,income,w", " Region ,INCOME,W "),
        CLEAN.replace("id", ""),
        "Survey, second wave\nRows:,4\n\n" + CLEAN,
        '"A title\non two lines",,,\n,,,\nWho,,Money,\n' + CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_the_same_result_as_the_clean_file(tmp_path, content):
    result = solved(saved(tmp_path, content, "T.CSV"))
    assert result.weights() == pytest.approx(WEIGHTS)
    assert result.ask("mean(income)") == pytest.approx(np.dot(WEIGHTS, [51000.5, 1200.25, 33000, 7000.75]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,region,w\n", "no rows"),
        ("1,2\n3,4\n", "Row 1 .* only numbers"),
        ("Title\n\n" + CLEAN + "\n5,north\n", "Row 9 .* has 2 fields"),
        (CLEAN + ",,92201.5,5\n", "row 6 .* totals"),
        (CLEAN + "Average,,23050.4,1.25\n", "row 6 .* totals"),
        (CLEAN + "Source: our survey,,,\n", "row 6 .* a note"),
        (CLEAN + "Total,,92201.5,5\n", "row 6 .* totals"),
        (CLEAN.replace(",1\n", ',"1\n'), "row 4 .* never closed"),
        (CLEAN.replace("income", "w"), "2 columns .* are called w"),
        (CLEAN.replace("income,w", "W,ｗ"), "could mean the column"),
        ("\n" + CLEAN.replace(",2\n", ",two\n"), "'two' in row 4"),
        ('region,w\nsüd,"1,500"\nnorth,2\n', "1,500 in row 2 .* 1.500 or 1500"),
        ("region;w\nsüd;1.500\nnorth;2\n", "1.500 in row 2 .* 1.500 or 1500"),
        (bytes(range(256)), "text"),
        (CLEAN.replace("north", "north\0", 1), "NULL"),
    ],
)
def test_a_faulty_file_gets_its_cause(tmp_path, content, message):
    with pytest.raises(ifthen.InputError, match=message):
        solved(saved(tmp_path, content))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "Average,north,10,1\n",
        CLEAN + ",,92201.5,1\n",
        CLEAN.replace(",w", ",new_weight") + "Average,,23050.4,1\n",
    ],
)
def test_a_last_case_that_only_resembles_a_summary_is_kept(tmp_path, text):
    assert len(read_table(saved(tmp_path, text))) == 5


@pytest.mark.parametrize(("other", "number"), [("0,5", 1500), ("0.5", 1.5)])
def test_another_column_settles_the_decimal_mark(tmp_path, other, number):
    assert read_table(saved(tmp_path, f"a;b\n1.500;{other}\n2;1\n")).numbers("a").tolist() == [number, 2]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(
    ("text", "number"), [("0.25", 0.25), (" 1 000.5 ", 1000.5), ("", np.nan), ("NA", np.nan)]
)
@pytest.mark.parametrize("place", [0, 2000])
def test_a_long_column_of_measurements(tmp_path, mark, text, number, place):
    numbers = np.random.default_rng(0).normal(size=3000)
    lines = [f"u;{text if index == place else value}\n" for index, value in enumerate(numbers.tolist())]
    numbers[place] = number
    path = saved(tmp_path, "a;x\n" + "".join(lines).replace(".", mark))
    np.testing.assert_array_equal(read_table(path).numbers("x"), numbers)


def test_two_sheets_with_the_same_columns_are_ambiguous(tmp_path):
    rows = list(csv.reader(CLEAN.splitlines()))
    with pytest.raises(ifthen.InputError, match="'part 0' and 'part 1'"):
        read_table(workbook(tmp_path / "t.xlsx", rows, rows[:3]))


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", pd.read_csv, pl.read_csv])
def test_a_table_can_be_sent_to_another_process(tmp_path, kind):
    source = saved(tmp_path, CLEAN)
    if callable(kind):
        sheet = as_table(kind(source))
    else:
        solved(source).save(tmp_path / f"out.{kind}")
        sheet = as_table(tmp_path / f"out.{kind}")
    assert pickle.loads(pickle.dumps(sheet)).numbers("w").tolist() == [1.5, 2, 1, 0.5]


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet", "t.sav", "t.por", "t.dta"])
def test_a_damaged_file(tmp_path, name):
    with pytest.raises(ifthen.InputError, match="Cannot read"):
        read_table(saved(tmp_path, CLEAN, name))


def test_a_workbook_with_a_title_and_several_sheets(tmp_path):
    header, *rows = csv.reader(CLEAN.splitlines())
    rows = [
        [None, key, region, float(income), float(w), datetime.date(2020, 1, 2)]
        for key, region, income, w in rows
    ]
    path = workbook(
        tmp_path / "t.xlsx", [["Survey"], [], [None, *header, "day"], rows[0], [], *rows[1:]], [["x"]]
    )
    result = solved(path)
    assert result.weights() == pytest.approx(WEIGHTS)
    assert "'part 0', was read" in result.notes[0]
    assert read_table(path).place(1).startswith("row 6 ")
    result.save(tmp_path / "out.xlsx")
    first = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1]
    assert first == (None, "001", "north", 51000.5, 1.5, datetime.datetime(2020, 1, 2), pytest.approx(0.36))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_saving_keeps_the_cells_and_the_dialect(tmp_path, encoding):
    lines = SEMICOLONS.replace("33000", "-33000,00").replace("003", '"a;""b"""').splitlines()
    solved(saved(tmp_path, "\r\n".join(lines).encode(encoding))).save(tmp_path / "out.csv")
    data = (tmp_path / "out.csv").read_bytes()
    kept, added = zip(
        *(line.rsplit(";", 1) for line in data.decode(encoding).split("\r\n")[:-1]), strict=True
    )
    assert list(kept) == lines and added[0] == "new_weight" and added[1].startswith("0,3")
    assert data.startswith("id".encode(encoding))
    assert read_table(tmp_path / "out.csv").numbers("new_weight") == pytest.approx(WEIGHTS)


@pytest.mark.parametrize("first", ["csv", "tsv", "csv.gz", "xlsx", "parquet"])
@pytest.mark.parametrize("second", ["csv", "xlsx", "parquet"])
def test_every_format_saves_as_every_other(tmp_path, first, second):
    solved(saved(tmp_path, CLEAN)).save(tmp_path / f"a.{first}")
    solved(tmp_path / f"a.{first}").save(tmp_path / f"b.{second}")
    read = {
        "csv": pd.read_csv,
        "xlsx": partial(pd.read_excel, engine="openpyxl"),
        "parquet": pd.read_parquet,
    }[second]
    frame = read(tmp_path / f"b.{second}", **({} if second == "parquet" else {"dtype": {"id": str}}))
    assert list(frame) == ["id", "region", "income", "w", "new_weight", "new_weight_2"]
    assert frame.id.tolist() == ["001", "002", "003", "004"]
    assert frame.income.tolist() == [51000.5, 1200.25, 33000, 7000.75]
    assert frame.new_weight_2.tolist() == pytest.approx(WEIGHTS)


def test_a_frame_keeps_its_types_in_parquet(tmp_path):
    frame = pl.DataFrame({"n": [2**60, None], "day": [datetime.date(2020, 1, 2)] * 2, "tags": [["a"], []]})
    result = ifthen.from_rows(frame).solve()
    result.save(tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").drop("new_weight").equals(frame)
    result.save(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == f"{2**60},2020-01-02,['a'],0.5"


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    texts = [*FORMULAS, "-1.5e-3", "+4", "a=b"]
    result = ifthen.from_rows({"=x": texts}).solve()
    result.save(tmp_path / "rows.csv")
    write_csv(tmp_path / "plain.csv", ["=x"], zip(texts))
    for name in ("rows.csv", "plain.csv"):
        cells = [row[0] for row in csv.reader((tmp_path / name).read_text().splitlines())]
        assert cells == ["'" + text for text in ["=x", *FORMULAS]] + texts[-3:]
    result.save(tmp_path / "rows.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "rows.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=x", *texts]]


@pytest.mark.parametrize(("name", "message"), [("t.csv", "was read"), ("t.bif", "must end in")])
def test_a_refused_save_loses_nothing(tmp_path, name, message):
    path = saved(tmp_path, CLEAN)
    with pytest.raises(ifthen.InputError, match=message):
        solved(path).save(tmp_path / name)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == CLEAN.encode()


def test_tables_past_a_limit_get_its_name(tmp_path, monkeypatch):
    for text, excess in [
        ("a,b\n" + "1,x\n" * 99 + "1," + "x" * 2**23 + "\n1,y\n", "a row of more than 4 MiB"),
        ("a,b\n1," + "x" * 2**18 + "\n1,y\n", "a cell of more than 131,072"),
    ]:
        with pytest.raises(ifthen.LimitError, match=excess):
            read_table(saved(tmp_path, text))
    with pytest.raises(ifthen.LimitError, match="Too many cells"):
        ifthen.from_rows({"a": ["x"]}).targets(saved(tmp_path, "a,n" + "," * 2**13 + "\nx,1" * 2**11))
    book = workbook(tmp_path / "t.xlsx", [["a", "b"], *[[1, 2]] * 999])
    monkeypatch.setattr("ifthen.formats.tables.workbooks.TABLE_BYTES", 2 * book.stat().st_size)
    with pytest.raises(ifthen.LimitError, match="after any decompression"):
        read_table(book)
