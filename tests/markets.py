"""Synthetic prices and a command-line runner, for the tests of the table jobs."""

import json

import numpy as np
import pandas as pd
import pytest

from regretless.cli import main


def generate_prices(rows=60, names="zam", seed=0):
    """Return geometric random walks on business days."""
    steps = np.random.default_rng(seed).normal(0, 0.03, (rows, len(names)))
    dates = pd.bdate_range("2024-01-01", periods=rows, name="date")
    return pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), dates, list(names))


def get_weights(result):
    return result.table.drop(columns="wealth").to_numpy()


def run_cli(capsys, *arguments):
    """Run the program in this process. Return its exit status, and its output or its error."""
    with pytest.raises(SystemExit) as exit_info:
        main(list(map(str, arguments)))
    captured = capsys.readouterr()
    if exit_info.value.code:
        return exit_info.value.code, captured.err
    return 0, json.loads(captured.out) if "--json" in arguments else captured.out
