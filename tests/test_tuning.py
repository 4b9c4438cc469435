"""Each rule for alpha and the bandwidth, against its definition and on samples that mislead it."""

import numpy as np
import pytest
from entries import base, fit_smoothed, fit_transfer
from hypothesis import given
from hypothesis import strategies as st
from oracles import reference_loss, standardise
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import KFold

from transqr import SmoothedQuantileRegressor, sqr_path
from transqr.objective.kernels import KERNELS, smoothed_loss

DATA = base(sizes=(120,), p=30)
X, y = DATA.X, DATA.y
GRID = [0.2, 0.1, 0.05, 0.02, 0.005]
every_fit = pytest.mark.parametrize("fit", [fit_smoothed, fit_transfer])


@pytest.mark.parametrize("weighted", [False, True])
def test_cross_validation_is_plain_fits_on_each_fold(weighted):
    """The folds share the whole sample's column SDs, which are the penalty factors here."""
    weights = np.random.default_rng(0).exponential(size=120) ** weighted
    options, sd = {"bandwidth": 0.5, "tol": 1e-8}, standardise(X, weights / weights.sum())[1]
    model = SmoothedQuantileRegressor(0.7, alpha=GRID, cv=KFold(4), **options).fit(
        X, y, weights
    )
    plain = SmoothedQuantileRegressor(0.7, penalty_factor=sd, standardize=False, **options)
    losses, predictions = [], np.empty(120)
    for alpha in GRID:
        for train, test in KFold(4).split(X):
            plain.set_params(alpha=alpha).fit(X[train], y[train], weights[train])
            predictions[test] = plain.predict(X[test])
        losses.append(mean_pinball_loss(y, predictions, alpha=0.7, sample_weight=weights))
    np.testing.assert_allclose(model.cv_results_["mean_loss"], losses, rtol=1e-6)
    assert model.alpha_ == GRID[np.argmin(losses)]
    refit = plain.set_params(alpha=model.alpha_).fit(X, y, weights)
    np.testing.assert_allclose(model.coef_, refit.coef_, atol=1e-6)


def test_one_standard_error_takes_the_largest_alpha_that_is_close():
    best, sparse = (fit_smoothed(DATA, alpha=rule) for rule in ("cv", "cv_1se"))
    alphas, losses, errors = map(best.cv_results_.get, ("alpha", "mean_loss", "std_err"))
    close = losses <= losses.min() + errors[losses.argmin()]
    assert sparse.alpha_ == alphas[close].max() > best.alpha_


@pytest.mark.parametrize("quantile", [0.5, 0.85])
def test_the_pivotal_alpha_outweighs_noise_nine_times_in_ten(quantile):
    scores = quantile - (np.random.default_rng(1).random((5000, 120)) < quantile)
    largest = np.abs(scores @ standardise(X, np.full(120, 1 / 120))[0]).max(axis=1) / 120
    model = fit_smoothed(DATA, quantile=quantile, alpha="pivotal")
    assert model.alpha_ == pytest.approx(1.1 * np.quantile(largest, 0.9), rel=0.05)


@pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")
def test_the_pivotal_rule_learns_no_slope_without_rows_in_the_tail():
    assert not fit_smoothed(base(sizes=(8,)), quantile=0.99, alpha="pivotal").coef_.any()


def test_bic_minimises_its_criterion():
    model, top = fit_smoothed(DATA, alpha="bic", bandwidth=0.5), sqr_path(X, y, bandwidth=0.5)
    path = sqr_path(X, y, alphas=top.alphas[0] * 0.85 ** np.arange(30), bandwidth=0.5)
    losses = np.abs(y - path.coefs @ X.T - path.intercepts[:, None]).mean(axis=1) / 2
    price = (np.log(120) / 2 + np.log(30)) / 120
    best = np.argmin(np.log(losses) + price * np.count_nonzero(path.coefs, axis=1))
    assert model.alpha_ == pytest.approx(path.alphas[best])
    assert np.flatnonzero(model.coef_).tolist() == [0, 1]


def test_the_bandwidth_follows_the_noise_and_not_the_signal():
    signal = X[:, :2] @ [2, -1]
    usual, strong, noisy = (
        fit_smoothed(DATA._replace(y=a * signal + b * (y - signal))).bandwidth_
        for a, b in [(1, 1), (1000, 1), (1, 10)]
    )
    assert 0.5 < strong / usual < 2 and 5 < noisy / usual < 20


@every_fit
@pytest.mark.parametrize("alpha", ["cv", "cv_1se", "pivotal", "bic"])
def test_pure_noise_gives_a_nearly_empty_model(fit, alpha):
    sizes = []
    for seed in range(1000, 1005):
        data = base(seed, (60, 40), p=200)
        data = data._replace(y=data.y - data.X[:, :2] @ [2, -1])
        sizes.append(np.linalg.norm(fit(data, alpha=alpha).coef_))
    assert np.median(sizes) < 0.2  # against noise of scale 1


@pytest.mark.parametrize("strength", [1e2, 1e6])
def test_a_strong_signal_has_its_minimum_inside_the_grid(strength):
    model = fit_smoothed(DATA._replace(y=y + strength * X[:, :2] @ [2, -1]))
    losses = model.cv_results_["mean_loss"]
    assert 0 < losses.argmin() < losses.size - 1
    assert np.abs(model.coef_[:2] - (1 + strength) * np.array([2, -1])).max() < 0.6


@every_fit
def test_the_order_of_a_grid_is_irrelevant(fit):
    ordered, shuffled = (fit(base(), alpha=grid) for grid in (GRID, GRID[2:] + GRID[::-1]))
    np.testing.assert_array_equal(ordered.coef_, shuffled.coef_)


def test_folds_that_stop_early_leave_no_loss_missing():
    with pytest.warns(ConvergenceWarning):
        model = fit_smoothed(base(sizes=(40,), p=100), alpha=[*GRID, 1e-7], max_iter=1)
    losses = model.cv_results_["mean_loss"]
    assert losses.size == 6 and np.isfinite(losses).all() and model.alpha_ > 1e-7


def test_the_exact_loss_can_be_cross_validated():
    exact, smooth = (fit_smoothed(DATA, alpha=GRID, bandwidth=h) for h in (0, 1e-3))
    np.testing.assert_allclose(
        *(m.cv_results_["mean_loss"] for m in (exact, smooth)), rtol=5e-3
    )


@pytest.mark.parametrize("kernel", KERNELS)
@given(st.integers(0, 2**31), st.floats(0.01, 0.99), st.floats(1e-3, 10), st.floats(0, 1))
def test_the_objective_is_convex(kernel, seed, quantile, h, share):
    rng = np.random.default_rng(seed)
    weights, (a, b) = rng.dirichlet(np.ones(120)), rng.normal(size=(2, 31))
    b = a + 10 ** rng.uniform(-3, 0) * b

    def objective(point, loss=smoothed_loss):
        residuals = y - point[0] - X @ point[1:]
        return weights @ loss(residuals, quantile, h, kernel) + 0.1 * np.abs(point[1:]).sum()

    chord = share * objective(a) + (1 - share) * objective(b)
    assert objective(share * a + (1 - share) * b) <= chord + 1e-10
    assert objective(a) == pytest.approx(objective(a, reference_loss))
