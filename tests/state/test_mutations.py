"""No edit of a state file makes compiled code access memory out of bounds.

Compiled code does not check indices, but the interpreter does. Each field of each saved type is
mutated in turn. Loading must raise `StateError`, or the state must continue in the interpreter.
"""

import traceback
import warnings
from contextlib import suppress

import numpy as np
import pytest
from state_scenarios import USER_PARTS
from unreleased_state_scenarios import ALL_SCENARIOS

import regretless as rg
from regretless.state import clone
from regretless.state.archive import read_records, translate_read_errors
from regretless.state.records import USER_PREFIX, ObjectBuilder, Record

pytestmark = pytest.mark.usefixtures("interpreted")

DELETED = object()


def read_scenario_records(name, dim, path):
    ALL_SCENARIOS[name].create(dim).save(path)
    return read_records(path, ObjectBuilder(USER_PARTS, name))


def walk_values(value, location=(), visited=None):
    """Yield `(location, container, key)` for every value inside a record."""
    visited = set() if visited is None else visited
    if not isinstance(value, Record | dict | list) or id(value) in visited:
        return
    visited.add(id(value))
    if isinstance(value, Record):
        location = (*location, value)
        entries = [(items, key) for items in (value.fields, value.attributes) for key in items]
    else:
        keys = list(value)[:10] if isinstance(value, dict) else range(len(value))[:2]
        entries = [(value, key) for key in keys]
    for container, key in entries:
        yield (*location, key), container, key
        yield from walk_values(container[key], (*location, key), visited)


def list_mutations(value):
    """Return invalid or unusual replacements of a value, by description."""
    mutations = {"None": None, "text": "x"}
    if isinstance(value, np.ndarray):
        mutations |= {"extra axis": value[None], "float32": np.zeros(value.shape, np.float32)}
        for axis in range(value.ndim):
            mutations[f"shorter axis {axis}"] = value[(slice(None),) * axis + (slice(-1),)]
            mutations[f"longer axis {axis}"] = np.concatenate([value, value], axis)
        if value.dtype.kind in "if":
            mutations |= {"large": value + 1000, "negative": value - 1000, "plus one": value + 1}
    elif isinstance(value, bool):
        mutations["negated"] = not value
    elif isinstance(value, int):
        mutations |= {str(new): new for new in (0, value - 1, value + 1, value + 1000, -1000)}
    elif isinstance(value, list):
        mutations |= {"shorter": value[:-1], "longer": value + value[-1:], "empty": []}
    return mutations


def describe_location(location):
    """Return the innermost record's type id, and the keys from there."""
    start = max(i for i, item in enumerate(location) if isinstance(item, Record))
    return ".".join(map(str, (location[start].type_id, *location[start + 1 :])))


def get_keys(location):
    return tuple(item for item in location if not isinstance(item, Record))


def load_records(root):
    with translate_read_errors("state"):
        return clone(ObjectBuilder(USER_PARTS, "state").build(root))


def find_failure(name, root):
    """Return a description of the error with which a mutated state continues, if any."""
    try:
        loaded = load_records(root)
    except rg.StateError:
        return None
    try:
        # Compiled code also raises on a shape mismatch, and does not on division by zero.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, ArithmeticError):
            ALL_SCENARIOS[name].resume(loaded)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} in {frame.name}, line {frame.lineno}"
    return None


@pytest.fixture(scope="module")
def tested_locations():
    """The fields that an earlier scenario has covered. Most types occur in many scenarios."""
    return set()


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL_SCENARIOS)
def test_mutated_state_is_rejected_or_continues(name, tmp_path, tested_locations):
    root = read_scenario_records(name, 3, tmp_path / "state")
    smaller = read_scenario_records(name, 2, tmp_path / "state")
    smaller_values = {get_keys(where): items[key] for where, items, key in walk_values(smaller)}
    failures = []
    for location, container, key in list(walk_values(root)):
        field, original = describe_location(location), container[key]
        kind = original.type_id if isinstance(original, Record) else type(original)
        if field.startswith(USER_PREFIX) or (field, kind) in tested_locations:
            continue
        tested_locations.add((field, kind))
        mutations = list_mutations(original)
        if isinstance(original, Record) and get_keys(location) in smaller_values:
            mutations["another dimension"] = smaller_values[get_keys(location)]
        if isinstance(container, dict):
            mutations["missing"] = DELETED
        backup = container.copy()
        for description, value in mutations.items():
            container[key] = value
            if value is DELETED:
                del container[key]
            if failure := find_failure(name, root):
                failures.append(f"{field} = {description}: {failure}")
                break
        container.clear()
        container.update(backup) if isinstance(container, dict) else container.extend(backup)
    assert not failures, "\n" + "\n".join(failures)


@pytest.mark.parametrize("name", ["core-open-round", "supervised-text"])
def test_unknown_field_is_rejected(name, tmp_path):
    root = read_scenario_records(name, 3, tmp_path / "state")
    root.fields["surplus"] = 1
    with pytest.raises(rg.StateError, match="unknown field 'surplus'"):
        load_records(root)
