"""The arguments of one call of a job that are not options of its config."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from regretless.pipeline.state_file import FilePath

_READING_ARGUMENTS = ("decimal", "date_order", "sheet")
CALL_ARGUMENTS = (
    *("hint", "key", "append", "out", "report"),
    *_READING_ARGUMENTS,
    *("keep", "remember", "progress"),
)


@dataclass(frozen=True)
class TableCall:
    """The arguments of `Job.run`.

    Attributes:
        reading: The arguments for `open_table`; None where they were not given.
        appends_output: Whether the rows of an existing `out` file are kept.
        is_predict_only: Whether targets are hidden and no row is recorded.
    """

    data: object
    hint: object = None
    key: str | Sequence[str] | None = None
    append: bool = False
    out: FilePath | None = None
    report: FilePath | None = None
    reading: Mapping[str, str | None] = field(default_factory=dict)
    keep: bool = True
    remember: bool | None = True
    progress: Callable[[int, int], None] | None = None
    appends_output: bool = False
    is_predict_only: bool = False

    @classmethod
    def from_arguments(
        cls, data: object, arguments: Mapping[str, Any]
    ) -> tuple[Self, dict[str, object]]:
        """Split keyword arguments into a call and the options of the job."""
        options = dict(arguments)
        reading = {name: options.pop(name, None) for name in _READING_ARGUMENTS}
        shared = {name: options.pop(name) for name in CALL_ARGUMENTS if name in options}
        return cls(data, reading=reading, **shared), options
