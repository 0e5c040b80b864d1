"""Every exported learner gives the same actions compiled as in the interpreter."""

import numpy as np
import pytest
from exported_learners import LEARNERS, create_learner
from numpy.testing import assert_allclose

import regretless as rg
from regretless.jit import entry

# These take longest to compile.
SLOW_LEARNERS = {"Ader", "Auto", "Bandit", "Ensemble", "SwordPP", "Tracker"}
CASES = [
    pytest.param(cls, id=cls.__name__, marks=[pytest.mark.slow] * (cls.__name__ in SLOW_LEARNERS))
    for cls in LEARNERS
]


@pytest.mark.parametrize("cls", CASES)
def test_compiled_actions_match_the_interpreter(cls, monkeypatch):
    centers, noise = np.random.default_rng(1).normal(size=(2, 24, 3))
    losses, hints = rg.losses.Quadratic(centers), rg.losses.Quadratic(centers + 0.3 * noise)
    actions = []
    for is_interpreted in (True, False):
        monkeypatch.setattr(entry, "INTERPRETED", is_interpreted)
        learner = create_learner(cls)
        immediate = rg.run(learner, losses[:16], hints[:16]).actions
        delayed = rg.run(learner, losses[16:], hints[16:], delay=2).actions
        actions.append(np.vstack([immediate, delayed]))
    assert np.ptp(actions[0], axis=0).max() > 1e-4
    assert_allclose(actions[1], actions[0], rtol=0, atol=1e-7)
