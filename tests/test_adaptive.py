"""The default method's parts: the joint design, the vote, and what the report says."""

from dataclasses import replace

import numpy as np
import pytest
from entries import base, fit_transfer
from scipy.linalg import block_diag

from transqr.matrix.design import Design
from transqr.settings import Settings
from transqr.transfer.candidates import two_step
from transqr.transfer.joint import JointDesign
from transqr.transfer.vote import level, vote
from transqr.tuning.workspace import Workspace
from transqr.validation import make_sample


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


def test_the_vote_follows_the_losses_and_not_their_units():
    losses, weights = np.random.default_rng(0).exponential(size=200), np.ones(200)
    rivals = np.array([losses, 1.01 * losses, 2 * losses])
    shares = vote(rivals, weights)
    assert shares[0] > shares[1] > shares[2] == 0 and shares.sum() == pytest.approx(1)
    np.testing.assert_allclose(vote(1e-9 * rivals, 1000 * weights), shares)
    np.testing.assert_allclose(vote(np.zeros((2, 200)), weights, [1, 3]), [0.25, 0.75])


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_the_level_covers_a_new_row(quantile):
    """For uniform residuals, the level is itself the chance that a new one lies below."""
    draws = np.random.default_rng(0).random((2000, 20))
    chances = [level(residuals, np.ones(20), quantile) for residuals in draws]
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


def test_a_given_alpha_binds_every_candidate():
    assert not fit_transfer(base(), alpha=100.0).coef_.any()


def test_a_held_out_response_does_not_reach_its_two_step_prediction():
    """Under the default settings, where the bandwidth and the tuned alpha have seen every row."""
    data = base()
    sample = make_sample(*data[:3], "WA")
    own = sample.rows(0)

    def predictions(y):
        moved = replace(sample, y=y)
        found = two_step(moved, Workspace(moved.domains([0]), True), Settings())
        return (y[own] - found.residuals)[:, sample.test[0, own]]

    held = sample.test[0] & (np.arange(sample.y.size) < own.stop)
    moved = np.abs(predictions(sample.y + 3 * held * data.X[:, 3]) - predictions(sample.y))
    assert moved[0].mean() < 0.3 * moved[1:].mean()  # the other folds trained on those rows


def test_a_source_far_away_in_x_counts_for_less_and_a_shifted_one_does_not():
    data = base()
    far, shifted = data.domain == "OR", data.domain == "ID"
    X, y = data.X + np.outer(far, [5, 0, 0, 0, 0]), data.y + 10 * (far | shifted)
    weights = fit_transfer(data._replace(X=X, y=y), sources="all").source_report_.pool_weight
    assert weights["OR"] < 0.15 * weights["ID"]


def test_flipped_sources_are_not_reported_as_used():
    data = base()
    model = fit_transfer(data._replace(y=np.where(data.domain == "WA", data.y, -data.y)))
    assert model.sources_ == [] and model.weights_.weight["target_only"] == 1


def test_a_target_of_one_row_is_refused_even_when_nothing_is_cross_validated():
    with pytest.raises(ValueError, match="at least 2 target rows"):
        fit_transfer(base(sizes=(1, 20)), alpha="pivotal", sources="all")
