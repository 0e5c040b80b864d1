"""States saved by release 0.1 open, and continue as they did in that release."""

import json
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from state_scenarios import LEARNERS, SCENARIOS, USER_PARTS

import regretless as rg

pytestmark = pytest.mark.usefixtures("interpreted")

CHANGES = tomllib.loads(Path(__file__).with_name("changed_algorithms.toml").read_text())
COUNTERS = ("rounds", "pending", "new_rows", "late_rows")


@pytest.fixture(scope="module")
def expected_results(format1_directory):
    return json.loads((format1_directory / "expected.json").read_text())


@pytest.mark.parametrize("name", SCENARIOS)
def test_continues_as_the_release_did(name, format1_directory, expected_results):
    path = format1_directory / f"{name}.state"
    original_bytes = path.read_bytes()
    results = SCENARIOS[name].resume(rg.load(path, parts=USER_PARTS))
    change = next((entry for pattern, entry in CHANGES.items() if fnmatchcase(name, pattern)), {})
    for key, expected in expected_results[name].items():
        if key in change.get("redefined", ()):
            continue
        tolerance = 0 if key in COUNTERS else change.get("tolerance", 1e-7)
        scale = np.nanmax(np.abs(expected), initial=1e-3)
        assert_allclose(results[key], expected, rtol=0, atol=tolerance * scale, err_msg=key)
    assert path.read_bytes() == original_bytes


@pytest.mark.parametrize("name", SCENARIOS)
def test_continues_identically_after_a_format2_save(name, format1_directory, tmp_path):
    migrated = rg.load(format1_directory / f"{name}.state", parts=USER_PARTS)
    migrated.save(tmp_path / "state")
    reloaded = rg.load(tmp_path / "state", parts=USER_PARTS)
    assert_equal(SCENARIOS[name].resume(reloaded), SCENARIOS[name].resume(migrated))


def test_scenarios_cover_every_learner_of_the_release(expected_results):
    assert expected_results.keys() == SCENARIOS.keys()
    assert all(type(create(3)).__name__ == name.split("-")[0] for name, create in LEARNERS.items())
