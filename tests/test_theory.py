from itertools import product
from math import log, sqrt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import reference_loss, reference_slope
from scipy import optimize, special

from benchmarks.simulation import RESULTS
from transqr import guarantee
from transqr.bounded import tail_bounds as chi
from transqr.bounded.eigenvalue import certified_eigenvalue, searched_eigenvalue
from transqr.bounded.tail_bounds import Geometry, Smoothness
from transqr.losses import LINKS, LOGISTIC, POISSON, least_squares
from transqr.objective.kernels import KERNELS
from transqr.theory import (
    bridge,
    curvature,
    lipschitz,
    population,
    rates,
    remainder,
    remarks,
    run_checks,
    score,
    smoothness,
    sweeps,
)
from transqr.theory.population import Population
from transqr.theory.rules import Bound, Check, Rate, review
from transqr.transfer import algorithms

seeds, quantiles = st.integers(0, 10**6), st.floats(0.05, 0.95)
bandwidths = st.floats(0.05, 3)


def constant_errors(sweep, rng, methods):
    return np.ones((len(methods), 2, len(sweep.path), 1))


def test_every_result_passes_and_every_control_fails(monkeypatch):
    """All but the slow sweeps, which the pages and the example of `run_checks` run in full."""
    monkeypatch.setattr(sweeps.Sweep, "errors", constant_errors)
    results = run_checks(random_state=1)  # the notebooks use another seed
    assert list(results)[:4] == ["result", "passed", "control_rejected", "slack"]
    assert results.result.nunique() == len(results) == 22
    unexpected = results[~(results.passed & results.control_rejected)].result.tolist()
    swept = ["Transfer, Theorem 3.1", "Transfer, Theorem 3.2", "Transfer, Remark 3.1"]
    assert unexpected == swept  # errors that never change must not satisfy these
    assert results[results.passed].slack.dropna().between(0.999, 20).all()
    described = ["result", "scope", "controls"]
    stored = pd.read_csv(RESULTS / "theory.csv")
    assert stored[described].equals(results[described]), "run `make theory`"


@pytest.mark.parametrize(
    "module, name, factor, check",
    [
        (chi, "score_bound", 0.6, lipschitz.check_corollary_2_2),
        (chi, "remainder_bound", 1 / 8, remainder.check_theorem_2_1),
        (chi, "gaussian_remainder_bound", 1 / 6, remainder.check_theorem_2_3),
        (chi, "gaussian_maximum_bound", 0.8, remainder.check_lemma_4_2),
        (population, "smoothing_bias_bound", 0.95, population.check_lemma_a_3),
        (population, "pooling_bias_bound", 0.3, population.check_lemma_a_1),
        (curvature, "curvature_floor", 20, curvature.check_proposition_3_2),
        (guarantee, "error_bound", 0.03, bridge.check_bridge),
    ],
)
def test_a_wrong_formula_fails_its_check(monkeypatch, module, name, factor, check):
    right = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **kwargs: factor * right(*args, **kwargs))
    assert not check().summary()["passed"]


def passes(evidence):
    return Check("", evidence).summary()["passed"]


# benchmarks/theory.py breaks more, and runs whole checks. Here one sweep must be enough.
def test_algorithm_1_without_debiasing_fails_theorem_3_1(monkeypatch):
    monkeypatch.setattr(algorithms, "oracle_trans_sqr", algorithms.pooled)
    assert not passes(rates.l1_by_one_entry(np.random.default_rng(0)))


def test_a_correction_of_the_wrong_sign_fails_theorem_3_2(monkeypatch):
    right = algorithms.keep_largest
    monkeypatch.setattr(algorithms, "keep_largest", lambda *args: -right(*args))
    assert not passes(rates.l0_by_target_rows(np.random.default_rng(0)))


