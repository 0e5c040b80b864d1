"""The compilation cache never serves stale code, and a damaged cache only costs time.

This file needs no fixtures from `conftest.py`, so that CI can run it against an installed wheel.
"""

import os
import subprocess
import sys
import tracemalloc
from types import ModuleType

import numpy as np
import pytest

import regretless as rg
from regretless.jit import Packed, cache, call, get_compilation_count
from regretless.jit.fingerprint import compute_fingerprint

PART_SOURCE = """
import regretless as rg
from helpers import get_factor

class Scale(rg.Part):
    def __init__(self, size):
        self.size = size

    def apply(self, x):
        return self.size * get_factor() * x
"""
PRELUDE = """
import sys
from regretless.jit import call, get_compilation_count

def apply_part(part, x):
    return part.apply(x)
"""
APPLY_PART = f"""{PRELUDE}
from parts import Scale
print(call(apply_part, Scale(float(sys.argv[1])), 1.0), get_compilation_count())
"""

# Source with a placeholder, two texts for it, and the results of f([1, 2, 4]) with each.
EDITS = {
    "slice": ("def f(x): return x[:{}].sum()", "1", "3", 1, 7),
    "bytes": ("B = {}\ndef f(x): return B[0]", "b'a'", "b'b'", 97, 98),
    "enum value": (
        "import enum\nclass E(enum.Enum): A = {}\ndef f(x): return E.A.value",
        *("1", "2", 1, 2),
    ),
    "enum member": (
        "import enum\nclass E(enum.Enum): A = {}\nM = E.A\ndef f(x): return M.value",
        *("1", "2", 1, 2),
    ),
    "namedtuple instance": (
        "import collections\nP = collections.namedtuple('P', {})(1, 2)\ndef f(x): return P.a",
        *("'a b'", "'b a'", 1, 2),
    ),
    "namedtuple class": (
        "import collections\nP = collections.namedtuple('P', {})\ndef f(x): return P(1, 2).a",
        *("'a b'", "'b a'", 1, 2),
    ),
    "tuple nesting": ("T = {}\ndef f(x): return len(T[0])", "(1,), (2, 3)", "(1, 2), (3,)", 1, 2),
    "dtype": (
        "import numpy as np\nD = np.dtype({})\ndef f(x): return np.zeros(1, D).itemsize",
        *("'f4'", "'f8'", 4, 8),
    ),
    "array": ("import numpy as np\nA = np.array([{}])\ndef f(x): return A[0]", "1", "2", 1, 2),
    "default": ("def g(x, k={}): return k\ndef f(x): return g(x)", "1", "2", 1, 2),
    "closure": ("f = (lambda k: lambda x: k)({})", "1", "2", 1, 2),
    "imported name": ("from math import {} as g\ndef f(x): return g(1.5)", "floor", "ceil", 1, 2),
    "vectorize": (
        "import numba\n@numba.vectorize\ndef g(x): return {} * x\ndef f(x): return g(x[0])",
        *("1", "2", 1, 2),
    ),
    "njit signature": (
        "import numba\n@numba.njit('{}(f8)')\ndef g(x): return x / 2\ndef f(x): return g(x[0])",
        *("i8", "f8", 0, 0.5),
    ),
}


def define_function(source):
    module = ModuleType("cell")
    exec(source, vars(module))
    return module.f


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "regretless"


@pytest.fixture
def start_python(tmp_path, cache_directory):
    (tmp_path / "parts.py").write_text(PART_SOURCE)
    (tmp_path / "helpers.py").write_text("def get_factor():\n    return 2.0\n")

    def start_process(code, *arguments, **variables):
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_DISABLE_JIT": "0"} | variables
        command = sys.executable, "-c", code, *map(str, arguments)
        return subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)

    return start_process


