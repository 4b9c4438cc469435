"""The exact fit is optimal however far some responses lie from it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import QuantileRegressor

from transqr import SmoothedQuantileRegressor
from transqr.solver import exact

rng = np.random.default_rng(1000)
X = rng.normal(size=(150, 8))
Y = 2 * X[:, 0] - X[:, 1] + rng.standard_t(3, size=150)


def objective(model, y, quantile):
    residuals = y - model.predict(X)
    return np.mean(residuals * (quantile - (residuals < 0))) + 0.01 * np.abs(model.coef_).sum()


@pytest.mark.parametrize("y", [Y, np.maximum(Y, 0).round()], ids=["continuous", "tied"])
@pytest.mark.parametrize("size", [1e9, 1e13, 1e15, 1e30, 1e100])
@pytest.mark.parametrize(
    "signs, quantile",
    [([1], 0.5), ([-1], 0.8), ([1, -1, 1, 1, -1], 0.3), ([1, -1] * 25, 0.5), ([1] * 80, 0.1)],
    ids=["one above", "one below", "five", "a third", "most"],
)
def test_rows_far_from_the_fit_may_move_further(y, size, signs, quantile):
    options = {"quantile": quantile, "alpha": 0.01}
    near, far = (np.r_[top * np.array(signs), y[len(signs) :]] for top in (1e3, size))
    peer = QuantileRegressor(**options).fit(X, near)
    assert np.abs(peer.predict(X)).max() < 100  # so the far rows' terms are linear
    model = SmoothedQuantileRegressor(bandwidth=0, standardize=False, **options).fit(X, far)
    assert_allclose(
        objective(model, near, quantile), objective(peer, near, quantile), atol=1e-9, rtol=0
    )


def test_an_open_gap_is_not_reported_as_optimal(monkeypatch):
    vertex = exact._vertex

    def careless(Z, problem, limits, path, at, unit):
        solved = vertex(Z, problem, limits, path, at, unit)
        path.intercepts[at] += 0.5  # the scores stay feasible
        return solved

    monkeypatch.setattr(exact, "_vertex", careless)
    monkeypatch.setattr(exact, "_REFINEMENTS", 2)
    with pytest.warns(ConvergenceWarning):
        SmoothedQuantileRegressor(alpha=0.01, bandwidth=0).fit(X, Y)
