"""Agreement with R's conquer and with HiGHS, on solutions stored in reference/conquer.json."""

import json
from pathlib import Path

import numpy as np
import pytest
from oracles import reference_loss, reference_slope
from sklearn.linear_model import QuantileRegressor

from transqr import SmoothedQuantileRegressor, sqr_path
from transqr.objective.kernels import check_loss
from transqr.objective.penalties import PENALTIES, relative_derivative
from transqr.tuning import pilot

REFERENCE = json.loads((Path(__file__).parent / "reference" / "conquer.json").read_text())


def entries(*penalties):
    return [entry for entry in REFERENCE["smoothed"] if entry["penalty"] in penalties]


def unpack(entry):
    """X in conquer's standardisation (ddof 1), y, and the entry's slopes on that scale."""
    data = REFERENCE["data"][entry["data"]]
    X, y = np.array(data["X"]), np.array(data["y"])
    sd = X.std(axis=0, ddof=1)
    return X / sd, y, np.array(entry["coef"]) * sd


def fit_like(entry, **options):
    kernel = entry["kernel"].replace("parabolic", "epanechnikov")
    options = {"alpha": entry["lambda"], "bandwidth": entry["h"], "kernel": kernel} | options
    model = SmoothedQuantileRegressor(entry["tau"], standardize=False, tol=1e-8, **options)
    return model.fit(*unpack(entry)[:2])


@pytest.fixture
def unit_scale(monkeypatch):
    """conquer puts its knots and ridge at a residual scale of 1."""
    monkeypatch.setattr(pilot, "residual_scale", lambda *_: 1.0)


@pytest.mark.parametrize("entry", entries("lasso"))
def test_lasso_matches_conquer(entry):
    model = fit_like(entry)
    np.testing.assert_allclose(model.coef_, unpack(entry)[2], atol=1e-5, rtol=0)
    assert model.intercept_ == pytest.approx(entry["intercept"], abs=1e-4)


@pytest.mark.parametrize("entry", entries("elastic"))
def test_elastic_net_matches_conquer(entry, unit_scale):
    # Their lambda (|c| / 2 + c^2 / 2) is our alpha (r |c| + (1 - r) c^2 / 2).
    model = fit_like(entry, alpha=1.5 * entry["lambda"], l1_ratio=1 / 3)
    np.testing.assert_allclose(model.coef_, unpack(entry)[2], atol=1e-5, rtol=0)


def concave_force(name, size, alpha):
    if name == "mcp":
        return np.maximum(alpha - size / 3, 0)
    return np.clip((3.7 * alpha - size) / 2.7, 0, alpha)


def concave_objective(entry, kernel, coef, intercept):
    X, y, _ = unpack(entry)
    sizes = np.linspace(0, np.minimum(np.abs(coef), 4 * entry["lambda"]), 4001)
    penalty = np.trapezoid(
        concave_force(entry["penalty"], sizes, entry["lambda"]), sizes, axis=0
    )
    loss = reference_loss(y - intercept - X @ coef, entry["tau"], entry["h"], kernel)
    return loss.mean() + penalty.sum()


@pytest.mark.parametrize("entry", entries("scad", "mcp"))
def test_scad_and_mcp_descend_from_the_lasso_to_a_stationary_point(entry, unit_scale):
    model, lasso = fit_like(entry, penalty=entry["penalty"]), fit_like(entry)
    X, y, _ = unpack(entry)
    slope = reference_slope(y - model.predict(X), entry["tau"], entry["h"], model.kernel)
    pull, active = slope @ X / len(y), model.coef_ != 0
    force = concave_force(entry["penalty"], np.abs(model.coef_), entry["lambda"])
    np.testing.assert_allclose(pull[active], (force * np.sign(model.coef_))[active], atol=1e-7)
    assert np.all(np.abs(pull) <= force + 1e-7)
    end, start = (
        concave_objective(entry, m.kernel, m.coef_, m.intercept_) for m in (model, lasso)
    )
    assert end <= start + 1e-9


@pytest.mark.parametrize("entry", entries("scad", "mcp"))
def test_conquers_stationary_points_are_ours_too(entry):
    """conquer starts elsewhere and often ends elsewhere; reweighting must leave its end alone."""
    theirs, shape = unpack(entry)[2], PENALTIES.index(entry["penalty"])
    factors = [relative_derivative(shape, abs(coef) / entry["lambda"]) for coef in theirs]
    np.testing.assert_allclose(fit_like(entry, penalty_factor=factors).coef_, theirs, atol=1e-4)


def test_adaptive_lasso_is_the_lasso_reweighted_once(unit_scale):
    entry = entries("lasso")[0]
    factors = 1 / (1 + np.abs(fit_like(entry).coef_) / entry["lambda"])
    reweighted = fit_like(entry, penalty_factor=factors)
    np.testing.assert_allclose(
        fit_like(entry, penalty="adaptive").coef_, reweighted.coef_, atol=1e-6
    )


def exact_objective(X, y, quantile, alpha, coef, intercept):
    return check_loss(y - intercept - X @ coef, quantile).mean() + alpha * np.abs(coef).sum()


@pytest.mark.parametrize("entry", REFERENCE["exact"])
def test_zero_bandwidth_matches_the_linear_programme(entry):
    model = fit_like(entry | {"h": 0, "kernel": "gaussian"})
    terms = entry["tau"], entry["lambda"], model.coef_, model.intercept_
    assert exact_objective(*unpack(entry)[:2], *terms) == pytest.approx(
        entry["objective"], rel=1e-9
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("intercept", [True, False])
def test_zero_bandwidth_with_ties(seed, intercept):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (150, 40)).astype(float)
    y, quantile = (
        np.maximum(np.round(X[:, 0] - X[:, 1] + rng.normal(size=150)), 0),
        0.2 + 0.1 * seed,
    )
    options = {"quantile": quantile, "fit_intercept": intercept}
    path = sqr_path(X, y, alphas=[0.1, 0.02, 0.004], bandwidth=0, standardize=False, **options)
    for alpha, coef, level in zip(path.alphas, path.coefs, path.intercepts):
        peer = QuantileRegressor(alpha=alpha, **options).fit(X, y)
        best = exact_objective(X, y, quantile, alpha, peer.coef_, peer.intercept_)
        assert exact_objective(X, y, quantile, alpha, coef, level) == pytest.approx(
            best, rel=1e-8
        )
