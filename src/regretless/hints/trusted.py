"""Combine several sources of hints, with weights learned from their errors."""

import math
from collections.abc import Mapping
from typing import Self, cast

import numpy as np

from regretless.arrays import Array, allocate_zeros
from regretless.errors import InputError
from regretless.hints.base import Hints, Predictor, Span
from regretless.jit import Part
from regretless.rules.forgetful import Forgetful
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer, ListOf, Nullable, Scratch, Text
from regretless.vectors import (
    add,
    divide_or_zero,
    dot,
    fill,
    get_row,
    is_within_limit,
    scale,
    squared_distance,
    update_peak,
)

MAX_SOURCES = 16
# A hint's gradient is clipped to this multiple of the recent peak norm of the true gradients.
MAX_NORM_RATIO = 4.0


@register(
    "hints.source_weights",
    rule=Instance(Forgetful),
    weights=Floats("len(rule.prior)"),
    peak_norm=Floats(1),
    dim=Integer(1, below=2**28),
    errors=Scratch("len(weights)"),
    gradient=Scratch("dim"),
)
class _SourceWeights(Part):
    """The learned weight of each source. The last weight belongs to giving no hint."""

    def __init__(self, source_count: int, dim: int) -> None:
        self.rule = Forgetful([*np.ones(source_count), source_count], memory=300.0)
        self.weights, self.errors = self.rule.prior.copy(), np.zeros(source_count + 1)
        self.dim, self.peak_norm, self.gradient = dim, np.zeros(1), allocate_zeros(dim)

    def clip_hint(self, value: float, gradient: Array) -> float:
        """Clip the norm of a hint's `gradient` in place, and return the rescaled `value`."""
        if not is_within_limit(value, gradient):
            return math.nan
        max_norm = MAX_NORM_RATIO * self.peak_norm[0]
        factor = min(1.0, divide_or_zero(max_norm, math.sqrt(dot(gradient, gradient))))
        scale(gradient, factor)
        return factor * value


@register(
    "hints.trusted",
    names=ListOf(Text()),
    sources=ListOf(Instance(Predictor), "len(names)"),
    source_weights=Nullable(Instance(_SourceWeights)),
    invariants=("source_weights is None or len(source_weights.weights) == len(names) + 1",),
)
class Trusted(Predictor):
    """A weighted mean of several sources of hints and of no hint.

    The weights favour the sources whose gradients were recently closest to the true ones. Each
    hint's norm is clipped first, which bounds the effect of a badly scaled source. `rg.run`
    creates this predictor from a dictionary or a list of sources.

    Args:
        sources: The predictors, by name.
    """

    learned_fields = ("source_weights",)

    def __init__(self, sources: Mapping[str, Predictor]) -> None:
        if not sources or not all(isinstance(source, Predictor) for source in sources.values()):
            raise InputError("Trusted needs a dictionary of one or more predictors.")
        if len(sources) > MAX_SOURCES:
            raise InputError(
                f"There can be at most {MAX_SOURCES} sources of hints, not {len(sources)}."
            )
        self.names, self.sources = [str(name) for name in sources], list(sources.values())
        self.source_weights: _SourceWeights | None = None

    def attach(self, span: Span) -> Hints:
        self.source_weights = self.source_weights or _SourceWeights(len(self.sources), span.dim)
        sources = _EmptySourceList()
        for source in reversed(self.sources):
            sources = _SourceList(source.attach(span), sources)
        return _MixedHints(sources, self.source_weights)

    def detach(self, hints: Hints, span: Span) -> None:
        node = cast("_MixedHints", hints).sources
        for source in self.sources:
            node = cast("_SourceList", node)
            source.detach(node.head, span)
            node = node.tail

    def copy_for_run(self) -> Self:
        copy = super().copy_for_run()
        copy.sources = [source.copy_for_run() for source in self.sources]
        return copy

    def has_same_settings(self, other: Predictor) -> bool:
        if not isinstance(other, Trusted) or other.names != self.names:
            return False
        return all(a.has_same_settings(b) for a, b in zip(self.sources, other.sources))

    def adopt_state(self, previous: Self) -> None:
        super().adopt_state(previous)
        for source, previous_source in zip(self.sources, previous.sources):
            source.adopt_state(previous_source)

    def supports_dim(self, dim: int) -> bool:
        is_valid = self.source_weights is None or self.source_weights.dim == dim
        return is_valid and all(source.supports_dim(dim) for source in self.sources)

    def check_round_count(self, round_count: int) -> None:
        for source in self.sources:
            source.check_round_count(round_count)


