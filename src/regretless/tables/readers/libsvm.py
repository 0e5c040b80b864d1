"""LIBSVM files: a label and sparse index:value pairs on each line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.errors import EmptyTableError, InputError
from regretless.tables.inference.numbers import PLAIN_NUMBER
from regretless.tables.readers.files import expand_paths, open_input_files
from regretless.tables.store import BlockStore
from regretless.tables.zones import TimeZone

_PAIR = rf"\d{{1,10}}+:{PLAIN_NUMBER}"
_LINE = rf"[ \t]*+(?:(?:{_PAIR}|{PLAIN_NUMBER})(?:[ \t]++{_PAIR})*+[ \t]*+)?+\n"
_LINES = re.compile(rf"(?:{_LINE})*+", re.ASCII)
_COMMENT_OR_QUERY_ID = re.compile(r"#.*|qid:\S+")
_SUFFIX = re.compile(r"\.(libsvm|svm|svmlight)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_MAX_INDEX = 2**31 - 1


@dataclass(frozen=True)
class SparseChunk:
    """Rows in CSR format. Indices are as written, and a missing label is NaN."""

    source_names: list[str]
    labels: Array
    indptr: Array
    indices: Array
    values: Array
    line_numbers: Array
    source_indices: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> SparseChunk:
        return self.take(np.arange(*rows.indices(len(self))))

    def take(self, rows: Array) -> SparseChunk:
        """Return the rows at the indices `rows`, in that order."""
        rows = np.asarray(rows, np.intp)
        starts = self.indptr[:-1][rows]
        lengths = self.indptr[1:][rows] - starts
        indptr = np.append(0, np.cumsum(lengths))
        entries = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
        return SparseChunk(
            self.source_names,
            self.labels[rows],
            indptr,
            self.indices[entries],
            self.values[entries],
            self.line_numbers[rows],
            self.source_indices[rows],
        )

    def describe_row(self, row: int) -> str:
        """Return a location for a message, such as ``a.libsvm, line 7``."""
        return f"{self.source_names[self.source_indices[row]]}, line {self.line_numbers[row]}"


class SparseTable:
    """One or more opened LIBSVM files. `width` is the largest index plus one."""

    label = order = None
    has_ambiguous_columns = False

    def __init__(self, source: object) -> None:
        files = [file for path in expand_paths(source) for file in open_input_files(path)]
        self.source_paths = [file.name for file in files]
        self.name = ", ".join(self.source_paths)
        self.width = 0
        self.columns: list[str] = []
        self.notes: list[str] = []
        self.conventions: dict[str, str] = {}
        self.zones: dict[str, TimeZone] = {}
        self._row_count = 0
        self._store: BlockStore[SparseChunk] = BlockStore()
        for source_index, file in enumerate(files):
            line_number = 1
            for text, _ in file.iter_blocks():
                if len(chunk := _parse_block(self.source_paths, source_index, text, line_number)):
                    self._store.append(chunk)
                    self._row_count += len(chunk)
                    self.width = max(self.width, int(chunk.indices.max(initial=-1)) + 1)
                line_number += text.count("\n")
        if not self._row_count:
            raise EmptyTableError(f"{self.name} has no rows of data.")

    def __len__(self) -> int:
        return self._row_count

    def chunks(self) -> Iterator[SparseChunk]:
        """Yield all rows in input order."""
        return iter(self._store)

    def read(self) -> SparseChunk:
        """Return all rows as one chunk."""
        chunks = list(self._store)
        lengths = np.concatenate([np.diff(chunk.indptr) for chunk in chunks])
        arrays = {
            name: np.concatenate([getattr(chunk, name) for chunk in chunks])
            for name in ("labels", "indices", "values", "line_numbers", "source_indices")
        }
        return SparseChunk(self.source_paths, indptr=np.append(0, np.cumsum(lengths)), **arrays)


def open_libsvm(source: object) -> SparseTable:
    """Read LIBSVM files, which may be compressed, or standard input for "-"."""
    return SparseTable(source)


def is_libsvm(source: object) -> bool:
    """Return whether `source` is a file, or starts with a file, that is in LIBSVM format."""
    if not (paths := expand_paths(source)):
        return False
    file = open_input_files(paths[0])[0]
    try:
        head = file.read_head()
    except InputError:
        return False
    lines = list(filter(str.strip, _COMMENT_OR_QUERY_ID.sub("", head).split("\n")))[:20]
    complete = sum(bool(re.match(rf"\s*{PLAIN_NUMBER}\s+{_PAIR}(\s|$)", line)) for line in lines)
    # These lines have only a label, or only pairs.
    partial = sum(bool(re.fullmatch(rf"\s*({PLAIN_NUMBER}\s*|{_PAIR}\s.*)", x)) for x in lines)
    return bool(_SUFFIX.search(file.name)) or (
        complete > 0 and 2 * (complete + partial) >= len(lines)
    )


def _check_syntax(source_name: str, text: str, first_line: int) -> None:
    match = _LINES.match(text)
    if not match or (end := match.end()) == len(text):
        return
    invalid_tokens = (
        token
        for index, token in enumerate(text[end : text.index("\n", end)].split())
        if not re.fullmatch(_PAIR if index else f"{_PAIR}|{PLAIN_NUMBER}", token, re.ASCII)
    )
    token = next(invalid_tokens, text[end : end + 40])
    raise InputError(
        f"{source_name}, line {first_line + text.count('\n', 0, end)}: cannot read {token[:40]!r}."
        " A LIBSVM line is a number, then pairs such as 3:0.5."
    )


def _parse_block(
    source_names: list[str], source_index: int, text: str, first_line: int
) -> SparseChunk:
    name = source_names[source_index]
    if "#" in text or "qid:" in text:
        text = _COMMENT_OR_QUERY_ID.sub("", text)
    _check_syntax(name, text, first_line)
    characters = np.frombuffer(text.encode(), np.uint8)
    in_token = (characters > ord(" ")) & (characters != ord(":"))
    starts = np.flatnonzero(in_token & ~np.roll(in_token, 1))
    token_lines = np.searchsorted(np.flatnonzero(characters == ord("\n")), starts) + first_line
    numbers = np.fromstring(text.replace(":", " "), sep=" ") if len(starts) else np.empty(0)
    is_value = characters[starts - 1] == ord(":")
    is_index = np.roll(is_value, -1)
    starts_row = np.diff(token_lines, prepend=0) > 0
    entry_rows = (np.cumsum(starts_row) - 1)[is_index]
    if (out_of_range := np.isinf(numbers) | (is_index & (numbers > _MAX_INDEX))).any():
        raise InputError(
            f"{name}, line {token_lines[out_of_range][0]}: a value is infinite, or an index is over"
            f" the limit of {_MAX_INDEX:,}."
        )
    line_numbers = token_lines[starts_row]
    indices, values = numbers[is_index].astype(np.int64), numbers[is_value]
    keys = entry_rows * (_MAX_INDEX + 1) + indices
    if (np.diff(keys) <= 0).any():
        order = np.argsort(keys)
        indices, values = indices[order], values[order]
        if len(duplicates := np.flatnonzero(np.diff(keys[order]) == 0)):
            line_number, index = line_numbers[entry_rows[duplicates[0]]], indices[duplicates[0]]
            raise InputError(f"{name}, line {line_number}: index {index} appears twice.")
    labels = np.where(is_index, np.nan, numbers)[starts_row]
    indptr = np.searchsorted(entry_rows, np.arange(len(labels) + 1))
    source_indices = np.full(len(labels), source_index, np.int32)
    return SparseChunk(source_names, labels, indptr, indices, values, line_numbers, source_indices)