@pytest.mark.parametrize(
    "check, count_entries", [(rates.check_theorem_3_1, False), (rates.check_theorem_3_2, True)]
)
def test_every_sweep_is_wide_and_within_its_theorem(monkeypatch, check, count_entries):
    seen = []

    def record(sweep, rng, methods):
        seen.extend((sizes, sweep.shape(sizes)) for sizes in sweep.path)
        return constant_errors(sweep, rng, methods)

    monkeypatch.setattr(sweeps.Sweep, "errors", record)
    check()
    assert len(seen) == 24
    for (n0, n_source, _, s, p), contrast in seen:
        assert p > n0 >= s**2 * log(p) and n_source >= 3 * n0
        if count_entries:
            assert np.count_nonzero(contrast) <= s
        else:
            assert contrast.sum() <= s * sqrt(log(p) / n0) + 1e-12


@pytest.mark.parametrize("count", [3, 7])
def test_the_mismatch_constant_is_that_of_the_exact_covariances(count):
    others = np.array(list(product([-1, 1], repeat=count)))
    X = np.c_[np.sign(others.sum(axis=1)), others]
    exact = np.linalg.norm(X.T @ X / len(X), 1)  # the pooled covariance is the identity
    assert remarks.mismatch_constant(count) == pytest.approx(exact)


@pytest.mark.parametrize(
    "draws, level, allowed", [(200, 0.05, 21), (1000, 0.05, 73), (9, 0, 0)]
)
@pytest.mark.parametrize("lower", [False, True])
def test_the_tail_rule_allows_the_binomial_quantile(draws, level, allowed, lower):
    for misses in (allowed, allowed + 1):
        observed = np.where((np.arange(draws) < misses) == lower, 0.5, 2.0)
        assert Bound("", "", [1], observed, 1.0, level, lower).holds() == (misses == allowed)


def test_the_rate_rule_rejects_a_slope_or_a_jump():
    n = np.array([1, 4, 16, 64])
    for observed, holds in [(n**0.09, True), (n**0.11, False), ([1, 1, 0.3, 0.7], False)]:
        assert Rate("", "", n, observed, np.ones(4)).holds() == holds


def test_a_rate_adds_nothing_to_the_slack():
    n = np.array([1, 4, 16, 64])
    rate = Rate("", "", n, n, n)
    bounds = [Bound("", "", [1], [1.0], bound) for bound in (27.0, 74.0)]
    summary = Check("", [rate, *bounds]).summary()
    assert (summary["slack"], summary["largest_slack"]) == (27, 74)
    assert np.isnan(Check("", [rate]).summary()["slack"])


def test_a_check_needs_a_control_and_review_refuses_a_survivor():
    claim = Bound("", "", [1], [1.0], 2.0)
    assert not Check("", [claim]).summary()["control_rejected"]
    with pytest.raises(AssertionError, match="Lemma"):
        review(Check("Lemma", [claim, claim._replace(flaw="none at all")]))


SHAPE = Geometry(n_rows=100, n_columns=5, column_norm=8.0, diameter=2.0, entry=0.5)


@pytest.mark.parametrize(
    "order, a, b, c, tail",
    [(0, 64, 10, 8, log(20)), (1, 32, 4, 4, log(100)), (2, 32, 4 / 3, 4 / 3, log(500))],
)
def test_worked_remainder_bounds(order, a, b, c, tail):
    case = Smoothness(1.0, 0.5, order), SHAPE, 0.05
    general = a * sqrt(2 * log(10)) + b * sqrt(2 * tail) + c * tail
    assert chi.remainder_bound(*case) == pytest.approx(general)
    assert chi.gaussian_remainder_bound(*case) == pytest.approx(
        a * sqrt(log(10)) + b * sqrt(2 * tail)
    )


