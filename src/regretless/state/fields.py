"""Declarations of saved fields: their types, shapes and ranges.

A size or a bound is a number or a Python expression. An expression is evaluated with the owner's
attributes as local names, in the module that declares it: `Floats("2 * dim", "len(RATES)")`.
Expressions come from the source code, never from a file.
"""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from regretless.arrays import allocate_zeros
from regretless.state.base import Stateful

# A value from a file, whose type is unknown until it has been validated.
type LoadedValue = Any
type Expression = int | float | str
type Evaluator = Callable[[Expression], LoadedValue]


class FieldError(ValueError):
    """A loaded value that does not match its declaration."""


def _require(condition: object, expected: str, received: object) -> None:
    if not condition:
        raise FieldError(f"expected {expected}, got {received}")


def _require_type(value: object, *types: type) -> None:
    names = " or ".join(expected.__name__ for expected in types)
    _require(type(value) in types, names, type(value).__name__)


class Field:
    """The declaration of one saved value."""

    #: The attribute that holds the value, if its name differs from the saved key.
    attribute: str | None = None
    #: Whether the attribute may be unset, so that the class default applies.
    is_optional = False

    def stored_in(self, attribute: str) -> Field:
        """Map the saved key to an attribute with another name."""
        self.attribute = attribute
        return self

    def optional(self) -> Field:
        """Allow instances that do not set the attribute."""
        self.is_optional = True
        return self

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        """Raise `FieldError` unless `value` matches this declaration."""
        raise NotImplementedError


@dataclass
class Integer(Field):
    """An int with `minimum <= value < below`, or one that is equal to `equals`."""

    minimum: Expression = 0
    _: KW_ONLY
    below: Expression = 2**63
    equals: Expression | None = None

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require_type(value, int, bool)
        if self.equals is not None:
            _require(value == (expected := evaluate(self.equals)), str(expected), value)
        else:
            low, high = evaluate(self.minimum), evaluate(self.below)
            _require(low <= value < high, f"an integer in [{low}, {high})", value)


class Real(Field):
    """A float or an int."""

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require_type(value, float, int)
        _require(isinstance(value, float) or abs(value) < 2**63, "a 64-bit number", value)


class Boolean(Field):
    """A bool."""

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require_type(value, bool)


@dataclass
class Text(Field):
    """A str, which is one of `choices` if any are given."""

    choices: Collection[str] = ()

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require_type(value, str)
        is_valid = not self.choices or value in self.choices
        _require(is_valid, f"one of {', '.join(self.choices)}", repr(value))


class Data(Field):
    """Numbers, text, bytes and containers of them, which compiled code never reads."""

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require(not isinstance(value, Stateful | np.ndarray), "plain data", type(value).__name__)
        if isinstance(value, list | tuple | dict):
            for item in value.values() if isinstance(value, dict) else value:
                self.validate(item, evaluate)


class ArrayOf(Field):
    """An array of `dtype`. `None` in `shape` allows any length on that axis.

    Give `minimum` and `below` if compiled code uses the entries as indices or counts.
    """

    def __init__(
        self,
        dtype: str | type,
        *shape: Expression | None,
        minimum: Expression | None = None,
        below: Expression | None = None,
    ) -> None:
        self.dtype, self.shape, self.minimum, self.below = np.dtype(dtype), shape, minimum, below

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require_type(value, np.ndarray)
        _require(value.dtype == self.dtype, f"dtype {self.dtype}", value.dtype)
        _require(value.ndim == len(self.shape), f"{len(self.shape)} axes", f"shape {value.shape}")
        sizes = zip(self.shape, value.shape)
        expected = tuple(actual if size is None else evaluate(size) for size, actual in sizes)
        _require(value.shape == expected, f"shape {expected}", f"shape {value.shape}")
        if self.minimum is not None and value.size:
            low = evaluate(self.minimum)
            _require(value.min() >= low, f"entries of at least {low}", value.min())
        if self.below is not None and value.size:
            high = evaluate(self.below)
            _require(value.max() < high, f"entries below {high}", value.max())


class Floats(ArrayOf):
    """A float64 array."""

    def __init__(self, *shape: Expression | None, **bounds: Expression) -> None:
        super().__init__(np.float64, *shape, **bounds)


class Integers(ArrayOf):
    """An int64 array."""

    def __init__(self, *shape: Expression | None, **bounds: Expression) -> None:
        super().__init__(np.int64, *shape, **bounds)


class Booleans(ArrayOf):
    """A bool array."""

    def __init__(self, *shape: Expression | None) -> None:
        super().__init__(np.bool_, *shape)


class Instance(Field):
    """An instance of `cls` whose attributes equal the given expressions of its owner.

    `cls` may be an expression, for a class that is defined later in the module.
    """

    def __init__(self, cls: type | str, /, **attributes: Expression) -> None:
        self.cls, self.attributes = cls, attributes

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        cls = evaluate(self.cls) if isinstance(self.cls, str) else self.cls
        _require(isinstance(value, cls), cls.__name__, type(value).__name__)
        for name, expression in self.attributes.items():
            expected, actual = evaluate(expression), getattr(value, name)
            _require(actual == expected, f"{name} = {expected}", actual)


@dataclass
class ListOf(Field):
    """A list or tuple of `item`, with the given `length` if that is not None."""

    item: Field
    length: Expression | None = None

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require_type(value, list, tuple)
        expected = len(value) if self.length is None else evaluate(self.length)
        _require(len(value) == expected, f"{expected} items", len(value))
        for item in value:
            self.item.validate(item, evaluate)


class TupleOf(Field):
    """A tuple with one item for each of `items`."""

    def __init__(self, *items: Field) -> None:
        self.items = items

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require_type(value, tuple)
        _require(len(value) == len(self.items), f"{len(self.items)} items", len(value))
        for field, item in zip(self.items, value):
            field.validate(item, evaluate)


@dataclass
class DictOf(Field):
    """A dict whose values are `item`, or whose keys and values are the given declarations."""

    item: Field | dict[str, Field]

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        _require_type(value, dict)
        fields = self.item if isinstance(self.item, dict) else dict.fromkeys(value, self.item)
        _require(value.keys() == fields.keys(), f"keys {list(fields)}", list(value))
        for key, field in fields.items():
            field.validate(value[key], evaluate)


@dataclass
class Nullable(Field):
    """None, or a value of `item`."""

    item: Field

    def validate(self, value: LoadedValue, evaluate: Evaluator) -> None:
        if value is not None:
            self.item.validate(value, evaluate)


@dataclass
class Derived(Field):
    """An attribute that is not saved. Loading sets it to `expression`, after all validation."""

    expression: str

    def create_value(self, evaluate: Evaluator) -> object:
        return evaluate(self.expression)


class Scratch(Derived):
    """A work array that carries nothing between rounds. Loading fills it with zeros."""

    def __init__(self, *shape: Expression, dtype: type = np.float64) -> None:
        self.shape, self.dtype = shape, dtype

    def create_value(self, evaluate: Evaluator) -> object:
        shape = [evaluate(size) for size in self.shape]
        return allocate_zeros(*shape) if self.dtype is np.float64 else np.zeros(shape, self.dtype)
