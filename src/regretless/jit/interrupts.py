"""Split a long compiled loop into short calls, so that Ctrl-C takes effect between them."""

import threading
from collections.abc import Callable
from time import perf_counter

from regretless.arrays import Array

# Resuming costs about a microsecond. Calls this short keep the delay under a second even when
# iterations suddenly become hundreds of times more expensive.
TARGET_SECONDS = 0.002
MAX_GROWTH = 8


def run_interruptibly(loop: Callable[[], int], index_range: Array) -> int:
    """Call `loop` on consecutive subranges, sized by measured time. Stop at a non-zero result.

    Args:
        loop: A bound call that iterates over `range(*index_range)` and returns a status.
        index_range: The start and stop index, in an array that `loop` reads. It is overwritten.
    """
    # Only the main thread handles signals, and others would just contend for the interpreter lock.
    if threading.current_thread() is not threading.main_thread():
        return loop()
    (start, stop), count = index_range.tolist(), 1
    while start < stop:
        index_range[0], index_range[1] = start, min(start + count, stop)
        start_time = perf_counter()
        if status := loop():
            return status
        elapsed = max(perf_counter() - start_time, TARGET_SECONDS / MAX_GROWTH)
        start, count = start + count, max(int(count * TARGET_SECONDS / elapsed), 1)
    return 0
