"""Every exported learner satisfies the contract, and can be saved and delayed."""

import copy
import pickle

import numpy as np
import pytest
from exported_learners import LEARNERS, create_learner

import regretless as rg
from regretless.losses import Quadratic

pytestmark = pytest.mark.usefixtures("interpreted")

CENTERS = np.random.default_rng(1).normal(size=(14, 3))


@pytest.fixture(params=LEARNERS, ids=lambda cls: cls.__name__)
def learner(request):
    return create_learner(request.param)


def test_satisfies_the_contract(learner):
    rg.check_learner(learner)


@pytest.mark.parametrize("domain", [rg.Ball(2), rg.Reals(2), rg.Box([0, 0], [1, np.inf])], ids=repr)
@pytest.mark.parametrize("cls", [rg.Auto, rg.AdaGrad, rg.ONS, rg.CoinBetting, rg.DiscountedRidge])
def test_satisfies_the_contract_on_other_domains(cls, domain):
    rg.check_learner(cls(domain))


@pytest.mark.parametrize("dynamics", ["fit", [None, np.eye(2)[::-1], "fit"]], ids=["fit", "list"])
@pytest.mark.parametrize("cls", [rg.Auto, rg.OptDMD])
def test_satisfies_the_contract_with_learned_dynamics(cls, dynamics):
    rg.check_learner(cls(rg.Ball(2), dynamics=dynamics))


@pytest.mark.parametrize("delay", [0, 2])
def test_resumes_exactly_from_a_file_a_pickle_or_a_copy(learner, delay, tmp_path):
    def save_and_load(learner):
        learner.save(tmp_path / "state")
        return rg.load(tmp_path / "state")

    stream = Quadratic(CENTERS)
    hints = {"last": rg.hints.Previous(), "noisy": rg.hints.Noisy(0.5, seed=3)}
    expected = rg.run(copy.deepcopy(learner), stream, hints, delay=delay).actions
    copy_functions = (
        save_and_load,
        lambda learner: pickle.loads(pickle.dumps(learner)),
        copy.deepcopy,
    )
    for t in range(len(stream)):
        learner = copy_functions[t % 3](learner)
        assert (rg.run(learner, stream[t], hints, delay=delay).actions[0] == expected[t]).all()


def test_a_delayed_run_is_the_same_as_committing_rounds_and_never_looks_ahead(learner):
    stream, hints = Quadratic(CENTERS), CENTERS[::-1] / 4
    delayed = rg.run(copy.deepcopy(learner), stream, hints, delay=2).actions
    for t in range(len(stream)):
        assert (learner.predict(hints[t]) == delayed[t]).all()
        assert learner.commit() == t
        if t >= 2:
            learner.update(stream[t - 2], round=t - 2)
    assert learner.pending == [12, 13]


def test_does_not_move_without_gradients(learner):
    if isinstance(learner, rg.FTPL):
        pytest.skip("its actions are random")
    actions = rg.run(learner, np.zeros((5, 3))).actions
    assert actions == pytest.approx(np.tile(actions[0], (5, 1)), abs=1e-15)


class InfeasibleLearner(rg.Learner):
    def decide(self, context, hint, ticket):
        ticket[:] = 2.0

    def learn(self, context, ticket, loss):
        pass


class PredictionCountingLearner(InfeasibleLearner):
    def __init__(self, domain):
        super().__init__(domain)
        self.calls = np.zeros(1)

    def decide(self, context, hint, ticket):
        self.calls[0] += 0.01
        ticket[:] = self.calls[0]


class LookAheadLearner(InfeasibleLearner):
    def decide(self, context, hint, ticket):
        ticket[:] = 0.0

    def learn(self, context, ticket, loss):
        ticket[0] = 1e-3 * loss.gradient[0]


class InputMutatingLearner(LookAheadLearner):
    def learn(self, context, ticket, loss):
        if isinstance(loss.stream, rg.losses.Linear):
            loss.gradient[0] += 1.0


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (InfeasibleLearner, "outside"),
        (PredictionCountingLearner, "predicting"),
        (LookAheadLearner, "ahead"),
        (InputMutatingLearner, "inputs"),
    ],
)
def test_the_check_catches_a_faulty_learner(cls, message):
    with pytest.raises(AssertionError, match=message):
        rg.check_learner(cls(rg.Ball(3)), CENTERS.copy())
