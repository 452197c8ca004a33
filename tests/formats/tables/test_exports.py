"""What survey programs, statistics programs and people leave in a table's file."""

import datetime
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from table_files import saved, workbook

import ifthen
from ifthen.formats.tables import read_table
from ifthen.formats.tables.saving import save_weights

QUALTRICS = [
    ["StartDate", "Status", "Progress", "ResponseId", "Q1"],
    ["Start Date", "Response Type", "Progress", "Response ID", "Do you agree,\nor not?"],
    ['{"ImportId":"startDate","timeZone":"UTC"}', *(f'{{"ImportId":"{name}"}}' for name in "abcd")],
    ["2024-01-01", "IP Address", 100, "R_1", "yes"],
    ["2024-01-02", "IP Address", 100, "R_2", "no"],
]


def columns(sheet):
    labels = {name: sheet.labels(name) for name in sheet.names}
    return {name: [own.texts[code] for code in own.codes] for name, own in labels.items()}


@pytest.mark.parametrize("mark", [".a", ".Z", "._", "n.a.", "<NA>", "#NULL!", "#DIV/0!", "-", "?", "missing"])
def test_marks_for_a_missing_number(tmp_path, mark):
    path = saved(tmp_path, f"score,owner\n1,yes\n2,no\n3,yes\n.,no\n{mark},yes\n2,no\n")
    assert ifthen.load(path, drop_blank=["score"]).solve().ask("Q(score = 2)") == pytest.approx(0.5)


def test_a_word_among_numbers_is_a_category_and_is_named(tmp_path):
    path = saved(tmp_path, "score,owner\n1,yes\n2,no\n3,yes\nNA,no\nrefused,yes\n2.0,no\n")
    result = ifthen.load(path, drop_blank=["score"]).solve()
    assert result.ask("Q(score = 2)") == pytest.approx(2 / 5)
    assert "holds 'refused' among its numbers" in " ".join(result.notes)


def test_marks_among_words(tmp_path):
    path = saved(tmp_path, "id,region\n1,EU\n2,.a\n3,NA\n4,.\n5,#N/A\n")
    result = ifthen.load(path, drop_blank=["region"]).solve()
    assert result.weights() == pytest.approx([0.5, 0, 0.5, 0, 0]) and "NA is a category" in result.notes[0]


def test_a_dash_is_not_taken_for_a_blank_unasked(tmp_path):
    with pytest.raises(ifthen.InputError, match='"-" is not a number'):
        ifthen.load(saved(tmp_path, "x,y\n1,a\n-,b\n3,a\n")).solve().ask("mean(x)")


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
@pytest.mark.parametrize("headings", [2, 3])
def test_a_qualtrics_export(tmp_path, name, headings):
    rows, path = QUALTRICS[:headings] + QUALTRICS[3:], tmp_path / name
    if name == "t.xlsx":
        workbook(path, rows)
    else:
        pd.DataFrame(rows).to_csv(path, sep="\t" if name == "t.tsv" else ",", header=False, index=False)
    sheet = read_table(path)
    assert columns(sheet)["Q1"] == ["yes", "no"] and sheet.place(0).startswith(f"row {headings + 1} ")
    assert "headings" in sheet.notes[0]


def test_other_rows_of_headings(tmp_path):
    monkey = "Respondent ID,Do you agree?\n,Response\n11,yes\n12,no\n"
    assert len(read_table(saved(tmp_path, monkey))) == 2
    assert columns(read_table(saved(tmp_path, "x,g\n1,a\nx,g\n2,b\n"))) == {"x": ["1", "2"], "g": ["a", "b"]}
    with pytest.raises(ifthen.InputError, match=r"Row 2 .* second row of headings"):
        read_table(saved(tmp_path, "g,height,mass\n,cm,kg\na,170,60\nb,180,70\na,160,50\n"))


@pytest.mark.parametrize(
    "notes",
    [['"big', "fine", 'a 5"'], ['"big', "fine", "small"], ['"Best" ever', "b", "c"], ["a", 'say "x"', '"']],
)
def test_stray_quotation_marks_between_tabs(tmp_path, notes):
    lines = "".join(f'{number}\t{note}\t"g"\n' for number, note in enumerate(notes))
    found = columns(read_table(saved(tmp_path, "id\tnote\tg\n" + lines, "t.tsv")))
    assert found == {"id": ["0", "1", "2"], "note": notes, "g": ["g"] * 3}


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_cell_may_hold_lines_but_not_whole_rows(tmp_path, delimiter):
    text = 'id|note|g\n1|"High St, 4\nLeeds, UK"|a\n2|x|b\n3|x|b\n'.replace("|", delimiter)
    assert columns(read_table(saved(tmp_path, text)))["note"][0] == "High St, 4\nLeeds, UK"
    text += '4|"big|a\n5|fine|b\n6|a 5"|a\n'.replace("|", delimiter)
    with pytest.raises(ifthen.InputError, match=r"row 5 .* quotation mark"):
        read_table(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("id,,g\na,x,p\nb,y,q\n", ["id", "g"], 2),
        ("Title\n\nid,,g\na,x,p\nb,y,p\n", ["id", "g"], 2),
        ("id,,,g\na,x,u,p\nb,y,v,p\n", ["id", "g"], 2),
        ("g,\na,x\na,y\nb,z\n", ["g"], 3),
        ("id,,g\na,,p\nb,,q\nc,y,p\n", ["id", "g"], 3),
        ("id,,g\n1,x,\n2,y,p\n", ["id", "g"], 2),
        ("Who,,Money\nid,g,pay\na,x,1\nb,y,2\n", ["id", "g", "pay"], 2),
        ("Survey,wave two\nid,h,g\na,x,p\n", ["id", "h", "g"], 1),
        ("Source:,ONS\n\ng,2019,2020\na,1,2\n", ["g", "2019", "2020"], 1),
    ],
)
def test_a_header_with_names_missing(tmp_path, text, names, count):
    sheet = read_table(saved(tmp_path, text))
    assert (sheet.names, len(sheet)) == (names, count)


def test_the_sheet_with_the_most_values_is_read_unless_one_is_named(tmp_path):
    table = [["g", "x"], *([letter, 1] for letter in "abcdef")]
    notes = [["About", "this"], ["a", "b"], *[[]] * 37, [None] * 7 + ["checked"]]
    path = workbook(tmp_path / "t.xlsx", notes, table, [["A remark of some length, " * 3]] * 30)
    assert read_table(path).names == ["g", "x"]
    assert read_table(path, "Part 0").names == ["About", "this"]
    with pytest.raises(ifthen.InputError, match='Did you mean "part 1"'):
        read_table(path, "prt 1")
    with pytest.raises(ifthen.InputError, match="Only a workbook has sheets"):
        read_table(saved(tmp_path, "a\nb\n"), "part 1")


@pytest.mark.parametrize(
    "text", ["a,b\nx,y\n,\nx,\n,\n\n\n", 'a\r\nx\r\n\r\nx\r\n""\r\n\r\n', "a,b\nx,y\n\nx,\n,"]
)
def test_blank_rows_can_be_cases(tmp_path, text):
    assert columns(read_table(saved(tmp_path, text), keep_blank_rows=True))["a"] == ["x", "", "x", ""]
    book = workbook(tmp_path / "t.xlsx", [["a"], ["x"], [], ["x"]])
    assert columns(read_table(book, keep_blank_rows=True))["a"] == ["x", "", "x"]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet", "t.pdf"])
def test_another_kind_of_file_is_named(tmp_path, name):
    with pytest.raises(ifthen.InputError, match=r"(?s)a PDF document.*\.csv"):
        ifthen.load(saved(tmp_path, b"%PDF-1.7\n" + bytes(range(256)), name))


@pytest.mark.parametrize(
    ("encoding", "word", "title"), [("cp1252", "Größe", "Windows-1252"), ("gbk", "北京", "GBK")]
)
def test_a_guessed_code_page_is_named(tmp_path, encoding, word, title):
    sheet = read_table(saved(tmp_path, f"id,g\n1,x\n2,{word}\n".encode(encoding)))
    assert columns(sheet)["g"] == ["x", word] and f"{title}, which gives the text {word}." in sheet.notes[0]


