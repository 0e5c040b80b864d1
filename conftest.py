import os
from pathlib import Path

import pytest
from hypothesis import settings

from regretless.jit import entry

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The directory of public data sets, which are not part of the project."""
    directory = os.environ.get("REGRETLESS_DATA")
    if not directory:
        pytest.skip("REGRETLESS_DATA is not set")
    return Path(directory)


@pytest.fixture(scope="class")
def interpreted():
    """Run kernels as plain Python, for tests that try many compositions on a few rounds each."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(entry, "INTERPRETED", True)
        yield


@pytest.fixture(autouse=True)
def interpreted_docstrings(request, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.setattr(entry, "INTERPRETED", True)
