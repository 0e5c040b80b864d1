"""The table jobs. Each has a config, a task and metrics, and runs through `pipeline`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regretless.pipeline import Job

#: Each job's command and package, and the name of its class. A new job needs only this entry.
JOB_CLASSES = {"portfolio": "Portfolio", "blend": "Blend", "learn": "Learn", "track": "Track"}


def import_job(name: str) -> type[Job[Any, Any, Any]]:
    """Import a job's package, and return its class."""
    return getattr(import_module(f"{__name__}.{name}"), JOB_CLASSES[name])
