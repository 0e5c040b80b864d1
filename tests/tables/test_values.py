from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regretless.errors import InputError
from regretless.tables import open_table


def read_numbers(cells, **options):
    return open_table({"x": cells}, **options).read().numbers(["x"])[:, 0]


def read_labels(cells, **options):
    return open_table({"date": cells}, **options).read().labels().tolist()


@pytest.mark.parametrize(
    ("cell", "value"),
    {
        "$1,234.50": 1234.5,
        "1.234,5 €": 1234.5,
        "1\u00a0234,5": 1234.5,
        "1'234.5": 1234.5,
        "12,34,567": 1234567,
        "(12.5)": -12.5,
        "-$3": -3,
        "3.5-": -3.5,
        "2,5 kg": 2.5,
        "\u22123e2": -300,
        "7.1 %": 0.071,
        "0,125": 0.125,
        "\uff11\uff12": 12,
        "TRUE": 1,
    }.items(),
)
def test_number_formats(cell, value):
    np.testing.assert_array_equal(read_numbers([cell, "N/A", "", " - "]), [value] + [np.nan] * 3)


@pytest.mark.parametrize("cell", ["about 3", "#DIV/0!", "1_000", "1,5", "0,125", "1.2.3", "true"])
def test_invalid_cell_is_reported_only_when_its_column_is_used(open_content, cell):
    text = f'date,x,y\n2024-01-01,1.5,1\n2024-01-02,"{cell}",2\n2024-01-03,2.5,3\n'
    rows = open_content(text).read()
    assert rows.numbers(["y"]).tolist() == [[1], [2], [3]]
    with pytest.raises(InputError) as error:
        rows.numbers(["x"])
    assert f"line 3 (2024-01-02), column 'x': {cell!r}" in str(error.value)
    assert open_content(text, text=["X"]).read().text("x").tolist() == ["1.5", cell, "2.5"]


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", np.inf])
def test_infinities_are_rejected(cell):
    with pytest.raises(InputError, match="row 2, column 'x': the value is infinite"):
        read_numbers([1, cell, 3])


def test_ambiguous_decimal_mark_requires_the_option(open_content):
    text = "a;b\n1;7\n1.234;8\n"
    with pytest.raises(InputError, match=r"line 3, column 'a': '1\.234'.*--decimal"):
        open_content(text).read().numbers(["a"])
    assert open_content(text, decimal=",").read().numbers(["a"])[1] == 1234
    assert open_content(text, decimal=".").read().numbers(["a"])[1] == 1.234
    assert open_content(text + "2;0,5\n").read().numbers(["a"])[1] == 1234


def test_booleans_and_classes_as_text(open_content):
    rows = open_content("a,b\nTrue,1.0\nfalse,-1\n,\n,2.5\n").read()
    assert rows.text("a").tolist() == ["true", "false", ""]
    assert rows.text("b").tolist() == ["1", "-1", "2.5"]


@pytest.mark.parametrize(
    "cell",
    [
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31-Jan-24",
        "January 31st, 2024",
        "Wed, 31 Jan 2024",
        "20240131",
        "45322",
        "2024-01-31 00:00:00.000",
        "1/31/2024 12:00 AM",
        "2024-01-31T01:30+01:30",
    ],
)
def test_date_formats(cell):
    assert read_labels([cell]) == ["2024-01-31"]


def test_ambiguous_date_order_requires_the_option():
    with pytest.raises(InputError, match=r"row 2: the date '01/02/2024'.*--date-order"):
        read_labels(["01/01/2024", "01/02/2024"])
    assert read_labels(["01/02/2024"], date_order="mdy") == ["2024-01-02"]
    assert read_labels(["01/02/2024", "13/02/2024"]) == ["2024-02-01", "2024-02-13"]


def test_nonexistent_date_is_reported():
    with pytest.raises(InputError, match="row 2, column 'date': '2023-02-29'"):
        read_labels(["2023-02-28", "2023-02-29"])


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,")
)
def test_numbers_round_trip(values, mark):
    cells = [f"{value:,}".translate({44: " ", 46: mark}) for value in values]
    assert read_numbers(cells, decimal=mark).tolist() == values


