"""The most recent training rows, which the non-linear models share."""

import math

import numpy as np

from regretless.jit import Part, noinline
from regretless.models.learn.examples import Example, pad_array
from regretless.state import register
from regretless.state.fields import Booleans, Floats, Integer, Integers, Scratch
from regretless.vectors import clip, divide_or_zero

#: The number of rows that are kept. It is a power of two.
WINDOW_SIZE = 8192
#: What a missing value is stored as. A split between it and any value isolates the missing ones.
MISSING = -1e300
#: Each row has two values to predict: for a regression, its target and its linear residual.
VALUE_COUNT = 2
CENTER, INVERSE_SCALE = range(2)
#: Masking an index changes no value, but lets the compiler omit its check for negative indices.
INDEX_MASK = 0x7FFFFFFF


@register(
    "learn.row_window",
    features=Floats(None, None),
    is_categorical=Booleans("len(features)"),
    output_count=Integer(1),
    labels=Integers("features.shape[1]", minimum=0, below="output_count"),
    values=Floats("VALUE_COUNT", "len(labels)"),
    weights=Floats("len(labels)"),
    row_count=Integers(1, minimum=0, below=2**62),
    first_row=Integers(1, minimum=0, below="row_count[0] + 1"),
    scales=Floats("len(features) + 1", 2),
    row=Scratch("len(features)"),
    invariants=("len(labels) > 0", "len(features) > 0", "not is_categorical[0]"),
)
class RowWindow(Part):
    """A ring buffer of rows. Row number i is stored at index i modulo the capacity.

    A row contributes `values[v] * weight` to output `label`. In a classification the label is the
    class and the values are 1, and in a regression the label is 0.

    Attributes:
        features: One array for each feature. The first is the series' last target, and the
            others are the numeric and categorical columns in the order in which they were added.
        first_row: Rows before this one were discarded after a drift.
        scales: The centre and inverse scale of the target, and then of each feature.
        row: The features of the row that was loaded last.
    """

    def __init__(self) -> None:
        self.features, self.is_categorical = np.zeros((1, 1)), np.zeros(1, bool)
        self.output_count, self.labels = 1, np.zeros(1, np.int64)
        self.values, self.weights = np.zeros((VALUE_COUNT, 1)), np.zeros(1)
        self.row_count, self.first_row = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self.scales, self.row = np.zeros((2, 2)), np.zeros(1)

    @property
    def capacity(self) -> int:
        return len(self.labels)

    def resize(self, column_count: int, category_count: int, row_count: int) -> None:
        """Append columns, and allocate space for `row_count` rows or the whole window."""
        old_category_count = int(self.is_categorical.sum())
        added = [False] * (column_count + old_category_count + 1 - len(self.features))
        added += [True] * (category_count - old_category_count)
        self.is_categorical = np.append(self.is_categorical, np.array(added, bool))
        capacity = max(self.capacity, min(1 << row_count.bit_length(), WINDOW_SIZE))
        self.features = pad_array(self.features, (len(self.is_categorical), capacity), MISSING)
        self.labels = pad_array(self.labels, (capacity,))
        self.values = pad_array(self.values, (VALUE_COUNT, capacity))
        self.weights = pad_array(self.weights, (capacity,))
        self.scales = pad_array(self.scales, (len(self.features) + 1, 2))
        self.row = pad_array(self.row, (len(self.features),))

    def get_index(self, row_number: int) -> int:
        return row_number & (self.capacity - 1)

    def get_oldest_row(self, size: int) -> int:
        """Return the number of the oldest usable row among the last `size`."""
        return max(self.first_row[0], self.row_count[0] - min(size, self.capacity))

    @property
    def target_center(self) -> float:
        return self.scales[0, CENTER]

    @property
    def target_scale(self) -> float:
        return divide_or_zero(1.0, self.scales[0, INVERSE_SCALE])

    def standardize(self, j: int, value: float) -> float:
        """Return the z-score of a value of feature j, with its tails compressed; 0 if missing."""
        score = clip(
            (value - self.scales[j + 1, CENTER]) * self.scales[j + 1, INVERSE_SCALE], -50.0, 50.0
        )
        return 0.0 if value == MISSING else score / math.sqrt(1.0 + 0.3 * abs(score))

    @noinline
    def fit_scales(self, first_row: int) -> None:
        """Estimate the mean and the mean absolute deviation of the target and of each feature."""
        for j in range(len(self.scales)):
            column = self.features[j - 1] if j else self.values[0]
            count, offset, total, deviation = 0, 0.0, 0.0, 0.0
            for row in range(first_row, self.row_count[0]):
                value = column[self.get_index(row)]
                if value != MISSING:
                    # Summing differences gives a constant column exactly no deviation.
                    offset = offset if count else value
                    count, total = count + 1, total + (value - offset)
            mean = offset + total / max(count, 1)
            for row in range(first_row, self.row_count[0]):
                value = column[self.get_index(row)]
                deviation += 0.0 if value == MISSING else abs(value - mean)
            self.scales[j, CENTER] = mean
            self.scales[j, INVERSE_SCALE] = count / deviation if deviation > 1e-150 else 0.0

    def load_row(self, example: Example, last_target: float) -> None:
        self.row[0] = MISSING if math.isnan(last_target) else last_target
        column, category = 0, 0
        for j in range(1, len(self.row)):
            value = math.nan
            if self.is_categorical[j]:
                if category < len(example.categories):
                    value = example.categories[category]
                category += 1
            else:
                if column < len(example.dense):
                    value = example.dense[column]
                column += 1
            self.row[j] = MISSING if math.isnan(value) else value

    def append_row(self, label: int, value: float, residual: float, weight: float) -> None:
        """Store the row that was loaded last."""
        index = self.get_index(self.row_count[0])
        for j in range(len(self.row)):
            self.features[j, index] = self.row[j]
        self.labels[index], self.weights[index] = label, weight
        self.values[0, index], self.values[1, index] = value, residual
        self.row_count[0] += 1
