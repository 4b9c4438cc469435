"""Time one Python contestant, in its own process and environment.

Each line of input is a job on the arrays in a folder. The reply is a line with the seconds
and the peak bytes; the fit goes to the folder. peers/conquer.R answers in the same way.
"""

import ctypes
import importlib
import re
import resource
import signal
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse


class Job(NamedTuple):
    task: str
    quantile: float
    bandwidth: float
    kernel: str
    penalty: str
    tol: float
    n_jobs: int
    cap: float  # processor seconds allowed to one call


def _resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _processor_seconds():
    """While the cap's timer runs, `time.process_time` only moves in ticks of milliseconds."""
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def _timed(call, job):
    clock = time.perf_counter if job.n_jobs else _processor_seconds
    # The signal ends the process, which is the only way to stop compiled code.
    signal.setitimer(signal.ITIMER_PROF, job.cap)
    start = clock()
    result = call()
    seconds = clock() - start
    signal.setitimer(signal.ITIMER_PROF, 0)
    return seconds, result


def measure(call, job):
    """The best of several times, the growth of resident memory, and the call's result."""
    ctypes.CDLL(None).malloc_trim(0)  # or the call could hide in memory freed earlier
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _resident_bytes("VmRSS")
    seconds, result = _timed(call, job)
    peak, times = max(_resident_bytes("VmHWM") - before, 0), [seconds]
    # A slow call is timed once; a quick one three times, or until 0.15 s have passed.
    while sum(times) < (1.5 if len(times) < 3 else 0.15):
        times.append(_timed(call, job)[0])
    return min(times), peak, result


def serve(name, folder):
    peer = importlib.import_module(f"benchmarks.speed.peers.{name}")
    compiled = set()
    for line in sys.stdin:
        job = Job(*(kind(x) for kind, x in zip(Job.__annotations__.values(), line.split())))
        X, y, domain, alphas, groups = (
            np.fromfile(folder / array) for array in ("X", "y", "domain", "alphas", "groups")
        )
        X = X.reshape(len(y), -1, order="F")
        call = peer.prepare(job, X, y, domain.astype(int), alphas, groups.astype(int))
        kind = job.task, job.penalty
        if name == "transqr" and kind not in compiled:  # compile time is reported apart
            compiled.add(kind)
            _timed(call, job._replace(cap=job.cap + 60))
        seconds, peak, (alphas, intercepts, coefs) = measure(call, job)
        coefs = coefs.toarray() if sparse.issparse(coefs) else np.atleast_2d(coefs)
        np.column_stack([alphas, intercepts, coefs]).tofile(folder / "fits")
        print(seconds, peak, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
