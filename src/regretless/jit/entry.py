"""Find, load or compile the entry point for a function and a composition of parts."""

import hashlib
import os
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from regretless.jit.cache import read_entry, write_entry
from regretless.jit.fingerprint import Fingerprint, compute_fingerprint
from regretless.jit.packing import Layout, Packed
from regretless.jit.specialisation import Specialisation, find_specialisation

if TYPE_CHECKING:
    from regretless.jit.loader import EntryPoint

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")

_lock = threading.RLock()
_entries_by_layout: dict[object, EntryPoint] = {}
# A fingerprint is stored with its entry point to keep its opaque values alive.
_entries_by_digest: dict[str, tuple[EntryPoint, Fingerprint]] = {}
_compile_listeners: list[Callable[[], None]] = []
_compiled_digests: list[str] = []


def bind(
    function: Callable[..., object], *arguments: object, is_specialised: bool = False
) -> Callable[[], Any]:
    """Return a callable that runs `function(*arguments)` compiled, without the interpreter lock.

    An argument may be `Packed` already. The callable sees later writes into the arguments' arrays.
    With `is_specialised`, a small composition is compiled for these lengths, integers and flags;
    if the function then raises an exception, its writes to small arrays are lost.
    """
    tables = [item if type(item) is Packed else Packed(item) for item in arguments]
    if INTERPRETED:
        return partial(np.errstate(all="ignore")(function), *(table.value for table in tables))
    layouts = tuple([table.layout for table in tables])
    specialisation = find_specialisation(tables) if is_specialised else None
    entry_point = _get_entry_point(function, layouts, specialisation)
    bound = partial(entry_point, tuple([table.address for table in tables]))
    bound.tables = tables  # type: ignore[attr-defined]  # The addresses must stay valid.
    return bound


def call(function: Callable[..., object], *arguments: object) -> Any:
    """Run `function(*arguments)` compiled. It may return numbers or nothing."""
    return bind(function, *arguments)()


def get_compilation_count() -> int:
    """Return the number of entry points that this process compiled rather than loaded."""
    return len(_compiled_digests)


def add_compile_listener(listener: Callable[[], None]) -> None:
    """Call `listener` before each compilation, so that a program can explain the pause."""
    _compile_listeners.append(listener)


def _get_entry_point(
    function: Callable[..., object],
    layouts: tuple[Layout, ...],
    specialisation: Specialisation | None,
) -> EntryPoint:
    if entry_point := _entries_by_layout.get((function, layouts, specialisation)):
        return entry_point
    with _lock:
        fingerprint = compute_fingerprint(function, layouts, repr(specialisation))
        if fingerprint.digest not in _entries_by_digest:
            entry_point = _load_or_compile(function, layouts, fingerprint, specialisation)
            _entries_by_digest[fingerprint.digest] = entry_point, fingerprint
        entry_point = _entries_by_digest[fingerprint.digest][0]
        # A user's helper or constant may be redefined, so user code is hashed at every call.
        if not fingerprint.user_code:
            _entries_by_layout[function, layouts, specialisation] = entry_point
        return entry_point


def _load_or_compile(
    function: Callable[..., object],
    layouts: tuple[Layout, ...],
    fingerprint: Fingerprint,
    specialisation: Specialisation | None,
) -> EntryPoint:
    from regretless.jit.loader import ObjectCode, load_object_code

    name = hashlib.sha256(_hash_compiler() + fingerprint.digest.encode()).hexdigest()[:32]
    is_cacheable = not fingerprint.opaque_values
    data = read_entry(name) if is_cacheable else None
    if data and (entry_point := load_object_code(ObjectCode.from_bytes(data))):
        return entry_point

    for listener in _compile_listeners:
        listener()
    from regretless.jit.compiler import compile_entry_point

    entry_point, code = compile_entry_point(
        cast("FunctionType", function), layouts, fingerprint, specialisation
    )
    _compiled_digests.append(fingerprint.digest)
    if is_cacheable and code:
        write_entry(name, code.to_bytes())
    return entry_point


@cache
def _hash_compiler() -> bytes:
    """Hash the toolchain and this package's own source."""
    from regretless.jit.loader import describe_toolchain

    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(describe_toolchain().encode() + b"".join(sources)).digest()
