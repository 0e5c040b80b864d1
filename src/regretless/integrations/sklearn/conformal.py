"""Prediction intervals for any scikit-learn regressor."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from regretless import state
from regretless.api.conformal import Conformal
from regretless.arrays import Array
from regretless.errors import InputError


class ConformalRegressor(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """Adds intervals to a regressor, calibrated online on errors that it has not been fitted to.

    Args:
        estimator: Any regressor. To use one that is already fitted, wrap it in `FrozenEstimator`;
            `fit` then calibrates on all rows.
        level: The coverage in percent, or a tuple of several.
        method: auto, split, aci, dtaci or pid, as for `regretless.Conformal`.
        calibration_size: The fraction of the rows, from the end, that `fit` holds out.

    Attributes:
        estimator_, conformal_: The fitted regressor and its calibrator.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        level: float | tuple[float, ...] = 90,
        method: str = "auto",
        calibration_size: float = 0.25,
    ) -> None:
        self.estimator, self.level, self.method = estimator, level, method
        self.calibration_size = calibration_size

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit a clone of the estimator on the first rows, and calibrate on the others in order."""
        if not 0 < self.calibration_size < 1:
            raise InputError(f"calibration_size must be in (0, 1), not {self.calibration_size}.")
        targets, conformal = _check_targets(y), Conformal(self.level, self.method)
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_, self.conformal_ = self.estimator, conformal
            return self.partial_fit(X, targets)
        size = min(math.ceil(self.calibration_size * len(targets)), len(targets) - 1)
        if size < 1:
            self.estimator_, self.conformal_ = clone(self.estimator).fit(X, targets), conformal
            return self
        X_fit, X_held_out, y_fit, y_held_out = train_test_split(
            X, targets, test_size=size, shuffle=False
        )
        estimator = clone(self.estimator).fit(X_fit, y_fit)
        conformal.run(estimator.predict(X_held_out), y_held_out)
        self.estimator_, self.conformal_ = estimator, conformal
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Calibrate on new rows, and then learn them if the estimator has `partial_fit`."""
        if not hasattr(self, "estimator_"):
            return self.fit(X, y)
        targets, conformal = _check_targets(y), state.clone(self.conformal_)
        conformal.run(self.estimator_.predict(X), targets)
        if hasattr(self.estimator_, "partial_fit") and not isinstance(
            self.estimator_, FrozenEstimator
        ):
            self.estimator_.partial_fit(X, targets)
        self.conformal_ = conformal
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the estimator's predictions."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    def predict_interval(self, X: ArrayLike) -> tuple[Array, Array]:
        """Return the lower and upper bounds, with a column for each level if there are several."""
        predictions = self.predict(X)
        return state.clone(self.conformal_).run(predictions)


def _check_targets(y: ArrayLike | None) -> Array:
    if y is None:
        raise InputError("ConformalRegressor requires y to be passed, but the target y is None.")
    return column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64), warn=True)
