import bz2
import gzip
import io
import lzma
import sys
from compression import zstd

import numpy as np
import pytest

from regretless.errors import InputError
from regretless.tables import is_libsvm, open_table

REFERENCE = "date,a,b\n2024-01-30,1.5,1200\n2024-01-31,2.5,\n2024-02-01,-3,1400.25\n"
HEADER, BODY = REFERENCE.split("\n", 1)
EQUIVALENT_LAYOUTS = {
    "bom and crlf": "\ufeff" + REFERENCE.replace("\n", "\r\n"),
    "cr": REFERENCE.replace("\n", "\r"),
    "gzip": gzip.compress(REFERENCE.encode()),
    "bzip2": bz2.compress(REFERENCE.encode()),
    "xz": lzma.compress(REFERENCE.encode()),
    "zstd": zstd.compress(REFERENCE.encode()),
    "utf-16": REFERENCE.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": REFERENCE.encode("utf-16-le"),
    "not expected": REFERENCE.replace(",\n", ",n/e\n"),
    "repeated header": REFERENCE.replace("2024-02", HEADER + "\n2024-02"),
    "tabs": REFERENCE.replace(",", "\t"),
    "pipes": REFERENCE.replace(",", "|"),
    "spaces": REFERENCE.replace(",", " , "),
    "space separated": REFERENCE.replace(",\n", ",NA\n").replace(",", " "),
    "decimal commas": REFERENCE.replace(",", ";").replace(".", ","),
    "declared separator": "sep=;\n" + REFERENCE.replace(",", ";"),
    "thousands": REFERENCE.replace("1200", '"1,200"').replace("1400", "1 400"),
    "title": "Prices\n\n" + REFERENCE,
    "padded title": "Prices,,\n,,\n" + REFERENCE,
    "details": "Exported,2024-03-01\nBy,me\n\n" + REFERENCE,
    "comment": "# made by a, b, c\n" + REFERENCE,
    "groups": ",Prices,\n" + REFERENCE,
    "units": HEADER + "\n,MW,MW\n" + BODY,
    "ruler": HEADER + "\n,-,-\n" + BODY,
    "yahoo": "Price,Close,Close\nTicker,a,b\ndate,,\n" + BODY,
    "empty rows": REFERENCE.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": REFERENCE.replace("\n", ",\n"),
    "trailing separators in data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "margin": "".join(f",{line}\n" for line in REFERENCE.splitlines()),
    "total": REFERENCE + "Total,1,2600.25\n",
    "unlabelled total": REFERENCE + ",1,2600.25\n",
    "footers": REFERENCE + "Total,1,2600.25\n\nSource: a, b, c, d\nAll rights reserved\n",
    "fence": f"```csv\n{REFERENCE}```\n",
    "newest first": "\n".join([HEADER, *BODY.splitlines()[::-1]]),
}


def assert_matches_reference(table):
    rows = table.read()
    assert table.kinds == {"date": "date", "a": "number", "b": "number"}
    assert rows.labels().tolist() == ["2024-01-30", "2024-01-31", "2024-02-01"]
    expected = [[1.5, 1200], [2.5, np.nan], [-3, 1400.25]]
    np.testing.assert_array_equal(rows.numbers(table.data_columns()), expected)


@pytest.mark.parametrize("name", EQUIVALENT_LAYOUTS)
def test_equivalent_layouts_give_the_same_table(open_content, name):
    assert_matches_reference(open_content(EQUIVALENT_LAYOUTS[name]))


def test_standard_input_is_readable_after_format_detection(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(REFERENCE.encode())))
    assert not is_libsvm("-")
    assert_matches_reference(open_table("-"))


