"""Migrate format 1, which stored each object's module, class name and attributes.

The tables in this package are keyed by the module and class names of format 1, without the
leading `regretless.`.
"""

from collections.abc import Callable

from regretless.errors import StateError
from regretless.state.format1 import blend, core, learn, learners, pipeline, portfolio, track
from regretless.state.format1.migration import ClassMigration
from regretless.state.records import USER_PREFIX, ObjectBuilder, Record
from regretless.state.registry import get_schemas

MIGRATIONS: dict[str, ClassMigration] = {
    key: migration
    for table in (core, learners, pipeline, blend, learn, portfolio, track)
    for key, migration in table.MIGRATIONS.items()
}


def create_migrator(builder: ObjectBuilder) -> Callable[[Record, str, str], None]:
    """Return a function that migrates a record in place, given its module and class name."""

    def migrate_object(record: Record, module: str, class_name: str) -> None:
        key: str | None = f"{module.removeprefix('regretless.')}.{class_name}"
        if not module.startswith("regretless."):
            record.type_id = USER_PREFIX + class_name
            key = _find_base_key(builder.find_class(record))
        elif key in MIGRATIONS:
            record.type_id = MIGRATIONS[key].type_id
        else:
            raise StateError(f"{builder.file_name} contains the unknown class {class_name}.")
        chain = _list_migrations(key)
        renames = {old: new for migration in chain for old, new in migration.renames.items()}
        renamed = ((renames.get(name, name), value) for name, value in record.fields.items())
        record.fields = {name: value for name, value in renamed if name is not None}
        for migration in chain:
            if migration.convert:
                migration.convert(record)

    return migrate_object


def _find_base_key(user_class: type) -> str | None:
    """Return the table key of the nearest library class from which a user's class inherits."""
    keys = {migration.type_id: key for key, migration in reversed(MIGRATIONS.items())}
    type_ids = [schema.type_id for schema in reversed(get_schemas(user_class))]
    return next((keys[type_id] for type_id in type_ids if type_id in keys), None)


def _list_migrations(key: str | None) -> list[ClassMigration]:
    """Return the migrations of a class and its base classes, base classes first."""
    return [] if key is None else [*_list_migrations(MIGRATIONS[key].base), MIGRATIONS[key]]
