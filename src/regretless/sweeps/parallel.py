"""Run independent tasks on threads, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

from regretless.arrays import check_integer
from regretless.cluster import connect_to_scheduler


def map_parallel[T, R](
    function: Callable[[T], R],
    tasks: Iterable[T],
    workers: int | None = None,
    scheduler: str | None = None,
    ordered: bool = True,
) -> Iterator[R]:
    """Yield `function(task)` for each task, as the results arrive.

    Args:
        function: Its result must depend only on the task, never on the worker.
        tasks: The argument of each call.
        workers: The number of threads; by default one for each core. Kernels release the GIL.
        scheduler: The address of a Dask scheduler to use instead of threads.
        ordered: Whether the results keep the order of `tasks`.
    """
    import joblib

    job_count = -1 if workers is None else check_integer(workers, "workers")
    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(connect_to_scheduler(scheduler))
        stack.enter_context(joblib.parallel_config("dask" if scheduler else "threading"))
        return_as = "generator" if ordered else "generator_unordered"
        parallel = joblib.Parallel(job_count, return_as=return_as)
        yield from parallel(joblib.delayed(function)(task) for task in tasks)
