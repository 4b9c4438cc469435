"""A group is the same group in every domain, and a copy of a row is that row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_validate

from transqr import (
    ConformalIntervalRegressor,
    SmoothedQuantileRegressor,
    TargetKFold,
    TransferQuantileRegressor,
    compare_transfer,
)
from transqr.settings import Settings
from transqr.transfer.detection import Trials
from transqr.transfer.methods import METHODS
from transqr.tuning.nested_folds import without_fold
from transqr.tuning.workspace import Workspace
from transqr.validation import make_sample

pytestmark = [
    pytest.mark.filterwarnings("error:The groups parameter is ignored"),
    pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
]


def linear(n, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, 2 * X[:, 0] + rng.normal(size=n)


# The target sees people 0 to 19 twice. Source 1 has them and others, source 2 has person 3
# alone, and source 3 shares its people with source 1 only.
PERSON = np.r_[np.repeat(range(20), 2), 0:40, [3] * 6, 25:45]
DOMAIN = np.repeat(range(4), [40, 40, 6, 20])
X, Y = linear(DOMAIN.size)
SPLITS = [
    4,
    GroupKFold(4),
    KFold(3),
    KFold(shuffle=True, random_state=0),
    TargetKFold(target=0),
]
each_split = pytest.mark.parametrize("cv", SPLITS, ids=repr)


def assert_groups_apart(sample, labels):
    labels = labels[sample.origin]
    own = sample.rows(0)
    for train, test, allowed in zip(sample.train, sample.test, sample.allowed):
        assert test[own].any() and train[own].any()
        assert not set(labels[train]) & set(labels[test])
        assert not set(labels[allowed]) & set(labels[own][test[own]])


@each_split
def test_no_fold_trains_on_a_group_that_it_tests(cv):
    sample = make_sample(X, Y, DOMAIN, 0, cv=cv, groups=PERSON)
    assert_groups_apart(sample, PERSON)
    assert sample.allowed[:, PERSON >= 20].all()


@each_split
def test_a_comparison_keeps_groups_apart_in_both_loops(cv):
    sample = make_sample(X, Y, DOMAIN, 0, cv=cv, groups=PERSON)
    for fold, test in enumerate(sample.test):
        training, _ = without_fold(sample, fold, cv, 0)
        assert not set(PERSON[training.origin]) & set(PERSON[test & (DOMAIN == 0)])
        assert_groups_apart(training, PERSON)


def spoilt(held):
    """Y, changed on every row of the people that the target's `held` rows belong to."""
    return Y + 50 * np.isin(PERSON, PERSON[:40][held[:40]])


def test_detection_never_sees_a_held_out_group():
    def slopes(y):
        sample = make_sample(X, y, DOMAIN, 0, groups=PERSON)
        trials = Trials(sample, Settings())
        return [fit.coef for fit in trials.run(Workspace(sample.domains([0, 1]), True))]

    held = make_sample(X, Y, DOMAIN, 0, groups=PERSON).test[0]
    moved = np.abs(np.subtract(slopes(Y), slopes(spoilt(held)))).max(axis=1)
    assert moved[0] < 0.01 < moved[1:].min()


@pytest.mark.parametrize("sources", ["detect", [1, 2]])
def test_a_conformal_band_never_sees_a_held_out_group(sources):
    def fitted(y):
        estimator = TransferQuantileRegressor(target=0, sources=sources)
        return ConformalIntervalRegressor(estimator, 0.8, cv=3).fit(X, y, DOMAIN, groups=PERSON)

    model = fitted(Y)
    pairs = zip(model.estimators_, fitted(spoilt(model.folds_ == 1)).estimators_)
    assert [np.array_equal(a.coef_, b.coef_) for a, b in pairs] == [False, True, False]


def test_target_folds_take_both_domains_and_groups():
    model = TransferQuantileRegressor(target=0, method="pooled")
    with config_context(enable_metadata_routing=True):
        rows = cross_validate(
            model.set_fit_request(groups=True),
            X,
            Y,
            cv=TargetKFold(4, target=0),
            params={"sample_domain": DOMAIN, "groups": PERSON},
            return_indices=True,
        )["indices"]
    assert sorted(np.concatenate(rows["test"])) == list(range(40))
    for train, test in zip(rows["train"], rows["test"]):
        assert_array_equal(train, np.flatnonzero(~np.isin(PERSON, PERSON[test])))


def test_a_splitter_that_contradicts_the_groups_is_refused():
    with pytest.raises(ValueError, match="cv cuts through groups"):
        make_sample(X, Y, DOMAIN, 0, cv=KFold(3), groups=np.arange(Y.size) % 4)


