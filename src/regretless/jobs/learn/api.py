"""The Python interface of `learn`."""

from regretless.jobs.learn.config import LearnConfig
from regretless.jobs.learn.labels import UnknownLabelError, parse_label
from regretless.jobs.learn.model import LearnModel, add_classes
from regretless.jobs.learn.single_rows import ExampleBuffer
from regretless.jobs.learn.summary import FEATURE_COUNT, find_strongest_features
from regretless.jobs.learn.task import LearnTask
from regretless.pipeline import Job, JobResult, derive_signature, run_job
from regretless.pipeline.targets import attach_target
from regretless.state import register


class LearnResult(JobResult["Learn"]):
    """The result of `learn`. A figure that does not apply to the task or the method is absent."""

    task: str
    method: str
    rmse: float
    mae: float
    log_loss: float
    accuracy: float
    probability_of: str
    roc_auc: float | None
    average_precision: float | None
    positive_rate: float | None
    macro_f1: float
    class_count: int
    confusion_matrix: dict[str, dict[str, float]]
    best_member: str
    regret: float
    regret_bound: float | None
    important_features: dict[str, float]
    strongest_features: dict[str, float]
    forecasts: dict[str, float | str]
    series: dict[str, dict[str, float]]


@register("learn.job")
class Learn(Job[LearnConfig, LearnModel, LearnResult]):
    """Predict a class or a number from numeric, categorical and text columns.

    The arguments are the options of `regretless learn`, and `hint="previous"`. For two classes a
    prediction is the probability of the positive label, and for more it is the likeliest label.
    In a single row, a string is a category or text, and a dict of numbers holds sparse features.

    >>> model = Learn(classes=["ham", "spam"])
    >>> model.predict({"text": "win a prize now", "links": 3})
    0.5
    >>> model.update("spam")
    >>> model.predict({"text": "a prize for you", "links": 2}) > 0.5
    True
    """

    task, result_class = LearnTask(), LearnResult

    def run(self, data: object, outcomes: object = None, **arguments: object) -> LearnResult:
        """As `Job.run`. `outcomes` is the target column, if `data` does not hold it."""
        data, target = attach_target(data, outcomes, self.config.target)
        arguments.setdefault("target", target)
        return super().run(data, **arguments)  # type: ignore[arg-type]

    def predict_proba(self, row: object = None, hint: object = None) -> dict[object, float]:
        """As `predict`, but return the probability of each class."""
        self.predict(row, hint)
        return self._get_buffer().decode_probabilities()

    def update(self, outcome: object) -> None:
        """Score and learn the row that was predicted last. A new label adds a class."""
        try:
            Job.update(self, outcome)
        except UnknownLabelError:
            buffer = self._get_buffer()
            row, hint = buffer.source
            if buffer.accepts_raw_rows:
                row, hint = dict(zip(self.state.model.columns.names, buffer.inputs.tolist())), None
            self.flush_rows()
            label = parse_label(outcome)
            assert label is not None
            for model in filter(None, (self.state.model, self.state.unhinted_model)):
                add_classes(model, [label], "The target")
            self.predict(row, hint)
            Job.update(self, outcome)

    def strongest(self, count: int = FEATURE_COUNT) -> dict[str, float]:
        """Return the largest linear coefficients, in log-odds or in the target's units.

        That of a numeric column is for one standard deviation, and that of a word for its presence.
        """
        self.score_logged_rows()
        return find_strongest_features(self.state.model, count)

    def _get_buffer(self) -> ExampleBuffer:
        assert self._session and isinstance(self._session.buffer, ExampleBuffer)
        return self._session.buffer


@derive_signature(Learn)
def learn(data: object, target: object = None, **arguments: object) -> LearnResult:
    """Predict each row of a table or a LIBSVM file, and then learn from it.

    Args:
        data: A path, a directory, a list of paths, a dataframe, a dict of columns or an array.
        target: The name of the column to predict, or its values.
        **arguments: The options of `Learn`, the arguments of `Learn.run`, and `state`.

    >>> learn({"colour": ["red", "blue", "blue"] * 20}, [1, 0, 0] * 20).accuracy > 0.9
    True
    """
    data, name = attach_target(data, target)
    return run_job(Learn, data, arguments | {"target": name})
