"""Weighted tables that version 0.1.0 saved open whole, with the same numbers."""

from pathlib import Path

import numpy as np
import pytest
from table_files import saved

import ifthen
from ifthen.formats.tables import read_table

FOLDER = Path(__file__).parent / "saved_by_0.1.0"
KINDS = ["csv", "tsv", "csv.gz", "xlsx", "parquet"]


@pytest.mark.parametrize("name", ["semicolons.csv", *(f"weighted.{kind}" for kind in KINDS)])
def test_every_cell_comes_back(name):
    sheet = read_table(FOLDER / name)
    texts = {
        column: [own.texts[i] for i in own.codes] for column in sheet.names if (own := sheet.labels(column))
    }
    formula = "=1+1" if name.endswith(("xlsx", "parquet")) else "'=1+1"
    assert sheet.names == ["id", "region", "note", "income", "day", "w", "new_weight"]
    assert texts["id"] == ["001", "002", "003", "004"] and texts["region"] == ["north", "süd"] * 2
    assert texts["note"] == ['say "x"', "two\nlines, and\ta tab", '"big', formula]
    assert texts["day"] == [f"2020-01-0{day}" for day in range(1, 5)]
    np.testing.assert_array_equal(sheet.numbers("income"), [51000.5, np.nan, 33000, 7000.75])
    weights = ifthen.load(FOLDER / name, weight="new_weight").solve().weights()
    assert weights == pytest.approx([0.36, 0.32, 0.24, 0.08], abs=1e-12)


def test_headings_that_were_given_a_weight_stay_rows(tmp_path):
    text = 'Q1,new_weight\nDo you agree?,0.25\n"{""ImportId"":""QID1""}",0.25\nyes,0.25\nno,0.25\n'
    assert read_table(saved(tmp_path, text)).numbers("new_weight").tolist() == [0.25] * 4
