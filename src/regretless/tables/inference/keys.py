"""Inference of a table's label and id columns."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from regretless.tables.block import Block
from regretless.tables.inference import roles
from regretless.tables.inference.columns import ColumnParser

# A row counter is compared with this many data columns.
_COMPARED_COLUMNS = 50


class KeyColumns(NamedTuple):
    """The label, all ids, and the label's steps if it is a time."""

    label: str | None
    ids: list[str]
    time_steps: roles.Monotonicity | None


def infer_key_columns(
    columns: Mapping[str, tuple[int, ColumnParser]],
    calendar: Collection[str],
    head_block: Block,
    blocks: Iterable[Block],
    label: str | None,
) -> KeyColumns:
    """Find the columns that identify rows.

    Args:
        columns: Each column's index in a block and its parser, whose name is as in the header.
        calendar: The columns that are parts of dates.
        head_block, blocks: The first rows, and all rows.
        label: The label that the user or the source chose, if any.
    """
    indices = {name: index for name, (index, _) in columns.items()}
    parsers = {name: parser for name, (_, parser) in columns.items()}
    kinds = {name: parser.kind for name, parser in parsers.items()}
    keys = {
        name
        for name, parser in parsers.items()
        if parser.kind == "date" or name == label or roles.is_key_name(parser.name)
    }
    head = {
        name: head_block.get_column(index)
        for name, index in indices.items()
        if name in keys
        or (kinds[name] == "number" and roles.may_count_rows(name, head_block.values[index]))
    }
    steps = {name: roles.Monotonicity() for name in head if kinds[name] in ("number", "date")}
    for block in blocks if steps else ():
        for name, column_steps in steps.items():
            column_steps.update(block.values[indices[name]])
    has_dates = "date" in kinds.values()

    def is_id(name: str) -> bool:
        if kinds[name] == "number":
            return roles.is_number_id(parsers[name].name, steps[name], head[name], has_dates)
        return kinds[name] == "date" or roles.is_text_id(parsers[name].name)

    def is_time(name: str) -> bool:
        return name in steps and (kinds[name] == "date" or roles.is_time_name(name))

    def get_priority(name: str) -> tuple[bool, ...]:
        return (
            kinds[name] == "date",
            is_time(name) and steps[name].is_monotonic,
            is_time(name),
            roles.is_time_name(name),
            not parsers[name].date_decoder,
        )

    ids = [name for name in head if name in keys and (name == label or is_id(name))]
    candidates = [
        name
        for name in ids
        if kinds[name] != "empty" and (is_time(name) or roles.is_distinct(head[name]))
    ]
    label = label or max(candidates, key=get_priority, default=None)
    excluded = {*ids, *calendar}
    data_names = [name for name in columns if name not in excluded][:_COMPARED_COLUMNS]
    data_head = {name: head_block.get_column(indices[name]) for name in data_names}
    ids += [
        name
        for name in head
        if name not in keys
        and name not in calendar
        and roles.is_row_counter(name, steps[name], head[name], data_head)
    ]
    return KeyColumns(label, ids, steps[label] if label and is_time(label) else None)
