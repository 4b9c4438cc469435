"""The benchmark's judge must pass an optimum and catch anything else. Nothing is timed."""

import numpy as np
import pytest
from oracles import reference_loss
from scipy import integrate, optimize, special
from sklearn.linear_model import QuantileRegressor

from benchmarks.speed.optimality import KERNELS, group_objective, group_violation, violation
from benchmarks.speed.problems import Recipe, make_problem
from transqr import sqr_path


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_distribution_function_integrates_its_density(kernel):
    cdf, density = KERNELS[kernel]
    for u in (-3.0, -0.4, 0.7):
        assert cdf(u) == pytest.approx(
            0.5 + integrate.quad(density, 0, u, points=[-1])[0], abs=1e-8
        )


def test_the_path_starts_at_the_largest_useful_alpha():
    X, y, _, alphas, _, bandwidth, _ = make_problem(Recipe(50, 10, quantile=0.1))
    intercept = optimize.brentq(lambda b: special.ndtr((b - y) / bandwidth).mean() - 0.1, -9, 9)
    for share, expected in ((1, 0), (0.5, 1)):
        empty = np.array([[share * alphas[0], intercept, *np.zeros(10)]])
        found = violation(X, y, empty, 0.1, bandwidth, "gaussian")
        assert found == pytest.approx(expected, abs=1e-9)


def test_the_judge_tells_the_linear_programmes_optimum_from_a_near_miss():
    X, y, _, _, alpha, *_ = make_problem(Recipe(50, 10))
    model = QuantileRegressor(alpha=alpha).fit(X, y)
    fits = np.array([[alpha, model.intercept_, *model.coef_]])
    assert violation(X, y, fits, 0.5, 0.0, "gaussian") < 1e-9
    fits[:, 2:] *= 0.99
    assert violation(X, y, fits, 0.5, 0.0, "gaussian") > 0.01


@pytest.mark.parametrize("penalty", ["group", "sparse_group"])
def test_the_judge_tells_a_group_optimum_from_a_near_miss(penalty):
    X, y, _, alphas, _, h, groups = make_problem(Recipe(80, 20, penalty=penalty, group_size=4))
    options = {"penalty": penalty, "feature_groups": groups, "tol": 1e-8}
    path = sqr_path(X, y, alphas=alphas[::7], bandwidth=h, **options)
    fits = np.column_stack([path.alphas, path.intercepts, path.coefs])
    terms = 0.5, h, groups, penalty
    assert group_violation(X, y, fits, *terms) < 1e-7
    empty = reference_loss(y - path.intercepts[0], 0.5, h, "gaussian").mean()
    assert group_objective(X, y, fits[:1], *terms) == pytest.approx(empty)
    for factor in (0, 0.95, 1.05):
        missed = fits * np.r_[1, 1, np.full(20, factor)]
        assert group_violation(X, y, missed, *terms) > 0.01
        assert group_objective(X, y, missed, *terms) > group_objective(X, y, fits, *terms)