SIZES = rates.Sizes(100, 300, contrast=9, sparsity=4, n_columns=np.e**4)  # a = 0.04, b = 0.01
WORKED = {
    "Lemma 4.1": (chi.taylor_constants(Smoothness(1, 6, 2), 9), (1, 3)),
    "Lemma 4.2": (chi.gaussian_maximum_bound(1000), 5.51395),
    "linear term": (chi.score_bound(0.75, SHAPE, 0.05), 24.41435),
    "Corollary 2.2": (chi.lipschitz_bound(Smoothness(1, 0.5), SHAPE, 0.1), 131.78340),
    "Corollary 2.4": (chi.gaussian_lipschitz_bound(Smoothness(1, 0.5), SHAPE, 0.1), 84.97592),
    "Chi's penalty": (guarantee.theorem_alpha(30, SHAPE, cone=2), 0.45),
    "Chi's bound": (
        guarantee.error_bound(guarantee.Constants(10, 0.2), SHAPE, 0.5, sparsity=4, cone=2),
        8 * sqrt(6),
    ),
    "bridge": (smoothness.quantile_smoothness(0.1, 0.5, order=2), (0.797885, 0.967883, 2)),
    "bridge, order 1": (smoothness.quantile_smoothness(0.1, 0.5, "logistic"), (0.9, 0.5, 1)),
    "Lemma A.2, V": (score.slope_variance(0.25, 0.5, 0.4, kernel_variance=2), 0.4375),
    "Lemma A.2": (
        score.gradient_noise_bound(
            100, 5, 0.25, variance=0.5, spread=2, entry=4, significance=0.1
        ),
        0.2 * sqrt(log(100)) + 0.03 * log(100),
    ),
    "Lemma A.3": (population.smoothing_bias_bound(0.2, 0.3, kernel_variance=2), 0.012),
    "Lemma A.4": (
        score.gradient_change_bound(100, 5, 0.5, 2.0, radius=0.1, l1_radius=0.3),
        0.06 * sqrt(log(5)) + 0.02 * sqrt(log(100)) + log(100) / 100 + 0.2,
    ),
    "Remark 3.1": (rates.target_only_rates(SIZES), (0.4, 0.8)),
    "Theorem 3.1": (
        rates.l1_transfer_rates(SIZES),
        (0.2**0.5 * 3 + 0.08**0.5, 0.4 + 6 * 0.1**0.5 + 9),
    ),
    "Theorem 3.2": (rates.l0_transfer_rates(SIZES), (1.4, 2.8)),
    "Theorem 3.2, sharper": (rates.sharper_l0_rates(SIZES), (0.8, 2.2)),
    "tolerance": (curvature.tolerance_rate(50, 200, 0.08), sqrt(log(10))),
    "Proposition 3.1": (curvature.curvature_floor("3.1", 0.4), 0.00967883),
    "Proposition 3.2": (curvature.curvature_floor("3.2", 0.4, "triangular"), 0.004),
    "Proposition 3.3": (curvature.curvature_floor("3.3", 0.4, "epanechnikov"), 0.005625),
}


@pytest.mark.parametrize("name", WORKED)
def test_worked_values(name):
    assert WORKED[name][0] == pytest.approx(WORKED[name][1], rel=1e-5)


def test_the_estimate_is_exact_for_a_linear_loss():
    rng = np.random.default_rng(0)
    X, Y = 3 * rng.random((30, 4)), rng.normal(size=(50, 30))
    exact = np.abs((Y - Y.mean(axis=0)) @ X).max(axis=1) * sqrt(50 / 49) / X.max()
    loss = least_squares(LINKS["identity"])
    assert_allclose(
        lipschitz.estimate_lipschitz(loss, X, Y, [0.2, 0, 0, 0], 1), exact, rtol=1e-6
    )
    for responses, radius, cause in [(Y[0], 1, "responses"), (Y, 0.1, "radius")]:
        with pytest.raises(ValueError, match=cause):
            lipschitz.estimate_lipschitz(loss, X, responses, [0.2, 0, 0, 0], radius)


