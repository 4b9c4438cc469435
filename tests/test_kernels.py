import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import DENSITIES, density, reference_loss, reference_slope
from scipy.integrate import quad

from transqr.objective.kernels import KERNELS, check_loss, smoothed_loss

pytestmark = pytest.mark.parametrize("kernel", KERNELS)
quantiles = st.floats(0.001, 0.999)
bandwidths = st.floats(0.01, 10)
residuals = st.floats(-20, 20)


def integral(function, kernel, kink):
    edge = DENSITIES[kernel].support()[1]
    edge = min(edge, 45)
    knots = np.unique(np.clip([-edge, -5, 0, kink, 5, edge], -edge, edge))
    return sum(
        quad(lambda z: function(z) * density(kernel, z), knots[i], knots[i + 1], epsabs=1e-12)[
            0
        ]
        for i in range(len(knots) - 1)
        if knots[i + 1] - knots[i] > 1e-12
    )


@given(quantiles, bandwidths, residuals, residuals, st.floats(0, 1))
def test_loss_is_convex(kernel, quantile, h, a, b, share):
    left, right, between = smoothed_loss(
        [a, b, share * a + (1 - share) * b], quantile, h, kernel
    )
    assert between <= share * left + (1 - share) * right + 1e-11


@given(quantiles, bandwidths, residuals)
def test_derivatives_match_finite_differences(kernel, quantile, h, u):
    step = 1e-6 * h
    for order in (1, 2):
        down, up = smoothed_loss([u - step, u + step], quantile, h, kernel, order - 1)
        # Bracketed, since the uniform kernel's curvature jumps.
        exact = smoothed_loss([u - step, u, u + step], quantile, h, kernel, order)
        slack = 1e-6 * h ** (1 - order)
        assert exact.min() - slack <= (up - down) / (2 * step) <= exact.max() + slack


@given(quantiles, bandwidths, residuals)
def test_closed_form_matches_quadrature(kernel, quantile, h, u):
    expected = integral(lambda z: check_loss(u + h * z, quantile), kernel, -u / h)
    assert smoothed_loss(u, quantile, h, kernel) == pytest.approx(expected, abs=1e-9)


@given(quantiles, bandwidths, residuals)
def test_loss_and_slope_match_the_papers_formulas(kernel, quantile, h, u):
    for order, formula in enumerate([reference_loss, reference_slope]):
        expected = formula(np.array(u), quantile, h, kernel)
        assert smoothed_loss(u, quantile, h, kernel, order) == pytest.approx(
            expected, abs=1e-11
        )


@given(quantiles, bandwidths, residuals)
def test_gap_to_the_check_loss_is_bounded_and_tight(kernel, quantile, h, u):
    largest = h * integral(abs, kernel, 0) / 2
    gap, at_zero = smoothed_loss([u, 0], quantile, h, kernel) - check_loss([u, 0], quantile)
    assert -1e-13 <= gap <= largest + 1e-11
    assert at_zero == pytest.approx(largest)
