import gzip
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steplens.ingest.files import json_rows, lines
from steplens.ingest.files.rows import read_rows
from steplens.schemas.errors import InvalidInput, TooLarge

TABLE = 'session_id,input,Team\ns1,"Café, s’il vous plaît\nmerci",red\ns2,Málaga,blue\n'
ROWS = [
    {"session_id": "s1", "input": "Café, s’il vous plaît\nmerci", "Team": "red"},
    {"session_id": "s2", "input": "Málaga", "Team": "blue"},
]


def read(data, name="rows"):
    data = data.encode() if isinstance(data, str) else data
    return list(read_rows(io.BytesIO(data), name, ["session_id", "input"]))


def values(data, name="rows"):
    return [row for _, row in read(data, name)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS),
        json.dumps(ROWS, ensure_ascii=False),
        json.dumps(ROWS, ensure_ascii=False, indent=2),
        "\n".join(json.dumps(row, ensure_ascii=False, indent=2) for row in ROWS),
    ],
    ids=["csv", "jsonl", "array", "indented array", "indented objects"],
)
def test_every_way_to_save_gives_the_same_rows(text, newline, encoding):
    data = text.replace("\n", newline).encode(encoding)
    assert values(data) == values(gzip.compress(data)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        re.sub(",(?! )", ";", TABLE),
        re.sub(",(?! )", "\t", TABLE),
        "sep=;\n" + re.sub(",(?! )", ";", TABLE),
        "Input review, March\n,,\n\n" + TABLE + ",,\n\n",
        TABLE.replace("session_id,input", " Session ID ,INPUT"),
        TABLE.replace("session_id", "sessionId"),
        TABLE.replace("s2", "\ufeffsession_id,input,Team\ns2"),
        TABLE.replace("Team\n", "Team,,\n").replace("red", "red,,"),
    ],
)
def test_tables_as_spreadsheets_save_them(text):
    assert values(text, "rows.csv") == ROWS


def test_utf8_that_begins_with_a_megabyte_of_ascii():
    assert values(f"input\n{'a' * 2**20}\nMálaga\n")[1] == {"input": "Málaga"}


def test_rows_come_with_their_first_line():
    assert [line for line, _ in read(f"Title\n{TABLE}")] == [3, 5]
    assert [line for line, _ in read(json.dumps(ROWS, indent=2))] == [2, 7]
    assert read('\n{"a": 1}\n\n[2]\n') == [(2, {"a": 1}), (4, [2])]


@given(st.lists(st.recursive(st.none() | st.integers() | st.floats(-1e30, 1e30) | st.text(), st.lists), max_size=5))
def test_an_array_is_read_across_any_block_boundary(items):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_BLOCK", 3)
        assert values(json.dumps(items, indent=1), "rows.json") == items


def test_long_integers_and_half_an_emoji():
    assert values('[{"n": 123456789012345678901234567890, "t": "a\\ud83e"}]') == [
        {"n": 123456789012345678901234567890, "t": "a\ufffd"}
    ]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", '{"a": 1}\n{"a": }\n', "a.jsonl, line 2: not valid JSON"),
        ("a.jsonl", '{"a": \n{"a": 1}\n', "a.jsonl, line 1: not valid JSON"),
        ("a.json", '[\n {"a": 1},\n {"a":\n ]', "a.json, line 4: not valid JSON"),
        ("a.json", '[{"a": 1},', "not closed"),
        ("a.json", "[" * 100_000, "nested more than 200"),
        ("a.csv", "input\na,b\n", "a.csv, line 2: 2 cells under a header of 1"),
        ("a.csv", 'input\nok\n"never closed\nmore\n', "a.csv, line 3: a quote is not closed"),
        ("a.csv", "input,Input\n", "more than one column named 'input'"),
        ("a.csv", "x,y\n1,2\n", "header with a column such as session_id"),
        ("a.xlsx", b"PK\x03\x04rest", "save the sheet as CSV"),
        ("a.gz", gzip.compress(b'{"a": 1}\n' * 9)[:-12], "cut off"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_named_with_its_cause(name, data, message):
    with pytest.raises(InvalidInput, match=re.escape(message)):
        read(data, name)


@pytest.mark.parametrize(("name", "start"), [("a.jsonl", '{}\n"'), ("a.json", '["')])
def test_a_row_past_the_limit_is_refused(monkeypatch, name, start):
    for module in (lines, json_rows):
        monkeypatch.setattr(module, "MAX_ROW_BYTES", 1000)
    with pytest.raises(TooLarge):
        read(start + "x" * 5000, name)
