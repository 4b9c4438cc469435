"""Time, memory and passes of the default fit on large X, held in each way. Needs Linux.

Each run has a process of its own. Expect 3 GB of temporary files and 8 GB of memory.

examples:
  python -m benchmarks.scale --save
  python -m benchmarks.scale --match 'sparse 20000$'
"""

import argparse
import os
import re
import resource
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from configparser import ConfigParser
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait
from scipy import sparse

from transqr import SmoothedQuantileRegressor, TransferQuantileRegressor
from transqr.matrix.cluster import Cluster
from transqr.matrix.dense import Dense
from transqr.matrix.sparse import Sparse
from transqr.solver.working_set import WorkingSet

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results/scale.csv"
config = ConfigParser()
config.read(ROOT / "settings.ini")
SIZES = config["scale"]
ROUTES = ("float32", "sparse", "memmap", "dask", "killed")
SOURCES, BAND = 4, 1000  # X is written, and chunked for Dask, in bands of this many rows


def write_dense(path, n, rng):
    shape = n, SIZES.getint("dense_columns")
    X = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    for start in range(0, n, BAND):
        rng.standard_normal(dtype=np.float32, out=X[start : start + BAND])
    X.flush()
    return X


def write_sparse(path, n, rng):
    p = SIZES.getint("sparse_columns")
    stored = round(p * SIZES.getfloat("density"))  # in each row
    columns = rng.integers(0, p, n * stored, np.int32)
    bounds = stored * np.arange(n + 1, dtype=np.int32)
    X = sparse.csr_array((rng.standard_normal(columns.size), columns, bounds), (n, p))
    X.sum_duplicates()
    sparse.save_npz(path, X, compressed=False)
    return X


def write(folder, n, is_sparse):
    """A target with a twentieth of the rows, three sources near it, and a hostile one."""
    rng = np.random.default_rng(SIZES.getint("seed"))
    folder.mkdir()
    if is_sparse:  # a column is seldom non-zero, so its slope must be larger to be seen
        X, size = write_sparse(folder / "X.npz", n, rng), 2.0
    else:
        X, size = write_dense(folder / "X.npy", n, rng), 0.5
    own = n // 20
    domain = np.r_[np.zeros(own, int), 1 + np.arange(n - own) * SOURCES // (n - own)]
    columns = rng.choice(X.shape[1], (SOURCES + 1, 10), replace=False)
    slopes = np.zeros((X.shape[1], SOURCES + 1), X.dtype)
    slopes[columns[0], :SOURCES], slopes[columns[SOURCES], SOURCES] = size, 2 * size
    for k in range(1, SOURCES):
        slopes[columns[k, :2], k] = size / 5
    y = (X @ slopes)[np.arange(n), domain] + rng.standard_t(5, n)
    np.savez(folder / "rest.npz", y=y, domain=domain, truth=slopes[:, 0])


def read_band(path, block_id):
    return np.array(np.load(path, mmap_mode="r")[block_id[0] * BAND :][:BAND])


@contextmanager
def on_cluster(path):
    """X on two workers, which read it from the file, and a way to kill one of them."""
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    shape = np.load(path, mmap_mode="r").shape
    chunks, meta = da.core.normalize_chunks((BAND, -1), shape), np.empty((0, 0), np.float32)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **local) as cluster,
        Client(cluster) as client,
    ):
        X = da.map_blocks(read_band, str(path), chunks=chunks, meta=meta).persist()
        wait(X)
        yield X, lambda: os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


