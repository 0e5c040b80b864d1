from datetime import UTC, date, datetime, timedelta

import pytest

from regretless.errors import InputError
from regretless.tables import open_table

TIMESTAMPS = ["2023-11-15T09:30:07", "2023-11-16T10:00:01", "2024-02-29"]
SECONDS = [int(datetime.fromisoformat(m).replace(tzinfo=UTC).timestamp()) for m in TIMESTAMPS]


def read_labels(columns):
    table = open_table({**columns, "x": [0.5] * len(next(iter(columns.values())))})
    assert table.data_columns() == ["x"]
    return table.read().labels().tolist()


@pytest.mark.parametrize(
    ("name", "unit"),
    [("unix", 1), ("ts", 10**9), ("time_ms", 10**3), ("Open time", 10**6), ("created_at", 1)],
)
def test_unix_time_is_a_date(name, unit):
    assert read_labels({name: [str(s * unit) for s in SECONDS[::-1]]}) == TIMESTAMPS
    assert read_labels({name: [SECONDS[0] * unit]}) == TIMESTAMPS[:1]


def test_unix_time_may_change_its_unit_or_have_any_name():
    assert read_labels({"unix": [SECONDS[0], SECONDS[1] * 1000, SECONDS[2] * 1000]}) == TIMESTAMPS
    assert read_labels({"Zeit": [SECONDS[2] + 86400 * i for i in range(5)]})[-1] == "2024-03-04"


def test_text_dates_are_preferred_to_unix_time_as_label():
    columns = {"ts": SECONDS[:1], "Date": ["2023-11-15"], "Time": ["10:30:07"]}
    assert read_labels(columns) == ["2023-11-15T10:30:07"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("TS", [31.5, 32, 33.1]),
        ("wait_time", [3, 5, 12]),
        ("cpu_time_ns", SECONDS),
        ("population", [1_400_000_000 + 12_000_000 * i for i in range(9)]),
        ("price", [200001, 200105, 200210]),
        ("smoker_no", [0, 1, 0]),
        ("Reynolds number", [100, 200, 400]),
    ],
)
def test_data_resembling_dates_or_ids_remain_data(name, values):
    assert open_table({name: values}).data_columns("number") == [name]


@pytest.mark.parametrize("name", ["SKU", "Serial No.", "S.No", "invoice_number", "trial_no"])
def test_counters_are_ids(name):
    assert read_labels({name: [1001, 1002, 1003]}) == ["1001", "1002", "1003"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Quarter": ["Q1 2024", "Q3 2023"]},
        {"Quarter": ["1Q24", "3Q23"]},
        {"half": ["H1 2024", "2023-H2"]},
        {"month": ["2024M01", "2023M7"]},
        {"month": [202401, 202307]},
        {"Year": [2024, 2023], "Quarter": [1, 3]},
    ],
)
def test_period_is_parsed_as_its_first_day(columns):
    assert read_labels(columns) == ["2023-07-01", "2024-01-01"]


def test_years_are_dates():
    assert read_labels({"Year": [2024, 2023]}) == ["2023-01-01", "2024-01-01"]


@pytest.mark.parametrize("date_format", ["%G-W%V", "W%V %G", "%G%V"])
def test_weeks_follow_the_iso_calendar(date_format):
    mondays = [date(2014, 12, 29) + timedelta(weeks=i) for i in range(600)]
    assert read_labels({"week": [f"{day:{date_format}}" for day in mondays[::-1]]}) == [
        *map(str, mondays)
    ]


def test_nonexistent_week_is_reported():
    with pytest.raises(InputError, match="2021-W53"):
        read_labels({"week": ["2021-W52", "2021-W53"]})
