"""Make an `elementwise` function callable from compiled code."""

import inspect
from collections.abc import Sequence
from itertools import count
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import extending, types

from regretless.jit.array_lowering import get_vector_fields
from regretless.jit.loop_tracing import SymbolicArray
from regretless.jit.loop_writer import FLOAT_TYPES, LoopWriter
from regretless.jit.numba_compat import BaseContext, Signature, cgutils, create_loop_library

_FORMS = {(1, "C", dtype) for dtype in FLOAT_TYPES}
_symbol_counter = count()

type Values = Sequence[ir.Value]


def create_loop_intrinsic(function: FunctionType, scalar_form: Any) -> object:
    """Return `function` in a form that compiled code can call.

    Args:
        function: An `elementwise` function.
        scalar_form: Its Numba dispatcher, for arrays that are not contiguous floats.
    """
    loops: dict[tuple[types.Type, ...], _Loop] = {}
    python_signature = inspect.signature(function)

    def resolve_call(typing_context: Any, *positional: types.Type, **named: types.Type) -> object:
        argument_types = python_signature.bind(*positional, **named).args
        if parameter_types := _find_parameter_types(argument_types):
            if parameter_types not in loops:
                loops[parameter_types] = _Loop(function, parameter_types)
            if not (loop := loops[parameter_types]).writes_read_only_array:
                return loop.signature, loop.emit_call
        callee = types.Dispatcher(scalar_form)

        def emit_scalar_call(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
        ) -> ir.Value:
            return context.get_function(callee, signature)(builder, values)

        return callee.get_call_type(typing_context, argument_types, {}), emit_scalar_call

    # Numba matches keyword arguments against this signature, without its first parameter.
    first = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [first, *python_signature.parameters.values()]
    vars(resolve_call)["__signature__"] = inspect.Signature(parameters)
    return extending.intrinsic(resolve_call)


def _find_parameter_types(argument_types: Sequence[types.Type]) -> tuple[types.Type, ...] | None:
    """Return the types for which to generate a SIMD loop, or None if the arguments allow none."""
    parameter_types = tuple(
        types.float64 if isinstance(item, types.Float | types.Integer) else item
        for item in argument_types
    )
    is_supported = all(
        item == types.float64
        or (isinstance(item, types.Array) and (item.ndim, item.layout, item.dtype) in _FORMS)
        for item in parameter_types
    )
    return parameter_types if is_supported else None


class _Loop:
    """The LLVM function of one `elementwise` function, for one tuple of parameter types."""

    def __init__(self, function: FunctionType, parameter_types: tuple[types.Type, ...]) -> None:
        self.symbol = f"{function.__name__}.{next(_symbol_counter)}"
        writer = LoopWriter(function, parameter_types)
        self.function_type, total_count = writer.write_function(self.symbol), len(writer.reductions)
        self.writes_read_only_array = any(
            isinstance(argument, SymbolicArray) and argument.is_written and not item.mutable
            for argument, item in zip(writer.arguments, parameter_types)
        )
        self.library = create_loop_library(writer.module, self.symbol)
        result_types = [types.none, types.float64, types.UniTuple(types.float64, total_count)]
        self.signature: Signature = result_types[min(total_count, 2)](*parameter_types)

    def emit_call(
        self, context: BaseContext, builder: ir.IRBuilder, _: object, values: Values
    ) -> ir.Value:
        words = []
        for value_type, value in zip(self.signature.args, values):
            if isinstance(value_type, types.Array):
                words += get_vector_fields(builder, value)
            else:
                words.append(value)
        context.add_linking_libs([self.library])
        callee = cgutils.get_or_insert_function(builder.module, self.function_type, self.symbol)
        totals, result_type = builder.call(callee, words), self.signature.return_type
        if result_type == types.none:
            return context.get_dummy_value()
        return builder.extract_value(totals, 0) if result_type == types.float64 else totals
