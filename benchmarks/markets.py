"""Anticor, CORN, CWMR and RMR beside universal-portfolios, and the profit from return signals."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import regretless as rg
from benchmarks.timing import (
    measure_times,
    print_comparison,
    print_comparison_header,
    print_header,
    print_row,
)

FEE, MAX_WEIGHT, SEED_COUNT = 0.0005, 0.2, 30
DATA_FILES = {"DJIA": "djia_relatives.csv", "S&P 500": "sp500_relatives.csv"}


def run_peer(create_peer, prices):
    return create_peer().run(prices).total_wealth


def compare_speed(max_day_count=6000):
    """Time each method on NYSE(O), or on its first days where the peer is too slow."""
    from universal import algos

    print_comparison_header("Portfolio methods, per day")
    # The peer runs one window. anticor-1 runs all from 2 to 30, and corn all from 1 to 5.
    for method, create_peer, window_count, day_limit in (
        ("cwmr", algos.CWMR, 1, 6000),
        ("rmr", algos.RMR, 1, 6000),
        ("anticor-1", partial(algos.Anticor, c_version=False), 29, 2000),
        ("corn", algos.CORN, 5, 300),
    ):
        relatives = rg.samples.nyse_relatives()[: min(day_limit, max_day_count)]
        day_count = len(relatives)
        prices = pd.DataFrame(np.vstack([np.ones(relatives.shape[1]), relatives]).cumprod(axis=0))
        run_own = partial(rg.portfolio, relatives, method, input="relatives")
        own_time, peer_time = measure_times(run_own, partial(run_peer, create_peer, prices))
        times = own_time / day_count, "universal-portfolios", peer_time / day_count
        print_comparison(f"`portfolio` by {method}, {day_count:,} days", *times, 50)
        if window_count > 1:
            print_comparison("the same, per window", times[0] / window_count, *times[1:], 50)


def generate_signal(relatives, correlation, seed):
    """Return scores with this correlation to the returns in excess of each row's mean."""
    excess = relatives - relatives.mean(axis=1, keepdims=True)
    noise = np.random.default_rng(seed).normal(0, excess.std(), excess.shape)
    return correlation * excess + np.sqrt(1 - correlation**2) * noise


def compute_top_five_log_wealth(relatives, signal):
    weights = np.zeros_like(relatives)
    np.put_along_axis(weights, np.argsort(-signal)[:, :5], 0.2, axis=1)
    growths = (weights * relatives).sum(axis=1)
    drifted = np.vstack([0 * weights[:1], (weights * relatives / growths[:, None])[:-1]])
    return np.log(growths * (1 - FEE * np.abs(weights - drifted).sum(axis=1))).sum()


def measure_signal_profit(name, relatives):
    """Print the share of the top-five rule's excess log-wealth, and the cost of random hints."""
    run = partial(rg.portfolio, relatives, input="relatives", fee=FEE, max_weight=MAX_WEIGHT)
    uniform, unhinted, cells = run("uniform").log_wealth, run().log_wealth, []
    for correlation in (0.1, 0.2, 0.0):
        signals = [generate_signal(relatives, correlation, seed) for seed in range(SEED_COUNT)]
        own = np.array([run(hint=signal).log_wealth for signal in signals])
        if correlation:
            top_five = np.array([compute_top_five_log_wealth(relatives, s) for s in signals])
            least = ((own - uniform) / (top_five - uniform)).min()
            cells.append(
                f"{(own.mean() - uniform) / (top_five.mean() - uniform):.2f} ({least:.2f})"
            )
        else:
            cells.append(f"{unhinted - own.mean():.3f} ({unhinted - own.min():.3f})")
    print_row(name, *cells)


def compare_signal_profit():
    columns = "correlation 0.1", "correlation 0.2", "cost of random hints"
    print_header(f"Signals: mean of {SEED_COUNT} seeds (worst seed)", "data", *columns)
    directory = os.environ.get("REGRETLESS_DATA")
    for name, file_name in DATA_FILES.items() if directory else ():
        measure_signal_profit(name, pd.read_csv(Path(directory, "portfolio", file_name)).to_numpy())
    measure_signal_profit("NYSE(O)", rg.samples.nyse_relatives())


def main():
    compare_speed()
    compare_signal_profit()
