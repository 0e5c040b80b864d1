"""The code with which a specialised entry point moves its arguments to its stack and back."""

from collections.abc import Iterator, Sequence

from llvmlite import ir
from numba import extending, types

from regretless.jit.array_lowering import WORD
from regretless.jit.numba_compat import BaseContext, cgutils
from regretless.jit.specialisation import LocalArray, Specialisation, Word


def create_table_copier(specialisation: Specialisation) -> object:
    """Return a compiled function from the tables' addresses to those of their local copies."""

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, _: object, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        tables = [cgutils.alloca_once(builder, WORD, len(words)) for words in specialisation]
        addresses = cgutils.pack_array(builder, [builder.ptrtoint(item, WORD) for item in tables])
        buffers: dict[int, ir.Value] = {}
        for word, original, local in _iterate_words(builder, specialisation, *arguments, addresses):
            value = WORD(word) if isinstance(word, int) else builder.load(original)
            if isinstance(word, LocalArray):
                if word.buffer_index not in buffers:
                    buffer = cgutils.alloca_once(builder, WORD, -(-word.byte_count // 8))
                    buffers[word.buffer_index] = builder.ptrtoint(buffer, WORD)
                    _copy_array(builder, word, value, buffers[word.buffer_index])
                value = buffers[word.buffer_index]
            builder.store(value, local)
        return addresses

    return extending.intrinsic(lambda _, addresses: (addresses(addresses), generate_code))


def create_array_writer(specialisation: Specialisation) -> object:
    """Return a compiled function that copies the local arrays back, given both sets of tables."""

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, _: object, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        for word, original, local in _iterate_words(builder, specialisation, *arguments):
            if isinstance(word, LocalArray) and word.is_writeable:
                _copy_array(builder, word, builder.load(local), builder.load(original))
        return context.get_dummy_value()

    return extending.intrinsic(lambda _, first, second: (types.none(first, second), generate_code))


def _iterate_words(
    builder: ir.IRBuilder, specialisation: Specialisation, *addresses: ir.Value
) -> Iterator[tuple[Word, *tuple[ir.Value, ...]]]:
    """Yield each word with a pointer to it in each of the given tuples of tables."""
    for table_index, words in enumerate(specialisation):
        tables = [
            builder.inttoptr(builder.extract_value(item, table_index), WORD.as_pointer())
            for item in addresses
        ]
        for index, word in enumerate(words):
            yield word, *(builder.gep(table, [WORD(index)]) for table in tables)


def _copy_array(builder: ir.IRBuilder, array: LocalArray, source: ir.Value, out: ir.Value) -> None:
    pointers = [builder.inttoptr(address, cgutils.voidptr_t) for address in (out, source)]
    cgutils.raw_memcpy(builder, *pointers, WORD(array.byte_count), 1)
