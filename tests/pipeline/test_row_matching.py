"""The pipeline, through a fifth job that only records what it is given."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regretless as rg
from regretless import pipeline
from regretless.pipeline import digests
from regretless.pipeline.statistics import History, Totals
from regretless.pipeline.timing import Duration
from regretless.state import Stateful
from regretless.tables import limits, open_table

pytestmark = pytest.mark.usefixtures("interpreted")


@dataclass(frozen=True)
class RecorderConfig(pipeline.Config):
    pass


class Recording(Stateful):
    def __init__(self):
        self.learner, self.targets, self.hints = rg.OGD(rg.Reals(1), step=0.1), [], []


class RecorderTask(pipeline.Task):
    name, config_class, model_class = "recorder", RecorderConfig, Recording
    has_late_targets, measures_hints = True, False

    def create_model(self, config):
        return Recording()

    def resolve_columns(self, context, table):
        return pipeline.ColumnRoles(["y"], [n for n in table.data_columns() if n != "y"], ["y"])

    def encode_rows(self, context, batch):
        if batch.hints is not None:
            context.model.hints += np.nan_to_num(batch.hints[:, 0], nan=-1).tolist()
        return self.encode_targets(context, batch)

    def encode_targets(self, context, batch):
        targets = batch.chunk.numbers(["y"])[:, 0]
        context.model.targets += zip(batch.row_numbers[batch.has_target], targets[batch.has_target])
        yield pipeline.Rounds(context.model.learner, rg.losses.Squared(None, targets))

    def decode_outputs(self, context, rounds, tickets):
        return pipeline.BatchOutput({"y": rounds.losses.targets})

    def score_rows(self, context, rounds, tickets):
        return {"own": rounds.losses.targets}

    def build_summary(self, context):
        return pipeline.Summary({"rounds": context.state.scores.count("own")})


class Recorder(pipeline.Job):
    task = RecorderTask()


def create_table(count=12, has_dates=True):
    steps = np.arange(count)
    table = pd.DataFrame({"y": steps + 0.5, "x": steps / 7, "word": [f"w{t % 3}" for t in steps]})
    return (
        table.set_index(pd.date_range("2024-01-01", periods=count, name="date"))
        if has_dates
        else table
    )


def clear_targets(table, *indices):
    table = table.copy()
    table.iloc[list(indices), 0] = np.nan
    return table


def run_tables(*tables, **arguments):
    job = Recorder()
    for table in tables:
        job.run(table, **arguments)
    return job


ALL_TARGETS = [(t, t + 0.5) for t in range(12)]


@pytest.fixture(autouse=True, scope="module")
def small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "CHUNK_CELLS", 20)
        yield


def test_a_target_alone_cannot_make_a_new_row():
    with pytest.raises(rg.InputError, match="no column to predict from"):
        run_tables(create_table()[:5], create_table()[5:6][["y"]])


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(1, 12), st.integers(0, 3)), max_size=6))
def test_any_overlapping_calls_learn_each_row_once(calls):
    job = Recorder()
    for start, end, late in calls:
        part = create_table()[min(start, job.state.row_count, end - 1) : end]
        job.run(clear_targets(part, *range(max(len(part) - late, 0), len(part))))
    assert job.run(create_table()).rounds == 12
    assert sorted(job.state.model.targets) == ALL_TARGETS


def test_a_late_target_may_come_alone_and_twice():
    job = run_tables(clear_targets(create_table(), 0, 7))
    assert job.run(create_table().iloc[[0, 7]][["y"]]).late_rows == 2
    assert job.run(create_table().iloc[[0, 7]]).late_rows == 0
    assert sorted(job.state.model.targets) == ALL_TARGETS


def edit_cell(table, column, value):
    table = table.copy()
    table.iloc[3, table.columns.get_loc(column)] = value
    return table


@pytest.mark.parametrize("has_dates", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda table: edit_cell(table, "y", 3.5001),
        lambda table: edit_cell(table, "x", np.nan),
        lambda table: edit_cell(table, "word", "other"),
        lambda table: edit_cell(table, "x", 9.0).drop(columns="word"),
        lambda table: table.drop(table.index[3]),
        lambda table: table.drop(table.index[7]),
        lambda table: table.rename(columns={"x": "word", "word": "x"}),
    ],
)
def test_changed_history_is_refused_and_changes_nothing(change, has_dates):
    job = run_tables(create_table(8, has_dates))
    with pytest.raises(rg.StateError, match="history has changed"):
        job.run(change(create_table(12, has_dates)))
    job.run(create_table(12, has_dates))
    assert job.state.model.targets == ALL_TARGETS


def test_rows_cannot_be_inserted_in_the_past():
    table = create_table()
    for late in (table, table[3:4]):
        with pytest.raises(rg.StateError, match=r"2024-01-04.*this row is new"):
            run_tables(table.drop(table.index[3]), late)


def test_the_inputs_of_a_pending_row_may_not_change():
    with pytest.raises(rg.StateError, match="2024-01-04"):
        run_tables(clear_targets(create_table(4), 3), edit_cell(create_table(), "x", 9.0))


def test_rewriting_a_file_is_no_change():
    table = create_table()
    rewritten = table.assign(x=np.nextafter(table.x, 0), new=1.0)[["new", "word", "x", "y"]]
    assert (
        run_tables(table[:8], rewritten[::-1], table.drop(columns="x")).state.model.targets
        == ALL_TARGETS
    )


def test_without_keys_new_rows_need_append():
    table = create_table(has_dates=False)
    job = run_tables(table[:5], table[:8], table[:8], table[:3])
    with pytest.raises(rg.StateError, match="--append"):
        job.run(table[8:])
    job.run(clear_targets(table[8:10], 1), append=True)
    job.run(table[9:], append=True)
    job.run(table)
    assert job.state.model.targets == ALL_TARGETS


def test_repeated_labels_need_a_key_or_the_whole_file():
    table = create_table().set_index(pd.date_range("2024-01-01", periods=4, name="date").repeat(3))
    assert run_tables(table[:1], table[:7], table).state.model.targets == ALL_TARGETS
    with pytest.raises(rg.StateError, match="--key"):
        run_tables(table[:6], table[6:])
    job = run_tables(table[:7], key=["date", "word"])
    assert list(job.run(table[5:]).columns) == ["date", "word", "y"]
    assert job.state.model.targets == ALL_TARGETS
    with pytest.raises(rg.StateError, match="lacks the column 'word'"):
        job.run(table.drop(columns="word"))


def test_a_short_file_is_read_as_the_earlier_ones_were(tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text("date;y\n30/01/2024;0,5\n31/01/2024;1,5\n")
    second.write_text("date;y\n01/02/2024;1,250\n")
    result = run_tables(first).run(second)
    assert result.table.y.to_dict() == {pd.Timestamp("2024-02-01"): 1.25}


def test_hints_are_matched_by_label_or_else_by_position():
    hints = create_table(14)[["y"]].rename(columns={"y": "Y"}) * 2
    job = run_tables(create_table(), hint=hints.drop(hints.index[2])[::-1])
    assert job.state.model.hints[:4] == [1, 3, -1, 7] and job.state.next_hint == {"y": 25}
    job = run_tables(create_table(), hint=np.arange(13.0))
    assert job.state.model.hints == list(range(12)) and job.state.next_hint == {"y": 12}
    job.run(create_table(15), hint=[np.nan, 7, 8])
    assert job.state.model.hints[12:] == [12, 7, 8]


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        (np.zeros(9), "9 rows of hints for 12 rows"),
        (create_table().rename(columns={"y": "other"}), "none of the columns 'y'"),
        (create_table().shift(40, freq="D"), "No label"),
        (create_table().iloc[[0, 0, 1]], "Labels repeat"),
    ],
)
def test_hints_that_do_not_fit_are_refused(hints, message):
    with pytest.raises(rg.InputError, match=message):
        run_tables(create_table(), hint=hints)


@given(st.lists(st.integers(1, 4999), max_size=5, unique=True))
def test_running_figures_do_not_depend_on_the_chunks(boundaries):
    values = np.random.default_rng(0).normal(size=5000)

    def accumulate(boundaries):
        totals, history = Totals(), History()
        for numbers in np.split(np.arange(5000), sorted(boundaries)):
            history.add(numbers[0], numbers, ["a"], [totals.add({"a": values[numbers]})["a"]])
        return totals["a"], history.row_numbers.tolist(), history.values.tolist()

    total, numbers, kept = accumulate(boundaries)
    assert (total, numbers, kept) == accumulate([])
    assert total == pytest.approx(values.sum()) and len(numbers) < 802 and kept[-1] == [total]


def test_row_digests_have_the_values_of_release_0_1():
    table = open_table({"date": ["2024-01-31"], "id": ["a"], "x": [1.5]})
    assert digests.digest_keys(table, ["date", "id"], ["id"]).tolist() == [2139256395000474509]
    assert digests.digest_cells(table, table.read(), ["id", "x"]).tolist() == [
        [3405396810240292928, 4395899027457]
    ]


@given(st.integers(-(10**9), 3 * 10**9), st.sampled_from([("1mo", "M"), ("1w", "W"), ("1d", "D")]))
def test_calendar_periods_match_pandas(seconds, units):
    duration, time = Duration.parse(units[0]), pd.Timestamp(seconds, unit="s")
    start = duration.floor(np.array([seconds * 1e6]))
    assert pd.Timestamp(int(start[0]), unit="us") == time.to_period(units[1]).start_time
    moved = Duration.parse("1mo").add_to(np.array([seconds * 1e6]))
    assert pd.Timestamp(int(moved[0]), unit="us") == time + pd.DateOffset(months=1)


def test_a_format_1_state_accepts_its_repeated_autumn_hour():
    """Release 0.1 gave both passes through the hour one key, and matched rows by position."""
    times = [f"2024-10-27 {hour:02}:00" for hour in (0, 1, 2, 2, 3, 4, 5)]
    table = pd.DataFrame({"time": times, "a": np.arange(7) * 1.5, "y": np.arange(7) * 1.4})
    job = rg.blend(table[:5], "y", method="uniform").job
    index = job.state.row_index
    index.keys[3], index.has_distinct_keys = index.keys[2], False
    assert job.run(table).rounds == 7


def test_a_state_labelled_index_continues_on_an_unnamed_date_index(tmp_path):
    """Release 0.1 gave that label to the unnamed index of a Parquet file."""
    dates = pd.date_range("2024-01-01", periods=4)
    frame = pd.DataFrame({"a": [1.0, 5, 2, 7], "b": [2.0, 4, 4, 5], "y": [1.0, 4, 3, 6]}, dates)
    job = rg.Blend("y", method="mlpol")
    job.run(frame[:3].rename_axis("index"))
    frame.to_parquet(path := tmp_path / "forecasts.parquet")
    result = job.run(path)
    assert (result.new_rows, result.rounds) == (1, 4)
