"""Sparse, single-precision, memory-mapped and Dask input give the dense answer."""

import os
import signal
import warnings

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import Parallel, cpu_count, delayed, parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from test_matrix import assert_answers_like

from transqr import (
    BoundedLasso,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    compare_transfer,
    sqr_path,
)
from transqr._core.parallel import each, thread_count
from transqr.datasets import make_transfer_regression
from transqr.matrix import dense
from transqr.matrix.cluster import Cluster
from transqr.settings import Settings
from transqr.transfer.methods import METHODS
from transqr.validation import make_sample

data = make_transfer_regression(
    "hostile", n_target=80, n_sources=2, n_good=1, n_features=40, m=0, random_state=1000
)
order = np.random.default_rng(1000).permutation(data.y.size)
X = np.where(np.abs(data.X) < 0.3, 0, data.X)[order].astype(np.float32).astype(float)
y, domain = data.y[order], data.domain[order]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    with client.as_current():
        yield client


@pytest.fixture(params=["sparse", "float32", "memmap", "dask"])
def held(request, tmp_path, monkeypatch):
    monkeypatch.setattr(dense, "_BLOCK", 256)  # so that a small X is read as a large one is
    if request.param == "memmap":
        np.save(tmp_path / "X.npy", X.astype(np.float32, order="F"))
        return np.load(tmp_path / "X.npy", mmap_mode="r")
    if request.param == "dask":
        request.getfixturevalue("on_cluster")
        return da.from_array(X, chunks=(200, 25))
    return sparse.csr_array(X) if request.param == "sparse" else X.astype(np.float32)


def fit(X, **options):
    return TransferQuantileRegressor(0.7, target=0, **options).fit(X, y, sample_domain=domain)


def assert_same_fit(model, **options):
    expected = fit(X, **options)
    assert model.sources_ == expected.sources_
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_every_method(held, method):
    model = fit(held, method=method)
    assert_same_fit(model, method=method)
    assert_allclose(model.predict(held), model.predict(X), atol=1e-12)


def test_comparison(held):
    options = {"target": 0, "methods": ["pooled"], "cv": KFold(3), "alpha": 0.05}
    expected = compare_transfer(X, y, domain, **options)
    assert_frame_equal(compare_transfer(held, y, domain, **options), expected, atol=1e-3)


def test_one_sample(held):
    weights = np.arange(y.size) % 3
    model = SmoothedQuantileRegressor([0.2, 0.8], alpha="pivotal")
    expected = model.fit(X, y, weights).predict(X)
    assert_allclose(model.fit(held, y, weights).predict(held), expected, atol=1e-3)
    assert_allclose(
        sqr_path(held, y, alphas=3).coefs, sqr_path(X, y, alphas=3).coefs, atol=1e-3
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda X: da.from_array(X.astype("f4"), chunks=((100, 0, 7, len(X) - 107), (3, 37))),
        lambda X: da.from_array(X, chunks=(90, -1)).map_blocks(sparse.csr_array),
        lambda X: da.from_array(X, chunks=(90, -1))[da.ones(len(X), dtype=bool, chunks=90)],
    ],
    ids=["ragged", "sparse blocks", "unknown sizes"],
)
def test_dask_layouts(on_cluster, form):
    constant = np.c_[X[:, :-1], np.full(len(X), 3.0)]
    matrix = Cluster.of(form(constant))
    assert_answers_like(matrix.take(order[:150]), constant[order[:150]])


def test_bad_dask_input_is_refused(on_cluster):
    holed = X.copy()
    holed[300, 7] = np.nan
    masked = da.ma.masked_invalid(da.from_array(holed, 200))
    for bad in (da.from_array(holed, 200), masked):
        with pytest.raises(ValueError, match=r"NaN.* columns \[7\]"):
            SmoothedQuantileRegressor().fit(bad, y)
        with pytest.raises(ValueError, match=r"NaN.* columns \[7\]"):
            SmoothedQuantileRegressor(alpha=0.1).fit(X, y).predict(bad)
    with pytest.raises(ValueError, match="2-D and numeric"):
        SmoothedQuantileRegressor().fit(da.from_array(y), y)


def test_copies_are_found_wherever_x_is_held(held):
    rows = np.r_[0 : y.size, 0:30]
    sample = make_sample(held[rows], y[rows], np.arange(rows.size) >= y.size, False)
    assert np.array_equal(sample.groups, rows)


