"""Algorithms 1 to 4, against the same steps put together by hand from plain fits."""

import numpy as np
import pytest
from oracles import reference_slope, standardise

from transqr import SmoothedQuantileRegressor, TransferQuantileRegressor
from transqr.datasets import make_transfer_regression
from transqr.settings import Settings
from transqr.transfer.algorithms import (
    detect_sources,
    oracle_trans_sqr,
    oracle_trans_sqr_l0,
    trans_sqr,
)
from transqr.transfer.detection import Trials, bounded_loss
from transqr.tuning.workspace import Workspace
from transqr.validation import make_sample

QUANTILE = 0.7
ALPHAS = {"transfer": 0.03, "debias": 0.025, "joint": 0.02}
BANDWIDTHS = {"transfer": 0.4, "debias": 0.6, "joint": 0.3}
SETTINGS = Settings(QUANTILE, ALPHAS, BANDWIDTHS, tol=1e-8)


def draw(design, seed=0, **options):
    sizes = {"n_target": 80, "n_source": 100, "n_sources": 4, "n_features": 30, "m": 2}
    data = make_transfer_regression(design, random_state=seed, **sizes | options)
    return data.X, data.y, data.domain


def plain(step, X, y, domain):
    """One step's slopes and intercept, with an unpenalised dummy column for each later domain."""
    dummies = domain[:, None] == np.unique(domain)[1:]
    model = SmoothedQuantileRegressor(
        QUANTILE,
        alpha=ALPHAS[step],
        bandwidth=BANDWIDTHS[step],
        penalty_factor=np.repeat([1, 0], [X.shape[1], dummies.shape[1]]),
        tol=1e-8,
    ).fit(np.hstack([X, dummies]), y)
    return model.coef_[: X.shape[1]], model.intercept_


def algorithm_1(X, y, domain, sources):
    pool, own = np.isin(domain, [0, *sources]), domain == 0
    shared, _ = plain("transfer", X[pool], y[pool], domain[pool])
    return shared, *plain("debias", X[own], (y - X @ shared)[own], domain[own])


def assert_same(model, coef, intercept):
    np.testing.assert_allclose(model.coef, coef, atol=1e-6)
    assert model.intercept == pytest.approx(intercept, abs=1e-6)


def test_algorithm_1():
    X, y, domain = draw("l1")
    y = y + 5 * domain
    shared, contrast, intercept = algorithm_1(X, y, domain, [1, 3])
    model = oracle_trans_sqr(make_sample(X, y, domain, 0), [1, 3], SETTINGS)
    assert shared.any() and contrast.any()
    np.testing.assert_allclose(model.shared, shared, atol=1e-6)
    assert_same(model, shared + contrast, intercept)


def test_algorithm_2():
    """Each trial is optimal on its own training rows, and the rule is applied to their losses."""
    X, y, domain = draw("hostile")
    sample = make_sample(X, y, domain, 0)
    trials, losses = Trials(sample, SETTINGS), []
    for k in range(5):
        chosen, folds = sorted({0, k}), []
        rows, fits = (
            np.isin(domain, chosen),
            trials.run(Workspace(sample.domains(chosen), True) if k else trials.target),
        )
        Z, _ = standardise(X[rows], np.full(rows.sum(), 1 / rows.sum()))
        for fit, test in zip(fits, sample.test[:, rows] & (domain[rows] == 0)):
            residuals = y[rows] - X[rows] @ fit.coef - fit.intercepts[np.sign(domain[rows])]
            slopes = reference_slope(residuals[~test], QUANTILE, fit.bandwidth, "gaussian")
            pull = slopes @ Z[~test] / slopes.size / fit.alpha
            np.testing.assert_allclose(
                pull[fit.coef != 0], np.sign(fit.coef[fit.coef != 0]), 0.02
            )
            assert np.abs(pull).max() < 1.02
            folds.append(np.mean(residuals[test] * (QUANTILE - (residuals[test] < 0))))
        losses.append(folds)
    found, (alone, *pooled) = detect_sources(sample, SETTINGS), losses
    np.testing.assert_allclose(found.losses, np.mean(pooled, axis=1))
    assert found.threshold == pytest.approx(np.mean(alone) + 0.5 * np.std(alone, ddof=1))
    assert found.sources == [1, 2]


def test_algorithm_3():
    X, y, domain = draw("hostile")
    shared, contrast, intercept = algorithm_1(X, y, domain, [1, 2])
    assert_same(trans_sqr(make_sample(X, y, domain, 0), SETTINGS), shared + contrast, intercept)


