"""Temporary storage of blocks, so that memory does not grow with the number of rows."""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, NamedTuple

from regretless.errors import InputError

_BLOCKS_IN_MEMORY = 2
_MIN_MAPPED_SIZE, _ALIGNMENT = 1 << 20, 16


class _FileEntry(NamedTuple):
    """The location of an item: the bounds of its pickle and of its arrays, relative to `offset`."""

    offset: int
    bounds: list[tuple[int, int]]


class BlockStore[T]:
    """A list that keeps its first items in memory and the rest in an anonymous temporary file."""

    def __init__(self) -> None:
        self._entries: list[T | _FileEntry] = []
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> T:
        entry = self._entries[index]
        if not isinstance(entry, _FileEntry):
            return entry
        assert self._file is not None
        size = entry.bounds[-1][1]
        if size >= _MIN_MAPPED_SIZE:
            # Only the columns that are used get read from the file.
            data = memoryview(
                mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_COPY, offset=entry.offset)
            )
        else:
            with self._lock:
                self._file.seek(entry.offset)
                data = memoryview(bytearray(self._file.read(size)))
        pickled, *buffers = (data[start:stop] for start, stop in entry.bounds)
        return pickle.loads(pickled, buffers=buffers)

    def append(self, block: T) -> None:
        """Add `block` at the end."""
        if len(self) < _BLOCKS_IN_MEMORY:
            self._entries.append(block)
            return
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(block, protocol=5, buffer_callback=buffers.append)
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            end = self._file.seek(0, 2)
            offset = end + self._file.write(bytes(-end % mmap.ALLOCATIONGRANULARITY))
            bounds, position = [], 0
            for part in (memoryview(pickled), *(buffer.raw() for buffer in buffers)):
                start = position + self._file.write(bytes(-position % _ALIGNMENT))
                position = start + self._file.write(part)
                bounds.append((start, position))
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write temporary data to {tempfile.gettempdir()}: {error.strerror}."
                " Set TMPDIR to a directory with more free space."
            ) from None
        self._entries.append(_FileEntry(offset, bounds))
