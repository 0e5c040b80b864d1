"""Stacking of class probabilities by multinomial logistic regression."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.models.kalman import Kalman
from regretless.models.learn.base import (
    HEADER_SIZE,
    MEMBER_WEIGHTS,
    SERIAL_WEIGHT,
    SupervisedLearner,
)
from regretless.models.learn.examples import pad_array
from regretless.models.learn.forest import RECENT_GROUP, SERIAL_GROUP, STATIC_GROUP
from regretless.models.learn.mixture import (
    FOREST_MEMBER,
    LINEAR_MEMBER,
    MEMBER_COUNT,
    NEIGHBORS_MEMBER,
    STACK_MEMBER,
    MemberMixture,
)
from regretless.models.learn.nonlinear import NonlinearInterface
from regretless.state import register
from regretless.state.fields import Booleans, Floats, Instance, Integer, Scratch
from regretless.vectors import dot, exp_nonpositive, fill

#: Probabilities are clipped to this before a log loss is taken.
MIN_PROBABILITY = 1e-6
# The inputs of each class. The static stack reads those before `SERIAL_LINEAR`. A model's input is
# its log probability, and a recency input is a log ratio to the class frequency.
STATIC_LINEAR, STATIC_FOREST, NARROW_KERNEL, WIDE_KERNEL, HINT = range(5)
SERIAL_LINEAR, FINE_FOREST, COARSE_FOREST, RECENT_FOREST, NETWORK = range(5, 10)
TRANSITION, SHORT_RECENCY, LONG_RECENCY, IS_LAST_CLASS = range(10, 14)
INPUT_COUNT = 14
# A classifier's ticket has the header, the inputs of a binary linear model, and then these vectors
# with an entry for each class. The inputs of each class come last.
LINEAR_INPUT_SIZE = 10
VECTORS = HEADER_SIZE + LINEAR_INPUT_SIZE
PROBABILITIES, FREQUENCIES, STATIC, SERIAL, FIRST_MEMBER = range(5)
VECTOR_COUNT = FIRST_MEMBER + MEMBER_COUNT
_RECENCY_DECAYS = (0.9, 0.995)


def get_ticket_size(class_count: int) -> int:
    return VECTORS + (VECTOR_COUNT + INPUT_COUNT) * class_count


def resize_tickets(learner: SupervisedLearner, old_count: int, class_count: int) -> None:
    """Extend the learner's tickets, including pending ones, to `class_count` classes."""
    old_size, learner.ticket_size = get_ticket_size(old_count), get_ticket_size(class_count)
    for queue in learner.round_state.queues:
        tickets, count = queue.resize_tickets(old_size + 1), len(queue)
        header, vectors, inputs, rest = np.hsplit(
            tickets, [VECTORS, VECTORS + VECTOR_COUNT * old_count, old_size]
        )
        vectors = vectors.reshape(count, VECTOR_COUNT, old_count)
        vectors = pad_array(vectors, (count, VECTOR_COUNT, class_count)).reshape(count, -1)
        inputs = pad_array(inputs, (count, INPUT_COUNT * class_count))
        queue.tickets = np.hstack([header, vectors, inputs, rest])


