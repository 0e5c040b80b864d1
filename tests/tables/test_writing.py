import os

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regretless.errors import InputError
from regretless.tables import TableWriter, check_outputs, limits, open_table
from regretless.tables.writers import delimited


@pytest.fixture(params=["python", "arrow"])
def writer_backend(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(delimited, "MIN_CELLS_FOR_ARROW", 0)


@pytest.mark.usefixtures("writer_backend")
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".PARQUET"])
def test_round_trip(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 40)
    path = tmp_path / "x=1 [a]'" / f"o*{suffix}"
    path.parent.mkdir()
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(size=49) * 10.0 ** rng.integers(-300, 300, 49), np.nan)
    hours = np.datetime64("2024-01-01", "h") + np.arange(50)
    text = np.array([""] * 30 + ['a,"b"\nc'] * 20)
    with TableWriter(path) as writer:
        for rows in (slice(0), slice(30), slice(30, None)):
            writer.write({"date": hours[rows], 'x"; --.y': values[rows], "text": text[rows]})
    rows = open_table(path).read()
    np.testing.assert_array_equal(rows.numbers(['x"; --.y'])[:, 0], values)
    np.testing.assert_array_equal(rows.dates("date"), hours)
    assert rows.text("text").tolist() == text.tolist()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.usefixtures("writer_backend")
def test_text_never_becomes_a_formula(tmp_path):
    with TableWriter(tmp_path / "o.csv") as writer:
        writer.write({"=1+1": ["@a", "-2+3", "-2", "a=b"], "x": [-1.5, np.nan, 2.0, 0.1]})
    assert (tmp_path / "o.csv").read_text() == "'=1+1,x\n'@a,-1.5\n'-2+3,\n-2,2.0\na=b,0.1\n"


def test_parquet_keeps_names_and_types(tmp_path):
    with TableWriter(tmp_path / "o.parquet") as writer:
        writer.write({"=1+1": ["-a"], "row": [1], "x": [0.5]})
    assert pl.read_parquet(tmp_path / "o.parquet").to_dicts() == [
        {"=1+1": "-a", "row": 1, "x": 0.5}
    ]


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_failure_keeps_the_existing_file(write_file, name):
    path = write_file("old", name)
    with pytest.raises(InputError, match="same columns"), TableWriter(path) as writer:
        writer.write({"a": [1.0]})
        writer.write({"b": [1.0]})
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_outputs_cannot_overwrite_inputs_or_each_other(write_file, tmp_path):
    source = write_file("a\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    os.link(source, tmp_path / "hard.csv")
    for name in ("t.csv", "soft.csv", "hard.csv"):
        with pytest.raises(InputError, match="overwrite the input"):
            check_outputs([tmp_path / name], [source])
    with pytest.raises(InputError, match="overwrite the output"):
        check_outputs([tmp_path / "new.csv", f"{tmp_path}/./new.csv"])
    with pytest.raises(InputError, match="directory does not exist"):
        check_outputs([tmp_path / "no" / "new.csv"])
    check_outputs([tmp_path / "new.csv", None], [source, np.zeros(3), None, "-"])


def write_table(path, columns, append=True):
    with TableWriter(path, append) as writer:
        writer.write(columns)
    return writer.rows


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o.parquet"])
def test_append_matches_columns_by_name(tmp_path, name):
    write_table(tmp_path / name, {"row": [1], "old": [0.1], "b": [0.3]})
    assert write_table(tmp_path / name, {"row": [2], "new": [0.5], "b": [0.6]}) == 2
    values = open_table(tmp_path / name).read().numbers(["row", "old", "b", "new"])
    np.testing.assert_array_equal(values, [[1, 0.1, 0.3, np.nan], [2, np.nan, 0.6, 0.5]])


@pytest.mark.usefixtures("writer_backend")
@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_append_keeps_all_rows_and_skips_only_an_identical_overlap(tmp_path, name):
    path = tmp_path / name
    assert write_table(path, {"row": [1, 2, 3], "x": [0.5, np.nan, 1.0]}) == 3
    assert write_table(path, {"row": np.zeros(0), "x": np.zeros(0)}) == 3
    assert write_table(path, {"row": [2, 3, 4], "x": [np.nan, 1.0, 2.0]}) == 4
    assert write_table(path, {"row": [3, 4], "x": [1.0, 9.0]}) == 6
    assert open_table(path).read().text("row").tolist() == list("123434")


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
@pytest.mark.parametrize("content", [b"row;a\n1;0,5\nmy own notes", b"\xff\xfe"])
def test_append_rejects_an_unrelated_file(write_file, name, content):
    path = write_file(content, name)
    with pytest.raises(InputError, match="Move it away"):
        write_table(path, {"row": [2], "a": [0.5]})
    assert path.read_bytes() == content


def test_date_column_has_one_format_across_chunks_and_appends(tmp_path):
    path, times = tmp_path / "o.csv", np.datetime64("2016-01-04T00") + np.array([0, 24, 25, 48])
    write_table(path, {"date": times[:1]})
    assert path.read_text() == "date\n2016-01-04\n"
    with TableWriter(path, append=True) as writer:
        writer.write({"date": times[1:2]})
        writer.write({"date": times[2:3]})
    write_table(path, {"date": times[3:]})
    assert {len(line) for line in path.read_text().split()[1:]} == {19}
    np.testing.assert_array_equal(pd.read_csv(path, parse_dates=["date"])["date"], times)


def test_days_are_written_as_dates(tmp_path):
    days = np.array(["2024-01-06", "NaT"], "M8[D]")
    for name in ("o.csv", "o.parquet"):
        write_table(tmp_path / name, {"day": days, "x": [1, 2]})
    assert (tmp_path / "o.csv").read_text() == "day,x\n2024-01-06,1\n,2\n"
    assert pl.read_parquet(tmp_path / "o.parquet")["day"].equals(pl.Series(days), check_dtypes=True)
