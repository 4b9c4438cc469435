import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from transqr import SmoothedQuantileRegressor, TransferQuantileRegressor, coefficient_table
from transqr.datasets import make_transfer_regression
from transqr.inference.coefficients import holm
from transqr.validation import FewTailRowsWarning

SLOPES = ["coef", "estimate", "std_err", "lower", "upper"]


def base(n=100, p=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, 2 * X[:, 0] - X[:, min(1, p - 1)] + rng.standard_t(2, n)


def table_of(X, y, weights=None, **options):
    model = SmoothedQuantileRegressor(**options).fit(X, y, sample_weight=weights)
    table = coefficient_table(model, X, y, sample_weight=weights)
    explained = np.isfinite(table.drop(columns="note")).all(axis=1) == (table.note == "")
    assert explained.all() and (table.lower < table.upper).all()
    assert table.p_value.between(0, table.p_adjusted).all()
    return table


def assert_same(table, other, unit=1.0):
    gaps = (table[SLOPES].div(unit, axis=0).to_numpy() - other[SLOPES].to_numpy()).T
    assert np.abs(gaps / other.std_err.to_numpy()).max() < 0.01
    assert_allclose(table.p_value, other.p_value, rtol=0.02)


@pytest.fixture(scope="module")
def transfer():
    data = make_transfer_regression("hostile", n_sources=2, n_target=80, n_features=100)
    X = pd.DataFrame(data.X).add_prefix("x")
    return (
        TransferQuantileRegressor(target=0).fit(X, data.y, data.domain),
        X,
        data.y,
        data.domain,
    )


def test_many_rows_give_the_classical_sandwich():
    rng, n, level = np.random.default_rng(0), 40_000, 0.75
    X = np.column_stack([rng.uniform(0, 2, n), rng.normal(size=n)])
    X[:, 1] += X[:, 0] ** 2
    spread, z = 0.2 + X[:, 0], stats.norm.ppf(level)
    table = table_of(X, X[:, 1] + spread * rng.normal(size=n), quantile=level, alpha=0.02)
    D = np.column_stack([X, np.ones(n)])
    bread = np.linalg.inv(D.T * (stats.norm.pdf(z) / spread) @ D)
    errors = np.sqrt(level * (1 - level) * np.diag(bread @ D.T @ D @ bread))[:2]
    assert_allclose(table.std_err, errors, rtol=0.12)  # smoothing saves a few per cent
    assert (np.abs(table.estimate - [z, 1]) < 3 * errors).all()
    assert abs(table.coef[1] - 1) > 3 * errors[1]  # so there was a bias to remove


@pytest.mark.parametrize("alpha", [1e-3, 0.08, 5.0])
def test_intervals_cover_however_the_model_was_tuned(alpha):
    covered = []
    for seed in range(15):
        data = make_transfer_regression(
            n_sources=0, n_target=100, n_features=120, random_state=seed
        )
        table = table_of(data.X, data.y, alpha=alpha, bandwidth=0.5, tol=1e-2)
        covered.append((table.lower <= data.coef) & (data.coef <= table.upper))
    assert np.mean(covered, axis=0)[:5].mean() > 0.85
    assert 0.93 < np.mean(covered, axis=0)[5:].mean() < 0.995


def test_a_slope_that_only_the_sources_have_is_not_found():
    rng = np.random.default_rng(0)
    X, domain = rng.normal(size=(2100, 40)), np.arange(2100) >= 100
    y = np.where(domain, 2 * X[:, 1], 2 * X[:, 0]) + rng.normal(size=2100)
    model = TransferQuantileRegressor(target=False, method="pooled", sources="all")
    table = coefficient_table(model.fit(X, y, domain), X, y, domain)
    assert table.coef[1] > 1.5 and table.coef[0] < 0.5
    assert table.query("p_adjusted < 0.05").index.tolist() == [0]
    assert_allclose(table.estimate[:2], [2, 0], atol=0.4)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.99])
def test_p_values_agree_with_the_intervals(transfer, confidence):
    table = coefficient_table(*transfer, confidence=confidence)
    assert ((table.p_value < 1 - confidence) == (table.lower * table.upper > 0)).all()
    assert table.estimate.between(table.lower, table.upper).all()
    assert table.std_err.equals(coefficient_table(*transfer).std_err)


