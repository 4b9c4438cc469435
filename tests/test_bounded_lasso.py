import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import reference_loss
from scipy import optimize, sparse, stats
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator, parametrize_with_checks

from transqr import BoundedLasso, SmoothedQuantileRegressor
from transqr.bounded.proximal import BoundedPenalty, prox
from transqr.losses import Link, Loss
from transqr.validation import FewTailRowsWarning

rng = np.random.default_rng(0)
X = rng.normal(size=(100, 5))
INDEX = 2 * X[:, 0] - X[:, 1]
Y = INDEX + rng.standard_t(2, size=100)
LABELS = 1.0 * (INDEX + rng.logistic(size=100) > 0)
COUNTS = 1.0 * rng.poisson(np.exp(INDEX / 3))
BENT = np.tanh(INDEX / 2) + 0.2 * rng.normal(size=100)


def cauchy_value(t, y):
    return np.log1p((t - y) ** 2) / 2


def cauchy_slope(t, y):
    return (t - y) / (1 + (t - y) ** 2)


CAUCHY = Loss(cauchy_value, cauchy_slope)
# Options, a response, and the loss written out afresh.
CASES = {
    "squared": ({}, Y, lambda t, y: (y - t) ** 2 / 2),
    "logistic": ({"loss": "logistic"}, LABELS, lambda t, y: np.logaddexp(0, t) - y * t),
    "poisson": ({"loss": "poisson"}, COUNTS, lambda t, y: np.exp(t) - y * t),
    "tanh": ({"link": "tanh"}, BENT, lambda t, y: (y - np.tanh(t)) ** 2 / 2),
    "sigmoid": ({"link": "sigmoid"}, LABELS, lambda t, y: (y - expit(t)) ** 2 / 2),
    "quantile": (
        {"loss": "quantile", "quantile": 0.3, "bandwidth": 0.5},
        Y,
        lambda t, y: reference_loss(y - t, 0.3, 0.5, "gaussian"),
    ),
    "own": ({"loss": CAUCHY}, Y, cauchy_value),
}
each_loss = pytest.mark.parametrize("case", CASES)


def fit(case, X=X, y=None, sample_weight=None, **options):
    own, response, _ = CASES[case]
    model = BoundedLasso(**own | options)
    return model.fit(X, response if y is None else y, sample_weight)


