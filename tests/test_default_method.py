"""The default method's parts, what it borrows, and what its report says."""

from dataclasses import replace

import numpy as np
import pytest
from entries import base, fit_transfer
from scipy.linalg import block_diag
from scipy.stats import norm

from transqr import (
    ConformalIntervalRegressor,
    HierarchicalQuantileRegressor,
    TransferQuantileRegressor,
    compare_transfer,
)
from transqr.datasets import load_crime, make_transfer_regression
from transqr.matrix.design import Design
from transqr.settings import Settings
from transqr.transfer import stacking
from transqr.transfer.joint import JointDesign
from transqr.transfer.stacking_weights import covering_quantile, stacking_weights
from transqr.validation import make_sample

pytestmark = pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")


@pytest.mark.parametrize("centred", [True, False])
def test_the_joint_design_is_the_explicit_matrix(centred):
    rng, data = np.random.default_rng(0), base(sizes=(12, 1, 20))
    X = data.X * [1, 10, 0, 1e-3, 1] + [0, 5, 0, 0, -2]
    sample = make_sample(X, *data[1:3], "WA", sample_weight=rng.uniform(0.5, 2, 33))
    weights = sample.weights / sample.weights.sum()
    sd = np.sqrt(weights @ (X - weights @ X) ** 2)
    Z = (X - centred * (weights @ X)) / np.where(sd > 0, sd, 1)
    shares = [part.sum() for part in np.split(weights**2 / (weights @ weights), [12, 13])]
    blocks = [part / np.sqrt(share) for part, share in zip(np.split(Z, [12, 13]), shares)]
    explicit = np.hstack([Z, block_diag(*blocks)])

    design = JointDesign(sample, Design(sample.matrix, sample.weights, centred))
    scores, columns = rng.normal(size=(3, 33)), rng.permutation(20)
    np.testing.assert_allclose(design.product(scores), scores @ explicit, atol=1e-10)
    np.testing.assert_allclose(design.columns(columns), explicit.T[columns], atol=1e-10)


def test_stacking_weights_follow_the_losses_and_not_their_units():
    losses = np.array([1, 1.01, 2])
    weights = stacking_weights(losses, 200, [1, 1, 1])
    assert weights[0] / weights[1] == pytest.approx(1.01**50) and weights[2] == 0
    np.testing.assert_allclose(stacking_weights(1e-9 * losses, 200, [1, 1, 1]), weights)
    np.testing.assert_allclose(stacking_weights(np.zeros(2), 200, [1, 3]), [0.25, 0.75])


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_the_intercept_covers_a_new_row(quantile):
    """For uniform residuals, a value is itself the chance that a new one lies below."""
    draws = np.random.default_rng(0).random((2000, 20))
    chances = [covering_quantile(residuals, np.ones(20), quantile) for residuals in draws]
    assert np.mean(chances) == pytest.approx(quantile, abs=0.01)


def test_a_source_that_is_not_listed_is_never_read():
    data = base()
    spoilt = data._replace(y=np.where(data.domain == "ID", -100 * data.y, data.y))
    one, two = (fit_transfer(sample, sources=["OR"]) for sample in (data, spoilt))
    assert one.sources_ == two.sources_ == ["OR"]
    np.testing.assert_array_equal(one.predict(data.X), two.predict(data.X))


def test_given_alpha_and_bandwidth_leave_the_papers_algorithm():
    data, options = base(), {"alpha": 0.02, "bandwidth": 0.5}
    auto, paper = fit_transfer(data, **options), fit_transfer(data, method="l1", **options)
    np.testing.assert_array_equal(auto.coef_, paper.coef_)
    assert list(auto.weights_.index) == ["l1"]


def test_held_out_responses_do_not_reach_the_fits_that_predict_them(monkeypatch):
    """Under the default settings, and for every candidate. The other folds train on those rows."""
    data, seen, average = base(sizes=(60, 40, 40)), [], stacking._average

    def spy(own, candidates, *rest):
        seen.append({name: own.y - model.residuals for name, model in candidates.items()})
        return average(own, candidates, *rest)

    monkeypatch.setattr(stacking, "_average", spy)
    sample = make_sample(*data[:3], "WA")
    held = sample.test[0] & (sample.domain_numbers() == 0)
    for y in (sample.y, sample.y + 3 * held * data.X[:, 0]):
        stacking.stack(replace(sample, y=y), [1, 2], False, Settings(), np.array([0.5]), {})
    assert len(seen[0]) == 4
    for name in seen[0]:
        moved = np.abs(seen[1][name] - seen[0][name])[:, held[:60]].mean(axis=1)
        assert moved[0] < 0.4 * moved[1:].mean(), name


def test_a_noisy_source_counts_for_less_and_a_shifted_one_does_not():
    data = base(sizes=(100, 200, 200))
    signal = data.X[:, :2] @ [2, -1]
    y = np.where(
        data.domain == "OR",
        signal + 10 * (data.y - signal),
        data.y + 10 * (data.domain == "ID"),
    )
    weights = fit_transfer(data._replace(y=y), sources="all").source_report_.pool_weight
    assert weights["OR"] < 0.2 and weights["ID"] > 0.7


def test_flipped_sources_are_not_reported_as_used():
    data = base()
    model = fit_transfer(data._replace(y=np.where(data.domain == "WA", data.y, -data.y)))
    assert model.sources_ == [] and model.weights_.weight["target_only"] == 1