def test_days_that_excel_cannot_hold_are_kept_as_text(tmp_path):
    days = [datetime.date(1850, 3, 4), datetime.date(1900, 1, 1), datetime.date(1900, 3, 1)]
    ifthen.from_rows({"day": days}).solve().save(tmp_path / "t.xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]]
    assert cells == ["day", "1850-03-04", "1900-01-01", datetime.datetime(1900, 3, 1)]


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_write_that_fails_gives_one_line_and_leaves_nothing(tmp_path):
    code = """if True:
        import resource, signal, ifthen
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        for rows, most in [(3, 600), (5000, 10_000)]:
            result = ifthen.from_rows({"x": [row**0.5 for row in range(rows)]}).solve()
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, resource.RLIM_INFINITY))
            for name in ["t.xlsx"] + ["t.csv", "t.parquet", "t.sav", "t.dta"] * (rows > 3):
                try:
                    result.save(name)
                except ifthen.Error as error:
                    print(error.message)
    """
    run = subprocess.run([sys.executable, "-Bc", code], cwd=tmp_path, capture_output=True, text=True)
    assert [line[:14] for line in run.stdout.splitlines()] == ["Cannot write t"] * 6
    assert not run.stderr and not list(tmp_path.iterdir())


@pytest.fixture(params=["sav", "zsav", "dta"])
def labelled(request, tmp_path):
    """Sex and agreement have value labels, and agreement and income have missing codes."""
    stata, path = request.param == "dta", tmp_path / f"t.{request.param}"
    refused, unknown = ("a", "b") if stata else (9, -1)
    frame = pd.DataFrame(
        {
            "sex": [2, 1, 2, 2, 1],
            "agree": [1, 3, refused, 2, 3],
            "income": [10.5, unknown, 30.0, np.nan, 20.0],
            "town": ["Köln", "Bonn", "", "Bonn", "Bonn"],
            "day": [datetime.date(2020, 1, day) for day in range(1, 6)],
        }
    )
    labels = {"sex": {1: "male", 2: "female"}, "agree": {1: "not at all", 3: "fully", refused: "refused"}}
    options = {"variable_value_labels": labels, "column_labels": {"sex": "Sex at birth"}}
    if stata:
        pyreadstat.write_dta(frame, path, missing_user_values={"agree": ["a"], "income": ["b"]}, **options)
    else:
        missing = {"agree": [9], "income": [{"lo": -9, "hi": -1}]}
        pyreadstat.write_sav(frame, path, compress=request.param == "zsav", missing_ranges=missing, **options)
    return path


def test_value_labels_are_states_and_missing_codes_are_blanks(labelled):
    model = ifthen.load(labelled, drop_blank=["agree"])
    assert model.variables["sex"] == ("male", "female")
    assert model.variables["agree"] == ("not at all", "2", "fully")
    result = model.learn("Q(sex) = (0.4, 0.6)").solve()
    assert result.weights() == pytest.approx([0.3, 0.2, 0, 0.3, 0.2])
    assert result.ask("Q(sex = 2)") == result.ask("Q(sex = female)") == pytest.approx(0.6)
    assert result.ask("mean(agree)") == pytest.approx(0.3 + 0.6 + 0.6 + 0.6)
    np.testing.assert_array_equal(read_table(labelled).numbers("income"), [10.5, np.nan, 30, np.nan, 20])


def test_saving_keeps_codes_labels_and_missing_codes(labelled):
    out = labelled.with_stem("out")
    save_weights(ifthen.load(labelled).solve().posterior, out, "rows")
    read = pyreadstat.read_dta if out.suffix == ".dta" else pyreadstat.read_sav
    (before, old), (after, new) = (read(path, user_missing=True) for path in (labelled, out))
    pd.testing.assert_frame_equal(after, before.assign(new_weight=1.0))
    for kept in ("variable_value_labels", "missing_ranges", "missing_user_values"):
        assert getattr(new, kept) == getattr(old, kept)
    assert new.column_labels[0] == "Sex at birth"


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "sav", "dta"])
def test_a_missing_code_never_becomes_a_value_in_another_format(labelled, kind):
    out = labelled.with_name(f"out.{kind}")
    ifthen.load(labelled).solve().save(out)
    found = columns(read_table(out))
    assert found["sex"] == ["female", "male", "female", "female", "male"]
    assert found["town"] == ["Köln", "Bonn", "", "Bonn", "Bonn"] and found["day"][0].startswith("2020-01-01")
    np.testing.assert_array_equal(read_table(out).numbers("agree"), [1, 3, np.nan, 2, 3])


def test_a_labelled_number_among_measurements_is_pointed_out(tmp_path):
    frame = pd.DataFrame({"age": [*range(20, 80), 999]})
    pyreadstat.write_sav(
        frame, tmp_path / "t.sav", variable_value_labels={"age": {999: "Refused", 998: "None"}}
    )
    notes = ifthen.load(tmp_path / "t.sav").ask("mean(age)").solve().notes
    assert notes == ["The column age counts 999 (Refused) as a number: it is no missing code."]


def test_a_name_that_stata_cannot_hold(tmp_path):
    with pytest.raises(ifthen.Error, match=r"(?s)age group.*Save as .csv"):
        ifthen.from_rows({"age group": ["a", "b"]}).solve().save(tmp_path / "t.dta")
