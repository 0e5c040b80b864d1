"""The table jobs from Python, beside universal-portfolios, Vowpal Wabbit, river and MAPIE."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import vowpalwabbit
from river import linear_model
from sklearn.linear_model import LinearRegression
from universal import algos

import regretless as rg
from benchmarks.inputs import (
    VOWPAL_WABBIT_OPTIONS,
    create_job_run,
    format_vowpal_wabbit_lines,
    generate_job_inputs,
    generate_labelled_rows,
)
from benchmarks.interval_peer import calibrate_mapie, run_mapie
from benchmarks.timing import (
    format_duration,
    generate_matrix,
    measure_time,
    measure_times,
    print_comparison,
    print_comparison_header,
    print_duration,
    print_header,
    print_row,
    time_one_call,
)

# Each method, its peer, and the target speed-up.
PORTFOLIO_PEERS = (
    ("eg", algos.EG, 200),
    ("ons", algos.ONS, 50),
    ("olmar", algos.OLMAR, 50),
    ("pamr", algos.PAMR, 50),
    ("universal", algos.UP, 2),
)
SINGLE_ROW_TARGET_SECONDS = 20e-6


def compare_portfolios(day_count):
    relatives = rg.samples.nyse_relatives()[:day_count]
    prices = pd.DataFrame(np.vstack([np.ones(relatives.shape[1]), relatives]).cumprod(axis=0))
    for method, peer_class, target_ratio in PORTFOLIO_PEERS:
        own_time = measure_time(partial(rg.portfolio, relatives, method, input="relatives"), 0.5)
        # The peer takes seconds and compiles nothing, so one call suffices.
        peer_time = time_one_call(partial(peer_class().run, prices))[1]
        times = own_time / len(relatives), "universal-portfolios", peer_time / len(relatives)
        print_comparison(f"`portfolio` by {method}", *times, target_ratio)


def compare_batch_classifiers(dim, row_count):
    features, labels = generate_labelled_rows(row_count, dim)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "rows.vw")
        path.write_text("\n".join(format_vowpal_wabbit_lines(features, labels)))
        own_time, peer_time = measure_times(
            partial(rg.learn, features, labels, method="linear"),
            lambda: vowpalwabbit.Workspace(f"{VOWPAL_WABBIT_OPTIONS} --data {path}").finish(),
            total_seconds=3,
        )
    workload = f"linear `learn`, batch, d={dim:,}"
    print_comparison(workload, own_time / row_count, "Vowpal Wabbit", peer_time / row_count)


def compare_single_row_classifiers(dim, row_count):
    features, labels = generate_labelled_rows(row_count, dim)
    lines = format_vowpal_wabbit_lines(features, labels)
    rows = pd.DataFrame(features).add_prefix("x").to_dict("records")
    examples = list(zip(rows, (labels > 0).tolist()))
    job = rg.Learn(classes=[False, True], method="linear")
    model = linear_model.LogisticRegression()
    workspace = vowpalwabbit.Workspace(VOWPAL_WABBIT_OPTIONS)

    def run_river():
        for row, label in examples:
            model.predict_proba_one(row)
            model.learn_one(row, label)

    def run_vowpal_wabbit():
        for text in lines:
            workspace.learn(text)  # This call also predicts.

    own_time, *peer_times = measure_times(
        partial(run_single_rows, job, examples), run_river, run_vowpal_wabbit
    )
    peer_time, peer = min(zip(peer_times, ("river", "Vowpal Wabbit")))
    workload = f"linear `learn`, single rows, d={dim:,}"
    print_comparison(workload, own_time / row_count, peer, peer_time / row_count)


def compare_intervals(row_count, calibration_count=200):
    """Time adaptive 90% intervals around one model's forecasts, updated after every row."""
    features, targets = generate_job_inputs(calibration_count + row_count, 3)["blend"]
    model = LinearRegression().fit(features[:calibration_count], targets[:calibration_count])
    rows, outcomes = features[calibration_count:], targets[calibration_count:]

    def run_peer():
        peer = calibrate_mapie(model, features[:calibration_count], targets[:calibration_count])
        run_mapie(peer, rows, outcomes)

    own_time, peer_time = measure_times(
        lambda: rg.blend(model.predict(rows)[:, None], outcomes, level=90), run_peer
    )
    workload = f"`blend --level 90`, batch of {row_count:,} rows"
    print_comparison(workload, own_time / row_count, "MAPIE's ACI", peer_time / row_count)


def run_single_rows(job, examples):
    for row, outcome in examples:
        job.predict(row)
        job.update(outcome)


def measure_single_row_time(job_name, inputs, max_row_count):
    """Return the time per row of `predict` and `update`, including the final scoring."""
    rows, *targets = (values[:max_row_count] for values in inputs)
    examples = list(zip(rows, targets[0].tolist()) if targets else ((None, row) for row in rows))
    columns = [f"x{index}" for index in range(rows.shape[1])]
    options = {"learn": {"task": "regression"}, "track": {"columns": columns}}.get(job_name, {})

    def run_job():
        job = getattr(rg, job_name.capitalize())(**options)
        if job_name == "portfolio":
            job.update(rows[0])  # It names the assets.
        run_single_rows(job, examples)
        job.flush_rows()

    return measure_time(run_job, 2) / len(examples)


def measure_hinted_portfolio_row_time(dim, row_count=2000):
    (prices,) = generate_job_inputs(row_count, dim)["portfolio"]
    forecasts = prices * (1 + 0.03 * generate_matrix(row_count, dim, seed=2))

    def run_job():
        job = rg.Portfolio()
        job.update(prices[0])
        for row, forecast in zip(prices[1:], forecasts[1:]):
            job.predict(hint=forecast)
            job.update(row)
        job.flush_rows()

    return measure_time(run_job, 2) / row_count


def measure_default_methods(cell_count):
    title = "Each job's default method from Python, time per row"
    print_header(title, "job", "columns", "batch", "single rows")
    single_row_times = {}
    for dim in (2, 10, 100, 1000):
        row_count = max(cell_count // max(dim, 8), 20)
        for name, inputs in generate_job_inputs(row_count, dim).items():
            batch_time = measure_time(create_job_run(name, inputs)) / row_count
            single_row_times[name, dim] = measure_single_row_time(name, inputs, 2000)
            times = map(format_duration, (batch_time, single_row_times[name, dim]))
            print_row(f"`{name}`", f"{dim:,}", *times)
    print_header("One row by `predict` and `update`", "workload", "time", "target")
    for name, dim in (("portfolio", 10), ("track", 2)):
        workload = f"`{name}`, {dim} columns"
        print_duration(workload, single_row_times[name, dim], SINGLE_ROW_TARGET_SECONDS)
    hinted_time = measure_hinted_portfolio_row_time(10)
    print_duration("`portfolio`, 10 columns, with hints", hinted_time, SINGLE_ROW_TARGET_SECONDS)


def main(scale=1.0):
    print_comparison_header("Jobs from Python, time per row")
    compare_portfolios(int(6000 * scale))
    for dim, batch_row_count, single_row_count in ((10, 300_000, 20_000), (1000, 5000, 300)):
        compare_batch_classifiers(dim, int(batch_row_count * scale))
        compare_single_row_classifiers(dim, int(single_row_count * scale))
    compare_intervals(int(2000 * scale))
    measure_default_methods(int(400_000 * scale))
