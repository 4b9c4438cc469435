"""A few bad cells of X erase no slope, and extreme cells that are real stay."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import mean_pinball_loss

from transqr import (
    ConformalIntervalRegressor,
    HierarchicalQuantileRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    coefficient_table,
    compare_transfer,
)

DOMAIN = np.repeat(range(4), [100, 200, 200, 200])
OWN, SOURCE = DOMAIN == 0, DOMAIN == 1
COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "binary": lambda rng, n: 1.0 * (rng.random(n) < 0.3),
    "skewed": lambda rng, n: rng.lognormal(size=n),
}
FAULTS = {
    "a code in a source": lambda x: np.where(np.isin(np.arange(700), [150, 160]), -9999, x),
    "a code in a third of a source": lambda x: np.where(
        SOURCE & (np.arange(700) % 3 == 0), 999, x
    ),
    "a code in most of a source": lambda x: np.where(SOURCE & (np.arange(700) % 9 > 0), 999, x),
    "a fill value in the target": lambda x: np.where(np.arange(700) == 3, 1e30, x),
    "one cell in the target": lambda x: np.where(np.arange(700) == 3, 999, x),
    "a shifted source": lambda x: x + 1e6 * SOURCE,
    "a source in smaller units": lambda x: np.where(SOURCE, 1000 * x, x),
    "a source in larger units": lambda x: np.where(SOURCE, x / 1000, x),
}


def draw(column="normal", seed=1000):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(700, 12)) + 0.5 * rng.normal(size=(700, 1))
    X[:, 0] = COLUMNS[column](rng, 700)
    return X, X[:, :4].sum(axis=1) + 0.5 * rng.normal(size=700)


def spoilt(X, fault):
    return np.column_stack([FAULTS[fault](X[:, 0]), X[:, 1:]])


@pytest.mark.parametrize("method", ["auto", "l1", "l0", "pooled"])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("column", COLUMNS)
def test_the_slope_survives(column, fault, method):
    X, y = draw(column)
    model = TransferQuantileRegressor(target=0, method=method).fit(spoilt(X, fault), y, DOMAIN)
    assert model.coef_[0] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_one_sample_reports_its_cell_and_reads_the_code_as_missing(hold):
    X, y = draw()
    bad = spoilt(X, "one cell in the target")[OWN]
    model = SmoothedQuantileRegressor().fit(hold(bad), y[OWN])
    assert model.coef_[0] == pytest.approx(1, abs=0.15)
    assert {column: rows.tolist() for column, rows in model.miscoded_.items()} == {0: [3]}
    line = bad @ model.coef_ + model.intercept_
    line[3] -= model.coef_[0] * (999 - np.median(np.delete(bad[:, 0], 3)))
    np.testing.assert_allclose(model.predict(hold(bad)), line, atol=1e-9)


def test_codes_scattered_over_a_wide_table():
    rng = np.random.default_rng(1000)
    X = rng.normal(size=(2200, 300))
    y = X[:, :5].sum(axis=1) + rng.normal(size=2200)
    bad = np.where(rng.random(X.shape) < 0.02, -99, X)
    clean, coded = (
        mean_pinball_loss(
            y[200:], SmoothedQuantileRegressor().fit(Z[:200], y[:200]).predict(Z[200:])
        )
        for Z in (X, bad)
    )
    assert coded < 1.15 * clean


@pytest.mark.parametrize("seed", range(1000, 1005))
def test_extreme_cells_that_y_follows_are_kept(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.standard_cauchy((300, 2)), rng.lognormal(0, 2, (300, 2))])
    X[:2, 0] = 1e4
    model = SmoothedQuantileRegressor().fit(X, X.sum(axis=1) + rng.normal(size=300))
    assert model.miscoded_ == {}


def test_a_given_alpha_uses_x_as_it_is():
    X, y = draw()
    model = SmoothedQuantileRegressor(alpha=0.02).fit(spoilt(X, "one cell in the target"), y)
    assert model.miscoded_ == {} and abs(model.coef_[0]) < 0.01


def test_evidence_and_intervals_survive_a_cell_in_the_target():
    X, y = draw()
    bad, model = spoilt(X, "one cell in the target"), TransferQuantileRegressor(target=0)
    clean, coded = (
        coefficient_table(model.fit(Z, y, DOMAIN), Z, y, DOMAIN, features=[0]) for Z in (X, bad)
    )
    np.testing.assert_allclose(coded[["lower", "upper"]], clean[["lower", "upper"]], atol=0.05)
    losses = compare_transfer(bad, y, DOMAIN, target=0, methods=["l1"])["held_out_loss"]
    assert losses["l1"] < 0.25 * losses["unconditional"]
    low, high = (
        ConformalIntervalRegressor(model).fit(bad, y, DOMAIN).predict_interval(bad[:5]).T
    )
    assert np.abs((low + high) / 2 - y[:5]).max() < 3


def test_one_wild_row_does_not_decide_detection():
    X, y = draw()
    y = np.where(SOURCE, y - 3 * X[:, 0], y)
    y[0] = 1e4
    assert TransferQuantileRegressor(target=0, method="l1").fit(X, y, DOMAIN).sources_ == [2, 3]


@pytest.mark.parametrize("fault", FAULTS)
def test_every_domain_of_a_hierarchical_model_is_still_predicted(fault):
    X, y = draw()
    bad = spoilt(X, fault)
    errors = HierarchicalQuantileRegressor().fit(bad, y, DOMAIN).predict(bad, DOMAIN) - y
    assert np.abs(errors[OWN]).mean() < 0.5 and np.abs(errors).max() < 6
