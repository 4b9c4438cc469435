"""The disk cache must be used, and must never outlive the code that it was compiled from."""

import os
import shutil
import subprocess
import sys

import pytest

import transqr.jit

CALLER = """
from transqr.callee import offset
from transqr.jit import jit

@jit
def shifted(x):
    return x + offset()
"""
CALLEE = "from transqr.jit import jit\n\n@jit\ndef offset():\n    return {}\n"
PROGRAM = (
    "from transqr.caller import shifted as f; print(f(1), sum(f.stats.cache_hits.values()))"
)


@pytest.fixture
def package(tmp_path):
    """A package of two compiled functions, with the real decorator."""
    package = tmp_path / "transqr"
    package.mkdir()
    shutil.copy(transqr.jit.__file__, package)
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE.format(10))
    return package


def run(package, processes=1, **variables):
    """Each process's result, and how often it hit the cache."""
    env = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""} | variables
    options = {"cwd": package.parent, "env": env, "stdout": subprocess.PIPE}
    started = [
        subprocess.Popen([sys.executable, "-c", PROGRAM], **options) for _ in range(processes)
    ]
    return [tuple(map(int, process.communicate()[0].split())) for process in started]


def test_a_changed_callee_reaches_its_cached_caller(package):
    assert run(package) == [(11, 0)]
    assert run(package) == [(11, 1)]
    (package / "callee.py").write_text(CALLEE.format(200))
    assert run(package) == [(201, 0)]


def test_several_processes_can_fill_an_empty_cache(package):
    assert [result for result, _ in run(package, processes=3)] == [11, 11, 11]
    assert run(package) == [(11, 1)]


def test_it_runs_with_nowhere_to_write(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file in the way stops root too, as permissions would not
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == [(11, 0)]
    assert not list(package.parent.rglob("*.nbi"))
