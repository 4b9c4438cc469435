"""Group and sparse-group penalties: optimality, conquer's solutions, tuning and transfer."""

import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import group_violation, reference_slope, standardise
from scipy import sparse
from sklearn.preprocessing import SplineTransformer

from transqr import SmoothedQuantileRegressor, TransferQuantileRegressor, sqr_path
from transqr.objective.kernels import KERNELS
from transqr.objective.penalties import GROUP_PENALTIES, PENALTIES
from transqr.settings import NoiseLevel, Settings
from transqr.sites.sources import gather
from transqr.transfer.detection import keep_largest
from transqr.transfer.methods import run_method
from transqr.tuning import fitting
from transqr.tuning.fitting import fit, noise_alphas, pivotal_alpha
from transqr.tuning.workspace import Workspace
from transqr.validation import make_sample

pytestmark = pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")
REFERENCE = json.loads((Path(__file__).parent / "reference/conquer_groups.json").read_text())
METHODS = ("auto", "l1", "l0", "pooled", "target_only")
RULES = ("cv", "cv_1se", "pivotal", "bic", NoiseLevel((0.85,)))
each_penalty = pytest.mark.parametrize("penalty", GROUP_PENALTIES)


def fit_to(X, y, settings, weights=None):
    return fit(
        Workspace(make_sample(X, y, sample_weight=weights), settings.fit_intercept), settings
    )


def violation_of(model, X, y, settings, weights=None):
    settings = replace(settings, alpha=model.alpha, bandwidth=model.bandwidth)
    residuals = y - model.intercepts[0] - X @ model.coef
    weights = np.ones(len(y)) if weights is None else weights
    return group_violation(model.coef, residuals, X, weights, settings)


def draw(n=200, count=20, size=5, seed=1000):
    """The first two of `count` groups matter, through every column."""
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(n, count * size)), np.arange(count * size) // size
    slopes = 0.6 * (labels < 2) * (-1) ** np.arange(labels.size)
    return X, X @ slopes + rng.normal(size=n), labels, slopes


def is_whole(coef, labels):
    return np.array_equal(coef != 0, np.isin(labels, labels[coef != 0]))


@given(
    seed=st.integers(0, 2**31),
    n=st.integers(5, 120),
    p=st.integers(1, 150),
    count=st.integers(1, 40),
    correlations=st.tuples(*[st.sampled_from([0, 1, 10])] * 2),
    weighted=st.booleans(),
    mix=st.just(("group", 1)) | st.tuples(st.just("sparse_group"), st.sampled_from([0, 1, 20])),
    options=st.fixed_dictionaries(
        {
            "quantile": st.floats(0.02, 0.98),
            "kernel": st.sampled_from(KERNELS),
            "alpha": st.floats(2e-3, 0.5),
            "bandwidth": st.floats(0.01, 5) | st.just("auto"),
            "fit_intercept": st.booleans(),
            "standardize": st.booleans(),
        }
    ),
)
def test_every_fit_is_optimal(seed, n, p, count, correlations, weighted, mix, options):
    rng = np.random.default_rng(seed)
    labels, (within, between) = rng.integers(count, size=p), correlations
    X = rng.normal(size=(n, p)) + within * rng.normal(size=(n, count))[:, labels]
    X += between * rng.normal(size=(n, 1))
    y = (2 * X[:, 0] - X[:, -1]) / X.std() + rng.standard_t(2, n)
    X = X * rng.uniform(0.2, 5, p) + rng.normal(size=p)
    weights, factors = rng.exponential(size=n), rng.uniform(0.5, 2, p)
    weights[0] = factors[0] = 0
    if not weighted:
        weights = factors = None
    settings = Settings(
        penalty=mix[0],
        l1_ratio=mix[1],
        penalty_factor=factors,
        feature_groups=labels,
        **options,
    )
    model = fit_to(X, y, settings, weights)
    assert model.violation <= settings.tol
    # Where a few rows are interpolated, the bandwidth nears the rounding of the residuals.
    rounding = 1e-15 * np.abs(y).max() / model.bandwidth / model.alpha
    assert violation_of(model, X, y, settings, weights) <= 1.001 * settings.tol + rounding


