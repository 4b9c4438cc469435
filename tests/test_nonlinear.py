"""Curves and interactions in the hierarchical model."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import config_context
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_hierarchical import AWKWARD, DOMAIN, NOISE, SIGNAL, X, covered, draw, exceptions

from transqr import ConformalIntervalRegressor, HierarchicalQuantileRegressor, coefficient_table

pytestmark = pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")
QUANTILES = [0.1, 0.5, 0.9]
NEW = np.random.default_rng(1001).normal(size=X.shape)
SHAPES = {
    "U": lambda X: X[:, 0] ** 2,
    "step": lambda X: 3.0 * (X[:, 1] > 0.3),
    "wave": lambda X: 2 * np.sin(2 * X[:, 2]),
    "product": lambda X: X[:, 3] * X[:, 4],
}
Y = SIGNAL + SHAPES["U"](X) + SHAPES["product"](X) + NOISE


def fit(*data, quantile=QUANTILES, nonlinear=True, **options):
    model = HierarchicalQuantileRegressor(quantile, nonlinear=nonlinear, handle_unknown="new")
    return model.fit(*data, **options)


def error(model, X, truth, domain=DOMAIN):
    return np.sqrt(np.mean((model.predict(X, domain)[:, 1] - truth) ** 2))


@pytest.fixture(scope="module")
def model():
    return fit(X, Y, DOMAIN)


@parametrize_with_checks(
    [HierarchicalQuantileRegressor(nonlinear=True)], expected_failed_checks=exceptions
)
def test_the_contract(estimator, check):
    check(estimator)


def test_the_option_is_a_flag():
    with pytest.raises(ValueError, match="nonlinear must be True or False"):
        fit(X, Y, nonlinear="no")


@pytest.mark.parametrize("noise", [0.05, 0.5])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_are_found(shape, noise):
    truth = SHAPES[shape]
    model = fit(X, truth(X) + noise * NOISE, DOMAIN)
    assert error(model, NEW, truth(NEW)) < 0.4 * truth(NEW).std()


def test_a_u_is_found_among_many_columns():
    X, _, noise, domain = draw(p=1000)
    model = fit(X, X[:, 700] ** 2 + noise, domain)
    assert error(model, X[::-1], X[::-1, 700] ** 2) < 0.4


def test_binary_columns_interact():
    X_, new = 1.0 * (X > 0), 1.0 * (NEW > 0)
    model = fit(X_, 3.0 * (X_[:, 0] != X_[:, 1]) + NOISE, DOMAIN)
    assert error(model, new, 3.0 * (new[:, 0] != new[:, 1])) < 0.3


@pytest.mark.parametrize("slopes", [[2, -1], [0, 0]])
def test_little_is_lost_where_nothing_bends(slopes):
    results = []
    for seed in range(1000, 1004):
        X, _, noise, domain = draw(seed, sizes=(100, 100, 100), p=200)
        new, _, new_noise, _ = draw(seed + 100, sizes=(100, 100, 100), p=200)
        truth = new[:, :2] @ slopes
        models = [fit(X, X[:, :2] @ slopes + noise, domain, nonlinear=n) for n in (True, False)]
        coverage = covered(models[0].predict(new, domain), truth + new_noise)
        results.append([*(error(each, new, truth, domain) for each in models), coverage])
    curved, straight, coverage = np.mean(results, axis=0)
    assert curved < straight + 0.07 and abs(coverage - 0.8) < 0.05


def test_the_spread_may_bend():
    X, signal, noise, domain = draw(sizes=(500,) * 4, p=3)
    bands = fit(X, signal + (0.5 + np.abs(X[:, 2])) * noise, domain).predict(X, domain)
    widths = (bands[:, 2] - bands[:, 0]) / (2 * stats.norm.ppf(0.9))
    assert np.abs(widths / (0.5 + np.abs(X[:, 2])) - 1).mean() < 0.15


def test_slopes_are_the_linear_models(model):
    linear = fit(X, Y, DOMAIN, nonlinear=False)
    assert np.array_equal(model.coef_, linear.coef_)
    assert model.domain_coef_[0].equals(linear.domain_coef_[0])
    tables = [coefficient_table(each, X, Y, DOMAIN, target=1) for each in (model, linear)]
    assert tables[0].equals(tables[1])
    assert "curves" in repr(model.summary()) and "curves" not in repr(linear.summary())
    assert (model.domain_report_[1].scale < 0.8 * linear.domain_report_[1].scale).all()


def test_a_refit_forgets_the_curves():
    model = fit(X, Y, DOMAIN).set_params(nonlinear=False).fit(X, Y, DOMAIN)
    expected = fit(X, Y, DOMAIN, nonlinear=False).predict(X, DOMAIN)
    assert np.array_equal(model.predict(X, DOMAIN), expected)


def test_far_beyond_the_data_it_is_a_line(model):
    far = np.outer([10, 20, 30], np.eye(5)[0])
    steps = np.diff(model.predict(far, [0, 0, 0])[:, 1]) / 10
    assert np.isclose(*steps) and 4 < steps[0] < 10  # 2 + 2 x at the data's edge is about 7


@pytest.mark.parametrize("discrete", [False, True])
def test_units_and_row_order_change_nothing(discrete):
    X_ = X.round() if discrete else X
    expected = fit(X_, Y, DOMAIN).predict(X_, DOMAIN)
    other = X_ * [-1e-9, 1e6, 1, -3, 1] + [0, 0, 1e4, 0, 0]
    found = fit(other[::-1], 1e5 * Y[::-1] + 7, DOMAIN[::-1]).predict(other, DOMAIN)
    assert np.allclose((found - 7) / 1e5, expected, atol=1e-3)


def test_weights(model):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(Y))
    first, second = (fit(X, Y, DOMAIN, c * weights).predict(X, DOMAIN) for c in (1, 1000))
    assert np.allclose(first, second, atol=1e-5)
    doubled = np.r_[X, NEW], np.r_[Y, -5 * NEW[:, 1] ** 2], np.r_[DOMAIN, DOMAIN]
    spoilt = fit(*doubled, np.repeat([1, 1e-12], len(Y)))
    assert error(spoilt, X, model.predict(X, DOMAIN)[:, 1]) < 0.01


def test_storage_and_settings_change_nothing():
    X_ = np.where(np.abs(X) < 0.5, 0, X)
    expected = fit(X_, Y, DOMAIN).predict(X_, DOMAIN)
    held = sparse.csr_array(X_)
    with config_context(transform_output="pandas"):
        model = fit(held, Y, DOMAIN)
    assert np.allclose(
        pickle.loads(pickle.dumps(model)).predict(held, DOMAIN), expected, atol=1e-4
    )


def test_no_landmark_is_a_row(model):
    terms = model._curves.terms
    surface = terms.parts[-1]
    values = (X[:, terms.columns] - terms.centre) / terms.scale
    points = surface.coordinates.clip(values) * surface.coordinates.weights
    assert not np.isclose(points[:, None], surface.kernel.components_).all(axis=2).any()


def test_a_tall_table_takes_bounded_memory(model):
    X, signal, noise, domain = draw(sizes=(60_000,) * 2, p=3)
    tracemalloc.start()
    fit(X, signal + noise, domain, quantile=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 8 * 2**24


def test_a_new_domain_has_the_shared_curves_and_a_wider_band():
    model = fit(X, Y + DOMAIN, DOMAIN)
    known, new = (model.predict(NEW, np.full(len(NEW), k)) for k in (1, 9))
    assert np.std(new[:, 1] - known[:, 1]) < 0.4
    assert np.ptp(new, axis=1).mean() > np.ptp(known, axis=1).mean()


@pytest.mark.parametrize("kind", AWKWARD)
def test_the_median_survives(kind):
    X, y = AWKWARD[kind]
    assert error(fit(X, y, DOMAIN), X, SIGNAL) < 0.35


@pytest.mark.parametrize("rows", [3, 8, 30])
def test_few_rows_and_constants(rows):
    assert np.isfinite(fit(X[:rows], Y[:rows]).predict(NEW)).all()
    assert np.allclose(fit(X[:rows], np.full(rows, 5.0)).predict(NEW), 5)
    assert np.isfinite(fit(np.ones((rows, 5)), Y[:rows]).predict(NEW)).all()


def test_a_column_in_other_units_is_set_aside_in_predict_too():
    other = X * np.where(DOMAIN[:, None] == 2, [1000, 1, 1, 1, 1], 1)
    model = fit(other, Y, DOMAIN)
    assert list(model.miscoded_) == [0]
    assert np.abs(model.predict(other, DOMAIN)).max() < 30


def test_repeated_subjects_do_not_fool_it():
    results = []
    for rng in np.random.default_rng(1000).spawn(4):
        subject = np.repeat(np.arange(150), 4)
        X, new = rng.normal(size=(150, 5))[subject], rng.normal(size=(600, 5))
        y = X[:, 0] ** 2 + rng.normal(size=150)[subject] + 0.3 * rng.normal(size=600)
        model = fit(X, y, subject % 3, groups=subject)
        new_y = new[:, 0] ** 2 + np.hypot(1, 0.3) * rng.normal(size=600)
        coverage = covered(model.predict(new, subject % 3), new_y)
        results.append([coverage, error(model, new, new[:, 0] ** 2, subject % 3)])
    coverage, distance = np.mean(results, axis=0)
    assert 0.73 < coverage < 0.87 and distance < 0.6


def test_factors_and_missing_cells():
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.where(NEW[:, 0] > 0, "a", "b"))
    truth = np.where(frame.kind == "a", 2, -2) * np.abs(X[:, 0])
    frame.loc[::7, "x3"] = np.nan
    model = HierarchicalQuantileRegressor(QUANTILES, nonlinear=True, missing="impute")
    assert error(model.fit(frame, truth + 0.5 * NOISE, DOMAIN), frame, truth) < 0.35


def test_conformal_intervals_follow_the_curves():
    new_y = NEW[:, :2] @ [2, -1] + SHAPES["U"](NEW) + SHAPES["product"](NEW) + NOISE[::-1]
    widths = []
    for nonlinear in (True, False):
        model = ConformalIntervalRegressor(
            HierarchicalQuantileRegressor(nonlinear=nonlinear), 0.8
        )
        bands = model.fit(X, Y, DOMAIN).predict_interval(NEW, DOMAIN)
        assert abs(covered(bands, new_y) - 0.8) < 0.07
        widths.append(np.ptp(bands, axis=1).mean())
    assert widths[0] < 0.8 * widths[1]


def test_an_interrupted_refit_keeps_the_curves(monkeypatch):
    model = fit(X, Y, DOMAIN)
    before = model.predict(NEW, DOMAIN)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("transqr.hierarchical_regressor.fit_nonlinear", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, -Y, DOMAIN)
    np.testing.assert_array_equal(model.predict(NEW, DOMAIN), before)
