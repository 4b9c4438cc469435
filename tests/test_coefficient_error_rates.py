"""Seeded error rates of `coefficient_table` where rows, noise or columns are not simple."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from transqr import SmoothedQuantileRegressor, TransferQuantileRegressor, coefficient_table


def draws(count):
    return map(np.random.default_rng, range(1000, 1000 + count))


def table_of(X, y, quantile=0.5, **options):
    model = SmoothedQuantileRegressor(quantile, alpha=0.05).fit(X, y)
    return coefficient_table(model, X, y, **options)


def holds(table, truth):
    return ((table.lower <= truth) & (truth <= table.upper)).to_numpy()


def clustered(rng, sizes, p=2):
    """Even columns are constant within groups. Only column 1 has a slope."""
    groups = np.repeat(range(len(sizes)), sizes)
    X = rng.normal(size=(groups.size, p))
    X[:, ::2] = rng.normal(size=(len(sizes), p // 2))[groups]
    return X, X[:, 1] + rng.normal(size=len(sizes))[groups] + rng.normal(size=len(X)), groups


@pytest.mark.parametrize(
    ("sizes", "p", "widest"),
    [([15] * 30, 2, 1.2), ([30] * 8, 2, 5), ([150, 80] + [8] * 18, 2, 2), ([5] * 30, 200, 1.2)],
)
def test_clustered_rows(sizes, p, widest):
    tables = []
    for rng in draws(50):
        X, y, groups = clustered(rng, sizes, p)
        weights = rng.uniform(0.5, 1.5, y.size)
        tables.append(table_of(X, y, groups=groups, sample_weight=weights, features=[0, 1]))
    assert np.mean([holds(table, [0, 1]) for table in tables], axis=0).min() >= 0.88
    assert np.median([table.upper[0] - table.lower[0] for table in tables]) < widest


def test_repeating_rows_within_groups_adds_no_evidence():
    X, y, _ = clustered(np.random.default_rng(0), [1] * 400)
    rows = np.tile(range(400), 5)
    repeated = table_of(X[rows], y[rows], groups=rows)
    assert_allclose(repeated.std_err, table_of(X, y).std_err, rtol=0.2)


def test_one_group_proves_nothing():
    X, y, groups = clustered(np.random.default_rng(0), [20] * 20)
    X[:, 0] = groups == 0
    table = table_of(X, y + 3 * X[:, 0], groups=groups)
    assert table.note.tolist() == ["too few groups to bound the slope", ""]
    assert table.p_value[0] > 0.5
    assert (table_of(X, y, groups=0 * groups).p_value == 1).all()


def test_the_models_groups_cannot_be_ignored():
    X, y, groups = clustered(np.random.default_rng(0), [10] * 30)
    domain, labels = np.arange(300) % 2, np.char.add("person ", groups.astype(str))
    model = TransferQuantileRegressor(target=1).fit(X, y, domain, groups=labels)
    with pytest.raises(ValueError, match="fitted with groups"):
        coefficient_table(model, X, y, domain)
    table = coefficient_table(model, X, y, domain, groups=labels)
    alone = table_of(X[1::2], y[1::2], groups=groups[1::2])
    assert_allclose(table.std_err, alone.std_err, rtol=1e-3)


@pytest.mark.parametrize(
    ("quantile", "spread"),
    [
        (0.9, lambda X: 1 + 9 * X[:, 0]),
        (0.2, lambda X: 1 + 999 * X[:, 0]),
        (0.9, lambda X: np.exp(1.5 * X[:, 2])),
    ],
)
def test_a_column_that_changes_only_the_spread_has_no_slope(quantile, spread):
    covered = []
    for rng in draws(200):
        X = rng.normal(size=(400, 3))
        X[:, 0] = rng.random(400) < 0.9
        y = X[:, 1] + spread(X) * (rng.normal(size=400) - norm.ppf(quantile))
        covered.append(holds(table_of(X, y, quantile), [0, 1, 0]))
    assert np.mean(covered, axis=0).min() >= 0.86


@pytest.mark.parametrize(
    ("zeros", "slope", "widest"), [(0.35, 1, 0.5), (0.21, 1, 2), (0.19, 0, 2)]
)
def test_integer_scores(zeros, slope, widest):
    arm = np.repeat([0, 1], [300, 400])
    tables = []
    for rng in draws(15):
        y = (rng.random(700) > np.where(arm, 0.08, zeros)) * (1 + rng.poisson(1, 700))
        tables.append(table_of(arm[:, None], y, 0.2))
    assert all(holds(table, slope) for table in tables)
    assert np.median([table.upper - table.lower for table in tables]) < widest


def test_a_quantile_that_is_zero_in_every_row_has_no_slopes():
    for rng in draws(10):
        X = rng.normal(size=(600, 3))
        spends = rng.random(600) < 0.6 * norm.cdf(X[:, 0])
        assert holds(table_of(X, spends * rng.lognormal(4, 1, 600), 0.3), 0).all()


@pytest.mark.parametrize("factors", [1, 3])
def test_columns_that_share_factors(factors):
    covered = []
    for rng in draws(60):
        common = rng.normal(size=(100, factors))[:, np.arange(200) // 5 % factors]
        X = 2 * common + rng.normal(size=(100, 200))
        y = 0.25 * X[:, :5].sum(axis=1) + rng.normal(size=100)
        covered.append(holds(table_of(X, y, features=range(5)), 0.25))
    assert np.mean(covered) > 0.91


@pytest.mark.parametrize("borrowed", [0.2, 2.0])
def test_many_slopes_that_only_sources_have(borrowed):
    domain, mistakes = np.arange(600) >= 100, 0
    model = TransferQuantileRegressor(target=False, method="pooled", sources="all", alpha=0.01)
    for rng in draws(20):
        X = 0.6 * rng.normal(size=(600, 1)) + rng.normal(size=(600, 100))
        y = X[:, :3].sum(axis=1) + borrowed * domain * X[:, 3:63].sum(axis=1)
        y += rng.normal(size=600)
        table = coefficient_table(model.fit(X, y, domain), X, y, domain)
        assert table.p_value[:3].max() < 0.05
        mistakes += table.p_adjusted[3:].min() < 0.05
    assert mistakes <= 3
