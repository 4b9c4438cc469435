"""What must hold of every fit: optimality, and the invariants of the defaults."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import violation
from sklearn.exceptions import ConvergenceWarning

from transqr import SmoothedQuantileRegressor, TransferQuantileRegressor, sqr_path
from transqr.datasets import make_transfer_regression
from transqr.objective.kernels import KERNELS
from transqr.objective.penalties import PENALTIES
from transqr.transfer_regressor import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")
seeds, kernels = st.integers(0, 2**31), st.sampled_from(KERNELS)
quantiles = st.floats(0.02, 0.98)
magnitudes = st.integers(-8, 8).map(lambda power: 10.0**power)
few = settings(max_examples=max(10, settings().max_examples // 6))


def draw(seed, n=60, p=8, correlation=0.5):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, p))
    X += np.sqrt(correlation) * rng.normal(size=(n, 1))
    return X, 2 * X[:, 0] - X[:, -1] + rng.standard_t(2, n), rng


@given(
    seed=seeds,
    n=st.integers(5, 120),
    p=st.integers(1, 150),
    correlation=st.sampled_from([0, 0.5, 0.99]),
    weighted=st.booleans(),
    options=st.fixed_dictionaries(
        {
            "quantile": quantiles,
            "kernel": kernels,
            "alpha": st.floats(2e-3, 1),
            "bandwidth": st.floats(0.01, 5) | st.just("auto"),
            "fit_intercept": st.booleans(),
            "standardize": st.booleans(),
        }
    ),
)
def test_every_fit_is_optimal(seed, n, p, correlation, weighted, options):
    X, y, rng = draw(seed, n, p, correlation)
    X = X * rng.uniform(0.2, 5, p) + rng.normal(size=p)
    weights, factors = (
        (rng.exponential(size=n), rng.uniform(0.5, 2, p)) if weighted else (None, None)
    )
    if weighted:
        weights[0] = factors[0] = 0
    model = SmoothedQuantileRegressor(penalty_factor=factors, **options).fit(X, y, weights)
    assert model.kkt_violation_ <= model.tol
    assert violation(model, X, y, weights) <= model.tol * 1.001


@given(seeds, kernels, quantiles)
def test_a_path_holds_the_single_fits(seed, kernel, quantile):
    X, y, rng = draw(seed, 50, 80)
    options = {"quantile": quantile, "kernel": kernel, "bandwidth": 0.5}
    path, at = sqr_path(X, y, alphas=12, **options), rng.integers(12)
    assert not path.coefs[0].any() and path.coefs[1].any()
    model = SmoothedQuantileRegressor(alpha=path.alphas[at], **options).fit(X, y)
    model.coef_, model.intercept_ = path.coefs[at], path.intercepts[at]
    assert violation(model, X, y) <= 1.001e-4


@given(
    seeds,
    magnitudes,
    magnitudes,
    st.sampled_from(["cv", "cv_1se", "pivotal", "bic", 0.05]),
    st.sampled_from(PENALTIES),
    st.sampled_from([1.0, 0.5]),
)
def test_units_change_nothing(seed, y_unit, x_unit, alpha, penalty, l1_ratio):
    X, y, rng = draw(seed)
    options = {"alpha": alpha, "penalty": penalty, "l1_ratio": l1_ratio}
    model, units = SmoothedQuantileRegressor(0.7, **options), x_unit * rng.uniform(0.1, 10, 8)
    plain, moved = model.fit(X, y).predict(X), (X + 30) * units
    changed = model.fit(moved, y_unit * (y - 100)).predict(moved) / y_unit + 100
    np.testing.assert_allclose(changed, plain, atol=1e-3)


@few
@given(seeds, magnitudes, st.sampled_from(METHODS))
def test_units_weights_and_threads_change_no_transfer(seed, unit, method):
    data = make_transfer_regression(
        "hostile", n_target=50, n_source=40, n_sources=3, n_features=20, random_state=seed
    )
    X, y, weights = data.X, data.y, np.random.default_rng(seed).uniform(0.5, 2, data.y.size)
    X.flags.writeable = y.flags.writeable = weights.flags.writeable = False
    model = TransferQuantileRegressor(0.7, target=0, method=method).fit(
        X, y, data.domain, weights
    )
    plain, sources = model.predict(X), model.sources_
    model.set_params(n_jobs=2).fit(X, y, data.domain, weights)
    np.testing.assert_array_equal(model.predict(X), plain)
    moved = (X + 5) * unit ** np.linspace(-1, 1, 20)
    model.fit(moved, unit * (y + 7), data.domain, unit * weights)
    assert model.sources_ == sources
    np.testing.assert_allclose(model.predict(moved) / unit - 7, plain, atol=1e-3)


def test_threads_change_no_fold():
    X, y, _ = draw(0, 1500, 200)
    one, two = (SmoothedQuantileRegressor(n_jobs=n).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(one.cv_results_["mean_loss"], two.cv_results_["mean_loss"])


@given(seeds, kernels, st.sampled_from(PENALTIES), st.sampled_from([1.0, 0.5]))
def test_integer_weights_are_repeated_rows(seed, kernel, penalty, l1_ratio):
    X, y, rng = draw(seed)
    counts, options = rng.integers(0, 4, 60), {"penalty": penalty, "l1_ratio": l1_ratio}
    model = SmoothedQuantileRegressor(
        alpha=0.05, bandwidth=1.0, kernel=kernel, tol=1e-8, **options
    )
    weighted = model.fit(X, y, counts).predict(X)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(X)
    np.testing.assert_allclose(weighted, repeated, atol=1e-5)


@given(seeds, st.lists(quantiles, min_size=1, max_size=6))
def test_quantiles_never_cross(seed, levels):
    X, y, _ = draw(seed)
    far = SmoothedQuantileRegressor(levels, alpha="bic").fit(X, y).predict(1e3 * X)
    assert far.shape == (60, len(levels))
    assert np.all(np.diff(far[:, np.argsort(levels)]) >= 0)


def test_a_fit_that_misses_its_tolerance_warns():
    X, y, _ = draw(0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SmoothedQuantileRegressor(alpha=0.01, bandwidth=0.1, max_iter=1).fit(X, y)
    assert model.kkt_violation_ > model.tol
