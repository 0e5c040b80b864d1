"""Generate the SIMD code of an `elementwise` function by running it on symbolic arrays.

A symbolic array has one index, which stands for a block of adjacent entries. Running the function
therefore emits the instructions for one block, and successive loops in it become one fused loop.
"""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, partialmethod
from types import FunctionType, SimpleNamespace
from typing import Any

from llvmlite import ir

type Argument = ir.Value | SymbolicArray

# The outcomes that the next conditions have on the path that is being traced.
_outcomes: ContextVar[list[bool]] = ContextVar("outcomes")


@dataclass
class Block:
    """The adjacent entries that one SIMD instruction processes: `type.count`, from `start`."""

    builder: ir.IRBuilder
    type: ir.VectorType
    start: ir.Value

    def broadcast_value(self, value: Lanes | ir.Value | float) -> ir.Value:
        """Return `value` as a vector of this block's type."""
        if isinstance(value, Lanes):
            return value.vector
        if not isinstance(value, ir.Value):
            return self.type([float(value)] * self.type.count)
        vector = self.builder.insert_element(self.type(None), value, ir.IntType(32)(0))
        indices = ir.VectorType(ir.IntType(32), self.type.count)(None)
        return self.builder.shuffle_vector(vector, vector, indices)

    def call_intrinsic(self, name: str, *vectors: ir.Value) -> ir.Value:
        symbol = f"llvm.{name}.v{self.type.count}{self.type.element.intrinsic_name}"
        module, signature = (
            self.builder.module,
            ir.FunctionType(self.type, [self.type] * len(vectors)),
        )
        function = module.globals.get(symbol) or ir.Function(module, signature, symbol)
        return self.builder.call(function, vectors)


@dataclass
class Lanes:
    """The value of an expression at each entry of a block."""

    block: Block
    vector: ir.Value

    def _apply_operation(
        self, operation: str, other: Lanes | float, is_reflected: bool = False
    ) -> Lanes:
        operands = [self.vector, self.block.broadcast_value(other)][:: -1 if is_reflected else 1]
        return Lanes(self.block, getattr(self.block.builder, operation)(*operands))

    def _compare_lanes(self, operator: str, other: Lanes | float) -> _Condition:
        operands = self.vector, self.block.broadcast_value(other)
        return _Condition(self.block, self.block.builder.fcmp_ordered(operator, *operands))

    __add__, __sub__ = (
        partialmethod(_apply_operation, "fadd"),
        partialmethod(_apply_operation, "fsub"),
    )
    __rsub__ = partialmethod(_apply_operation, "fsub", is_reflected=True)
    __mul__ = __rmul__ = partialmethod(_apply_operation, "fmul")
    __truediv__ = partialmethod(_apply_operation, "fdiv")
    __lt__, __gt__ = partialmethod(_compare_lanes, "<"), partialmethod(_compare_lanes, ">")
    __ge__ = partialmethod(_compare_lanes, ">=")

    def __neg__(self) -> Lanes:
        return Lanes(self.block, self.block.builder.fneg(self.vector))

    def __radd__(self, other: float) -> Lanes | Reduction:
        return Reduction(0.0, self) if other == 0.0 else self._apply_operation("fadd", other, True)


@dataclass
class Reduction:
    """A block's terms of a sum, a maximum or a minimum. The function can only return it.

    Attributes:
        identity: The initial value, which also selects the operation: 0, -inf or inf.
    """

    identity: float
    lanes: Lanes

    def combine_vectors(self, builder: ir.IRBuilder, total: ir.Value, terms: ir.Value) -> ir.Value:
        """Apply the operation to two vectors. A maximum or a minimum ignores NaN in `terms`."""
        if self.identity == 0.0:
            return builder.fadd(total, terms)
        is_extreme = builder.fcmp_ordered(">" if self.identity < 0.0 else "<", terms, total)
        return builder.select(is_extreme, terms, total)

    def accumulate_terms(self, total: ir.Value) -> ir.Value:
        """Combine `total` with the block's terms. A sum of products uses fused multiply-adds."""
        block, vector = self.lanes.block, self.lanes.vector
        if self.identity == 0.0 and getattr(vector, "opname", None) == "fmul":
            return block.call_intrinsic("fmuladd", *vector.operands, total)
        return self.combine_vectors(block.builder, total, vector)


