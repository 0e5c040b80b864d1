"""Atomic file writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regretless.errors import InputError


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    import shutil
    import tempfile

    target = Path(os.path.realpath(path))
    # In the target's directory, because a rename is atomic only within one file system.
    with (
        translate_write_errors(path),
        tempfile.TemporaryDirectory("", ".regretless-", target.parent) as directory,
    ):
        temporary_path = Path(directory, "draft")
        yield temporary_path
        with temporary_path.open("r+b") as stream:
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)


@contextmanager
def translate_write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    """Convert a write failure to an `InputError` that names the file."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {os.fspath(path)}: {cause}.") from None