@pytest.mark.parametrize(
    "table, solution",
    [(table, one) for table in REFERENCE["tables"] for one in table["solutions"]],
)
def test_solutions_match_conquer(table, solution):
    """conquer's SDs divide by n - 1, and its sparse-group penalty is twice ours."""
    X, y = np.array(table["X"]), np.array(table["y"])
    penalty = solution["penalty"].replace("-", "_")
    unit = np.sqrt(len(y) / (len(y) - 1)) * (2 if penalty == "sparse_group" else 1)
    path = sqr_path(
        X,
        y,
        quantile=solution["tau"],
        alphas=[unit * solution["lambda"]],
        bandwidth=solution["h"],
        kernel=solution["kernel"].lower().replace("parabolic", "epanechnikov"),
        penalty=penalty,
        feature_groups=table["group"],
        tol=1e-8,
    )
    ours, theirs = np.append(path.intercepts, path.coefs), np.array(solution["coeff"])
    np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=0)
    np.testing.assert_array_equal(ours != 0, theirs != 0)


@each_penalty
@pytest.mark.parametrize("standardize", [True, False])
def test_a_path_begins_where_a_group_enters_and_is_optimal_throughout(penalty, standardize):
    X, y, labels, _ = draw(60, 100)
    X *= np.linspace(0.5, 3, labels.size)
    options = {"penalty": penalty, "feature_groups": labels, "standardize": standardize}
    path = sqr_path(X, y, alphas=30, **options)
    assert not path.coefs[0].any() and path.coefs[1].any()
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts):
        settings = Settings(0.5, alpha, path.bandwidth, **options)
        assert (
            group_violation(coef, y - intercept - X @ coef, X, np.ones(60), settings) < 1.001e-4
        )
    assert all(is_whole(coef, labels) for coef in path.coefs) == (penalty == "group")


def test_a_group_that_a_lasso_gathered_in_part_is_completed():
    """The rest of this group has a gradient that is too small to show in its dual norm."""
    X, y, *_ = draw(400, 1, 3)
    y -= 0.55 * X[:, 2]
    workspace = Workspace(make_sample(X, y), True)
    workspace.working.add(np.arange(2))
    settings = Settings(0.5, 0.1, 0.5, "group", tol=0.03, feature_groups=[0, 0, 0])
    assert violation_of(fit(workspace, settings), X, y, settings) < 0.03


def splines(rng):
    U = rng.lognormal(size=(300, 6))
    X = SplineTransformer(n_knots=8, knots="quantile").fit_transform(U)
    return X, np.log(U[:, 0]) + np.sin(U[:, 1]), np.arange(60) // 10


def factors(rng):
    """Every level has a dummy, many are rare, and some are absent."""
    levels = 250, 20, 4
    codes = [np.minimum(rng.geometric(4 / k, 600), k) - 1 for k in levels]
    X = np.hstack([np.eye(k)[code] for k, code in zip(levels, codes)])
    return X, rng.normal(size=250)[codes[0]] + codes[2], np.repeat([0, 1, 2], levels)


def spectra(rng):
    peaks = np.exp(-0.5 * ((np.linspace(0, 1, 120) - rng.random((15, 1))) / 0.03) ** 2)
    amounts = rng.normal(size=(200, 15))
    X = amounts @ peaks + 1e-3 * rng.normal(size=(200, 120))
    return X, 3 * amounts[:, 3], np.arange(120) // 8


def copies(rng):
    X = np.tile(rng.normal(size=(100, 6)), 3)
    return X, X[:, 0] - X[:, 4], np.arange(18) // 9


