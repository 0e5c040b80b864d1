"""Hash everything that an entry point's machine code depends on, so that it is never stale.

The hash covers the argument layouts, and the bytecode and constants of every function that the
entry point can reach: through a global name, a closure, or the name of a method of any part.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cache, lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import numpy as np

from regretless.jit.packing import Layout
from regretless.jit.parts import View, is_library_code

# Numba implements these packages itself, so their names and versions identify their behaviour.
_NATIVE_PACKAGES = sys.stdlib_module_names | {"numba", "numpy", "scipy"}
# The exact types whose `repr` determines the value.
_LITERAL_TYPES = (bool, int, float, complex, str, bytes, range, type(None), type(...))

type Member = FunctionType | property | int | float


@dataclass(frozen=True)
class Fingerprint:
    """The identity of an entry point.

    Attributes:
        digest: A hash of all code and constants that it can reach.
        user_code: The user-defined functions and classes among them, which may be redefined.
        opaque_values: The values in user code that the hash cannot describe. If there are any, it
            includes their ids, and is valid only in this process while they are alive.
    """

    digest: str
    user_code: list[type | FunctionType]
    opaque_values: list[object]


def compute_fingerprint(
    function: Callable[..., object], layouts: Iterable[Layout], variant: str = ""
) -> Fingerprint:
    """Return the fingerprint of `function` for these layouts; `variant` is hashed with it."""
    walker = _Walker()
    walker.add_value(variant)
    walker.add_value(function)
    for layout in layouts:
        walker.add_layout(layout)
    walker.add_reachable_members()
    digest = hashlib.sha256(repr(walker.tokens).encode()).hexdigest()[:32]
    return Fingerprint(digest, walker.user_code, walker.opaque_values)


def is_translated(value: object) -> bool:
    """Return whether `value` is a Python function, or a module, that this package compiles."""
    return isinstance(value, FunctionType | ModuleType) and not _is_native(value)


def is_view_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, View)


def get_members(cls: type) -> dict[str, Member]:
    """Return the methods, properties and numeric constants of a class, including inherited ones."""
    return _get_library_members(cls) if is_library_code(cls) else _collect_members(cls)


@lru_cache(maxsize=4096)
def get_names(code: CodeType) -> tuple[str, ...]:
    """Return every global or attribute name in a function and in those nested in it."""
    nested = (get_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return tuple(sorted(set(code.co_names).union(*nested)))


def _collect_members(cls: type) -> dict[str, Member]:
    members = {name: item for base in reversed(cls.__mro__) for name, item in vars(base).items()}
    return {
        name: item
        for name, item in sorted(members.items())
        if not name.startswith("__") and isinstance(item, FunctionType | property | int | float)
    }


_get_library_members = cache(_collect_members)


def _is_native(value: object) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return (module or "").partition(".")[0] in _NATIVE_PACKAGES


@lru_cache(maxsize=4096)
def _hash_code(code: CodeType) -> str:
    """Hash a function's bytecode and constants, but not its docstring or line numbers."""
    walker = _Walker()
    walker.add_value(code.co_consts[bool(code.co_flags & inspect.CO_HAS_DOCSTRING) :])
    signature = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    description = code.co_code, code.co_exceptiontable, signature, names, walker.tokens
    return hashlib.sha256(repr(description).encode()).hexdigest()


