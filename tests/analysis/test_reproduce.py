"""The thesis's experiments give independently computed figures, and the page reports them."""

import csv
from functools import partial

import numpy as np
import pytest

import regretless as rg
from regretless.cli import main
from regretless.experiments import thesis
from regretless.experiments.findings import stack_by_label
from regretless.experiments.reproducing import load_experiments


def map_cases(function, cases):
    return [function(case) for case in cases]


def assert_figures(curves, expected, rounds=0):
    """A figure is a string that must match to its last digit, with an optional deviation."""
    for (label, curve), figure in zip(curves.items(), expected, strict=True):
        text, deviation = (figure, 0) if isinstance(figure, str) else figure
        runs = np.atleast_2d(curve)[:, rounds - 1]
        # The expected mean has a sampling error of its own.
        tolerance = 0.5 * 10.0 ** -len(text.partition(".")[2]) + 4 * deviation / np.sqrt(len(runs))
        assert abs(runs.mean() - float(text)) <= tolerance, label


@pytest.mark.slow
def test_portfolio():
    curves = stack_by_label(map_cases(thesis.run_portfolios, range(20)))
    assert_figures(curves, ["-0.0594", ("-0.018", 0.002), "0.0022", ("-0.002", 0.003)])
    market = rg.losses.LogWealth(rg.samples.nyse_relatives())
    for forecast, bound in zip(thesis.create_forecasts(0).values(), [65.0, 546, 68.6, 276]):
        learner = rg.OptMD(rg.Simplex(36), 16, geometry=rg.Entropy(stabilised=False))
        certificate = rg.run(learner, market, rg.losses.LogWealth(forecast)).certificate()
        assert certificate.forms["On this run"] == pytest.approx(
            bound, abs=0.05 if bound < 99 else 15
        )
    larger_steps = rg.run(rg.OptMD(rg.Simplex(36), 3), market, market)
    assert round(np.exp(-larger_steps.losses.sum()), 2) == 38.18


@pytest.mark.slow
def test_tracking():
    curves = stack_by_label(map_cases(partial(thesis.run_tracking, rounds=2000), range(200)))
    table = {
        100: [("-12.3", 2.0), ("0.8", 2.5), ("-0.4", 1.4), ("0.02", 0.1), ("12.1", 2.4)],
        500: [("-62.4", 4.6), ("-9.7", 3.8), ("-3.8", 1.6), ("0.06", 0.1), ("20.9", 2.8)],
        2000: [("-249.5", 9), ("-33.1", 4.3), ("-7.1", 1.5), ("0.07", 0.1), ("25.0", 3.1)],
    }
    for rounds, expected in table.items():
        assert_figures(curves, expected, rounds)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kappa", "rounds", "optimistic_regrets", "baselines"),
    [
        (
            1,
            100,
            ["28.03", ("43.8", 2.2), ("51.6", 2.4), "91.64", ("109.9", 0.9)],
            "90.88 87.52 106.40",
        ),
        (
            1,
            2500,
            ["704.33", ("2040", 10), ("2172", 7), "2465.15", ("2582", 1)],
            "2031.76 1912.57 2512.87",
        ),
        (
            1.1,
            100,
            ["7.57", ("10.8", 0.8), ("12.2", 0.9), "23.07", ("30.2", 0.8)],
            "22.97 23.22 30.41",
        ),
    ],
)
def test_against_ader(kappa, rounds, optimistic_regrets, baselines):
    assert_figures(
        thesis.compare_with_ader(map_cases, rounds, kappa), optimistic_regrets + baselines.split()
    )


@pytest.mark.slow
def test_against_a_constant_step():
    curves = thesis.compare_with_constant_step(map_cases, 2500)
    early = ["48.89", ("79.1", 2.1), ("85.8", 1.8), "99.05", ("100.3", 0.3), "100.27"]
    assert_figures(curves, early, 100)
    late = ["1227.43", ("2444", 4), ("2470", 2), "2502.79", ("2505.1", 0.3), "2505.12"]
    assert_figures(curves, late)


def test_ader_by_hand_and_past_its_horizon():
    draw = rg.environments.Alternating().draw()
    certificate = rg.run(rg.Ader(draw.domain, 100, 4), draw.losses).certificate(draw.comparator)
    # D = G = 4, W = 32, the path has length 40, and so k = 2.
    hedge = 32 * 200**0.5 * (1 + 2 * np.log(3)) / 4
    assert certificate.bound == pytest.approx(3 * (200 * (7 * 16 + 16 * 40)) ** 0.5 + hedge)
    longer = rg.run(rg.Ader(draw.domain, 50, 4), draw.losses)
    assert np.abs(longer.actions).max() <= 2 and not longer.certificate().applies


@pytest.mark.parametrize(
    "name",
    [
        name if name == "settling" else pytest.param(name, marks=pytest.mark.slow)
        for name in load_experiments()
    ],
)
def test_every_proved_claim_holds(name):
    experiment = load_experiments()[name]
    claims = experiment.function(map_cases).claims
    proved_claims = [claim for claim in claims if claim.basis == "proved"]
    assert proved_claims and all(claim.holds for claim in proved_claims)
    # Only claims quoted from the thesis may fail.
    if experiment.function.__module__ != thesis.__name__:
        assert [claim.text for claim in claims if not claim.holds] == []


def run_command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", *map(str, arguments)])
    return stop.value.code


def test_the_command_writes_a_figure_a_table_and_a_page(tmp_path, capsys):
    for workers in (1, 2):
        assert run_command("settling", "--out", tmp_path / f"{workers}", "--workers", workers) == 0
    first, second = (tmp_path / f"{workers}" / "settling.csv" for workers in (1, 2))
    assert first.read_bytes() == second.read_bytes()
    assert first.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    rows = csv.DictReader(first.read_text().splitlines())
    final_regrets = {row["series"]: float(row["mean"]) for row in rows}
    assert round(final_regrets["perfect"], 2) == 7.57
    page = first.with_name("index.html").read_text()
    assert "2 of 3 claims hold" in page and "previous 23.07, Ader 22.97" in page
    assert "fails: The previous loss" in capsys.readouterr().out


@pytest.mark.slow
def test_worker_processes_give_the_same_files(tmp_path):
    for workers in (1, 2):
        arguments = "--out", tmp_path / f"{workers}", "--workers", workers
        assert run_command("settling", "drift", *arguments) == 0
    for name in ("settling.csv", "drift.csv", "index.html"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_bad_arguments_exit_with_a_message(tmp_path, capsys):
    assert run_command("setling", "--out", tmp_path / "new") == 2
    assert "Did you mean 'settling'" in capsys.readouterr().err and not (tmp_path / "new").exists()
    (tmp_path / "file").write_text("kept")
    assert run_command("settling", "--out", tmp_path / "file") == 2
