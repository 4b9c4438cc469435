import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from mapie.regression import ConformalizedQuantileRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from transqr import (
    ConformalIntervalRegressor,
    SmoothedQuantileRegressor,
    TargetKFold,
    TransferQuantileRegressor,
)

# Six rows are too few for any band, and scikit-learn's checks fit so few.
pytestmark = pytest.mark.filterwarnings("error:Only about .* of ([7-9]|[0-9]{2,}) rows")


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    return X, 2 * X[:, 0] - X[:, 1] + rng.standard_t(2, n)


X, Y = draw(120)
DOMAIN = np.array(["b", "a", "c"] * 40)
OWN, NEW = DOMAIN == "a", draw(30, seed=1)[0]


def fitted(X=X, y=Y, domain=DOMAIN, coverage=0.9, options=None, **data):
    estimator = TransferQuantileRegressor(target="a", **options or {})
    return ConformalIntervalRegressor(estimator, coverage).fit(X, y, domain, **data)


@pytest.fixture(scope="module")
def model():
    return fitted()


@parametrize_with_checks(
    [
        ConformalIntervalRegressor(
            SmoothedQuantileRegressor(alpha=0.01, bandwidth=0.5), 0.5, cv=2
        )
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_intervals_are_those_of_cv_plus(model):
    lows, highs = [], []
    for x, y, fold in zip(X[OWN], Y[OWN], model.folds_):
        band = model.estimators_[fold].predict(np.vstack([x, NEW]))
        score = max(band[0, 0] - y, y - band[0, 1])
        lows.append(band[1:, 0] - score)
        highs.append(band[1:, 1] + score)
    lower = np.sort(lows, axis=0)[math.floor(0.1 * 41) - 1]
    upper = np.sort(highs, axis=0)[math.ceil(0.9 * 41) - 1]
    assert_allclose(model.predict_interval(NEW), np.column_stack([lower, upper]), atol=1e-7)
    assert_allclose(model.predict_interval(NEW[:1]), [[lower[0], upper[0]]], atol=1e-7)
    assert np.bincount(model.folds_).tolist() == [8] * 5


def test_a_held_out_y_never_reaches_the_fit_that_predicts_it(model):
    y = Y.copy()
    y[np.flatnonzero(OWN)[model.folds_ == 2]] += 50
    pairs = zip(model.estimators_, fitted(y=y).estimators_)
    same = [np.array_equal(a.predict(NEW), b.predict(NEW)) for a, b in pairs]
    assert same == [False, False, True, False, False]


def test_a_model_that_interpolates_still_covers():
    estimator, covered = SmoothedQuantileRegressor(alpha=1e-3, bandwidth=0.3, tol=0.01), []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(340, 40))
        y = X[:, 0] + rng.exponential(size=340)
        model = ConformalIntervalRegressor(estimator).fit(X[:40], y[:40])
        lower, upper = model.predict_interval(X[40:]).T
        covered.append(np.mean((lower <= y[40:]) & (y[40:] <= upper)))
    assert 0.87 < np.mean(covered) < 0.97


def test_coverage_is_the_targets_when_the_sources_are_quiet():
    (X, y), domain = draw(2200), np.where(np.arange(2200) < 1200, "a", "b")
    y[1200:] = 2 * X[1200:, 0] - X[1200:, 1] + 0.01 * y[1200:]
    options = {"method": "pooled", "sources": "all", "alpha": 0.01}
    model = fitted(X[1000:], y[1000:], domain[1000:], 0.8, options)
    lower, upper = model.predict_interval(X[:1000]).T
    assert np.mean((lower <= y[:1000]) & (y[:1000] <= upper)) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(
    ("scale", "shift", "column"), [(1e-9, 0, 1), (1e9, 0, 1), (1, 1e9, 1), (1, 0, 1e-12)]
)
def test_units(model, scale, shift, column):
    units = np.array([column, 1, 1, 1, 1])
    intervals = fitted(X * units, scale * Y + shift).predict_interval(NEW * units)
    assert_allclose((intervals - shift) / scale, model.predict_interval(NEW), atol=0.01)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_containers(model, convert):
    intervals = fitted(convert(X), list(Y), pd.Categorical(DOMAIN)).predict_interval(
        convert(NEW)
    )
    assert_allclose(intervals, model.predict_interval(NEW), atol=0.01)


def test_threads_change_nothing(model):
    threaded = fitted(options={"n_jobs": 2})
    assert_array_equal(threaded.predict_interval(NEW), model.predict_interval(NEW))


def test_constants():
    flat = fitted(y=np.full(120, 3.0)).predict_interval(NEW)
    assert (flat[:, 0] <= 3).all() and (flat[:, 1] >= 3).all()
    assert_allclose(flat, 3, atol=1e-5)
    lower, upper = fitted(np.where(OWN[:, None], 1.0, X)).predict_interval(np.ones((1, 5)))[0]
    assert 0.85 <= np.mean((lower <= Y[OWN]) & (Y[OWN] <= upper)) < 1


def test_weights():
    weights = np.arange(1, 121) % 4.0
    kept, intervals = weights > 0, fitted(sample_weight=1000 * weights).predict_interval(NEW)
    dropped = fitted(X[kept], Y[kept], DOMAIN[kept], sample_weight=weights[kept])
    assert_allclose(intervals, dropped.predict_interval(NEW), atol=1e-6)


def test_coverage_is_that_of_the_weighted_rows():
    rng, noisy = np.random.default_rng(0), np.arange(2000) % 2 == 0
    X, y = rng.normal(size=(2000, 1)), np.where(noisy, 10, 1) * rng.normal(size=2000)
    weights = np.where(noisy, 0.05, 1)
    model = ConformalIntervalRegressor(SmoothedQuantileRegressor(alpha=0.1))
    lower, upper = model.fit(X, y, sample_weight=weights).predict_interval(X).T
    assert np.average((lower <= y) & (y <= upper), weights=weights) == pytest.approx(
        0.9, abs=0.01
    )


def test_groups_share_a_fold():
    groups = np.arange(120) // 12
    folds = pd.Series(fitted(groups=groups).folds_).groupby(groups[OWN])
    assert (folds.nunique() == 1).all() and folds.first().nunique() == 5


def test_too_few_rows_are_refused_and_leave_the_model_whole():
    model = ConformalIntervalRegressor(SmoothedQuantileRegressor()).fit(X[:9], Y[:9])
    before = model.predict_interval(NEW)
    with pytest.raises(ValueError, match="at least 9"):
        model.fit(X[:8, :2], Y[:8])
    assert np.isfinite(before).all()
    assert_array_equal(model.predict_interval(NEW), before)


def test_bad_input_is_refused_by_name():
    plain, frame = SmoothedQuantileRegressor(alpha=0.1), pd.DataFrame(X, columns=list("abcde"))
    for message, model, arguments in [
        ("coverage", ConformalIntervalRegressor(plain, 90), (X, Y)),
        ("cv", ConformalIntervalRegressor(plain, cv=1), (X, Y)),
        ("exactly once", ConformalIntervalRegressor(plain, cv=TimeSeriesSplit()), (X, Y)),
        ("last step", ConformalIntervalRegressor(make_pipeline(plain)), (X, Y)),
        ("leave out sample_domain", ConformalIntervalRegressor(plain), (X, Y, DOMAIN)),
        ("'c'", ConformalIntervalRegressor(plain), (frame.assign(c=np.nan), Y)),
        ("another index", ConformalIntervalRegressor(plain), (frame, pd.Series(Y)[::-1])),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    with pytest.raises(ValueError, match="same order"):
        ConformalIntervalRegressor(plain).fit(frame, Y).predict_interval(frame.iloc[:, ::-1])


def test_labels_are_routed_through_a_pipeline():
    estimator = TransferQuantileRegressor(
        target="a", method="pooled", sources="all", alpha=0.02
    )
    pipeline = make_pipeline(StandardScaler(), ConformalIntervalRegressor(estimator))
    folds, named = TargetKFold(2, target="a"), "conformalintervalregressor__sample_domain"
    plain = cross_val_score(pipeline, X, Y, cv=folds, groups=DOMAIN, params={named: DOMAIN})
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(pipeline, X, Y, cv=folds, params={"sample_domain": DOMAIN})
    assert plain.min() > 0
    assert_array_equal(plain, routed)


def test_mapie_calibrates_prefit_models():
    (X, y), domain = draw(2500), np.where(np.arange(2500) < 2200, "a", "b")
    test, held, train = slice(2000), slice(2000, 2099), slice(2099, None)
    models = [
        TransferQuantileRegressor(level, target="a").fit(X[train], y[train], domain[train])
        for level in (0.05, 0.95, 0.5)
    ]
    mapie = ConformalizedQuantileRegressor(models, confidence_level=0.9, prefit=True)
    mapie.conformalize(X[held], y[held])
    lower, upper = mapie.predict_interval(X[test], symmetric_correction=True)[1][..., 0].T
    assert np.mean((lower <= y[test]) & (y[test] <= upper)) == pytest.approx(0.9, abs=0.06)
    scores = np.maximum(
        models[0].predict(X[held]) - y[held], y[held] - models[1].predict(X[held])
    )
    assert np.isclose(upper[0] - models[1].predict(X[:1])[0], np.sort(scores)[89:91]).any()