@pytest.mark.parametrize("cv", [4, TimeSeriesSplit(3)], ids=repr)
@pytest.mark.parametrize("groups", [DOMAIN, 0 * DOMAIN, [None] * Y.size, np.nan * Y])
def test_labels_that_bind_nothing_change_nothing(cv, groups):
    given = make_sample(X, Y, DOMAIN, 0, cv=cv, groups=groups)
    plain = make_sample(X, Y, DOMAIN, 0, cv=cv)
    assert_array_equal(given.test, plain.test)
    assert_array_equal(given.allowed, plain.allowed)


# Time

DAY = np.r_[np.repeat(range(20), 2), -10:30, 100:106, 10:30]  # source 2 is all in the future
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAY, "D")
NAMES = [f"day {day}" for day in range(-10, 106)]


@pytest.mark.parametrize(
    "times",
    [
        DAY,
        list(DAY / 7),
        DATES,
        DATES.date,
        DATES.tz_localize("UTC"),
        DATES.to_period("D"),
        DATES.strftime("%Y-%m-%d"),
        pd.Categorical.from_codes(DAY + 10, NAMES, ordered=True),
    ],
)
def test_no_row_trains_from_the_future_or_the_gap(times):
    sample = make_sample(X, Y, DOMAIN, 0, cv=TimeSeriesSplit(3, gap=4), groups=times)
    for fold, last in enumerate([2, 7, 12]):
        assert_array_equal(sample.allowed[fold], last >= DAY)
        assert_array_equal(sample.train[fold], last >= DAY)
        assert DAY[sample.test[fold]].min() == last + 3


def test_a_row_of_unknown_time_never_trains_forward():
    times = np.where(DOMAIN == 1, np.nan, DAY)
    sample = make_sample(X, Y, DOMAIN, 0, cv=TimeSeriesSplit(3), groups=times)
    assert not sample.allowed[:, DOMAIN == 1].any()


def test_a_forward_comparison_looks_forward_in_its_inner_folds_too():
    cv = TimeSeriesSplit(3)
    sample = make_sample(X, Y, DOMAIN, 0, cv=cv, groups=DAY)
    for fold in range(3):
        training, _ = without_fold(sample, fold, cv, 0)
        days = DAY[training.origin]
        assert days.max() < DAY[sample.test[fold]].min()
        for allowed, test in zip(training.allowed, training.test):
            assert days[allowed].max() < days[test].min()


@pytest.mark.parametrize("sources", ["detect", "all"])
@pytest.mark.parametrize(("cv", "groups"), [(3, PERSON), (TimeSeriesSplit(3), DAY)])
def test_a_source_may_lose_all_its_rows_in_a_fold(cv, groups, sources):
    options = {"target": 0, "cv": cv, "sources": sources}
    for method in METHODS:
        model = TransferQuantileRegressor(method=method, **options)
        assert model.fit(X, Y, DOMAIN, groups=groups).coef_[0] == pytest.approx(2, abs=0.7)
    loss = compare_transfer(X, Y, DOMAIN, groups=groups, **options)["held_out_loss"]
    assert (loss.drop("unconditional") < loss["unconditional"]).all()


def test_the_exact_loss_copes_with_an_emptied_source():
    model = TransferQuantileRegressor(
        target=0, method="pooled", sources="all", bandwidth=0, cv=TimeSeriesSplit(2)
    )
    assert model.fit(X, Y, DOMAIN, groups=DAY).coef_[0] == pytest.approx(2, abs=0.5)


# Copies

ROWS = np.r_[0:40, np.random.default_rng(0).permutation(np.r_[0:25, 0:5, 40:76])]


@pytest.mark.parametrize("cv", [4, KFold(3), TargetKFold(target=0)], ids=repr)
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("y", [Y, 1.0 * (Y > 1)], ids=["continuous", "binary"])
def test_copies_share_a_fold(cv, convert, y):
    units = np.array([1e-9, 1, 1e9, 1])
    table = convert((X * units + [0, 1e6, 0, 0])[ROWS])
    sample = make_sample(table, y[ROWS], DOMAIN, 0, cv=cv)
    assert_array_equal(sample.groups, pd.factorize(ROWS[sample.origin])[0])
    assert sample.weights.sum() == ROWS.size
    assert_groups_apart(sample, ROWS)


def test_rows_that_agree_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 3))
    wide = rng.integers(2, size=(400, 5))
    for table, y in [
        (X, X.sum(axis=1) + rng.integers(3, size=400)),
        (X[:, :2], X[:, 0] + X[:, 1]),  # no noise, but few cells
        (wide, wide[:, 0] * rng.integers(4, size=400)),  # half of the cells are all zero
    ]:
        sample = make_sample(table, y, np.arange(400) % 2, 0)
        assert np.unique(sample.groups).size == 400


