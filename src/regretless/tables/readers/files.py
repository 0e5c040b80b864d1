"""Input files: directories, archives, pipes, decompression and decoding."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import unquote

from regretless.errors import InputError
from regretless.tables.inference.layout import MAX_MARGIN_ROWS
from regretless.tables.limits import MAX_LINE_LENGTH

type PathLike = str | os.PathLike[str]

# Block sizes in characters. The first block is smaller because it is parsed in Python.
FIRST_BLOCK_SIZE = 1 << 20
BLOCK_SIZE = 1 << 23
# Footers are detected only in the last block, so it has at least this size.
LAST_BLOCK_SIZE = 1 << 14

_DECOMPRESSORS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh\d(1AY&SY|\x17rE8P)": ("bzip2", bz2.open),
    rb"\xfd7zXZ\x00": ("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", zstd.open),
}
_READ_ERRORS = OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile
# What Excel and text editors write. On short files, a wider choice makes the detector unreliable.
_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TABLE_SUFFIX = re.compile(
    r"\.(csv|tsv|parquet|xlsx|xlsm|xls|ods|arff)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE
)


class InputFile:
    """A file, or a member of a zip archive, that can be read more than once."""

    def __init__(self, name: str, path: Path, member: str | None = None) -> None:
        self.name, self._path, self._member = name, path, member

    @contextmanager
    def open_binary(self) -> Iterator[IO[bytes]]:
        """Open the decompressed contents."""
        container = "zip" if self._member else None
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self._path.open("rb"))
                if self._member:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(archive.open(self._member))
                signature = stream.peek(10)
                for pattern, (format_name, open_compressed) in _DECOMPRESSORS.items():
                    if re.match(pattern, signature):
                        container = format_name
                        stream = stack.enter_context(open_compressed(stream))
                yield stream
        except _READ_ERRORS as error:
            if container:
                raise InputError(f"{self.name} is a damaged {container} file: {error}.") from None
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.name}: {cause}.") from None

    @cached_property
    def signature(self) -> bytes:
        """The first bytes of the decompressed contents."""
        with self.open_binary() as stream:
            return stream.read(8)

    @cached_property
    def encoding(self) -> str:
        """The encoding of the text, detected from its first part that is not plain ASCII."""
        with self.open_binary() as stream:
            parts = iter(lambda: stream.read(1 << 16) + stream.readline(1 << 16), b"")
            sample = next((part for part in parts if not part.isascii() or b"\0" in part), None)
        if sample is None:
            return "ascii"
        import chardet

        if encoding := chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]:
            return encoding
        raise self._make_encoding_error()

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Open the decompressed and decoded contents, with universal newlines."""
        encoding = self.encoding
        try:
            with self.open_binary() as stream:
                yield io.TextIOWrapper(stream, encoding)
        except UnicodeError:
            raise self._make_encoding_error() from None

    def read_head(self) -> str:
        """Return the start of the text, for format detection."""
        with self.open_text() as stream:
            return stream.read(1 << 16)

    def iter_blocks(self, first_size: int | None = None) -> Iterator[tuple[str, bool]]:
        """Yield blocks of complete lines, each with whether it is the last."""
        with self.open_text() as stream:
            block, is_first = self._read_lines(stream, first_size or FIRST_BLOCK_SIZE), True
            while len(following := self._read_lines(stream, BLOCK_SIZE)) >= LAST_BLOCK_SIZE:
                yield block, False
                block, is_first = following, False
        block += following
        # The last block is parsed in Python, so keep it short.
        split = 0 if is_first else len(block) - LAST_BLOCK_SIZE
        for _ in range(MAX_MARGIN_ROWS):
            split = max(block.rfind("\n", 0, max(split, 0)), 0)
        if split:
            yield block[: split + 1], False
        yield block[split + bool(split) :], True

    def _read_lines(self, stream: IO[str], size: int) -> str:
        text, line_end = stream.read(size), stream.readline(MAX_LINE_LENGTH)
        if len(line_end) == MAX_LINE_LENGTH:
            raise InputError(
                f"{self.name} has a line over the limit of {MAX_LINE_LENGTH:,} characters."
            )
        text += line_end
        if "\0" in text:
            raise InputError(f"{self.name} contains NUL characters, so it is not a text table.")
        return text if not text or text.endswith("\n") else text + "\n"

    def _make_encoding_error(self) -> InputError:
        return InputError(
            f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'."
        )


