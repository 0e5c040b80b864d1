"""The round protocol, compiled: input types, errors, memory and state files."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import regretless as rg
from regretless.losses import Linear, LogWealth

GRADIENTS = np.random.default_rng(0).integers(-3, 4, (40, 3))


def create_learner():
    return rg.OGD(rg.Ball(3), 0.5)


def test_compiled_descent_satisfies_the_contract():
    rg.check_learner(create_learner(), GRADIENTS)


@pytest.mark.slow
def test_compiled_auto_satisfies_the_contract():
    rg.check_learner(rg.Auto(rg.Ball(3)), GRADIENTS)


def test_arrays_of_any_type_and_layout_give_the_same_run():
    read_only = GRADIENTS.astype(float)
    read_only.flags.writeable = False
    variants = (
        GRADIENTS,
        GRADIENTS.astype("f4"),
        np.asfortranarray(read_only),
        GRADIENTS.repeat(2, 1)[:, ::2],
    )
    expected = rg.run(create_learner(), read_only).actions
    for gradients in (*variants, GRADIENTS.tolist()):
        assert (rg.run(create_learner(), gradients).actions == expected).all()
        learner = create_learner()
        for gradient in gradients[:-1]:
            learner.update(gradient)
        assert (learner.predict() == expected[-1]).all()


@pytest.mark.parametrize(
    ("invalid_value", "cause"), [(np.nan, "NaN"), (np.inf, "inf"), (1e200, "large")]
)
@pytest.mark.parametrize("hinted", [False, True])
def test_invalid_value_is_reported_by_round_and_column(invalid_value, cause, hinted):
    learner, invalid = create_learner(), GRADIENTS.astype(float)
    invalid[7, 2] = invalid_value
    rg.run(learner, GRADIENTS[:3])
    before = learner.predict()
    with pytest.raises(rg.InputError, match=rf"Round 10 \(row 7 .*column 2 .*{cause}"):
        rg.run(learner, *((GRADIENTS, invalid) if hinted else (invalid,)))
    with pytest.raises(rg.InputError, match=f"Round 3 .*column 2 .*{cause}"):
        (learner.predict if hinted else learner.update)(invalid[7])
    assert learner.rounds == 3 and (learner.predict() == before).all()


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda: rg.run(create_learner(), np.ones((4, 2))), "2 dimensions, but the domain has 3"),
        (lambda: rg.run(create_learner(), GRADIENTS, GRADIENTS[:5]), "5 hints for 40 rounds"),
        (lambda: rg.run(create_learner(), GRADIENTS, delay=-1), "delay"),
        (lambda: rg.run(rg.OGD, GRADIENTS), "Expected a learner"),
        (lambda: create_learner().update([1, 2]), r"shape \(2,\)"),
        (lambda: create_learner().update(Linear(GRADIENTS)), "one loss, not 40"),
        (lambda: create_learner().update(GRADIENTS[0], round=4), "not waiting"),
        (lambda: create_learner().predict(rg.hints.Perfect()), "Use them with rg.run"),
        (lambda: rg.OGD(rg.Ball(2), start=[2, 0]), "outside"),
        (lambda: rg.OptMD(rg.Ball(2), geometry="entropy"), "needs a Simplex"),
        (lambda: rg.OptDMD(rg.Ball(2), dynamics=np.eye(3)), "3 dimensions"),
        (lambda: rg.OptDMD(rg.Ball(2), dynamics=[np.eye(2)] * 99), "np.stack"),
        (lambda: rg.Ader(rg.Reals(2), 10, 1), "bounded"),
        (lambda: rg.Auto(3), "Expected a domain"),
        (lambda: rg.run(rg.ExponentiatedGradient(rg.Simplex(2)), LogWealth([[1, 0]])), "positive"),
    ],
)
def test_invalid_call_names_its_cause(operation, message):
    with pytest.raises(ValueError, match=message):
        operation()


def test_exact_hints_cancel_a_delay():
    """With exact hints and no active constraint, a delay does not change the actions."""
    undelayed = rg.run(rg.OGD(rg.Ball(3, 1e6), 0.5), GRADIENTS, GRADIENTS).actions
    for timing in ({"delay": 3}, {"block": 7}, {"delay": 2, "block": 4}):
        delayed = rg.run(learner := rg.OGD(rg.Ball(3, 1e6), 0.5), GRADIENTS, GRADIENTS, **timing)
        assert (delayed.actions == undelayed).all()
        learner.flush()
        assert not learner.pending and (learner.predict() == -0.5 * GRADIENTS.sum(axis=0)).all()


def test_no_loss_arrives_in_the_middle_of_a_block():
    actions = rg.run(rg.OGD(rg.Ball(3, 1e6), 1.0), GRADIENTS, delay=1, block=4).actions
    assert (
        actions == np.repeat([-GRADIENTS[: max(t - 4, 0)].sum(0) for t in range(0, 40, 4)], 4, 0)
    ).all()


def test_run_without_actions_uses_little_memory():
    gradients = np.ones((20_000, 200))
    rg.run(learner := rg.OGD(rg.Ball(200), 0.1), gradients[:2])
    tracemalloc.start()
    result = rg.run(learner, gradients, keep_actions=False)
    result.regret()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.actions is None and peak < gradients.nbytes / 10


def test_new_process_resumes_exactly(tmp_path):
    expected = rg.run(create_learner(), GRADIENTS).actions
    rg.run(learner := create_learner(), GRADIENTS[:17])
    learner.save(tmp_path / "state")
    run = f"rg.run(rg.load('state'), {GRADIENTS[17:].tolist()})"
    code = f"import regretless as rg; print({run}.actions.tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert json.loads(printed) == expected[17:].tolist()
