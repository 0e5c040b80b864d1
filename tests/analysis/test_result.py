"""The methods of a result, against hand calculations."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest

import regretless as rg
from regretless import losses
from regretless.analysis import runs

matplotlib.use("agg")
pytestmark = pytest.mark.usefixtures("interpreted")

CENTERS = np.array([[2.0], [0.0], [4.0]])


def run_example(centers=CENTERS, **options):
    """Play 0, 1, 0.5, and lose 2, 0.5, 6.125."""
    return rg.run(rg.OGD(rg.Reals(1), 0.5), losses.Quadratic(centers), **options)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.mark.parametrize("keep_actions", [True, False])
def test_regret_by_hand(keep_actions):
    result = run_example(keep_actions=keep_actions)
    assert type(result.regret()) is float
    assert result.regret() == pytest.approx(8.625 - 4)
    assert result.regret_curve() == pytest.approx([2, 0.5, 4.625])
    assert result.regret([0]) == result.regret(0) == 8.625 - 10
    assert result.regret("minimisers") == result.regret(CENTERS.ravel()) == 8.625
    assert result.regret(result.best_path(switches=1)) == pytest.approx(8.625 - 1)
    assert result.certificate().regret == result.regret()


@pytest.mark.parametrize(
    ("comparator", "cause"), [([0, 0], "shape"), ([np.nan], "NaN"), ("minimum", "minimisers")]
)
def test_a_bad_comparator_is_rejected(comparator, cause):
    with pytest.raises(rg.InputError, match=cause):
        run_example().regret(comparator)


def test_a_run_of_no_rounds():
    result = run_example(np.zeros((0, 1)))
    assert result.regret() == 0 and not result.certificate().applies


def test_the_arrays_of_a_short_run_may_be_reused():
    centers = CENTERS.copy()
    result = run_example(centers)
    centers[:] = 0
    assert result.regret() == pytest.approx(4.625)


@pytest.mark.parametrize("keep_actions", [True, False])
def test_a_change_to_a_long_run_is_detected(keep_actions, monkeypatch):
    monkeypatch.setattr(runs, "MAX_COPIED_SIZE", 0)
    centers = CENTERS.copy()
    result = run_example(centers, keep_actions=keep_actions)
    assert result.regret([0]) == 8.625 - 10
    centers[1] = 9
    with pytest.raises(rg.InputError, match="changed"):
        result.regret([0])
    assert "changed" in result.certificate([0]).reason


def test_functions_that_cannot_be_replayed_are_declined():
    rng = np.random.default_rng(0)
    result = rg.run(rg.OGD(rg.Ball(1)), [lambda x: (rng.normal(), [1.0])] * 5)
    assert "answers differently" in result.certificate([0]).reason
    with pytest.raises(rg.InputError, match="answers differently"):
        result.regret()


def test_measures_by_hand():
    # Each action is 0.5 above its anchor.
    learner = rg.MirrorDescent(rg.Reals(1), 0.5, dynamics=[[2 / 3]])
    result = rg.run(learner, losses.Quadratic(CENTERS), -np.ones((3, 1)))
    anchors = np.array([0, 0.5, 0])
    assert result.actions.ravel() == pytest.approx(anchors + 0.5)
    measures = result.measures(CENTERS)
    assert measures.hint_error == pytest.approx(0.5**2 + 2**2 + 2.5**2)
    assert measures.anchor_error == pytest.approx(1 + 1.5**2 + 3**2)
    assert measures.sigma == pytest.approx(3)
    assert (measures.path_length, measures.gradient_variation) == (6, 20)
    assert measures.model_error == pytest.approx(4 / 3 + 4)
    assert run_example().measures().hint_error == 2 * 8.625


def test_the_value_of_hints():
    value = run_example(hints=rg.hints.Perfect()).hint_value()
    assert value.loss_without == 8.625
    assert value.saved == pytest.approx(value.saved_so_far[-1]) and value.saved > 4
    assert run_example().hint_value().saved == 0


def test_trust_goes_to_the_better_source():
    stream = losses.Quadratic(np.random.default_rng(0).normal(size=(60, 2)))
    value = rg.run(
        rg.OptMD(rg.Ball(2)), stream, {"wrong": -1 * stream, "right": stream}
    ).hint_value()
    assert value.trust["right"].shape == (60,)
    assert value.trust["right"][-1] > 0.9 > 0.1 > value.trust["wrong"][-1]
    assert value.saved > 0 and "right" in repr(value)


def test_frames_repr_and_pickle():
    result = run_example()
    frame = result.to_frame()
    assert isinstance(frame, pd.DataFrame) and list(frame) == ["round", "loss", "regret", "x0"]
    assert frame["regret"].tolist() == pytest.approx([2, 0.5, 4.625])
    assert result.to_frame(like=pl.DataFrame())["x0"].to_list() == [0, 1, 0.5]
    assert repr(result) == "Result(OGD on Reals(1), 3 rounds, loss=8.625, regret=4.625)"
    assert pickle.loads(pickle.dumps(result)).regret([0]) == result.regret([0])


def test_plots_show_the_regret_and_literal_names():
    ax = run_example().plot()
    assert ax.lines[0].get_ydata() == pytest.approx([2, 0.5, 4.625])
    assert run_example(2 * CENTERS).plot(ax=ax, label="twice") is ax
    assert ax.lines[0].get_color() != ax.lines[1].get_color()

    ax = rg.plot_comparison({"$a_$": [run_example(), run_example(3 * CENTERS)], "_b": [1, 2, 3]})
    ax.figure.canvas.draw()
    assert ax.lines[0].get_ydata() == pytest.approx([10, 2.5, 23.125])
    assert len(ax.collections) == 1 and len(ax.get_legend().get_texts()) == 2
    with pytest.raises(rg.InputError, match="same number of rounds"):
        rg.plot_comparison({"a": [run_example(), run_example(CENTERS[:2])]})
