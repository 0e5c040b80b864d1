"""The roles of a table's columns in `learn`, and reading its targets and features."""

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError, StateError
from regretless.jobs.learn.labels import MAX_CLASSES, collect_labels, encode_column
from regretless.jobs.learn.libsvm import find_dense_indices, split_dense_columns
from regretless.jobs.learn.model import (
    LearnContext,
    add_classes,
    check_class_count,
    create_learner,
)
from regretless.jobs.learn.vocabulary import is_free_text
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.models.learn.examples import Examples, SparseRows
from regretless.pipeline import ColumnRoles, RowBatch
from regretless.pipeline.batches import InputChunk, InputTable
from regretless.tables import Chunk, SparseChunk, SparseTable, Table

_TARGET_NAMES = ("target", "label", "class", "y", "outcome")
#: With more columns than this, the default method is linear.
MAX_ENSEMBLE_COLUMNS = 256


def resolve_columns(context: LearnContext, table: InputTable) -> ColumnRoles:
    """Register the table's features and classes, and create the learner on first use."""
    model, is_libsvm = context.model, isinstance(table, SparseTable)
    if model.is_libsvm not in (None, is_libsvm):
        raise StateError(f"The state was made from a {'table' if is_libsvm else 'LIBSVM file'}.")
    model.is_libsvm = is_libsvm
    if isinstance(table, SparseTable):
        return _resolve_libsvm(context, table)
    return _resolve_table(context, table)


def _resolve_libsvm(context: LearnContext, table: SparseTable) -> ColumnRoles:
    config = context.config
    if config.text or config.drop or config.weight:
        raise InputError(f"{table.name} is a LIBSVM file, which has no named columns.")
    if context.model.learner is None:
        names = list(map(str, find_dense_indices(next(table.chunks())[:1])))
        context.model.columns.register_columns(names, names)
    _register_targets(context, table, f"The label of {table.name}", prefers_linear=True)
    return ColumnRoles([], [], ["label"], {"features": [f"indices up to {table.width - 1:,}"]})


def _resolve_table(context: LearnContext, table: Table) -> ColumnRoles:
    model, columns, ids = context.model, context.model.columns, context.state.schema.ids
    dropped = columns.find_named(table, context.config.drop)
    declared = columns.find_named(table, context.config.text)
    weights = columns.find_named(table, filter(None, [context.config.weight]))
    target = context.config.target or _guess_target(context, table, [*dropped, *declared, *weights])
    if not context.is_predict_only:
        target = table.find(target)
        context.update_config(target=target, weight=next(iter(weights), context.config.weight))
    keys = context.state.schema.row_keys.columns
    candidates = columns.find_candidates(table, [target, *dropped, *weights, *keys])
    observed = set(columns.observed)
    inferred = [n for n in candidates if table.kinds[n] == "text" and n not in observed]
    if conflicts := observed.intersection(declared):
        raise StateError(f"--text {min(conflicts)} conflicts with the state, where it is numeric.")
    new_text = {*declared, *inferred, *ids} - {target, *model.text_columns}
    model.text_columns += sorted(new_text)
    text = [name for name in model.text_columns if name in table.kinds and name not in dropped]
    numeric = [name for name in candidates if name not in text]
    columns.register_columns(numeric, (name for name in numeric if table.kinds[name] != "empty"))
    if not context.is_predict_only:
        prefers_linear = model.learner is None and (
            len(numeric) + len(text) > MAX_ENSEMBLE_COLUMNS or _has_free_text(table, text)
        )
        _register_targets(context, table, f"{table.name}: the target {target!r}", prefers_linear)
    if table.order == "unsorted" and not context.state.schema.is_panel:
        context.notes.append(f"{table.name} is not in order of time, and was not sorted.")
    targets, observed = [target] * (target in table.kinds), set(columns.observed)
    displayed = {"target": targets, "numeric": [name for name in numeric if name in observed]}
    displayed |= {"categories or text": text, "weight": weights, "dropped": dropped}
    inputs = numeric + [name for name in text if name not in ids]
    required = columns.get_required_columns(table, targets, inputs)
    return ColumnRoles(targets, inputs, [target], displayed, required)


def _guess_target(context: LearnContext, table: Table, unusable: list[str]) -> str:
    if not (names := [name for name in table.data_columns() if name not in unusable]):
        raise InputError(f"{table.name} has no column to predict. Name it with --target.")
    conventional = (name for usual in _TARGET_NAMES for name in names if name.casefold() == usual)
    target = next(conventional, names[-1])
    context.notes.append(f"{target!r} was taken as the target. --target chooses another.")
    return target


def _has_free_text(table: Table, names: list[str]) -> bool:
    """Return whether many of some column's first cells are too long to be categories."""
    head = next(table.chunks(500))
    for name in names:
        cells = set(head.text(name).tolist())
        long_count = sum(map(is_free_text, cells))
        # A few long names that recur, such as those of departments, are still categories.
        if long_count > 0.2 * len(cells) and 2 * len(cells) > min(len(head), 100):
            return True
    return False


