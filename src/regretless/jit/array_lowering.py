"""Emit the commonest array operations directly, in a fraction of Numba's instructions.

Numba's general code copies an array's descriptor through the stack for each index, and most of a
compilation's time goes into writing and then removing those instructions. Any operation that is not
an element, a row or a plain slice of a contiguous array of numbers is left to Numba.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.lowering import Lower
from numba.core.typing.templates import Signature

WORD = ir.IntType(64)
# The fields of an array's descriptor.
_OWNER, _PARENT, _SIZE, _ITEM_SIZE, _DATA, _SHAPE, _STRIDES = range(7)


def create_array(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    data: ir.Value,
    shape: Sequence[ir.Value],
    strides: Sequence[ir.Value] | None = None,
) -> ir.Value:
    """Return the descriptor of an array with no owner. Without `strides` it is contiguous."""
    item_size = WORD(getattr(array_type.dtype, "bitwidth", 8) // 8)  # A boolean has no bitwidth.
    if strides is None:
        strides = [item_size]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
    size = shape[0] if shape else WORD(1)
    for length in shape[1:]:
        size = builder.mul(size, length)
    fields: list[tuple[object, ir.Value]] = [(_SIZE, size), (_ITEM_SIZE, item_size), (_DATA, data)]
    fields += [([_SHAPE, axis], length) for axis, length in enumerate(shape)]
    fields += [([_STRIDES, axis], strides[axis]) for axis in range(len(shape))]
    array = context.get_constant_null(array_type)
    for index, value in fields:
        array = builder.insert_value(array, value, index)
    return array


def get_vector_fields(builder: ir.IRBuilder, array: ir.Value) -> list[ir.Value]:
    """Return the address and the length of a vector."""
    return [builder.extract_value(array, _DATA), builder.extract_value(array, [_SHAPE, 0])]


class ArrayLower(Lower):
    """Numba's translation of a typed function to LLVM IR, with shorter code for arrays."""

    def lower_getitem(
        self, result_type: types.Type, expression: Any, array: Any, index: Any, signature: Signature
    ) -> ir.Value:
        array_type, index_type = self.typeof(array.name), signature.args[1]
        is_supported = self._is_contiguous(array_type) and result_type == signature.return_type
        if is_supported and index_type == types.slice2_type and array_type.ndim == 1:
            bounds = self._cast_var(index, index_type)
            result = self._slice_vector(self.loadvar(array.name), bounds)
        elif is_supported and (indices := self._load_indices(index)):
            value = self.loadvar(array.name)
            pointer, shape = self._locate_entry(array_type, value, indices)
            if not shape:
                return self.context.unpack_value(self.builder, array_type.dtype, pointer)
            result = create_array(self.context, self.builder, result_type, pointer, shape)
            owner = self.builder.extract_value(value, _OWNER)
            result = self.builder.insert_value(result, owner, _OWNER)
        else:
            return super().lower_getitem(result_type, expression, array, index, signature)
        self.incref(result_type, result)
        return result

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Signature) -> None:
        array_type, value_type = self.typeof(array.name), signature.args[2]
        indices = self._load_indices(index) if self._is_contiguous(array_type) else []
        if not indices or len(indices) < array_type.ndim:
            super().lower_setitem(array, index, value, signature)
            return
        pointer, _ = self._locate_entry(array_type, self.loadvar(array.name), indices)
        item = self._cast_var(value, value_type)
        item = self.context.cast(self.builder, item, value_type, array_type.dtype)
        self.context.pack_value(self.builder, array_type.dtype, item, pointer)

    def incref(self, value_type: types.Type, value: ir.Value) -> None:
        super().incref(*self._select_owner(value_type, value))

    def decref(self, value_type: types.Type, value: ir.Value) -> None:
        super().decref(*self._select_owner(value_type, value))

    def _select_owner(self, value_type: types.Type, value: ir.Value) -> tuple[types.Type, ir.Value]:
        """Return an array's only counted field, since Numba would extract every field."""
        if type(value_type) is not types.Array:
            return value_type, value
        return types.MemInfoPointer(value_type.dtype), self.builder.extract_value(value, _OWNER)

    def _is_contiguous(self, array_type: types.Type) -> bool:
        return (
            type(array_type) is types.Array
            and array_type.layout == "C"
            and array_type.aligned
            and isinstance(array_type.dtype, types.Number | types.Boolean)
            and not self.context.enable_boundscheck
        )

    def _load_indices(self, index: Any) -> list[tuple[ir.Value, bool]]:
        """Return each integer of an index and whether it may be negative; [] for other indices."""
        index_type = self.typeof(index.name)
        is_tuple = isinstance(index_type, types.BaseTuple)
        item_types = list(index_type) if is_tuple else [index_type]
        if not all(isinstance(item, types.Integer) for item in item_types):
            return []
        value = self.loadvar(index.name)
        values = cgutils.unpack_tuple(self.builder, value, len(item_types)) if is_tuple else [value]
        return [
            (
                self.context.cast(self.builder, item, item_type, types.intp),
                item_type.signed and getattr(item_type, "literal_value", -1) < 0,
            )
            for item, item_type in zip(values, item_types)
        ]

    def _locate_entry(
        self, array_type: types.Array, array: ir.Value, indices: list[tuple[ir.Value, bool]]
    ) -> tuple[ir.Value, list[ir.Value]]:
        """Return the address that the leading `indices` select, and the remaining shape."""
        builder, offset = self.builder, WORD(0)
        shape = [builder.extract_value(array, [_SHAPE, axis]) for axis in range(array_type.ndim)]
        for axis, length in enumerate(shape):
            offset = builder.mul(offset, length) if axis else offset
            if axis < len(indices):
                index, may_be_negative = indices[axis]
                index = self._wrap_index(index, length) if may_be_negative else index
                offset = builder.add(offset, index) if axis else index
        return builder.gep(builder.extract_value(array, _DATA), [offset]), shape[len(indices) :]

    def _slice_vector(self, array: ir.Value, bounds: ir.Value) -> ir.Value:
        builder = self.builder
        data, length = get_vector_fields(builder, array)
        start, stop = (self._wrap_index(builder.extract_value(bounds, i), length) for i in (0, 1))
        start = self._clamp_index(start, WORD(0), length)
        size = builder.sub(self._clamp_index(stop, start, length), start, flags=["nsw", "nuw"])
        data = builder.gep(data, [start])
        for index, value in ((_DATA, data), (_SIZE, size), ([_SHAPE, 0], size)):
            array = builder.insert_value(array, value, index)
        return array

    def _wrap_index(self, index: ir.Value, length: ir.Value) -> ir.Value:
        is_negative = self.builder.icmp_signed("<", index, WORD(0))
        return self.builder.select(is_negative, self.builder.add(index, length), index)

    def _clamp_index(self, value: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
        builder = self.builder
        value = builder.select(builder.icmp_signed("<", value, low), low, value)
        return builder.select(builder.icmp_signed(">", value, high), high, value)