@contextmanager
def counting(n, kill=None):
    """Count what is asked of X, in units of all its rows; call `kill` after ten passes."""
    counts = Counter()

    def count(kind, name, record):
        method = getattr(kind, name)

        def counted(self, *arguments):
            answer = method(self, *arguments)
            record(self, *arguments)
            return answer

        stack.enter_context(patch.object(kind, name, counted))

    def rows(key):
        return lambda matrix, *_: counts.update({key: matrix.shape[0] / n})

    def trip(matrix, method, jobs):
        key = "passes" if method in ("moments", "product") else "gathers"
        counts.update({"round_trips": 1, key: sum(job.request.rows.size for job in jobs) / n})
        if kill and counts["passes"] > 10 and not counts["workers_killed"]:
            counts["workers_killed"] = 1
            kill()

    def held(working, *_):
        counts["working_mb"] = max(counts["working_mb"], working.Z.values.nbytes / 1e6)

    with ExitStack() as stack:
        for kind in (Dense, Sparse):
            for name in ("moments", "product", "columns", "combine"):
                count(kind, name, rows("passes" if name[0] in "mp" else "gathers"))
        count(Cluster, "_ask", trip)
        count(WorkingSet, "add", held)
        yield counts


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def measure(route, folder, limited):
    rest, kill, limit = np.load(folder / "rest.npz"), None, np.nan
    y, domain = rest["y"], rest["domain"]
    with ExitStack() as stack:
        if route == "sparse":
            X = sparse.load_npz(folder / "X.npz")
        elif route in ("dask", "killed"):
            X, kill = stack.enter_context(on_cluster(folder / "X.npy"))
        else:
            X = np.load(folder / "X.npy", mmap_mode="r" if route == "memmap" else None)
        size = X.data.nbytes + X.indices.nbytes if route == "sparse" else X.nbytes
        model = TransferQuantileRegressor(target=0)
        # A small fit first loads the compiled code, on the workers too.
        SmoothedQuantileRegressor(alpha=0.01, penalty="scad").fit(X[:, :300], y)
        if limited:  # all writable memory; the kernel may drop a file's pages at any time
            resource.setrlimit(resource.RLIMIT_DATA, (limit := size // 2, size // 2))
        counts = stack.enter_context(counting(y.size, kill if route == "killed" else None))
        Path("/proc/self/clear_refs").write_text("5")  # restart the high-water mark
        before, files, start = megabytes("VmRSS"), megabytes("RssFile"), time.perf_counter()
        model.fit(X, y, domain)
        seconds = time.perf_counter() - start
        peak, mapped = megabytes("VmHWM"), megabytes("RssFile") - files
    record = {"columns": X.shape[1], "x_mb": size / 1e6, "seconds": seconds, "peak_mb": peak}
    record |= {"extra_mb": peak - before - mapped, "limit_mb": limit / 1e6, **counts}
    record["error"] = np.linalg.norm(model.coef_ - rest["truth"])
    return record, model.coef_, model.source_report_.pool_weight.gt(0).tolist() + model.sources_


def apart(*arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def run(pattern):
    """Smallest first, and each size in memory before the routes that are compared with it."""
    runs = [(route, int(n)) for route in ROUTES for n in SIZES[route].split()]
    runs = [(route, n) for route, n in runs if re.search(pattern, f"{route} {n}")]
    largest, dense = max(map(int, SIZES["memmap"].split())), {}
    with tempfile.TemporaryDirectory() as temporary:
        for route, n in sorted(runs, key=lambda run: run[1]):
            folder = Path(temporary, f"{route == 'sparse'}-{n}")
            if not folder.exists():
                write(folder, n, route == "sparse")
            record, coef, sources = apart(route, folder, (route, n) == ("memmap", largest))
            if route == "float32":
                dense[folder] = coef, sources
            elif folder in dense:
                record["gap"] = np.abs(coef - dense[folder][0]).max()
                record["same_sources"] = sources == dense[folder][1]
            print(
                route, n, *(f"{key}={value:.4g}" for key, value in record.items()), flush=True
            )
            yield {"route": route, "rows": n} | record


def save(records):
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = [f"{name} {version(name)}" for name in ("numpy", "numba", "distributed")]
    table = pd.DataFrame(sorted(records, key=lambda record: ROUTES.index(record["route"])))
    RESULTS.write_text(
        "# command: python -m benchmarks.scale --save\n"
        f"# hardware: {processors[0]}, {len(processors)} cores\n"
        f"# load average at the end: {os.getloadavg()[1]:.1f}\n"
        f"# software: {', '.join(libraries)}\n" + table.to_csv(index=False, float_format="%.4g")
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--match", default="", help="keep runs whose 'route rows' matches")
    choice.add_argument("--save", action="store_true", help="replace the stored results")
    arguments = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # Arrow's own allocator reserves 1 GB for pandas' first text, and RLIMIT_DATA counts that.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    records = []
    for record in run(arguments.match):
        records.append(record)
        if arguments.save:
            save(records)


if __name__ == "__main__":
    main()
