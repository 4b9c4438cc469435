"""Hand each problem to the contestants' processes, and judge what comes back."""

import os
import resource
import select
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed.optimality import (
    exact_objective,
    group_objective,
    group_violation,
    violation,
)
from benchmarks.speed.problems import make_problem
from benchmarks.speed.worker import Job

ROOT = Path(__file__).parents[2]
ADELIE_PYTHON = ROOT / ".venv-adelie/bin/python"
ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
ENVIRONMENT = os.environ | dict.fromkeys(ONE_THREAD, "1")
OUR_CAP = 5  # times a peer's, since a capped fit of ours would bound no ratio
FIRST_FIT = """
import numpy, transqr
X = numpy.random.default_rng(0).normal(size=(200, 21))
transqr.SmoothedQuantileRegressor().fit(X[:, 1:], X[:, 0] + X[:, 1])
"""


def _stop_at(worker, seconds):
    """R has no timer that stops compiled code, so its worker gets the signal from here."""
    process = psutil.Process(worker.pid)
    end = sum(process.cpu_times()[:2]) + seconds
    while not select.select([worker.stdout], [], [], 0.1)[0]:
        if sum(process.cpu_times()[:2]) > end:
            worker.send_signal(signal.SIGPROF)


class Runner:
    """Keeps one process for each peer, and one problem at a time in `folder`."""

    def __init__(self, folder, cap):
        self.folder, self.cap = Path(folder), cap
        self.workers, self.recipe = {}, None

    def close(self):
        for worker in self.workers.values():
            worker.communicate()

    def __call__(self, run):
        """The measurements of one run, as a dict."""
        if run.task == "startup":
            return self._start_up(run.variant)
        self._write_problem(run)
        X, bandwidth = self.problem.X, self.problem.bandwidth
        quantile, kernel = run.recipe.quantile, run.recipe.kernel
        if run.task == "exact":
            bandwidth = 0.0
        cap = self.cap * (OUR_CAP if run.peer == "transqr" else 1)
        job = Job(
            run.task, quantile, bandwidth, kernel, run.recipe.penalty, run.tol, run.n_jobs, cap
        )
        row = {"rows": len(X), "columns": X.shape[1]} | self._ask(run.peer, job)
        if row["status"] == "ok":
            fits = np.fromfile(self.folder / "fits")
            row["checksum"] = zlib.crc32(fits)
            if np.isfinite(fits[0]):  # a call at its defaults has no given alpha
                row |= self._judge(job, fits.reshape(-1, X.shape[1] + 2))
        return row

    def _judge(self, job, fits):
        X, y, loss = self.problem.X, self.problem.y, (job.quantile, job.bandwidth)
        if job.penalty == "lasso":
            verdict = {"violation": violation(X, y, fits, *loss, job.kernel)}
            if job.task == "exact":
                verdict["objective"] = exact_objective(X, y, fits[0], job.quantile)
            return verdict
        given = X, y, fits, *loss, self.problem.groups, job.penalty
        verdict = {"violation": group_violation(*given)}
        if job.task != "cv":  # where each contestant chooses its own alpha
            verdict["objective"] = group_objective(*given)
        return verdict

    def _write_problem(self, run):
        if run.recipe != self.recipe:
            self.recipe, self.problem = run.recipe, make_problem(run.recipe)
            for name in ("X", "y", "domain", "groups"):
                np.asarray(getattr(self.problem, name), float).T.tofile(self.folder / name)
        alphas = self.problem.alphas
        if run.task in ("single", "exact"):  # the last is fitted; adelie starts from the first
            alphas = np.array([alphas[0], self.problem.single_alpha])
        alphas.tofile(self.folder / "alphas")

    def _start(self, peer):
        python = ADELIE_PYTHON if peer == "adelie" else sys.executable
        command = [python, "-m", "benchmarks.speed.worker", peer]
        if peer == "conquer":
            command = ["Rscript", "benchmarks/speed/peers/conquer.R"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen([*command, self.folder], cwd=ROOT, env=ENVIRONMENT, **pipes)

    def _ask(self, peer, job):
        if peer not in self.workers:
            self.workers[peer] = self._start(peer)
        worker = self.workers[peer]
        print(*job, file=worker.stdin, flush=True)
        if peer == "conquer":
            _stop_at(worker, job.cap + 1)  # its reading and its repeats take under a second
        if reply := worker.stdout.readline():
            seconds, peak = map(float, reply.split())
            return {"status": "ok", "seconds": seconds, "peak_mb": peak / 1e6}
        self.workers.pop(peer).communicate()
        if worker.returncode == -signal.SIGPROF:
            return {"status": "capped", "seconds": job.cap}
        return {"status": "failed"}

    def _start_up(self, variant):
        code = "import sklearn, numba" if variant == "imports" else FIRST_FIT
        environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(self.folder / "numba")}

        def seconds():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, check=True)
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

        repeats = 1 if variant == "first fit" else 2  # only the first finds the cache empty
        return {"status": "ok", "seconds": min(seconds() for _ in range(repeats))}
