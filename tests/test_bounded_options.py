"""Every option of `BoundedLasso` does what it says under every loss, or is refused."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from test_bounded_lasso import CASES, INDEX, X, Y, each_loss, fit

from transqr import BoundedLasso
from transqr.losses import Link

OF_ONE_LOSS = {
    "link": (Link(np.arcsinh, lambda t: 1 / np.hypot(1, t)), ("squared", "tanh", "sigmoid")),
    "quantile": (0.9, ("quantile",)),
    "bandwidth": (2.0, ("quantile",)),
    "kernel": ("laplacian", ("quantile",)),
}
# For each other option: a value, and what it promises of the fit beside the default one.
PROMISES = {
    "alpha": (100, lambda new, old: old.coef_.any() and not new.coef_.any()),
    "radius": (0.2, lambda new, old: np.abs(new.coef_).sum() == pytest.approx(0.2)),
    "penalty_factor": ([1e4, 1, 1, 1, 1], lambda new, old: old.coef_[0] and not new.coef_[0]),
    "standardize": (True, lambda new, old: abs(new.objective_ - old.objective_) > 1e-6),
    "n_starts": (3, lambda new, old: new.start_objectives_.size == 3),
    "tol": (1e-7, lambda new, old: new.kkt_violation_ <= 1e-7),
}
TESTED_APART = {"loss", "domain", "fit_intercept", "max_iter", "random_state"}


def test_no_option_is_left_out():
    assert set(BoundedLasso().get_params()) == {*OF_ONE_LOSS, *PROMISES, *TESTED_APART}


@each_loss
@pytest.mark.parametrize("name", OF_ONE_LOSS)
def test_an_option_of_one_loss_is_refused_by_the_others(case, name):
    value, owners = OF_ONE_LOSS[name]
    if case in owners:
        moved = fit(case, **{name: value}).predict(X) - fit(case).predict(X)
        assert np.abs(moved).max() > 0.01
        return
    with pytest.raises(ValueError, match=f"{name} must be used with loss="):
        fit(case, **{name: value})
    with pytest.raises(ValueError, match=f"{name} must be used with loss="):
        BoundedLasso(**CASES[case][0], **{name: value}).guarantee(X, sparsity=1, noise=1)


@each_loss
@pytest.mark.parametrize("name", PROMISES)
def test_an_option_keeps_its_promise(case, name):
    value, kept = PROMISES[name]
    assert kept(fit(case, **{name: value}), fit(case))


@each_loss
def test_a_box_needs_a_radius(case):
    assert_allclose(np.abs(fit(case, domain="box", radius=0.1).coef_[:2]), 0.1)
    with pytest.raises(ValueError, match="domain must be used with a finite radius"):
        fit(case, domain="box")


@each_loss
def test_the_intercept(case):
    assert fit(case, fit_intercept=True).intercept_ != 0
    assert fit(case, fit_intercept=False).intercept_ == 0
    assert (fit(case).intercept_ != 0) == (case == "quantile")


@each_loss
def test_max_iter(case):
    with pytest.warns(ConvergenceWarning):
        assert fit(case, max_iter=1, tol=1e-9).n_iter_ == 1


def test_random_state_chooses_the_starts():
    first, again, other = (
        BoundedLasso(link=Link(np.sin, np.cos), n_starts=12, random_state=seed)
        .fit(X, np.sin(INDEX))
        .start_objectives_
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("options", [{}, {"radius": 5, "bandwidth": 0.3}])
@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_the_default_quantile_fit_covers(quantile, options):
    rng = np.random.default_rng(1000)
    design = rng.normal(size=(2000, 5))
    y = design[:, 0] + rng.normal(size=2000)
    model = BoundedLasso("quantile", quantile=quantile, **options).fit(design[:1000], y[:1000])
    assert np.mean(y[1000:] <= model.predict(design[1000:])) == pytest.approx(
        quantile, abs=0.04
    )


def test_a_saved_model_predicts_with_options_that_fitting_refuses():
    model = BoundedLasso(fit_intercept=False, n_starts=5).fit(X, Y)
    saved = pickle.dumps(model.set_params(quantile=0.9, domain="box"))
    assert_allclose(pickle.loads(saved).predict(X), X @ model.coef_)
