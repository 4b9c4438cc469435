"""The disk cache must be used, and must never outlive the code that it was compiled from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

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


def test_a_changed_callee_reaches_its_cached_caller(tmp_path):
    package = tmp_path / "transqr"
    package.mkdir()
    shutil.copy(transqr.jit.__file__, package)
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def run(offset):
        Path(package / "callee.py").write_text(CALLEE.format(offset))
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(
            [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=env
        ).split()

    assert run(10) == [b"11", b"0"]
    assert run(10) == [b"11", b"1"]
    assert run(200) == [b"201", b"0"]