@parametrize_with_checks(
    [
        BoundedLasso(),
        BoundedLasso("logistic", tol=1e-8, fit_intercept=True, standardize=True),
        BoundedLasso("poisson", tol=1e-8, radius=5, domain="box", fit_intercept=True),
        BoundedLasso("quantile", tol=1e-8, radius=5, bandwidth=0.5),
    ]
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_scikit_learns_contract_with_an_own_loss():
    # Apart, since its name would hold the functions' addresses, which differ between workers.
    check_estimator(BoundedLasso(CAUCHY, tol=1e-8, n_starts=2), on_skip=None)


@each_loss
@pytest.mark.parametrize("domain, radius", [("ball", 0.7), ("box", 0.3), ("ball", 50)])
def test_matches_scipy(case, domain, radius):
    _, y, loss = CASES[case]
    factors = np.array([1, 2, 0, 0.5, 1])
    weights = np.arange(100) % 3

    def objective(parts):
        index = X @ (parts[:5] - parts[5:10]) + parts[10]
        return (
            np.average(loss(index, y), weights=weights)
            + 0.02 * np.tile(factors, 2) @ parts[:10]
        )

    ball = optimize.LinearConstraint([1] * 10 + [0], ub=radius if domain == "ball" else 99)
    bounds = [(0, radius)] * 10 + [(None, None)]
    best = optimize.minimize(
        objective, np.zeros(11), bounds=bounds, constraints=ball, tol=1e-14
    )
    options = {"alpha": 0.02, "radius": radius, "domain": domain, "penalty_factor": factors}
    model = fit(case, sample_weight=weights, fit_intercept=True, tol=1e-6, **options)
    assert model.objective_ == pytest.approx(best.fun, abs=1e-9)
    assert_allclose(model.coef_, best.x[:5] - best.x[5:10], atol=1e-4)
    assert model.intercept_ == pytest.approx(best.x[10], abs=1e-4)


def test_matches_scikit_learn():
    wide = np.hstack([X, rng.normal(size=(100, 300))])
    # Before 1.8, scikit-learn ignores l1_ratio here and would fit a ridge.
    l1 = {"penalty": "l1"} if LogisticRegression().l1_ratio is None else {"l1_ratio": 1}
    peer = LogisticRegression(
        **l1, C=0.5, solver="liblinear", fit_intercept=False, tol=1e-8, max_iter=1000
    ).fit(wide, LABELS)
    model = fit("logistic", wide, alpha=0.02, tol=1e-7)
    assert_allclose(model.coef_, peer.coef_[0], atol=1e-5)
    assert_allclose(model.predict_proba(wide), peer.predict_proba(wide), atol=1e-5)
    model = fit("squared", wide, alpha=0.1, fit_intercept=True, tol=1e-7)
    assert_allclose(
        model.coef_, Lasso(0.1, tol=1e-12, max_iter=9999).fit(wide, Y).coef_, atol=1e-5
    )
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(X, COUNTS)
    model = fit("poisson", alpha=0, fit_intercept=True)
    assert model.score(X, COUNTS) == pytest.approx(peer.score(X, COUNTS))
    assert_allclose(model.predict(X), peer.predict(X), rtol=1e-5)


@given(st.integers(0, 10**6), st.floats(0.01, 10), st.booleans())
def test_prox_meets_its_variational_inequality(seed, radius, box):
    rng = np.random.default_rng(seed)
    z, steps, thresholds = 3 * rng.normal(size=6), rng.lognormal(size=6), rng.random(6)
    v = prox(z, steps, BoundedPenalty(thresholds, radius, box))
    order = np.inf if box else 1
    assert np.linalg.norm(v, order) <= radius * (1 + 1e-14)
    rivals = np.vstack([rng.normal(size=(200, 6)), v + 1e-3 * rng.normal(size=(200, 6))])
    rivals /= np.maximum(np.linalg.norm(rivals, order, axis=1, keepdims=True) / radius, 1)
    gain = (rivals - v) @ ((z - v) / steps) - (np.abs(rivals) - np.abs(v)) @ thresholds
    assert gain.max() <= 1e-10


@given(
    st.integers(0, 10**6),
    st.sampled_from(list(CASES)),
    st.floats(-4, 0),
    st.floats(-2, 2),
    st.sampled_from(["ball", "box"]),
)
def test_every_fit_is_feasible_and_stationary(seed, case, log_alpha, log_radius, domain):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(20, 60), rng.integers(1, 80)
    design = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * rng.lognormal(size=p)
    alpha, radius, (_, y, loss) = 10**log_alpha, 10**log_radius, CASES[case]
    options = {"alpha": alpha, "radius": radius, "domain": domain, "fit_intercept": False}
    v = fit(case, design, y[:n], n_starts=1, **options).coef_
    assert np.linalg.norm(v, np.inf if domain == "box" else 1) <= radius * (1 + 1e-12)
    t = design @ v
    gradient = (loss(t + 1e-5, y[:n]) - loss(t - 1e-5, y[:n])) / 2e-5 @ design / n
    # The most that the linearised objective can fall within the domain.
    excess = np.maximum(np.abs(gradient) - alpha, 0)
    fall = gradient @ v + alpha * np.abs(v).sum()
    fall += radius * (excess.sum() if domain == "box" else excess.max())
    assert fall <= 1e-3 * radius * p * max(alpha, np.abs(gradient).max(), 1e-3)


def test_starts_rescue_a_loss_that_is_not_convex():
    sine = Link(np.sin, np.cos)
    y = np.sin(INDEX)
    one, many = (BoundedLasso(link=sine, n_starts=k).fit(X, y) for k in (1, 40))
    assert many.objective_ == pytest.approx(many.start_objectives_.min())
    assert many.objective_ < one.objective_ / 2
    assert_allclose(many.coef_, [2, -1, 0, 0, 0], atol=0.05)


@pytest.mark.parametrize("case", ["squared", "quantile"])
@pytest.mark.parametrize("factor, shift", [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_of_y(case, factor, shift):
    options = {"fit_intercept": True, "radius": 2.0, "alpha": 0.02}
    base = fit(case, **options)
    options["radius"] *= factor
    options |= {"alpha": 0.02 * factor} if case == "squared" else {"bandwidth": 0.5 * factor}
    moved = fit(case, y=Y * factor + shift, **options)
    assert_allclose((moved.predict(X) - shift) / factor, base.predict(X), atol=1e-5)


@pytest.mark.parametrize("factor, shift", [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e9)])
def test_the_default_quantile_fit_is_the_quantile_regressors(factor, shift):
    options = {"quantile": 0.8, "alpha": 0.03, "fit_intercept": True, "standardize": True}
    model = BoundedLasso("quantile", **options).fit(X, Y * factor + shift)
    peer = SmoothedQuantileRegressor(**options).fit(X, Y)
    assert model.bandwidth_ / factor == pytest.approx(peer.bandwidth_, rel=1e-4)
    assert_allclose((model.predict(X) - shift) / factor, peer.predict(X), atol=1e-3)


@each_loss
def test_units_of_a_column(case):
    units = np.array([1e-12, 1e9, 1, 1, 1])
    for options in ({"standardize": True, "radius": 1.5}, {"alpha": 0}):
        base = fit(case, fit_intercept=True, **options)
        moved = fit(case, X * units + [0, 0, 1e9, 0, 0], fit_intercept=True, **options)
        assert_allclose(moved.coef_ * units, base.coef_, atol=1e-4)


@each_loss
def test_constant_columns_get_zero(case):
    padded = np.column_stack([X, np.full(100, 0.1), np.zeros(100)])
    for alpha in (0, 0.01):
        options = {"alpha": alpha, "fit_intercept": True, "standardize": True}
        coef = fit(case, padded, **options).coef_
        assert_array_equal(coef[5:], 0)
        assert_allclose(coef[:5], fit(case, **options).coef_, atol=1e-4)


@each_loss
def test_collinear_columns_converge(case):
    dummies = np.eye(3)[np.arange(100) % 3]
    near = 0.999 * X[:, 0] + 0.0447 * rng.normal(size=100)
    design = np.column_stack([X, X[:, 0], near, dummies])
    for alpha in (0, 1e-3):
        model = fit(case, design, alpha=alpha, radius=30, fit_intercept=True)
        assert model.objective_ <= fit(case, alpha=alpha, fit_intercept=True).objective_ + 1e-7


@pytest.mark.parametrize(
    "case, bandwidth",
    [("squared", "auto"), ("poisson", "auto"), ("quantile", "auto"), ("quantile", 0.5)],
)
@pytest.mark.parametrize(
    "y", [np.full(100, 3.0), np.zeros(100), COUNTS * (X[:, 2] > 0.8), np.minimum(COUNTS, 1)]
)
def test_degenerate_responses(case, y, bandwidth):
    prediction = fit(case, y=y, fit_intercept=True, bandwidth=bandwidth).predict(X)
    assert np.abs(np.mean(prediction - y)) < (0.5 if case == "quantile" else 1e-4)


@pytest.mark.parametrize("quantile", [0.01, 0.99])
@pytest.mark.parametrize("kernel", ["gaussian", "uniform"])
def test_tails_and_outliers(quantile, kernel):
    y = INDEX + np.random.default_rng(1).standard_cauchy(100)
    options = {"quantile": quantile, "kernel": kernel, "bandwidth": 0.05, "fit_intercept": True}
    inner = np.argmin(y) if quantile > 0.5 else np.argmax(y)
    wild = np.where(np.arange(100) == inner, y * 1e14, y)
    with pytest.warns(FewTailRowsWarning):
        base, moved = fit("quantile", y=y, **options), fit("quantile", y=wild, **options)
    assert_allclose(moved.coef_, base.coef_, atol=1e-2)
    assert np.mean(y <= base.predict(X)) == pytest.approx(quantile, abs=0.04)


def test_huge_counts():
    y = np.exp(20 + INDEX / 3).round()
    model = fit("poisson", y=y, fit_intercept=True)
    assert_allclose([model.intercept_, *model.coef_], [20, 2 / 3, -1 / 3, 0, 0, 0], atol=1e-6)


@each_loss
def test_weights_equal_repeats(case):
    counts, y = np.arange(100) % 4, CASES[case][1]
    options = {"fit_intercept": True, "standardize": True}
    repeated = fit(case, X.repeat(counts, axis=0), y.repeat(counts), **options)
    for scale in (1, 1000):
        weighted = fit(case, sample_weight=scale * counts, **options)
        assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-7)


def test_free_columns_are_always_fitted():
    coef = fit("squared", alpha=99, penalty_factor=np.zeros(5)).coef_
    assert_allclose(coef, np.linalg.lstsq(X, Y)[0], atol=1e-6)
    assert_array_equal(
        fit("squared", alpha=99, penalty_factor=[1, 1, 0, 1, 1]).coef_ != 0, np.eye(5)[2]
    )


WHOLE = (4 * X).round()
NAMES = list("abcde")


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int64,
        np.asfortranarray,
        np.ndarray.tolist,
        read_only,
        lambda a: a.repeat(2, axis=1)[:, ::2],
        sparse.csr_matrix,
        sparse.coo_array,
        lambda a: pd.DataFrame(a, columns=NAMES).astype(pd.SparseDtype(float, 0)),
        lambda a: pd.DataFrame(a, columns=NAMES).astype("Int64"),
        lambda a: pl.DataFrame(a, schema=NAMES),
    ],
)
@pytest.mark.parametrize("extras", [False, True])
def test_containers_agree(convert, extras):
    options = {"fit_intercept": extras, "standardize": extras, "radius": 0.6, "tol": 1e-7}
    expected = fit("logistic", WHOLE, **options).decision_function(WHOLE)
    model = fit("logistic", convert(WHOLE), **options)
    assert_allclose(model.decision_function(convert(WHOLE)), expected, atol=1e-6)
    assert len(prox.signatures) == 1


