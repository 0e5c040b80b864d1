"""The base class of objects with saved state, and deep copies of them."""

from typing import cast

import numpy as np

from regretless.arrays import copy_aligned


class Stateful:
    """An object whose attributes are its whole state, so that it can be cloned and saved."""

    def __getstate__(self) -> dict[str, object]:
        return dict(vars(self))


_CLONED_TYPES = (np.ndarray, Stateful, list, dict)


def clone[T](value: T, copies: dict[int, object] | None = None) -> T:
    """Deep-copy stateful objects, arrays, lists and dicts, preserving shared references.

    Values of any other type, such as functions, are not copied.
    """
    if not isinstance(value, _CLONED_TYPES):
        return value
    copies = {} if copies is None else copies
    if id(value) not in copies:
        if isinstance(value, np.ndarray):
            copies[id(value)] = copy_aligned(value)
        elif isinstance(value, list):
            copies[id(value)] = [clone(item, copies) for item in value]
        elif isinstance(value, dict):
            copies[id(value)] = {key: clone(item, copies) for key, item in value.items()}
        else:
            copy = copies[id(value)] = object.__new__(type(value))
            for name, item in value.__getstate__().items():
                vars(copy)[name] = clone(item, copies)
    return cast("T", copies[id(value)])


def restore(target: Stateful, snapshot: Stateful) -> None:
    """Replace the state of `target` with that of `snapshot`, an earlier clone of it."""
    state = vars(clone(snapshot))
    vars(target).clear()
    vars(target).update(state)