def read_output(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return output.strip()


@pytest.mark.parametrize("kind", EDITS)
def test_edited_constant_is_recompiled(kind, cache_directory):
    template, first, second, *expected = EDITS[kind]
    functions = [define_function(template.format(text)) for text in (first, second)]
    assert [call(function, np.array([1.0, 2.0, 4.0])) for function in functions] == expected


def test_code_that_cannot_be_described_is_not_written(cache_directory):
    function = define_function(EDITS["vectorize"][0].format(5))
    assert call(function, np.ones(1)) == 5
    assert not list(cache_directory.glob("*"))


def test_fingerprint_ignores_docstrings_python_methods_and_attribute_order():
    template = """
import logging, regretless as rg
logger = logging.getLogger()
class Sum(rg.Part):
    def __init__(self): {}
    def add(self):
        '{}'
        return self.a + self.b
    def log(self): logger.info({})
def f(part): return part.add()
f.__globals__["part"] = Sum()
"""
    fingerprints = []
    for edit in ("self.a, self.b = 1, 2", "Old.", 1), ("self.b, self.a = 3, 4", "New.", 2):
        function = define_function(template.format(*edit))
        layout = Packed(function.__globals__["part"]).layout
        fingerprints.append(compute_fingerprint(function, [layout]))
    assert fingerprints[0].digest == fingerprints[1].digest
    assert not fingerprints[0].opaque_values


def test_loaded_learner_reuses_the_machine_code(tmp_path):
    rg.run(learner := rg.OGD(rg.Simplex(3), 0.5), np.eye(3))
    learner.save(tmp_path / "state")
    count = get_compilation_count()
    rg.run(rg.load(tmp_path / "state"), np.eye(3))
    assert get_compilation_count() == count


def test_least_recently_used_entries_are_evicted(cache_directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 2500)
    for seconds, name in enumerate("ab"):
        cache.write_entry(name, bytes(1000))
        os.utime(cache_directory / f"{name}.jit", (seconds, seconds))
    assert cache.read_entry("a") == bytes(1000)
    cache.write_entry("c", bytes(1000))
    assert sorted(path.stem for path in cache_directory.iterdir()) == ["a", "c"]


def test_read_only_cache_is_read(cache_directory, monkeypatch):
    def deny_access(*_, **__):
        raise PermissionError

    cache.write_entry("a", b"code")
    # Permissions do not apply to the root user, so the failure is simulated.
    for name in ("utime", "mkdir", "replace"):
        monkeypatch.setattr(os, name, deny_access)
    cache.write_entry("b", b"code")
    assert (cache.read_entry("a"), cache.read_entry("b")) == (b"code", None)


def test_new_process_recompiles_only_after_an_edit(start_python, tmp_path):
    assert read_output(start_python(APPLY_PART, 3)) == "6.0 1"
    assert read_output(start_python(APPLY_PART, 5)) == "10.0 0"
    (tmp_path / "parts.py").write_text(PART_SOURCE.replace("* x", "* x + 1"))
    assert read_output(start_python(APPLY_PART, 3)) == "7.0 1"
    (tmp_path / "helpers.py").write_text("def get_factor():\n    return 10.0\n")
    assert read_output(start_python(APPLY_PART, 3)) == "31.0 1"


def test_concurrent_compilations_and_damaged_files_are_harmless(start_python, cache_directory):
    processes = [start_python(APPLY_PART, 3), start_python(APPLY_PART, 4)]
    assert [read_output(process).split()[0] for process in processes] == ["6.0", "8.0"]
    [path] = cache_directory.iterdir()
    content = path.read_bytes()
    for damaged in (b"", content[:-100] + bytes(100)):
        path.write_bytes(damaged)
        assert read_output(start_python(APPLY_PART, 1)) == "2.0 1"
    assert read_output(start_python(APPLY_PART, 1)) == "2.0 0"


def test_redefined_class_runs_its_new_code(start_python):
    edited = PART_SOURCE.replace("* x", "* x + 1")
    cells = [PART_SOURCE, edited, "def get_factor(): return 0.0", PART_SOURCE]
    code = PRELUDE + "".join(
        f"{cell}\nprint(call(apply_part, Scale(3.0), 1.0))\n" for cell in cells
    )
    assert read_output(start_python(code)).split() == ["6.0", "7.0", "1.0", "6.0"]


def test_cached_code_runs_without_numba_and_raises_exceptions(start_python):
    # The namespace has no importable name, as in a notebook or a documentation page.
    source = """
import sys
import numpy as np
import regretless as rg

class Constant(rg.Learner):
    def decide(self, context, hint, ticket):
        ticket[:] = np.exp(np.zeros(self.dim)) / 4

    def learn(self, context, ticket, loss):
        if loss.value > 100:
            raise OverflowError("compiled")

total = rg.run(Constant(rg.Ball(2)), [lambda x: (x.sum(), np.ones(2))] * 3).losses.sum()
print(total, "numba" in sys.modules)
for loss in (lambda x: (1e3, x), lambda x: {}["python"]):
    try:
        rg.run(Constant(rg.Ball(2)), [loss])
    except (OverflowError, KeyError) as error:
        print(error.args[0])
import numba
print(numba.njit(lambda: np.ones(2).sum())())
"""
    code = f"exec({source!r}, {{'__name__': 'page'}})"
    assert read_output(start_python(code)).split() == ["1.5", "True", "compiled", "python", "2.0"]
    assert read_output(start_python(code)).split() == ["1.5", "False", "compiled", "python", "2.0"]


def test_print_works_in_compiled_code(cache_directory, capsys):
    call(define_function("def f(x): print('x is', x)"), np.ones(2))
    assert capsys.readouterr().out == "x is [1. 1.]\n"


def test_allocated_arrays_are_freed(cache_directory):
    source = """
import numpy as np
from regretless.vectors import get_row
def f(x):
    return sum([get_row(np.full(1000, i), 1, 2)[0] for i in range(1000)])
"""
    call(function := define_function(source), np.ones(1))
    tracemalloc.start()
    total = call(function, np.ones(1))
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == 499_500 and retained_bytes < 100_000


def test_shared_vector_loops_give_the_same_result_with_less_code(cache_directory):
    template = """
from regretless.jit import Part, large_model
from regretless.vectors import add, dot
class Iteration(Part):
    {}
    def run(self, x, y):
        {}
        return dot(x, y)
def f(part, x, y): return part.run(x, y)
f.__globals__["part"] = Iteration()
"""
    results, sizes = [], [0]
    for decorator in ("", "@large_model"):
        function = define_function(template.format(decorator, "add(x, dot(x, y), y); " * 4))
        results.append(call(function, function.__globals__["part"], np.ones(64), np.ones(64) / 8))
        sizes.append(sum(path.stat().st_size for path in cache_directory.iterdir()))
    assert results == [8 * 2**4] * 2
    inlined_size, shared_size = np.diff(sizes)
    assert shared_size < inlined_size
