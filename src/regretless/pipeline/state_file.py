"""Share a state file between processes: its lock, and the check that it has not advanced."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from regretless.errors import StateError
from regretless.files import translate_write_errors
from regretless.pipeline.config import Config
from regretless.pipeline.job_state import JobState
from regretless.state import Stateful

type FilePath = str | os.PathLike[str]

#: A state remembers this many of its saved versions. Any older one may be overwritten.
_MAX_SAVE_TOKENS = 4096


@contextmanager
def lock_state_file(path: FilePath, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Hold the lock `PATH.lock`. `on_wait` is called if another process holds it for a second."""
    from filelock import FileLock, Timeout

    lock = FileLock(os.path.realpath(path) + ".lock")
    with translate_write_errors(path):
        try:
            lock.acquire(timeout=1)
        except Timeout:
            if on_wait:
                on_wait()
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def add_save_token[C: Config, M: Stateful](state: JobState[C, M]) -> None:
    """Mark the state as a new version of its lineage."""
    state.save_tokens = np.append(state.save_tokens, secrets.randbits(63))[-_MAX_SAVE_TOKENS:]
    state.save_count += 1


def check_not_advanced[C: Config, M: Stateful](
    state: JobState[C, M], saved: JobState[C, M], path: FilePath
) -> None:
    """Raise `StateError` if `saved` is a version of the same job that `state` does not include."""
    if saved.lineage != state.lineage or not len(saved.save_tokens):
        return
    is_forgotten = saved.save_count <= state.save_count - _MAX_SAVE_TOKENS
    if not (is_forgotten or saved.save_tokens[-1] in state.save_tokens):
        raise StateError(
            f"{os.fspath(path)} has advanced since this job was loaded: it has {saved.row_count:,} "
            f"rows, and this job has {state.row_count:,}. Saving would erase another run's rows. "
            "Load the file again and repeat the call, or save to another path."
        )