@register(
    "learn.class_stack",
    class_count=Integer(),
    is_active=Booleans("class_count"),
    counts=Floats("class_count"),
    recent_counts=Floats(2, "class_count"),
    transitions=Floats("class_count", "class_count"),
    static_model=Instance(Kalman, size="SERIAL_LINEAR"),
    serial_model=Instance(Kalman, size="INPUT_COUNT"),
    linear_probabilities=Scratch(2, "class_count"),
    mean_inputs=Scratch("INPUT_COUNT"),
    centered_inputs=Scratch("INPUT_COUNT"),
)
class ClassStack(Part):
    """Two softmax models with one weight for each input, shared by all classes.

    Each is trained by online Newton steps. Because the weights are shared, a new class needs none.

    Attributes:
        is_active: Whether a class has been declared or learned. The others have probability 0.
        counts, recent_counts: The total weight of each class, and two discounted totals.
        transitions: How often each class was followed by each other.
        linear_probabilities: The argument of `predict`: the static and serial linear predictions.
    """

    def __init__(self, is_ensemble: bool) -> None:
        self.class_count, self.is_active = 0, np.zeros(0, bool)
        self.counts, self.recent_counts = np.zeros(0), np.zeros((2, 0))
        self.transitions = np.zeros((0, 0))
        priors = np.full(INPUT_COUNT, 0.12)
        priors[HINT] = 0.5
        self.static_model = Kalman(priors[:SERIAL_LINEAR], 5e-5)
        self.serial_model = Kalman(priors, 5e-5)
        static, serial = self.static_model.weights, self.serial_model.weights
        static[STATIC_LINEAR] = serial[SERIAL_LINEAR] = 0.5 if is_ensemble else 1.0
        if is_ensemble:
            static[[STATIC_FOREST, NARROW_KERNEL, WIDE_KERNEL]] = 0.3, 0.1, 0.1
            serial[[FINE_FOREST, COARSE_FOREST, NARROW_KERNEL, WIDE_KERNEL, NETWORK]] = 0.1
        self.linear_probabilities = np.zeros((2, 0))
        self.mean_inputs, self.centered_inputs = np.zeros(INPUT_COUNT), np.zeros(INPUT_COUNT)

    def resize(self, class_count: int) -> None:
        self.class_count = class_count
        self.is_active = pad_array(self.is_active, (class_count,))
        self.counts = pad_array(self.counts, (class_count,))
        self.recent_counts = pad_array(self.recent_counts, (2, class_count))
        self.transitions = pad_array(self.transitions, (class_count, class_count))
        self.linear_probabilities = np.zeros((2, class_count))

    def get_vector(self, ticket: Array, index: int) -> Array:
        return ticket[VECTORS + index * self.class_count :][: self.class_count]

    def get_inputs(self, ticket: Array, k: int) -> Array:
        return ticket[VECTORS + VECTOR_COUNT * self.class_count + k * INPUT_COUNT :][:INPUT_COUNT]

    def to_class(self, value: float) -> int:
        """Return a class index, or -1 for NaN and any other value out of range."""
        return int(value) if 0.0 <= value < self.class_count else -1

    @noinline
    def write_linear_inputs(
        self, ticket: Array, last_class: int, hinted_class: int, hint_strength: float
    ) -> None:
        """Write the class frequencies, and the inputs that come from no non-linear model."""
        frequencies, total = self.get_vector(ticket, FREQUENCIES), 0.0
        short_total, long_total, transition_total = 0.0, 0.0, 0.0
        for k in range(self.class_count):
            frequencies[k] = self.counts[k] + 0.5 if self.is_active[k] else 0.0
            total += frequencies[k]
            short_total += self.recent_counts[0, k]
            long_total += self.recent_counts[1, k]
            transition_total += self.transitions[last_class, k] if last_class >= 0 else 0.0
        for k in range(self.class_count):
            inputs = self.get_inputs(ticket, k)
            fill(inputs, 0.0)
            if not self.is_active[k]:
                continue
            frequencies[k] /= total
            static, serial = self.linear_probabilities[0, k], self.linear_probabilities[1, k]
            inputs[STATIC_LINEAR] = inputs[SERIAL_LINEAR] = math.log(static + 1e-4)
            if serial != static:
                inputs[SERIAL_LINEAR] = math.log(serial + 1e-4)
            inputs[HINT] = hint_strength if k == hinted_class else 0.0
            if last_class >= 0:
                inverse = 1.0 / frequencies[k]
                short, long = self.recent_counts[0, k] * inverse, self.recent_counts[1, k] * inverse
                transition = self.transitions[last_class, k] * inverse
                inputs[TRANSITION] = math.log((transition + 3.0) / (transition_total + 3.0))
                inputs[SHORT_RECENCY] = math.log((short + 1.0) / (short_total + 1.0))
                inputs[LONG_RECENCY] = math.log((long + 3.0) / (long_total + 3.0))
                inputs[IS_LAST_CLASS] = 3.0 if k == last_class else 0.0

    @noinline
    def write_nonlinear_inputs(self, ticket: Array, models: NonlinearInterface) -> None:
        """Write the inputs, and the member predictions, of the non-linear models."""
        trees, neighbors = models.tree_predictions, models.neighbor_predictions[0]
        frequencies, last_output = self.get_vector(ticket, FREQUENCIES), trees.shape[2] - 1
        active_count, pooled_frequency = 0, 0.0
        for k in range(self.class_count):
            active_count += self.is_active[k]
            pooled_frequency += frequencies[k] if k >= last_output else 0.0
        floor = 0.02 / max(active_count, 1)
        forest_member = self.get_vector(ticket, FIRST_MEMBER + FOREST_MEMBER)
        neighbors_member = self.get_vector(ticket, FIRST_MEMBER + NEIGHBORS_MEMBER)
        for k in range(self.class_count):
            forest_member[k] = neighbors_member[k] = 0.0
            if not self.is_active[k]:
                continue
            inputs, output = self.get_inputs(ticket, k), min(k, last_output)
            share = frequencies[k] / pooled_frequency if k >= last_output else 1.0
            fine = 0.5 * (trees[STATIC_GROUP, 0, output] + trees[SERIAL_GROUP, 0, output])
            coarse = 0.5 * (trees[STATIC_GROUP, 1, output] + trees[SERIAL_GROUP, 1, output])
            static = 0.5 * (trees[STATIC_GROUP, 0, output] + trees[STATIC_GROUP, 1, output])
            inputs[STATIC_FOREST] = math.log(share * static + floor)
            inputs[NETWORK] = math.log(share * models.network_predictions[output] + floor)
            inputs[FINE_FOREST] = math.log(share * fine + floor)
            inputs[COARSE_FOREST] = math.log(share * coarse + floor)
            inputs[RECENT_FOREST] = math.log(share * trees[RECENT_GROUP, 1, output] + floor)
            inputs[NARROW_KERNEL] = math.log(share * neighbors[0, output] + 3.0 * floor)
            inputs[WIDE_KERNEL] = math.log(share * neighbors[1, output] + 3.0 * floor)
            forest_member[k] = share * static + floor
            neighbors_member[k] = share * neighbors[1, output] + 3.0 * floor
        _normalize(forest_member)
        _normalize(neighbors_member)

    @noinline
    def predict(self, ticket: Array, is_ensemble: bool) -> None:
        """Write the static, serial and final probabilities, from the inputs in `ticket`."""
        static, serial = self.get_vector(ticket, STATIC), self.get_vector(ticket, SERIAL)
        self.write_softmax(self.static_model, ticket, static)
        self.write_softmax(self.serial_model, ticket, serial)
        final, serial_weight = self.get_vector(ticket, PROBABILITIES), ticket[SERIAL_WEIGHT]
        stack = self.get_vector(ticket, FIRST_MEMBER + STACK_MEMBER)
        linear = self.get_vector(ticket, FIRST_MEMBER + LINEAR_MEMBER)
        for k in range(self.class_count):
            final[k] = stack[k] = static[k] + serial_weight * (serial[k] - static[k])
            linear_static = self.linear_probabilities[0, k]
            linear_change = self.linear_probabilities[1, k] - linear_static
            linear[k] = linear_static + serial_weight * linear_change
        if is_ensemble:
            fill(final, 0.0)
            for member in range(MEMBER_COUNT):
                probabilities = self.get_vector(ticket, FIRST_MEMBER + member)
                for k in range(self.class_count):
                    final[k] += ticket[MEMBER_WEIGHTS + member] * probabilities[k]

    @noinline
    def write_softmax(self, model: Kalman, ticket: Array, out: Array) -> None:
        frequencies, largest = self.get_vector(ticket, FREQUENCIES), -math.inf
        for k in range(self.class_count):
            out[k] = dot(model.weights, self.get_inputs(ticket, k)) if frequencies[k] else -math.inf
            largest = max(largest, out[k])
        for k in range(self.class_count):
            out[k] = exp_nonpositive(out[k] - largest) if frequencies[k] else 0.0
        _normalize(out)

    @noinline
    def update(self, ticket: Array, label: int, weight: float, previous_class: int) -> None:
        """Learn a label. `previous_class` is that of the row before it, or -1."""
        if self.get_vector(ticket, FREQUENCIES)[label]:
            self.update_model(self.static_model, ticket, label, weight)
            self.update_model(self.serial_model, ticket, label, weight)
        self.is_active[label] = True
        self.counts[label] += weight
        for i in range(2):
            for k in range(self.class_count):
                # The cutoff keeps slow subnormal numbers out of the arithmetic.
                count = self.recent_counts[i, k]
                self.recent_counts[i, k] = _RECENCY_DECAYS[i] * count if count > 1e-30 else 0.0
            self.recent_counts[i, label] += weight
        if previous_class >= 0:
            self.transitions[previous_class, label] += weight

    @noinline
    def update_model(self, model: Kalman, ticket: Array, label: int, weight: float) -> None:
        """Take a Newton step, with the curvature of the likely classes and of the true one."""
        # The ticket's probabilities are outdated if other rounds have been learned since.
        probabilities, mean = self.linear_probabilities[0], self.mean_inputs
        self.write_softmax(model, ticket, probabilities)
        fill(mean, 0.0)
        for k in range(self.class_count):
            inputs = self.get_inputs(ticket, k)
            for j in range(INPUT_COUNT):
                mean[j] += probabilities[k] * inputs[j]
        for position in range(self.class_count + 1):
            is_label = position == self.class_count
            k = label if is_label else position
            if is_label or (k != label and probabilities[k] > 0.03):
                inputs = self.get_inputs(ticket, k)
                for j in range(INPUT_COUNT):
                    self.centered_inputs[j] = inputs[j] - mean[j]
                # The floor limits the step after a confident mistake.
                curvature = max(probabilities[k], 0.1) if is_label else probabilities[k]
                model.observe(
                    self.centered_inputs, -weight if is_label else 0.0, weight * curvature
                )

    @noinline
    def update_mixture(
        self, mixture: MemberMixture, ticket: Array, label: int, weight: float
    ) -> None:
        """Give the mixture its members' log losses, unless the class was unknown to them."""
        if not self.get_vector(ticket, FREQUENCIES)[label]:
            return
        for member in range(MEMBER_COUNT):
            probability = self.get_vector(ticket, FIRST_MEMBER + member)[label]
            mixture.losses[member] = -math.log(max(probability, 1e-300))
        loss = -math.log(max(self.get_vector(ticket, PROBABILITIES)[label], 1e-300))
        mixture.update(ticket[MEMBER_WEIGHTS:HEADER_SIZE], loss, weight)


def _normalize(values: Array) -> None:
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    for k in range(len(values)):
        values[k] = values[k] / total if total > 0.0 else 0.0
