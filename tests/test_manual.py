"""The code in the README and the manual runs, and the reference lists every export."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import regretless as rg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These pages take less time to interpret than to compile.
INTERPRETED_PAGES = {
    *("applications", "blend", "compare-algorithms", "domains", "environments", "experiments"),
    *("extending", "hub-ensemble", "index", "learners", "predictions", "regret", "signal"),
    "sweeps",
}
# These pages compile further ensembles, and have too many rows to interpret.
SLOW_PAGES = {"classify", "integrations"}


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_python(*arguments, directory):
    process = subprocess.run(
        [sys.executable, *arguments], cwd=directory, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


def run_code_blocks(page, directory):
    """Run the page's blocks in order, in one namespace."""
    code = f"exec({''.join(find_code_blocks(page, 'python'))!r}, {{'__name__': 'page'}})"
    run_python("-c", code, directory=directory)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem in SLOW_PAGES))
        for page in PAGES
        if find_code_blocks(page, "python")
    ],
)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    if page.stem in INTERPRETED_PAGES:
        monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    run_code_blocks(page, tmp_path)


@pytest.mark.slow
def test_user_parts_in_the_manual_compile(tmp_path):
    run_code_blocks(ROOT / "docs/extending.md", tmp_path)


@pytest.mark.slow
def test_sweep_file_runs(tmp_path):
    (tmp_path / "sweep.toml").write_text(find_code_blocks(ROOT / "docs/sweeps.md", "toml")[0])
    run_python("-m", "regretless", "compare", "sweep.toml", directory=tmp_path)
    assert len((tmp_path / "sweep-results/summary.csv").read_text().splitlines()) == 9


def test_reference_lists_every_export():
    documented = re.findall(r"^::: regretless\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.M)
    assert sorted(documented) == sorted(rg.__all__)
