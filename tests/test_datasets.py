import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats

from transqr.datasets import load_crime, make_transfer_regression


def test_crime_is_complete_and_credited():
    data = load_crime()
    assert data.X.shape == (1993, 89)
    assert data.X.notna().all(axis=None)
    assert data.domain.nunique() == 46
    assert (data.y == 1).sum() == 44
    assert "Redmond" in data.DESCR and "CC BY 4.0" in data.DESCR


@pytest.mark.parametrize(("design", "rows"), [("l1", 150), ("l0", 400), ("hostile", 150)])
def test_default_sizes_are_the_papers(design, rows):
    data = make_transfer_regression(design)
    assert np.bincount(data.domain).tolist() == [200] + [rows] * 10
    assert data.X.shape == (len(data.y), 500)
    assert np.flatnonzero(data.coef).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("design", "order"), [("l1", 1), ("l0", 0)])
def test_good_sources_are_at_distance_m_and_others_at_twice_that(design, order):
    data = make_transfer_regression(design, n_sources=3, n_good=2, m=4)
    assert data.good_sources == [1, 2]
    assert_allclose(np.linalg.norm(data.source_coefs - data.coef, order, axis=1), [4, 4, 8])


def test_shift_and_slopes_are_used():
    data = make_transfer_regression("l0", n_features=8, coef=[3, -1], shift=0.25)
    assert data.coef.tolist() == [3, -1, 0, 0, 0, 0, 0, 0]
    assert set((data.source_coefs - data.coef).ravel()) == {0, 0.25}


def test_hostile_sources_depend_on_other_columns():
    data = make_transfer_regression("hostile", n_good=4)
    large = data.source_coefs[4:] > 0.25
    assert large[:, 5:10].all() and not large[:, :5].any()
    assert (large.sum(axis=1) == 10).all()
    assert_allclose(np.abs(data.source_coefs[4:] - 0.5 * large), 10 / 500)


@pytest.mark.parametrize(("noise", "law"), [("gaussian", stats.norm()), ("t", stats.t(1.5))])
def test_noise_is_centred_at_the_quantile_in_every_domain(noise, law):
    data = make_transfer_regression("l0", n_features=10, quantile=0.2, noise=noise)
    coefs = np.vstack([data.coef, data.source_coefs])[data.domain]
    errors = data.y - (data.X * coefs).sum(axis=1)
    assert stats.kstest(errors + law.ppf(0.2), law.cdf).pvalue > 0.01


def test_a_source_adds_rank_one_to_the_autoregressive_covariance():
    data = make_transfer_regression(
        n_target=50_000, n_source=50_000, n_sources=1, n_features=8, correlation=0.8
    )
    sigma = linalg.toeplitz(0.8 ** np.arange(8))
    target, source = (np.cov(data.X[data.domain == k].T) for k in (0, 1))
    assert_allclose(target, sigma, atol=0.03)
    *rest, largest = np.linalg.eigvalsh(source - sigma)
    assert largest > 0.2 and np.abs(rest).max() < 0.08


def test_heavy_tailed_predictors_are_t4():
    data = make_transfer_regression(n_target=20_000, n_sources=0, n_features=5, predictors="t")
    assert stats.kstest(data.X[:, 3], stats.t(4).cdf).pvalue > 0.01


def test_target_rows_depend_on_the_seed_and_not_on_the_sources():
    few, many = (make_transfer_regression(n_sources=k, n_features=20) for k in (1, 6))
    assert_array_equal(few.y[:200], many.y[:200])
    assert few.y[0] != make_transfer_regression(n_features=20, random_state=1).y[0]


@pytest.mark.parametrize(
    "options",
    [
        {"design": "l2"},
        {"noise": "laplace"},
        {"predictors": "uniform"},
        {"quantile": 1},
        {"quantile": np.nan},
        {"correlation": 1},
        {"shift": np.inf},
        {"n_target": 0},
        {"n_source": 1.5},
        {"n_sources": -1},
        {"n_good": 11},
        {"m": -1},
        {"m": 1.5, "design": "l0"},
        {"m": 300, "design": "l0"},
        {"coef": [[1.0]]},
        {"n_features": 4},
        {"n_features": 14, "design": "hostile"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        make_transfer_regression(**options)
