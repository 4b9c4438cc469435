"""On tall, wide data, tuning stops where useless columns flood in, and not where useful ones do."""

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm

from transqr import SmoothedQuantileRegressor, cross_validation
from transqr.scale import noise_level


def tuned(X, y):
    return SmoothedQuantileRegressor(cv=2, bandwidth=0.5, tol=1e-2).fit(X, y).cv_results_


@pytest.mark.parametrize("weak", [0, 300])
def test_stopping_at_the_flood_costs_next_to_no_loss(weak, monkeypatch):
    rng = np.random.default_rng(1000)
    X = rng.integers(-1, 2, (6000, 3000), np.int8).astype(np.float32)
    y = X[:, :5].sum(axis=1) + 0.08 * X[:, 5 : 5 + weak].sum(axis=1) + rng.normal(size=len(X))
    stopped = tuned(X, y)
    monkeypatch.setattr(cross_validation._Curve, "_flooded", lambda *_: False)
    whole = tuned(X, y)
    assert stopped["mean_loss"].min() < 1.002 * whole["mean_loss"].min()
    assert weak or stopped["alpha"].size < whole["alpha"].size


def test_a_very_large_model_must_earn_its_memory():
    rng = np.random.default_rng(1000)
    options = {"density": 0.001, "rng": rng, "data_sampler": rng.standard_normal}
    X = sparse.random_array((8000, 60000), format="csr", **options)
    assert tuned(X, rng.normal(size=8000))["n_nonzero"].max() < 600


def test_quick_penalties_let_few_useless_columns_into_a_tall_fit():
    def expected(n, p):
        return 2 * p * norm.sf(noise_level(0.5, n, p, 0.5) / np.sqrt(0.25 / n))

    assert expected(200_000, 100_000) == pytest.approx(10)
    assert noise_level(0.5, 200, 500, 0.3) == pytest.approx(0.3 * noise_level(0.5, 200, 500))