@dataclass
class _Condition(Exception):
    """The result of a comparison. It raises itself if the traced path does not decide it."""

    block: Block
    mask: ir.Value

    def __bool__(self) -> bool:
        if outcomes := _outcomes.get([]):
            return outcomes.pop(0)
        raise self


@dataclass
class SymbolicArray:
    """An array argument, whose index is a `Block`."""

    address: ir.Value
    length: ir.Value
    is_written: bool = False

    def __getitem__(self, block: Block) -> Lanes:
        vector = block.builder.load(self._get_pointer(block), align=1)
        if vector.type != block.type:
            vector = block.builder.fpext(vector, block.type)
        return Lanes(block, vector)

    def __setitem__(self, block: Block, value: Lanes | float) -> None:
        self.is_written = True
        pointer, vector = self._get_pointer(block), block.broadcast_value(value)
        if pointer.type.pointee != block.type:
            vector = block.builder.fptrunc(vector, pointer.type.pointee)
        block.builder.store(vector, pointer, align=1)

    def _get_pointer(self, block: Block) -> ir.Value:
        pointer = block.builder.gep(self.address, [block.start], inbounds=True)
        vector_type = ir.VectorType(self.address.type.pointee, block.type.count)
        return block.builder.bitcast(pointer, vector_type.as_pointer())


def trace_block(
    function: FunctionType, block: Block, arguments: Sequence[Argument]
) -> tuple[list[Reduction], ir.Value]:
    """Emit `function` for one block. Return the terms of its results, and its first loop's length.

    Args:
        function: An `elementwise` function.
        block: The entries to process.
        arguments: One for each parameter.
    """
    lengths: list[ir.Value] = []

    def iterate_once(length: ir.Value) -> list[Block]:
        lengths.append(length)
        return [block]

    def compute_root(value: Lanes) -> Lanes:
        return Lanes(block, block.call_intrinsic("sqrt", value.vector))

    replacements = {
        "len": lambda array: array.length,
        "range": iterate_once,
        "max": partial(_start_extremum, -math.inf),
        "min": partial(_start_extremum, math.inf),
        "math": SimpleNamespace(sqrt=compute_root, inf=math.inf),
    }
    values = [
        item if isinstance(item, SymbolicArray) else Lanes(block, block.broadcast_value(item))
        for item in arguments
    ]
    result = _replace_globals(function, replacements)(*values)
    terms = list(result) if isinstance(result, tuple) else [result] * (result is not None)
    return terms, lengths[0]


def _start_extremum(identity: float, initial: float, lanes: Lanes) -> Reduction:
    if initial != identity:
        raise TypeError(f"In an elementwise loop, max or min must start at {identity}.")
    return Reduction(identity, lanes)


def _replace_globals(function: FunctionType, replacements: dict[str, object]) -> Callable[..., Any]:
    """Return a copy of `function` in which it, and all that it calls, see `replacements`."""
    namespace = function.__globals__ | replacements
    for name in function.__code__.co_names:
        if name not in replacements and isinstance(callee := namespace.get(name), FunctionType):
            namespace[name] = _replace_globals(callee, replacements)
    result = FunctionType(function.__code__, namespace)
    return result if hasattr(function, "is_elementwise") else partial(_merge_paths, result, ())


def _merge_paths(function: FunctionType, outcomes: tuple[bool, ...], *arguments: object) -> Any:
    """Trace each path through a function of scalars, and select their results lane by lane."""
    try:
        with _outcomes.set(list(outcomes)):
            return function(*arguments)
    except _Condition as condition:
        block = condition.block
        results = [_merge_paths(function, (*outcomes, item), *arguments) for item in (True, False)]
        return Lanes(
            block, block.builder.select(condition.mask, *map(block.broadcast_value, results))
        )
