"""An independent blender for each series, with all their states stacked in one matrix."""

from collections.abc import Iterator

import numpy as np

from regretless.arrays import Array
from regretless.engine import Hint, Loss
from regretless.jit import Part
from regretless.models.blend.blenders import Blender, ForecastCombiner, ForecastRow
from regretless.state import clone, register
from regretless.state.fields import Derived, Floats, Instance
from regretless.state.registry import get_fields
from regretless.vectors import copy


@register(
    "blend.per_series_blender",
    blender=Instance(Blender, ticket_size="ticket_size", expert_count="expert_count"),
    states=Floats(None, "len(flatten_state(blender))"),
    initial_state=Floats("states.shape[1]"),
    current=Derived("bind_state()"),
)
class PerSeriesBlender(ForecastCombiner):
    """Runs one blender's code on the state of each round's series, which its horizons share.

    Attributes:
        states: A row for each series: the blender's saved arrays, concatenated.
        current: The row in use. The blender's arrays are views of it.
    """

    def __init__(self, blender: Blender) -> None:
        self.blender = blender
        super().__init__(blender.expert_count)
        self.initial_state = flatten_state(blender)
        self.states = np.zeros((0, len(self.initial_state)))
        self.current = self.bind_state()

    def get_weight_offset(self) -> int:
        return self.blender.weight_offset

    def get_weighted_sum_column(self) -> int:
        return self.blender.get_weighted_sum_column()

    def get_excluded_count_column(self) -> int | None:
        return self.blender.get_excluded_count_column()

    def get_series_arrays(self) -> list[tuple[Part, str]]:
        return [(self, "states")]

    def get_group_counts(self) -> tuple[float, float]:
        return len(self.states), np.inf

    def bind_state(self) -> Array:
        """Make the blender's arrays views of one vector, and return it. Repeat after a clone."""
        state, start = flatten_state(self.blender), 0
        for owner, name, values in _iter_arrays(self.blender):
            setattr(owner, name, state[start : start + values.size].reshape(values.shape))
            start += values.size
        return state

    def resize_groups(self, series_count: int, horizon_count: int) -> None:
        if (added := series_count - len(self.states)) > 0:
            self.states = np.vstack([self.states, np.tile(self.initial_state, (added, 1))])
        self.blender.uses_previous_hint = self.uses_previous_hint
        self.current = self.bind_state()

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        current, states = self.bind_state(), []
        for state in (*self.states, self.initial_state):
            current[:] = state
            reindexed = clone(self.blender)
            reindexed.reindex(order)
            states.append(flatten_state(reindexed))
        self.blender, self.initial_state = reindexed, states.pop()
        self.states = np.array(states).reshape(-1, len(self.initial_state))
        self.current = self.bind_state()

    def decide(self, context: ForecastRow, hint: Hint, ticket: Array) -> None:
        copy(self.states[context[3]], self.current)
        self.blender.decide(context, hint, ticket)

    def learn(self, context: ForecastRow, ticket: Array, loss: Loss) -> None:
        copy(self.states[context[3]], self.current)
        self.blender.learn(context, ticket, loss)
        copy(self.current, self.states[context[3]])


def flatten_state(part: Part) -> Array:
    """Return the saved float arrays of a part and its nested parts, concatenated."""
    return np.concatenate([values.ravel() for _, _, values in _iter_arrays(part)])


def _iter_arrays(part: Part) -> Iterator[tuple[Part, str, Array]]:
    for key, (declaration, _) in sorted(get_fields(type(part)).items()):
        value = getattr(part, name := declaration.attribute or key, None)
        if isinstance(declaration, Floats) and value is not None:
            yield part, name, value
        elif isinstance(value, Part) and key != "domain":
            yield from _iter_arrays(value)
