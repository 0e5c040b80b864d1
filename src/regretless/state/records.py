"""Records, the form of saved objects before validation, and their conversion to objects."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from types import CodeType

from regretless.errors import StateError
from regretless.state.base import Stateful
from regretless.state.fields import Derived, Evaluator, Expression, FieldError, LoadedValue
from regretless.state.registry import Schema, find_schema, get_fields, get_schemas

#: The prefix of the type id of a user's class. The class name follows it.
USER_PREFIX = "user."


@dataclass(eq=False)
class Record:
    """One object of a state file. Its values are numbers, text, arrays, containers and records.

    Attributes:
        type_id: The id under which the class is registered.
        fields: The declared fields, by saved key.
        version: The version of the class's schema that `fields` follows.
        attributes: The undeclared attributes, which users add. If None, `fields` holds them too,
            and may hold values of derived fields, as in format 1.
    """

    type_id: str
    fields: dict[str, LoadedValue] = field(default_factory=dict)
    version: int = 1
    attributes: dict[str, LoadedValue] | None = None


class ObjectBuilder:
    """Converts records to validated objects, preserving shared references."""

    def __init__(self, user_classes: Iterable[type], file_name: str) -> None:
        self.user_classes = {USER_PREFIX + cls.__name__: cls for cls in user_classes}
        self.file_name = file_name
        self.objects: dict[int, object] = {}

    def build(self, value: LoadedValue) -> LoadedValue:
        """Return `value` with every record replaced by its object."""
        if isinstance(value, tuple):
            return tuple(map(self.build, value))
        if not isinstance(value, Record | list | dict):
            return value
        if id(value) not in self.objects:
            if isinstance(value, list):
                items = self.objects[id(value)] = list[object]()
                items.extend(map(self.build, value))
            elif isinstance(value, dict):
                mapping = self.objects[id(value)] = dict[object, object]()
                mapping.update({key: self.build(item) for key, item in value.items()})
            else:
                self._build_object(value)
        return self.objects[id(value)]

    def find_class(self, record: Record) -> type:
        """Return the class of a record: a registered one, or one that the caller supplied."""
        if record.type_id.startswith(USER_PREFIX):
            if record.type_id in self.user_classes:
                return self.user_classes[record.type_id]
            name = record.type_id.removeprefix(USER_PREFIX)
            raise StateError(
                f"{self.file_name} contains the user-defined part {name}. "
                f"Use rg.load(path, parts=[{name}])."
            )
        schema = find_schema(record.type_id)
        if schema is None or record.version != schema.version:
            raise StateError(
                f"{self.file_name} contains version {record.version} of the type "
                f"{record.type_id!r}, which this release does not have. Upgrade regretless."
            )
        return schema.cls

    def _build_object(self, record: Record) -> None:
        cls = self.find_class(record)
        instance: Stateful = object.__new__(cls)
        self.objects[id(record)] = instance
        declared = get_fields(cls)
        values, attributes = _split_fields(record, cls)
        state = vars(instance)
        for key, (declaration, _) in declared.items():
            if key in values:
                state[declaration.attribute or key] = self.build(values[key])
            elif not (declaration.is_optional or isinstance(declaration, Derived)):
                raise FieldError(f"{record.type_id} has no field {key!r}")
        state.update({name: self.build(value) for name, value in attributes.items()})
        _validate_instance(instance, record.type_id)


def _split_fields(
    record: Record, cls: type
) -> tuple[dict[str, LoadedValue], dict[str, LoadedValue]]:
    """Return a record's declared values and its undeclared attributes. Reject unknown keys."""
    declared = get_fields(cls)
    saved_keys = {key for key, (item, _) in declared.items() if not isinstance(item, Derived)}
    values, attributes = record.fields, record.attributes
    if attributes is None:
        attributes = {key: value for key, value in values.items() if key not in declared}
        values = {key: value for key, value in values.items() if key in saved_keys}
    # An undeclared attribute must not replace a declared one, a constant or a method.
    reserved = {item.attribute or key for key, (item, _) in declared.items()}
    is_user_class = record.type_id.startswith(USER_PREFIX)
    unknown = [key for key in values if key not in saved_keys] + [
        name
        for name in attributes
        if name in reserved or (not is_user_class and hasattr(cls, name))
    ]
    if unknown:
        raise FieldError(f"{record.type_id} has an unknown field {unknown[0]!r}")
    return values, attributes


def _validate_instance(instance: Stateful, type_id: str) -> None:
    """Check the declared fields and invariants, then create the derived fields."""
    state, location = vars(instance), type_id
    declared = get_fields(type(instance))
    try:
        for key, (declaration, schema) in declared.items():
            location, name = f"{type_id}, field {key!r}", declaration.attribute or key
            if name in state:
                declaration.validate(state[name], _bind_evaluator(instance, schema))
        location = type_id
        for schema in get_schemas(type(instance)):
            for invariant in schema.invariants:
                if not _bind_evaluator(instance, schema)(invariant):
                    raise FieldError(f"expected {invariant}")
        for key, (declaration, schema) in declared.items():
            if isinstance(declaration, Derived):
                value = declaration.create_value(_bind_evaluator(instance, schema))
                state[declaration.attribute or key] = value
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        NameError,
    ) as error:
        raise FieldError(f"{location}: {error}") from None


class _Namespace(dict[str, object]):
    """The names of an expression: `self` and its attributes, then the declaring module's names."""

    def __init__(self, instance: Stateful, schema: Schema) -> None:
        super().__init__(self=instance)
        self.instance, self.module = instance, sys.modules[schema.cls.__module__]

    def __missing__(self, name: str) -> object:
        for owner in (self.instance, self.module):
            if hasattr(owner, name):
                return getattr(owner, name)
        raise KeyError(name)


def _bind_evaluator(instance: Stateful, schema: Schema) -> Evaluator:
    return partial(_evaluate_expression, _Namespace(instance, schema))


def _evaluate_expression(namespace: _Namespace, expression: Expression) -> object:
    if not isinstance(expression, str):
        return expression
    return eval(_compile_expression(expression), namespace)


@cache
def _compile_expression(expression: str) -> CodeType:
    return compile(expression, "<field declaration>", "eval")
