"""Panels, hub ensembles and prediction intervals at scale."""

import tempfile
from contextlib import chdir

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sklearn.linear_model import LinearRegression

import regretless as rg
from benchmarks.commands import measure_command
from benchmarks.interval_peer import calibrate_mapie, run_mapie
from benchmarks.timing import (
    measure_times,
    print_comparison,
    print_comparison_header,
    print_header,
    print_row,
)

HUB_LEVELS = np.array([0.01, 0.025, *np.arange(0.05, 0.96, 0.05).round(2), 0.975, 0.99])


def write_panel(path, series_count, day_count, first_day=0):
    rng = np.random.default_rng(first_day)
    series, days = np.indices((series_count, day_count)).reshape(2, -1)
    targets = (10 + series % 90) * rng.normal(1, 0.1, len(series))
    dates = np.datetime64("2024-01-01") + first_day + days
    ids = pa.array([f"series-{index}" for index in range(series_count)]).take(series)
    columns = {"unique_id": ids, "ds": dates, "cutoff": dates - 1, "y": targets.round(2)}
    for model in range(1, 6):
        columns[f"model{model}"] = (targets * rng.normal(1, 0.03 * model, len(series))).round(2)
    csv.write_csv(pa.table(columns), path)


def write_hub(week_count):
    """Write a season of 40 models, 4 horizons, 53 locations and 23 levels, and its outcomes."""
    rng, start = np.random.default_rng(0), np.datetime64("2024-10-05")
    codes = np.array([f"{index:02}" for index in range(53)], object)
    grid = np.indices((40, week_count, 4, 53, len(HUB_LEVELS))).reshape(5, -1)
    models, weeks, horizons, locations, levels = grid
    centres = rng.normal(100, 10, len(models) // len(HUB_LEVELS)).repeat(len(HUB_LEVELS))
    columns = {
        "model_id": ("team-" + codes)[models],
        "reference_date": start + 7 * weeks,
        "target": pa.repeat("admissions", len(models)),
        "horizon": horizons,
        "location": codes[locations],
        "target_end_date": start + 7 * (weeks + horizons),
        "output_type": pa.repeat("quantile", len(models)),
        "output_type_id": HUB_LEVELS[levels],
        "value": (centres + 2 * levels).round(1),
    }
    csv.write_csv(pa.table(columns), "hub.csv")
    weeks, locations = np.indices((week_count + 4, 53)).reshape(2, -1)
    truth = {"date": start + 7 * weeks, "location": codes[locations]}
    pd.DataFrame(truth | {"observation": rng.normal(120, 10, len(weeks))}).to_csv(
        "truth.csv", index=False
    )


def measure_blend(arguments):
    return measure_command(f"blend {arguments}")


def measure_commands():
    write_panel("warm.csv", 10, 10)
    write_hub(2)
    for arguments in ("warm.csv --target y --state warm.state", "hub.csv --truth truth.csv"):
        measure_blend(arguments)  # This compiles the kernels.
    print_header("Panels and hubs", "`regretless blend`", "time", "peak memory", "target")
    for series_count, target in ((10_000, ""), (100_000, "60 s, 2 GB")):
        write_panel("panel.csv", series_count, 100)
        figures = measure_blend(f"panel.csv --target y --state {series_count}.state")
        print_row(f"{series_count:,} series of 100 rows, five models", *figures, target)
    write_panel("day.csv", 100_000, 1, first_day=100)
    print_row(
        "one more day of 100,000 series", *measure_blend("day.csv --state 100000.state"), "5 s"
    )
    write_hub(30)
    figures = measure_blend("hub.csv --truth truth.csv --out ensemble.csv")
    print_row("a hub season of 5.9 million rows", *figures, "10 s")


def compare_with_mapie(row_count=300, window=500):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(window + row_count, 1))
    targets = features[:, 0] + rng.normal(size=len(features))
    model = LinearRegression().fit(features, targets)
    forecasts = model.predict(features)
    peer = calibrate_mapie(model, features[:window], targets[:window])

    def run_peer():
        run_mapie(peer, features[window:], targets[window:])

    print_comparison_header("Intervals")
    for method in ("aci", "auto"):
        intervals = rg.Conformal(90, method, window=window)
        intervals.run(forecasts[:window], targets[:window])

        def run_single_rows(intervals=intervals):
            for forecast, target in zip(forecasts[window:].tolist(), targets[window:].tolist()):
                intervals.predict(forecast)
                intervals.update(target)

        own_time, peer_time = (
            elapsed / row_count for elapsed in measure_times(run_single_rows, run_peer)
        )
        print_comparison(
            f"`Conformal` by {method}, single rows", own_time, "MAPIE ACI", peer_time, 20
        )


def main():
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        measure_commands()
    compare_with_mapie()
