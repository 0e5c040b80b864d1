"""Ctrl-C stops a run promptly, and leaves the learner unchanged."""

import gc
import signal

import numpy as np
import pytest

import regretless as rg
from regretless.jit import interrupts


@pytest.fixture
def interrupt_after():
    """Return a function that schedules a `KeyboardInterrupt` after some seconds."""
    # Python discards an exception in a GC callback, and Hypothesis and JAX each install one.
    gc_callbacks, gc.callbacks[:] = gc.callbacks[:], []
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous_handler)
    gc.callbacks[:] = gc_callbacks


def test_interrupt_is_never_lost_in_a_python_loss(interrupt_after):
    losses = rg.losses.Functions(lambda t, x: (0.0, x + 1), dim=3, rounds=100_000)
    rg.run(learner := rg.OGD(rg.Ball(3), 0.5), losses[:1])
    expected = learner.predict()
    for attempt in range(40):  # The signal arrives at a different instruction each time.
        with pytest.raises(KeyboardInterrupt):
            interrupt_after(0.002 + attempt * 1e-4)
            rg.run(learner, losses)
        assert learner.rounds == 1 and (learner.predict() == expected).all()


def test_calls_are_sized_by_measured_time(monkeypatch):
    index_range, calls, clock = np.array([0, 100_000]), [], [0.0]

    def run_loop():
        indices = range(*index_range)
        seconds = sum(1e-6 if i < 90_000 else 1e-4 for i in indices)
        calls.append((indices, seconds))
        clock[0] += seconds
        return 0

    monkeypatch.setattr(interrupts, "perf_counter", lambda: clock[0])
    assert interrupts.run_interruptibly(run_loop, index_range) == 0
    assert [i for indices, _ in calls for i in indices] == list(range(100_000))
    assert max(seconds for _, seconds in calls) < 0.25 and len(calls) < 1000
