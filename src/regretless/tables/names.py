"""Lookup of column names that ignores letter case, spacing and underscores."""

import unicodedata
from collections.abc import Callable, Collection, Sequence

from regretless.errors import InputError, make_unknown_name_error


def make_column_name(index: int) -> str:
    """Return the default name of the column at the zero-based `index`."""
    return f"column{index + 1}"


def normalize_name(name: str) -> str:
    """Return `name` case-folded, with underscores and runs of whitespace as single spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def find_column(name: str, names: Sequence[str]) -> int:
    """Return the index of `name` in `names`: an exact match, else the only normalized match."""
    if name in names:
        return names.index(name)
    normalized = normalize_name(str(name))
    matches = [index for index, other in enumerate(names) if normalize_name(other) == normalized]
    if len(matches) > 1:
        alternatives = " or ".join(repr(names[index]) for index in matches)
        raise InputError(f"Column {name!r} could be {alternatives}. Give its exact name.")
    if not matches:
        raise make_unknown_name_error("column", str(name).strip(), names)
    return matches[0]


def match_canonical_names(
    names: Collection[str], known: Collection[str], fold: Callable[[str], str] = normalize_name
) -> dict[str, str]:
    """Map each name that is not in `known` to the known name with the same `fold`, if any."""
    given, known_set = set(names), set(known)
    unmatched = {fold(name) or name: name for name in known if name not in given}
    return {
        name: unmatched.pop(fold(name), name)
        for name in names
        if unmatched and name not in known_set
    }
