"""Detection of a table that is sorted by its target, and so is not a stream."""

import numpy as np

from regretless.arrays import Array

_MIN_ROW_COUNT = 20


def may_be_sorted(first_targets: Array, class_count: int) -> bool:
    """Return whether a table's first targets allow `is_sorted_by_target`. This test is cheap."""
    steps = np.diff(first_targets[~np.isnan(first_targets)])
    return bool(
        (steps >= 0).all() or (steps <= 0).all() or np.count_nonzero(steps) < 3 * class_count
    )


def is_sorted_by_target(targets: Array, is_classification: bool) -> bool:
    """Return whether the targets, none of them missing, are grouped by class or monotonic."""
    change_count = np.count_nonzero(targets[1:] != targets[:-1])
    if len(targets) < _MIN_ROW_COUNT or not change_count:
        return False
    if not is_classification and not (
        (targets[1:] >= targets[:-1]).all() or (targets[1:] <= targets[:-1]).all()
    ):
        return False
    counts = np.unique(targets, return_counts=True)[1]
    changes_if_shuffled = len(targets) - (counts**2).sum() / len(targets)
    if change_count == len(counts) - 1:
        return bool(changes_if_shuffled >= 5)
    # A sorted training set followed by a sorted test set has a few runs of each class.
    return bool(change_count < 3 * len(counts) and 50 * change_count < changes_if_shuffled)


def shuffle_labelled_rows(has_target: Array) -> Array:
    """Return the rows with a target in a fixed pseudo-random order, and then the others."""
    labelled = np.random.default_rng(0).permutation(np.flatnonzero(has_target))
    return np.append(labelled, np.flatnonzero(~has_target))