def test_spreadsheet(tmp_path):
    from datetime import date

    from openpyxl import Workbook

    workbook = Workbook()
    rows = [["Prices"], [], ["date", "a", "b"], [date(2024, 1, 30), 1.5, 1200]]
    rows += [[date(2024, 1, 31), 2.5], [date(2024, 2, 1), -3, 1400.25], ["Total", 1, 2600.25]]
    for row in rows:
        workbook.active.append(row)
    workbook.create_sheet("Cover", 0).append(["Read me"])
    workbook.active = 1
    workbook.save(tmp_path / "t.xlsx")
    table = open_table(tmp_path / "t.xlsx", decimal=",")
    assert_matches_reference(table)
    assert table.read().describe_row(0).endswith("t.xlsx, row 4 (2024-01-30)")
    workbook.active["B5"] = "#DIV/0!"
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"row 5 .* '#DIV/0!'"):
        open_table(tmp_path / "t.xlsx").read().numbers(["a"])


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("1.5,2\n3,4\n", ["column1", "column2"], 2),
        ("1.5,,\n3,4,5\n3,4,5\n", ["column1", "column2", "column3"], 3),
        (",0,1\n0,1.5,2\n1,3,4\n", ["row", "0", "1"], 2),
        ("date,7203,6758\n2024-01-01,1,2\n", ["date", "7203", "6758"], 1),
        (
            "Price,Low,Low,High,High\nTicker,a,b,a,b\nDate,,,,\n"
            "2024-01-01,2,3,4,5\n2024-01-02,2,3,4,5\n2024-01-03,2,3,4,5\n",
            ["Date", "Low a", "Low b", "High a", "High b"],
            3,
        ),
        ("a,b,\n1,2,x\n3,4,y\n", ["a", "b", "column3"], 2),
        ("kind,x\na,1\nb,2\nmax,3\n", ["kind", "x"], 3),
        ("kind,x\na,1\nb,2\nTotal,3\n", ["kind", "x"], 2),
        ("price\n1,5\n2,5\n", ["price"], 2),
        ("a,b,c\n1,,\n2,,\n3,4,5\n6,7,8\n", ["a", "b", "c"], 4),
        ("a,b\nAsOf,x\nc,y\n", ["a", "b"], 2),
        ('ham\t"Hi" you\nspam\tWin\nham\tOk\nham\tNo\n', ["column1", "column2"], 4),
        ("text,label\nhello,ham\nwin,spam\nsee you,\n", ["text", "label"], 3),
        ("x,kind\nabc,u\n1,v\n2,w\n3,u\n", ["x", "kind"], 4),
    ],
)
def test_header_detection(open_content, text, columns, rows):
    table = open_content(text)
    assert (table.columns, len(table)) == (columns, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", "2 columns named 'a'"),
        ("a,b\n1,2\n1,200,3\n4,5\n", "line 3 has 3 cells"),
        ("a,b\n1,2\n4,5\n1,200,3\n", "line 4 has 3 cells"),
        ("a,b\n1,hello\n2,fine\n3,see you, then\n", "line 4 has 3 cells"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quoted cell"),
        (bytes(range(256)), "not text"),
        (b"\xfd7zXZ\x00junk", "damaged xz"),
        ("-1 |f heat:0.2 |m bolt\n1 |f heat:1 |m acme\n", "Vowpal Wabbit"),
        ("1 'a| heat:0.2 noise:1\n0 2 | heat:1\n", "Vowpal Wabbit"),
        (REFERENCE + "\nAnnual\nyear,a,b\n2024,1,2\n", "line 6: a second table starts"),
        (REFERENCE + "\n" + REFERENCE, "line 6: a second table starts"),
        ("a,b\n1,2\n3,4\n5,6\n\nc,d\n7,8\n9,1\n", "line 6: a second table starts"),
        ("@relation r\n@attribute a string\n@data\nx\n", "cannot be read as ARFF"),
        (gzip.compress(REFERENCE.encode(), mtime=0)[:-12], "damaged gzip"),
        (b"PK\x03\x04junk", "spreadsheet"),
        (b"PAR1\x15junk", "Parquet"),
        ('{"a": 1}', "JSON"),
        pytest.param("a," * 100_001, "limit is 100,000", id="wide"),
        pytest.param("a\n" + "x" * 1_000_001, "over the limit", id="long cell"),
    ],
)
def test_invalid_file_error_names_the_cause(open_content, text, message):
    with pytest.raises(InputError, match=message):
        open_content(text)


def test_missing_file_and_empty_directory(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        open_table(tmp_path / "none.csv")
    with pytest.raises(InputError, match="has no CSV"):
        open_table(tmp_path)


def test_skipped_rows_are_noted(open_content):
    above, below = open_content("Prices\n" + REFERENCE + "Total,1,2\n").notes
    assert "line 1" in above
    assert "line 6" in below


def test_column_lookup(open_content):
    table = open_content("Adj Close ,x,X\n1,2,3\n")
    assert table.find(" adj close") == "Adj Close"
    assert table.read().numbers(["X", "x"]).tolist() == [[3, 2]]
    with pytest.raises(InputError, match="Did you mean 'Adj Close'"):
        table.find("adjclose")


def test_short_yyyymmdd_column_is_not_data(tmp_path):
    (path := tmp_path / "a.csv").write_text("d,a\n20240101,1\n20240102,2\n")
    assert open_table(path).data_columns() == ["a"]


def test_unit_row_may_have_empty_cells(tmp_path):
    rows = "".join(f"2024-01-0{day},5,30,x\n" for day in range(1, 5))
    (path := tmp_path / "a.csv").write_text("date,amount,age,city\n,$,-,\n" + rows)
    assert open_table(path).read().numbers(["amount", "age"]).tolist() == [[5, 30]] * 4
