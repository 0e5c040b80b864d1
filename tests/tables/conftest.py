import pytest

from regretless.tables import open_table
from regretless.tables.readers import files


@pytest.fixture
def write_file(tmp_path):
    def write(text, name="t.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def open_content(write_file):
    return lambda content, **options: open_table(write_file(content), **options)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few hundred rows span many blocks, as millions do in real use."""
    for name, size in {"FIRST_BLOCK_SIZE": 400, "BLOCK_SIZE": 1500, "LAST_BLOCK_SIZE": 200}.items():
        monkeypatch.setattr(files, name, size)