@each_penalty
@pytest.mark.parametrize("design", [splines, factors, spectra, copies])
def test_dependent_columns_are_tuned_and_solved(design, penalty):
    rng = np.random.default_rng(1000)
    X, signal, labels = design(rng)
    y = signal + 0.3 * rng.normal(size=signal.size)
    settings = Settings(0.5, penalty=penalty, feature_groups=labels)
    model = fit_to(X, y, settings)
    assert violation_of(model, X, y, settings) < 1.001e-4 and model.n_iter < 100
    assert np.mean(np.abs(y - model.residuals - signal)) < 0.25


@each_penalty
@pytest.mark.parametrize("rule", RULES)
def test_groups_of_one_are_the_lasso(penalty, rule):
    X, y, labels, _ = draw()
    lasso = fit_to(X, y, Settings(alpha=rule, penalty="lasso"))
    for alone in (None, np.arange(labels.size)):
        ours = fit_to(X, y, Settings(alpha=rule, penalty=penalty, feature_groups=alone))
        np.testing.assert_array_equal(ours.coef, lasso.coef)


def test_l1_ratio_leads_from_the_group_penalty_to_the_lasso():
    X, y, labels, _ = draw()
    lasso = Settings(0.5, 0.03, 0.5, "lasso", tol=1e-7)
    group = replace(lasso, penalty="group", feature_groups=labels)
    for ratio, limit in ((0, group), (1e6, lasso)):
        mixed = fit_to(X, y, replace(group, penalty="sparse_group", l1_ratio=ratio))
        np.testing.assert_allclose(mixed.coef, fit_to(X, y, limit).coef, atol=1e-5)


def test_l1_ratio_adds_a_ridge_to_the_group_penalty():
    X, y, labels, _ = draw()
    settings = Settings(0.5, 0.1, 0.5, "group", 0.5, tol=1e-8, feature_groups=labels)
    model, (Z, sd) = fit_to(X, y, settings), standardise(X, np.full(200, 1 / 200))
    slopes = (model.coef * sd)[:10].reshape(2, 5)
    descent = (reference_slope(model.residuals, 0.5, 0.5, "gaussian") @ Z / 200)[:10]
    of_norm = 0.05 * np.sqrt(5) * slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    ridge = (descent.reshape(2, 5) - of_norm) / slopes  # alpha / 2, over a scale near 1
    assert np.ptp(ridge) < 1e-6 and 0.03 < ridge.mean() < 0.06


@each_penalty
@pytest.mark.parametrize("rule", RULES)
def test_every_rule_finds_the_groups_that_matter(penalty, rule):
    X, y, labels, _ = draw(400)
    model = fit_to(X, y, Settings(alpha=rule, penalty=penalty, feature_groups=labels))
    found = set(labels[model.coef != 0])
    assert {0, 1} <= found and len(found) <= {"cv": 20, "cv_1se": 10}.get(rule, 4)


def test_bic_stops_once_the_fit_is_all_but_unpenalised(monkeypatch):
    """Even the full model is within its patience here, and the last alphas are slow to solve."""
    X, y, labels, _ = draw(400, 6, 5)
    losses = Mock(wraps=fitting.check_loss)
    monkeypatch.setattr(fitting, "check_loss", losses)
    fit_to(X, y, Settings(alpha="bic", penalty="group", feature_groups=labels))
    assert 10 < losses.call_count < 50


@each_penalty
@pytest.mark.parametrize("correlation", [0, 0.95])
def test_rules_from_noise_keep_out_useless_groups_as_they_do_columns(penalty, correlation):
    """One group's gradient is mostly noise of one column if they are alike, and else less."""
    rng, labels = np.random.default_rng(1000), np.arange(400) // 8
    X = np.sqrt(1 - correlation) * rng.normal(size=(300, 400))
    X += np.sqrt(correlation) * rng.normal(size=(300, 50))[:, labels]
    settings = Settings(0.3, penalty=penalty, feature_groups=labels)
    workspace = Workspace(make_sample(X, rng.normal(size=300)), True)
    solver = workspace.solver(settings, [workspace.problem(settings, 1.0)], 1.0)
    Z, _ = standardise(X, np.full(300, 1 / 300))
    noise = np.abs((0.3 - (rng.random((2000, 300)) < 0.3)) @ Z / 300).reshape(-1, 50, 8)

    def enters(alpha):
        l1 = alpha / 2 if penalty == "sparse_group" else 0
        return np.mean(np.maximum(noise - l1, 0) ** 2, axis=2) > (alpha - l1) ** 2

    (level,) = noise_alphas(workspace, settings, 300, solver, NoiseLevel((0.7,)))
    assert enters(level).mean() == pytest.approx(0.05, rel=0.25)  # beyond 0.7 sqrt(2 log 51)
    pivotal = pivotal_alpha(workspace, settings, solver) / 1.1
    assert enters(pivotal).any(axis=1).mean() == pytest.approx(0.1, abs=0.05)


