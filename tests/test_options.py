"""Every option changes what it says that it does, under every method, or is refused."""

from functools import cache

import numpy as np
import pytest
from entries import base, fit_smoothed, fit_transfer
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, ShuffleSplit

from transqr import TransferQuantileRegressor
from transqr.datasets import make_transfer_regression
from transqr.settings import STEPS, Settings
from transqr.transfer.algorithms import detect_sources
from transqr.validation import make_sample

DATA = base(1000, sizes=(100, 100, 100), p=12)
METHODS = ("auto", "l1", "l0", "pooled", "target_only")
DETECTING = ("auto", "l1", "l0", "pooled")
every_method = pytest.mark.parametrize("method", METHODS)
CHANGES = {
    "quantile": 0.7,
    "alpha": 0.02,
    "penalty": "mcp",
    "l1_ratio": 0.5,
    "penalty_factor": np.linspace(3, 0.3, 12),
    "kernel": "uniform",
    "bandwidth": 2.0,
    "fit_intercept": False,
    "standardize": False,
    "cv": 3,
    "random_state": 1,
}
TESTED_BELOW = {"target", "method", "sources", "c0", "tol", "max_iter", "n_jobs", "verbose"}
TESTED_ELSEWHERE = {"formula", "missing", "feature_groups", "summaries"}  # need other data


@cache
def default(method):
    return fit_transfer(DATA, method=method)


def test_no_option_is_left_out():
    assert (
        set(TransferQuantileRegressor().get_params())
        == set(CHANGES) | TESTED_BELOW | TESTED_ELSEWHERE
    )


@every_method
@pytest.mark.parametrize("name", CHANGES)
def test_an_option_changes_the_fit_and_detection(method, name):
    usual, changed = default(method), fit_transfer(DATA, method=method, **{name: CHANGES[name]})
    if name in ("cv", "random_state") and method != "auto":  # other folds may agree on alpha
        curves = [next(iter(model.cv_results_.values())) for model in (usual, changed)]
        assert curves[0]["mean_loss"][3] != curves[1]["mean_loss"][3]
    else:
        assert np.abs(changed.predict(DATA.X) - usual.predict(DATA.X)).max() > 1e-4
    if method in DETECTING:
        losses = [model.source_report_["held_out_loss"] for model in (usual, changed)]
        assert np.abs(losses[0] - losses[1]).min() > 1e-7


@every_method
@pytest.mark.parametrize("name, value", [("alpha", 0.03), ("bandwidth", 0.7)])
@pytest.mark.parametrize("by_step", [False, True])
def test_a_given_number_reaches_every_fit(method, name, value, by_step):
    model = fit_transfer(
        DATA, method=method, **{name: dict.fromkeys(STEPS, value) if by_step else value}
    )
    assert set(getattr(model, f"{name}_").values()) == {value}


@every_method
def test_a_huge_alpha_for_each_step_leaves_no_slope(method):
    alpha = {"transfer": 10, "debias": 10, "joint": 10}
    assert not fit_transfer(DATA, method=method, alpha=alpha).coef_.any()


@pytest.mark.parametrize("method", ["auto", "l1", "l0"])
def test_a_step_is_cross_validated_on_request(method):
    model = fit_transfer(DATA, method=method, sources="all", alpha={"debias": "cv"})
    assert model.cv_results_["debias"]["alpha"].size > 10


@every_method
def test_unstandardised_a_column_in_tiny_units_cannot_pay_its_penalty(method):
    tiny = DATA._replace(X=DATA.X * np.r_[1, 1e-9, np.ones(10)])
    model = fit_transfer(tiny, method=method, standardize=False, alpha="pivotal")
    assert model.coef_[0] > 1 and model.coef_[1] == 0


@every_method
@pytest.mark.parametrize("factor", [0.1, 50])
def test_tuning_absorbs_a_common_penalty_factor(method, factor):
    ones, scaled = (
        fit_transfer(DATA, method=method, penalty_factor=np.full(12, f)) for f in (1, factor)
    )
    np.testing.assert_allclose(scaled.coef_, ones.coef_, atol=5e-3)


