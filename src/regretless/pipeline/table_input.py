"""Open a job's input, and fix or apply the key columns that its state records."""

from collections.abc import Callable, Sequence
from functools import partial

from regretless.errors import InputError, StateError
from regretless.pipeline.batches import InputTable
from regretless.pipeline.config import Config
from regretless.pipeline.task import Task, TaskContext
from regretless.state import Stateful
from regretless.tables import Table


def open_with_conventions[T: InputTable](
    open_source: Callable[..., T], options: dict[str, str], conventions: dict[str, str]
) -> T:
    """Open a table. If it could be read in two ways, apply the conventions of earlier tables."""
    if conventions.get("date_order") == "ymd":  # A few such dates would pass for day first.
        options = {"date_order": "ymd"} | options
    try:
        table = open_source(**options)
        if not table.has_ambiguous_columns:
            return table
    except InputError:
        if conventions.keys() <= options.keys():
            raise
    return open_source(**conventions | options)


def open_input[C: Config, M: Stateful](
    task: Task[C, M], context: TaskContext[C, M], source: object, key: Sequence[str]
) -> InputTable:
    """Open the input with the state's column names, and set its key columns."""
    schema = context.state.schema
    open_source = partial(task.open_table, context, source)
    table = open_with_conventions(open_source, schema.reading_options, schema.conventions)
    schema.conventions = schema.conventions | table.conventions
    if not isinstance(table, Table):
        if key or context.config.get_ids():
            raise InputError(f"{table.name} has no named columns, so it takes no --key or --id.")
        return table
    table.apply_canonical_names(schema.canonical_names)
    # Release 0.1 called an unnamed DatetimeIndex in a Parquet file "index".
    is_renamed = table.label == "date" and "date" not in schema.canonical_names
    if schema.label == "index" and "index" not in table.columns and is_renamed:
        table.rename_columns({"date": "index"})
    schema.canonical_names = list(dict.fromkeys([*schema.canonical_names, *table.columns]))
    key = [table.find(name) for name in key]
    if not schema.output_columns:
        keys = task.find_row_keys(context, table)
        schema.ids, schema.time, schema.origin = keys.ids, keys.time, keys.origin
        schema.label = keys.time or (None if table.label in keys.ids else table.label)
        default_key = keys.columns if schema.is_panel and keys.time else [schema.label]
        schema.key = key or [name for name in default_key if name]
        if keys.ids:
            context.update_config(id=tuple(keys.ids))
    elif key and sorted(key) != sorted(schema.key):
        expected = ", ".join(schema.key) or "their position"
        raise StateError(f"--key conflicts with the state, which identifies rows by {expected}.")
    key_columns = list(dict.fromkeys([*schema.key, *schema.row_keys.columns]))
    if context.is_predict_only and schema.origin and schema.origin not in table.columns:
        key_columns.remove(schema.origin)
        context.notes.append(
            f"{table.name} has no column {schema.origin!r}, so each series was taken to be "
            "forecast from the time before its first row."
        )
    # Rows to predict need no label, unless it places them in a series or in time.
    is_optional = context.is_predict_only and task.predicts_seen_rows and not schema.is_panel
    for name in key_columns:
        if name not in table.columns and not is_optional:
            raise StateError(
                f"{table.name} lacks the column {name!r}, by which the state identifies its rows."
            )
    if not set(key_columns) <= set(table.columns):
        schema.key, schema.time = [], None
    elif key_columns:
        table.set_key_columns(schema.label if schema.label in table.columns else None, key_columns)
    if schema.is_panel:
        table.use_file_order()
    return table
