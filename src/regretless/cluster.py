"""Connect to a Dask scheduler."""

from typing import TYPE_CHECKING

from regretless.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

CONNECT_TIMEOUT_SECONDS = 10


def connect_to_scheduler(address: str) -> Client:
    """Return a client, which the caller must close."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs the dask extra: pip install ".[dask]".') from None
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
