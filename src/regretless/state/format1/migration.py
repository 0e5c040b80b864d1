"""The description of how one format 1 class becomes a format 2 record."""

from collections.abc import Callable
from dataclasses import dataclass, field

from regretless.state.records import Record


@dataclass(frozen=True)
class ClassMigration:
    """The migration of one class. Those of its format 1 base classes are applied first.

    Attributes:
        type_id: The type id in format 2.
        base: The table key of the base class in format 1.
        renames: The format 2 key of each renamed attribute, or None if the attribute is dropped.
        convert: Changes the record in place, after all renames. Nested records are already
            migrated. It may create records, and must not import the classes that they describe.
    """

    type_id: str
    base: str | None = None
    renames: dict[str, str | None] = field(default_factory=dict)
    convert: Callable[[Record], None] | None = None
