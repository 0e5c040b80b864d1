"""Numba types for the values that `packing` writes, and the code that reads their tables."""

import operator
from collections.abc import Callable, Sequence
from hashlib import sha256

from llvmlite import ir
from numba import extending, types

from regretless.jit.array_lowering import WORD, create_array
from regretless.jit.numba_compat import (
    BaseContext,
    DataModelManager,
    Signature,
    cgutils,
    get_struct_value,
    impl_ret_borrowed,
)

type Fields = tuple[tuple[str, types.Type], ...]


class PartType(types.Type):
    """A part with the given fields. Each class of part has a subclass, which holds its methods."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        description = ", ".join(f"{name}: {field_type}" for name, field_type in fields)
        # Every symbol contains the names of its argument types, so nested names are hashed.
        super().__init__(f"{type(self).__name__}_{sha256(description.encode()).hexdigest()[:12]}")


class PackedPartType(PartType):
    """A part in a table. Its value is its address, so passing it costs one word."""

    @staticmethod
    def create_model(manager: DataModelManager, part_type: PartType) -> extending.models.DataModel:
        return extending.models.PrimitiveModel(manager, part_type, WORD.as_pointer())

    def read_field(
        self, context: BaseContext, builder: ir.IRBuilder, value: ir.Value, name: str
    ) -> ir.Value:
        index = list(dict(self.fields)).index(name)
        offset = sum(_count_words(field_type) for _, field_type in self.fields[:index])
        reader = _TableReader(context, builder, builder.gep(value, [WORD(offset)]))
        return reader.read_value(self.fields[index][1])


class ViewType(PartType):
    """A part that compiled code constructed. Its value is a struct of its fields."""

    @staticmethod
    def create_model(manager: DataModelManager, view_type: ViewType) -> extending.models.DataModel:
        return extending.models.StructModel(manager, view_type, list(view_type.fields))

    def read_field(
        self, context: BaseContext, builder: ir.IRBuilder, value: ir.Value, name: str
    ) -> ir.Value:
        field = getattr(cgutils.create_struct_proxy(self)(context, builder, value=value), name)
        return impl_ret_borrowed(context, builder, dict(self.fields)[name], field)

    def construct(self, context: BaseContext, builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
        struct = cgutils.create_struct_proxy(self)(context, builder)
        for i, value in enumerate(cgutils.unpack_tuple(builder, values)):
            struct[i] = value
        return impl_ret_borrowed(context, builder, self, get_struct_value(struct))


class PartListType(types.Type):
    """A list of parts of one layout. Its value points to their table's address and their count."""

    def __init__(self, item_type: PackedPartType) -> None:
        self.item_type = item_type
        super().__init__(f"parts({item_type})")


extending.register_model(PartListType)(PackedPartType.create_model)


@extending.type_callable(len)
def _type_len(_: object) -> Callable[..., types.Type | None]:
    return lambda parts: types.int64 if isinstance(parts, PartListType) else None


@extending.lower_builtin(len, PartListType)
def _lower_len(
    context: BaseContext, builder: ir.IRBuilder, _: object, arguments: Sequence[ir.Value]
) -> ir.Value:
    return _TableReader(context, builder, builder.gep(arguments[0], [WORD(1)])).read_length()


@extending.type_callable(operator.getitem)
def _type_getitem(_: object) -> Callable[..., types.Type | None]:
    def resolve_type(parts: types.Type, index: types.Type) -> types.Type | None:
        is_match = isinstance(parts, PartListType) and index in types.integer_domain
        return parts.item_type if is_match else None

    return resolve_type


@extending.lower_builtin(operator.getitem, PartListType, types.Integer)
def _lower_getitem(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    address = _TableReader(context, builder, arguments[0]).read_word()
    offset = builder.mul(index, WORD(_count_words(signature.return_type)))
    return builder.gep(builder.inttoptr(address, WORD.as_pointer()), [offset])


def create_unpacker(value_types: list[types.Type]) -> object:
    """Return a compiled function from a tuple of table addresses to the tuple of their values."""
    tuple_type = types.Tuple(value_types)

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, _: object, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        values = []
        for address, value_type in zip(cgutils.unpack_tuple(builder, arguments[0]), value_types):
            table = builder.inttoptr(address, WORD.as_pointer())
            values.append(_TableReader(context, builder, table).read_value(value_type))
        return context.make_tuple(builder, tuple_type, values)

    return extending.intrinsic(lambda _, addresses: (tuple_type(addresses), generate_code))


def _count_words(value_type: types.Type) -> int:
    if isinstance(value_type, PartType):
        return sum(_count_words(field_type) for _, field_type in value_type.fields)
    if isinstance(value_type, types.Array):
        return 1 + value_type.ndim * (1 if value_type.layout == "C" else 2)
    return 2 if isinstance(value_type, PartListType) else 1


class _TableReader:
    """Emits loads of consecutive words of a table."""

    def __init__(self, context: BaseContext, builder: ir.IRBuilder, table: ir.Value) -> None:
        self.context, self.builder, self.table = context, builder, table
        self.position = 0

    def read_word(self) -> ir.Value:
        word = self.builder.load(self.builder.gep(self.table, [WORD(self.position)]))
        # A table is constant during a call, so the optimiser may keep its words in registers.
        word.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        self.position += 1
        return word

    def read_length(self) -> ir.Value:
        word = self.read_word()
        # A known range lets the optimiser remove the handling of negative indices.
        word.set_metadata("range", self.builder.module.add_metadata([WORD(0), WORD(1 << 60)]))
        return word

    def read_value(self, value_type: types.Type) -> ir.Value:
        if isinstance(value_type, PackedPartType | PartListType):
            return self.table
        if isinstance(value_type, types.Array):
            return self.read_array(value_type)
        if value_type == types.float64:
            return self.builder.bitcast(self.read_word(), ir.DoubleType())
        return self.context.cast(self.builder, self.read_word(), types.int64, value_type)

    def read_array(self, array_type: types.Array) -> ir.Value:
        context, builder = self.context, self.builder
        pointer_type = context.get_data_type(array_type.dtype).as_pointer()
        data = builder.inttoptr(self.read_word(), pointer_type)
        shape = [self.read_length() for _ in range(array_type.ndim)]
        strides = None if array_type.layout == "C" else [self.read_word() for _ in shape]
        return create_array(context, builder, array_type, data, shape, strides)