def test_algorithm_4():
    X, y, domain = draw("l0")
    own, corrected, count = domain == 0, y.copy(), int(np.sqrt(80 / np.log(30)))
    sizes = []
    for rows in (domain == 1, domain == 4):
        source, _ = plain("transfer", X[rows], y[rows], domain[rows])
        contrast, _ = plain("debias", X[own], (y - X @ source)[own], domain[own])
        sizes.append(np.count_nonzero(contrast))
        contrast[np.argsort(np.abs(contrast) * X[own].std(axis=0))[:-count]] = 0
        corrected[rows] += X[rows] @ contrast
    assert max(sizes) > count  # so that the cut is tested
    pool = np.isin(domain, [0, 1, 4])
    model = oracle_trans_sqr_l0(make_sample(X, y, domain, 0), [1, 4], SETTINGS)
    assert_same(model, *plain("joint", X[pool], corrected[pool], domain[pool]))


@pytest.mark.parametrize(
    ("method", "sources", "step", "domains"),
    [
        ("pooled", "all", "transfer", range(5)),
        ("pooled", [3], "transfer", [0, 3]),
        ("target_only", "all", "debias", [0]),
        ("l1", [], "debias", [0]),
    ],
)
def test_the_baselines(method, sources, step, domains):
    X, y, domain = draw("l1")
    options = {"alpha": ALPHAS, "bandwidth": BANDWIDTHS, "tol": 1e-8}
    model = TransferQuantileRegressor(
        QUANTILE, target=0, method=method, sources=sources, **options
    )
    rows = np.isin(domain, domains)
    coef, _ = plain(step, X[rows], y[rows], domain[rows])
    np.testing.assert_allclose(model.fit(X, y, domain).coef_, coef, atol=1e-6)


@pytest.mark.parametrize("corrected", [False, True], ids=["l1", "l0"])
def test_no_held_out_y_reaches_the_fit_that_predicts_it(corrected, monkeypatch):
    """Spoil one fold's y: that fold's fits must not move, and the other folds' must."""
    X, y, domain = draw("l0", n_sources=2)
    spoilt = y + 50 * (make_sample(X, y, domain, 0).test[2] & (domain == 0))
    coefs, losses = [], Trials.losses

    def spy(trials, fits):
        coefs.append([np.append(fit.coef, fit.intercepts) for fit in fits])
        return losses(trials, fits)

    monkeypatch.setattr(Trials, "losses", spy)
    for response in (y, spoilt):
        model = TransferQuantileRegressor(target=0, method="l0" if corrected else "l1")
        model.fit(X, response, domain)
    assert len(coefs) == 6  # two sources and the target alone, twice
    for before, after in zip(coefs[:3], coefs[3:]):
        moved = np.abs(np.subtract(before, after)).max(axis=1)
        assert moved[2] < 5e-3 and np.delete(moved, 2).min() > 0.05  # the trials' tolerance


@pytest.mark.parametrize(("design", "method"), [("hostile", "l1"), ("l0", "l0")])
@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_detection_does_not_depend_on_the_units_of_y(design, method, factor):
    X, y, domain = draw(design, 1000, m=5 if design == "hostile" else 4)
    model = TransferQuantileRegressor(target=0, method=method)
    before, after = (model.fit(X, c * y, domain).source_report_ for c in (1, factor))
    assert before["used"].tolist() == after["used"].tolist() and 0 < after["used"].sum() < 4
    for name in ("held_out_loss", "threshold"):
        np.testing.assert_allclose(after[name] / factor, before[name], rtol=1e-5)


def test_l0_keeps_sources_that_plain_pooling_rejects():
    X, y, domain = draw("l0", n_target=150, n_source=300, n_sources=2, n_good=2, shift=4)
    l1, l0 = (
        TransferQuantileRegressor(target=0, method=method).fit(X, y, domain).sources_
        for method in ("l1", "l0")
    )
    assert (l1, l0) == ([], [1, 2])


def test_detection_keeps_good_sources_and_drops_hostile_ones():
    kept = np.zeros(10)
    for seed in range(1000, 1005):
        data = make_transfer_regression("hostile", n_good=4, random_state=seed)
        found = detect_sources(make_sample(data.X, data.y, data.domain, 0), Settings())
        kept[np.array(found.sources, int) - 1] += 1 / 5
    assert kept[:4].mean() >= 0.95 - 1e-9 and kept[4:].mean() <= 0.1


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9, 0.95])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_bounded_loss_is_least_at_the_quantile_of_a_skewed_response(quantile, sign):
    y = sign * np.exp(2 * np.random.default_rng(1000).normal(size=4000))
    sample = make_sample(np.ones((y.size, 1)), y, cv=None)
    shares = np.linspace(0.01, 0.99, 99)
    losses = bounded_loss(sample, y - np.quantile(y, shares)[:, None], quantile).mean(axis=1)
    assert shares[losses.argmin()] == pytest.approx(quantile)
