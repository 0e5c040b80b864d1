"""The registry of saved classes: stable type ids, and the fields that each class declares."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from regretless.state.fields import Field

# The packages that define registered classes.
_PACKAGES = (
    *("domains", "losses", "rules", "hints", "steps", "engine", "learners"),
    *("models", "solvers", "pipeline", "jobs", "environments", "api"),
)


@dataclass(frozen=True)
class Schema:
    """What one class declares. Its base classes add their own fields and invariants."""

    cls: type
    type_id: str
    version: int
    fields: dict[str, Field]
    invariants: tuple[str, ...]


_by_type_id: dict[str, Schema] = {}
_by_class: dict[type, Schema] = {}


def register[T: type](
    type_id: str, /, *, version: int = 1, invariants: tuple[str, ...] = (), **fields: Field
) -> Callable[[T], T]:
    """Declare how instances of a class are saved.

    Args:
        type_id: The name in state files, `area.name`. It stays when the class is renamed or moved.
        version: Raise it, and add a migration, when released fields change.
        invariants: Expressions that must be true of a loaded instance.
        **fields: The declaration for each saved key. It overrides that of a base class.
    """

    def add_schema(cls: T) -> T:
        if type_id in _by_type_id and _by_type_id[type_id].cls.__module__ != cls.__module__:
            raise TypeError(f"The type id {type_id!r} is already registered.")
        _by_type_id[type_id] = _by_class[cls] = Schema(cls, type_id, version, fields, invariants)
        return cls

    return add_schema


def get_schema(cls: type) -> Schema | None:
    """Return the schema of exactly this class, or None if it is not registered."""
    return _by_class.get(cls)


def get_schemas(cls: type) -> list[Schema]:
    """Return the schemas of a class and of its base classes, base classes first."""
    return [_by_class[base] for base in reversed(cls.__mro__) if base in _by_class]


def get_fields(cls: type) -> dict[str, tuple[Field, Schema]]:
    """Return each saved key of a class, with its declaration and the schema that declares it."""
    schemas = get_schemas(cls)
    return {key: (field, schema) for schema in schemas for key, field in schema.fields.items()}


def find_schema(type_id: str) -> Schema | None:
    """Return the schema for a type id, importing the library's own modules until one defines it."""
    if type_id not in _by_type_id:
        area = type_id.partition(".")[0]
        for module in sorted(_list_modules(), key=lambda name: area not in name.split(".")):
            importlib.import_module(module)
            if type_id in _by_type_id:
                break
    return _by_type_id.get(type_id)


def get_all_schemas() -> dict[str, Schema]:
    """Import every module that defines a saved class, and return all schemas by type id."""
    for module in _list_modules():
        importlib.import_module(module)
    return dict(sorted(_by_type_id.items()))


def _list_modules() -> Iterator[str]:
    root = Path(__file__).parent.parent
    for package in _PACKAGES:
        for path in sorted((root / package).rglob("*.py")):
            parts = path.relative_to(root.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")
