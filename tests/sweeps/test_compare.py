import json
import sqlite3

import numpy as np
import pytest
from scipy import stats

import regretless as rg
from regretless.cli import main

LEARNERS = {"OGD": {"step": [0.01, 0.1]}, "slow": lambda domain: rg.OGD(domain, 0.001)}
ENVIRONMENTS = {"drifting-regression": {"rounds": 200, "noise": [0.0, 0.5]}}
SPEC = """
seeds = 3
[learners.ogd]
step = [0.01, 0.1]
[environments."$a_$"]
environment = "drifting-regression"
rounds = 200
"""


def test_rows_match_individual_runs():
    sweep = rg.compare(LEARNERS, ENVIRONMENTS, seeds=[3, 5, 8])
    frame = sweep.to_frame()
    assert len(frame) == 18
    for row in frame.itertuples():
        noise = row.environment_noise
        draw = rg.environments.DriftingRegression(rounds=200, noise=noise).draw(row.seed)
        learner = rg.OGD(draw.domain, 0.001 if row.learner == "slow" else row.learner_step)
        assert row.regret == pytest.approx(rg.run(learner, draw.losses).regret(draw.comparator))
    first = frame.regret[:3]
    interval = stats.t.interval(0.95, 2, first.mean(), stats.sem(first))
    assert (sweep.summary["low"][0], sweep.summary["high"][0]) == pytest.approx(interval)
    assert [len(ax.lines) for ax in sweep.plot()] == [3, 3]


def test_plot_of_one_environment_returns_a_list():
    sweep = rg.compare(LEARNERS, {"drifting-regression": {"rounds": 200}}, 2)
    assert [axes.get_title() for axes in sweep.plot()] == ["drifting-regression"]


def test_results_do_not_depend_on_worker_count():
    one, three = (rg.compare(LEARNERS, ENVIRONMENTS, 4, workers=n) for n in (1, 3))
    assert one.table["regret"] == three.table["regret"]


def test_interrupted_sweep_resumes(tmp_path):
    def interrupt(done, total):
        if done >= 9:
            raise KeyboardInterrupt

    journal = tmp_path / "journal"
    with pytest.raises(KeyboardInterrupt):
        rg.compare(LEARNERS, ENVIRONMENTS, 4, workers=1, resume=journal, progress=interrupt)
    resumed = rg.compare(LEARNERS, ENVIRONMENTS, 4, resume=journal)
    assert resumed.reused == 9
    assert resumed.table["regret"] == rg.compare(LEARNERS, ENVIRONMENTS, 4).table["regret"]
    edited = LEARNERS | {"slow": lambda domain: rg.OGD(domain, 0.002)}
    assert rg.compare(edited, ENVIRONMENTS, 5, resume=journal).reused == 16


def test_foreign_file_is_not_modified(tmp_path):
    (text := tmp_path / "notes").write_text("not a database, " * 20)
    sqlite3.connect(database := tmp_path / "foreign").execute(
        "CREATE TABLE runs (a)"
    ).connection.close()
    for path in (text, database):
        before = path.read_bytes()
        with pytest.raises(rg.StateError):
            rg.compare(["OGD"], ENVIRONMENTS, 1, resume=path)
        assert path.read_bytes() == before


class TestInterpreted:
    def test_constants_hints_and_step_rules_are_filled_in(self, interpreted):
        learners = {
            "Ader": {},
            "OptDMD": {"hints": ["none", {"name": "noisy", "scale": 0.5}]},
            "OGD": {"step": {"name": "inverse-time", "convexity": 2}},
        }
        environment = rg.environments.Alternating(rounds=20)
        draw = environment.draw(7)
        results = [
            rg.run(rg.Ader(draw.domain, 20, environment.lipschitz), draw.losses),
            rg.run(rg.OptDMD(draw.domain, environment.smoothness), draw.losses),
            rg.run(
                rg.OptDMD(draw.domain, environment.smoothness), draw.losses, rg.hints.Noisy(0.5, 7)
            ),
            rg.run(rg.OGD(draw.domain, rg.steps.InverseTime(2)), draw.losses),
        ]
        expected = [result.regret(draw.comparator) for result in results]
        assert rg.compare(learners, environment, [7]).table["regret"] == pytest.approx(expected)

    def test_divergence_is_reported(self, interpreted):
        fixed = rg.environments.Draw(rg.Reals(1), rg.losses.Quadratic(np.ones((99, 1))), np.ones(1))
        sweep = rg.compare({"OGD": {"step": [1.0, 100.0]}}, {"ones": fixed}, 2)
        assert sweep.summary["regret"][0] == 0.5 and sweep.summary["failed"] == [0, 2]
        assert "2 diverged" in repr(sweep)


@pytest.mark.parametrize(
    ("learners", "message"),
    [
        (["OptMDD"], "Did you mean"),
        ({"OGD": {"stepp": 1}}, "Did you mean 'step'"),
        ({"OGD": {"step": [1, -1]}}, "step=-1 on .* must be positive"),
        ({"OGD": {"hints": "previus"}}, "Did you mean 'Previous'"),
        ({"OGD": {"step": []}}, "0 points"),
        ([rg.OGD(rg.Ball(10))], "needs a new learner"),
        (["Ader"], "lipschitz"),
    ],
)
def test_invalid_setting_is_rejected_before_any_run(learners, message):
    with pytest.raises(rg.InputError, match=message):
        rg.compare(learners, ENVIRONMENTS)


def test_command_writes_outputs_and_resumes(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "steps.toml").write_text(SPEC)
    for options in ([], ["--json"]):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main(["compare", "steps.toml", *options])
    printed = json.loads(capsys.readouterr().out)
    assert printed["reused"] == printed["runs"] == 6
    expected = rg.compare(LEARNERS, {"drifting-regression": {"rounds": 200}}, 3).summary["regret"]
    assert [row["regret"] for row in printed["summary"]] == expected[:2]
    assert len((tmp_path / "steps-results/runs.csv").read_text().splitlines()) == 7
    assert (tmp_path / "steps-results/regret.png").stat().st_size > 10_000


@pytest.mark.parametrize("text", ["seeds = [", "seed = 3", "[learners.OGD]", SPEC + "dim = 'x'"])
def test_invalid_spec_exits_with_an_error(tmp_path, capsys, text):
    (spec := tmp_path / "spec.toml").write_text(text)
    with pytest.raises(SystemExit, match="2"):
        main(["compare", str(spec), "--out", str(tmp_path / "out")])
    assert capsys.readouterr().err.startswith("Error: ")
