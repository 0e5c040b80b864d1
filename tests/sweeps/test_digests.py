import os
import threading

import pytest

import regretless as rg
from regretless.sweeps.digests import compute_digest

IMPORTS = "import functools, os, types\nimport numpy as np\nimport regretless as rg\n"


def define_function(source, step):
    namespace = {"__name__": "script"}
    exec(IMPORTS + source.replace("STEP", str(step)), namespace)
    return namespace["step"]


@pytest.mark.parametrize(
    "source",
    [
        "class Config: size = STEP\ndef step(): return Config.size",
        "class A: size = STEP\nclass B(A): pass\nb = B()\ndef step(): return b.size",
        "config = types.SimpleNamespace(size=STEP)\ndef step(): return np.sqrt(config.size)",
        "config = {'a': [STEP]}\ndef get(): return config['a'][0]\ndef step(): return get()",
        "@functools.cache\ndef get(): return STEP\ndef step(n=1): return step(0) if n else get()",
        "config = types.ModuleType('config')\nconfig.a = STEP\ndef step(): return config.a",
    ],
)
def test_digest_covers_referenced_values(source):
    first, same, other = (
        compute_digest(define_function(source, step)) for step in (0.01, 0.01, 0.5)
    )
    assert first == same != other


def test_changed_environment_variable_invalidates_results(tmp_path, monkeypatch, interpreted):
    def run_sweep(**options):
        learners = {"OGD": lambda domain: rg.OGD(domain, float(os.getenv("SWEEP_STEP")))}
        return rg.compare(learners, {"iid": {"rounds": 20}}, 2, **options)

    for step, reused in [("0.01", 0), ("0.5", 0), ("0.5", 2)]:
        monkeypatch.setenv("SWEEP_STEP", step)
        resumed = run_sweep(resume=tmp_path / "journal")
        assert (resumed.reused, resumed.table["regret"]) == (reused, run_sweep().table["regret"])


def test_unhashable_value_never_matches():
    lock = threading.Lock()
    assert compute_digest(lambda: lock) != compute_digest(lambda: lock)
