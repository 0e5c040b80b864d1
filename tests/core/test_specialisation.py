"""A long run in few dimensions is specialised, and gives the same results."""

import numpy as np
import pytest

import regretless as rg
from regretless.engine.rounds import MIN_SPECIALISED_ROUNDS, RoundError
from regretless.jit import Packed, bind
from regretless.jit.specialisation import find_specialisation
from regretless.vectors import add, dot

ROUND_COUNT = MIN_SPECIALISED_ROUNDS


def generate_rows(dim):
    return np.random.default_rng(dim).normal(size=(ROUND_COUNT, dim))


CASES = {
    "OGD": lambda: (rg.OGD(rg.Ball(3), 0.1), rg.losses.Linear(generate_rows(3)), None),
    "optimistic descent": lambda: (
        rg.OGD(rg.Ball(19)),
        rg.losses.Squared(generate_rows(19), generate_rows(1)),
        rg.hints.PreviousGradient(),
    ),
    "AdaGrad": lambda: (rg.AdaGrad(rg.Box([-1] * 6, 1)), rg.losses.Linear(generate_rows(6)), None),
}


@pytest.mark.parametrize("name", CASES)
def test_a_long_run_equals_two_short_runs_bit_for_bit(name, monkeypatch):
    specialisations = []

    def record_specialisation(tables):
        specialisations.append(find_specialisation(tables))
        return specialisations[-1]

    monkeypatch.setattr("regretless.jit.entry.find_specialisation", record_specialisation)
    (long_learner, losses, hints), short_learner = CASES[name](), CASES[name]()[0]
    halves = [rg.run(short_learner, part, hints) for part in (losses[:5000], losses[5000:])]
    assert not specialisations
    whole = rg.run(long_learner, losses, hints)
    assert specialisations and all(specialisations)
    np.testing.assert_array_equal(whole.losses, np.concatenate([half.losses for half in halves]))
    np.testing.assert_array_equal(whole.actions, np.concatenate([half.actions for half in halves]))
    np.testing.assert_array_equal(long_learner.predict(hints), short_learner.predict(hints))


def test_a_long_run_still_refuses_an_invalid_round():
    learner, losses, _ = CASES["OGD"]()
    losses.slopes[77_777, 1] = np.nan
    with pytest.raises(RoundError, match=r"Round 77777 .* column 1 of the gradient is NaN"):
        rg.run(learner, losses)
    assert learner.predict().tolist() == [0, 0, 0]


def add_twice(a, b, c):
    add(a, 1.0, c)
    add(b, 1.0, c)
    return dot(a, b)


@pytest.mark.parametrize("offset", [0, 2, 4], ids=["identical", "overlapping", "disjoint"])
def test_arrays_that_share_memory_still_do(offset):
    storage, expected, increments = np.zeros(8), np.zeros(8), np.arange(4.0)
    increments.flags.writeable = False
    result = bind(add_twice, storage[:4], storage[offset:][:4], increments, is_specialised=True)()
    expected[:4] += increments
    expected[offset:][:4] += increments
    assert storage.tolist() == expected.tolist()
    assert result == expected[:4] @ expected[offset:][:4]


def test_large_compositions_are_not_specialised():
    assert find_specialisation([Packed(rg.OGD(rg.Ball(2)))])
    assert find_specialisation([Packed(rg.Auto(rg.Ball(2)))]) is None
