"""The base classes of parts, and decorators that control how their methods are compiled."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any
from weakref import ref

from regretless.errors import InputError
from regretless.state import Stateful


def is_library_code(definition: object) -> bool:
    """Return whether a class or function belongs to this library, so that it is never redefined."""
    return (definition.__module__ or "").partition(".")[0] == "regretless"


def revert_fused_methods(cls: type[Part]) -> None:
    """Restore the base class's version of each fused method that would bypass an override."""
    for name, replaced_name in cls.fused_methods:
        owners = [base for base in cls.__mro__ if name in vars(base)]
        if getattr(cls, replaced_name) is not getattr(owners[0], replaced_name):
            setattr(cls, name, vars(owners[-1])[name])


class Part(Stateful):
    """An object whose methods can run compiled.

    Compiled code sees the attributes that are numbers, arrays, parts, or lists of parts of one
    class, unless their names start with an underscore. It may write into arrays but not assign
    attributes, so a number that changes is stored in an array of length one. Numbers set on the
    class are compile-time constants. An attribute assigned from Python applies from the next call.
    """

    # The long-lived `Packed` tables that contain this part. A slot is neither copied nor saved.
    __slots__ = ("_observers",)
    _observers: list[ref[Any]]

    #: Pairs (a, b) of methods where an override of a may do the work of b without calling it.
    #: A subclass that then overrides only b reverts to the base class's a, which calls b.
    fused_methods: tuple[tuple[str, str], ...] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        revert_fused_methods(cls)
        if is_library_code(cls):
            return
        for name, method in list(vars(cls).items()):
            if isinstance(method, FunctionType) and (output := _find_output(cls, name)):
                setattr(cls, name, _reject_returned_value(method, output))

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        if name[0] != "_" and (observers := getattr(self, "_observers", None)):
            for reference in observers:
                if observer := reference():
                    observer.on_change()


class View(Part):
    """A dataclass part that compiled code may construct, from its fields in order."""


def inline[T](function: T) -> T:
    """Mark a small helper to be inlined at every call. Methods are inlined unless `noinline`."""
    function.inline = True  # type: ignore[attr-defined]
    return function


def noinline[T](method: T) -> T:
    """Mark a long method that need not be inlined, since a large function compiles slowly."""
    method.noinline = True  # type: ignore[attr-defined]
    return method


def large_model[T](method: T) -> T:
    """Mark a method of a large model: an entry point that reaches it favours compilation time.

    It inlines no `elementwise` function and no `noinline` method, and unrolls no loop, which halves
    LLVM's time. Each call costs a few nanoseconds, so the small learners do not use this.
    """
    method.is_large_model = True  # type: ignore[attr-defined]
    return method


def elementwise[T](function: T) -> T:
    """Mark a vector helper that applies one operation at each index. It compiles to a SIMD loop.

    Its body has loops `for i in range(len(x))` and calls of other `elementwise` functions, all of
    one length, and they are fused. A loop may read and write entry `i` of its arrays, do
    arithmetic, call `math.sqrt`, and call scalar helpers, which may branch on comparisons. It may
    also update once each sum that starts at 0.0, `max` that starts at -inf and `min` that starts at
    inf; the function must return these unchanged. Arrays may be identical or disjoint.
    """
    function.is_elementwise = True  # type: ignore[attr-defined]
    return function


def writes_into[T](parameter: str) -> Callable[[T], T]:
    """Mark a method that writes its result into its last parameter, named `parameter`.

    A user's override that returns its result instead raises `InputError`.
    """

    def mark_method(method: T) -> T:
        method.output_parameter = parameter  # type: ignore[attr-defined]
        return method

    return mark_method


def _find_output(cls: type, name: str) -> str | None:
    methods = (vars(base).get(name) for base in cls.__mro__)
    return next(filter(None, (getattr(item, "output_parameter", None) for item in methods)), None)


def _reject_returned_value(method: FunctionType, parameter: str) -> Callable[..., None]:
    message = (
        f"{method.__qualname__} returned a value, which would be ignored. "
        f"Write the result into `{parameter}`, as in {parameter}[:] = result, and return None."
    )

    @wraps(method, updated=())
    def checked_method(self: Part, *arguments: object) -> None:
        result = method(self, *arguments)
        if result is not None and result is not arguments[-1]:
            raise InputError(message)

    if not hasattr(method, "noinline"):
        inline(method)
    del checked_method.__wrapped__  # Numba must see the wrapper's own signature.
    return checked_method
