"""The default method's parts: the joint design, the vote, and what the report says."""

import numpy as np
import pytest
from entries import base, fit_transfer
from scipy.linalg import block_diag

from transqr.design import Design
from transqr.joint import JointDesign
from transqr.validation import make_sample
from transqr.vote import level, vote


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
    np.testing.assert_allclose(design.pull(scores), scores @ explicit, atol=1e-10)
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
