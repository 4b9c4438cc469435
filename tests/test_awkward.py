"""On any awkward problem a fit is finite and optimal, or is refused with its cause."""

import re
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import standardise, violation

from transqr import SmoothedQuantileRegressor, TransferQuantileRegressor, sqr_path
from transqr.objective.kernels import KERNELS
from transqr.objective.penalties import PENALTIES
from transqr.transfer.methods import METHODS

# A ConvergenceWarning or a RuntimeWarning fails any test.
pytestmark = pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")
fewer = settings(max_examples=max(40, settings().max_examples // 8))

COLUMNS = {
    "normal": lambda rng, X: rng.normal(size=len(X)),
    "constant": lambda rng, X: np.full(len(X), rng.choice([0, 0.1, 7])),
    "duplicate": lambda rng, X: X[:, 0],
    "near duplicate": lambda rng, X: X[:, 0] + 1e-3 * rng.normal(size=len(X)),
    "dummy": lambda rng, X: X[:, 0] > 0,
    "other dummy": lambda rng, X: X[:, 0] <= 0,
    "one row": lambda rng, X: np.arange(len(X)) == rng.integers(len(X)),
    "ties": lambda rng, X: rng.integers(0, 3, len(X)),
    "heavy": lambda rng, X: rng.standard_cauchy(len(X)) ** 3,
    "timestamp": lambda rng, X: 1e6 + rng.normal(size=len(X)),
}
RESPONSES = {
    "plain": lambda rng, signal, noise: signal + noise,
    "noise": lambda rng, signal, noise: noise,
    "exact": lambda rng, signal, noise: signal,
    "strong": lambda rng, signal, noise: signal + 1e-4 * noise,
    "constant": lambda rng, signal, noise: 0 * signal + rng.choice([0, 0.1]),
    "binary": lambda rng, signal, noise: 1.0 * (signal + noise > 0),
    "mostly zero": lambda rng, signal, noise: np.maximum(signal + noise - 2, 0),
    "counts": lambda rng, signal, noise: rng.poisson(np.exp(signal / 2)),
    "censored": lambda rng, signal, noise: np.minimum(signal + noise, 0.5),
    "cauchy": lambda rng, signal, noise: signal + rng.standard_cauchy(noise.size),
    "outliers": lambda rng, signal, noise: signal + np.where(noise > 1.3, 1e9, noise),
}
WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "counts": lambda rng, n: np.append(1, rng.integers(0, 3, n - 1)),
    "uneven": lambda rng, n: np.exp(3 * rng.normal(size=n)),
}


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    domain: np.ndarray
    weights: np.ndarray


def build(seed, sizes, columns, response, weights, x_unit, y_unit):
    rng, n = np.random.default_rng(seed), sum(sizes)
    base = rng.normal(size=(n, 2))
    X = np.column_stack([base[:, 0], *(COLUMNS[kind](rng, base) for kind in columns)])
    y = RESPONSES[response](rng, 2 * base[:, 0], base[:, 1]) * y_unit
    X = X * x_unit ** rng.integers(0, 2, X.shape[1])
    return Problem(X, y, np.repeat(np.arange(len(sizes)), sizes), WEIGHTS[weights](rng, n))


units = st.sampled_from([1.0, 1e-30, 1e-9, 1e9, 1e30])


@st.composite
def cases(draw, domains=1):
    """A problem with ties, extreme scales, useless columns, tiny domains or outliers; options."""
    intercept = draw(st.sampled_from([True, True, True, False]))
    # Uncentred, timestamps are collinear to six digits: a stated limit, at which a fit warns.
    kinds = [kind for kind in COLUMNS if intercept or kind != "timestamp"]
    problem = build(
        seed=draw(st.integers(0, 2**31)),
        sizes=draw(
            st.lists(st.integers(7, 60) | st.integers(1, 6), min_size=1, max_size=domains)
        ),
        columns=draw(st.lists(st.sampled_from(kinds), max_size=12)),
        response=draw(st.sampled_from(list(RESPONSES))),
        weights=draw(st.sampled_from(list(WEIGHTS))),
        x_unit=draw(units),
        y_unit=draw(units),
    )
    return problem, {
        "quantile": draw(st.sampled_from([0.5, 0.01, 0.25, 0.9, 0.99])),
        "kernel": draw(st.sampled_from(KERNELS)),
        "penalty": draw(st.sampled_from(["lasso"] * 3 + list(PENALTIES))),
        "fit_intercept": intercept,
    }


# Cross-validating the exact loss takes hundreds of linear programmes, so it has its own test.
tunings = st.sampled_from(
    [{"alpha": alpha} for alpha in ("cv", "cv", "cv", "cv_1se", "pivotal", "bic", 0.1, 1e-3, 0)]
    + [{"alpha": alpha, "bandwidth": 0} for alpha in (0.1, 0)]
)


def attempt(fit, problem):
    """What `fit` returns, or None if it refuses the problem for too few rows."""
    before, result = deepcopy(problem), None
    try:
        result = fit()
    except ValueError as error:
        rows = np.bincount(problem.domain, problem.weights > 0)
        fair = {
            "at least 2 (target )?rows": rows[0] < 2,
            "cannot identify": rows[rows > 0].min() <= problem.X.shape[1],
            "every row its own label": rows.size == problem.y.size,
        }
        if not any(holds and re.search(cause, str(error)) for cause, holds in fair.items()):
            raise
    for old, new in zip(before, problem):
        np.testing.assert_array_equal(old, new)
    return result


def resolution(model, X, y, weights):
    """The violation that mere rounding of the residuals, in the original units, can cause."""
    terms = np.abs(X) @ np.abs(model.coef_) + abs(model.intercept_)
    Z, _ = standardise(X, weights / weights.sum(), model.fit_intercept)
    blur = np.average((1 + np.abs(Z).max(axis=1)) * terms, weights=weights)
    return 1e-15 * blur / model.bandwidth_ / model.alpha_


@given(cases(), tunings)
def test_a_fit_is_finite_and_optimal(case, tuning):
    problem, options = case
    X, y, _, weights = problem
    model = SmoothedQuantileRegressor(**tuning, **options)
    if attempt(lambda: model.fit(X, y, weights), problem) is None:
        return
    assert np.isfinite(model.predict(X)).all() and model.kkt_violation_ <= model.tol
    assert (model.bandwidth_ > 0) == (model.bandwidth == "auto")
    if model.penalty == "lasso" and model.bandwidth_ and model.alpha_:
        X = X.copy()
        for column, rows in model.miscoded_.items():
            X[rows, column] = model._codes.fills[column][0]
        slack = resolution(model, X, y, weights)
        assert violation(model, X, y, weights) <= 1.001 * model.tol + slack


@fewer
@given(cases())
def test_a_path_is_finite_and_optimal(case):
    problem, options = case
    X, y, _, weights = problem
    path = attempt(lambda: sqr_path(X, y, alphas=8, sample_weight=weights, **options), problem)
    assert np.isfinite(path.coefs).all() and np.isfinite(path.intercepts).all()
    assert path.kkt_violations.max() <= 1e-4


@fewer
@given(
    cases(domains=4),
    tunings,
    st.sampled_from(METHODS),
    st.sampled_from(["detect", "all"]),
    st.booleans(),
)
def test_a_transfer_is_finite_and_optimal(case, tuning, method, sources, defaults):
    problem, options = case
    if method == "hierarchical" or (method == "auto" and defaults):
        tuning, options = {}, {"quantile": options["quantile"]}
    model = TransferQuantileRegressor(
        target=0, method=method, sources=sources, **tuning, **options
    )
    if attempt(lambda: model.fit(*problem), problem) is None:
        return
    assert np.isfinite(model.predict(problem.X)).all() and model.kkt_violation_ <= model.tol
    if not model.sources_ and model.alpha_:
        assert not model.shared_coef_.any()
    assert set(model.sources_) <= set(problem.domain[problem.weights > 0]) - {0}
    # An optimal intercept leaves the fit inside the target's rows, give or take the smoothing.
    own = (problem.domain == 0) & (problem.weights > 0)
    residuals = (problem.y - model.predict(problem.X))[own]
    if model.fit_intercept and method not in ("auto", "hierarchical"):
        slack = 6 * max(model.bandwidth_.values()) + 1e-6 * np.abs(problem.y).max()
        assert residuals.min() - slack <= 0 <= residuals.max() + slack


@pytest.mark.parametrize("method", ["auto", "l1"])
def test_a_noiseless_tail_converges(method):
    """Its residual scale is rounding error, so the bandwidth has to be widened."""
    problem = build(0, [44, 5, 2], ["ties"], "exact", "none", 1.0, 1e9)
    model = TransferQuantileRegressor(0.01, target=0, method=method, kernel="uniform")
    np.testing.assert_allclose(model.fit(*problem).predict(problem.X), problem.y, atol=1e6)