@each_penalty
@pytest.mark.parametrize("rule", RULES)
def test_units_order_labels_and_constant_columns_change_nothing(penalty, rule):
    X, y, labels, _ = draw(100, 8, 3)
    rng = np.random.default_rng(0)
    settings = Settings(0.7, rule, penalty=penalty, feature_groups=labels)
    plain = fit_to(X, y, settings).residuals
    order = rng.permutation(25)
    moved = np.column_stack([(X + 30) * 10.0 ** rng.integers(-6, 6, 24), np.ones(100)])[
        :, order
    ]
    names = [("term", str(label)) for label in np.append(labels, 0)[order]]
    changed = fit_to(moved, 1e5 * (y - 9), replace(settings, feature_groups=names))
    np.testing.assert_allclose(changed.residuals / 1e5, plain, atol=2e-3)


@each_penalty
def test_sparse_columns_and_integer_weights_are_dense_repeated_rows(penalty):
    rng = np.random.default_rng(1000)
    X, signal, labels = factors(rng)
    y, counts = signal + rng.normal(size=600), rng.integers(0, 4, 600)
    settings = Settings(0.5, 0.015, 1.0, penalty, tol=1e-8, feature_groups=labels)
    weighted = fit_to(sparse.csr_array(X), y, settings, counts)
    repeated = fit_to(X.repeat(counts, axis=0), y.repeat(counts), settings)
    assert np.count_nonzero(weighted.coef) > 50
    np.testing.assert_allclose(weighted.coef, repeated.coef, atol=1e-5)


def test_no_penalty_leaves_no_groups():
    X, y, labels, _ = draw(100, 3, 3)
    lasso = Settings(0.5, 0, 0.5, "lasso")
    group = replace(lasso, penalty="group", feature_groups=labels)
    np.testing.assert_allclose(fit_to(X, y, group).coef, fit_to(X, y, lasso).coef, atol=1e-5)


def domains():
    """Each of three sources differs from the target in a group of its own; a fourth is hostile."""
    X, y, labels, slopes = draw(60 + 4 * 200, 15, 4)
    domain = np.repeat(np.arange(5), [60, 200, 200, 200, 200])
    for k in (1, 2, 3):
        y += 0.3 * (domain == k) * X[:, labels == 1 + k].sum(axis=1)
    y += (domain == 4) * (X[:, labels >= 5].sum(axis=1) - 3 * X @ slopes)
    return make_sample(X, y, domain, 0), labels, slopes


def transfer(method, sample, **options):
    sources = gather(sample, list(range(sample.starts.size - 1)), {}, None)
    return run_method(method, sources, None, Settings(**options), np.array([0.5]))[0]


@each_penalty
@pytest.mark.parametrize("method", METHODS)
def test_every_method_selects_groups_and_gains_from_the_sources(method, penalty):
    sample, labels, slopes = domains()
    model = transfer(method, sample, penalty=penalty, feature_groups=labels)
    error = np.linalg.norm(model.coef - slopes)
    assert error < (1.0 if method == "target_only" else 0.55)
    assert not model.detection or model.detection.sources == [1, 2, 3]
    fits = [one.coef for step in model.steps.values() for one in step]
    blocks = np.concatenate(fits).reshape(-1, labels.size)
    assert all(is_whole(block, labels) for block in blocks) == (penalty == "group")


