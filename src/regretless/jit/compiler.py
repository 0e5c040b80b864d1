"""Compile an entry point: give Numba a type for each class of part, and its methods and helpers."""

import dataclasses
import gc
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from itertools import count
from types import CellType, FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from regretless.errors import InputError
from regretless.jit import numba_compat
from regretless.jit.callbacks import call_python
from regretless.jit.fingerprint import (
    Fingerprint,
    get_members,
    get_names,
    is_translated,
    is_view_class,
)
from regretless.jit.loader import EntryPoint, ObjectCode, load_object_code
from regretless.jit.local_tables import create_array_writer, create_table_copier
from regretless.jit.loops import create_loop_intrinsic
from regretless.jit.numba_compat import BaseContext, FunctionOptions, Signature
from regretless.jit.packing import Layout
from regretless.jit.part_types import (
    Fields,
    PackedPartType,
    PartListType,
    PartType,
    ViewType,
    create_unpacker,
)
from regretless.jit.parts import is_library_code
from regretless.jit.specialisation import Specialisation

_SCALAR_TYPES = {"bool": types.boolean, "int": types.int64, "float": types.float64}
_type_counter = count()
_JIT_OPTIONS = {
    "error_model": "numpy",
    "pipeline_class": numba_compat.LinkOnlyCompiler,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}

# What a Numba intrinsic returns: its signature, and a function that emits its code.
type IntrinsicResult = tuple[Signature, Callable[..., ir.Value]]


def compile_entry_point(
    function: FunctionType,
    layouts: tuple[Layout, ...],
    fingerprint: Fingerprint,
    specialisation: Specialisation | None,
) -> tuple[EntryPoint, ObjectCode | None]:
    """Compile `function` for arguments of `layouts`. Return it, and its code if cacheable."""
    translator = _Translator()
    namespace = {
        "__name__": __name__,
        "target": translator.compile_helper(function, is_inlined=True),
        "unpack": create_unpacker([translator.get_type(layout) for layout in layouts]),
    }
    template = _entry_template
    if specialisation:
        template = _specialised_entry_template
        namespace["copy_tables"] = create_table_copier(specialisation)
        namespace["write_arrays"] = create_array_writer(specialisation)
    decorate = numba.njit(
        pipeline_class=numba_compat.LinkOnlyCompiler,
        nogil=True,
        no_cfunc_wrapper=True,
        error_model="numpy",
    )
    dispatcher = decorate(FunctionType(template.__code__, namespace))
    signature = (types.UniTuple(types.int64, len(layouts)),)
    try:
        with _pause_garbage_collection():
            dispatcher.compile(signature)
    except (numba.NumbaError, numba_compat.UnsupportedBytecodeError) as error:
        raise _make_compile_error(fingerprint, error) from error
    except NotImplementedError as error:  # A method assigns an attribute.
        raise _make_compile_error(fingerprint, error) from None
    except RecursionError as error:  # A method calls `jit.call`, as `project` does.
        raise _make_compile_error(fingerprint, error) from None
    result = dispatcher.overloads[signature]
    code, environments = numba_compat.generate_object_code(result, bool(specialisation))
    if (entry_point := load_object_code(code, environments)) is None:
        raise _make_compile_error(fingerprint, LookupError("an external symbol is undefined"))
    return entry_point, code if environments is None else None


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Numba creates so many long-lived objects that scanning them takes a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # This moves the objects to the oldest generation.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def _entry_template(addresses: tuple[int, ...]) -> object:
    return target(*unpack(addresses))  # type: ignore[name-defined]  # noqa: F821


def _specialised_entry_template(addresses: tuple[int, ...]) -> object:
    local_addresses = copy_tables(addresses)  # type: ignore[name-defined]  # noqa: F821
    result = target(*unpack(local_addresses))  # type: ignore[name-defined]  # noqa: F821
    write_arrays(addresses, local_addresses)  # type: ignore[name-defined]  # noqa: F821
    return result


def _make_compile_error(fingerprint: Fingerprint, error: Exception) -> InputError:
    details = re.sub(r"\x1b\[\d+m", "", str(error))
    if missing := re.findall(r"Unknown attribute '(\w+)'", details):
        advice = f"there is no attribute {missing[-1]!r}. Does __init__ call super().__init__()?"
        details = f"{advice}\n{details}"
    names = sorted({item.__qualname__ for item in fingerprint.user_code if isinstance(item, type)})
    return InputError(
        f"{', '.join(names) or 'These parts'} could not be compiled. Methods may use only what "
        "Numba supports, and other compiled methods: project_into, not project. They may write "
        "into attributes, as in self.x[:] += v, but not assign them, as in self.x += v. Run with "
        f"NUMBA_DISABLE_JIT=1 to debug. Numba reported:\n{details}"
    )


@extending.intrinsic
def _call_python_intrinsic(_: object, address: types.Type, argument: types.Type) -> IntrinsicResult:
    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, _: object, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        numba_compat.emit_python_call(context, builder, *arguments)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), generate_code


def _get_function_options(function: FunctionType, is_inlined: bool) -> FunctionOptions:
    inlining = "alwaysinline" if is_inlined else ""
    return FunctionOptions(
        inlining,
        large_model_inlining="noinline" if hasattr(function, "noinline") else inlining,
        is_large_model=hasattr(function, "is_large_model"),
        is_library_code=is_library_code(function),
    )