def test_a_splitter_divides_blocks_of_unknown_size(on_cluster):
    filtered = da.from_array(X, (200, -1))[da.ones(y.size, chunks=200, dtype=bool)]
    assert_same_fit(fit(filtered, method="l1", cv=KFold(2)), method="l1", cv=KFold(2))


def test_no_cluster_is_started():
    with pytest.raises(ValueError, match=r"no distributed\.Client"):
        fit(da.from_array(X))


def test_dask_labels_and_threads(on_cluster):
    model = TransferQuantileRegressor(0.7, target=0, method="l1", n_jobs=2)
    model.fit(da.from_array(X, (200, -1)), da.from_array(y), da.from_array(domain))
    assert_same_fit(model, method="l1")


@pytest.mark.parametrize("form", [np.asarray, da.from_array], ids=["array", "dask"])
def test_sources_and_folds_run_on_joblibs_dask_backend(on_cluster, form):
    options = {"target": 0, "methods": ["pooled"], "cv": 2, "alpha": 0.05}
    with parallel_config("dask"):
        model = fit(form(X), method="l0", alpha=0.05)
        table = compare_transfer(form(X), y, domain, **options)
    assert_same_fit(model, method="l0", alpha=0.05)
    assert_frame_equal(table, compare_transfer(X, y, domain, **options), atol=1e-3)


def test_replicates_run_on_joblibs_dask_backend(on_cluster):
    def replicate(seed):
        data = make_transfer_regression(n_sources=2, n_features=20, random_state=seed)
        return TransferQuantileRegressor(target=0).fit(data.X, data.y, data.domain).coef_

    with parallel_config("dask"):
        coefs = Parallel()(delayed(replicate)(seed) for seed in (1000, 1001))
    assert_allclose(coefs, [replicate(1000), replicate(1001)], atol=1e-6)


def test_work_goes_to_the_workers_and_its_warnings_come_back(on_cluster):
    def work(_):
        warnings.warn("stopped early", ConvergenceWarning, stacklevel=1)
        return os.getpid()

    with parallel_config("dask"), pytest.warns(ConvergenceWarning, match="stopped early"):
        pids = each(work, range(4), Settings(), "testing")
    assert set(pids) <= set(on_cluster.run(os.getpid).values())


def test_a_worker_killed_mid_fit_changes_nothing(on_cluster, monkeypatch):
    held = on_cluster.persist(da.from_array(X, chunks=(50, -1)))
    product, calls = Cluster.product, []

    def killing(matrix, scores):
        calls.append(None)
        if len(calls) == 3:
            (holder, *_) = on_cluster.who_has(held)[held.name, 0, 0]
            os.kill(on_cluster.run(os.getpid)[holder], signal.SIGKILL)
        return product(matrix, scores)

    monkeypatch.setattr(Cluster, "product", killing)
    assert_same_fit(fit(held, method="l1"), method="l1")
    assert len(calls) > 3


def test_blocks_from_the_sparse_package(on_cluster):
    blocks = da.from_array(X, chunks=(90, 25)).map_blocks(pytest.importorskip("sparse").COO)
    assert_answers_like(Cluster.of(blocks).take(order[:150]), X[order[:150]])


def test_the_bounded_lasso_takes_every_form(held):
    assert_allclose(
        BoundedLasso().fit(held, y).coef_, BoundedLasso().fit(X, y).coef_, atol=1e-4
    )


def test_a_threaded_fit_may_fill_the_last_slot():
    def task(X, y, domain):
        model = TransferQuantileRegressor(0.7, target=0, method="l1", alpha=0.05, n_jobs=2)
        return model.fit(da.from_array(X, (200, -1)), y, domain)

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        model = client.submit(task, X, y, domain).result(timeout=90)
    assert_same_fit(model, method="l1", alpha=0.05)


def test_local_threads_are_not_counted_on_the_cluster(on_cluster):
    with parallel_config("dask", n_jobs=50):
        assert [thread_count(n) for n in (None, 3, -1)] == [1, 3, cpu_count()]
        pids = each(lambda _: os.getpid(), range(2), Settings(n_jobs=1), "testing")
    assert set(pids) == {os.getpid()}
