"""Library classes declare every attribute that they save, so that loading validates it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_equal
from state_scenarios import SCENARIOS, USER_PARTS
from unreleased_state_scenarios import ALL_SCENARIOS

import regretless as rg

pytestmark = pytest.mark.usefixtures("interpreted")


def find_undeclared_attributes(instance, path):
    """Save `instance`, and return the undeclared attributes of the library's types in the file."""
    undeclared = {}

    def inspect_node(node):
        if "version" in node and "type" in node and node.get("attributes"):
            undeclared[node["type"]] = list(node["attributes"])
        return node

    instance.save(path)
    with np.load(path) as archive:
        json.loads(archive["header"].tobytes(), object_hook=inspect_node)
    user_types = {f"user.{cls.__name__}" for cls in USER_PARTS}
    return {type_id: names for type_id, names in undeclared.items() if type_id not in user_types}


@pytest.mark.parametrize("name", ALL_SCENARIOS)
def test_new_state_is_declared_and_continues_identically(name, tmp_path):
    original = ALL_SCENARIOS[name].create(3)
    assert find_undeclared_attributes(original, tmp_path / "state") == {}
    loaded = rg.load(tmp_path / "state", parts=USER_PARTS)
    assert_equal(ALL_SCENARIOS[name].resume(loaded), ALL_SCENARIOS[name].resume(original))


@pytest.mark.parametrize("name", SCENARIOS)
def test_migrated_state_is_declared(name, format1_directory, tmp_path):
    migrated = rg.load(format1_directory / f"{name}.state", parts=USER_PARTS)
    assert find_undeclared_attributes(migrated, tmp_path / "state") == {}