def test_the_closed_form_population_matches_simulation():
    rng, covariance = np.random.default_rng(0), np.array([[1, 0.5], [0.5, 2]])
    domain, coef = (
        Population(1.0, np.array([1.0, 0, 1]), covariance, 0.3),
        np.array([0.5, 0.4, 0.7]),
    )
    X = np.c_[np.ones(200_000), rng.multivariate_normal([0, 0], covariance, 200_000)]
    residuals = X @ (domain.coef - coef) + rng.normal(-special.ndtri(0.3), size=len(X))
    gradient, hessian = domain.derivatives(coef, 0.5)
    assert_allclose(
        gradient, -reference_slope(residuals, 0.3, 0.5, "gaussian") @ X / len(X), atol=5e-3
    )
    numeric = optimize.approx_fprime(coef, lambda c: domain.derivatives(c, 0.5)[0])
    assert_allclose(hessian, numeric, atol=1e-6)


@given(quantiles, bandwidths, st.sampled_from(KERNELS), st.floats(-5, 5), st.floats(-5, 5))
def test_lemma_4_1_for_the_smoothed_loss(tau, h, kernel, u, t):
    rise = reference_loss(u + t, tau, h, kernel) - reference_loss(u, tau, h, kernel)
    for m, left in enumerate([rise, rise - t * reference_slope(u, tau, h, kernel)]):
        size, _ = chi.taylor_constants(
            smoothness.quantile_smoothness(tau, h, kernel, m), abs(t)
        )
        assert abs(left) <= size * abs(t) ** m + 1e-12


@given(st.floats(0.01, 8), st.floats(-1, 1), st.floats(-1, 1))
def test_example_3_1(index_bound, t, s):
    t, s = index_bound * np.array([[t], [s]])
    for loss, constants in [
        (LOGISTIC, guarantee.logistic_constants),
        (POISSON, guarantee.poisson_constants),
    ]:
        divergence = loss.value(s, loss.prediction(t)) - loss.value(t, loss.prediction(t))
        assert divergence >= constants(SHAPE, index_bound, 0.05).growth * (t - s) ** 2 - 1e-10


@given(seeds, st.integers(3, 300), st.integers(1, 3), st.floats(0, 4))
def test_no_direction_of_the_cone_beats_the_certificate(seed, n, sparsity, cone):
    X = np.random.default_rng(seed).normal(size=(n, 6))
    value, v = searched_eigenvalue(X, sparsity, cone, n_starts=1)
    sizes = np.sort(np.abs(v))
    tail, head = sizes[:-sparsity], sizes[-sparsity:]
    assert tail.sum() <= cone * head.sum() + 1e-9
    assert value == pytest.approx(np.linalg.norm(X @ v) / sqrt(n) / np.linalg.norm(head))
    assert certified_eigenvalue(X, sparsity, cone, covariance=np.eye(6)) <= value + 1e-9


@given(seeds, bandwidths, st.floats(0.01, 1))
def test_no_step_beats_the_certified_curvature(seed, h, radius):
    rng = np.random.default_rng(seed)
    X, residuals, step = rng.normal(size=(60, 2)), rng.standard_t(2, 60), rng.normal(size=2)
    step *= radius / np.linalg.norm(step)
    floor = curvature.certified_curvature(X, residuals, h, radius)
    assert floor <= curvature.curvature_along(X, residuals, h, step) + 1e-9


@given(seeds, quantiles, bandwidths)
def test_lemmas_a_1_and_a_3(seed, tau, h):
    rng = np.random.default_rng(seed)
    roots, shares = rng.normal(size=(3, 2, 4)) / 2, rng.dirichlet(np.ones(3))
    domains = [
        Population(a, rng.normal(size=3) / 3, r @ r.T, tau) for a, r in zip(shares, roots)
    ]
    omega = population.pooled_minimiser(domains)
    assert np.abs(omega - domains[0].coef).sum() <= population.pooling_bias_bound(domains)
    gradient = sum(d.share * d.derivatives(omega, h)[0] for d in domains)
    covariance = sum(d.share * d.covariance for d in domains)
    bias = sqrt(gradient[0] ** 2 + gradient[1:] @ np.linalg.solve(covariance, gradient[1:]))
    assert bias <= population.smoothing_bias_bound(h, density_slope=0.241971)
