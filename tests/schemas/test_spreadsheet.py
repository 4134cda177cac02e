import csv
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steplens.schemas.spreadsheet import csv_lines, unescaped


def cells(*values):
    return next(csv.reader(csv_lines([values])))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "\n=1", "  =1", "＝1"])
def test_a_formula_stays_text(text):
    assert cells(text) == [f"'{text}"]


def test_text_is_quoted_for_spreadsheets_that_split_on_semicolons():
    assert list(csv_lines([["a;=1", -1.5]])) == ['"a;=1",-1.5\r\n']


def test_other_values():
    noon = datetime(2025, 1, 2, 12, tzinfo=UTC)
    assert cells(None, True, {"a": [1]}, noon) == ["", "true", '{"a":[1]}', "2025-01-02T12:00:00+00:00"]


@given(st.text("'=-a \t\n\","))
def test_reading_back_is_exact(text):
    assert unescaped(cells(text)[0]) == text