@given(st.lists(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)), min_size=1))
def test_label_text_is_independent_of_the_input_format(timestamps):
    timestamps.sort()
    formatted = [timestamp.strftime("%m/%d/%Y %I:%M:%S.%f %p") for timestamp in timestamps]
    expected = [timestamp.isoformat().removesuffix("T00:00:00") for timestamp in timestamps]
    assert read_labels(formatted, date_order="mdy") == read_labels(timestamps) == expected


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("", [5, 2, 9], True),
        ("instant", [1, 2, 3], True),
        ("userId", [7, 3, 9], True),
        ("ordinal_date", [736389, 736390, 736391], True),
        ("round", [1, 2, 3], True),
        ("id", ["a", "b", "c"], True),
        ("period", [0, 0.02, 0.04], False),
        ("t_s", [0, 1, 2], False),
        ("price", [100, 101, 102], False),
        ("T", [20, 21, 22], False),
        ("ID", [10.5, 11, 12], False),
        ("index", [4510, 4490, 4530], False),
        ("paid", [1, 2, 3], False),
    ],
)
def test_id_inference(name, values, is_id):
    table = open_table({name: values, "x": [0.5, 0.1, 0.3]})
    assert table.ids == ([table.label] if is_id else [])
    assert len(table.data_columns()) == 2 - is_id


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Year": [2023, 2024], "Month": [12, 1]}, ["2023-12-01", "2024-01-01"]),
        ({"day": [28, 29], "month": [2, 2], "year": [2024] * 2}, ["2024-02-28", "2024-02-29"]),
        (
            {"Date": ["2024-01-05"] * 2, "Time": ["09:30", "10:00:05"]},
            ["2024-01-05T09:30:00", "2024-01-05T10:00:05"],
        ),
        ({"month": ["Dec-23", "Jan-24"]}, ["2023-12-01", "2024-01-01"]),
    ],
)
def test_date_is_combined_from_its_parts(columns, expected):
    table = open_table({**columns, "x": [0.5, 0.1]})
    assert (table.read().labels().tolist(), table.data_columns()) == (expected, ["x"])


def test_unsorted_date_parts_are_not_labels():
    table = open_table({"year": [1999, 2012, 2004], "month": [3, 1, 2], "day": [0.5, 61.2, 3]})
    assert (table.ids, table.calendar, table.data_columns()) == ([], ["year", "month"], ["day"])


@pytest.mark.parametrize(
    ("days", "order", "read"),
    [
        ([1, 2, 2], "ascending", [0, 1, 2]),
        ([2, 2, 1], "descending", [2, 1, 0]),
        ([2, 3, 1], "unsorted", [0, 1, 2]),
    ],
)
def test_order_inference(days, order, read):
    table = open_table({"on": [f"2024-01-0{day}" for day in days], "x": [0, 1, 2]})
    assert (table.order, table.read().numbers(["x"])[:, 0].tolist()) == (order, read)


def test_long_ids_keep_every_digit(open_content):
    ids = [2**60 + 1, 2**60 + 2]
    for table in (open_content("id,x\n{},1\n{},2\n".format(*ids)), open_table({"id": ids})):
        assert table.read().labels().tolist() == list(map(str, ids))


def test_mixed_units_are_rejected():
    with pytest.raises(InputError, match="'3 km'"):
        read_numbers(["1 m", "2 m", "3 km"])


def test_one_stray_comma_does_not_change_the_decimal_mark(open_content):
    rows = open_content('a,b\n1.234,"1,5"\n2.345,2\n').read()
    assert rows.numbers(["a"]).tolist() == [[1.234], [2.345]]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["24-01-30", "24-01-31", "24-02-01"], "2024-01-30"),
        (["24/01/30", "24/01/31", "24/02/01"], "2024-01-30"),
        (["99-12-30", "99-12-31"], "1999-12-30"),
        (["30-01-24", "31-01-24", "01-02-24"], "2024-01-30"),
        (["15/01/24", "16/01/24"], "2024-01-15"),
    ],
)
def test_two_digit_year_position_is_inferred(cells, first):
    assert open_table({"date": cells}).read().labels()[0] == first


@pytest.mark.parametrize(
    "cells", [["24-01-31"], ["24-01-30", "24-01-31"], ["24/01/02", "24/01/03"]]
)
def test_ambiguous_two_digit_year_requires_the_option(cells):
    with pytest.raises(InputError, match="--date-order ymd"):
        open_table({"date": cells})
    assert open_table({"date": cells}, date_order="ymd").read().labels()[0][:7] == "2024-01"
