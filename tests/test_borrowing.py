"""Intervals that borrow, shared slopes, contrasts, the intercept and joint tests."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.linear_model import QuantileRegressor

from transqr import (
    HierarchicalQuantileRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    coefficient_table,
    wald_test,
)
from transqr.datasets import make_transfer_regression

ENDS = ["estimate", "lower", "upper"]
QUESTIONS = [{}, {"borrow": True}, {"of": "shared"}, {"of": "contrast"}]


def sites(sizes=(60, *[150] * 6), p=4, sd=0.0, seed=0):
    rng = np.random.default_rng(seed)
    domain = np.repeat(range(len(sizes)), sizes)
    X = rng.normal(size=(domain.size, p))
    slopes = (np.arange(p) < 2) + sd * rng.normal(size=(len(sizes), p))
    return X, np.vecdot(X, slopes[domain]) + domain + rng.normal(size=domain.size), domain


def fitted(X, y, domain, quantile=0.5, **options):
    model = TransferQuantileRegressor(
        quantile, target=0, method="pooled", alpha=0.05, **options
    )
    return model.fit(X, y, domain), X, y, domain


def table_of(X, y, domain, **options):
    table = coefficient_table(*fitted(X, y, domain), **options)
    assert (np.isfinite(table.drop(columns="note")).all(axis=1) | (table.note != "")).all()
    return table


def narrowing(*data, **options):
    return table_of(*data, borrow=True, **options).std_err / table_of(*data, **options).std_err


def test_borrowing_narrows_as_far_as_the_domains_agree():
    ratios = [
        np.mean([narrowing(*sites(sd=sd, seed=seed)) for seed in range(3)])
        for sd in (0, 0.2, 3)
    ]
    assert ratios[0] < 0.55 < ratios[1] < ratios[2]
    assert_allclose(ratios[2], 1, atol=0.05)


@pytest.mark.parametrize("departure", [3, 1e6])
def test_a_target_that_plainly_differs_keeps_its_own_interval(departure):
    X, y, domain = sites()
    y += departure * X[:, 1] * (domain == 0)
    own, borrowed = (table_of(X, y, domain, borrow=flag)[ENDS] for flag in (False, True))
    assert_allclose(borrowed.loc[1], own.loc[1], atol=0.01, rtol=0)
    assert wald_test(*fitted(X, y, domain), of="contrast").p_value < 1e-4


def test_the_shared_slope_and_the_contrast_add_up():
    data = sites(sizes=[300] * 12, sd=0.5)
    own, _, shared, contrast = (table_of(*data, intercept=True, **q) for q in QUESTIONS)
    for column in ("coef", "estimate"):
        assert_allclose(shared[column] + contrast[column], own[column], atol=1e-9)
    assert_allclose(shared.spread[1:].mean(), 0.5, rtol=0.25)
    assert_allclose(shared.spread["Intercept"], np.std(range(12), ddof=1), rtol=0.1)


@pytest.mark.parametrize("question", QUESTIONS[1:])
def test_options_and_containers(question):
    X, y, domain = sites(sizes=(60, 80, 80, 9, 9, 9, 9), sd=0.2)
    X = X * (np.abs(X) > 0.5)
    whole = table_of(X, y, domain, **question)
    same = [
        table_of(sparse.csr_array(X), y, domain, **question)[ENDS],
        table_of(X, y, domain, sample_weight=np.full(y.size, 7), **question)[ENDS],
        table_of(1e3 * X + 5, 1e-6 * y + 1, domain, **question)[ENDS] * 1e9,
    ]
    for table in same:
        assert_allclose(table, whole[ENDS], atol=2e-3)
    part = table_of(X, y, domain, features=[3, 0], **question)
    assert_allclose(part[ENDS], whole.loc[[3, 0], ENDS], atol=1e-5)
    for confidence in (0.5, 0.99):
        table = table_of(X, y, domain, confidence=confidence, **question)
        assert ((table.p_value < 1 - confidence) == (table.lower * table.upper > 0)).all()
        assert_allclose(table.std_err, whole.std_err)


@pytest.mark.parametrize("question", QUESTIONS)
def test_nothing_but_coef_depends_on_the_seed(question):
    d = make_transfer_regression(n_target=50, n_sources=2, n_features=60)
    data = d.X, d.y, d.domain
    models = [TransferQuantileRegressor(target=0, random_state=s).fit(*data) for s in (0, 1)]
    first, second = (coefficient_table(model, *data, **question) for model in models)
    assert not first.coef.equals(second.coef)
    assert first.drop(columns="coef").equals(second.drop(columns="coef"))


@pytest.mark.parametrize(
    ("sizes", "p"),
    [((60, *[8] * 60), 4), ((60, 300, 300, 300, 1, 2), 4), ((60, *[50] * 8), 120)],
)
def test_tiny_many_and_wide_sources(sizes, p):
    data = sites(sizes, p)
    table = table_of(*data, borrow=True, confidence=0.99)[:2]
    assert (table.lower < 1).all() and (table.upper > 1).all()
    assert narrowing(*data).mean() < 0.9


def test_what_cannot_be_estimated_says_why():
    X, y, domain = sites(p=5)
    X[domain == 0, 2], X[domain > 0, 3], X[domain == 1, 0], X[:, 4] = 1, 0, 0, 0
    borrowed, shared, contrast = (
        table_of(X, y, domain, **q).note.tolist() for q in QUESTIONS[1:]
    )
    constant, no_source = "constant in the target", "no source can estimate it"
    assert contrast == ["", "", constant, no_source, constant]
    assert shared == ["", "", "", *["fewer than two domains can estimate it"] * 2]
    assert borrowed[2:4] == [
        f"from the sources alone: {constant}",
        f"from the target alone: {no_source}",
    ]
    assert "slope of 2" in table_of(X, y, domain, intercept=True).note["Intercept"]
    test = wald_test(*fitted(X, y, domain), of="contrast")
    assert test.df == 2 and f"3 ({no_source})" in test.note
    assert wald_test(*fitted(X, y, domain), features=[4])[:3] == (0, 0, 1)


def test_a_target_of_three_rows_gets_a_new_domains_interval():
    with pytest.warns(UserWarning, match="beyond the quantile"):
        table = table_of(*sites((3, *[150] * 6), sd=0.3), borrow=True)
    assert table.note.str.startswith("from the sources alone").all()
    assert table.std_err.between(0.1, 1).all()


def test_copies_of_the_target_in_its_own_groups_add_nothing():
    X, y, _ = sites(sizes=[120])
    groups = np.tile(range(120), 6)
    data = X[groups], y[groups], np.repeat(range(6), 120)
    assert narrowing(*data).max() < 0.7
    assert narrowing(*data, groups=groups).min() > 0.95


def test_only_the_listed_sources_are_used():
    X, y, domain = sites()
    model = fitted(X, y, domain, sources=[1, 2])[0]
    table = coefficient_table(model, X, np.where(domain > 2, -y, y), domain, of="shared")
    kept = domain <= 2
    assert_allclose(table[ENDS], table_of(X[kept], y[kept], domain[kept], of="shared")[ENDS])


def test_the_hierarchical_estimator_is_told_its_target():
    X, y, domain = sites(sd=0.3)
    labels = np.array(list("abcdefg"))[domain]
    model = HierarchicalQuantileRegressor().fit(X, y, labels)
    other = TransferQuantileRegressor(target="c", method="pooled").fit(X, y, labels)
    for question in ({}, {"borrow": True}, {"of": "contrast"}):
        table = coefficient_table(model, X, y, labels, target="c", **question)
        assert_allclose(table[ENDS], coefficient_table(other, X, y, labels, **question)[ENDS])
    assert_allclose(table.coef, model.domain_coef_.loc["c"] - model.coef_)
    assert_allclose(coefficient_table(model, X, y, labels, of="shared").coef, model.coef_)
    assert wald_test(model, X, y, labels, of="shared", features=[0, 1]).p_value < 0.01
    for message, options in [("Name one", {}), ("nearest", {"target": "C"})]:
        with pytest.raises(ValueError, match=message):
            coefficient_table(model, X, y, labels, **options)


def test_the_intercept_has_no_smoothing_bias():
    gaps = []
    for rng in map(np.random.default_rng, range(20)):
        X = rng.normal(size=(300, 2))
        y = X[:, 0] + rng.normal(size=300)
        exact = QuantileRegressor(quantile=0.85, alpha=0).fit(X, y)
        model = SmoothedQuantileRegressor(0.85, alpha=0.05).fit(X, y)
        row = coefficient_table(model, X, y, intercept=True).loc["Intercept"]
        gaps.append((row.estimate - exact.intercept_) / row.std_err)
    assert abs(np.mean(gaps)) < 0.15  # smoothing alone would add over half a standard error


def test_false_discovery_rates_count_every_column():
    data = sites()
    table = table_of(*data, adjust="fdr_bh", intercept=True)
    assert_allclose(table.p_adjusted[1:], stats.false_discovery_control(table.p_value[1:]))
    one = table_of(*data, adjust="fdr_bh", features=[0])
    assert_allclose(one.p_adjusted, 4 * one.p_value)


def test_a_joint_test_does_not_depend_on_how_its_term_is_coded():
    X, y, domain = sites(sizes=(1000, 1000))
    y += 0.1 * X[:, 2]
    recoded = X.copy()
    recoded[:, 3] = X[:, 2] + 0.05 * X[:, 3]
    first, second = (wald_test(*fitted(Z, y, domain), features=[2, 3]) for Z in (X, recoded))
    assert first.df == second.df == 2
    assert_allclose(first.statistic, second.statistic, rtol=0.2)


@pytest.mark.parametrize("of", ["target", "shared"])
@pytest.mark.parametrize("p", [4, 60])
def test_slopes_across_quantiles(of, p):
    X, y, domain = sites(sizes=[150] * 5, p=p)
    X[:, 2] = X[:, 2] > 0
    y += 8 * X[:, 2] * np.random.default_rng(1).normal(size=y.size)
    data = fitted(X, y, domain, [0.75, 0.25, 0.5])
    test = wald_test(*data, of=of, across_quantiles=True, features=[2])
    assert test.df == 2 and test.p_value < 0.01
    assert wald_test(*data, of=of, across_quantiles=True, features=[0, 1]).p_value > 0.01


def test_more_contrasts_than_rows():
    X, y, domain = sites(sizes=(60, 100, 100), p=100)
    assert wald_test(*fitted(X, y, domain), of="contrast").p_value > 0.05
    test = wald_test(*fitted(X, y + 2 * X[:, 50] * (domain == 0), domain), of="contrast")
    assert test.p_value < 0.01 and test.df == 100 and "largest" in test.note


def test_bad_options_are_refused_by_name():
    data = fitted(*sites())
    _, X, y, _ = data
    plain = SmoothedQuantileRegressor(alpha=0.1, fit_intercept=False).fit(X, y), X, y
    for message, function, arguments, options in [
        ("of", coefficient_table, data, {"of": "sources"}),
        ("with borrow=True", coefficient_table, data, {"of": "shared", "borrow": True}),
        ("borrow", coefficient_table, data, {"borrow": "no"}),
        ("adjust", coefficient_table, data, {"adjust": "bonferroni"}),
        ("target", coefficient_table, data, {"target": 3}),
        ("needs sources", coefficient_table, plain, {"borrow": True}),
        ("fit_intercept", coefficient_table, plain, {"intercept": True}),
        ("needs sources", wald_test, plain, {"of": "contrast"}),
        ("several quantiles", wald_test, data, {"across_quantiles": True}),
    ]:
        with pytest.raises(ValueError, match=message):
            function(*arguments, **options)


@pytest.mark.parametrize("quantile", [0.5, [0.25, 0.75]])
def test_summaries_name_the_largest_slopes_per_sd(quantile):
    X, y, domain = sites()
    y += 2 * X[:, 1]
    X = pd.DataFrame(X * [1, 1e4, 1, 1], columns=["a", "<b>", "c", "d"])
    models = {
        "960 rows, 4 columns": SmoothedQuantileRegressor(quantile).fit(X, y),
        "Sources: 6, with 900": TransferQuantileRegressor(quantile, target=0).fit(X, y, domain),
        "Domains: 7": HierarchicalQuantileRegressor(quantile).fit(X, y, domain),
    }
    for words, model in models.items():
        summary = model.summary(top=2)
        slopes = list(summary.tables.values())[-1]
        assert slopes.index.tolist() == ["Intercept", "<b>", "a"]
        assert_allclose(slopes.loc["a"], model.coef_[..., 0])
        assert words in str(summary) and "&lt;b&gt;" in summary._repr_html_()
