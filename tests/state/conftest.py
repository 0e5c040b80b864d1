import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def format1_directory(tmp_path_factory):
    """The states that release 0.1 saved, and `expected.json` with the results that it got next."""
    directory = tmp_path_factory.mktemp("format1")
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "format1.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory
