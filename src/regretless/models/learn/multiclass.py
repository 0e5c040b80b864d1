"""The classifier for any number of classes."""

import numpy as np

from regretless.arrays import Array
from regretless.losses import Margin
from regretless.models.learn.additive import FIRST_COLUMN, LINEAR_MODEL, MAGNITUDE
from regretless.models.learn.base import LAST, SECOND_LAST, SupervisedLearner
from regretless.models.learn.binary import BinaryClassifier
from regretless.models.learn.class_stack import (
    PROBABILITIES,
    STATIC,
    VECTORS,
    ClassStack,
    get_ticket_size,
    resize_tickets,
)
from regretless.models.learn.examples import Example, Examples, ModelShape
from regretless.models.learn.softmax import WEIGHTS, SoftmaxModel
from regretless.models.learn.target_history import LAST_TARGET, SECOND_LAST_TARGET
from regretless.state import register
from regretless.state.fields import Instance, Integer
from regretless.vectors import copy

# The input that a hinted class gets.
_HINT_STRENGTH = 3.0


@register("learn.zero_one_loss")
class ZeroOneLoss(Margin):
    """1 if the action differs from the class index, else 0. It carries labels to the learner."""

    def link(self, margin: float, target: float) -> tuple[float, float]:
        return min(abs(margin - target), 1.0) if margin == margin else margin, 0.0


@register(
    "learn.multiclass_classifier",
    stack=Instance(ClassStack),
    ticket_size=Integer(equals="get_ticket_size(stack.class_count)"),
    model=Instance(SoftmaxModel, class_count="stack.class_count"),
)
class MulticlassClassifier(SupervisedLearner):
    """Predicts a class index under `ZeroOneLoss`, and puts the probabilities in its ticket.

    It is trained on log loss. A class has probability 0 until it is declared or its first label is
    learned, so a prediction does not depend on the classes that appear later. A hint is a class.
    """

    def __init__(self, is_serial: bool = True, is_ensemble: bool = False) -> None:
        super().__init__(get_ticket_size(0), is_serial, is_ensemble)
        self.stack, self.model = ClassStack(is_ensemble), SoftmaxModel()

    @classmethod
    def from_binary(cls, binary: BinaryClassifier) -> MulticlassClassifier:
        """Continue a binary classifier, whose labels -1 and 1 become the classes 0 and 1.

        The linear weights, the non-linear models and the pending rounds carry over. `binary` must
        not be used afterwards.
        """
        learner = cls(binary.is_serial, binary.is_ensemble)
        learner.resize_models(binary.shape)
        for name in (
            *("hints_last_target", "category_count", "history", "nonlinear", "mixture", "stack"),
            *("target_totals", "mean_weight", "call_count"),
        ):
            setattr(learner, name, getattr(binary, name))
        count, difference = binary.target_totals
        learner.stack.is_active[:] = count > 0
        if not binary.is_ensemble:
            learner.stack.counts[:] = (count - difference) / 2, (count + difference) / 2
        source, model = binary.models, learner.model
        columns = slice(FIRST_COLUMN, FIRST_COLUMN + source.column_count)
        for name, values in vars(source.standardizer).items():
            setattr(model.standardizer, name, values[columns].copy())
        dense, sparse = source.get_coefficients()
        intercept = source.weights[LINEAR_MODEL, 0]
        model.dense[:, WEIGHTS] = np.outer(np.append(dense, intercept), [-0.5, 0.5])
        model.sparse[:, WEIGHTS] = np.outer(sparse, [-0.5, 0.5])
        model.sparse_scales[:] = source.sparse_features[:, MAGNITUDE:]
        last_targets = learner.history.series[:, LAST_TARGET : SECOND_LAST_TARGET + 1]
        last_targets[:] = (last_targets + 1) / 2
        learner._round_state = binary.round_state
        for queue in learner.round_state.queues:
            assert isinstance(queue.contexts, Examples)
            queue.contexts.hints = np.rint((queue.contexts.hints + 1) / 2)
            probabilities = 1 / (1 + np.exp(np.outer(queue.tickets[:, 0], [1, -1])))
            queue.tickets[:, 0] = queue.tickets[:, 0] > 0
            for ticket, row in zip(queue.tickets, probabilities):
                ticket[LAST : SECOND_LAST + 1] = (ticket[LAST : SECOND_LAST + 1] + 1) / 2
                learner.stack.get_vector(ticket, PROBABILITIES)[:] = row
            if isinstance(queue.losses, Margin):
                queue.losses = ZeroOneLoss(None, (queue.losses.targets + 1) / 2)
        return learner

    @property
    def shape(self) -> ModelShape:
        model, series_count = self.model, len(self.history.series)
        column_count, slot_count = model.standardizer.width, len(model.sparse)
        return ModelShape(
            column_count, self.category_count, slot_count, series_count, model.class_count
        )

    @property
    def output_size(self) -> int:
        return VECTORS + 2 * self.stack.class_count

    def get_output_vectors(self, tickets: Array) -> tuple[Array, Array]:
        """Return the class probabilities and the class frequencies of each ticket."""
        probabilities, frequencies = np.hsplit(tickets[:, VECTORS : self.output_size], 2)
        return probabilities, frequencies

    def resize_models(self, shape: ModelShape) -> None:
        self.model.resize(shape.column_count, shape.slot_count, shape.class_count)
        resize_tickets(self, self.stack.class_count, shape.class_count)
        self.stack.resize(shape.class_count)

    def get_coefficients(self) -> tuple[Array, Array]:
        return self.model.dense[:-1, WEIGHTS], self.model.sparse[:, WEIGHTS]

    def load_row(self, example: Example, ticket: Array) -> bool:
        self.nonlinear.predict(example, ticket[LAST])
        return self.model.load_row(example, self.stack.is_active)

    def predict_row(self, hint: float, latest: Array, ticket: Array) -> float:
        stack = self.stack
        for i in range(2):
            copy(self.model.probabilities, stack.linear_probabilities[i])
        hinted_class = -1 if self.hints_last_target else stack.to_class(hint)
        stack.write_linear_inputs(
            ticket, stack.to_class(ticket[LAST]), hinted_class, _HINT_STRENGTH
        )
        if self.is_ensemble:
            stack.write_nonlinear_inputs(ticket, self.nonlinear)
        stack.predict(ticket, self.is_ensemble)
        probabilities, best = stack.get_vector(ticket, PROBABILITIES), 0
        for k in range(stack.class_count):
            best = k if probabilities[k] > probabilities[best] else best
        return float(best)

    def update_models(
        self, example: Example, ticket: Array, target: float, weight: float, previous: Array
    ) -> tuple[float, float]:
        stack = self.stack
        label = stack.to_class(target)
        if label < 0:
            return 0.0, 0.0
        previous_class = stack.to_class(previous[LAST_TARGET]) if len(previous) else -1
        if previous_class >= 0:
            probability = stack.get_vector(ticket, STATIC)[previous_class]
            self.history.observe_pair((previous_class == label) - probability, 1.0 - probability)
        if self.is_ensemble:
            stack.update_mixture(self.mixture, ticket, label, weight)
            self.nonlinear.update(label, 1.0, 1.0, weight)
        stack.update(ticket, label, weight, stack.to_class(ticket[LAST]))
        self.model.update(example, label, weight)
        return 0.0, 0.0
