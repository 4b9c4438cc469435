"""The automatic bandwidth does not smooth across a point mass or a quiet group."""

import numpy as np
import pytest
from scipy.stats import norm

from transqr import BoundedLasso, SmoothedQuantileRegressor, TransferQuantileRegressor, sqr_path


def transfer(method):
    def predict(X, y, quantile):
        model = TransferQuantileRegressor(quantile, target=0, method=method)
        return model.fit(X, y, np.arange(y.size) % 3).predict(X)

    return predict


def smoothed(X, y, quantile):
    return SmoothedQuantileRegressor(quantile).fit(X, y).predict(X)


def path(X, y, quantile):
    found = sqr_path(X, y, quantile=quantile, alphas=[0.005])
    return X @ found.coefs[0] + found.intercepts[0]


def bounded(X, y, quantile):
    model = BoundedLasso("quantile", quantile=quantile, alpha=0.005, fit_intercept=True)
    return model.fit(X, y).predict(X)


FITS = {"smoothed": smoothed, "path": path, "bounded": bounded}
FITS |= {method: transfer(method) for method in ("auto", "l1", "l0")}
every_fit = pytest.mark.parametrize("predict", FITS.values(), ids=FITS)


@every_fit
@pytest.mark.parametrize("sign, quantile", [(1, 0.1), (1, 0.3), (-1, 0.9)])
def test_a_quantile_inside_a_point_mass_sits_on_it(predict, sign, quantile):
    rng = np.random.default_rng(1000)
    X = rng.normal(size=(600, 5))
    spends = rng.random(600) < 1 / (1 + np.exp(1.6 - 0.5 * X[:, 0]))
    y = sign * spends * rng.lognormal(4 + 0.3 * X[:, 1], 0.8)
    assert np.abs(predict(X, y, quantile)).max() < 1e-3  # against amounts of about 70


@every_fit
def test_integer_scores_get_integer_quantiles(predict):
    rng = np.random.default_rng(1000)
    arm = rng.random(900) < 0.5
    y = (rng.random(900) > np.where(arm, 0.05, 0.4)) * (1.0 + rng.poisson(1, 900))
    np.testing.assert_allclose(predict(arm[:, None] * 1.0, y, 0.2), arm, atol=0.02)


def test_a_quiet_group_is_no_more_biased_than_without_smoothing():
    rng, gaps = np.random.default_rng(1000), []
    for _ in range(20):
        loud = rng.random(1000) < 0.9
        y = np.where(loud, 10, 1) * (rng.normal(size=1000) - norm.ppf(0.9))
        fits = (SmoothedQuantileRegressor(0.9, alpha=0, bandwidth=h) for h in ("auto", 0))
        gaps.append(np.subtract(*(model.fit(loud[:, None], y).intercept_ for model in fits)))
    assert abs(np.mean(gaps)) < 0.05  # the quiet group's standard error is 0.17
