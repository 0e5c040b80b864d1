"""A check of the contract that every learner must satisfy."""

import copy
from contextlib import suppress

import numpy as np

from regretless.api.running import run
from regretless.arrays import Array
from regretless.engine import Learner
from regretless.errors import InputError
from regretless.losses import Quadratic, Stream, as_stream
from regretless.losses.rows import RowSelector
from regretless.state import clone


def check_learner(learner: Learner, losses: object = None, contexts: Array | None = None) -> None:
    """Raise `AssertionError`, naming the violation, unless a learner satisfies the contract.

    Its actions are feasible and never depend on later rounds. A batch, several batches and single
    rounds agree bit for bit. Predicting, copying and refused rounds change nothing, and neither
    inputs nor returned actions are shared with it. The learner itself is not modified.

    Args:
        learner: The learner to check.
        losses: At least four rounds of losses that suit it; by default quadratic ones.
        contexts: An array with a row for each round, if the learner needs contexts.

    >>> import regretless as rg
    >>> check_learner(rg.OGD(rg.Ball(2)))
    """
    if not isinstance(learner, Learner):
        raise InputError(f"Expected a learner such as rg.Auto(domain), not {learner!r}.")
    rng = np.random.default_rng(0)
    if losses is None:
        round_count = 12 if contexts is None else len(contexts)
        losses = Quadratic(learner.domain.center + rng.normal(size=(round_count, learner.dim)))
    stream = as_stream(losses, learner.dim)
    if len(stream) < 4:
        raise InputError(f"The check needs at least four rounds, not {len(stream)}.")
    hints = stream.gradients(learner.domain.center) + rng.normal(0, 0.1, (len(stream), stream.dim))
    for case_hints in (None, hints):
        _ContractCheck(learner, stream, case_hints, contexts).check_all()


class _ContractCheck:
    """The checks of one learner on one set of inputs."""

    def __init__(
        self, learner: Learner, stream: Stream, hints: Array | None, contexts: Array | None
    ) -> None:
        self.learner, self.stream, self.hints, self.contexts = learner, stream, hints, contexts

    def check_all(self) -> None:
        original_inputs, rows = self._copy_inputs(), np.arange(len(self.stream))
        middle, is_equal = len(rows) // 2, np.array_equal
        actions = self._run_batch(clone(self.learner), slice(None))
        is_feasible = np.isfinite(actions).all() and all(map(self.learner.domain.contains, actions))
        self._require(is_feasible, "an action lies outside the domain")

        # Round `middle` keeps its hint and context, but it and all later rounds get other losses.
        reordered = np.concatenate([rows[: middle + 1], rows[middle + 1 :][::-1]])
        changed = self._run_batch(clone(self.learner), reordered, np.where(rows < middle, rows, 0))
        self._require(is_equal(changed[: middle + 1], actions[: middle + 1]), "it looks ahead")

        first = self._run_batch(learner := clone(self.learner), slice(middle))
        second = self._run_batch(copy.deepcopy(learner), slice(middle, None))
        self._require(is_equal(np.vstack([first, second]), actions), "two batches differ from one")

        for options, failure in (
            ({}, "single rounds differ from a batch"),
            ({"adds_predictions": True}, "predicting changes its state"),
            ({"adds_invalid_losses": True}, "a refused round changes its state"),
        ):
            self._require(is_equal(self._run_single_rounds(**options), actions), failure)
        are_unchanged = all(map(is_equal, self._copy_inputs(), original_inputs))
        self._require(are_unchanged, "it writes into its inputs")

    def _require(self, condition: object, failure: str) -> None:
        if not condition:
            case = "without" if self.hints is None else "with"
            raise AssertionError(f"{type(self.learner).__name__}, {case} hints: {failure}.")

    def _select_inputs(self, rows: RowSelector) -> tuple[Array | None, Array | None]:
        hints, contexts = self.hints, self.contexts
        return None if hints is None else hints[rows], None if contexts is None else contexts[rows]

    def _copy_inputs(self) -> list[Array]:
        inputs = self.stream.gradients(self.learner.domain.center), self.hints, self.contexts
        return [array.copy() for array in inputs if isinstance(array, np.ndarray)]

    def _run_batch(
        self, learner: Learner, rows: RowSelector, loss_rows: Array | None = None
    ) -> Array:
        hints, contexts = self._select_inputs(rows)
        losses = self.stream[rows if loss_rows is None else loss_rows]
        return np.asarray(run(learner, losses, hints, contexts=contexts).actions)

    def _run_single_rounds(
        self, adds_predictions: bool = False, adds_invalid_losses: bool = False
    ) -> Array:
        learner, actions = clone(self.learner), []
        for t in range(len(self.stream)):
            hint, context = self._select_inputs(t)
            if adds_predictions:
                learner.predict(1e6 * np.sin(t + np.arange(learner.dim)), context)[:] = np.nan
            actions.append(learner.predict(hint, context))
            if adds_invalid_losses:
                with suppress(InputError):
                    learner.update(np.full(learner.dim, np.nan))
                    self._require(False, "it accepts a gradient of NaN")
            learner.update(self.stream[t])
        return np.array(actions)
