"""A neural network with one hidden layer, trained by stochastic gradient descent with replay."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, inline, noinline
from regretless.models.learn.examples import pad_array
from regretless.models.learn.window import INDEX_MASK, MISSING, WINDOW_SIZE, RowWindow
from regretless.state import register
from regretless.state.fields import ArrayOf, Booleans, Floats, Scratch
from regretless.vectors import clip, dot, exp_nonpositive

# Loops use the arrays' lengths: one of constant length is unrolled instead of vectorised.
HIDDEN_SIZE = 64
#: The network reads this many of the window's features. The first one is replaced by the bias.
MAX_INPUTS = 64
#: Categories are hashed to this many rows of input weights.
EMBEDDING_COUNT = 256
#: Each new row is followed by this many rows drawn from the window.
REPLAY_COUNT = 5
LEARNING_RATE = 0.13
#: The input weights learn this many times as fast as the output weights.
INPUT_RATE_FACTOR = 4.0
# The learning rate is divided by sqrt(1 + rows / this).
_DECAY_ROWS = 200.0
# Predictions use a moving average of the weights, which removes most of the noise of the steps.
CURRENT, AVERAGED = range(2)
_AVERAGING_INTERVAL, _MAX_AVERAGING_ROWS = 8, 200.0
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@register(
    "learn.network",
    input_weights=ArrayOf(np.float32, 2, "MAX_INPUTS + EMBEDDING_COUNT", "HIDDEN_SIZE"),
    output_weights=ArrayOf(np.float32, 2, None, "HIDDEN_SIZE"),
    is_seen=Booleans("output_weights.shape[1]"),
    replay_phase=Floats(1, minimum=0, below=1),
    input_rows=Scratch("MAX_INPUTS", dtype=np.int64),
    inputs=Scratch("MAX_INPUTS", dtype=np.float32),
    hidden=Scratch("HIDDEN_SIZE", dtype=np.float32),
    gradient=Scratch("HIDDEN_SIZE", dtype=np.float32),
    outputs=Scratch("output_weights.shape[1]"),
    predictions=Scratch("output_weights.shape[1]"),
)
class Network(Part):
    """Rectified linear units with a softmax output, or one linear output for a regression.

    It learns smooth and oblique structure, for which trees need many rows.

    Attributes:
        is_seen: Whether each class has occurred. The others have probability 0.
        replay_phase: The position in the window, from 0 to 1, of the last replayed row.
        predictions: The class probabilities, or the target, for the row that was predicted last.
    """

    def __init__(self) -> None:
        weights = np.random.default_rng(0).uniform(-0.5, 0.5, (MAX_INPUTS, HIDDEN_SIZE))
        shape = 2, MAX_INPUTS + EMBEDDING_COUNT, HIDDEN_SIZE
        self.input_weights = pad_array(np.array([weights, weights], np.float32), shape)
        self.output_weights = np.zeros((2, 0, HIDDEN_SIZE), np.float32)
        self.is_seen, self.replay_phase = np.zeros(0, bool), np.zeros(1)
        self.input_rows = np.zeros(MAX_INPUTS, np.int64)
        self.inputs = np.zeros(MAX_INPUTS, np.float32)
        self.hidden = np.zeros(HIDDEN_SIZE, np.float32)
        self.gradient = np.zeros(HIDDEN_SIZE, np.float32)
        self.resize(1)

    def resize(self, output_count: int) -> None:
        self.output_weights = pad_array(self.output_weights, (2, output_count, HIDDEN_SIZE))
        self.is_seen = pad_array(self.is_seen, (output_count,))
        self.outputs, self.predictions = np.zeros(output_count), np.zeros(output_count)

    def predict(self, window: RowWindow) -> None:
        """Write `predictions` for the window's loaded row."""
        self.compute_outputs(window, window.row, 0, 1, AVERAGED)
        for k in range(len(self.outputs)):
            self.predictions[k] = self.outputs[k]
        if len(self.outputs) == 1:
            self.predictions[0] = window.target_center + self.outputs[0] * window.target_scale

    @noinline
    def compute_outputs(
        self, window: RowWindow, values: Array, start: int, stride: int, version: int
    ) -> None:
        """Run the network on the features `values[start::stride]`, with one set of weights."""
        inputs, input_rows, hidden = self.inputs, self.input_rows, self.hidden
        weights, outputs, is_seen = self.input_weights[version], self.outputs, self.is_seen
        count = min(len(window.row), MAX_INPUTS)
        scale = 1.5 / math.sqrt(max(count, 8))
        inputs[0], input_rows[0] = 1.0, 0
        for j in range(1, count):
            value = values[(start + j * stride) & INDEX_MASK]
            if window.is_categorical[j]:
                code = int(clip(value, 0.0, 1e9)) & INDEX_MASK
                inputs[j], input_rows[j] = value != MISSING, MAX_INPUTS + code % EMBEDDING_COUNT
            else:
                inputs[j], input_rows[j] = scale * window.standardize(j, value), j
        for h in range(len(hidden)):
            hidden[h] = 0.0
        for j in range(0, count - 3, 4):
            _add_four_rows(hidden, inputs[j:], weights, input_rows[j:])
        for j in range(count - count % 4, count):
            _add_scaled(hidden, inputs[j], weights[input_rows[j] & INDEX_MASK])
        for h in range(len(hidden)):
            hidden[h] = max(hidden[h], np.float32(0.0))
        hidden[0] = 1.0  # This unit is the bias of the outputs.
        largest = -math.inf
        for k in range(len(outputs)):
            outputs[k] = dot(hidden, self.output_weights[version, k])
            largest = max(largest, outputs[k]) if is_seen[k] else largest
        if len(outputs) > 1:
            total = 0.0
            for k in range(len(outputs)):
                outputs[k] = is_seen[k] * exp_nonpositive(min(outputs[k] - largest, 0.0))
            for k in range(len(outputs)):
                total += outputs[k]
            for k in range(len(outputs)):
                outputs[k] *= 1.0 / max(total, 1.0)

    @noinline
    def update(self, window: RowWindow) -> None:
        """Learn the window's newest row, and replay some older ones."""
        row_count, oldest_row = window.row_count[0], window.get_oldest_row(WINDOW_SIZE)
        rate = LEARNING_RATE / math.sqrt(1.0 + (row_count - oldest_row) / _DECAY_ROWS)
        index, features = window.get_index(row_count - 1), window.features.reshape(-1)
        self.is_seen[window.labels[index]] = True
        for step in range(1 + REPLAY_COUNT):
            if step:
                # This sequence visits the window more evenly than random numbers do.
                self.replay_phase[0] = (self.replay_phase[0] + _GOLDEN_RATIO) % 1.0
                offset = int(self.replay_phase[0] * (row_count - oldest_row))
                index = window.get_index(oldest_row + offset)
            self.compute_outputs(window, features, index, window.capacity, CURRENT)
            self.descend(window, index, rate * min(window.weights[index], 4.0))
        if row_count % _AVERAGING_INTERVAL == 0:
            span = min(0.05 * (row_count - oldest_row), _MAX_AVERAGING_ROWS)
            fraction = np.float32(_AVERAGING_INTERVAL / (_AVERAGING_INTERVAL + span))
            _update_average(self.input_weights, fraction)
            _update_average(self.output_weights, fraction)

    def descend(self, window: RowWindow, index: int, rate: float) -> None:
        """Take a gradient step on the row whose outputs were computed last."""
        hidden, gradient, outputs = self.hidden, self.gradient, self.outputs
        label, target = window.labels[index], 1.0
        if len(outputs) == 1:
            difference = window.values[0, index] - window.target_center
            target = difference / window.target_scale if window.target_scale else 0.0
        # Dividing by the squared norm keeps the output's step from overshooting.
        rate /= 1.0 + rate * dot(hidden, hidden) * (2.0 if len(outputs) == 1 else 0.25)
        for h in range(len(hidden)):
            gradient[h] = 0.0
        for k in range(len(outputs)):
            error = clip((target if k == label else 0.0) - outputs[k], -2.0, 2.0)
            if abs(error) > 0.003:  # Most classes are far too unlikely to matter.
                _add_scaled(gradient, np.float32(error), self.output_weights[CURRENT, k])
                _add_scaled(self.output_weights[CURRENT, k], np.float32(rate * error), hidden)
        for h in range(len(hidden)):
            gradient[h] = gradient[h] if hidden[h] > 0.0 else np.float32(0.0)
        for j in range(min(len(window.row), MAX_INPUTS)):
            weights = self.input_weights[CURRENT, self.input_rows[j] & INDEX_MASK]
            _add_scaled(weights, np.float32(INPUT_RATE_FACTOR * rate * self.inputs[j]), gradient)


@inline
def _add_scaled(out: Array, factor: np.float32, values: Array) -> None:
    for h in range(len(out)):
        out[h] += factor * values[h]


@inline
def _add_four_rows(out: Array, factors: Array, matrix: Array, rows: Array) -> None:
    """Do four calls of `_add_scaled` in one pass, which saves loads and stores of `out`."""
    a, b, c, d = factors[0], factors[1], factors[2], factors[3]
    first, second, third, fourth = (
        matrix[rows[0]],
        matrix[rows[1]],
        matrix[rows[2]],
        matrix[rows[3]],
    )
    for h in range(len(out)):
        out[h] += (a * first[h] + b * second[h]) + (c * third[h] + d * fourth[h])


def _update_average(weights: Array, fraction: np.float32) -> None:
    current, averaged = weights[CURRENT].reshape(-1), weights[AVERAGED].reshape(-1)
    for i in range(len(averaged)):
        averaged[i] += fraction * (current[i] - averaged[i])
