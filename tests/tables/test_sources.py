"""File formats, encodings, and several files as one table."""

import zipfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from openpyxl import Workbook

from regretless.errors import InputError
from regretless.tables import check_outputs, open_libsvm, open_table


def to_dict(table):
    rows = table.read()
    return {name: (table.kinds[name], rows.text(name).tolist()) for name in table.columns}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ascii_rows", [0, 20_000])
def test_encodings(open_content, encoding, ascii_rows):
    text = "city;price\n" + "Bonn;1,5\n" * ascii_rows + "Zürich;2,5 €\n"
    last_row = open_content(text.encode(encoding)).read()[-1:]
    assert (last_row.text("city")[0], last_row.numbers("price")[0, 0]) == ("Zürich", 2.5)


@pytest.mark.parametrize("separator", "\t,")
def test_stray_quotes_do_not_merge_rows(open_content, separator):
    texts = ["a", "b", '"c', "d", "e", 'size 5"', "f"]
    lines = [f"{'spam' if i % 2 else 'ham'}{separator}{text}" for i, text in enumerate(texts)]
    rows = open_content("\n".join([f"label{separator}text", *lines])).read()
    assert rows.text("text").tolist() == texts
    assert rows.describe_row(6).endswith("line 8")


def test_multiline_cell_with_separators_stays_one_cell(open_content):
    table = open_content('label,text\nham,a\nspam,"Hello\nyes, you\nbye, now"\nham,b\n')
    assert table.read().text("text").tolist() == ["a", "Hello\nyes, you\nbye, now", "b"]


@pytest.mark.parametrize("separator", " \t,")
@pytest.mark.parametrize("row_names", [('"1"', '"2"'), ('"Mazda RX4"', '"Fiat"'), ("1", "2")])
def test_r_write_table(open_content, separator, row_names):
    lines = [['"y"', '"gam"'], [row_names[0], "5.5", "NA"], [row_names[1], "4", "3"]]
    table = open_content("\n".join(map(separator.join, lines)))
    assert (table.label, table.data_columns()) == ("row", ["y", "gam"])
    np.testing.assert_array_equal(table.read().numbers(["y", "gam"]), [[5.5, np.nan], [4, 3]])


@pytest.mark.parametrize(
    ("name", "first", "is_counter"),
    [("X", 41, True), ("...1", 41, True), ("Zeile", 1, True), ("x", 0, False), ("price", 9, False)],
)
def test_row_counters_are_not_data(name, first, is_counter):
    values = np.random.default_rng(0).normal(size=(2, 10))
    table = open_table({name: first + np.arange(10), "a": values[0], "b": values[1]})
    assert (name not in table.data_columns()) == is_counter


def test_arff(open_content):
    table = open_content(
        "% comment\n@RELATION r\n@attribute 'air heat' numeric\n@attribute class {0,1}\n"
        "@data\n0.5,1\n?,0\n2,?\n"
    )
    assert to_dict(table) == {
        "air heat": ("number", ["0.5", "", "2"]),
        "class": ("text", ["1", "0", ""]),
    }


def test_sheet_selection(tmp_path):
    workbook, path = Workbook(), tmp_path / "t.xlsx"
    workbook.active.append(["Read me"])
    for name, row_count in {"Prices": 3, "Volumes": 9}.items():
        sheet = workbook.create_sheet(name)
        for row in [["date", name], *([date(2024, 1, 1 + i), 5] for i in range(row_count))]:
            sheet.append(row)
    workbook.save(path)
    with pytest.raises(InputError, match=r"'Prices', 'Volumes'.*--sheet"):
        open_table(path)
    assert len(open_table(path, sheet="volumes")) == len(open_table(path, sheet="3")) == 9
    with pytest.raises(InputError, match="Did you mean 'Prices'"):
        open_table(path, sheet="price")
    workbook["Volumes"].sheet_state = "hidden"
    workbook.save(path)
    assert open_table(path).columns == ["date", "Prices"]


DAYS = pd.date_range("2024-01-01", periods=3, name="Date")
VALUES = pd.DataFrame({"x": [1.5, 2.5, 4.0]})
GROUPED = pd.DataFrame(
    np.arange(12).reshape(3, 4) * 1.5,
    DAYS,
    pd.MultiIndex.from_product([["Close", "High"], ["A", "B"]], names=["Price", "Ticker"]),
)
FRAMES = {
    "months": VALUES.set_index(pd.period_range("2024-01", periods=3, freq="M")),
    "weeks": VALUES.assign(week=pd.period_range("2024-01-01", periods=3, freq="W")),
    "durations": VALUES.assign(wait=pd.to_timedelta([1, None, 2.5], "s")),
    "concatenated": pd.concat([VALUES, VALUES]),
    "named range index": VALUES.rename_axis("shop"),
    "unnamed dates": VALUES.set_index(DAYS.rename(None)),
    "zone": VALUES.set_index(DAYS.tz_localize("Europe/Paris")),
    "categories": VALUES.assign(a=pd.Categorical(["01", None, "02"]), b=pd.Categorical([1, 2, 1])),
    "grouped columns": GROUPED,
}


