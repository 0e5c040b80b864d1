"""Load machine code without importing Numba's Python package, which takes longer than a small job.

The code needs only LLVM's linker and three of Numba's C extensions. Their private interfaces are
used here and nowhere else; `numba_compat` holds those that compiling needs.
"""

import builtins
import ctypes
import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

import llvmlite
import llvmlite.binding as llvm
import numpy as np

# Takes the addresses of the arguments' tables.
type EntryPoint = Callable[[tuple[int, ...]], object]

_IGNORED_SETTINGS = ("NUMBA_CACHE_DIR", "NUMBA_DISABLE_JIT", "NUMBA_NUM_THREADS")


@dataclass(frozen=True)
class ObjectCode:
    """An object file, and what is needed to link it.

    Attributes:
        wrapper_symbol: The function that CPython calls.
        environment_symbols: Global variables that must point to a Numba environment.
        external_symbols: The symbols that the code declares and does not define.
        math_symbols: The C math functions that Numba takes from its own extension.
    """

    wrapper_symbol: str
    environment_symbols: list[str]
    external_symbols: list[str]
    math_symbols: list[str]
    content: bytes

    def to_bytes(self) -> bytes:
        header = {name: value for name, value in asdict(self).items() if name != "content"}
        return json.dumps(header).encode() + b"\n" + self.content

    @classmethod
    def from_bytes(cls, data: bytes) -> ObjectCode:
        header, _, content = data.partition(b"\n")
        return cls(**json.loads(header), content=content)


@cache
def describe_toolchain() -> str:
    """Return text that identifies the interpreter, the compiler, its settings and the CPU."""
    numba_version = (_find_numba_directory() / "_version.py").read_text("utf-8")
    settings = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.startswith("NUMBA_") and name not in _IGNORED_SETTINGS
    )
    cpu = (
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
    )
    return repr((sys.version, np.__version__, llvmlite.__version__, numba_version, settings, cpu))


def load_object_code(
    code: ObjectCode, environments: dict[str, object] | None = None
) -> EntryPoint | None:
    """Link `code` into this process. Return None if it needs a symbol that is unavailable.

    Args:
        code: The compiled entry point.
        environments: The Numba environments that it needs, by symbol. By default they are empty.
    """
    _register_runtime_symbols()
    for name in code.math_symbols:
        llvm.add_symbol(name, _load_extension("_helperlib").c_helpers[name])
    # Each entry point has its own engine, so that the symbols of different ones cannot collide.
    target_machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine)
    if not all(map(llvm.address_of_symbol, code.external_symbols)):
        from regretless.jit.numba_compat import register_all_symbols

        register_all_symbols()
        if not all(map(llvm.address_of_symbol, code.external_symbols)):
            return None
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.content))
    engine.finalize_object()

    dynfunc = _load_extension("_dynfunc")
    empty, environments = dynfunc.Environment({}), environments or {}
    for symbol in code.environment_symbols:
        if address := engine.get_global_value_address(symbol):
            ctypes.c_void_p.from_address(address).value = id(environments.get(symbol) or empty)
    address, module = engine.get_function_address(code.wrapper_symbol), sys.modules[__name__]
    return dynfunc.make_function(module, "entry_point", "", address, empty, (engine, environments))


@cache
def _register_runtime_symbols() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.add_symbol("_Py_NoneStruct", id(None))
    for value in vars(builtins).values():
        if isinstance(value, type) and issubclass(value, BaseException):
            llvm.add_symbol(f"PyExc_{value.__name__}", id(value))
    for extension in ("_helperlib", "_dynfunc"):
        for name, address in _load_extension(extension).c_helpers.items():
            llvm.add_symbol(f"numba_{name}", address)
    runtime = _load_extension("core.runtime._nrt_python")
    runtime.memsys_use_cpython_allocator()
    for name, address in runtime.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@cache
def _load_extension(relative_name: str) -> ModuleType:
    """Load a C extension of Numba without running the `__init__.py` files above it."""
    name = f"numba.{relative_name}"
    if name in sys.modules:
        return sys.modules[name]
    directory = _find_numba_directory().joinpath(*relative_name.split(".")[:-1])
    spec = PathFinder.find_spec(name, [str(directory)])
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError(f"No module named {name!r}")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(name, None)  # A later `import numba` then imports it in the usual way.
    return module


def _find_numba_directory() -> Path:
    spec = find_spec("numba")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'numba'")
    return Path(spec.origin).parent
