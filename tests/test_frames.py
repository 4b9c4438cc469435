"""Factors, missing cells and formulas, through every estimator and what builds on it."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

from transqr import (
    ConformalIntervalRegressor,
    HierarchicalQuantileRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    coefficient_table,
    compare_transfer,
    plotting,
    sqr_path,
    wald_test,
)
from transqr.frames.learning import learn_encoding
from transqr.matrix.sparse import Sparse

EFFECTS = {"town": 0.0, "farm": 2.0, "city": -1.5}
N = 360
SITE = np.repeat(["ours", "north", "south"], N // 3)


def draw(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.uniform(1, 9, N), "zone": rng.choice(list(EFFECTS), N, p=[0.5, 0.3, 0.2])}
    )
    X["dose"] = np.exp(rng.normal(size=N) / 2 + X["age"] / 9)
    X["smoker"] = rng.random(N) < 0.4
    X["colour"] = np.tile(["red", "green", "blue"], N // 3)  # a tie, and no effect
    y = 0.5 * X["age"] + X["zone"].map(EFFECTS) + X["smoker"] + rng.normal(size=N) / 2
    return X, y


X, Y = draw()
GAPPY = X.mask(np.random.default_rng(1).random(X.shape) < 0.06)


def fit(kind, X=X, y=Y, sample_weight=None, **options):
    if kind == "smoothed":
        return SmoothedQuantileRegressor(**options).fit(X, y, sample_weight)
    if kind == "hierarchical":
        return HierarchicalQuantileRegressor(**options).fit(X, y, SITE, sample_weight)
    return TransferQuantileRegressor(target="ours", **options).fit(X, y, SITE, sample_weight)


def predict(model, X):
    labelled = isinstance(model, HierarchicalQuantileRegressor)
    return model.predict(X, ["ours"] * len(X)) if labelled else model.predict(X)


def slopes(model):
    return dict(zip(model.coef_names_, model.coef_))


every_kind = pytest.mark.parametrize("kind", ["smoothed", "transfer", "hierarchical"])
with_and_without_formula = pytest.mark.parametrize(
    "formula", [None, "bs(age, df=4) + zone * smoker + C(colour)"]
)

# Factors


@every_kind
def test_a_factor_gives_the_fit_of_its_dummies(kind):
    model = fit(kind)
    dummies = pd.get_dummies(X, prefix_sep="[").rename(
        columns=lambda name: name + "]" * ("[" in name)
    )
    by_hand = fit(kind, dummies[model.coef_names_])
    assert_allclose(model.coef_, by_hand.coef_, atol=1e-9)
    assert slopes(model)["zone[farm]"] - slopes(model)["zone[town]"] == pytest.approx(
        2, abs=0.25
    )
    assert model.feature_names_in_.tolist() == X.columns.tolist()


@every_kind
@with_and_without_formula
def test_spelling_and_order_of_levels_change_nothing(kind, formula):
    spelling = {
        "town": "z`]",
        "farm": "__other__",
        "city": "é a:b",
        "red": "z",
        "blue": "y",
        "green": "x",
    }
    renamed = X.replace(spelling)
    renamed["colour"] = pd.Categorical(
        renamed["colour"], ["x", "unused", "y", "z"], ordered=True
    )
    expected = predict(fit(kind, formula=formula), X)
    assert_allclose(predict(fit(kind, renamed, formula=formula), renamed), expected, atol=1e-9)


def as_polars(table):
    return pl.from_pandas(table.astype({"smoker": "boolean"}))


@with_and_without_formula
@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.astype(object),
        lambda table: table.convert_dtypes(),
        lambda table: table.astype({"zone": "category"}),
        as_polars,
        lambda table: as_polars(table).cast(
            {"zone": pl.Categorical, "colour": pl.Enum(["blue", "red", "green"])}
        ),
        lambda table: pa.Table.from_pandas(table),
    ],
)
def test_every_kind_of_table_gives_the_same_fit(convert, formula):
    options = {"formula": formula, "missing": "impute", "cv": KFold(3)}
    model = fit("transfer", convert(GAPPY), Y.to_numpy(), **options)
    assert_allclose(
        model.predict(convert(GAPPY)), fit("transfer", GAPPY, **options).predict(GAPPY)
    )


@pytest.mark.parametrize("kind", ["transfer", "hierarchical"])
def test_a_level_that_only_sources_have_is_borrowed(kind):
    absent = (SITE == "ours") & (X["zone"] == "farm")
    model = fit(kind, X.assign(zone=X["zone"].mask(absent, "town")), Y - 2 * absent)
    town, farm = predict(model, X.iloc[[0, 0]].assign(zone=["town", "farm"]))
    assert farm - town == pytest.approx(2, abs=0.3)


@every_kind
@with_and_without_formula
def test_a_level_never_seen_is_refused_by_name(kind, formula):
    model = fit(kind, formula=formula, missing="impute")
    with pytest.raises(
        ValueError, match=r"'zone'.*never saw: \['Farms'\].*nearest are \['farm'"
    ):
        predict(model, X[:2].assign(zone=["town", "Farms"]))


@pytest.mark.parametrize(
    "column, cause",
    [
        (Y.round(2).astype(str), "numbers written as text"),
        (
            Y.round(2).astype(object).mask(Y > 5, "n/a"),
            r"numbers written as text.*beside \['n/a'\]",
        ),
        ((1000 * Y).map("${:,.0f}".format), "numbers written as text"),
        (Y.map("{:.1f} kg".format).str.replace(".", ","), "numbers written as text"),
        (np.tile(["1", "2", "3"], N // 3), "numbers written as text.*category"),
        (np.tile(["2020-01-01", "2021-01-01"], N // 2), "dates written as text"),
        (pd.date_range("2020", periods=N), "dates"),
        ([f"P{k}" for k in range(N)], "identifiers"),
        (pd.Categorical(range(N)), "identifiers"),
        ([[1]] * N, "lists"),
    ],
)
def test_text_that_is_no_factor_is_refused(column, cause):
    with pytest.raises(ValueError, match=f"'odd' holds {cause}"):
        fit("transfer", X.assign(odd=column))


@pytest.mark.parametrize("formula", [None, "x + code"])
def test_thousands_of_levels_stay_sparse(formula):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=6000), "code": np.tile(np.arange(2000), 3)})
    _, matrix = learn_encoding(table.astype({"code": "category"}), formula=formula)
    assert isinstance(matrix, Sparse) and matrix.shape == (6000, 2001)
    assert matrix.X.values.size == 2 * 6000


def test_without_an_intercept_every_level_has_a_slope():
    for formula in (None, "zone"):
        model = fit(
            "smoothed",
            X[["zone"]],
            X["zone"].map(EFFECTS) + Y / 99 + 5,
            formula=formula,
            fit_intercept=False,
        )
        assert slopes(model)["zone[town]"] == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("formula", [None, "age + zone"])
def test_without_a_penalty_the_reference_has_no_slope(formula):
    found = slopes(
        fit("smoothed", X[["age", "zone"]], Y - X["smoker"], formula=formula, alpha=0)
    )
    assert found["zone[town]"] == 0
    assert found["zone[farm]"] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_rare_levels_do_not_stall_a_fit_at_a_tiny_alpha(seed):
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(12), [60, 30, 10, 6, 6, 4, 4, 2, 2, 2, 2, 2])
    y = rng.normal(size=12)[codes] + rng.standard_t(3, codes.size)
    model = fit(
        "smoothed", pd.DataFrame({"f": pd.Categorical(codes)}), y, alpha=1e-6, bandwidth=0.15
    )
    assert model.kkt_violation_ <= model.tol


def test_options_are_by_term():
    model = fit("smoothed", alpha=9.0, penalty_factor=[1, 0, 1, 1, 1])
    assert {name[:5] for name in model.coef_names_[model.coef_ != 0]} == {"zone["}
    with pytest.raises(
        ValueError, match="penalty_factor must be one entry for each of the 2 terms"
    ):
        fit("smoothed", formula="age + zone", penalty_factor=[1, 0, 1, 1, 1])


# Missing cells


@every_kind
@pytest.mark.parametrize("column", ["age", "zone"])
def test_a_missing_cell_is_an_error_that_names_the_option(kind, column):
    table = X.assign(**{column: GAPPY[column]})
    for attempt in (lambda: fit(kind, table), lambda: predict(fit(kind), table)):
        with pytest.raises(ValueError, match=f"'{column}'.*missing='impute'"):
            attempt()


@every_kind
@with_and_without_formula
def test_imputation_is_close_to_the_whole_table_and_is_reported(kind, formula):
    before = GAPPY.copy()
    model = fit(kind, GAPPY, formula=formula, missing="impute")
    pd.testing.assert_frame_equal(GAPPY, before)
    assert np.abs(predict(model, X) - predict(fit(kind, formula=formula), X)).mean() < 0.15
    assert "age[missing]" in model.coef_names_
    assert "filled and marked" in str(model.summary())
    rows = [predict(model, GAPPY[k : k + 1])[0] for k in range(20)]
    assert_allclose(rows, predict(model, GAPPY)[:20])


@every_kind
def test_impute_changes_nothing_without_gaps_and_fills_later_ones(kind):
    numbers = X[["age", "dose"]].to_numpy()
    model = fit(kind, numbers, missing="impute")
    assert_allclose(model.coef_, fit(kind, numbers).coef_, atol=1e-9)
    assert np.isfinite(predict(model, np.array([[np.nan, np.nan]]))).all()


@every_kind
def test_imputation_keeps_the_units_of_columns(kind):
    moved = GAPPY.assign(age=1e6 * GAPPY["age"] - 3e7, dose=GAPPY["dose"] / 1e5)
    expected = predict(fit(kind, GAPPY, missing="impute"), GAPPY)
    assert_allclose(predict(fit(kind, moved, missing="impute"), moved), expected, atol=1e-4)


@pytest.mark.parametrize("column", ["age", "zone"])
def test_a_column_that_the_target_lacks_is_as_if_dropped(column):
    table = X.assign(**{column: X[column].mask(SITE == "ours")})
    model, dropped = fit("transfer", table, missing="impute"), X.drop(columns=column)
    assert_allclose(model.predict(X), fit("transfer", dropped).predict(dropped), atol=1e-6)
    assert_allclose(model.predict(dropped), model.predict(X.assign(**{column: "anything"})))
    assert f"the target lacks them: ['{column}']" in str(model.summary())


def test_a_table_of_factors_alone_is_imputed():
    assert "zone[(missing)]" in fit("transfer", GAPPY[["zone"]], missing="impute").coef_names_


def test_sources_that_lack_a_correlated_column_still_lend_their_slopes():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(N, 4))
    table[:, 1] = 0.9 * table[:, 0] + 0.4 * table[:, 1]
    y = table[:, 1] + table[:, 2] + rng.normal(size=N) / 10
    table[SITE != "ours", 1] = np.nan
    assert_allclose(
        fit("transfer", table, y, missing="impute", method="pooled").coef_,
        [0, 1, 1, 0],
        atol=0.2,
    )


@with_and_without_formula
def test_rows_without_weight_teach_the_encoding_nothing(formula):
    weights = np.arange(N) % 5 > 0
    spoilt = GAPPY.copy()
    spoilt.loc[~weights, ["age", "zone"]] = 99.0, "moon"
    options = {"sample_weight": weights, "formula": formula, "missing": "impute"}
    assert_allclose(
        fit("transfer", spoilt, **options).coef_, fit("transfer", GAPPY, **options).coef_
    )


def test_comparison_encodes_inside_each_fold():
    """One fold tests rows 0 to 39. Row 0 has no say in the loss, so it can matter only by leaking."""
    cv = [(np.arange(40, 120), np.arange(40))]
    weights = np.r_[1e-12, np.ones(N - 1)]
    options = {"formula": "bs(age, df=5) + dose + zone", "missing": "impute", "cv": cv}

    def losses(table):
        found = compare_transfer(
            table, Y, SITE, target="ours", methods=["l0"], sample_weight=weights, **options
        )
        return found["held_out_loss"]

    spoilt = GAPPY.copy()
    spoilt.loc[0, ["age", "dose", "zone"]] = 11.0, 9.0, "moon"
    assert_allclose(losses(spoilt), losses(GAPPY), rtol=1e-8)


@pytest.mark.parametrize(
    "table, options, message",
    [
        (X, {"missing": "drop"}, "missing must be one of"),
        (X.assign(age=np.inf), {"missing": "impute"}, r"infinite.*\['age'\]"),
        (sparse.eye_array(N), {"missing": "impute"}, "need a DataFrame or a dense array"),
        (X, {"formula": 3}, "formula must be None or text"),
        (X, {"formula": "dose ~ age"}, "one right-hand side"),
        (X, {"formula": "age - 1"}, "unless fit_intercept=False"),
        (X, {"formula": "1"}, "uses a column"),
        (X, {"formula": "Age"}, r"'Age', which is not a column of X. The nearest are \['age'"),
        (X, {"formula": "age +* ("}, "failed"),
        (X, {"formula": "nonesuch(age)"}, "nonesuch"),
        (X, {"formula": "log(age - 5)"}, r"\['log\(age - 5\)'\] have NaN"),
        (X, {"formula": "I(age - age.mean())"}, "depend on the other rows"),
        (X, {"formula": "I(age / np.max(age) + np.std(age))"}, "depend on the other rows"),
    ],
)
def test_bad_options_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        fit("smoothed", table, **options)


# Formulas


def test_a_formula_gives_the_fit_of_its_columns():
    model = fit(
        "smoothed",
        X.assign(day=pd.Timestamp(0), gap=np.nan),
        formula="~ age * smoker + log(dose)",
    )
    by_hand = np.column_stack(
        [X["age"], X["smoker"], np.log(X["dose"]), X["age"] * X["smoker"]]
    )
    assert_allclose(model.coef_, fit("smoothed", by_hand).coef_, atol=1e-9)
    assert_allclose(model.predict(X[["smoker", "dose", "age"]]), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks the columns \['dose'\]"):
        model.predict(X.drop(columns="dose"))


@every_kind
def test_what_a_formula_learns_is_saved_and_used(kind):
    formula = "bs(age, df=5) + scale(dose) + poly(dose, 2) + cr(age, df=3):zone + C(age > 4)"
    model = fit(kind, GAPPY, formula=formula, missing="impute")
    saved = pickle.dumps(model)
    assert b"formulaic" not in saved
    assert_allclose(predict(pickle.loads(saved), GAPPY[7:8]), predict(model, GAPPY)[7:8])


def test_a_spline_is_level_beyond_the_data():
    model = fit("transfer", formula="bs(age, df=6)")
    ages = pd.DataFrame({"age": [X["age"].min(), -99, X["age"].max(), 1e6]})
    low, below, high, above = model.predict(ages)
    assert (below, above) == (low, high)
    with pytest.raises(ValueError, match="beyond"):
        fit("transfer", formula="bs(age, df=6, extrapolation='raise')").predict(ages)


@pytest.mark.parametrize(
    "name",
    [
        "Lot.Area",
        "price ($)",
        "a+b",
        "class",
        "C",
        "scale",
        "sqrt",
        "np",
        "2nd",
        "größe",
        "x'y\"z",
        "1/0",
    ],
)
def test_column_names_stay_text(name):
    table = X.rename(columns={"age": name, "dose": "a_b"})
    expected = fit(
        "smoothed", formula="bs(age, df=4) + np.log(sqrt(dose)) + age:C(zone)"
    ).predict(X[:3])
    model = fit(
        "smoothed", table, formula=f"bs(`{name}`, df=4) + log(sqrt(a_b)) + `{name}`:C(zone)"
    )
    assert_allclose(model.predict(table[:3]), expected)
    assert model.coef_names_[0] == f"bs({name}, df=4)[1]"
    assert fit("smoothed", table, formula=".").coef_names_[0] == name


def test_a_column_may_be_a_factor_and_a_number():
    table = X.assign(year=X["age"].round())
    model = fit("smoothed", table, formula="C(year) + year:smoker")
    assert model.coef_names_[-1] == "year:smoker" and model.coef_.size == 10
    with pytest.raises(ValueError, match=r"never saw: \[20"):
        model.predict(table.assign(year=20))


def test_contrasts_that_the_formula_gives_are_obeyed():
    model = fit("smoothed", formula="C(zone, contr.treatment('farm'))")
    assert [name.split("[")[-1] for name in model.coef_names_] == ["T.city]", "T.town]"]
    table = X.assign(zone=pd.Categorical(X["zone"], ["city", "town", "farm"]))
    linear, quadratic = fit("smoothed", table, formula="C(zone, contr.poly)").coef_
    assert linear > 5 * abs(quadratic)


def test_a_new_level_of_an_expression_is_refused():
    model = fit("smoothed", formula="C(age // 3)")
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="33"):
        model.predict(X.assign(age=99))


# What builds on a fit


@every_kind
def test_inference_takes_terms(kind):
    model = fit(kind, GAPPY, missing="impute")
    rows = {"smoothed": {}, "transfer": {"sample_domain": SITE}}.get(
        kind, {"sample_domain": SITE, "target": "ours"}
    )
    table = coefficient_table(model, GAPPY, Y, features=["zone"], **rows)
    assert table.index.tolist() == [f"zone[{level}]" for level in (*EFFECTS, "(missing)")]
    assert table.loc["zone[town]", ["coef", "note"]].tolist() == [0, "reference level"]
    assert table.loc["zone[farm]", "coef"] == pytest.approx(2, abs=0.3)
    assert set(table["term"]) == {"zone"}
    assert table.loc["zone[farm]", "lower"] < 2 < table.loc["zone[farm]", "upper"]
    zone, colour = (
        wald_test(model, GAPPY, Y, features=term, **rows) for term in ("zone", "colour")
    )
    assert zone.df == 3 and zone.p_value < 1e-6 < 0.01 < colour.p_value


@pytest.mark.parametrize(
    "model, labels",
    [
        (SmoothedQuantileRegressor(), None),
        (TransferQuantileRegressor(target="ours"), SITE),
        (HierarchicalQuantileRegressor(), SITE),
    ],
)
@with_and_without_formula
def test_intervals_cover_with_a_level_that_one_fold_alone_has(model, labels, formula):
    table = GAPPY.copy()
    table.loc[3, "zone"] = "moon"
    model = clone(model).set_params(formula=formula, missing="impute")
    intervals = ConformalIntervalRegressor(model, 0.8).fit(table, Y, labels)
    new, y = draw(5)
    new = new.mask(GAPPY.isna())
    new.loc[0, "zone"] = "moon"
    labelled = [SITE] if isinstance(model, HierarchicalQuantileRegressor) else []
    lower, upper = intervals.predict_interval(new, *labelled).T
    assert 0.72 < np.mean((lower <= y) & (y <= upper)) < 0.92
    with pytest.raises(ValueError, match="never saw"):
        intervals.predict_interval(new.assign(zone="sun"), *labelled)


@with_and_without_formula
def test_plots_and_paths_take_the_table(formula):
    options = {"formula": formula, "missing": "impute"}
    model = fit("transfer", GAPPY, quantile=[0.3, 0.7], **options)
    table = coefficient_table(model, GAPPY, Y, SITE)
    path = sqr_path(GAPPY, Y, alphas=5, **options)
    single = fit("smoothed", GAPPY, **options)
    assert list(path.names) == single.coef_names_.tolist()
    for draw_on in (
        lambda ax: plotting.plot_coefficients(model, GAPPY, quantile=0.3, ax=ax),
        lambda ax: plotting.plot_intervals(table, GAPPY, quantile=0.3, ax=ax),
        lambda ax: plotting.plot_quantiles(model, GAPPY, ax=ax),
        lambda ax: plotting.plot_quantiles(table, GAPPY, features=["zone[farm]"], ax=ax),
        lambda ax: plotting.plot_path(single, GAPPY, Y, ax=ax),
    ):
        ax = draw_on(Figure().subplots())
        assert "zone[farm]" in [text.get_text() for text in [*ax.texts, *ax.get_yticklabels()]]


def test_numeric_tables_name_their_slopes():
    assert fit("smoothed", X[["age", "smoker"]]).coef_names_.tolist() == ["age", "smoker"]
    assert fit("smoothed", X[["age"]].to_numpy()).coef_names_.tolist() == ["x0"]
    assert not hasattr(SmoothedQuantileRegressor(), "coef_names_")


@pytest.mark.parametrize("term", ["cr(age, df=4)", "cc(age, df=4)"])
def test_a_spline_whose_columns_sum_to_one_can_be_tested(term):
    y = Y + 2 * np.sin(X["age"])
    model = SmoothedQuantileRegressor(formula=f"{term} + zone").fit(X, y)
    test = wald_test(model, X, y, features=term)
    assert test.p_value < 1e-6 and not test.note
    rest = coefficient_table(model, X, y, features=term).iloc[1:]
    assert test.df == len(rest) and np.isfinite(rest["std_err"]).all()
    assert_allclose(rest["estimate"], rest["coef"], atol=0.5)


def test_a_term_is_found_as_the_formula_spelt_it():
    table = X.rename(columns={"age": "age (y)"})
    term = "bs(`age (y)`,df=4)"
    model = SmoothedQuantileRegressor(formula=term).fit(table, Y)
    assert wald_test(model, table, Y, features=term).df == 4


@pytest.mark.parametrize("table", [X, GAPPY])
def test_the_shrinkage_plot_reads_the_models_own_columns(table):
    y = Y + 4 * np.log(X["dose"])
    model = HierarchicalQuantileRegressor(formula="zone + smoker + log(dose) + age")
    model.set_params(missing="impute").fit(table, y, SITE)
    ax = plotting.plot_shrinkage(model, table, y, SITE, feature="log(dose)", ax=Figure().gca())
    (own,) = (marks for marks in ax.collections if marks.get_label() == "its own rows alone")
    assert_allclose(own.get_offsets()[:, 0], 4, atol=0.5)


@pytest.mark.parametrize("column", ["age", "zone"])
@pytest.mark.parametrize("options", [{"of": "contrast"}, {"of": "shared"}, {"borrow": True}])
def test_a_source_that_lacks_a_variable_is_not_compared(column, options):
    def table(X, rows=slice(None)):
        data = X[rows], Y[rows], SITE[rows]
        model = TransferQuantileRegressor(target="ours", missing="impute").fit(*data)
        return coefficient_table(model, *data, **options).drop(columns="coef")

    found = table(X.assign(**{column: X[column].where(SITE != "north")}))
    expected = table(X, SITE != "north").loc[found.index.intersection(["age", "dose"])]
    assert_allclose(found.loc[expected.index, "estimate"], expected["estimate"], atol=1e-3)
    assert found.loc["dose", "note"] == f"without ['north'], whose gaps differ in ['{column}']"
    with pytest.raises(ValueError, match=f"same variables.*'{column}'"):
        table(X.assign(**{column: X[column].where(SITE == "ours")}))


def test_a_hierarchical_models_target_is_tested_on_what_it_has():
    kept = (SITE != "ours") | (X["zone"] != "town")
    data = X.assign(dose=X["dose"].where(SITE != "ours"))[kept], Y[kept], SITE[kept]
    model = HierarchicalQuantileRegressor(missing="impute").fit(*data)
    table = coefficient_table(model, *data, target="ours")
    assert table["note"][["zone[farm]", "dose"]].tolist() == [
        "reference level",
        "constant in the target",
    ]
    assert_allclose(table.loc["zone[city]", ["coef", "estimate"]].tolist(), -3.5, atol=0.5)


@pytest.mark.parametrize("term", ["I(age - age.min())", "I(age / age.max())"])
@pytest.mark.parametrize("seed", range(4))
def test_a_term_that_uses_a_columns_extreme_is_refused(term, seed):
    table = draw(seed)[0].round({"age": 0})  # many rows share each extreme
    with pytest.raises(ValueError, match="depend on the other rows"):
        SmoothedQuantileRegressor(formula=f"{term} + dose").fit(table, Y)


def test_entries_by_term_never_go_to_another_term():
    model = SmoothedQuantileRegressor(
        formula="age:dose + smoker", alpha=1, penalty_factor=[0, 1]
    )
    with pytest.raises(ValueError, match=r"order \['smoker', 'age:dose'\]"):
        model.fit(X, Y)
    model.set_params(penalty_factor=pd.Series({"smoker": 1, "age:dose": 0})).fit(X, Y)
    assert model.coef_names_[model.coef_ != 0].tolist() == ["age:dose"]


@pytest.mark.parametrize("column", ["age", "zone"])
def test_a_source_that_seldom_records_a_variable_is_not_compared(column):
    table = X.assign(**{column: X[column].where((SITE != "north") | (np.arange(N) % 8 == 0))})
    model = TransferQuantileRegressor(target="ours", missing="impute").fit(table, Y, SITE)
    assert "without ['north']" in wald_test(model, table, Y, SITE, of="contrast").note


CODED = X.assign(age=X["age"].where(np.arange(N) % 20 > 0, 999))


@pytest.mark.parametrize(
    "term", ["age * dose", "log(age)", "center(age)", "bs(age, df=4)", "age + I(age**2)"]
)
@pytest.mark.parametrize(
    "estimator", [TransferQuantileRegressor, HierarchicalQuantileRegressor]
)
def test_a_code_inside_a_formula_is_set_aside(term, estimator):
    model = estimator(formula=f"{term} + zone + smoker")
    labels = {"sample_domain": SITE} if estimator is HierarchicalQuantileRegressor else {}
    model.set_params(**{} if labels else {"target": "ours"})
    clean = clone(model).fit(X, Y, SITE)
    assert not clean.miscoded_
    model = pickle.loads(pickle.dumps(model.fit(CODED, Y, SITE)))
    assert model.miscoded_["age"].tolist() == list(range(0, N, 20))
    assert np.abs(model.predict(X, **labels) - clean.predict(X, **labels)).mean() < 0.1
    assert np.abs(model.predict(CODED, **labels) - Y).max() < 4


def test_a_code_does_not_reach_the_imputed_cells():
    table = CODED.assign(age=CODED["age"].where(np.arange(N) % 7 != 3))
    model = SmoothedQuantileRegressor(missing="impute").fit(table, Y)
    gaps = table["age"].isna()
    assert model.coef_[0] == pytest.approx(0.5, abs=0.06)
    assert abs(np.median((Y - model.predict(table))[gaps])) < 0.4
    assert abs(model.coef_[-1]) < 0.5  # the mark has no wild fill to undo


def test_a_long_tail_under_a_logarithm_is_no_code():
    table = X.assign(dose=X["dose"].where(np.arange(N) % 40 > 0, 500))
    y = Y + np.log(table["dose"])
    assert (
        not SmoothedQuantileRegressor(formula="age + zone + log(dose)").fit(table, y).miscoded_
    )


def test_a_given_alpha_leaves_codes_as_they_are():
    assert not SmoothedQuantileRegressor(formula="log(age)", alpha=0.01).fit(CODED, Y).miscoded_


def test_a_far_domain_is_imputed_near_its_own_mean():
    age = (X["age"] + 300 * (SITE == "ours")).where(np.arange(N) % 5 > 0)
    _, matrix = learn_encoding(pd.DataFrame({"age": age}), SITE, "ours", missing="impute")
    assert matrix.columns(np.array([0]))[0, 0] == pytest.approx(age[:120].mean(), abs=0.05)


def test_a_flag_for_a_columns_own_tail_is_refused():
    with pytest.raises(ValueError, match="depend on the other rows"):
        SmoothedQuantileRegressor(formula="age + I(dose > dose.quantile(0.998))").fit(X, Y)