@pytest.mark.parametrize("rows", [1, 3])
def test_a_tiny_target_borrows_its_spread(rows):
    covered = []
    for seed in range(1000, 1020):
        rng = np.random.default_rng(seed)
        domain = np.repeat(range(9), [rows] + [60] * 8)
        X, levels = rng.normal(size=(domain.size, 3)), 0.5 * rng.normal(size=9)
        y = X[:, 0] + levels[domain] + rng.normal(size=domain.size)
        model = TransferQuantileRegressor([0.1, 0.9], target=0).fit(X, y, domain)
        covered.append(np.diff(norm.cdf(model.predict(np.zeros((1, 3))), levels[0])))
    assert 0.73 < np.mean(covered) < 0.87


def test_one_row_is_refused_where_the_hierarchical_model_cannot_stand_in():
    with pytest.raises(ValueError, match="at least 2 target rows"):
        fit_transfer(base(sizes=(1, 20)), alpha="pivotal", sources="all")


def test_the_hierarchical_method_is_the_estimators_row_for_the_target():
    data = base()
    one = fit_transfer(data, quantile=0.7, method="hierarchical")
    every = HierarchicalQuantileRegressor(0.7).fit(*data[:3])
    np.testing.assert_allclose(one.predict(data.X), every.predict(data.X, ["WA"] * 200))
    np.testing.assert_allclose(one.shared_coef_, every.coef_)


@pytest.mark.parametrize(
    "option",
    [
        *({"alpha": 0.1}, {"alpha": {"debias": "cv"}}, {"bandwidth": 1}, {"penalty": "scad"}),
        *({"l1_ratio": 0.5}, {"kernel": "uniform"}, {"penalty_factor": [0, 1, 1, 1, 1]}),
        *({"fit_intercept": False}, {"standardize": False}),
    ],
    ids=str,
)
def test_the_hierarchical_model_takes_no_part_in_what_it_cannot_obey(option):
    data = base()
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be left out"):
        fit_transfer(data, method="hierarchical", **option)
    assert "hierarchical" not in fit_transfer(data, **option).weights_.index


def test_the_comparison_measures_it_where_it_can():
    data = base()
    assert "hierarchical" in compare_transfer(*data[:3], target="WA", cv=2).index
    assert "hierarchical" not in compare_transfer(*data[:3], target="WA", cv=2, alpha=0.1).index


def test_conformal_intervals_serve_every_domain():
    rng = np.random.default_rng(1000)
    domain = np.tile(range(6), 1100)
    X, spread = rng.normal(size=(6600, 4)), 1 + domain / 2
    y = X[:, 0] + 5 * domain + spread * rng.normal(size=6600)
    model = ConformalIntervalRegressor(HierarchicalQuantileRegressor(), 0.8)
    low, high = (
        model.fit(X[:600], y[:600], domain[:600]).predict_interval(X[600:], domain[600:]).T
    )
    covered = ((low <= y[600:]) & (y[600:] <= high)).reshape(-1, 6).mean(axis=0)
    assert abs(covered.mean() - 0.8) < 0.04 and np.abs(covered - 0.8).max() < 0.1
    assert model.score(X, y, sample_domain=domain) > 0.5
    with pytest.raises(ValueError, match="needs each row's label"):
        model.predict_interval(X)
    with pytest.raises(ValueError, match="nearest"):
        model.predict_interval(X[:1], [7])


def test_good_sources_are_informative_and_shuffled_ones_are_not():
    """In crime, one factor drives most columns, so any slopes predict the target with some sign."""
    data, rng, found = load_crime(), np.random.default_rng(1000), []
    large = data.domain.map(data.domain.value_counts()) >= 40
    X, y, state = data.X[large], data.y[large], data.domain[large]
    for shuffle in [False] + [True] * 10:
        moved = y.groupby(state).transform(lambda own: rng.permutation(own)) if shuffle else y
        model = TransferQuantileRegressor(target="OH", method="pooled", sources="all", alpha=1)
        found.append(
            model.fit(X, y.where(state == "OH", moved), state).source_report_.informative
        )
    assert found[0].mean() >= 0.9 and np.mean(found[1:]) <= 0.1


def test_noise_that_subjects_share_is_not_agreement():
    found = []
    for seed in range(1000, 1010):
        data = make_transfer_regression(
            n_target=60, n_sources=0, n_features=50, coef=[0], random_state=seed
        )
        y = np.tile(data.y, 3) + 0.3 * np.random.default_rng(seed).normal(size=180)
        model = TransferQuantileRegressor(target=0, method="pooled", sources="all", alpha=1)
        model.fit(np.tile(data.X, (3, 1)), y, np.arange(180) // 60, groups=np.arange(180) % 60)
        found.append(model.source_report_.informative)
    assert np.mean(found) <= 0.1


def test_a_hostile_source_is_not_pooled_when_noise_dwarfs_the_signal():
    rng, domain = np.random.default_rng(1000), np.repeat(range(3), [4000, 20000, 20000])
    X = rng.normal(size=(domain.size, 4))
    y = 0.1 * X[:, 0] + 0.2 * X[:, 1] * (domain == 2) + rng.normal(size=domain.size)
    report = TransferQuantileRegressor(target=0).fit(X, y, domain).source_report_
    assert (report["pool_weight"] > 0).tolist() == [True, False]