class _EmptySourceList(Hints):
    """The end of a linked list of sources. A compiled list cannot hold different classes."""

    def evaluate_source(self, i: int, t: int, x: Array, gradient: Array) -> float:
        return self.evaluate(t, x, gradient)


class _SourceList(_EmptySourceList):
    def __init__(self, head: Hints, tail: _EmptySourceList) -> None:
        self.head, self.tail, self.record_size = head, tail, head.record_size + tail.record_size

    def evaluate_source(self, i: int, t: int, x: Array, gradient: Array) -> float:
        if i == 0:
            return self.head.evaluate(t, x, gradient)
        return self.tail.evaluate_source(i - 1, t, x, gradient)

    def write_record(self, t: int, action: Array, record: Array) -> None:
        self.head.write_record(t, action, record)
        self.tail.write_record(t, action, record[self.head.record_size :])

    def observe(self, t: int, record: Array, gradient: Array) -> None:
        self.head.observe(t, record, gradient)
        self.tail.observe(t, record[self.head.record_size :], gradient)

    def describe_error(self, t: int) -> str:
        return self.head.describe_error(t) or self.tail.describe_error(t)


class _MixedHints(Hints):
    """A record holds the weights, each source's gradient at the action, and their records."""

    given = True

    def __init__(self, sources: _EmptySourceList, state: _SourceWeights) -> None:
        self.sources, self.state, self.source_count = sources, state, len(state.weights) - 1
        self.nested_offset = len(state.weights) + self.source_count * state.dim
        self.record_size = self.nested_offset + sources.record_size

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        state, value = self.state, 0.0
        fill(gradient, 0.0)
        for i in range(self.source_count):
            source_value = self.sources.evaluate_source(i, t, x, state.gradient)
            value += state.weights[i] * state.clip_hint(source_value, state.gradient)
            add(gradient, state.weights[i], state.gradient)
        return value

    def write_record(self, t: int, action: Array, record: Array) -> None:
        for i in range(self.source_count + 1):
            record[i] = self.state.weights[i]
        for i in range(self.source_count):
            gradient = get_row(record[self.source_count + 1 :], i, len(action))
            self.state.clip_hint(self.sources.evaluate_source(i, t, action, gradient), gradient)
        self.sources.write_record(t, action, record[self.nested_offset :])

    def observe(self, t: int, record: Array, gradient: Array) -> None:
        if not len(gradient):  # With bandit feedback the sources' errors are unknown.
            return
        state, count, squared_norm = self.state, self.source_count, dot(gradient, gradient)
        for i in range(count):
            hint_gradient = get_row(record[count + 1 :], i, len(gradient))
            state.errors[i] = squared_distance(gradient, hint_gradient)
        state.errors[count] = squared_norm
        state.peak_norm[0] = update_peak(state.peak_norm[0], math.sqrt(squared_norm))
        state.rule.loss_scale[0] = state.peak_norm[0] ** 2
        state.rule.update(record[:0], record[:0], record[: count + 1], state.errors)
        state.rule.write_weights(record[:0], record[:0], state.weights)
        self.sources.observe(t, record[self.nested_offset :], gradient)

    def describe_error(self, t: int) -> str:
        return self.sources.describe_error(t)