def test_holm_by_hand():
    p_values = np.array([0.04, 0.01, 0.03, 0.6])
    assert_allclose(holm(p_values, 4), [0.09, 0.04, 0.09, 0.6])
    assert_allclose(holm(p_values, 10), [0.32, 0.1, 0.27, 1])


def test_features_pick_rows_by_name_or_position(transfer):
    whole = coefficient_table(*transfer)
    assert list(whole) == [*SLOPES, "p_value", "p_adjusted", "note"]
    assert_allclose(whole.coef, transfer[0].coef_)
    part = coefficient_table(*transfer, features=["x7", 0, -1, "x7"])
    assert part.index.tolist() == ["x7", "x0", "x99", "x7"]
    assert_same(part, whole.loc[part.index])
    assert (part.p_adjusted >= whole.p_adjusted[part.index] * (1 - 1e-9)).all()
    assert coefficient_table(*transfer, features="x3").index.tolist() == ["x3"]


def test_only_the_targets_rows_are_tested(transfer):
    model, X, y, domain = transfer
    own, whole = domain == 0, coefficient_table(*transfer)
    assert_same(coefficient_table(model, X, np.where(own, y, 99), domain), whole)
    assert_same(coefficient_table(model, X[own], y[own]), whole)


@pytest.mark.parametrize("levels", [[0.5], [0.7, 0.3]])
@pytest.mark.parametrize("estimator", [SmoothedQuantileRegressor, TransferQuantileRegressor])
def test_several_quantiles(estimator, levels):
    X, y = base(p=30)
    table = coefficient_table(estimator(levels).fit(X, y), X, y, features=[1, 0])
    assert table.index.tolist() == [(level, j) for level in levels for j in (1, 0)]
    one = coefficient_table(estimator(levels[0]).fit(X, y), X, y, features=[1, 0])
    assert_same(table.loc[levels[0]], one)


@pytest.mark.parametrize("p", [5, 150])
@pytest.mark.parametrize(
    ("scale", "shift", "column", "origin"),
    [(1e-9, 0, 1, 0), (1e9, 0, 1, 0), (1, 1e9, 1, 0), (1, 0, 1e-12, 0), (1, 0, 1, 1e6)],
)
def test_units(p, scale, shift, column, origin):
    X, y = base(p=p)
    units = np.where(np.arange(p) == 0, column, 1)
    table = table_of(X * units + origin, scale * y + shift)
    assert_same(table, table_of(X, y), scale / units)


@pytest.mark.parametrize("p", [9, 150])
def test_columns_that_the_target_cannot_identify_say_why(p):
    X, y = base(p=p)
    X[:, 2], X[:, 4], X[:, 5:8] = 7.0, 3 * X[:, 3], np.eye(3)[np.arange(100) % 3]
    table = table_of(X, y)
    assert table.note[2] == "constant in the target"
    partners = table.note[3:8].str.removeprefix("collinear in the target with ")
    assert partners.tolist() == ["4", "3", "6, 7", "5, 7", "5, 6"]
    assert (table.p_value[2:8] == 1).all() and (table.p_adjusted[:2] < 0.05).all()


def test_a_column_that_varies_only_in_the_sources():
    X, y = base(n=300)
    X[:100, 0], domain = 1.0, np.arange(300) // 100
    model = TransferQuantileRegressor(target=0, method="pooled", sources="all").fit(
        X, y, domain
    )
    row = coefficient_table(model, X, y, domain).loc[0]
    assert row.coef > 1 and row.note == "constant in the target" and row.upper == np.inf


@pytest.mark.parametrize("p", [5, 150])
@pytest.mark.parametrize("rows", [1, 2])
def test_a_rare_indicator_proves_nothing(p, rows):
    X, y = base(p=p)
    X[:, 4] = np.arange(100) < rows
    row = table_of(X, y + 30 * X[:, 4]).loc[4]
    assert row.p_adjusted > 0.05 and row.upper - row.lower > 5


def test_nearly_equal_columns_get_wide_intervals():
    X, y = base(p=150)
    X[:, 2] = X[:, 0] + 0.045 * X[:, 2]
    table = table_of(X, y)
    assert table.std_err[[0, 2]].min() > 10 * table.std_err[1]


