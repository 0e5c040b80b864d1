"""Checks that an output path overwrites no input."""

import os
from collections.abc import Iterable

from regretless.errors import InputError
from regretless.tables.readers.files import PathLike, expand_paths


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[object] = ()) -> None:
    """Raise `InputError` if an output is an input or another output, under any name or link.

    Outputs that are None, and inputs that are not paths or lists of paths, are ignored.
    """
    if not (paths := [os.fspath(output) for output in outputs if output]):
        return
    used = [(path, "input") for source in inputs for path in expand_paths(source)]
    for output in paths:
        for other, role in used:
            if _is_same_file(output, other):
                raise InputError(
                    f"Writing {output} would overwrite the {role} {other}. Choose another name."
                )
        if os.path.isdir(output):
            raise InputError(f"Cannot write {output}: it is a directory.")
        if not os.path.isdir(os.path.dirname(os.path.realpath(output))):
            raise InputError(f"Cannot write {output}: its directory does not exist.")
        used.append((output, "output"))


def _is_same_file(output: str, other: str) -> bool:
    try:
        # Standard input can be redirected from the output file.
        return os.path.samestat(os.stat(output), os.stat(0 if other == "-" else other))
    except OSError:
        return os.path.realpath(output) == os.path.realpath(other)