def test_the_joint_fit_selects_each_domains_groups_apart():
    sample, labels, _ = domains()
    model = transfer(
        "auto", sample.domains([0, 1, 2, 3]), penalty="group", feature_groups=labels
    )
    lengths = np.linalg.norm(model.steps["joint"][0].coef.reshape(-1, 15, 4), axis=2)
    assert lengths[0, :2].all() and lengths[2:5].argmax(axis=1).tolist() == [2, 3, 4]
    assert np.count_nonzero(lengths[1:5]) < 12


@pytest.mark.parametrize("method", METHODS)
def test_groups_of_one_transfer_as_the_lasso(method):
    sample, labels, _ = domains()
    alone = transfer(method, sample, penalty="sparse_group", feature_groups=range(labels.size))
    np.testing.assert_array_equal(alone.coef, transfer(method, sample, penalty="lasso").coef)


@pytest.mark.parametrize("transfers", [False, True])
def test_an_estimator_takes_or_leaves_each_term_of_a_table(transfers):
    rng = np.random.default_rng(1000)
    codes = rng.integers(8, size=(600, 3))
    table = pd.DataFrame(np.array(list("abcdefgh"))[codes], columns=["site", "ward", "shift"])
    y = rng.normal(size=8)[codes[:, 0]] + 0.5 * rng.normal(size=600)
    options = {"penalty": "group", "alpha": "pivotal"}
    if transfers:
        model = TransferQuantileRegressor(target=0, **options).fit(
            table, y, np.arange(600) // 200
        )
    else:
        model = SmoothedQuantileRegressor(**options).fit(table, y)
    assert [name.startswith("site") for name in model.coef_names_] == (
        model.coef_ != 0
    ).tolist()


def test_a_contrast_keeps_its_longest_groups_whole():
    X, y, labels, _ = draw(60, 10, 3)
    contrast = np.r_[0.1, 0.9, 0, 0.7, 0.7, 0.7, 0.6, 0.6, 0.6, np.full(21, 0.1)]
    settings = Settings(penalty="group", feature_groups=labels, standardize=False)
    kept = keep_largest(contrast, Workspace(make_sample(X, y), True), 30, settings)
    np.testing.assert_array_equal(kept, contrast * np.isin(labels, [1, 2]))


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "a", "b", "a"],
        [1, 1, "1", 1],
        pd.Categorical(["z", "z", "b", "z"]),
        pd.Series([7.5, 7.5, -1, 7.5]),
        np.array([9, 9, -1, 9]),
        [("a", 1), ("a", 1), ("a", 2), ("a", 1)],
    ],
)
def test_any_labels_will_do(labels):
    assert Settings(penalty="group", feature_groups=labels).feature_groups.tolist() == [
        0,
        0,
        1,
        0,
    ]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"bandwidth": 0}, "bandwidth must be positive with penalty='group'"),
        ({"penalty": "sparse_group", "bandwidth": {"debias": 0}}, "bandwidth.*'sparse_group'"),
        *(({"penalty": name}, f"feature_groups.*'{name}'") for name in ("auto", *PENALTIES)),
        ({"feature_groups": [0, 0, 1]}, "feature_groups has 3 entries, but X has 4"),
        ({"feature_groups": [0, 0, np.nan, None]}, "feature_groups.*missing"),
        *(
            ({"feature_groups": wrong}, "feature_groups.*one label for each column")
            for wrong in (2, "aabb", [[0, 1], [2, 3]], {0: "a"}, {0, 1, 2, 3}, np.eye(4))
        ),
        ({"l1_ratio": 2}, "l1_ratio must be from 0 to 1"),
        ({"penalty": "sparse_group", "l1_ratio": -1}, "l1_ratio must be a number >= 0"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(options, message):
    X, y, labels, _ = draw(30, 2, 2)
    with pytest.raises(ValueError, match=message):
        fit_to(X, y, Settings(**{"penalty": "group", "feature_groups": labels} | options))