def test_degenerate_responses():
    X, y = base()
    for tied in (np.full(100, 3.0), np.where(np.arange(100) % 5, 0, np.abs(y))):
        table = table_of(X, tied)
        assert_allclose(table.estimate, 0, atol=1e-6)
        assert (table.lower < 0).all() and (table.upper > 0).all()
    for usable in (np.round(y), np.minimum(y, np.quantile(y, 0.8))):
        assert table_of(X, usable).query("p_adjusted < 0.05").index.tolist() == [0, 1]


@pytest.mark.parametrize(("n", "p"), [(100, 1), (12, 1), (8, 30)])
def test_small_shapes(n, p):
    assert table_of(*base(n, p)).shape == (p, 8)


@pytest.mark.parametrize(("n", "level"), [(2, 0.5), (5, 0.5), (100, 0.01), (100, 0.99)])
def test_a_tail_without_rows_says_so(n, level):
    with pytest.warns(FewTailRowsWarning):
        table = table_of(*base(n), quantile=level, alpha=0.05)
    assert (table.note == "fewer than 3 target rows beyond the quantile").all()


def test_a_tail_with_fewer_rows_than_columns_is_not_overfitted():
    tables = [table_of(*base(400, 30, seed), quantile=0.97, alpha=0.02) for seed in range(10)]
    assert np.mean([table.p_value[2:] < 0.05 for table in tables]) < 0.08


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 0, "alpha": 0.05},
        {"fit_intercept": False},
        {"standardize": False, "penalty": "scad", "kernel": "uniform"},
        {"penalty_factor": np.arange(60) % 20},
    ],
)
def test_options_of_the_model(options):
    table = table_of(*base(p=60), **options)
    assert table.query("p_adjusted < 0.05").index.tolist() == [0, 1]


@pytest.mark.parametrize("p", [5, 60])
def test_a_column_of_ones_can_stand_in_for_the_intercept(p):
    X, y = base(p=p)
    X[:, 4] = 1.0
    table = table_of(X, y + 5, fit_intercept=False)
    assert_allclose(table.estimate[[0, 1, 4]], [2, -1, 5], atol=0.5)


def test_weights():
    (X, y), weights = base(p=30), np.arange(100) % 4.0
    table, kept = table_of(X, y, weights), weights > 0
    assert_same(table_of(X, y, 1000 * weights), table)
    assert_same(table_of(X[kept], y[kept], weights[kept]), table)
    assert table.std_err.mean() > 1.1 * table_of(X, y).std_err.mean()


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sparse.csr_array,
        pl.DataFrame,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(int),
        lambda X: pd.DataFrame(X).astype("Int64"),
    ],
)
def test_containers(convert):
    X, y = base(p=30)
    X = np.round(3 * X)
    X.flags.writeable = y.flags.writeable = False
    assert_same(table_of(convert(X), y), table_of(X, y))


def test_bad_input_is_refused_by_name(transfer):
    model, X, y, domain = transfer
    plain = SmoothedQuantileRegressor(alpha=0.1).fit(X, y)
    for message, arguments, options in [
        ("confidence", transfer, {"confidence": 95}),
        ("nearest names are .*'x3'", transfer, {"features": ["X3"]}),
        ("positions below 100", transfer, {"features": [100]}),
        ("features", transfer, {"features": [True, False]}),
        ("features", transfer, {"features": []}),
        ("sample_weight", transfer, {"sample_weight": -np.ones(y.size)}),
        ("same order", (model, X.iloc[:, ::-1], y, domain), {}),
        ("'x5'", (model, X.assign(x5=np.nan), y, domain), {}),
        ("another index", (model, X, pd.Series(y)[::-1], domain), {}),
        ("Pass sample_domain", (model, X, y), {}),
        ("nearest", (model, X, y, domain + 1), {}),
        ("leave out sample_domain", (plain, X, y, domain), {}),
        ("last step", (make_pipeline(plain), X, y), {}),
    ]:
        with pytest.raises(ValueError, match=message):
            coefficient_table(*arguments, **options)
    with pytest.raises(NotFittedError):
        coefficient_table(SmoothedQuantileRegressor(), X, y)
