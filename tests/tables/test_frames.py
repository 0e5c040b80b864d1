import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regretless.errors import InputError
from regretless.tables import open_table, to_frame

DAYS = np.array(["2024-01-01", "2024-01-02"], "M8[us]")
COLUMNS = {"date": DAYS, "x": [1, None], "ok": [True, False], "note": ["a", None]}


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes().set_index("date"),
        pd.DataFrame(COLUMNS).set_index("date").rename_axis(None),
        pd.DataFrame(COLUMNS).set_index("date").tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pd.DataFrame(COLUMNS).to_dict("records"),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).lazy().with_columns(pl.col("date").cast(pl.Date)),
    ],
)
def test_all_containers_give_the_same_table(data):
    table = open_table(data)
    rows = table.read()
    assert table.kinds == {"date": "date", "x": "number", "ok": "number", "note": "text"}
    assert rows.labels().tolist() == ["2024-01-01", "2024-01-02"]
    np.testing.assert_array_equal(rows.numbers(["x", "ok"]), [[1, 1], [np.nan, 0]])
    assert rows.text("note").tolist() == ["a", ""]


def test_unnamed_integer_index_is_dropped():
    frame = pd.DataFrame({"x": [1.0, 2.0]}, index=[7, 3])
    assert open_table(frame).columns == ["x"]
    assert open_table(frame.rename_axis("shop")).read().labels().tolist() == ["7", "3"]


def test_array_is_not_copied():
    array = np.arange(12.0).reshape(4, 3)
    table = open_table(array)
    assert (table.columns, table.label) == (["column1", "column2", "column3"], None)
    assert np.shares_memory(table.read()[1:].numbers(table.columns), array)
    assert table.read()[1:].labels().tolist() == ["2", "3", "4"]


@pytest.mark.parametrize(
    "data",
    [[[1, 2], [3]], {"a": [1], "b": [1, 2]}, np.zeros((2, 2, 2)), None, [], {}, {"a": 1, "b": [2]}],
)
def test_non_tabular_data_is_rejected(data):
    with pytest.raises(InputError):
        open_table(data)


def test_to_frame_uses_the_input_library():
    columns = {"date": DAYS, "y": np.array([1.0, 2.0])}
    assert to_frame(columns, like=pl.DataFrame(COLUMNS), label="date").columns == ["date", "y"]
    assert to_frame(columns, label="date").loc["2024-01-02", "y"] == 2


def test_no_dataframe_library_is_needed(tmp_path):
    script = """
import sys
class ImportBlocker:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, ImportBlocker())
from regretless.tables import TableWriter, open_table
for name in ("t.csv", "t.parquet"):
    assert not {"pyarrow", "narwhals", "python_calamine"} & set(sys.modules)
    with TableWriter(name) as writer:
        writer.write({"id": ["a", "b"], "x": [1.5, 2.5]})
    assert open_table(name).read().labels().tolist() == ["a", "b"]
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


# The first pattern that matches a file gives its key columns. Other files have none.
EXPECTED_KEYS = {
    "covid_*": ["target_end_date"],
    "trump_*": ["ordinal_date"],
    "forecasts/*": ["date"],
    "panel_flu_*": ["unique_id", "ds", "cutoff"],
    "panel_m4_*": ["unique_id"],
    "*_truth.*": ["target_end_date"],
    "*_official.*": ["model_id", "reference_date"],
    "quantiles_*": ["model_id", "reference_date", "target_end_date"],
    "pypfopt_*": ["date"],
    "reference_djia_*": ["day"],
    "yahoo_exports/*": ["Date"],
    "bike_hour.*": ["instant", "dteday"],
    "tracks/*": ["time"],
}


def test_public_tables_agree_with_polars(data):
    for path in [*data.glob("*/*.csv*"), *data.glob("*/*/*.csv")]:
        table, frame = open_table(path), pl.read_csv(path, infer_schema=False)
        names = table.data_columns("number")
        assert len(table) == len(frame)
        expected = next((keys for glob, keys in EXPECTED_KEYS.items() if path.match(glob)), [])
        assert table.ids == expected, path.name
        table.use_file_order()
        rows = table.read()
        for name in names:
            if name == "location":  # State codes with leading zeros.
                codes, strings = table.factorize(name)
                assert strings[codes].tolist() == frame[name].to_list()
            else:
                np.testing.assert_array_equal(rows.numbers([name])[:, 0], frame[name].cast(float))


def test_dict_of_series_is_joined_on_the_index():
    first = pd.Series([1.0, 2.0], pd.DatetimeIndex(DAYS))
    rows = open_table({"a": first, "b": 10 * first[::-1]}).read()
    assert rows.numbers(["a", "b"]).tolist() == [[1, 10], [2, 20]]
