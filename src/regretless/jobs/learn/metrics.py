"""The running figures of a classifier or a regression, and those of its baselines."""

import numpy as np

from regretless.arrays import Array
from regretless.models.learn.base import ACTION, LAST, TARGET_COUNT, TARGET_SUM
from regretless.models.learn.class_stack import MIN_PROBABILITY
from regretless.models.learn.examples import Examples, pad_array
from regretless.pipeline import Columns
from regretless.pipeline.statistics import GroupTotals, Totals
from regretless.state import Stateful, register
from regretless.state.fields import Floats, Instance, Integer

OWN_NAME = "learn"
REGRESSION_NAMES = (OWN_NAME, "mean", "last value")
CLASSIFICATION_NAMES = (OWN_NAME, "majority", "last label")
# Log-odds are counted in equal bins from -20 to 20, which bounds the memory for ranking metrics.
BIN_COUNT, _MAX_LOG_ODDS = 8000, 20.0
_WEIGHT = "weight"


@register(
    "learn.metrics",
    row_count=Integer(),
    totals=Instance(Totals),
    series_totals=Instance(GroupTotals),
    confusion=Floats(None, "len(confusion)"),
    histogram=Floats(2, None),
    invariants=("histogram.shape[1] in (0, BIN_COUNT)",),
)
class Metrics(Stateful):
    """Weighted sums. A row predicted before any target is not scored, except by a binary model.

    Attributes:
        row_count: The number of rows that have a target.
        totals: The weight of the scored rows, and for the model and each baseline the sum of
            absolute errors or of correct predictions. The pipeline sums the losses.
        series_totals: The weight, and the model's two sums, for each series.
        confusion: The weight of each true class (row) and predicted class (column).
        histogram: The weight of the negative and positive rows in each bin of log-odds. With
            several classes, the event is that the predicted class is correct.
    """

    def __init__(self) -> None:
        self.row_count, self.totals, self.series_totals = 0, Totals(), GroupTotals()
        self.confusion, self.histogram = np.zeros((0, 0)), np.zeros((2, 0))

    @property
    def total_weight(self) -> float:
        """The weight of the scored rows, or NaN if there are none."""
        return self.totals[_WEIGHT] or np.nan

    def add_regression(self, tickets: Array, targets: Array, rows: Examples) -> Columns:
        """Return the squared errors of the model, the running mean and the last value."""
        counts, last_values = tickets[:, TARGET_COUNT], tickets[:, LAST]
        means = tickets[:, TARGET_SUM] / np.maximum(counts, 1)
        forecasts = tickets[:, ACTION], means, np.where(np.isnan(last_values), means, last_values)
        errors = {name: abs(f - targets) for name, f in zip(REGRESSION_NAMES, forecasts)}
        losses = {name: np.square(error) for name, error in errors.items()}
        return self._add(losses, errors, targets, counts > 0, rows)

    def add_binary(
        self, tickets: Array, targets: Array, log_odds: Array, rows: Examples
    ) -> Columns:
        """Return the log losses of the model and the class frequencies. Targets are -1 or 1."""
        is_positive, sums = targets > 0, tickets[:, TARGET_SUM]
        guesses = log_odds > 0, sums > 0, tickets[:, LAST] > 0
        hits = {name: guess == is_positive for name, guess in zip(CLASSIFICATION_NAMES, guesses)}
        # Half a count for each class keeps the frequency away from 0 and 1.
        frequencies = 0.5 + 0.5 * targets * sums / (tickets[:, TARGET_COUNT] + 1)
        own_losses = np.log1p(np.exp(-targets * log_odds))
        losses = {OWN_NAME: own_losses, "majority": -np.log(frequencies)}
        weights = np.where(np.isnan(targets), 0.0, rows.weights)
        self._add_counts(2, is_positive, guesses[0], is_positive, log_odds, weights)
        return self._add(losses, hits, targets, np.ones(len(targets), bool), rows)

    def add_multiclass(
        self, tickets: Array, targets: Array, vectors: tuple[Array, Array], rows: Examples
    ) -> Columns:
        """Return the log losses of `vectors`: the model's probabilities and the frequencies."""
        indices, classes = np.arange(len(targets)), np.nan_to_num(targets).astype(np.intp)
        losses = {
            name: -np.log(np.maximum(vector[indices, classes], MIN_PROBABILITY))
            for name, vector in zip(CLASSIFICATION_NAMES, vectors)
        }
        predicted = vectors[0].argmax(axis=1)
        guesses = predicted, vectors[1].argmax(axis=1), tickets[:, LAST]
        hits = {name: guess == classes for name, guess in zip(CLASSIFICATION_NAMES, guesses)}
        confidence = np.clip(vectors[0][indices, predicted], 1e-9, 1 - 1e-9)
        is_scored = confidence > 1e-9
        weights = np.where(np.isnan(targets) | ~is_scored, 0.0, rows.weights)
        log_odds = np.log(confidence / (1 - confidence))
        self._add_counts(vectors[0].shape[1], classes, predicted, hits[OWN_NAME], log_odds, weights)
        return self._add(losses, hits, targets, is_scored, rows)

    def _add_counts(
        self,
        class_count: int,
        classes: Array,
        predicted: Array,
        events: Array,
        log_odds: Array,
        weights: Array,
    ) -> None:
        self.confusion = pad_array(self.confusion, (class_count, class_count))
        self.histogram = pad_array(self.histogram, (2, BIN_COUNT))
        np.add.at(self.confusion.reshape(-1), classes * class_count + predicted, weights)
        bins = np.clip((log_odds / _MAX_LOG_ODDS + 1) * (BIN_COUNT / 2), 0, BIN_COUNT - 1)
        np.add.at(self.histogram.reshape(-1), events * BIN_COUNT + bins.astype(np.intp), weights)

    def _add(
        self, losses: Columns, others: Columns, targets: Array, is_scored: Array, rows: Examples
    ) -> Columns:
        has_target = ~np.isnan(targets)
        self.row_count += int(np.count_nonzero(has_target))
        weights = np.where(has_target & is_scored, rows.weights, np.nan)
        losses = {name: weights * column for name, column in losses.items()}
        others = {name: weights * column for name, column in others.items()} | {_WEIGHT: weights}
        self.totals.add(others)
        if size := self.series_totals.size:
            columns = {"loss": losses[OWN_NAME], "other": others[OWN_NAME], _WEIGHT: weights}
            self.series_totals.add(rows.series, size, columns)
        return losses

    def compute_baselines(
        self, losses: Totals, is_classification: bool
    ) -> dict[str, dict[str, float]]:
        """Return the figures of the model and of each baseline, given the sums of their losses."""
        weight = self.total_weight
        return {
            name: _name_figures(
                losses[name] / weight if losses.count(name) else np.nan,
                self.totals[name] / weight,
                is_classification,
            )
            for name in (CLASSIFICATION_NAMES if is_classification else REGRESSION_NAMES)
        }

    def compute_series_figures(self, is_classification: bool) -> Columns:
        """Return the model's figures, with an entry for each series."""
        totals = self.series_totals
        weights = np.where(totals.mean(_WEIGHT) > 0, totals.mean(_WEIGHT), np.nan)
        means = totals.mean("loss") / weights, totals.mean("other") / weights
        return {"rounds": totals.count("loss")} | _name_figures(*means, is_classification)

    def compute_macro_f1(self) -> float:
        """Return the mean F1 score of the classes that occurred or were predicted."""
        sizes = self.confusion.sum(axis=0) + self.confusion.sum(axis=1)
        scores = 2 * self.confusion.diagonal()[sizes > 0] / sizes[sizes > 0]
        return float(scores.mean()) if len(scores) else np.nan

    def compute_ranking_figures(self) -> dict[str, float]:
        """Return ROC AUC and average precision. Rows in one bin count as ties."""
        negatives, positives = self.histogram[:, self.histogram.any(axis=0)][:, ::-1]
        if not (negatives.any() and positives.any()):
            return dict.fromkeys(("roc_auc", "average_precision", "positive_rate"), np.nan)
        true_positives, false_positives = np.cumsum(positives), np.cumsum(negatives)
        pair_count = true_positives[-1] * false_positives[-1]
        precisions = true_positives / (true_positives + false_positives)
        return {
            "roc_auc": negatives @ (true_positives - positives / 2) / pair_count,
            "average_precision": positives @ precisions / true_positives[-1],
            "positive_rate": precisions[-1],
        }

    def compute_calibration(self, group_count: int = 10) -> tuple[Array, Array]:
        """Return the mean probability and the event's frequency, in groups of equal weight."""
        bins = np.flatnonzero(self.histogram.any(axis=0))
        weights = self.histogram[:, bins].sum(axis=0)
        probabilities = 1 / (1 + np.exp(-((bins + 0.5) / (BIN_COUNT / 2) - 1) * _MAX_LOG_ODDS))
        ranks = (np.cumsum(weights) - weights / 2) / max(weights.sum(), 1e-300)
        groups = np.unique((ranks * group_count).astype(np.intp), return_inverse=True)[1]
        totals = np.bincount(groups, weights)
        means = np.bincount(groups, weights * probabilities) / totals
        return means, np.bincount(groups, self.histogram[1, bins]) / totals


def _name_figures[T: (float, Array)](loss: T, other: T, is_classification: bool) -> dict[str, T]:
    if is_classification:
        return {"log_loss": loss, "accuracy": other}
    return {"rmse": loss**0.5, "mae": other}
