"""Threads, joblib's backends, BLAS and memory limits."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from threading import Barrier, Event, local
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

from transqr import TransferQuantileRegressor
from transqr._core import limits, parallel
from transqr._core.parallel import each, serial_blas
from transqr.datasets import make_transfer_regression
from transqr.matrix import dense
from transqr.settings import Settings
from transqr.solver.working_set import WorkingSet

data = make_transfer_regression(n_sources=2, n_features=30, random_state=1000)
# How the file is saved, and the view of it that equals X.
VIEWS = {
    "transposed": (lambda X: X.T.copy(), lambda M: M.T),
    "reversed": (lambda X: X[::-1].copy(), lambda M: M[::-1]),
    "stepped": (lambda X: X.T.repeat(2, axis=0), lambda M: M[::2].T),
    "sliced": (lambda X: np.pad(X.T.copy(), 2), lambda M: M[2:-2, 2:-2].T),
}


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
@pytest.mark.parametrize("saved, view", VIEWS.values(), ids=VIEWS)
def test_a_view_of_a_file_under_a_process_backend(tmp_path, monkeypatch, backend, saved, view):
    monkeypatch.setattr(dense, "_BLOCK", 256)  # so that a small X is read in place
    np.save(tmp_path / "X.npy", saved(data.X))
    model = TransferQuantileRegressor(target=0, method="l1", alpha=0.05, n_jobs=2)
    expected = model.fit(data.X, data.y, data.domain).coef_
    assert model.sources_
    with parallel_config(backend):
        model.fit(view(np.load(tmp_path / "X.npy", mmap_mode="r")), data.y, data.domain)
    assert_allclose(model.coef_, expected, atol=1e-6)


def test_joblibs_n_jobs_is_obeyed():
    both = Barrier(2, timeout=10)
    with parallel_config(n_jobs=2):
        assert sorted(each(lambda _: both.wait(), range(2), Settings(), "testing")) == [0, 1]
        assert [parallel.thread_count(n) for n in (None, 1, 3)] == [2, 1, 3]
        inner = each(parallel.thread_count, [None, 2], Settings(n_jobs=1), "testing")
    assert inner == [1, 1]


def test_threads_inherit_the_callers_context():
    variable = ContextVar("variable")
    variable.set(7)
    assert each(variable.get, range(3), Settings(n_jobs=2), "testing") == [7, 7, 7]


def test_overlapping_fits_leave_blas_as_it_was():
    def counts():
        return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}

    def set_counts(numbers):  # from a thread that ends, and so keeps no claim on the setting
        with ThreadPoolExecutor(1) as pool:
            for library, number in zip(libraries, numbers):
                pool.submit(library.set_num_threads, number).result()

    libraries = parallel.ThreadpoolController().select(user_api="blas").lib_controllers
    original = [library.num_threads for library in libraries]
    set_counts([2] * len(libraries))
    try:
        before, first, second = counts(), serial_blas(), serial_blas()
        with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
            one.submit(first.__enter__).result()
            other.submit(second.__enter__).result()
            assert other.submit(counts).result() == {1}
            one.submit(first.__exit__, None, None, None).result()
            other.submit(second.__exit__, None, None, None).result()
        assert counts() == before
    finally:
        set_counts(original)


def test_a_blas_limit_that_belongs_to_a_thread_reaches_every_thread(monkeypatch):
    class Library(local):
        num_threads = 8

    @parallel.contextmanager
    def limit(limits):
        before, library.num_threads = library.num_threads, limits
        yield
        library.num_threads = before

    library = Library()
    blas = SimpleNamespace(lib_controllers=[library], limit=limit)
    monkeypatch.setattr(parallel, "_blas", lambda: blas)
    with serial_blas():
        seen = each(lambda _: library.num_threads, range(4), Settings(n_jobs=2), "testing")
    assert seen == [1] * 4 and library.num_threads == 8


def test_overlapping_tasks_on_a_worker_each_keep_their_warnings():
    entered, release = [Event(), Event()], [Event(), Event()]

    def work(k):
        entered[k].set()
        release[k].wait(10)
        warnings.warn(f"task {k}", stacklevel=1)

    state = warnings.filters[:], warnings.showwarning
    with ThreadPoolExecutor(2) as pool:
        tasks = []
        for k in range(2):
            tasks.append(pool.submit(parallel._Job(work).run_on_worker, k))
            entered[k].wait(10)
        for k in range(2):  # the first to start is the first to end
            release[k].set()
            assert list(map(str, tasks[k].result()[1])) == [f"task {k}"]
    assert (warnings.filters, warnings.showwarning) == state


def test_the_working_set_takes_no_more_than_its_columns(monkeypatch):
    monkeypatch.setattr(limits, "_MEMORY", 25 * 8000)
    design = SimpleNamespace(
        scale=np.ones(100),
        spans=lambda at: (0 * at, 0 * at + 1000),
        cells=lambda at: np.repeat(at, 1000),
    )
    working = WorkingSet(design, 1000)
    working.add(np.arange(7))
    held = working.Z.matrix()
    working.add(np.arange(7, 14))
    assert working.Z.matrix()[:, 0].tolist() == list(range(14))
    assert working._store.size == 14 * 1000 and held[:, 0].tolist() == list(range(7))
    with pytest.raises(ValueError, match="columns in use"):
        working.add(np.arange(14, 20))  # they would not fit beside their copies


@pytest.mark.skipif(os.name == "nt", reason="control groups are Linux's")
@pytest.mark.parametrize(
    "membership, files",
    [
        ("0::/", {"memory.max": 1000}),
        ("0::/job/step", {"job/memory.max": 1000, "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/hidden", {"memory/memory.limit_in_bytes": 1000}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": 1000}),
    ],
)
def test_a_containers_memory_limit_is_read(tmp_path, membership, files):
    assert limits._memory(tmp_path) == limits.psutil.virtual_memory().total
    texts = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert limits._memory(tmp_path) == 1000
