"""scikit-learn's contract, and model selection with `sample_domain`, routing on and off."""

import pickle

import numpy as np
import pandas as pd
import pytest
from entries import base, fit_smoothed, fit_transfer
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.metrics import d2_pinball_score
from sklearn.model_selection import (
    BaseCrossValidator,
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from transqr import (
    ConformalIntervalRegressor,
    SmoothedQuantileRegressor,
    TargetKFold,
    TransferQuantileRegressor,
)
from transqr.validation import make_sample

pytestmark = pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")
DATA = base(sizes=(40, 30, 30))
ROWS = np.random.default_rng(0).permutation(100)
X, y, DOMAIN = (
    pd.DataFrame(DATA.X[ROWS], columns=list("abcde")),
    DATA.y[ROWS],
    DATA.domain[ROWS],
)
FOLDS = TargetKFold(3, target="WA")
ESTIMATORS = [
    kind(**options)
    for kind in (SmoothedQuantileRegressor, TransferQuantileRegressor)
    for options in ({}, {"alpha": 0.05, "bandwidth": 0.5, "tol": 1e-10})
]
INTERVALS = ConformalIntervalRegressor(SmoothedQuantileRegressor(alpha=0.02), 0.5, cv=2)


def exceptions(estimator):
    kinds = (
        ("dense", "sparse")
        if isinstance(estimator.get_params().get("alpha", "cv"), str)
        else ()
    )
    reason = "With automatic tuning, weights are scale-free rather than counts."
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
def test_the_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [*ESTIMATORS[::2], INTERVALS], ids=repr)
def test_feature_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_clones_and_pickles_predict_alike():
    model = TransferQuantileRegressor([0.2, 0.8], target="WA", alpha={"transfer": "bic"})
    expected = model.fit(X, y, DOMAIN).predict(X)
    for twin in (pickle.loads(pickle.dumps(model)), clone(model).fit(X, y, DOMAIN)):
        np.testing.assert_array_equal(twin.predict(X), expected)


# Model selection


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


def by_hand(model):
    """Each fold's score, with no help from scikit-learn."""
    scores = []
    for train, test in FOLDS.split(X, groups=DOMAIN):
        assert set(DOMAIN[test]) == {"WA"} and (DOMAIN[train] != "WA").sum() == 60
        fitted = clone(model).fit(X.iloc[train], y[train], DOMAIN[train])
        scores.append(d2_pinball_score(y[test], fitted.predict(X.iloc[test]), alpha=0.7))
    return scores


def wrap(piped):
    """A model, the same as it is handed to scikit-learn, its prefix, and its metadata."""
    model = TransferQuantileRegressor(0.7, target="WA", method="l1")
    outer = Pipeline([("scale", StandardScaler()), ("model", model)]) if piped else model
    prefix, routing = "model__" * piped, get_config()["enable_metadata_routing"]
    return model, outer, prefix, {prefix * (not routing) + "sample_domain": DOMAIN}


@pytest.mark.parametrize("piped", [False, True])
def test_cross_val_score(routing, piped):
    model, outer, _, params = wrap(piped)
    groups = None if routing else DOMAIN
    scores = cross_val_score(outer, X, y, groups=groups, params=params, cv=FOLDS)
    np.testing.assert_allclose(scores, by_hand(model), atol=1e-4)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("labelled_twice", [False, True])
def test_grid_search(routing, piped, labelled_twice):
    model, outer, prefix, params = wrap(piped)
    methods = ["target_only", "pooled"]
    search = GridSearchCV(outer, {prefix + "method": methods}, cv=FOLDS, error_score="raise")
    if not (routing or labelled_twice):
        with pytest.raises(ValueError, match="TargetKFold needs each row's domain"):
            search.fit(X, y, **params)
        return
    search.fit(X, y, **params, **{"groups": DOMAIN} if labelled_twice else {})
    expected = [np.mean(by_hand(clone(model).set_params(method=name))) for name in methods]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, atol=1e-4)
    best = model.set_params(method=methods[np.argmax(expected)]).fit(X, y, DOMAIN)
    np.testing.assert_allclose(search.predict(X), best.predict(X), atol=1e-3)


def test_nested_search():
    model = TransferQuantileRegressor(0.7, target="WA", method="l1")
    search = GridSearchCV(model, {"penalty": ["lasso"]}, cv=TargetKFold(2, target="WA"))
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(search, X, y, params={"sample_domain": DOMAIN}, cv=FOLDS)
    np.testing.assert_allclose(scores, by_hand(model))


def test_an_outer_splitters_groups_are_not_forced_on_the_model(routing):
    given = {"params": {"groups": DOMAIN}} if routing else {"groups": DOMAIN}
    scores = cross_val_score(SmoothedQuantileRegressor(), X, y, cv=GroupKFold(3), **given)
    assert scores.min() > 0.2


@pytest.mark.parametrize(
    ("splitter", "message"),
    [
        (TargetKFold(41, target="WA"), "at most the target's 40 rows"),
        (TargetKFold(target="wa"), r"nearest are \['WA'"),
    ],
)
def test_impossible_target_folds_are_refused(splitter, message):
    with pytest.raises(ValueError, match=message):
        next(splitter.split(X, groups=DOMAIN))


# Any splitter as cv


class BySign(BaseCrossValidator):
    """A splitter that reads X."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y=None, groups=None):
        sides = np.flatnonzero(X["c"] > 0), np.flatnonzero(X["c"] <= 0)
        return iter([sides, sides[::-1]])


GROUPS = np.arange(100) % 4


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3),
        TimeSeriesSplit(3, gap=2),
        GroupKFold(2),
        LeaveOneGroupOut(),
        LeaveOneOut(),
        ShuffleSplit(1, test_size=0.4, random_state=0),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        PredefinedSplit(np.arange(40) % 3 - 1),
        BySign(),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_any_splitter_divides_the_targets_rows(cv):
    own = DOMAIN == "WA"
    groups = GROUPS if "Group" in type(cv).__name__ else None
    sample = make_sample(X, y, DOMAIN, "WA", cv=cv, groups=groups)
    splits = cv.split(X[own], y[own], None if groups is None else groups[own])
    for fold, (train, test) in enumerate(splits):
        assert set(np.flatnonzero(sample.train[fold, :40])) == set(train)
        assert set(np.flatnonzero(sample.test[fold, :40])) == set(test)
    model = TransferQuantileRegressor(target="WA", cv=cv).fit(X, y, DOMAIN, groups=groups)
    assert abs(model.coef_[0] - 2) < 0.7


def test_target_folds_serve_as_the_models_own_cv():
    one, two = (
        fit_transfer(DATA, cv=cv) for cv in (FOLDS, KFold(3, shuffle=True, random_state=0))
    )
    np.testing.assert_array_equal(one.coef_, two.coef_)


def test_a_number_of_folds_keeps_groups_whole():
    sample = make_sample(*DATA[:3], "WA", cv=3, groups=np.arange(100) // 5)
    held = sample.test.reshape(3, 20, 5)
    assert (held == held[:, :, :1]).all() and (held.sum(axis=0) == 1).all()


@pytest.mark.parametrize("fit", [fit_smoothed, fit_transfer])
@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "cv must be at least 2"),
        ("5", "cv must be at least 2"),
        ([], "cv must be.*at least one fold"),
        ([(np.arange(20), np.arange(20, 101))], "cv must divide the target's"),
        (GroupKFold(), "groups"),
    ],
)
def test_unusable_folds_are_refused(fit, cv, message):
    with pytest.raises(ValueError, match=message):
        fit(DATA, cv=cv)