@pytest.mark.parametrize("method", ["auto", "l1"])
def test_a_free_column_is_still_borrowed(method):
    """Eight free columns on fifteen target rows would be fitted wildly."""
    data = base(1000, sizes=(15, 400, 400), p=10)
    factors = np.repeat([0, 1], [8, 2])
    model = fit_transfer(data, method=method, sources="all", penalty_factor=factors)
    assert model.coef_[:8].all()
    assert np.linalg.norm(model.coef_ - np.r_[2, -1, np.zeros(8)]) < 0.5


@every_method
def test_a_ridge_zeroes_nothing_and_blends_in_no_other_penalty(method):
    ridge, named = (
        fit_transfer(DATA, method=method, l1_ratio=0, **more)
        for more in ({}, {"penalty": "lasso"})
    )
    assert ridge.coef_.all()
    np.testing.assert_array_equal(ridge.coef_, named.coef_)


def test_one_split_sets_the_intercept_from_every_row():
    errors = []
    for seed in range(1000, 1020):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 5))
        model = TransferQuantileRegressor(
            target=0, cv=ShuffleSplit(1, test_size=0.1, random_state=0)
        )
        errors.append(
            model.fit(X, X[:, 0] + rng.normal(size=300), np.arange(300) // 100).intercept_
        )
    assert np.sqrt(np.mean(np.square(errors))) < 0.18  # 0.125 from 100 rows, 0.37 from ten


@pytest.mark.parametrize("method", ["l1", "l0", "pooled"])
def test_c0_sets_the_threshold(method):
    reports = [fit_transfer(DATA, method=method, c0=c0).source_report_ for c0 in (0, 1, 3)]
    none, one, three = (report["threshold"].iloc[0] for report in reports)
    assert three - none == pytest.approx(3 * (one - none)) and one > none


@pytest.mark.parametrize("method", DETECTING)
@pytest.mark.parametrize("alpha", [10, "cv", "pivotal", "bic", [0.3, 0.1]])
def test_the_detect_step_has_its_own_alpha(method, alpha):
    model = fit_transfer(DATA, method=method, alpha={"detect": alpha}, cv=KFold(2))
    usual = fit_transfer(DATA, method=method, cv=KFold(2))
    losses = [m.source_report_["held_out_loss"] for m in (model, usual)]
    assert np.abs(losses[0] - losses[1]).min() > 1e-7


def test_algorithm_2_runs_with_the_papers_inputs():
    """With an alpha that leaves no slope and no intercept, every trial predicts zero."""
    data = make_transfer_regression("hostile", n_sources=2, n_good=1, n_features=20)
    settings = Settings(alpha=10, bandwidth=0.5, fit_intercept=False, standardize=False, c0=1)
    found = detect_sources(make_sample(data.X, data.y, data.domain, 0), settings)
    np.testing.assert_allclose(found.losses, np.abs(data.y[data.domain == 0]).mean() / 2)


@every_method
def test_the_solvers_options(method, capsys):
    assert fit_transfer(DATA, method=method, tol=1e-9).kkt_violation_ <= 1e-9
    with pytest.warns(ConvergenceWarning):
        fit_transfer(DATA, method=method, tol=1e-12, max_iter=1)
    assert not capsys.readouterr().err
    watched = fit_transfer(DATA, method=method, verbose=1, n_jobs=2)
    assert capsys.readouterr().err
    np.testing.assert_array_equal(watched.coef_, default(method).coef_)


@pytest.mark.parametrize("method", DETECTING)
def test_sources_are_obeyed(method):
    assert fit_transfer(DATA, method=method, sources=["ID"]).sources_ == ["ID"]


@pytest.mark.parametrize("options", [{"sources": "all"}, {"method": "target_only"}])
def test_c0_is_refused_without_detection(options):
    with pytest.raises(ValueError, match="c0 must be left out"):
        fit_transfer(DATA, c0=1, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": "typo"},
        {"alpha": {"scad": 1}},
        {"bandwidth": -1},
        {"quantile": 90},
        {"c0": -1},
    ],
)
def test_settings_check_themselves(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Settings(**options)


@pytest.mark.parametrize("fit", [fit_smoothed, fit_transfer])
def test_a_quantile_is_the_same_in_any_list(fit):
    listed = fit(DATA, quantile=[0.1, 0.25, 0.5, 0.75, 0.9])
    np.testing.assert_allclose(listed.coef_[1], fit(DATA, quantile=0.25).coef_, atol=1e-3)