class _Translator:
    """Memoises the Numba forms of classes and functions.

    Library code never changes, so all entry points share one translator for it. User code may be
    redefined, so each entry point translates it again.
    """

    def __init__(self) -> None:
        self.part_types: dict[object, type] = {}
        self.functions: dict[object, object] = {}

    def get_type(self, layout: Layout) -> types.Type:
        """Return the Numba type of a packed value."""
        if isinstance(layout, str):
            return _SCALAR_TYPES[layout]
        if layout[0] == "array":
            _, dtype, ndim, is_contiguous = layout
            return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "AC"[is_contiguous])
        if layout[0] == "list":
            return PartListType(self.get_type(layout[1]))
        fields = tuple((name, self.get_type(field)) for name, field in layout[2])
        return self._get_part_type(layout[1], fields, PackedPartType)

    def compile_helper(self, function: FunctionType, is_inlined: bool = False) -> object:
        """Return a function in a form that compiled code can call."""
        owner = self._get_owner(function)
        has_loop = hasattr(function, "is_elementwise") and not is_inlined
        if has_loop and owner is not self and function.__annotations__["return"] is None:
            has_loop = False  # User code may pass overlapping arrays, which the plain loop allows.
        if (function, False) not in owner.functions:
            is_inlined |= hasattr(function, "inline") or hasattr(function, "is_elementwise")
            translated = owner._translate_function(function, is_inlined)
            owner.functions[function, False] = numba.njit(**_JIT_OPTIONS)(translated)
        if (function, has_loop) not in owner.functions:
            scalar_form = owner.functions[function, False]
            owner.functions[function, True] = create_loop_intrinsic(function, scalar_form)
        return owner.functions[function, has_loop]

    def _get_owner(self, definition: object) -> _Translator:
        return _library_translator if is_library_code(definition) else self

    def _get_part_type(
        self, cls: type, fields: Fields, base: type[PackedPartType | ViewType]
    ) -> types.Type:
        owner, names = self._get_owner(cls), tuple(name for name, _ in fields)
        if (cls, names, base) not in owner.part_types:
            type_class = type(f"{cls.__name__}_{next(_type_counter)}", (base,), {})
            owner.part_types[cls, names, base] = type_class
            extending.register_model(type_class)(base.create_model)
            constants = {}
            for name, member in get_members(cls).items():
                if name in names:
                    continue
                if isinstance(member, int | float):
                    constants[name] = member
                else:
                    owner._register_method(type_class, name, member)
            _register_attributes(type_class, constants)
        return owner.part_types[cls, names, base](fields)

    def _register_method(
        self, type_class: type, name: str, member: FunctionType | property
    ) -> None:
        is_property = isinstance(member, property)
        function = cast("FunctionType", member.fget if isinstance(member, property) else member)

        @wraps(function)
        def get_implementation(*_: object, **__: object) -> FunctionType:
            is_inlined = not hasattr(function, "noinline")
            return self._get_owner(function)._translate_function(function, is_inlined)

        overload = extending.overload_attribute if is_property else extending.overload_method
        overload(type_class, name, jit_options=_JIT_OPTIONS, strict=False)(get_implementation)

    def _translate_function(self, function: FunctionType, is_inlined: bool) -> FunctionType:
        """Copy a function, and replace the helpers that it names by their compiled forms."""
        names = get_names(function.__code__)
        contents = (cell.cell_contents for cell in function.__closure__ or ())
        cells = tuple(CellType(self._translate_value(value, names)) for value in contents)
        # Numba imports each function's module, and a user's module may have no importable name.
        namespace = self._translate_namespace(function.__globals__, names) | {"__name__": __name__}
        result = FunctionType(function.__code__, namespace, None, function.__defaults__, cells)
        vars(result)["options"] = _get_function_options(function, is_inlined)
        return result

    def _translate_namespace(
        self, namespace: dict[str, object], names: tuple[str, ...]
    ) -> dict[str, object]:
        used = (name for name in names if name in namespace)
        return namespace | {name: self._translate_value(namespace[name], names) for name in used}

    def _translate_value(self, value: Any, names: tuple[str, ...]) -> object:
        if value is call_python:
            return _call_python_intrinsic
        if is_view_class(value):
            return self._get_owner(value)._get_constructor(value)
        if not is_translated(value):
            return value
        if isinstance(value, ModuleType):
            module = ModuleType(value.__name__)
            other_names = tuple(name for name in names if name != value.__name__)
            vars(module).update(self._translate_namespace(vars(value), other_names))
            return module
        return self.compile_helper(value)

    def _get_constructor(self, view_class: type) -> object:
        def construct_view(_: object, *argument_types: types.Type) -> IntrinsicResult:
            field_types = [types.unliteral(item) for item in argument_types]
            fields = tuple(
                zip(
                    (field.name for field in dataclasses.fields(view_class)),
                    field_types,
                    strict=True,
                )
            )
            view_type = self._get_part_type(view_class, fields, ViewType)

            def generate_code(
                context: BaseContext,
                builder: ir.IRBuilder,
                _: object,
                arguments: Sequence[ir.Value],
            ) -> ir.Value:
                return view_type.construct(context, builder, arguments[0])

            return view_type(types.StarArgTuple.from_types(field_types)), generate_code

        if view_class not in self.functions:
            self.functions[view_class] = extending.intrinsic(construct_view)
        return self.functions[view_class]


_library_translator = _Translator()


def _register_attributes(type_class: type, constants: dict[str, int | float]) -> None:
    @numba_compat.infer_getattr
    class PartAttributes(numba_compat.AttributeTemplate):
        key = type_class

        def generic_resolve(self, part_type: PartType, name: str) -> types.Type | None:
            if name in constants:
                return numba.typeof(constants[name])
            return dict(part_type.fields).get(name)

    @extending.lower_getattr_generic(type_class)
    def lower_attribute(
        context: BaseContext, builder: ir.IRBuilder, part_type: PartType, value: ir.Value, name: str
    ) -> ir.Value:
        if name in constants:
            return context.get_constant(numba.typeof(constants[name]), constants[name])
        return part_type.read_field(context, builder, value, name)
