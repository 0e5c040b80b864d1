"""The exceptions that users see. Each names its cause and leaves all state unchanged."""

from collections.abc import Iterable


class InputError(ValueError):
    """Data, an option or a combination of parts that cannot be used."""


class StateError(InputError):
    """A saved state that cannot be opened, or that conflicts with what it is given."""


class EmptyTableError(InputError):
    """A table that has at most a header."""


def make_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Build the error for a misspelt name, with the nearest known name when there is one."""
    from difflib import get_close_matches

    names = list(known)
    by_lowercase = {option.casefold(): option for option in names}
    if matches := get_close_matches(name.casefold(), by_lowercase, n=1):
        suggestion = by_lowercase[matches[0]]
        return InputError(f"There is no {kind} {name!r}. Did you mean {suggestion!r}?")
    listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    return InputError(f"There is no {kind} {name!r}. Choose from {listed}.")
