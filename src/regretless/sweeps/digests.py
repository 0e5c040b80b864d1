"""Hash the settings, data and code on which a run depends, so that no stale result is reused."""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from uuid import uuid4

import numpy as np

from regretless.environments import Draw, Environment
from regretless.jit import Callback
from regretless.jit.fingerprint import get_names
from regretless.state import Stateful

_INSTALL_DIRECTORIES = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)
_ATOMIC_TYPES = int | float | complex | str | bytes | np.ndarray | np.generic | np.ufunc | None


def compute_digest(value: object) -> str:
    """Hash a value and everything that it references. If that fails, return a unique string."""
    import joblib

    try:
        return joblib.hash((_hash_library_source(), np.__version__, _convert_to_data(value, {})))
    except Exception:
        # Introspecting a user's object can raise anything. It must then be assumed to have changed.
        return uuid4().hex


@cache
def _hash_library_source() -> bytes:
    paths = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def _convert_to_data(value: object, visited: dict[int, tuple[int, object]]) -> object:
    """Return nested lists of atomic values that describe `value` and all that it references."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.shape, _convert_to_data(value.tolist(), visited)
    if isinstance(value, _ATOMIC_TYPES):
        return value
    if isinstance(value, dict | MappingProxyType) and type(value) in (dict, MappingProxyType):
        return _convert_to_data([(key, value[key]) for key in sorted(value, key=str)], visited)
    if isinstance(value, list | tuple) and type(value) in (list, tuple):
        return [_convert_to_data(item, visited) for item in value]
    if isinstance(value, set | frozenset):
        return "set", _convert_to_data(sorted(value, key=repr), visited)
    if id(value) in visited:
        return "reference", visited[id(value)][0]
    visited[id(value)] = len(visited), value  # Storing the value prevents the reuse of its id.
    return _convert_to_data(_get_components(value), visited)


def _get_components(value: object) -> object:
    """Return the values that determine the behaviour of a function, class, module or object."""
    match value:
        case CodeType():
            return value.co_code, value.co_names, value.co_varnames, value.co_consts
        case FunctionType():
            return _get_function_components(value)
        case type() if _is_installed(value.__module__):
            return _describe_installed_module(value.__module__), value.__qualname__
        case type():
            return value.__qualname__, value.__bases__, _get_attributes(value)
        case ModuleType() if _is_installed(value.__name__):
            return _describe_installed_module(value.__name__)
        case ModuleType():
            return value.__name__, _get_attributes(value)
        case property():
            return value.fget
        case cached_property():
            return value.func
        case Callback():
            return value._function  # Its other attributes are buffers.
        case Stateful() | Environment() | Draw():
            names = getattr(value, "__dataclass_fields__", vars(value))
            return type(value), {name: getattr(value, name) for name in names}
    if hasattr(value, "__wrapped__"):
        return type(value), value.__wrapped__
    return [list(item) if isinstance(item, Iterator) else item for item in value.__reduce_ex__(4)]


def _get_function_components(function: FunctionType) -> object:
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    captured = function.__code__, cells, function.__defaults__, function.__kwdefaults__
    namespace = function.__globals__
    if _is_installed(module_name := namespace.get("__name__", "")):
        return _describe_installed_module(module_name), function.__qualname__, captured
    names = get_names(function.__code__)
    # A module that the function imports in its body is not among its globals.
    modules = [sys.modules[name] for name in names if name in sys.modules]
    local_modules = [module for module in modules if not _is_installed(module.__name__)]
    used_globals = {name: namespace[name] for name in names if name in namespace}
    return captured, vars(function), local_modules, used_globals


def _get_attributes(owner: type | ModuleType) -> dict[str, object]:
    """Return the attributes of a class or module, omitting those that Python adds."""
    return {
        name: item
        for name, item in vars(owner).items()
        if isinstance(item, FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _describe_installed_module(name: str) -> tuple[str, str]:
    """Return a module's name and the version of its package."""
    package = sys.modules.get(name.partition(".")[0])
    return name, str(getattr(package, "__version__", ""))


def _is_installed(module_name: str) -> bool:
    """Return whether a module is a library, as opposed to code that the user may be editing."""
    path = getattr(sys.modules.get(module_name), "__file__", None) or ""
    is_builtin = module_name.partition(".")[0] in ("regretless", *sys.builtin_module_names)
    return is_builtin or path.startswith(_INSTALL_DIRECTORIES)
