"""The disk cache must be used, and must never outlive the code that it was compiled from."""

import os
import shutil
import subprocess
import sys

import pytest

import transqr._core.jit

CALLER = """
from transqr.callee import offset
from transqr._core.jit import jit

@jit
def shifted(x):
    return x + offset()
"""
CALLEE = "from transqr._core.jit import jit\n\n@jit\ndef offset():\n    return {}\n"
PROGRAM = (
    "from transqr.caller import shifted as f; print(f(1), sum(f.stats.cache_hits.values()))"
)


@pytest.fixture
def package(tmp_path):
    """A package of two compiled functions, with the real decorator."""
    package = tmp_path / "transqr"
    (package / "_core").mkdir(parents=True)
    (package / "_core" / "__init__.py").touch()
    shutil.copy(transqr._core.jit.__file__, package / "_core")
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE.format(10))
    return package


def run(package, processes=1, program=PROGRAM, **variables):
    """Each process's result, and how often it hit the cache."""
    env = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""} | variables
    options = {"cwd": package.parent, "env": env, "stdout": subprocess.PIPE}
    started = [
        subprocess.Popen([sys.executable, "-c", program], **options) for _ in range(processes)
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


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_an_empty_cache_file_is_replaced(package, pattern):
    run(package)
    for file in package.rglob(pattern):
        file.write_bytes(b"")
    assert run(package) == [(11, 0)]
    assert run(package) == [(11, 1)]


def test_it_runs_on_a_full_disk(package):
    (package / "__init__.py").write_text(
        "from numba.core.caching import IndexDataCacheFile\n"
        "def full(*arguments): raise OSError(28, 'No space left on device')\n"
        "IndexDataCacheFile._open_for_write = full\n"
    )
    assert run(package) == [(11, 0)]


def test_a_changed_callee_in_a_zip_file_reaches_its_caller(package, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("zipped")
    for offset in (10, 200):
        (package / "callee.py").write_text(CALLEE.format(offset))
        archive = shutil.make_archive(elsewhere / "all", "zip", package.parent)
        results = run(elsewhere / "none", PYTHONPATH=archive, XDG_CACHE_HOME=str(elsewhere))
        assert results == [(offset + 1, 0)]


def test_signatures_saved_at_once_are_not_mixed_up(package):
    """Two racing processes each find no index; the first's index and the second's code win."""
    run(package)
    indexes = {file: file.read_bytes() for file in package.rglob("*.nbi")}
    for file in indexes:
        file.unlink()
    assert run(package, program=PROGRAM.replace("f(1)", "int(2 * f(0.5))")) == [(21, 0)]
    for file, content in indexes.items():
        file.write_bytes(content)
    assert run(package, program=PROGRAM.replace("f(1)", "f(2**60) - 2**60")) == [(10, 1)]


def test_everything_runs_without_the_compiler(tmp_path):
    program = """
import numpy as np
from transqr import BoundedLasso, SmoothedQuantileRegressor
X = np.random.default_rng(1000).normal(size=(40, 3))
for model in BoundedLasso(alpha=1e-3), SmoothedQuantileRegressor(alpha=1e-3, bandwidth=0.1):
    print(round(10 * model.fit(X, 2 * X[:, 0]).coef_[0]))
"""
    assert run(tmp_path / "none", program=program, NUMBA_DISABLE_JIT="1") == [(20, 20)]