def test_copies_leave_the_objective_alone():
    model = TransferQuantileRegressor(
        target=0, method="pooled", sources="all", alpha=0.05, bandwidth=0.5, tol=1e-9
    )
    data = X[ROWS], Y[ROWS], DOMAIN
    weights = np.arange(Y.size) % 3 + 1
    weighted = model.fit(*data, weights).coef_
    repeated = model.fit(*(np.repeat(part, weights, axis=0) for part in data)).coef_
    assert_allclose(weighted, repeated, atol=1e-6)


def loss(model, X, y):
    return np.abs(y - model.predict(X)).mean()


@pytest.mark.parametrize("method", ["auto", "l1", "l0"])
@pytest.mark.parametrize("copies", [1, 4])
def test_a_source_of_copies_does_no_harm(method, copies):
    rows = np.tile(range(60), 1 + copies)
    ratios = []
    for seed in range(4):
        X, y = linear(1060, 100, seed)
        model = TransferQuantileRegressor(target=0, method=method)
        model.fit(X[rows], y[rows], np.arange(rows.size) >= 60)
        alone = SmoothedQuantileRegressor().fit(X[:60], y[:60])
        ratios.append(loss(model, X[60:], y[60:]) / loss(alone, X[60:], y[60:]))
    assert np.mean(ratios) < 1.05


def test_a_sample_of_repeated_rows_is_tuned_like_the_sample():
    X, y = linear(1060, 100)
    thrice = np.tile(range(60), 3)
    repeated = SmoothedQuantileRegressor().fit(X[thrice], y[thrice])
    once = SmoothedQuantileRegressor().fit(X[:60], y[:60])
    assert loss(repeated, X[60:], y[60:]) < 1.05 * loss(once, X[60:], y[60:])


# Right values


def coverage(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def people_at_sites(rng, people, sites):
    person = np.tile(range(people), sites)
    site = np.repeat(range(sites), people)
    traits = rng.normal(size=(people, 60))
    X = traits[person] + 0.1 * rng.normal(size=(person.size, 60))
    y = (traits[:, 0] + rng.normal(size=people))[person] + 0.2 * rng.normal(size=person.size)
    return X, y + 0.3 * site, site, person


@pytest.mark.parametrize("copied", [False, True], ids=["groups", "copies"])
def test_intervals_cover_new_people(copied):
    shares = []
    for rng in map(np.random.default_rng, range(3)):
        X, y, site, person = people_at_sites(rng, 40, 3)
        model = ConformalIntervalRegressor(TransferQuantileRegressor(target=0))
        if copied:
            model.fit(X[person], y[person], site)
        else:
            model.fit(X, y, site, groups=person)
        shares.append(coverage(model, *people_at_sites(rng, 1000, 1)[:2]))
    assert 0.85 < np.mean(shares) < 0.98


@pytest.mark.parametrize(("between", "within"), [(1, 0.05), (0, 1)])
def test_calibration_counts_groups_as_far_as_they_matter(between, within):
    estimator = SmoothedQuantileRegressor(alpha=0.5, bandwidth=0.3)
    cluster = np.repeat(range(12), 20)
    shares = []
    for rng in map(np.random.default_rng, range(30)):
        X = rng.normal(size=(240, 1))
        y = between * rng.normal(size=12)[cluster] + within * rng.normal(size=240)
        model = ConformalIntervalRegressor(estimator).fit(X, y, groups=cluster)
        shares.append(coverage(model, X, rng.normal(size=240)))
    assert 0.88 < np.mean(shares) < 0.95


def test_too_few_groups_to_calibrate_are_refused():
    cluster = np.repeat(range(4), 25)
    model = ConformalIntervalRegressor(SmoothedQuantileRegressor(alpha=0.5))
    with pytest.raises(ValueError, match="add rows or groups"):
        model.fit(X[:100], 3.0**cluster + 0.01 * Y[:100], groups=cluster)


@pytest.mark.parametrize("copied", [False, True], ids=["groups", "copies"])
def test_shared_noise_is_no_gain(copied):
    day = np.tile(range(100), 4)
    shares = []
    for rng in map(np.random.default_rng, range(3)):
        X = rng.normal(size=(100, 60))[day]
        y = rng.normal(size=100)[day] + (0 if copied else 0.5) * rng.normal(size=400)
        options = {"methods": ["auto"], "groups": None if copied else day, "cv": 3}
        table = compare_transfer(X, y, np.repeat(range(4), 100), target=0, **options)
        shares.append(table.loc["auto", "gain"] / table.loc["target_only", "held_out_loss"])
    assert -0.1 < np.mean(shares) < 0.05
