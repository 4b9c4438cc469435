"""Sources without rows, through every estimator and function that takes them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, TimeSeriesSplit

from transqr import (
    ConformalIntervalRegressor,
    HierarchicalQuantileRegressor,
    SmoothedQuantileRegressor,
    SourceSummary,
    TransferQuantileRegressor,
    coefficient_table,
    compare_transfer,
    summarize_source,
    wald_test,
)
from transqr.plotting import plot_sources
from transqr.sites.matching import match_summaries
from transqr.transfer.stacking import from_slopes
from transqr.validation import make_sample

P = 20
TRUTH = pd.Series(np.r_[1, -1, 0.7, 0.5, [0.3] * 8, [0] * 8], [f"v{j}" for j in range(P)])
published = SourceSummary.from_coefficients


def draw(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.normal(size=(n, P)) + 0.5 * rng.normal(size=(n, 1)), columns=TRUTH.index
    )
    return X, X @ TRUTH + rng.standard_t(5, n)


X, y = draw(40, 0)
NEW, NEW_Y = draw(2000, 1)


@cache
def sites():
    return {name: summarize_source(*draw(300, 10 + k)) for k, name in enumerate("abc")}


def papers():
    return {k: published(s.to_frame().iloc[:, 2], s.std_err[0]) for k, s in sites().items()}


def fit(summaries, **options):
    return TransferQuantileRegressor(summaries=summaries, **options).fit(X, y)


def loss(model):
    return np.mean(np.abs(NEW_Y - model.predict(NEW)))


@cache
def alone():
    return loss(fit(None))


@pytest.mark.parametrize("method", ["auto", "hierarchical", "l1", "l0", "pooled"])
def test_cross_products_are_worth_their_rows(method):
    parts = [(X, y), *(draw(300, 10 + k) for k in range(3))]
    stacked = [pd.concat(side, ignore_index=True) for side in zip(*parts)]
    domain = np.repeat(list("tabc"), [40, 300, 300, 300])
    rows = TransferQuantileRegressor(target="t", method=method, sources="all")
    model = fit(sites(), method=method, sources="all")
    assert loss(model) < 1.03 * loss(rows.fit(*stacked, domain)) < 0.9 * alone()
    assert model.sources_ == list("abc")


@pytest.mark.parametrize(
    "estimator", [TransferQuantileRegressor, HierarchicalQuantileRegressor]
)
def test_slopes_help_whatever_their_scale_and_sign(estimator):
    fits = [
        estimator(summaries={"a": published(scale * TRUTH), "b": published(TRUTH + 0.1)}).fit(
            X, y
        )
        for scale in (1, -1e200, 1e-200)
    ]
    assert loss(fits[0]) < 0.85 * alone()
    for model in fits[1:]:
        np.testing.assert_allclose(model.coef_, fits[0].coef_, atol=1e-3)


def test_the_multiplier_is_reported():
    report = fit({"grams": published(1000 * TRUTH)}).source_report_
    assert report.loc["grams", "multiplier"] == pytest.approx(1e-3, rel=0.2)
    assert report.loc["grams", "informative"]


SPOILT = {
    "flipped": lambda X, y: (X, -y),
    "useless": lambda X, y: (X, y.to_numpy()[::-1]),
    "shuffled": lambda X, y: (X.set_axis(X.columns[::-1], axis=1), y),
    "y too large": lambda X, y: (X, 1000 * y),
    "y too small": lambda X, y: (X, y / 1000),
    "a column in other units": lambda X, y: (X.assign(v0=X["v0"] / 1000), y),
    "other columns": lambda X, y: (X.drop(columns=["v0", "v1"]).assign(w=y**2), y),
}


@pytest.mark.parametrize(
    "estimator", [TransferQuantileRegressor, HierarchicalQuantileRegressor]
)
@pytest.mark.parametrize("kind", SPOILT)
def test_a_bad_summary_does_no_harm(kind, estimator):
    bad = {k: summarize_source(*SPOILT[kind](*draw(300, k))) for k in (2, 3, 4)}
    assert loss(estimator(summaries=bad).fit(X, y)) < 1.06 * loss(estimator().fit(X, y))
    assert loss(estimator(summaries=bad | sites()).fit(X, y)) < 0.9 * alone()


def test_confident_noise_does_no_harm():
    rng = np.random.default_rng(0)
    noise = {k: published(rng.normal(size=P), np.full(P, 1e-9)) for k in range(5)}
    model = fit(noise)
    assert loss(model) < 1.06 * alone()
    table = coefficient_table(model, X, y, borrow=True)
    assert ((table["lower"] < TRUTH) & (table["upper"] > TRUTH)).mean() >= 0.85


def mixed(**options):
    more, more_y = draw(100, 5)
    summaries = {"paper": papers()["a"], "site": sites()["b"]}
    model = TransferQuantileRegressor(target="t", summaries=summaries, **options)
    return model, (
        np.vstack([X, more]),
        np.append(y, more_y),
        np.repeat(["t", "rows"], [40, 100]),
    )


def named(data):
    return pd.DataFrame(data[0], columns=TRUTH.index), *data[1:]


def test_all_three_kinds_are_reported_and_drawn():
    model, data = mixed()
    report = model.fit(*named(data)).source_report_
    assert report["given_as"].to_dict() == {
        "rows": "rows",
        "paper": "coefficients",
        "site": "cross-products",
    }
    assert report["rows"].tolist() == [100, 0, 300]
    assert report["used"].all() and report["informative"].all()
    assert "1 as cross-products" in str(model.summary())
    ax = plot_sources(model, ax=Figure().subplots())
    assert {label.get_text() for label in ax.get_xticklabels()} == set(report.index)


@pytest.mark.parametrize("method", ["auto", "hierarchical", "l1", "l0", "pooled"])
@pytest.mark.parametrize("sources", [["site"], ["paper"], ["rows", "site"], []])
def test_sources_are_obeyed_or_refused(method, sources):
    model, data = mixed(method=method, sources=sources)
    if "paper" in sources and method not in ("auto", "hierarchical"):
        with pytest.raises(ValueError, match=rf"\['paper'\].*{method}"):
            model.fit(*named(data))
        return
    assert model.fit(*named(data)).sources_ == sources
    fewer = {label: own for label, own in model.summaries.items() if label in sources}
    without = clone(model).set_params(summaries=fewer).fit(*named(data))
    np.testing.assert_allclose(model.coef_, without.coef_, atol=1e-6)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"quantile": [0.5, 0.9]}, r"'a' cannot be used.*not for \[0.9\]"),
        ({"summaries": {"a": "north.npz"}}, "SourceSummary.load"),
        ({"summaries": [1]}, "a dict from label"),
        ({"summaries": {"a": published(TRUTH)}, "alpha": 0.1}, "the option alpha"),
        ({"summaries": {"a": published([1, 2])}}, "2 columns without names, but X has 20"),
        ({"summaries": {"a": published({"w": 1})}}, r"\['w'\], but X has"),
        (
            {"summaries": {"a": published({"v1": 1, "V0 ": 1})}},
            "'V0 ' where the model has 'v0'",
        ),
        ({"sources": ["d"]}, "'d'"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        TransferQuantileRegressor(**{"summaries": sites()} | options).fit(X, y)


def test_a_label_cannot_be_both_rows_and_a_summary():
    with pytest.raises(ValueError, match=r"\['a'\]"):
        TransferQuantileRegressor(target="t", summaries=sites()).fit(X, y, ["t", "a"] * 20)


def test_units_column_order_and_storage_change_nothing():
    A, b = draw(300, 10)
    both = {"a": summarize_source(A.to_numpy(), b), "b": published(TRUTH.to_numpy())}
    expected = fit(both).predict(NEW)
    stored = TransferQuantileRegressor(summaries=both).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(stored.predict(NEW.to_numpy()), expected, atol=1e-6)
    scales = np.geomspace(1e-3, 1e3, P)
    moved = {
        "a": summarize_source(A * scales + 5, 10 * b + 3),
        "b": published(TRUTH / scales),
    }
    model = TransferQuantileRegressor(summaries=moved).fit(X * scales + 5, 10 * y + 3)
    np.testing.assert_allclose((model.predict(NEW * scales + 5) - 3) / 10, expected, atol=1e-6)
    turned = both | {"a": summarize_source(A.iloc[:, ::-1], b)}  # its lasso solves to 1e-2
    np.testing.assert_allclose(fit(turned).predict(NEW), expected, atol=1e-2)


@pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")
@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_tiny_target_borrows(rows):
    model = TransferQuantileRegressor(summaries=sites() | {"p": published(TRUTH)})
    assert np.corrcoef(model.fit(X[:rows], y[:rows]).coef_, TRUTH)[0, 1] > 0.9


@pytest.mark.parametrize("cv", [4, TimeSeriesSplit(3)])
def test_groups_weights_and_time(cv):
    model = TransferQuantileRegressor(summaries=sites() | {"p": published(TRUTH)}, cv=cv)
    assert loss(model.fit(X, y, None, 1 + X.index % 3, X.index // 2)) < 0.9 * alone()


def test_a_sites_spread_reaches_the_tails():
    rng = np.random.default_rng(0)
    A = rng.uniform(size=(4040, 3))
    b = A[:, 1] * 3 + (1 + 2 * A[:, 0]) * rng.normal(size=len(A))
    site = summarize_source(A[40:], b[40:], [0.1, 0.9])
    model = TransferQuantileRegressor([0.1, 0.9], summaries={"a": site}).fit(A[:40], b[:40])
    rows = TransferQuantileRegressor([0.1, 0.9], target=False).fit(A, b, np.arange(4040) >= 40)
    assert rows.coef_[1, 0] > 2
    np.testing.assert_allclose(model.coef_[:, 0], rows.coef_[:, 0], rtol=0.25)


def test_a_fold_learns_its_multipliers_without_its_held_out_rows():
    matched = dict(enumerate(match_summaries(papers(), X, P, None, np.array([0.5])).values()))
    held = np.arange(40) < 8

    def predictions(y):
        (candidate,) = from_slopes(make_sample(X, y, cv=KFold(5)), matched, np.array([0.5]))
        return y.to_numpy() - candidate.residuals

    before, after = predictions(y), predictions(y.where(~held, -100 * y))
    np.testing.assert_allclose(after[0], before[0], atol=1e-9)
    assert not np.allclose(after[1], before[1], atol=1e-3)


@pytest.mark.parametrize("summaries", [sites, papers])
def test_compare_transfer_is_the_estimator_refitted_in_each_fold(summaries):
    train, test = np.arange(30), np.arange(30, 40)
    table = compare_transfer(X, y, summaries=summaries(), cv=[(train, test)])
    assert ("l1" in table.index) == (summaries is sites)
    model = TransferQuantileRegressor(summaries=summaries(), method="hierarchical")
    errors = y[30:] - model.fit(X[:30], y[:30]).predict(X[30:])
    assert table.loc["hierarchical", "held_out_loss"] == pytest.approx(
        np.abs(errors).mean() / 2
    )
    assert table.loc["auto", "gain"] > 0


@pytest.mark.parametrize(
    "estimator", [TransferQuantileRegressor, HierarchicalQuantileRegressor]
)
def test_conformal_intervals_cover_and_narrow(estimator):
    summaries = sites() | {"p": published(TRUTH, quantile=0.9)}
    widths = []
    for given in None, summaries:
        model = ConformalIntervalRegressor(estimator(summaries=given), 0.8).fit(X, y)
        lower, upper = model.predict_interval(NEW).T
        widths.append(np.mean(upper - lower))
    assert 0.68 < np.mean((lower < NEW_Y) & (upper > NEW_Y)) < 0.93
    assert widths[1] < 0.9 * widths[0]


def test_a_sites_slopes_are_those_of_its_own_table():
    A, b = draw(300, 10)
    table = coefficient_table(SmoothedQuantileRegressor().fit(A, b), A, b)
    np.testing.assert_allclose(sites()["a"].slopes[0], table["estimate"])
    np.testing.assert_allclose(sites()["a"].std_err[0], table["std_err"])


@pytest.mark.parametrize(
    "estimator", [TransferQuantileRegressor, HierarchicalQuantileRegressor]
)
@pytest.mark.parametrize("summaries", [sites, papers])
def test_tables_and_tests_use_the_sites_own_slopes(summaries, estimator):
    model = estimator(summaries=summaries()).fit(X, y)
    own = coefficient_table(model, X, y)
    plain = coefficient_table(SmoothedQuantileRegressor().fit(X, y), X, y)
    pd.testing.assert_frame_equal(own.drop(columns="coef"), plain.drop(columns="coef"))
    for options in {"borrow": True}, {"of": "shared"}:
        table = coefficient_table(model, X, y, intercept=True, **options)[1:]
        assert table["std_err"].mean() < 0.7 * own["std_err"].mean()
        assert ((table["lower"] < TRUTH) & (table["upper"] > TRUTH)).mean() >= 0.85
    assert wald_test(model, X, y, of="shared").p_value < 0.05
    assert wald_test(model, X, y, of="contrast", groups=X.index // 2).p_value > 0.01
    assert wald_test(model, X, y + 3 * X["v15"], of="contrast").p_value < 0.01


def test_inference_refuses_slopes_that_it_cannot_compare():
    with pytest.raises(ValueError, match=r"\['a'\] give no standard errors"):
        coefficient_table(fit({"a": published(TRUTH)}), X, y, borrow=True)
    fewer = fit({"a": published(TRUTH[1:], 0.1 + 0 * TRUTH[1:])})
    with pytest.raises(ValueError, match=r"'a' has \['v0'\]"):
        coefficient_table(fewer, X, y, of="contrast")
    with pytest.raises(ValueError, match="summaries do not hold"):
        wald_test(fit(papers(), quantile=[0.3, 0.7]), X, y, of="shared", across_quantiles=True)


def test_the_hierarchical_model_reports_summaries_apart_from_its_domains():
    model, data = mixed()
    model = HierarchicalQuantileRegressor(summaries=model.summaries).fit(*named(data))
    assert model.domain_report_.index.tolist() == ["t", "rows"]
    assert model.source_report_.index.tolist() == ["paper", "site"]
    assert "cross-products" in str(model.summary())
    assert np.mean(np.abs(NEW_Y - model.predict(NEW, ["t"] * 2000))) < 0.85 * alone()
    assert not hasattr(model.set_params(summaries=None).fit(*named(data)), "source_report_")
    with pytest.raises(ValueError, match="nonlinear"):
        HierarchicalQuantileRegressor(nonlinear=True, summaries=sites()).fit(X, y)


def patients(n, seed, women=0.5, wards=(0.5, 0.3, 0.2)):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.uniform(20, 90, n), "dose": rng.lognormal(size=n)})
    X["sex"] = np.where(rng.uniform(size=n) < women, "F", "M")
    X["ward"] = rng.choice(["a", "b", "c"], n, p=wards)
    mean = X["age"] / 20 + 2 * (X["sex"] == "M") + X["ward"].map({"a": 0, "b": 1, "c": 3})
    return X, mean + rng.normal(size=n)


OWN = patients(60, 0, women=0.7, wards=(0.6, 0.2, 0.2))
OTHER = patients(2000, 1, women=0.3, wards=(0.2, 0.2, 0.6))


def test_factors_meet_whatever_their_references():
    paper = published(
        {"age": 0.05, "C(sex)[T.F]": -2, "ward[T.a]": -1, "ward[T.c]": 2, "dose": 0}, [0.01] * 5
    )
    for summary in summarize_source(*OTHER), paper:
        model = TransferQuantileRegressor(summaries={"s": summary}).fit(*OWN)
        report = model.source_report_.loc["s"]
        assert report["columns"] == 6 and report["used_as"] == report["given_as"]
        table = coefficient_table(model, *OWN, of="shared").loc[
            ["sex[M]", "ward[b]", "ward[c]"]
        ]
        np.testing.assert_allclose(table[["coef", "estimate"]].T, [[2, 1, 3]] * 2, atol=0.5)


AGREED = (
    "bs(age, knots=[50], lower_bound=18, upper_bound=90) + ward"
    " + C(sex, contr.treatment('F')) * log(dose)"
)


def test_a_formula_with_stated_numbers_works_everywhere():
    summaries = {"s": summarize_source(*OTHER, formula=AGREED)}
    model = TransferQuantileRegressor(formula=AGREED, summaries=summaries).fit(*OWN)
    assert model.source_report_.loc["s", "columns"] == model.coef_.size
    new = patients(1000, 2)
    assert model.score(*new) > TransferQuantileRegressor(formula=AGREED).fit(*OWN).score(*new)
    table = compare_transfer(*OWN, formula=AGREED, summaries=summaries, methods=["auto"])
    assert table.loc["auto", "gain"] > 0


@pytest.mark.parametrize(
    "term", ["bs(age, df=4)", "scale(age)", "poly(age, 2)", "C(ward, contr.sum)"]
)
def test_a_site_refuses_a_term_that_learns_from_its_rows(term):
    with pytest.raises(
        ValueError, match=rf"\['{term[:2].strip('(')}.*learn from this site's rows"
    ):
        summarize_source(*OTHER, formula=f"dose + {term}")


@pytest.mark.parametrize(
    "theirs, ours, message",
    [
        ("age + log(dose)", None, r"'log\(dose\)' where the model has 'dose'"),
        (AGREED, AGREED.replace("50", "60"), r"knots=\[50\].*knots=\[60\]"),
    ],
)
def test_columns_that_mean_different_things_are_refused(theirs, ours, message):
    summaries = {"s": summarize_source(*OTHER, formula=theirs)}
    with pytest.raises(ValueError, match=message):
        TransferQuantileRegressor(formula=ours, summaries=summaries).fit(*OWN)


def test_interactions_meet_unless_a_site_lacks_the_first_level():
    options = {"formula": "sex * dose + ward * age"}
    summaries = {"s": summarize_source(*OTHER, **options)}
    model = TransferQuantileRegressor(summaries=summaries, **options).fit(*OWN)
    assert model.source_report_.loc["s", "columns"] == model.coef_.size
    summaries = {"s": summarize_source(*patients(500, 1, wards=(0, 0.5, 0.5)), **options)}
    with pytest.raises(ValueError, match="code 'ward' against 'b'"):
        model.set_params(summaries=summaries).fit(*OWN)


@pytest.mark.parametrize(
    "estimator", [TransferQuantileRegressor, HierarchicalQuantileRegressor]
)
@pytest.mark.parametrize("levels", ["abc", (7, 8, 9)])
@pytest.mark.parametrize("formula", [None, "sex + ward * age"])
def test_a_level_that_only_a_summary_has_is_borrowed(estimator, levels, formula):
    def recoded(X, y):
        return X.assign(ward=X["ward"].map(dict(zip("abc", levels))).astype("category")), y

    summaries = {"s": summarize_source(*recoded(*OTHER), formula=formula)}
    model = estimator(summaries=summaries, formula=formula)
    model.fit(*recoded(*patients(60, 0, wards=(0.6, 0.4, 0))))
    X, y = recoded(*patients(500, 2, wards=(0, 0, 1)))
    # The level adds 3, which the default's target-only candidate cannot know.
    assert abs(np.median(y - model.predict(X))) < 1
    with pytest.raises(ValueError, match="never saw"):
        model.predict(X.assign(ward="z"))


def test_a_mark_for_one_sites_gaps_is_no_other_variable():
    options = {"formula": AGREED, "missing": "impute"}
    gappy = OTHER[0].assign(age=OTHER[0]["age"].where(np.arange(2000) > 40))
    summaries = {"s": summarize_source(gappy, OTHER[1], **options)}
    model = TransferQuantileRegressor(summaries=summaries, **options).fit(*OWN)
    assert abs(coefficient_table(model, *OWN, of="contrast")["estimate"]["ward[c]"]) < 1


@pytest.mark.parametrize("blank_at", ["site", "target"])
@pytest.mark.parametrize("column", ["age", "ward"])
def test_a_blank_column_is_a_variable_that_is_lacking(blank_at, column):
    tables = {"site": OTHER[0], "target": OWN[0]}
    tables[blank_at] = tables[blank_at].assign(**{column: None})
    summaries = {"s": summarize_source(tables["site"], OTHER[1], missing="impute")}
    model = TransferQuantileRegressor(summaries=summaries, missing="impute")
    with pytest.raises(ValueError, match=rf"same variables.*\['{column}'\]"):
        coefficient_table(
            model.fit(tables["target"], OWN[1]), tables["target"], OWN[1], of="contrast"
        )


def test_published_interactions_against_another_reference_are_refused():
    paper = published({"age": 0.05, "sex[T.F]": -2, "age:sex[T.F]": 0.01}, [0.01] * 3)
    with pytest.raises(ValueError, match="do not code 'sex' against 'F'"):
        TransferQuantileRegressor(formula="age * sex", summaries={"s": paper}).fit(*OWN)


def test_a_published_flag_meets_a_boolean_column():
    X = pd.DataFrame({"age": OWN[0]["age"], "male": OWN[0]["sex"] == "M"})
    paper = published({"age": 0.05, "male[T.True]": 2}, [0.01] * 2)
    model = TransferQuantileRegressor(summaries={"s": paper}).fit(X, OWN[1])
    assert model.source_report_.loc["s", "columns"] == 2


def test_a_rare_level_is_not_named_as_a_reference():
    X = OTHER[0].assign(ward=OTHER[0]["ward"].where(np.arange(2000) > 0, "_rare"))
    with pytest.raises(ValueError, match="against '_rare', which too few rows have"):
        summarize_source(X, OTHER[1], formula="age * ward")
    summary = summarize_source(X, OTHER[1], formula="age * C(ward, contr.treatment('a'))")
    assert "_rare" not in str(summary)


def test_levels_that_are_spelt_differently_are_refused():
    spelt = OTHER[0].replace({"F": "female", "M": "male"})
    with pytest.raises(ValueError, match="codes 'sex' as"):
        TransferQuantileRegressor(summaries={"s": summarize_source(spelt, OTHER[1])}).fit(*OWN)


@pytest.mark.parametrize("recorded", [4, 200])
@pytest.mark.parametrize("column", ["age", "ward"])
def test_a_site_that_seldom_records_a_variable_is_used_but_not_compared(recorded, column):
    X = OTHER[0].assign(**{column: OTHER[0][column].where(np.arange(2000) < recorded)})
    summaries = {
        "gappy": summarize_source(X, OTHER[1], missing="impute"),
        "whole": summarize_source(*patients(500, 3)),
    }
    model = TransferQuantileRegressor(summaries=summaries).fit(*OWN)
    try:
        outcome = wald_test(model, *OWN, of="contrast").note
    except ValueError as refusal:  # so few cells that the summary does not have the variable
        outcome = str(refusal)
    assert "'gappy'" in outcome and f"['{column}']" in outcome
