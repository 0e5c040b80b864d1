"""A real Dask scheduler and two workers, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import regretless as rg

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def start_dask(*arguments):
            options = "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", "scheduler.json"
            command = sys.executable, "-m", "dask", *arguments, *options
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start_dask("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        workers = [start_dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        for _ in range(1200):
            if (tmp_path / "scheduler.json").exists():
                break
            time.sleep(0.1)
        with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads((tmp_path / "scheduler.json").read_text())["address"], workers


@pytest.mark.slow
def test_killed_worker_does_not_change_results(cluster):
    address, workers = cluster
    sweep = {"OGD": {"step": [0.01, 0.1]}}, {"drifting-regression": {"rounds": 100_000}}, 30
    expected = rg.compare(*sweep).table["regret"]
    killed_at = []

    def kill_worker(done, total):
        if done >= 10 and not killed_at:
            workers[0].kill()
            killed_at.append(done)

    assert rg.compare(*sweep, scheduler=address, progress=kill_worker).table["regret"] == expected
    assert killed_at[0] < 30 and workers[0].wait() != 0 and workers[1].poll() is None