@pytest.mark.parametrize("name", FRAMES)
def test_parquet_from_pandas_equals_the_frame(tmp_path, name):
    FRAMES[name].to_parquet(tmp_path / "t.parquet")
    actual, expected = open_table(tmp_path / "t.parquet"), open_table(FRAMES[name])
    assert list(to_dict(actual).items()) == list(to_dict(expected).items())
    assert actual.label == expected.label


def test_group_names_above_their_first_column_only(open_content):
    rows = "".join(f"2024-01-0{day},1,2,3,4\n" for day in (1, 2, 3))
    table = open_content("Price,Close,,High,\nTicker,A,B,A,B\nDate,,,,\n" + rows)
    assert table.columns == ["Date", "Close A", "Close B", "High A", "High B"]


def test_space_separated_lines_may_end_in_spaces(open_content):
    assert open_content('"y" "x"  \n"1" 5 3 \n"2" 4 1 \n').columns == ["row", "y", "x"]


def test_grouped_columns_in_a_spreadsheet(tmp_path):
    GROUPED.to_excel(tmp_path / "t.xlsx")
    assert to_dict(open_table(tmp_path / "t.xlsx")) == to_dict(open_table(GROUPED))


@pytest.mark.parametrize(
    "data",
    [
        pa.table({"a": pa.array(["01", "02", None, "01"]).dictionary_encode()}),
        pd.DataFrame({"a": pd.Categorical(["01", "02", None, "01"])}),
        pl.DataFrame({"a": ["01", "02", None, "01"]}, {"a": pl.Categorical}),
        {"a": pl.Series(["01", "02", None, "01"], dtype=pl.Enum(["02", "01"]))},
    ],
)
def test_categoricals_are_text(data):
    assert to_dict(open_table(data)) == {"a": ("text", ["01", "02", "", "01"])}


def test_directory_is_one_table(tmp_path):
    for name in ("a", "b", ".cache"):
        (tmp_path / name).mkdir()
    (tmp_path / "a" / "1.csv").write_text("location,value\n06,1.5\n12,2\n")
    (tmp_path / "a" / "2.csv").write_text("Value;location;note\n3,5;US;x\n")
    (tmp_path / ".cache" / "3.csv").write_text("other\n1\n")
    (tmp_path / "README.md").write_text("Forecasts")
    pl.DataFrame({"value": [4], "location": ["06"]}).write_parquet(tmp_path / "b" / "1.parquet")
    table = open_table(tmp_path)
    rows = table.read()
    assert rows.numbers("value")[:, 0].tolist() == [1.5, 2, 3.5, 4]
    assert rows.text("note").tolist() == ["", "", "x", ""]
    codes, strings = table.factorize("location")
    assert strings[codes].tolist() == ["06", "12", "US", "06"]
    assert len(strings) == 3
    paths = [table.source_paths[index] for index in rows.source_indices()]
    assert paths[1:] == [str(tmp_path / name) for name in ("a/1.csv", "a/2.csv", "b/1.parquet")]
    assert rows.take([3, 2]).describe_row(1).endswith("2.csv, line 2")
    with pytest.raises(InputError, match="overwrite the input"):
        check_outputs([tmp_path / "a" / "2.csv"], [tmp_path])


def test_zip_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("data/1.csv", "a,b\n1,2\n")
        archive.writestr("__MACOSX/data/._1.csv", "metadata")
        archive.writestr("data/2.csv", "b,a\n4,3\n")
    assert open_table(tmp_path / "t.zip").read().numbers(["a", "b"]).tolist() == [[1, 2], [3, 4]]


def test_several_libsvm_files(write_file):
    paths = [write_file("1 1:2 3:4\n-1\n", "a.svm"), write_file("1 7:5\n", "b.svm")]
    rows = open_libsvm(paths).read().take([2, 1, 0])
    assert (rows.indptr.tolist(), rows.indices.tolist()) == ([0, 1, 1, 3], [7, 1, 3])
    assert rows.describe_row(0).endswith("b.svm, line 1")


def test_partition_directories_are_columns(tmp_path):
    frame = pd.DataFrame(
        {"shop": ["06", "06", "a/b"], "year": [2023, 2024, 2024], "x": [1.0, 2, 3]}
    )
    frame.to_parquet(root := tmp_path / "run=1", partition_cols=["shop", "year"])
    table = open_table(root)
    codes, strings = table.factorize("shop")
    assert (table.columns[:3], strings[codes].tolist()) == (
        ["x", "shop", "year"],
        ["06", "06", "a/b"],
    )
    assert table.read().numbers(["year", "x"]).tolist() == [[2023, 1], [2024, 2], [2024, 3]]
