"""The figures, baselines and charts of `learn`."""

from functools import cache

import numpy as np

from regretless.arrays import Array
from regretless.jobs.learn.metrics import OWN_NAME
from regretless.jobs.learn.model import LearnContext, LearnModel
from regretless.models.learn.binary import BinaryClassifier
from regretless.models.learn.nonlinear import NonlinearModels
from regretless.models.learn.regression import Regressor
from regretless.pipeline import Summary
from regretless.pipeline.result import create_regret_charts
from regretless.reports.charts import Chart

FEATURE_COUNT, WORST_SERIES_COUNT = 20, 5
#: With more classes than this, the confusion matrix lists only its non-zero entries.
MAX_DENSE_CONFUSION = 30


def get_method_name(model: LearnModel) -> str | None:
    if model.learner is None:
        return None
    return "ensemble" if model.learner.is_ensemble else "linear"


def build_summary(context: LearnContext) -> Summary:
    """Return the summary of all rows so far."""
    model, state = context.model, context.state
    metrics, classes = model.metrics, model.classes
    assert model.learner is not None
    baselines = metrics.compute_baselines(state.scores, classes is not None)
    figures: dict[str, object] = {"task": context.config.task, "method": get_method_name(model)}
    figures |= {"rounds": metrics.row_count} | baselines[OWN_NAME]
    if classes and classes.is_binary:
        figures |= {"probability_of": classes.get_names()[1]} | metrics.compute_ranking_figures()
    elif classes:
        figures |= {"macro_f1": metrics.compute_macro_f1(), "class_count": len(classes.labels)}
        figures["confusion_matrix"] = _describe_confusion(context)
    if classes and metrics.confusion.sum() < 0.999999 * metrics.total_weight:
        context.notes.append("Only log loss and accuracy cover the rows that release 0.1 learned.")
    if model.learner.is_ensemble:
        best_member, regret, bound = model.learner.mixture.compute_regret()
        figures |= {"best_member": best_member, "regret": regret, "regret_bound": bound}
        figures["important_features"] = compute_importances(model, FEATURE_COUNT)
    figures["strongest_features"] = find_strongest_features(model, FEATURE_COUNT)
    if state.schema.ids:
        figures |= _describe_series(context)
    charts = create_regret_charts(state.score_history)
    charts += _create_calibration_charts(model) + _create_weight_charts(model)
    hint_effect = state.describe_hint_effect("log loss" if classes else "squared error")
    return Summary(
        figures, {name: dict(row) for name, row in baselines.items()}, hint_effect, charts
    )


def find_strongest_features(model: LearnModel, count: int) -> dict[str, float]:
    """Return the largest linear coefficients by name; with several classes, `name -> class`."""
    if model.learner is None:
        return {}
    dense, sparse = model.learner.get_coefficients()
    names = model.columns.names[: len(dense)] + model.vocabulary.names
    coefficients = np.concatenate([dense, sparse])[: len(names)]
    if coefficients.ndim == 1 or model.classes is None:
        return {names[i]: float(coefficients[i]) for i in _find_largest(coefficients, count)}
    classes = model.classes.get_names()
    values = coefficients[:, : len(classes)].ravel()
    return {
        f"{names[i // len(classes)]} -> {classes[i % len(classes)]}": float(values[i])
        for i in _find_largest(values, count)
    }


def compute_importances(model: LearnModel, count: int) -> dict[str, float]:
    """Return each column's share of the gain of the forest's splits, largest first."""
    assert model.learner is not None
    nonlinear = model.learner.nonlinear
    assert isinstance(nonlinear, NonlinearModels)
    sources = iter(model.columns.names), iter(model.text_columns)
    names = [next(sources[flag], "") for flag in nonlinear.window.is_categorical[1:].tolist()]
    gains = nonlinear.forest.splitter.importances[1:]
    return {names[i]: float(gains[i] / gains.sum()) for i in _find_largest(gains, count)}


def _find_largest(values: Array, count: int) -> list[int]:
    """Return the indices of the largest non-zero magnitudes."""
    magnitudes = np.abs(values)
    threshold = np.partition(magnitudes, -count)[-count] if 0 < count < len(values) else 0.0
    indices = np.flatnonzero((magnitudes >= threshold) & (magnitudes > 0))
    return indices[np.argsort(-magnitudes[indices], kind="stable")[:count]].tolist()


def _describe_confusion(context: LearnContext) -> dict[str, dict[str, float]]:
    """Return the weight of each predicted class, for each true class."""
    classes, confusion = context.model.classes, context.model.metrics.confusion
    assert classes is not None
    names = classes.get_names()
    indices = [index for index in classes.get_sorted_indices() if index < len(confusion)]
    rows = (confusion if context.config.weight else confusion.astype(np.int64)).tolist()
    is_dense = len(indices) <= MAX_DENSE_CONFUSION
    return {
        names[i]: {names[j]: rows[i][j] for j in indices if is_dense or rows[i][j]} for i in indices
    }


def _describe_series(context: LearnContext) -> dict[str, object]:
    labels, is_classification = context.state.series.get_labels(), bool(context.model.classes)
    columns = context.model.metrics.compute_series_figures(is_classification)
    losses = columns["log_loss" if is_classification else "rmse"]

    def select_series(indices: Array) -> dict[str, dict[str, object]]:
        records = zip(*(column[indices].tolist() for column in columns.values()))
        return {labels[i]: dict(zip(columns, row)) for i, row in zip(indices.tolist(), records)}

    worst = np.array(_find_largest(np.nan_to_num(losses), WORST_SERIES_COUNT), np.intp)
    return {
        "series_count": len(labels),
        "worst_series": select_series(worst),
        "series": cache(lambda: select_series(np.arange(len(losses)))),
    }


def _create_calibration_charts(model: LearnModel) -> list[Chart]:
    if not (model.classes and model.metrics.histogram.any()):
        return []
    probabilities, frequencies = model.metrics.compute_calibration()
    event = model.classes.get_names()[1] if model.classes.is_binary else "the predicted class"
    caption = f"How often the label was {event}, in ten equal groups of rows by its probability."
    series = {"observed": frequencies, "perfect calibration": probabilities}
    x_unit = "predicted probability"
    return [Chart("Calibration", probabilities, series, "frequency", caption, x_unit=x_unit)]


def _create_weight_charts(model: LearnModel) -> list[Chart]:
    """Chart the largest coefficients among those whose history is kept."""
    if isinstance(learner := model.learner, BinaryClassifier):
        models = learner.models
    elif isinstance(learner, Regressor):
        models = learner.serial.additive.models
    else:
        return []
    round_count, stride = int(models.round_count[0]), int(models.dense_history.stride[0])
    names, paths = [], []
    for history, current, feature_names in zip(
        (models.dense_history, models.sparse_history),
        models.get_coefficients(),
        (model.columns.names, model.vocabulary.names),
    ):
        width = min(history.snapshots.shape[1], len(feature_names))
        names += feature_names[:width]
        paths.append(
            np.vstack([history.snapshots[: round_count // stride, :width], current[:width]])
        )
    path = np.hstack(paths)
    x = np.append(np.arange(stride, round_count + 1, stride), round_count)
    series = {names[i]: path[:, i] for i in _find_largest(path[-1], 8)}
    caption = "The largest linear coefficients: the effect of one standard deviation, or of a word."
    chart = Chart("Weights over time", x, series, "effect", caption, x_unit="rows learned")
    return [chart] * bool(series)
