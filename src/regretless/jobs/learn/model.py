"""The model of `learn`: its columns, classes, learner and metrics."""

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.learn.config import LearnConfig
from regretless.jobs.learn.labels import (
    MAX_CLASSES,
    ClassLabels,
    Label,
    are_class_labels,
    quote_labels,
    sort_labels,
)
from regretless.jobs.learn.metrics import Metrics
from regretless.jobs.learn.vocabulary import Vocabulary
from regretless.losses import Logistic, Margin, Squared
from regretless.models.learn.base import SupervisedLearner
from regretless.models.learn.binary import BinaryClassifier
from regretless.models.learn.examples import ModelShape, pad_array
from regretless.models.learn.multiclass import MulticlassClassifier, ZeroOneLoss
from regretless.models.learn.regression import Regressor
from regretless.pipeline import TaskContext
from regretless.pipeline.input_columns import InputColumns
from regretless.state import Stateful, register
from regretless.state.fields import Boolean, Instance, Integers, ListOf, Nullable, Text

type LearnContext = TaskContext[LearnConfig, LearnModel]

#: The most weights that a multiclass model can have: its features times its classes.
MAX_WEIGHT_COUNT = 1 << 26


@register(
    "learn.model",
    columns=Instance(InputColumns),
    text_columns=ListOf(Text()),
    vocabulary=Instance(Vocabulary),
    is_libsvm=Nullable(Boolean()),
    classes=Nullable(Instance(ClassLabels)),
    accepts_new_classes=Boolean(),
    has_hints=Boolean(),
    learner=Nullable(Instance(SupervisedLearner)),
    series_row_counts=Integers(None),
    metrics=Instance(Metrics),
    invariants=("is_consistent()",),
)
class LearnModel(Stateful):
    """What `learn` has learned.

    Attributes:
        columns, text_columns: The numeric and the text features, in the learner's order.
        is_libsvm: Whether the input is LIBSVM files; None before the first input.
        classes: None for a regression.
        accepts_new_classes: Whether an unknown label adds a class. Otherwise it is an error.
        has_hints: Whether any hint has been given.
        learner: None until the task is known.
        series_row_counts: The number of rows of each series so far.
    """

    def __init__(self) -> None:
        self.columns, self.vocabulary, self.metrics = InputColumns(), Vocabulary(), Metrics()
        self.text_columns: list[str] = []
        self.is_libsvm: bool | None = None
        self.classes: ClassLabels | None = None
        self.accepts_new_classes = self.has_hints = False
        self.learner: SupervisedLearner | None = None
        self.series_row_counts = np.zeros(0, np.int64)

    def is_consistent(self) -> bool:
        """Return whether a loaded learner fits the columns and the classes."""
        if self.learner is None:
            return True
        is_multiclass = self.classes is not None and not self.classes.is_binary
        shape = self.learner.shape
        return (
            is_multiclass == isinstance(self.learner, MulticlassClassifier)
            and (self.classes is not None or isinstance(self.learner, Regressor))
            and shape.column_count <= len(self.columns.names)
            and shape.slot_count >= self.vocabulary.count_slots()
            and shape.category_count <= len(self.text_columns)
        )

    def create_losses(self, targets: Array) -> Margin:
        if isinstance(self.learner, MulticlassClassifier):
            return ZeroOneLoss(None, targets)
        return (Logistic if isinstance(self.learner, BinaryClassifier) else Squared)(None, targets)

    def to_log_odds(self, actions: Array) -> Array:
        """Convert a binary model's actions. Under the squared loss they are expected labels."""
        if isinstance(self.learner, BinaryClassifier):
            return actions
        return 2 * np.arctanh(np.clip(actions, -0.998, 0.998))

    def assign_positions(self, series: Array) -> Array:
        """Count rows, and return the index of each within its series."""
        size = max(len(self.series_row_counts), int(series.max()) + 1)
        self.series_row_counts = pad_array(self.series_row_counts, (size,))
        order = np.argsort(series, kind="stable")
        ranks = np.empty(len(series), np.int64)
        ranks[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
        positions = self.series_row_counts[series] + ranks
        self.series_row_counts += np.bincount(series, minlength=size)
        return positions


def get_shape(context: LearnContext) -> ModelShape:
    """Return the shape that the learner needs for the columns, series and classes so far."""
    model = context.model
    assert model.learner is not None
    is_multiclass = model.classes is not None and not model.classes.is_binary
    return ModelShape(
        column_count=len(model.columns.names),
        category_count=len(model.text_columns) * model.learner.is_ensemble,
        slot_count=len(model.vocabulary.names),
        series_count=max(len(context.state.series.ids), 1),
        class_count=max(len(model.classes.labels), 2) if model.classes and is_multiclass else 0,
    )


def prepare_learner(context: LearnContext, row_count: int) -> SupervisedLearner:
    """Return the learner, resized for the current shape and `row_count` more rows."""
    learner, shape = context.model.learner, get_shape(context)
    assert learner is not None
    feature_count = shape.column_count + shape.slot_count
    if feature_count * shape.class_count > MAX_WEIGHT_COUNT:
        raise InputError(
            f"{feature_count:,} features times {shape.class_count:,} classes"
            f" exceeds the limit of {MAX_WEIGHT_COUNT:,} weights. --drop a column of ids or text."
        )
    learner.resize(shape, learner.rounds + row_count)
    if learner.hints_last_target != bool(context.hint_name):
        learner.hints_last_target = bool(context.hint_name)
    return learner


def create_learner(
    context: LearnContext, labels: list[Label], row_count: int, subject: str, prefers_linear: bool
) -> None:
    """Fix the task, the classes and the method, from the options and the first targets.

    Args:
        context: Its model gets the learner.
        labels, row_count: The first table's distinct targets, and how many rows have one.
        subject: What messages call the target.
        prefers_linear: Whether the input is free text, sparse or very wide.
    """
    model, config = context.model, context.config
    if not (config.task or labels):
        raise InputError(
            f"{subject} has no values yet, so name the task: --task classification or "
            "regression (task=), or --classes."
        )
    is_ensemble = config.method == "ensemble" or (config.method == "auto" and not prefers_linear)
    is_classification = config.task == "classification" or (
        not config.task and are_class_labels(labels, row_count)
    )
    if is_classification:
        model.classes = _create_classes(config, labels, subject)
        # Numbers that merely looked like two classes may turn out to be counts.
        are_numbers = not any(isinstance(label, str) for label in labels)
        model.accepts_new_classes = not config.classes and not (are_numbers and not config.task)
    elif not config.task and 2 < len(labels) <= 10 < row_count / 5:
        context.notes.append(
            f"The target has {len(labels)} values, and is treated as a number. If they are"
            " classes, add --task classification."
        )
    is_logistic = is_classification and config.loss != "squared"
    if model.classes and not model.classes.is_binary:
        if not is_logistic:
            raise InputError(f"--loss squared needs two classes, but {subject} does not have two.")
        learner = model.learner = MulticlassClassifier(is_ensemble=is_ensemble)
        if config.classes:
            prepare_learner(context, 0)
            learner.stack.is_active[:] = True
    else:
        model.learner = (BinaryClassifier if is_logistic else Regressor)(is_ensemble=is_ensemble)
        model.accepts_new_classes &= is_logistic
    context.update_config(
        task="classification" if is_classification else "regression",
        loss="logistic" if is_logistic else "squared",
    )


def _create_classes(config: LearnConfig, labels: list[Label], subject: str) -> ClassLabels:
    labels = list(config.classes or labels)
    if config.positive is not None:
        if len(labels) > 1 and config.positive not in labels:
            raise InputError(
                f"{subject} has no label {quote_labels([config.positive])} for --positive. Its"
                f" labels are {quote_labels(labels)}. If it appears later, list all in --classes."
            )
        others = [label for label in labels if label != config.positive]
        negative = others[0] if len(others) == 1 else None
        is_closed = bool(config.classes) and negative is not None
        return ClassLabels([negative, config.positive], True, is_one_vs_rest=not is_closed)
    if len(labels) == 2:
        return ClassLabels(sort_labels(labels), is_binary=True)
    if len(labels) < 2 and set(labels) <= {-1, 0, 1}:
        return ClassLabels([None if labels in ([], [1]) else labels[0], 1.0], is_binary=True)
    if len(labels) == 1 and not config.task:
        raise InputError(
            f"{subject} has only the label {quote_labels(labels)} so far. Name the classes with"
            " --classes (classes=), or add --task classification to take them as they appear."
        )
    return ClassLabels(labels, is_binary=False)


def add_classes(model: LearnModel, labels: list[Label], subject: str) -> None:
    """Add those of `labels` that are new, where allowed. A third class ends a binary model."""
    classes, learner = model.classes, model.learner
    if classes is None or learner is None or classes.is_one_vs_rest:
        return
    known = set(classes.labels)
    new = [label for label in labels if label not in known]
    if classes.is_binary and classes.labels[0] is None and new:
        if negatives := [label for label in new if label in (-1, 0)]:
            classes.labels[0] = negatives[0]
        elif model.accepts_new_classes and (model.metrics.row_count or 1 in labels):
            classes.labels[0] = new[0]
        elif model.accepts_new_classes and len(new) == 2:
            classes.labels = list(sort_labels(new))
        new = [label for label in new if label not in classes.labels]
    if model.accepts_new_classes:
        check_class_count(len(classes.labels) + len(new), subject)
        extend_classes(model, new)


def extend_classes(model: LearnModel, labels: list[Label]) -> None:
    """Append new classes."""
    classes = model.classes
    assert classes is not None
    if labels and isinstance(model.learner, BinaryClassifier):
        model.learner = MulticlassClassifier.from_binary(model.learner)
        classes.is_binary = False
        classes.labels = [] if classes.labels[0] is None else classes.labels
        model.metrics.histogram = np.zeros((2, 0))  # Its event changes.
    classes.labels += labels


def check_class_count(class_count: int, subject: str) -> None:
    if class_count > MAX_CLASSES:
        raise InputError(
            f"{subject} has over {MAX_CLASSES:,} distinct labels, the limit for classes. For a"
            " number, use --task regression; otherwise choose another column with --target."
        )
