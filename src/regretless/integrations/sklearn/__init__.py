"""scikit-learn estimators."""

from regretless.integrations.sklearn.conformal import ConformalRegressor
from regretless.integrations.sklearn.estimators import OnlineClassifier, OnlineRegressor

__all__ = ["ConformalRegressor", "OnlineClassifier", "OnlineRegressor"]
