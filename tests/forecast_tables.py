"""Synthetic tables of forecasts: one series, a panel, and a forecast hub."""

from statistics import NormalDist

import numpy as np
import pandas as pd

LEVELS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def generate_forecasts(row_count=200, seed=0):
    """Return three experts of differing noise and bias, and their targets."""
    rng = np.random.default_rng(seed)
    targets = 100 + 20 * np.sin(np.arange(row_count) / 7) + 5 * rng.normal(size=row_count)
    return targets[:, None] + rng.normal(size=(row_count, 3)) * [1, 2, 4] + [0, 2, -1], targets


def generate_panel(series_count=3, origin_count=8, horizon_count=2, seed=0):
    """Return cross-validation output as statsforecast writes it, with series of unlike scales."""
    rng = np.random.default_rng(seed)
    grid = np.meshgrid(*map(np.arange, (series_count, origin_count, horizon_count)), indexing="ij")
    series, origins, horizons = (axis.ravel() for axis in grid)
    scales = 10.0 ** (series % 3)
    paths = 20 + rng.normal(size=(series_count, origin_count + horizon_count))
    targets = scales * paths[series, origins + horizons]
    start = pd.Timestamp("2024-03-01")
    columns = {
        "unique_id": [f"s{index}" for index in series],
        "ds": start + pd.to_timedelta(origins + horizons + 1, "D"),
        "cutoff": start + pd.to_timedelta(origins, "D"),
        "y": targets,
    }
    for name, noise in {"good": 0.3, "fair": 1.0, "poor": 2.0}.items():
        columns[name] = targets + scales * noise * rng.normal(size=len(series))
    return pd.DataFrame(columns)


def generate_hub(week_count=6, locations=("06", "US"), seed=0):
    """Return forecasts in the hubverse layout, and their truth table."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2024-11-02", periods=week_count + 1, freq="7D")
    truth = pd.MultiIndex.from_product([dates, locations], names=["date", "location"]).to_frame(
        False
    )
    truth["observation"] = rng.integers(80, 120, len(truth)).astype(float)
    observed = truth.set_index(["date", "location"]).observation
    scores = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
    rows = []
    for model, noise in {"team-a": 3, "team-b": 10, "team-c": 20}.items():
        for week, location, horizon in np.ndindex(week_count, len(locations), 2):
            end_date, code = dates[week + horizon], locations[location]
            centre = observed[end_date, code] + noise * rng.normal()
            task = model, dates[week], "admissions", horizon, code, end_date, "quantile"
            rows += [(*task, *pair) for pair in zip(LEVELS, centre + noise * scores)]
    names = "model_id reference_date target horizon location target_end_date output_type"
    return pd.DataFrame(rows, columns=[*names.split(), "output_type_id", "value"]), truth


def withhold_targets(panel, origin):
    """Return the rows that exist at an origin, without the targets that are not yet known."""
    known = panel[panel.cutoff <= origin]
    return known.assign(y=known.y.where(known.ds <= origin))
