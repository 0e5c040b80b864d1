"""Row order, time zones and daylight saving time."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regretless.tables import TableWriter, open_table, to_frame

DAYS = np.datetime64("2024-01-01") + np.arange(12)


def read_column(table, name="x"):
    return table.read().numbers([name])[:, 0].tolist()


@pytest.mark.parametrize("step", [1, -1])
def test_nearly_sorted_series_is_sorted(step):
    order = np.array([0, 1, 2, 4, 3, 5, 6, 7, 8, 9, 10, 11])[::step]
    table = open_table({"date": DAYS[order], "x": order})
    assert (table.order, read_column(table)) == ("ascending", list(range(12)))
    assert order[table.read().file_rows()].tolist() == list(range(12))
    table.use_file_order()
    assert (read_column(table), table.notes) == (order.tolist(), [])


@pytest.mark.parametrize("step", [1, -1])
def test_panel_keeps_its_order(step):
    table = open_table({"date": np.tile(DAYS[::step], 2), "x": np.arange(24)})
    assert (table.order, read_column(table)) == ("unsorted", list(range(24)))


def test_shuffled_table_is_sorted_on_request():
    order = np.random.default_rng(1).permutation(12)
    table = open_table({"date": DAYS[order], "x": order})
    assert read_column(table) == order.tolist()
    table.sort_by_label()
    assert read_column(table) == list(range(12))


@pytest.mark.parametrize(
    "cell",
    [
        "27.10.2024 22:00 - 27.10.2024 23:00",
        "27/10/2024 22:00:00 (CET) - 27/10/2024 23:00:00 (CET)",
        "2024-10-27 22:00 \u2013 23:00",
        "2024-10-27T22:00Z/2024-10-27T23:00Z",
    ],
)
def test_interval_is_parsed_as_its_start(cell):
    assert open_table({"MTU": [cell]}).read().labels().tolist() == ["2024-10-27T22:00:00"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("interval", ["1h", "15min"])
@pytest.mark.parametrize(
    ("day", "zone"), [("2024-10-27", "Europe/Berlin"), ("2023-11-05", "America/New_York")]
)
def test_repeated_hour_has_distinct_increasing_dates(tmp_path, day, zone, interval, step):
    local = pd.date_range(day, periods=20, freq=interval, tz=zone).tz_localize(None).to_numpy()
    table = open_table({"time": local[::step], "x": np.arange(20)[::step]})
    rows = table.read()
    assert read_column(table) == list(range(20))
    assert (np.diff(rows.dates("time")) > np.timedelta64(0, "us")).all()
    np.testing.assert_array_equal(rows.local_dates("time"), local)
    with TableWriter(tmp_path / "o.csv", zones=table.zones) as writer:
        writer.write({"time": rows.dates("time")})
    written = pl.read_csv(tmp_path / "o.csv", try_parse_dates=True)["time"].to_numpy()
    np.testing.assert_array_equal(written, local)


def test_long_table_has_no_repeated_hour():
    times = np.repeat(np.datetime64("2024-10-27T00", "h") + np.arange(5), 2)
    np.testing.assert_array_equal(open_table({"time": times}).read().dates("time"), times)


def test_utc_offsets_in_text_are_kept(tmp_path):
    cells = ["2025-03-07T00:00:00-05:00", "2025-03-10T00:00:00-04:00"]
    table = open_table({"Date": cells})
    rows = table.read()
    assert rows.labels().tolist() == ["2025-03-07T05:00:00", "2025-03-10T04:00:00"]
    np.testing.assert_array_equal(rows.local_dates("Date"), np.array([c[:10] for c in cells], "M8"))
    with TableWriter(tmp_path / "o.csv", zones=table.zones) as writer:
        writer.write({"Date": rows.label_values()})
    assert (tmp_path / "o.csv").read_text().split() == ["Date", *cells]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_named_zone_is_kept(tmp_path, convert):
    times = pd.date_range("2024-03-30", periods=3, tz="Europe/Paris", unit="us")
    table = open_table(frame := convert(pd.DataFrame({"date": times})))
    columns = {"date": table.read().dates("date")}
    assert to_frame(columns, frame, zones=table.zones).equals(frame)
    with TableWriter(tmp_path / "o.parquet", zones=table.zones) as writer:
        writer.write(columns)
    assert pd.read_parquet(tmp_path / "o.parquet")["date"].equals(pd.Series(times))


def test_added_column_stays_with_its_rows():
    table = open_table({"date": DAYS[2::-1], "x": [2, 1, 0], "y": ["a", "b", "c"]})
    table.add_column("y", np.array([0.5, 1.5, 2.5]))
    table.use_file_order()
    assert (table.columns, read_column(table, "y")) == (["date", "x", "y"], [2.5, 1.5, 0.5])