def _register_targets(
    context: LearnContext, table: InputTable, subject: str, prefers_linear: bool
) -> None:
    """Create the learner from the first table's targets, or add a later table's classes."""
    model, config = context.model, context.config
    if model.learner is not None and (model.classes is None or model.classes.is_one_vs_rest):
        return
    is_text = isinstance(table, Table) and table.kinds[str(config.target)] == "text"
    may_be_classes = config.task == "classification" or (is_text and not config.task)
    cells = (_read_target_cells(context, chunk) for chunk in table.chunks())
    labels, row_count = collect_labels(cells, MAX_CLASSES if may_be_classes else 12)
    if model.learner is not None:
        was_binary = model.classes is not None and model.classes.is_binary
        add_classes(model, labels, subject)
        if was_binary and model.classes and not model.classes.is_binary:
            context.notes.append(
                f"{table.name} has a new class, so predictions are now labels, with a probability"
                " column for each class."
            )
        return
    check_class_count(len(labels), subject)
    create_learner(context, labels, row_count, subject, prefers_linear)


def _read_target_cells(context: LearnContext, chunk: InputChunk) -> Array:
    """Return the target column as numbers if possible, and as text if it can hold labels."""
    if isinstance(chunk, SparseChunk):
        return chunk.labels
    target, config = str(context.config.target), context.config
    if config.task == "regression":
        return chunk.numbers([target])[:, 0]
    if chunk.get_kind(target) == "text":
        return chunk.text(target)
    try:
        return chunk.numbers([target])[:, 0]
    except InputError:
        if not config.task or chunk.get_kind(target) != "number":
            raise
        return chunk.text(target)  # The labels are a mixture, such as 1, 2 and "other".


def read_targets(context: LearnContext, chunk: InputChunk) -> Array:
    """Return the learner's targets, with NaN where one is missing."""
    if context.is_predict_only:
        return np.full(len(chunk), np.nan)
    cells, classes = _read_target_cells(context, chunk), context.model.classes
    return encode_column(cells, classes.encode_label, chunk.describe_row) if classes else cells


def find_rows_with_targets(context: LearnContext, chunk: InputChunk) -> Array:
    """Return which rows have a target. Text must be parsed, since a label such as NA is missing."""
    cells = _read_target_cells(context, chunk)
    return ~np.isnan(read_targets(context, chunk) if cells.dtype == object else cells)


def read_weights(context: LearnContext, chunk: InputChunk, has_target: Array) -> Array | None:
    """Return the sample weights. A row without a target may lack its weight, which is then 1."""
    if not (name := context.config.weight) or context.is_predict_only:
        return None
    assert isinstance(chunk, Chunk)
    weights = chunk.numbers([name])[:, 0]
    weights = np.where(np.isnan(weights) & ~has_target, 1.0, weights)
    if (is_invalid := ~((weights >= 0) & (weights <= MAX_MAGNITUDE))).any():
        row = int(is_invalid.argmax())
        raise InputError(
            f"{chunk.describe_row(row, name)}: a weight must be a number from 0 to"
            f" {MAX_MAGNITUDE:g}, not {chunk.text(name)[row]!r}."
        )
    return weights


def update_pending_weights(context: LearnContext, batch: RowBatch) -> None:
    """Give rows whose targets have arrived the weights that arrived with them, if any."""
    learner, names = context.model.learner, context.roles.displayed.get("weight")
    if not (names and learner and (pending := learner.round_state.deferred_rounds)):
        return
    assert isinstance(batch.chunk, Chunk) and isinstance(pending.contexts, Examples)
    has_weight = batch.chunk.has_values(names)
    weights = read_weights(context, batch.chunk, has_weight)
    assert weights is not None
    _, rows, indices = np.intersect1d(
        batch.row_numbers[has_weight], pending.contexts.row_numbers, return_indices=True
    )
    pending.contexts.weights[indices] = weights[has_weight][rows]


def read_features(
    context: LearnContext, chunk: InputChunk
) -> tuple[Array, SparseRows | None, Array]:
    """Return the numeric matrix, the sparse features, and a code for each text column."""
    model, displayed = context.model, context.roles.displayed
    assert model.learner is not None
    categories = np.full((len(chunk), len(model.text_columns) * model.learner.is_ensemble), np.nan)
    if isinstance(chunk, SparseChunk):
        dense, entries = split_dense_columns(chunk, np.array(model.columns.names, np.int64))
        slots = model.vocabulary.encode_indices(entries.slots)
        return dense, entries._replace(slots=slots), categories
    text = displayed["categories or text"]
    dense = model.columns.read_matrix(chunk, [n for n in context.roles.inputs if n not in text])
    if not text:
        return dense, None, categories
    sparse, codes = model.vocabulary.encode_columns({name: chunk.text(name) for name in text})
    if model.learner.is_ensemble:
        categories[:, [model.text_columns.index(name) for name in text]] = codes
    return dense, sparse, categories
