"""Damaged, foreign and newer state files raise `StateError`, and are never modified."""

import sys

import numpy as np
import pytest

import regretless as rg


def edit_header(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = change(arrays["header"].tobytes().decode())
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(header.encode(), np.uint8)})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "truncated or damaged"),
        (lambda path: path.write_text("date,price\n"), "not a regretless state"),
        (
            lambda path: edit_header(path, lambda h: h.replace('"version": 2', '"version": 9')),
            "newer",
        ),
        (
            lambda path: edit_header(path, lambda h: h.replace("learners.ogd", "user.system")),
            "user-defined part",
        ),
        (
            lambda path: edit_header(path, lambda h: h.replace("learners.ogd", "os.system")),
            "does not have",
        ),
    ],
)
def test_unreadable_state_is_reported_and_unmodified(tmp_path, damage, message):
    rg.OGD(rg.Ball(3)).save(path := tmp_path / "state")
    damage(path)
    before = path.read_bytes()
    with pytest.raises(rg.StateError, match=message):
        rg.load(path)
    assert path.read_bytes() == before


def test_truncation_or_a_flipped_byte_never_loads_a_different_state(tmp_path, interpreted):
    rg.run(learner := rg.OGD(rg.Ball(3), 0.1), np.eye(3), delay=1)
    learner.save(path := tmp_path / "state")
    content = path.read_bytes()
    for offset in range(0, len(content), 7):
        flipped = content[:offset] + bytes([content[offset] ^ 0xFF]) + content[offset + 1 :]
        for damaged in (content[:offset], flipped):
            path.write_bytes(damaged)
            try:
                loaded = rg.load(path)
            except rg.StateError:
                continue
            assert (loaded.predict() == learner.predict()).all() and loaded.pending == [2]


def test_loading_imports_no_module_that_the_file_names(format1_directory, tmp_path, monkeypatch):
    (tmp_path / "named_module.py").write_text("class OGD: pass")
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "state").write_bytes((format1_directory / "learner-OGD.state").read_bytes())
    edit_header(path, lambda text: text.replace("regretless.learners.descent", "named_module"))
    with pytest.raises(rg.StateError, match="user-defined part OGD"):
        rg.load(path)
    assert "named_module" not in sys.modules
