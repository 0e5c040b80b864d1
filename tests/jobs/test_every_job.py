"""What daily use promises, for each of the four jobs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from markets import run_cli

import regretless as rg

JOBS = {
    "portfolio": (rg.portfolio, {"fee": 0.001, "cash": True, "hint": "previous"}),
    "blend": (rg.blend, {"target": "a", "delay": 2}),
    "learn": (rg.learn, {"target": "a", "method": "linear"}),
    "track": (rg.track, {"columns": ["a", "b"]}),
}
TABLE = pd.DataFrame(
    {name: np.round(50 + 5 * np.sin(np.arange(40) / k + k), 2) for k, name in enumerate("abc", 2)},
    pd.date_range("2024-01-01", periods=40, name="date"),
)
pytestmark = [pytest.mark.usefixtures("interpreted"), pytest.mark.parametrize("name", JOBS)]


def test_any_split_into_calls_gives_the_result_of_one_call(name, tmp_path):
    (job, options), state = JOBS[name], tmp_path / "state"
    expected = job(TABLE, **options)
    calls = [TABLE[:9], TABLE[9:20], TABLE[9:20], TABLE[15:30][::-1], TABLE[["c", "b", "a"]]]
    steps = [job(TABLE[:3], state=state, **options), *(job(rows, state=state) for rows in calls)]
    assert (steps[-1].figures, steps[-1].baselines) == (expected.figures, expected.baselines)
    assert pd.concat([step.table for step in steps if step.new_rows]).equals(expected.table)


def test_a_target_that_arrives_next_day_counts_once(name):
    job, options = JOBS[name]
    early = TABLE[:20].copy()
    early.loc[early.index[-1], {"portfolio": [*"abc"], "track": [*"ab"]}.get(name, "a")] = None
    result, expected = job(early, **options).job.run(TABLE), job(TABLE, **options)
    figure = "wealth" if name == "portfolio" else "rmse"
    assert (result.rounds, result[figure]) == (expected.rounds, pytest.approx(expected[figure]))


def test_changed_history_leaves_the_file_as_it_was(name, tmp_path):
    (job, options), state = JOBS[name], tmp_path / "state"
    job(TABLE[:9], state=state, **options)
    saved, changed = state.read_bytes(), TABLE.copy()
    changed.iloc[4, 1] += 0.01
    with pytest.raises(rg.StateError, match="2024-01-05"):
        job(changed, state=state, **{"revisions": "error"} if name == "track" else {})
    assert state.read_bytes() == saved


@pytest.mark.parametrize(("file", "read"), [("o.csv", pd.read_csv), ("o.parquet", pl.read_parquet)])
def test_an_output_grows_with_the_state(name, file, read, tmp_path):
    (job, options), state, out = JOBS[name], tmp_path / "state", tmp_path / file
    job(TABLE[:20], out=out, **options)
    expected = read(out)
    out.unlink()
    job(TABLE[:9], state=state, out=out, **options)
    saved = state.read_bytes()
    job(TABLE[:12], state=state, out=out)
    state.write_bytes(saved)  # As if killed between writing the output and the state.
    for rows in (TABLE[9:15], TABLE[:15], TABLE[:20]):
        job(rows, state=state, out=out)
    assert read(out).equals(expected)


def test_no_call_with_a_state_drops_rows_from_an_output(name, tmp_path):
    (job, options), state, log = JOBS[name], tmp_path / "state", tmp_path / "log.csv"
    (tmp_path / "backup").mkdir()
    job(TABLE[:9], state=state, out=log, **options)
    first_count = len(pd.read_csv(log))
    job(TABLE[:12], state=state, out=tmp_path / "backup/log.csv")
    job(TABLE[:15], state=state, out=log)
    log = log.rename(tmp_path / "renamed.csv")
    log.write_text(log.read_text() + log.read_text().splitlines()[1] + "\n")
    job(TABLE[:20], state=state, out=log)
    assert len(pd.read_csv(log)) == first_count + 3 + 1 + 5
    assert len(pd.read_csv(tmp_path / "backup/log.csv")) == 3


def test_a_stale_object_cannot_erase_the_rows_of_another_run(name, tmp_path):
    (job, options), state = JOBS[name], tmp_path / "state"
    job(TABLE[:9], state=state, **options)
    stale = rg.load(state)
    stale.run(TABLE[:12])
    stale.save(state)
    job(TABLE[:20], state=state)
    stale.save(tmp_path / "backup")
    with pytest.raises(rg.StateError, match="has advanced since this job was loaded"):
        stale.save(state)
    assert job(TABLE[:20], state=state).new_rows == 0


def test_predict_gives_the_next_output_row_and_changes_nothing(name, capsys, tmp_path):
    (job, options), state, path = JOBS[name], tmp_path / "state", tmp_path / "new.csv"
    job(TABLE[:20], state=state, **options)
    saved, targets = state.read_bytes(), {"portfolio": [], "track": ["a", "b"]}.get(name, ["a"])
    TABLE[20:21].drop(columns=targets).to_csv(path)
    printed = run_cli(capsys, "predict", path, "--state", state, "--json")[1]["predictions"]
    column = "prediction" if "prediction" in printed else "a"
    assert printed[column] == pytest.approx([job(TABLE[:21], **options).columns[column][-1]])
    assert run_cli(capsys, "inspect", state, "--json")[1]["rows"] == 20
    assert "Settings" in run_cli(capsys, "inspect", state)[1]
    assert state.read_bytes() == saved


def test_a_header_may_change_its_letter_case(name):
    job, options = JOBS[name]
    upper_case = TABLE.rename(columns=str.upper).rename_axis("DATE")
    later, expected = job(TABLE[:9], **options).job.run(upper_case), job(TABLE, **options)
    assert (later.figures, later.baselines) == (expected.figures, expected.baselines)


def test_a_holiday_counts_the_same_when_it_comes_alone(name):
    job, options = JOBS[name]
    rows = TABLE[:20].copy()
    rows.iloc[9] = None
    daily = job(rows[:9], **options).job
    daily.run(rows[9:10])
    daily.run(rows[10:15])
    assert daily.run(rows).figures == job(rows, **options).figures


def test_dates_filled_in_ahead_do_not_block_a_state(name):
    job, options = JOBS[name]
    ahead = TABLE[:20].copy()
    ahead.iloc[17:] = None
    first = job(ahead, **options)
    assert first.new_rows == (20 if name == "track" else 17)
    ahead.iloc[17] = TABLE.iloc[17]
    first.job.run(ahead)
    first.job.run(TABLE[18:19])
    result, expected = first.job.run(TABLE), job(TABLE, **options)
    assert result.rounds == expected.rounds
    if name == "track":  # Its rows ahead were forecast at once, before the points between arrived.
        errors = (pd.concat([first.table, result.table]) - TABLE)[["a", "b"]][1:]
        assert result.rmse == pytest.approx((errors**2).sum(axis=1).mean() ** 0.5)
    else:
        assert result.figures == expected.figures
