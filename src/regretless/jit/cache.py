"""The disk cache of machine code: one file for each entry point, with a checksum.

A missing, damaged or unwritable file costs a compilation and never raises.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from regretless.errors import InputError
from regretless.files import write_atomically

SUFFIX = ".jit"
# After a write, the least recently used files beyond this total size are deleted.
MAX_CACHE_BYTES = 200 * 2**20
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def read_entry(name: str) -> bytes | None:
    """Return the content of the first intact file with this name, or None."""
    for directory in _list_directories():
        path = directory / (name + SUFFIX)
        with suppress(OSError):
            data = path.read_bytes()
            checksum, content = data[:_CHECKSUM_SIZE], data[_CHECKSUM_SIZE:]
            if hashlib.sha256(content).digest() == checksum:
                with suppress(OSError):
                    os.utime(path)
                return content
    return None


def write_entry(name: str, content: bytes) -> None:
    """Store `content` in the first writable cache directory, if there is one."""
    for directory in _list_directories():
        with suppress(OSError, InputError):
            directory.mkdir(parents=True, exist_ok=True)
            with write_atomically(directory / (name + SUFFIX)) as temporary_path:
                temporary_path.write_bytes(hashlib.sha256(content).digest() + content)
            _evict_old_entries(directory)
            return


def _list_directories() -> Iterator[Path]:
    if configured := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(configured, "regretless")
        return
    yield Path(__file__).with_name("__pycache__")
    from platformdirs import user_cache_path

    yield user_cache_path("regretless")


def _evict_old_entries(directory: Path) -> None:
    entries = []
    for path in directory.glob("*" + SUFFIX):
        with suppress(OSError):  # Another process may have just deleted it.
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    total_bytes = 0
    for _, size, path in sorted(entries, reverse=True):
        total_bytes += size
        if total_bytes > MAX_CACHE_BYTES:
            with suppress(OSError):
                path.unlink()
