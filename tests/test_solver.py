"""The solver's parts that no estimator's option reaches directly."""

from unittest.mock import Mock

import numpy as np
import pytest
from oracles import reference_loss, reference_slope, standardise, violation
from scipy.optimize import minimize

from transqr import SmoothedQuantileRegressor
from transqr.matrix.design import Design
from transqr.matrix.protocol import as_matrix
from transqr.settings import Settings
from transqr.transfer.joint import JointDesign
from transqr.tuning import fitting
from transqr.tuning.fitting import fit
from transqr.tuning.scale import bandwidth_rate
from transqr.tuning.workspace import Workspace
from transqr.validation import make_sample


def test_a_ridge_weight_for_each_column_matches_a_general_optimiser():
    rng = np.random.default_rng(1000)
    X = rng.normal(size=(40, 60)) * rng.uniform(0.5, 3, 60)
    y = X[:, :4].sum(axis=1) + rng.normal(size=40)
    ridge = rng.uniform(0.05, 1, 60) * (np.arange(60) > 5)
    factor = 1.0 * (np.arange(60) % 4 == 1)  # more columns than rows have the ridge alone
    settings = Settings(0.3, 0.03, 0.5, penalty_factor=factor, tol=1e-8)
    ours = fit(Workspace(make_sample(X, y), True, ridge=ridge), settings)
    Z, sd = standardise(X, np.full(40, 1 / 40))

    def objective(v):  # slopes are split into their positive and negative parts
        coef = v[:60] - v[60:120]
        residuals = y - v[120] - Z @ coef
        scores = reference_slope(residuals, 0.3, 0.5, "gaussian") / 40
        gradient, l1 = ridge * coef - scores @ Z, 0.03 * factor
        value = reference_loss(residuals, 0.3, 0.5, "gaussian").mean()
        value += l1 @ (v[:60] + v[60:120]) + ridge @ coef**2 / 2
        return value, np.r_[l1 + gradient, l1 - gradient, -scores.sum()]

    bounds, options = [(0, None)] * 120 + [(None, None)], {"ftol": 0, "gtol": 1e-10}
    v = minimize(objective, np.zeros(121), jac=True, bounds=bounds, options=options).x
    np.testing.assert_allclose(ours.coef * sd, v[:60] - v[60:120], atol=1e-5)


def test_the_exact_loss_refuses_a_ridge():
    X = np.random.default_rng(0).normal(size=(20, 2))
    with pytest.raises(ValueError, match="ridge"):
        fit(Workspace(make_sample(X, X[:, 0]), True, ridge=np.ones(2)), Settings(0.5, 0.1, 0))


@pytest.mark.parametrize("bandwidth", [0.3, 0])
@pytest.mark.parametrize("intercept", [True, False])
def test_contrasts_kept_in_their_own_rows_give_the_fit_of_whole_columns(intercept, bandwidth):
    rng = np.random.default_rng(1000)
    domain = np.repeat(np.arange(5), [30, 3, 150, 70, 1100])
    X = rng.normal(size=(domain.size, 6)) + 3 * rng.normal(size=(domain.size, 1))
    y = (X * rng.normal(1, 0.5, (5, 6))[domain]).sum(axis=1) + rng.normal(size=domain.size)
    sample = make_sample(X, y, domain, 0)
    joint = JointDesign(sample, Design(sample.matrix, sample.weights, intercept, sample.starts))
    whole = Design(as_matrix(joint.columns(np.arange(36)).T), sample.weights, False)
    spaces = [Workspace(sample, intercept, design) for design in (joint, whole)]
    fits = [
        fit(space, Settings(0.5, 0.003, bandwidth, standardize=standardize, tol=1e-7))
        for space, standardize in zip(spaces, (True, False))
    ]
    np.testing.assert_allclose(fits[0].residuals, fits[1].residuals, atol=1e-5)
    assert spaces[0].working.Z.values.size <= 2 * X.size


def spectra(rng, n):
    peaks = np.exp(-0.5 * ((np.linspace(0, 1, 200) - rng.random((15, 1))) / 0.03) ** 2)
    amounts = rng.normal(size=(n, 15)) * 0.8 ** np.arange(15)
    X = amounts @ peaks + 1e-3 * rng.normal(size=(n, 200))
    return X, 10 * amounts[:, 3] + 0.3 * rng.normal(size=n)


def test_nearly_dependent_columns_are_solved_without_stalling():
    """Steps built on gradients that were out of date once went uphill here."""
    X, y = spectra(np.random.default_rng(1000), 300)
    model = SmoothedQuantileRegressor(alpha=3e-4, bandwidth=0.1).fit(X, y)
    assert violation(model, X, y) < 1.01e-4 and model.n_iter_ < 100


def test_one_walk_finds_the_bandwidth_when_the_pilot_misses_the_signal(monkeypatch):
    walks = Mock(wraps=fitting.cross_validate)
    monkeypatch.setattr(fitting, "cross_validate", walks)
    X, y = spectra(np.random.default_rng(1000), 300)
    model = SmoothedQuantileRegressor().fit(X, y)
    suited = 0.3 * bandwidth_rate(0.5, 300, 200)
    assert walks.call_count == 1 and walks.call_args.args[2] > 2 * suited
    assert 0.7 * suited < model.bandwidth_ < 1.5 * suited
    assert violation(model, X, y) < 1.01e-4
