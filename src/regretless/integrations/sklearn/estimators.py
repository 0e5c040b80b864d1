"""scikit-learn estimators that wrap the learners of the `learn` job."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from regretless.arrays import Array
from regretless.errors import InputError, make_unknown_name_error
from regretless.hints import Predictor
from regretless.jobs.learn.columns import MAX_ENSEMBLE_COLUMNS
from regretless.jobs.learn.config import METHODS
from regretless.losses import Logistic, Margin, Squared
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.models.learn.base import SupervisedLearner
from regretless.models.learn.binary import BinaryClassifier
from regretless.models.learn.class_stack import MIN_PROBABILITY
from regretless.models.learn.examples import Examples, ModelShape, SparseRows
from regretless.models.learn.multiclass import MulticlassClassifier, ZeroOneLoss
from regretless.models.learn.regression import Regressor
from regretless.pipeline.digests import mix_bits
from regretless.state import clone

type Matrix = Array | sparse.csr_array

_INPUT_CHECKS = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}
# Below this many distinct rows, `fit` repeats a row as often as its weight says.
_FEW_DISTINCT_ROWS, _MAX_REPEATED_ROWS = 200, 10_000


class _OnlineEstimator(BaseEstimator):
    learner_: SupervisedLearner

    def __init__(
        self,
        serial: bool = False,
        random_state: int | np.random.RandomState | None = 0,
        method: str = "auto",
    ) -> None:
        self.serial, self.random_state, self.method = serial, random_state, method

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def _create_learner(self, is_ensemble: bool) -> SupervisedLearner:
        raise NotImplementedError

    def _create_losses(self, targets: Array) -> Margin:
        raise NotImplementedError

    def _learn(
        self, X: Matrix, y: Array, sample_weight: ArrayLike | None, is_first: bool, shuffle: bool
    ) -> Self:
        weights = _check_weights(sample_weight, len(y), is_first)
        if is_first:
            if self.method not in METHODS:
                raise make_unknown_name_error("method", str(self.method), METHODS)
            # The non-linear models read only dense columns.
            self.sparse_ = sparse.issparse(X) and self.method != "ensemble"
            prefers_linear = self.sparse_ or X.shape[1] > MAX_ENSEMBLE_COLUMNS
            is_auto_ensemble = self.method == "auto" and not prefers_linear
            learner = self._create_learner(is_auto_ensemble or self.method == "ensemble")
        else:
            learner = clone(self.learner_)  # A rejected batch must change nothing.
        examples = self._create_examples(X, learner.rounds, weights)
        if shuffle and not self.serial:
            rows, weights = _shuffle_distinct_rows(
                examples, y, check_random_state(self.random_state)
            )
            examples, y = examples[rows], y[rows]
            examples.weights = weights
        width = X.shape[1]
        shape = ModelShape(slot_count=width) if self.sparse_ else ModelShape(column_count=width)
        learner.resize(shape, learner.rounds + len(y))
        learner.round_state.play(learner, self._create_losses(y), Predictor(), examples)
        self.learner_ = learner
        return self

    def _compute_tickets(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        matrix = validate_data(self, X, reset=False, **_INPUT_CHECKS)
        examples = self._create_examples(matrix, self.learner_.rounds)
        # Predicting writes to scratch arrays, which threads must not share.
        learner = clone(self.learner_)
        return learner.round_state.play(
            learner,
            self._create_losses(np.ones(len(examples))),
            Predictor(),
            examples,
            known=np.zeros(len(examples), bool),
            defer_unknown=False,
            column_count=learner.output_size,
        ).ticket_columns

    def _create_examples(self, X: Matrix, first_row: int, weights: Array | None = None) -> Examples:
        """Store the rows as the first batch was stored: dense or sparse."""
        entries, positions = None, first_row + np.arange(X.shape[0])
        if self.sparse_:
            matrix = sparse.csr_array(X, copy=True)
            matrix.sum_duplicates()
            entries = SparseRows(matrix.indptr, matrix.indices, np.nan_to_num(matrix.data))
            dense = np.zeros((X.shape[0], 0))
        else:
            dense = np.ascontiguousarray(X if isinstance(X, np.ndarray) else X.toarray())
        examples = Examples(dense, entries, positions=positions, weights=weights)
        if any((np.abs(values) > MAX_MAGNITUDE).any() for values in (dense, examples.values)):
            raise InputError(f"X has a value beyond {MAX_MAGNITUDE:g}, too large to learn from.")
        return examples


def _check_weights(sample_weight: ArrayLike | None, row_count: int, is_first: bool) -> Array:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(row_count, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, copy=True)
    if weights.shape != (row_count,):
        raise InputError(f"sample_weight must have shape ({row_count},), not {weights.shape}.")
    if weights.min() < 0 or weights.max() > MAX_MAGNITUDE:
        raise InputError(f"sample_weight must lie between 0 and {MAX_MAGNITUDE:g}.")
    if is_first and not weights.any():
        raise InputError("sample_weight must have at least one non-zero weight.")
    return weights


def _shuffle_distinct_rows(
    examples: Examples, targets: Array, random: np.random.RandomState
) -> tuple[Array, Array]:
    """Return rows and weights in a random order that is independent of the order given.

    Equal rows are merged first, so a row of weight 2 is equivalent to that row given twice.
    """

    def hash_values(values: Array, indices: Array) -> Array:
        return mix_bits(mix_bits((values + 0.0).view(np.uint64)) + indices.astype(np.uint64))

    hashes = hash_values(examples.dense, np.arange(1, examples.dense.shape[1] + 1)).sum(axis=1)
    sums = np.cumsum(hash_values(np.append(0.0, examples.values), np.append(0, examples.slots + 1)))
    hashes += sums[examples.stops] - sums[examples.starts] + hash_values(targets, np.zeros(1))
    rows = np.flatnonzero(examples.weights)
    _, first, groups = np.unique(hashes[rows], return_index=True, return_inverse=True)
    weights = np.bincount(groups, examples.weights[rows])
    # One step cannot learn a very heavy row, so it is split into several.
    unit = 10 * float(np.median(weights))
    if len(weights) < _FEW_DISTINCT_ROWS:
        unit = 1.0
    unit = max(unit, weights.sum() / max(_MAX_REPEATED_ROWS, 2 * len(weights)))
    repeats = np.maximum(weights // unit, 1).astype(np.intp)
    order = random.permutation(np.repeat(np.arange(len(weights)), repeats))
    return rows[first[order]], (weights / repeats)[order]


class OnlineClassifier(ClassifierMixin, _OnlineEstimator):
    """A classifier that learns in one pass, with no scaling and no step size.

    X may be dense, with NaN for a missing value, or sparse.

    Args:
        serial: The rows are a time series: keep their order, and use the last label to predict.
        random_state: Seeds the order in which `fit` takes rows that are not serial.
        method: "ensemble", "linear", or "auto": linear for sparse or very wide input.

    >>> OnlineClassifier().fit([[0], [1], [8], [9]] * 5, list("aabb") * 5).predict([[1], [8]])
    array(['a', 'b'], dtype='<U1')
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Discard what was learned, and make one pass."""
        return self._fit(X, y, None, sample_weight, is_first=True, shuffle=True)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn more rows, in order. Unless `classes` has been given, a new label adds a class."""
        is_first = not self.__sklearn_is_fitted__()
        return self._fit(X, y, classes, sample_weight, is_first, shuffle=False)

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None,
        sample_weight: ArrayLike | None,
        is_first: bool,
        shuffle: bool,
    ) -> Self:
        matrix, labels = validate_data(self, X, y, reset=is_first, **_INPUT_CHECKS)
        check_classification_targets(labels)
        previous = dict(vars(self))
        try:
            self._update_classes(labels, classes, is_first)
            indices = np.argsort(self._class_order)[np.searchsorted(self.classes_, labels)]
            targets = 2.0 * indices - 1.0 if self._is_binary else indices.astype(float)
            return self._learn(matrix, targets, sample_weight, is_first, shuffle)
        except BaseException:
            self.__dict__ = previous
            raise

    def _update_classes(self, labels: Array, classes: ArrayLike | None, is_first: bool) -> None:
        """Set `classes_`, and `_class_order`: the index in it of each class of the learner."""
        if is_first:
            self.classes_ = unique_labels(labels if classes is None else classes)
            self._class_order, self._is_binary = (
                np.arange(len(self.classes_)),
                len(self.classes_) == 2,
            )
            self._has_fixed_classes = classes is not None
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise InputError(f"classes differs from the classes so far, {self.classes_}.")
        if not len(new := np.setdiff1d(labels, self.classes_)):
            return
        if self._has_fixed_classes:
            raise InputError(f"The label {new[0]} is not among the classes, {self.classes_}.")
        in_learner_order = np.concatenate([self.classes_[self._class_order], new])
        self.classes_ = unique_labels(self.classes_, new)
        self._class_order = np.searchsorted(self.classes_, in_learner_order)
        learner = clone(self.learner_)
        if isinstance(learner, BinaryClassifier):
            learner = MulticlassClassifier.from_binary(learner)
        learner.resize(ModelShape(class_count=len(self.classes_)), 0)
        self.learner_, self._is_binary = learner, False

    def _create_learner(self, is_ensemble: bool) -> SupervisedLearner:
        if self._is_binary:
            return BinaryClassifier(bool(self.serial), is_ensemble)
        learner = MulticlassClassifier(bool(self.serial), is_ensemble)
        learner.resize(ModelShape(class_count=max(len(self.classes_), 2)), 0)
        learner.stack.is_active[: len(self.classes_)] = True
        return learner

    def _create_losses(self, targets: Array) -> Margin:
        return (Logistic if self._is_binary else ZeroOneLoss)(None, targets)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class, in the order of `classes_`."""
        tickets = self._compute_tickets(X)
        if not isinstance(self.learner_, MulticlassClassifier):
            return special.expit(np.outer(tickets[:, 0], [-1, 1]))
        probabilities = self.learner_.get_output_vectors(tickets)[0]
        return probabilities[:, np.argsort(self._class_order)]

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the log-odds of the second class, or with more classes each log probability."""
        logs = np.log(np.maximum(self.predict_proba(X), MIN_PROBABILITY**2))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: ArrayLike) -> Array:
        """Return the likeliest class."""
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]


class OnlineRegressor(RegressorMixin, _OnlineEstimator):
    """A regressor that learns in one pass. See `OnlineClassifier` for the arguments."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Discard what was learned, and make one pass."""
        return self._fit(X, y, sample_weight, is_first=True, shuffle=True)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn more rows, in order."""
        return self._fit(X, y, sample_weight, not self.__sklearn_is_fitted__(), shuffle=False)

    def _fit(
        self, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, is_first: bool, shuffle: bool
    ) -> Self:
        matrix, targets = validate_data(self, X, y, reset=is_first, y_numeric=True, **_INPUT_CHECKS)
        return self._learn(matrix, targets.astype(float), weights, is_first, shuffle)

    def _create_learner(self, is_ensemble: bool) -> SupervisedLearner:
        return Regressor(bool(self.serial), is_ensemble)

    def _create_losses(self, targets: Array) -> Margin:
        return Squared(None, targets)

    def predict(self, X: ArrayLike) -> Array:
        """Return the predicted targets."""
        return self._compute_tickets(X)[:, 0].copy()
