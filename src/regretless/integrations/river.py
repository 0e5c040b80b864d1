"""river estimators that wrap the `learn` job and `Conformal`."""

from collections.abc import Hashable, Iterator
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from river import base

from regretless.api.conformal import Bound, Conformal
from regretless.jobs.learn import Learn
from regretless.jobs.learn.labels import parse_label

type Features = dict[Hashable, Any]


class _Adapter:
    _task: str

    def __init__(self, sparse: bool = False, method: str = "auto") -> None:
        self.sparse, self.method = sparse, method
        self._job = Learn(task=self._task, method=method)

    def _convert_features(self, x: Features) -> dict[Hashable, object]:
        if self.sparse:
            return {"x": x}
        row = dict(x)
        if not self._job.state.row_count:  # The first row fixes the order of the columns.
            row = {key: x[key] for key in sorted(x, key=str)}
        for key, value in x.items():
            if isinstance(value, date):
                del row[key]
                row |= {f"{key} month": value.month, f"{key} weekday": value.weekday()}
                if isinstance(value, datetime):
                    row[f"{key} hour"] = value.hour + value.minute / 60
            elif isinstance(value, timedelta):
                row[key] = value.total_seconds()
        return row

    def _learn_row(self, x: Features, y: object) -> None:
        self._job.predict(self._convert_features(x))
        self._job.update(y)


class Classifier(_Adapter, base.Classifier):
    """A classifier for any number of classes, which needs no scaler, encoder or optimiser.

    A date feature is used as its month, weekday and hour.

    Args:
        sparse: Features are counts, and one that is absent is zero, as in a bag of words.
            Otherwise a number is a column, a string is a category or text, and absent is missing.
        method: "auto", "ensemble" or "linear", as for `regretless.Learn`.

    >>> model = Classifier()
    >>> model.learn_one({"colour": "red", "size": 3.0}, "apple")
    >>> model.predict_one({"colour": "red"})
    'apple'
    """

    _task = "classification"

    def __init__(self, sparse: bool = False, method: str = "auto") -> None:
        super().__init__(sparse, method)
        # The job's label for each label that was learned.
        self._job_labels: dict[Hashable, object] = {}

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Features, y: Hashable) -> None:
        if y not in self._job_labels:
            label = parse_label(y)
            # Labels such as "NA", or "1" beside 1, are classes of their own here.
            is_usable = label is not None and label not in self._job_labels.values()
            self._job_labels[y] = label if is_usable else f"{type(y).__name__} {y!r}"
        self._learn_row(x, self._job_labels[y])

    def predict_proba_one(self, x: Features, **_: object) -> dict[Any, float]:
        probabilities = self._job.predict_proba(self._convert_features(x))
        labels = {label: y for y, label in self._job_labels.items()}
        if set(labels) <= {0, 1}:  # Both classes are known from the start.
            convert = type(next(iter(self._job_labels), True))
            labels = {
                0: False if convert is bool else 0,
                1: True if convert is bool else 1,
            } | labels
        known = {labels[label]: p for label, p in probabilities.items() if label in labels}
        total = sum(known.values())
        return {y: p / total for y, p in known.items()}


class Regressor(_Adapter, base.Regressor):
    """A regressor that needs no scaler, encoder or optimiser. `Classifier` has the arguments."""

    _task = "regression"

    def learn_one(self, x: Features, y: float) -> None:
        self._learn_row(x, y)

    def predict_one(self, x: Features) -> float:
        return self._job.predict(self._convert_features(x))


class Interval(NamedTuple):
    """A point prediction and its bounds. With several levels, each bound is an array."""

    prediction: float
    lower: Bound
    upper: Bound


class ConformalRegressor(base.Wrapper, base.Regressor):
    """Adds prediction intervals to any river regressor, calibrated by `regretless.Conformal`.

    Args:
        regressor: The model that makes the point predictions.
        level: The coverage in percent, or a tuple of several.
        method: auto, split, aci, dtaci or pid.
    """

    def __init__(
        self, regressor: base.Regressor, level: float | tuple[float, ...] = 90, method: str = "auto"
    ) -> None:
        self.regressor, self.level, self.method = regressor, level, method
        self._conformal = Conformal(level, method)

    @property
    def _wrapped_model(self) -> base.Regressor:
        return self.regressor

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, object]]:
        yield {"regressor": Regressor(method="linear")}

    @property
    def coverage(self) -> Bound | None:
        """The fraction of the targets so far that were within their intervals."""
        return self._conformal.coverage

    def learn_one(self, x: Features, y: float, **kwargs: object) -> None:
        self._conformal.predict(self.regressor.predict_one(x))
        self.regressor.learn_one(x, y, **kwargs)
        self._conformal.update(y)

    def predict_one(  # type: ignore[override]
        self, x: Features, with_interval: bool = False, **kwargs: object
    ) -> float | Interval:
        prediction = self.regressor.predict_one(x, **kwargs)
        return (
            Interval(prediction, *self._conformal.predict(prediction))
            if with_interval
            else prediction
        )
