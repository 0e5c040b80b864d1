"""State files: a NumPy archive without pickles, whose JSON header describes a tree of objects."""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from regretless.arrays import Array
from regretless.errors import StateError
from regretless.files import write_atomically
from regretless.state.base import Stateful
from regretless.state.encoding import Decoder, Encoder
from regretless.state.fields import LoadedValue
from regretless.state.records import ObjectBuilder, Record

FORMAT_NAME, FORMAT_VERSION = "regretless-state", 2

# What reading, decoding, migrating or validating a damaged file raises.
_CORRUPTION_ERRORS = (
    *(zlib.error, EOFError, OSError, NotImplementedError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, MemoryError),
)


def save(root: Stateful, path: str | PathLike[str]) -> None:
    """Write an object and everything that it references. The file is replaced atomically."""
    encoder = Encoder()
    tree = encoder.encode(root, type(root).__name__)
    header = json.dumps({"format": FORMAT_NAME, "version": FORMAT_VERSION, "root": tree})
    members: dict[str, LoadedValue] = {
        name: np.concatenate(pool) for name, pool in encoder.pools.items()
    }
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, header=np.frombuffer(header.encode(), np.uint8), **members)


def load(path: str | PathLike[str], parts: Iterable[type] = ()) -> LoadedValue:
    """Read a saved learner or job. Nothing in the file is executed, and the file is not changed.

    Args:
        path: A file that `save` wrote, in this release or an earlier one.
        parts: The user-defined part classes that the file contains.

    Raises:
        StateError: If the file is unreadable, damaged, from a newer release, or not a state file.
    """
    builder = ObjectBuilder(parts, str(path))
    with translate_read_errors(path):
        return builder.build(read_records(Path(path), builder))


def read_records(path: Path, builder: ObjectBuilder) -> Record:
    """Return the root record of a state file, migrated to the current format but not validated."""
    header, pools = _read_archive(path)
    if header["version"] == 1:
        from regretless.state.format1 import create_migrator

        decoder = Decoder(pools, create_migrator(builder))
    else:
        decoder = Decoder(pools)
    root = decoder.decode(header["root"])
    if not isinstance(root, Record):
        raise ValueError(f"expected an object at the root, got {type(root).__name__}")
    return root


@contextmanager
def translate_read_errors(path: str | PathLike[str]) -> Iterator[None]:
    """Convert the errors that an unreadable or damaged file causes to `StateError`."""
    from zipfile import BadZipFile

    try:
        yield
    except StateError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise StateError(f"Cannot read {path}: {error.strerror}.") from None
    except (BadZipFile, *_CORRUPTION_ERRORS) as error:
        raise StateError(f"{path} is truncated or damaged ({error}).") from None


def _read_archive(path: Path) -> tuple[dict[str, LoadedValue], dict[str, Array]]:
    wrong_format = StateError(f"{path} is not a regretless state file.")
    with path.open("rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise wrong_format
        file.seek(0)
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes()) if "header" in archive else None
            if not isinstance(header, dict) or header.get("format") != FORMAT_NAME:
                raise wrong_format
            if header["version"] > FORMAT_VERSION:
                raise StateError(
                    f"{path} has format version {header['version']}, which is newer than this "
                    f"release reads ({FORMAT_VERSION}). Upgrade regretless."
                )
            return header, {name: archive[name] for name in archive.files if name != "header"}
