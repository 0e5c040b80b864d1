"""Serialise a part to a table of 64-bit words, which compiled code reads.

A compiled entry point takes only the tables' addresses. A call therefore has the same cost however
many arrays a part holds, needs no reference counting, and never refers to a user's class.
"""

import struct
from array import array
from collections.abc import Callable
from typing import Any
from weakref import ref

import numpy as np

from regretless.arrays import get_address
from regretless.errors import InputError
from regretless.jit.callbacks import Callback
from regretless.jit.parts import Part, is_library_code, revert_fused_methods

# The types, but not the values, that machine code depends on. A layout is one of
#   "bool", "int", "float", ("array", dtype, ndim, is_contiguous),
#   ("list", layout) and ("part", class, ((name, layout), ...)).
type Layout = Any

_FLOAT, _WORD = struct.Struct("d"), struct.Struct("q")


class Packed:
    """A value, its layout, and the address of its table. Numbers are copied; arrays are shared.

    Args:
        value: A part, an array, a number, or a list of parts.
        on_change: Called whenever an attribute of any part in `value` is assigned, which makes
            this table stale.

    Attributes:
        calls_python: Whether `value` contains a `Callback`.
    """

    __slots__ = (
        *("address", "calls_python", "layout", "on_change", "value"),
        *("__weakref__", "_references"),
    )

    def __init__(self, value: Any, on_change: Callable[[], None] | None = None) -> None:
        self.value, self.on_change = value, on_change
        self.calls_python = False
        self._references: list[object] = []  # Keeps alive whatever the table points to.
        words: list[int] = []
        self.layout = self._write_value(value, words)
        if self.layout is None:
            raise TypeError(f"Compiled code cannot take a {type(value).__name__}.")
        self.address = self._allocate_table(words)

    def _allocate_table(self, words: list[int]) -> int:
        self._references.append(table := array("q", words))
        return table.buffer_info()[0]

    def _write_value(self, value: object, words: list[int]) -> Layout:
        """Append the value's words and return its layout, or None if it cannot be compiled."""
        if isinstance(value, np.ndarray):
            if value.dtype.kind not in "fiub" or not value.dtype.isnative:
                return None
            self._references.append(value)
            words.append(get_address(value))
            is_contiguous = value.flags.c_contiguous
            words += value.shape if is_contiguous else value.shape + value.strides
            return "array", value.dtype.char, value.ndim, is_contiguous
        if isinstance(value, Part):
            return self._write_part(value, words)
        if isinstance(value, (float, np.floating)):
            words += _WORD.unpack(_FLOAT.pack(value))
            return "float"
        if isinstance(value, (int, np.integer, np.bool_)):
            words.append(int(value))
            return "bool" if isinstance(value, (bool, np.bool_)) else "int"
        if isinstance(value, list) and value and isinstance(value[0], Part):
            item_words: list[int] = []
            layouts = {self._write_value(item, item_words) for item in value}
            if len(layouts) > 1:
                raise InputError(
                    "The parts in one list must have the same class and the same attribute types."
                )
            words += (self._allocate_table(item_words), len(value))
            return "list", layouts.pop()
        return None

    def _write_part(self, part: Part, words: list[int]) -> Layout:
        if self.on_change:
            # A `WeakSet` runs a Python callback on removal, which would discard a Ctrl-C.
            others = (
                item for item in getattr(part, "_observers", ()) if item() not in (None, self)
            )
            part._observers = [*others, ref(self)]
        if part.fused_methods and not is_library_code(type(part)):
            revert_fused_methods(type(part))  # A user's class may be modified after its creation.
        attributes, fields = vars(part), []
        # Sorted, so that a loaded part and a constructed one share their machine code.
        for name in sorted(attributes):
            if name[0] != "_" and (layout := self._write_value(attributes[name], words)):
                fields.append((name, layout))
        if isinstance(part, Callback):
            self.calls_python = True
            self._references.append(method := part.invoke)
            words.append(id(method))
            fields.append(("invoke", "int"))
        return "part", type(part), tuple(fields)