class _Walker:
    """Collects tokens that change whenever the meaning of a value to compiled code does."""

    def __init__(self) -> None:
        self.tokens: list[object] = []
        self.user_code: list[type | FunctionType] = []
        self.opaque_values: list[object] = []
        self.indices: dict[object, int] = {}
        self.used_names: set[str] = set()
        self.unvisited_members: list[dict[str, Member]] = []
        # The function whose globals are being described, and its names.
        self.is_in_library, self.names = False, tuple[str, ...]()

    def add_layout(self, layout: Layout) -> None:
        if layout[0] == "part":
            self._add_part_class(layout[1])
            self.tokens.append(len(layout[2]))
            for name, field in layout[2]:
                self.tokens.append(name)
                self.add_layout(field)
        elif layout[0] == "list":
            self.tokens.append("list")
            self.add_layout(layout[1])
        else:
            self.tokens.append(layout)

    def add_reachable_members(self) -> None:
        """Add each member of a part whose name some added function uses, until none is left."""
        token_count = -1
        while token_count != len(self.tokens):
            token_count = len(self.tokens)
            for class_index, members in enumerate(self.unvisited_members):
                for name in sorted(self.used_names & members.keys()):
                    self.tokens.append((class_index, name))
                    self.add_value(members.pop(name))

    def add_value(self, value: object) -> None:
        self.tokens.append(type(value).__name__)
        if type(value) in _LITERAL_TYPES or isinstance(value, np.dtype):
            self.tokens.append(repr(value))
        elif isinstance(value, ModuleType):
            self._add_module(value)
        elif isinstance(value, FunctionType) and is_translated(value):
            self._add_function(value)
        elif isinstance(value, CodeType):
            self.tokens.append(_hash_code(value))
        elif isinstance(value, property):
            self.add_value(value.fget)
        elif isinstance(value, Enum):
            self._add_sequence((type(value), value.name))
        elif isinstance(value, tuple):
            self.tokens.append(getattr(value, "_fields", None))
            self._add_sequence(value)
        elif isinstance(value, slice):
            self._add_sequence((value.start, value.stop, value.step))
        elif isinstance(value, frozenset):
            self._add_sequence(sorted(value, key=repr))
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            content = hashlib.sha256(value.tobytes()).hexdigest()
            self.tokens.append((repr(value.dtype), value.shape, value.strides, content))
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, FunctionType | BuiltinFunctionType | np.ufunc) and _is_native(value):
            self.tokens.append((value.__module__, value.__name__))
        elif type(value).__name__ == "CPUDispatcher":
            from regretless.jit.numba_compat import describe_dispatcher

            self._add_sequence(describe_dispatcher(value))
        elif (
            _is_native(type(value))
            and vars(np).get(name := getattr(value, "__name__", "")) is value
        ):
            self.tokens.append(name)  # NumPy's functions have several wrapper types.
        else:
            self._add_opaque_value(value)

    def _add_sequence(self, values: Iterable[object]) -> None:
        for value in values:
            self.add_value(value)
        self.tokens.append("end")

    def _add_opaque_value(self, value: object) -> None:
        # In this library, only methods that are never compiled refer to such values.
        if not self.is_in_library:
            self.opaque_values.append(value)
            self.tokens.append(id(value))

    def _is_first_visit(self, key: object) -> bool:
        is_new = key not in self.indices
        self.tokens.append(self.indices.setdefault(key, len(self.indices)))
        return is_new

    def _add_function(self, function: FunctionType) -> None:
        if not self._is_first_visit(function):
            return
        caller = self.is_in_library, self.names
        self.is_in_library, self.names = is_library_code(function), get_names(function.__code__)
        if not self.is_in_library:
            self.user_code.append(function)
        self.used_names.update(self.names)
        self.tokens.append((_hash_code(function.__code__), sorted(vars(function))))
        self._add_sequence(function.__defaults__ or ())
        self._add_sequence((function.__kwdefaults__ or {}).items())
        self._add_sequence(cell.cell_contents for cell in function.__closure__ or ())
        self._add_namespace(function.__globals__)
        self.is_in_library, self.names = caller

    def _add_module(self, module: ModuleType) -> None:
        if _is_native(module):
            self.tokens.append(module.__name__)
        elif self._is_first_visit((module, self.names)):
            self._add_namespace(vars(module))

    def _add_namespace(self, namespace: dict[str, object]) -> None:
        for name in self.names:
            if name in namespace:
                self.tokens.append(name)
                self.add_value(namespace[name])
        self.tokens.append("end")

    def _add_class(self, cls: type) -> None:
        self.tokens.append(cls.__qualname__)
        if is_view_class(cls):
            self._add_part_class(cls)
        elif issubclass(cls, Enum):
            self.tokens.append([base.__name__ for base in cls.__mro__])
            self._add_sequence((name, member.value) for name, member in cls.__members__.items())
        elif issubclass(cls, tuple) and hasattr(cls, "_fields"):
            self._add_sequence((cls._fields, *getattr(cls, "_field_defaults", {}).items()))
        elif issubclass(cls, BaseException) or _is_native(cls) or is_library_code(cls):
            self.tokens.append(cls.__module__)
        else:
            self._add_opaque_value(cls)

    def _add_part_class(self, cls: type) -> None:
        if self._is_first_visit(cls):
            self.tokens.append(list(getattr(cls, "__dataclass_fields__", ())))
            self.unvisited_members.append(dict(get_members(cls)))
            if not is_library_code(cls):
                self.user_code.append(cls)