def expand_paths(source: object) -> list[str]:
    """Return the files that a path, a directory or a list of them names; [] for other data.

    A directory is searched recursively for table files, which are returned in order of path.
    """
    is_list = isinstance(source, list | tuple)
    items: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return []
    # A list of strings is a column of data, unless it looks like a list of files.
    if is_list and not (
        isinstance(items[0], os.PathLike)
        or _TABLE_SUFFIX.search(items[0])
        or all(map(os.path.exists, items))
    ):
        return []
    paths = []
    for item in map(os.fspath, items):
        if not os.path.isdir(item):
            paths.append(item)
            continue
        files = [
            str(path)
            for path in sorted(Path(item).rglob("*"))
            if _is_table_file(path.relative_to(item)) and path.is_file()
        ]
        if not files:
            raise InputError(f"The directory {item} has no CSV, TSV, Parquet or spreadsheet files.")
        paths += files
    return paths


def find_partition_values(source: object, path: str) -> dict[str, str]:
    """Return the `name=value` directories between a directory of `source` and its file `path`."""
    items: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if "=" not in path or not (root := next(filter(Path(path).is_relative_to, items), None)):
        return {}
    parts = (part.partition("=") for part in Path(path).relative_to(root).parts[:-1])
    return {
        unquote(name): "" if value == _NULL_PARTITION else unquote(value)
        for name, separator, value in parts
        if name and separator
    }


def _is_hidden(path: PurePath) -> bool:
    """Return whether `path` is a hidden, lock or metadata file, or is in such a directory."""
    return any(part.startswith((".", "~$", "__MACOSX", "_delta_log")) for part in path.parts)


def _is_table_file(path: PurePath) -> bool:
    return bool(_TABLE_SUFFIX.search(path.name)) and not _is_hidden(path)


def open_input_files(source: PathLike) -> list[InputFile]:
    """Open a path, or standard input for "-". A zip archive gives a file for each table in it."""
    name = os.fspath(source)
    try:
        if name == "-":
            name, path = "standard input", _copy_standard_input(sys.stdin.buffer).path
        elif (path := Path(name).absolute()).is_file():
            path.open("rb").close()
        else:
            path = _copy_pipe(name, path.stat().st_ino).path
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    file = InputFile(name, path)
    if not file.signature.startswith(b"PK\x03\x04") or not zipfile.is_zipfile(path):
        return [file]
    with file.open_binary() as stream, zipfile.ZipFile(stream) as archive:
        entries = archive.infolist()
    members = sorted(entry.filename for entry in entries if not entry.is_dir())
    if {"[Content_Types].xml", "mimetype"}.intersection(members):  # A workbook.
        return [file]
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{name} is an encrypted zip file. Extract it first.")
    members = [member for member in members if not _is_hidden(PurePath(member))]
    if len(members) == 1:
        return [InputFile(name, path, members[0])]
    if tables := [member for member in members if _is_table_file(PurePath(member))]:
        return [InputFile(f"{name}/{member}", path, member) for member in tables]
    raise InputError(f"{name} has no CSV, TSV, Parquet or spreadsheet files. Extract the table.")


class _StreamCopy:
    """A temporary copy of a stream, deleted with this object."""

    def __init__(self, stream: IO[bytes]) -> None:
        descriptor, name = tempfile.mkstemp(prefix="regretless-")
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with open(descriptor, "wb") as copy:
            shutil.copyfileobj(stream, copy)


# A pipe can be read only once, but a job may detect its format before opening it.
@lru_cache(maxsize=1)
def _copy_standard_input(stream: IO[bytes]) -> _StreamCopy:
    return _StreamCopy(stream)


@lru_cache(maxsize=1)
def _copy_pipe(name: str, inode: int) -> _StreamCopy:
    with open(name, "rb") as stream:
        return _StreamCopy(stream)
