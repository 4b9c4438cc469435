"""Every way of holding X answers the solver's questions as NumPy does."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from transqr.matrix.protocol import apply, as_matrix

N, P = 1403, 419  # more than one block, and a multiple of no loop's step
rng = np.random.default_rng(1000)
X = rng.integers(-3, 4, (N, P)) * (rng.random((N, P)) < 0.3) * 1.0
X[:, 0], X[:, 1], X[:, 2] = 7, 0, X[:, 2] + 100


def with_repeated_cells(X):
    half = sparse.csr_array(X / 2)
    parts = np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr
    return sparse.csr_array(parts, X.shape)


FORMS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "C float32": lambda X: X.astype("f4"),
    "F float32": lambda X: X.astype("f4", order="F"),
    "int8": lambda X: X.astype("i1"),
    "float16": lambda X: X.astype("f2"),
    "F big-endian": lambda X: X.astype(">f8", order="F"),
    "C slice": lambda X: np.pad(X, 2, constant_values=np.nan)[2:-2, 2:-2],
    "F slice": lambda X: np.pad(X.T.copy(), 2, constant_values=np.nan)[2:-2, 2:-2].T,
    "stepped": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "CSR": sparse.csr_array,
    "CSC float32": lambda X: sparse.csc_matrix(X, dtype="f4"),
    "COO int": lambda X: sparse.coo_array(X.astype(int)),
    "repeated cells": with_repeated_cells,
}
ROWS = {
    "all": None,
    "runs": np.r_[900:1403, 3:400],
    "scattered": rng.integers(0, N, 801),
    "few": np.array([8, 2, 5]),
    "one": np.array([4]),
}


def assert_answers_like(matrix, X):
    """Also used for Dask arrays."""
    rng = np.random.default_rng(1001)
    assert matrix.shape == X.shape
    weights = rng.dirichlet(np.ones(len(X)))
    mean, sd = matrix.moments(weights)
    assert_allclose(mean, weights @ X, atol=1e-12)
    assert_allclose(sd, np.sqrt(weights @ (X - weights @ X) ** 2), atol=1e-11)
    assert_array_equal(sd == 0, np.ptp(X, axis=0) == 0)
    for count in (1, 2, 5, 33):
        scores = rng.normal(size=(count, len(X)))
        assert_allclose(matrix.product(scores), scores @ X, atol=1e-9)
    halves = [np.arange(len(X))[k::2] for k in range(min(2, len(X)))]
    parts = matrix.products(list(map(matrix.take, halves)), [scores[:3, at] for at in halves])
    assert_allclose(parts, [scores[:3, at] @ X[at] for at in halves], atol=1e-9)
    for columns in ([X.shape[1] - 1, 0, 5, 0], []):
        block = matrix.columns(np.array(columns, np.intp))
        assert block.flags.c_contiguous and block.dtype == np.float64
        assert_array_equal(block, X[:, columns].T)
    coefs = rng.normal(size=(3, X.shape[1])) * (rng.random((3, X.shape[1])) < 0.5)
    for coef in (coefs, coefs[0], 0 * coefs):
        assert_allclose(apply(matrix, coef), coef @ X.T, atol=1e-9)


@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_answers(form, rows):
    matrix = as_matrix(form(X))
    if rows is None:
        assert_answers_like(matrix, X)
    else:
        assert_answers_like(matrix.take(np.arange(N)[::-1]).take(N - 1 - rows), X[rows])


@pytest.mark.parametrize("form", ["C", "F", "CSR"])
def test_rows_that_are_not_chosen_are_not_read(form):
    rows, holed = ROWS["runs"], np.full_like(X, np.nan)
    holed[rows] = X[rows]
    assert_answers_like(as_matrix(FORMS[form](holed)).take(rows), X[rows])


@pytest.mark.parametrize("form", ["C", "F", "CSR"])
def test_a_huge_mean_leaves_the_sd_intact(form):
    _, sd = as_matrix(FORMS[form](X + 1e12)).moments(np.full(N, 1 / N))
    assert_allclose(sd, X.std(axis=0), rtol=1e-10)


@pytest.mark.parametrize("form", ["C", "F", "CSR"])
def test_a_column_out_of_range_is_refused(form):
    with pytest.raises(IndexError):
        as_matrix(FORMS[form](X)).columns(np.array([P]))


@pytest.mark.parametrize("form", ["C float32", "F float32", "C slice", "F slice"])
def test_chosen_rows_are_read_in_place_and_pickled_once(form):
    held = FORMS[form](X)
    matrix = as_matrix(held).take(ROWS["runs"])
    assert np.shares_memory(matrix.cells, held) and held.flags.writeable
    sent = pickle.dumps(matrix)
    assert len(sent) < 1.1 * held.nbytes
    assert_answers_like(pickle.loads(sent), X[ROWS["runs"]])


def test_a_sparse_matrix_is_left_as_it_was():
    held = with_repeated_cells(X)
    stored = held.data.copy()
    as_matrix(held)
    assert_array_equal(held.data, stored)
