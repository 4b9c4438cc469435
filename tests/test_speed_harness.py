"""The benchmark's judge must pass an optimum and catch anything else. Nothing is timed."""

import numpy as np
import pytest
from scipy import integrate, optimize, special
from sklearn.linear_model import QuantileRegressor

from benchmarks.speed.optimality import KERNELS, violation
from benchmarks.speed.problems import Recipe, make_problem


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_distribution_function_integrates_its_density(kernel):
    cdf, density = KERNELS[kernel]
    for u in (-3.0, -0.4, 0.7):
        assert cdf(u) == pytest.approx(
            0.5 + integrate.quad(density, 0, u, points=[-1])[0], abs=1e-8
        )


def test_the_path_starts_at_the_largest_useful_alpha():
    X, y, _, alphas, _, bandwidth = make_problem(Recipe(50, 10, quantile=0.1))
    intercept = optimize.brentq(lambda b: special.ndtr((b - y) / bandwidth).mean() - 0.1, -9, 9)
    for share, expected in ((1, 0), (0.5, 1)):
        empty = np.array([[share * alphas[0], intercept, *np.zeros(10)]])
        found = violation(X, y, empty, 0.1, bandwidth, "gaussian")
        assert found == pytest.approx(expected, abs=1e-9)


def test_the_judge_tells_the_linear_programmes_optimum_from_a_near_miss():
    X, y, _, _, alpha, _ = make_problem(Recipe(50, 10))
    model = QuantileRegressor(alpha=alpha).fit(X, y)
    fits = np.array([[alpha, model.intercept_, *model.coef_]])
    assert violation(X, y, fits, 0.5, 0.0, "gaussian") < 1e-9
    fits[:, 2:] *= 0.99
    assert violation(X, y, fits, 0.5, 0.0, "gaussian") > 0.01
