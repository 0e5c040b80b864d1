"""Kills, full disks and concurrent jobs, with real processes."""

import os
import signal
import subprocess
import sys
import time
import zipfile

import pandas as pd
import pytest
from filelock import FileLock
from markets import generate_prices, run_cli

import regretless as rg
from regretless.state import archive as state_archive

# Kills itself with SIGKILL at the given call, among those that open, sync or rename a file.
SELF_KILLING_PROGRAM = """
import os, signal, sys
from regretless.cli import main
remaining = int(sys.argv[1])
def count_event(event, arguments):
    global remaining
    if event in ("open", "os.rename", "shutil.rmtree") and ".regretless-" in str(arguments[0]):
        remaining -= 1
        if remaining == 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count_event)
main(sys.argv[2:])
"""
SIZE_LIMITED_PROGRAM = """
import resource, sys
from regretless.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
main(sys.argv[1:])
"""
TABLE = generate_prices(400)


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """A file of 400 rows, and a state that has seen 100."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("all.csv")
    rg.portfolio(TABLE[:100], "uniform", state="state")
    return tmp_path


def start_job(*arguments, program=("-m", "regretless")):
    command = [sys.executable, *program, "portfolio", *arguments, "--state", "state", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes)


def resumes_with_the_same_result():
    resumed = rg.portfolio("all.csv", state="state", out="out.csv")
    return resumed.figures == rg.portfolio(TABLE, "uniform").figures


@pytest.mark.slow
def test_a_kill_at_each_step_of_writing_loses_nothing(directory):
    old, saved_row_counts = (directory / "state").read_bytes(), set()
    for step in range(1, 30):
        (directory / "state").write_bytes(old)
        (directory / "out.csv").unlink(missing_ok=True)
        job = start_job(
            "all.csv", "--out", "out.csv", program=("-c", SELF_KILLING_PROGRAM, str(step))
        )
        job.communicate(timeout=120)
        if job.returncode == 0:
            break
        assert job.returncode == -signal.SIGKILL
        saved_row_counts.add(rg.load("state").state.row_count)
        assert resumes_with_the_same_result()
        assert len(pd.read_csv("out.csv")) == 300
    assert saved_row_counts == {100, 400}


@pytest.mark.parametrize("outputs", [(), ("--out", "out.csv")])
def test_a_full_disk_leaves_the_old_state(directory, outputs):
    old = (directory / "state").read_bytes()
    job = start_job("all.csv", *outputs, program=("-B", "-c", SIZE_LIMITED_PROGRAM))
    error = job.communicate(timeout=120)[1]
    assert job.returncode == 2 and "Cannot write" in error and "Traceback" not in error
    assert (directory / "state").read_bytes() == old
    assert sorted(os.listdir()) in (["all.csv", "state"], ["all.csv", "state", "state.lock"])
    assert resumes_with_the_same_result()


def test_concurrent_jobs_lose_no_update(directory):
    (directory / "state").unlink()
    generate_prices(50).to_csv("more.csv", index=False)
    with FileLock(directory / "state.lock"):
        jobs = [start_job("more.csv", "--append", "--method", "uniform") for _ in range(3)]
        assert all("Waiting for another job" in job.stderr.readline() for job in jobs)
        time.sleep(0.05)
        assert not (directory / "state").exists()
    assert [job.wait(120) for job in jobs] == [0, 0, 0]
    assert rg.load("state").state.row_count == 150


def test_a_failed_report_leaves_the_rows_new(directory, capsys):
    status, error = run_cli(
        capsys, "portfolio", "all.csv", "--state", "state", "--report", "no/r.html"
    )
    assert status == 2 and "no/r.html" in error and rg.load("state").state.row_count == 100


def test_repeating_a_call_keeps_its_output(directory):
    for _ in range(2):
        rg.portfolio("all.csv", state="state", out="out.csv")
    assert len(pd.read_csv("out.csv")) == 300


@pytest.mark.parametrize("option", ["--out", "--report", "--state"])
@pytest.mark.parametrize("file_name", ["all.csv", "hints.csv", "link.csv"])
def test_no_output_overwrites_an_input(directory, capsys, option, file_name):
    TABLE.to_csv("hints.csv")
    os.symlink("all.csv", "link.csv")
    status, error = run_cli(
        capsys, "portfolio", "all.csv", "--hint", "hints.csv", option, file_name
    )
    assert status == 2 and "would overwrite the input" in error
    assert (directory / file_name).read_text() == TABLE.to_csv()


def test_each_kind_of_damaged_state_has_its_own_error(directory, capsys, monkeypatch):
    state, original = directory / "state", (directory / "state").read_bytes()
    with monkeypatch.context() as patch:
        job = rg.load(state)
        patch.setattr(state_archive, "FORMAT_VERSION", state_archive.FORMAT_VERSION + 1)
        job.save("newer")
    rg.OGD(rg.Ball(2)).save("learner")
    with zipfile.ZipFile("archive", "w") as archive:
        archive.writestr("notes.txt", "hello")
    flipped = bytearray(original)
    flipped[len(original) // 2] ^= 1
    damaged_files = [
        (original[: len(original) // 2], "truncated or damaged"),
        (bytes(flipped), "truncated or damaged"),
        ((directory / "newer").read_bytes(), "newer than this release"),
        (b"a,b\n1,2\n", "not a regretless state"),
        ((directory / "archive").read_bytes(), "not a regretless state"),
        ((directory / "learner").read_bytes(), "not a portfolio job"),
    ]
    for content, message in damaged_files:
        state.write_bytes(content)
        status, error = run_cli(capsys, "portfolio", "all.csv", "--state", "state")
        assert status == 2 and message in error and state.read_bytes() == content
