"""Wide columns of quantile forecasts, such as `ETS-lo-90` and `ETS-q0.05`."""

import re
from collections.abc import Iterable

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.models.blend.quantiles import to_normal_scores
from regretless.tables import Chunk

# R and SQL exports replace the hyphens of an interval's column by dots or underscores.
_QUANTILE_COLUMN = re.compile(
    r"(.+)(?:[-_.](lo|hi)[-_.](\d+(?:\.\d+)?)|-q(0\.\d+|\de-\d+)|-q-(\d\d?)|-median)"
)

#: For each model, the column of each of its levels.
type QuantileColumns = dict[str, dict[float, str]]


def parse_quantile_columns(names: Iterable[str]) -> QuantileColumns:
    """Group columns by model. One without a suffix is a model's median."""
    models: QuantileColumns = {}
    for name in names:
        model, level = name, 0.5
        if match := _QUANTILE_COLUMN.fullmatch(name):
            model, side, percent, quantile, percentile = match.groups()
            if side and not 0 < float(percent) < 100:
                raise InputError(f"The level of column {name!r} must lie between 0 and 100.")
            level = 0.5 + float(percent or 0) / (200 if side == "hi" else -200)
            level = round(int(percentile) / 100 if percentile else float(quantile or level), 9)
            if not level:
                raise InputError(f"The quantile of column {name!r} must lie between 0 and 1.")
        columns = models.setdefault(model, {})
        if level in columns and level != 0.5:
            raise InputError(
                f"The columns {columns[level]!r} and {name!r} both hold the quantile {level:g} of "
                f"{model!r}. Leave one out with --drop."
            )
        columns[level] = name if match else columns.get(level, name)
    return models


def find_quantile_columns(model: str, names: Iterable[str]) -> list[str]:
    """Return the columns that have the model's name, in any letter case, and a level suffix."""
    matches = filter(None, map(_QUANTILE_COLUMN.fullmatch, names))
    return [match[0] for match in matches if match[1].casefold() == model.casefold()]


def read_quantiles(
    chunk: Chunk, columns: QuantileColumns, models: list[str], levels: Array
) -> Array:
    """Return an array of shape (rows, models, levels), with NaN for a model that sleeps.

    A level that a model skips is interpolated from its others, linearly in normal scores. A model
    with one level takes the other models' mean spread. Quantiles that cross are sorted.
    """
    values, scores = (
        np.full((len(chunk), len(models), len(levels)), np.nan),
        to_normal_scores(levels),
    )
    single_levels = []
    for index, model in enumerate(models):
        own_levels = np.array(sorted(columns.get(model, ())))
        if not len(own_levels):
            continue
        given = chunk.numbers([columns[model][level] for level in own_levels.tolist()])
        is_given = ~np.isnan(given)
        patterns = is_given[:1] if (is_given == is_given[0]).all() else np.unique(is_given, axis=0)
        for pattern in patterns[patterns.any(axis=1)]:
            rows = np.flatnonzero((is_given == pattern).all(axis=1))
            known, known_scores = (
                np.sort(given[rows][:, pattern]),
                to_normal_scores(own_levels[pattern]),
            )
            if len(known_scores) == 1:
                single_levels.append((index, rows, known, known_scores))
            else:
                values[rows, index] = _limit_below(_interpolate(known, known_scores, scores), known)
    awake_counts = (~np.isnan(values[:, :, :1])).sum(axis=1)
    means = np.nansum(values, axis=1) / np.where(awake_counts, awake_counts, np.nan)
    for index, rows, known, known_scores in single_levels:
        offsets = means[rows] - _interpolate(means[rows], scores, known_scores)
        values[rows, index] = _limit_below(known + offsets, known)
    return values


def _interpolate(values: Array, scores: Array, new_scores: Array) -> Array:
    segments = np.clip(np.searchsorted(scores, new_scores, "right") - 1, 0, len(scores) - 2)
    fractions = (new_scores - scores[segments]) / np.diff(scores)[segments]
    return (1 - fractions) * values[:, segments] + fractions * values[:, segments + 1]


def _limit_below(values: Array, known: Array) -> Array:
    """Keep a row's quantiles non-negative if those that were given are."""
    return np.maximum(values, np.where(known[:, :1] >= 0, 0.0, -np.inf))