@pytest.mark.parametrize("case", ["squared", "logistic"])
def test_bad_tables_are_refused_by_name(case):
    table, y = pd.DataFrame(X, columns=NAMES), pd.Series(CASES[case][1])
    model = fit(case, table, y)
    for call, cause in [
        (lambda: fit(case, table.assign(c="text")), r"\['c'\].*Pipeline"),
        (lambda: fit(case, table.assign(c=pd.Timestamp(0))), r"\['c'\].*Pipeline"),
        (lambda: fit(case, table.assign(d=np.inf)), r"\['d'\].*Pipeline"),
        (lambda: fit(case, table, y[::-1]), "another index"),
        (lambda: fit(case, table, y.where(y.index > 0)), "y contains NaN"),
        (lambda: fit(case, table, y[:50]), "100 rows, but y has 50"),
        (lambda: fit(case, table, penalty_factor=table.std()[::-1]), "penalty_factor's index"),
        (lambda: model.predict(table[NAMES[::-1]]), "same order"),
        (lambda: model.predict(table.assign(e=np.nan)), r"\['e'\]"),
        (lambda: model.score(table, y[::-1]), "another index"),
        (lambda: model.guarantee(table.assign(e=np.nan), sparsity=1), r"\['e'\]"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


@pytest.mark.parametrize("dtype", ["str", "category", "boolean", "Int64"])
def test_labels_of_any_type_agree_and_missing_ones_are_refused(dtype):
    y = pd.Series(LABELS).astype(int).astype(dtype)
    assert_array_equal(fit("logistic", y=y).coef_, fit("logistic").coef_)
    with pytest.raises(ValueError, match=r"missing labels|NaN"):
        fit("logistic", y=y.where(y.index > 0))


def test_a_large_model_runs_uncompiled_and_agrees():
    design = np.random.default_rng(1).normal(size=(1500, 700))
    y = design.sum(axis=1)
    assert_allclose(BoundedLasso(alpha=0).fit(design, y).coef_, 1, atol=1e-5)


def test_small_shapes_and_labels():
    model = fit("logistic", X[:, :1], np.where(LABELS, "yes", "no"))
    assert model.coef_.shape == (1,)
    assert model.predict([[3.0]]).tolist() == ["yes"]
    assert not hasattr(BoundedLasso(), "predict_proba")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"loss": "logisitc"}, "loss must be.*logistic"),
        ({"link": "probit"}, "link must be.*tanh"),
        ({"loss": "poisson", "link": "tanh"}, "link must be used with"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"radius": 0}, "radius"),
        ({"domain": "cube"}, "domain"),
        ({"loss": "quantile", "quantile": 95}, "quantile"),
        ({"loss": "quantile", "bandwidth": -1}, "bandwidth"),
        ({"loss": "quantile", "kernel": "normal"}, "kernel.*gaussian"),
        ({"penalty_factor": [1, 1]}, "penalty_factor"),
        ({"penalty_factor": [1, 1, 1, 1, -1]}, "penalty_factor"),
        ({"n_starts": 0}, "n_starts"),
        ({"fit_intercept": "no"}, "fit_intercept"),
        ({"random_state": -1}, "random_state"),
        ({"loss": "poisson"}, "y must be 0 or more"),
        ({"loss": "logistic"}, "continuous"),
        (
            {"loss": Loss(cauchy_value, lambda t, y: 2 * cauchy_slope(t, y))},
            "not the derivative",
        ),
        ({"loss": Loss(lambda t, y: cauchy_value(t, y).sum(), cauchy_slope)}, "shape"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        BoundedLasso(**options).fit(X, Y)


def test_problems_without_an_answer_are_refused():
    with pytest.raises(ValueError, match=r"5 columns are unpenalised, but 3 sample"):
        BoundedLasso(alpha=0).fit(X[:3], Y[:3])
    with pytest.raises(ValueError, match="separate the classes"):
        fit("logistic", y=INDEX > 0, alpha=0)
    for weights in (np.zeros(100), -np.ones(100)):
        with pytest.raises(ValueError, match="sample_weight"):
            fit("squared", sample_weight=weights)


def test_an_unfinished_fit_warns_and_a_failed_one_changes_nothing():
    with pytest.warns(ConvergenceWarning):
        model = fit("logistic", max_iter=1)
    assert model.kkt_violation_ > model.tol
    before = pickle.dumps(model)
    with pytest.raises(ValueError):
        model.fit(X[:, :2], Y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("n, p", [(200_000, 5), (50, 20_000)])
def test_no_square_array(n, p):
    design = rng.normal(size=(n, p))
    y = design[:, 0] + rng.normal(size=n)
    fit("squared")  # compile first
    tracemalloc.start()
    BoundedLasso(alpha=0.01, radius=0.002, domain="box").fit(design, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * design.nbytes


def test_grid_search_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), BoundedLasso("logistic"))
    search = GridSearchCV(pipeline, {"boundedlasso__alpha": [0.02, 5]}, scoring="roc_auc")
    assert search.fit(X, LABELS).best_params_ == {"boundedlasso__alpha": 0.02}


SIGNS = np.tile([[1.0, 1.0], [1.0, -1.0]], (50, 1))  # N = 100, W = 10, d = 1, kappa = 1
FACTOR = 3 * np.sqrt(11)  # the theorem's factor at K = 3
T = np.log(4 / 0.05)
DECLARED = Loss(cauchy_value, cauchy_slope, slope_bound=0.5, slope_lipschitz=1, growth=0.1)


@pytest.mark.parametrize(
    "options, lipschitz, growth",
    [
        ({"loss": "logistic"}, 10 * np.sqrt(T / 2), np.e / (1 + np.e) ** 2 / 2),
        ({"loss": "poisson"}, 10 * np.sqrt(2 * np.e * T) + T / 3, 1 / np.e / 2),
        ({"radius": np.inf}, 2 * 10 * np.sqrt(2 * np.log(40)), 0.5),
        (
            {"link": "tanh"},
            2 * (80 * 0.7698 * np.sqrt(np.log(4)) + (7.698 + 10) * np.sqrt(2 * T)),
            np.cosh(1) ** -4 / 2,
        ),
        (
            {"loss": DECLARED},
            80 * np.sqrt(2 * np.log(4))
            + 10 * np.sqrt(2 * T)
            + 8 * T
            + np.sqrt(50 * np.log(160)),
            0.1,
        ),
    ],
)
def test_guarantee_matches_worked_values(options, lipschitz, growth):
    promise = BoundedLasso(**{"radius": 1} | options).guarantee(SIGNS, Y, sparsity=2, noise=2)
    assert promise.failures == ()
    assert promise.alpha == pytest.approx(2 * lipschitz / 100, rel=1e-5)
    assert promise.error == pytest.approx(FACTOR * lipschitz * 2**0.5 / 100 / growth, rel=1e-5)


def test_quantile_guarantee_uses_the_errors_law():
    model = BoundedLasso("quantile", bandwidth=1, radius=1, fit_intercept=False)
    assert model.guarantee(SIGNS, sparsity=1, noise=1).failures == ()
    spread = np.sqrt(2)  # error plus jitter; the mean loss at u is half of E|N(u, 2)|
    growth = (stats.foldnorm.mean(2 / spread) - stats.foldnorm.mean(0)) * spread / 2 / 4
    assert model.guarantee(SIGNS, sparsity=1, noise=1).growth == pytest.approx(growth, rel=1e-3)
    assert 0 < model.guarantee(SIGNS, sparsity=1, noise=stats.cauchy()).growth < growth


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_guarantee_follows_the_units(container):
    base = BoundedLasso("logistic", radius=1).guarantee(SIGNS, sparsity=1)
    for options, alpha in [
        ({"radius": 100}, base.alpha / 100),
        ({"radius": 1, "standardize": True}, base.alpha),
        ({"radius": 100, "penalty_factor": [0.5, 0.5]}, base.alpha / 50),
    ]:
        small = BoundedLasso("logistic", **options).guarantee(
            container(SIGNS / 100), sparsity=1
        )
        assert (small.alpha, small.error) == pytest.approx((alpha, 100 * base.error))


@pytest.mark.parametrize(
    "options, design, cause",
    [
        ({"loss": "logistic", "radius": np.inf}, SIGNS, "growth"),
        ({"loss": "poisson", "radius": np.inf}, SIGNS, "Lipschitz"),
        ({"link": Link(np.sin, np.cos, 1, 1), "radius": 2}, SIGNS, "turns round"),
        ({"loss": CAUCHY}, SIGNS, "declares no slope_bound"),
        ({"loss": Loss(cauchy_value, cauchy_slope, slope_bound=0.4)}, SIGNS, "breaks"),
        ({"fit_intercept": True}, SIGNS, "penalises every"),
        ({"penalty_factor": [0, 1]}, SIGNS, "penalises every"),
        ({"loss": "quantile"}, SIGNS, "bandwidth"),
        ({"loss": "quantile", "bandwidth": 1}, SIGNS, "fit_intercept=False"),
        ({}, SIGNS[:, [0, 0]], "restricted eigenvalue"),
    ],
)
def test_guarantee_names_the_assumption_that_fails(options, design, cause):
    promise = BoundedLasso(**{"radius": 1} | options).guarantee(design, Y, sparsity=1, noise=1)
    assert promise.error == np.inf
    assert cause in " ".join(promise.failures)
