"""Rows as pandas and Excel save them."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from axcrew_tui import Crew
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.evals import workbooks
from axcrew_tui.engine.evals.columns import Columns
from axcrew_tui.engine.evals.rows import Rows
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.route import wiring_of
from axcrew_tui.engine.signature import parse_signature

SIGNATURE = 'text, tags?:string[], due?:date, meta?:json -> stars?:class "1, 2", ok?:boolean, count?:number'
FRAME = {
    "text": ["None", "007"],
    "tags": [["red", "it's"], None],
    "due": pd.to_datetime(["2027-03-04", None]),
    "meta": [{"a": None, "b": True}, None],
    "stars": [2, None],
    "ok": [None, 1],
    "count": [3, None],
}
ROWS = [
    {"text": "None", "tags": ["red", "it's"], "due": "2027-03-04", "meta": {"a": None, "b": True}, "stars": "2", "count": 3},
    {"text": "007", "ok": True},
]  # fmt: skip


def read(data, signature=SIGNATURE):
    parsed = [parse_signature(signature)]
    wiring = wiring_of(load_crew({"crew": [{"name": "A", "signature": signature}]}))
    rows = Rows(data, Columns(wiring, parsed, "", has_metric=True))
    found = [row.inputs | row.expected for row in rows]
    rows.close()
    return found


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize(
    ("name", "method", "options"),
    [
        ("a.csv", "to_csv", {}),
        ("a.csv", "to_csv", {"sep": ";", "decimal": ",", "index": False}),
        ("a.xlsx", "to_excel", {}),
        ("a.xlsx", "to_excel", {"startrow": 3, "startcol": 2}),
        ("a.jsonl", "to_json", {"orient": "records", "lines": True}),
        *(
            ("a.json", "to_json", {"orient": each})
            for each in ("columns", "index", "split", "table", "records")
        ),
    ],
)
def test_what_pandas_writes_gives_back_its_rows(name, method, options):
    getattr(pd.DataFrame(FRAME), method)(name, **options)
    assert read(name) == ROWS


def test_a_frame_and_its_records_are_rows_too():
    frame = pd.DataFrame(FRAME | {"tags": [np.array(["red", "it's"]), np.nan]})
    assert read(frame) == read(frame.to_dict("records")) == ROWS


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("string[]", "['red', 'blue']", ["red", "blue"]),
        ("string[]", "['red' 'dark blue'\n 'green']", ["red", "dark blue", "green"]),
        ("string[]", "('red',)", ["red"]),
        ("string[]", "{'red'}", ["red"]),
        ("string[]", "[np.str_('red')]", ["red"]),
        ("string[]", "(big) red, blue", ["(big) red", "blue"]),
        ("number[]", "[ 1.  -2.5  3e+02]", [1, -2.5, 300]),
        ("number[]", "[np.int64(1), Decimal('2.5')]", [1, 2.5]),
        ("date[]", "[Timestamp('2027-03-04 00:00:00'), datetime.date(2027, 3, 5)]", ["2027-03-04", "2027-03-05"]),
        ("json", "{'a': array(['x'], dtype=object), 'b': nan, 'c': <NA>}", {"a": ["x"], "b": None, "c": None}),
        ("string", "['red']", "['red']"),
        ("string", "nan", "nan"),
        ("number", "NaN", None),
        ("date", "NaT", None),
        ('class "nan, 1.0"', "nan", "nan"),
        ('class "nan, 1.0"', "1.0", "1.0"),
    ],
)  # fmt: skip
def test_a_cell_as_python_prints_it(kind, cell, value):
    pd.DataFrame({"q": ["a"], "x": [cell]}).to_csv("a.csv")
    assert read("a.csv", f"q -> x?:{kind}")[0].get("x") == value


@pytest.mark.parametrize(
    ("cell", "said"), [(str(np.arange(2000)), "cut short"), ("[len('a')]", "not valid JSON")]
)
def test_a_cell_that_is_not_all_values_is_refused(cell, said):
    with pytest.raises(CrewError, match=said):
        read([{"q": "a", "x": cell}], "q -> x:number[]")


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["02.11.2027", "25.11.2027"], ["2027-11-02", "2027-11-25"]),
        (["11/25/2027", "2/11/2027 10:30"], ["2027-11-25", "2027-02-11"]),
        (["02.11.2027", "03.11.2027"], None),
        (["02/11/2027", "25/11/2027", "11/25/2027"], None),
        (["02/11/2027", "25.11.2027"], None),
    ],
)
def test_a_columns_other_dates_settle_the_order_if_they_agree(write, cells, dates):
    lines = "".join(f"25/12/2027,{cell}\n" for cell in cells)
    for data in (
        write("a.csv", f"other,due\n{lines}"),
        ({"other": "25/12/2027", "due": cell} for cell in cells),
    ):
        if dates:
            assert [row["due"] for row in read(data, "other:date -> due:date")] == dates
        else:
            with pytest.raises(CrewError, match="is ambiguous"):
                read(data, "other:date -> due:date")


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def test_a_workbook_is_read_as_it_shows():
    rows = [["Tickets"], [], ["Text", "Due", "Count", "Note"], [7, datetime.date(2027, 3, 4), 0.1 + 0.2, "=1/0"], [], ["a_x000D_\nb"]]  # fmt: skip
    book = workbook(About=[["Text"]], Rows=rows, Old=rows)
    book["Old"].sheet_state, book["Rows"]["A4"].number_format = "hidden", "000"
    book.save("a.xlsx")
    assert read("a.xlsx") == [{"text": "007", "due": "2027-03-04", "count": 0.3}, {"text": "a\r\nb"}]


@pytest.mark.parametrize(
    ("sheets", "said"),
    [
        ({"Train": [["text"], ["a"]], "Test": [["text"], ["b"]]}, "on the sheets 'Train' and 'Test'"),
        ({"A": [["text", "count"], ["a", 1], ["b", "=B2+1"]]}, "line 3: 'count' is a formula with no saved value"),
        ({"A": [["text"], ["#REF!"]]}, "line 2: 'text' holds the error #REF!"),
        ({"A": [["other"], ["a"]]}, "no header that names a field"),
    ],
)  # fmt: skip
def test_a_workbook_that_could_be_misread_is_refused(sheets, said):
    workbook(**sheets).save("a.xlsx")
    with pytest.raises(CrewError, match=said):
        read("a.xlsx")


def test_another_archive_or_format_is_named(write, monkeypatch):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "text\na")
    for content, said in (
        (file.getvalue(), "an archive"),
        (b"PK\x03\x04 cut", "an archive"),
        (b"PAR1..", "Parquet"),
    ):
        with pytest.raises(CrewError, match=said):
            read(write("a.xlsx", content))
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 1)
    with pytest.raises(CrewError, match="unpacks to more than the limit"):
        read(write("a.xlsx", file.getvalue()))


async def test_a_workbook_is_scored(direct, provider):
    pd.DataFrame({"q": ["Colours?"], "colours": [["red", "blue"]]}).to_excel("a.xlsx")
    provider.script('{"colours": ["red", "blue"]}')
    async with Crew(
        {"defaults": direct, "crew": [{"name": "A", "signature": "q -> colours:string[]"}]}
    ) as crew:
        await crew.add_all_agents()
        assert (await crew.agents["A"].evaluate("a.xlsx")).score == 1
