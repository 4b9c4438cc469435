"""Inputs that break packages of this kind, each with its right result, at default settings."""

import pickle
import sys
import tracemalloc
from copy import deepcopy
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from entries import ENTRIES, METHODS, WITH_DOMAINS, base, fit_smoothed, fit_transfer
from numba.extending import is_jitted
from oracles import violation
from scipy import sparse
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import LeaveOneOut

from transqr import (
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    coefficient_table,
    sqr_path,
)
from transqr._core import limits
from transqr.tuning.workspace import Workspace
from transqr.validation import FewTailRowsWarning

pytestmark = pytest.mark.filterwarnings("ignore::transqr.validation.FewTailRowsWarning")
every_entry = pytest.mark.parametrize("entry", ENTRIES)
with_domains = pytest.mark.parametrize("entry", WITH_DOMAINS)
every_fit = pytest.mark.parametrize("fit", [fit_smoothed, fit_transfer])

# Whole numbers, so that every container and dtype can hold exactly the same data.
DATA = base()._replace(X=np.round(64 * base().X), y=np.round(64 * base().y))
X, y, DOMAIN, N = DATA.X, DATA.y, DATA.domain, len(DATA.y)
OWN, FRAME = DOMAIN == "WA", pd.DataFrame(X, columns=list("abcde"))
NOISE = 64  # the scale of y's noise


def cases(**table):
    return pytest.mark.parametrize("case", table.values(), ids=list(table))


def run(entry, options=(), **changes):
    return ENTRIES[entry](DATA._replace(**changes), **dict(options))


@cache
def plain(entry, alpha=None):
    return run(entry, {"alpha": alpha} if alpha else {})


def assert_same(actual, desired, within=1e-3):
    np.testing.assert_allclose(actual, desired, rtol=0, atol=within * NOISE)


def with_cells(array, where, values):
    array = array.copy()
    array[where] = values
    return array


# Units


@every_entry
@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1 / NOISE, 1e9)])
def test_units_of_y(entry, factor, shift):
    assert_same((run(entry, y=factor * y + shift) - shift) / factor, plain(entry))


@every_entry
@cases(tiny=X * [1e-12, 1, 1, 1, 1], huge=X * [1e12, 1, 1, 1, 1], far=X + 1e9)
def test_units_of_columns(entry, case):
    assert_same(run(entry, X=case), plain(entry))


# Constant and collinear columns, and degenerate y


@every_entry
def test_a_constant_column_changes_nothing(entry):
    assert_same(run(entry, X=np.column_stack([X, np.full(N, 0.1)])), plain(entry))


@every_fit
def test_a_constant_column_gets_zero(fit):
    assert fit(DATA._replace(X=with_cells(X, np.s_[:, 2], 0.1)), alpha=0).coef_[2] == 0


@pytest.mark.parametrize("method", ["smoothed", *METHODS])
@cases(
    constant_in_a_fold=np.arange(N) == 3,
    constant_in_a_source=np.where(DOMAIN == "OR", 1, X[::-1, 2]),
    constant_in_the_target=np.where(OWN, 1, X[::-1, 2]),
    constant_in_each_domain=np.unique(DOMAIN, return_inverse=True)[1],
    all_dummies=np.eye(3)[np.arange(N) % 3],
    duplicates=X[:, :2],
    correlated=X[:, 0] + 0.045 * X[::-1, 2],
)
def test_useless_columns_cost_little(method, case):
    changed = run(method, X=np.column_stack([X, case]))
    assert np.mean(np.abs(changed - plain(method))[OWN]) < 0.2 * NOISE


DEGENERATE = cases(
    constant=np.full(N, 0.1),
    zero=np.zeros(N),
    constant_in_a_fold=1.0 * (np.arange(N) == 3),
    constant_in_the_target=np.where(OWN, 5, y),
    mostly_zero=np.maximum(y - np.quantile(y, 0.8), 0),
    counts=np.random.default_rng(0).poisson(np.exp(X[:, 0] / 100)),
    censored=np.minimum(y, np.quantile(y, 0.7)),
    noiseless=X[:, 0],
)


@pytest.mark.parametrize("entry", ["path", "l1", "l0", "comparison", "intervals"])
@DEGENERATE
def test_degenerate_y_gives_a_finite_result(entry, case):
    assert np.isfinite(run(entry, {"quantile": 0.9}, y=case)).all()


@DEGENERATE
def test_a_slope_that_degenerate_y_cannot_bound_has_a_note(case):
    table = coefficient_table(fit_smoothed(DATA._replace(y=case), alpha="bic"), X, case)
    bounded = np.isfinite(table[["estimate", "lower", "upper"]]).all(axis=1)
    assert (bounded == (table["note"] == "")).all() and table["p_value"].between(0, 1).all()


@pytest.mark.parametrize("quantile", [0.5, 0.9])
@pytest.mark.parametrize("sizes", ["alone", "with sources"])
@DEGENERATE
def test_degenerate_y_is_fitted_as_well_as_by_a_constant(sizes, quantile, case):
    rows = OWN if sizes == "alone" else slice(None)
    data = DATA._replace(X=X[rows], y=case[rows], domain=DOMAIN[rows])
    model = fit_transfer(data, quantile=quantile)
    flat = np.full(OWN.sum(), np.quantile(case[OWN], quantile))
    loss, bar = (
        mean_pinball_loss(case[OWN], guess, alpha=quantile)
        for guess in (model.predict(X[OWN]), flat)
    )
    assert min(model.bandwidth_.values()) > 0
    assert loss <= 1.05 * bar + 1e-3 * (np.ptp(case) or 1)


@every_entry
def test_no_penalty_is_refused_with_more_columns_than_rows(entry):
    with pytest.raises(ValueError, match=r"alpha=0.*cannot identify"):
        ENTRIES[entry](base(sizes=(20, 10, 10), p=60), alpha=0)


# Small shapes and tails


@every_entry
@cases(
    one_column=base(p=1),
    five_rows=base(sizes=(5, 50, 50)),
    sources_of_one_row=base(sizes=(100, 1, 1)),
    cauchy=DATA._replace(y=X[:, 0] + np.random.default_rng(0).standard_cauchy(N)),
)
def test_small_shapes_and_heavy_tails(entry, case):
    result = ENTRIES[entry](case)
    if entry == "slopes" and case.y.size == 105:  # five rows cannot bound five slopes
        assert np.isinf(result[:, 1:]).all()
    else:
        assert np.isfinite(result).all()


@every_fit
@pytest.mark.parametrize("alpha", ["cv", "pivotal", "bic"])
def test_one_column_keeps_its_slope(fit, alpha):
    assert 1.3 < fit(base(p=1), alpha=alpha).coef_[0] < 2.4


@every_fit
def test_shapes_follow_the_quantile_option(fit):
    one, listed = fit(DATA, quantile=0.5), fit(DATA, quantile=[0.5])
    assert (one.predict(X[:1]).shape, listed.predict(X[:1]).shape) == ((1,), (1, 1))
    assert (one.coef_.shape, listed.coef_.shape) == ((5,), (1, 5))
    assert_same(listed.predict(X)[:, 0], one.predict(X), 1e-9)


def test_a_target_of_one_row_gets_the_sources_slopes_or_a_message():
    data = base(sizes=(1, 50, 50))
    np.testing.assert_allclose(fit_transfer(data).coef_, [2, -1, 0, 0, 0], atol=0.4)
    with pytest.raises(ValueError, match="at least 2"):
        fit_transfer(data, method="l1")


@pytest.mark.parametrize("entry", ["smoothed", "path", "comparison", *METHODS])
@pytest.mark.parametrize("quantile", [0.01, 0.99])
def test_extreme_quantiles_warn(entry, quantile):
    with pytest.warns(FewTailRowsWarning, match="beyond the quantile"):
        assert np.isfinite(run(entry, {"quantile": quantile})).all()


@pytest.mark.parametrize("quantile", [0.01, 0.5, 0.99])
def test_tails_are_fitted_optimally(quantile):
    heavy = X[:, 0] + np.random.default_rng(1).standard_cauchy(N) ** 3
    assert (
        violation(fit_smoothed(DATA._replace(y=heavy), quantile=quantile), X, heavy) < 1.01e-4
    )


@pytest.mark.parametrize("method", ["smoothed", *METHODS])
def test_the_size_of_outliers_does_not_matter(method):
    rows = [3, 50, 120, 180]
    mild, gross = (run(method, y=with_cells(y, rows, size * NOISE)) for size in (1e2, 1e12))
    assert np.mean(np.abs(gross - mild)) < 0.15 * NOISE


# Weights and penalty factors

COUNTS = np.random.default_rng(0).integers(0, 4, N)


@pytest.mark.parametrize("entry", ["smoothed", "path", "l1"])
def test_integer_weights_equal_repeats(entry):
    options = {"alpha": 0.02, "bandwidth": 30.0, "tol": 1e-7}
    options |= {"sources": "all"} if entry in METHODS else {}
    rows = np.repeat(np.arange(N), COUNTS)
    repeated = run(entry, options, X=X[rows], y=y[rows], domain=DOMAIN[rows])
    assert_same(run(entry, options, weights=COUNTS)[rows], repeated, 1e-5)


@every_entry
def test_the_scale_of_the_weights_does_not_matter(entry):
    assert_same(run(entry, weights=1000 * COUNTS), run(entry, weights=COUNTS), 1e-9)


@every_fit
def test_a_fold_without_weight_is_skipped(fit):
    rows, weights = np.arange(100), 1.0 * (np.arange(N) >= 25)
    splits = [(np.delete(rows, test), test) for test in np.split(rows, 4)]
    with_fold, without = (fit(DATA._replace(weights=weights), cv=splits[k:]) for k in (0, 1))
    np.testing.assert_array_equal(with_fold.coef_, without.coef_)


@pytest.mark.parametrize("entry", ["smoothed", "l1", "l0"])
def test_no_penalty_factors_is_the_unpenalised_fit(entry):
    assert_same(run(entry, {"penalty_factor": np.zeros(5)}), run(entry, {"alpha": 0}), 0.02)


def test_the_default_method_fits_every_free_column():
    """It still penalises the domains' contrasts, which is how it borrows."""
    assert fit_transfer(DATA, penalty_factor=np.zeros(5)).coef_.all()


@every_fit
@pytest.mark.parametrize("alpha", ["cv", "pivotal", "bic", 100.0])
def test_free_columns_are_always_fitted(fit, alpha):
    assert fit(DATA, alpha=alpha, penalty_factor=[1, 1, 1, 0, 0]).coef_[3:].all()


# Domains

CODES = np.unique(DOMAIN, return_inverse=True)[1]


@with_domains
@cases(
    integers={"domain": CODES, "target": 2},
    categorical={"domain": pd.Categorical(DOMAIN, ["unused", "ID", "OR", "WA"])},
    polars={"domain": pl.Series(DOMAIN)},
    mixed={"domain": [k or "zero" for k in CODES.tolist()], "target": 2},
    dates={"domain": pd.to_datetime(CODES, unit="D"), "target": pd.Timestamp("1970-01-03")},
)
def test_labels_of_any_type_work_alike(entry, case):
    np.testing.assert_array_equal(run(entry, {"alpha": 0.02}, **case), plain(entry, 0.02))


@with_domains
def test_domains_may_be_interleaved(entry):
    rows = np.argsort(np.r_[:100, :50, :50], kind="stable")
    mixed = run(entry, X=X[rows], y=y[rows], domain=DOMAIN[rows])
    assert_same(
        mixed, plain(entry)[rows] if entry in (*METHODS, "intervals") else plain(entry), 1e-9
    )


@with_domains
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": "wa"}, r"target names 'wa'.*nearest are \['WA'"),
        ({"target": "WA "}, r"nearest are \['WA'"),
        ({"domain": CODES, "target": "1"}, r"names '1'.*nearest are \[1"),
        ({"target": None}, "which label of sample_domain is the target"),
        ({"domain": with_cells(DOMAIN.astype(object), 7, None)}, "1 missing labels"),
        ({"domain": pd.array(with_cells(1.0 * CODES, 7, np.nan), "Int64")}, "1 missing"),
        ({"domain": X[:, 0] / 64, "target": X[0, 0] / 64}, "looks continuous"),
        ({"domain": np.arange(N), "target": 0}, "every row its own label"),
        ({"domain": DOMAIN[1:]}, r"sample_domain must be of shape \(200,\)"),
        ({"options": {"sources": ["OR", "id"]}}, r"sources names 'id'.*nearest are \['ID'"),
        ({"options": {"sources": "OR"}}, "sources must be 'detect', 'all' or a list"),
        ({"domain": pd.Series(DOMAIN)[::-1], "X": FRAME}, "sample_domain has another index"),
        ({"weights": 1.0 * ~OWN}, "zero on all of the target's rows"),
    ],
)
def test_bad_labels_are_refused(entry, changes, message):
    with pytest.raises(ValueError, match=message):
        run(entry, **changes)


@pytest.mark.parametrize(
    "kind", ["flipped", "shifted", "noisy", "huge and flipped", "huge and tilted", "useless"]
)
def test_bad_sources_leave_the_default_no_worse_than_the_target_alone(kind):
    errors = []
    for seed in range(1000, 1000 + (4 if "huge" in kind else 12)):
        data = base(seed, (100, 10_000) if "huge" in kind else (100, 100, 100))
        signal = data.X[:, :2] @ [2, -1]
        noise = data.y - signal
        bad = {
            "shifted": data.y + 1000,
            "noisy": signal + 100 * noise,
            "huge and tilted": data.y + data.X[:, 2:].sum(axis=1),
            "useless": noise,
        }.get(kind, noise - signal)
        data = data._replace(y=np.where(data.domain == "WA", data.y, bad))
        models = fit_transfer(data), fit_transfer(data, method="target_only")
        errors.append([np.sum((m.predict(data.X[:100]) - signal[:100]) ** 2) for m in models])
    default, alone = np.sum(errors, axis=0)
    assert default < 1.1 * alone


# Tables and arrays


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


CONTAINERS = cases(
    pandas={"X": FRAME, "y": pd.Series(y), "domain": pd.Series(DOMAIN)},
    polars={"X": pl.DataFrame(X), "y": pl.Series(y)},
    nullable={"X": FRAME.convert_dtypes(), "y": pd.Series(y, dtype="Int64")},
    objects={"X": FRAME.astype(object), "y": [Decimal(value) for value in y]},
    float32={"X": np.float32(X), "y": np.float32(y)},
    integers={"X": np.int16(X), "y": np.int32(y), "weights": np.ones(N, bool)},
    strided={"X": np.repeat(X, 2, axis=1)[:, ::2], "y": np.repeat(y, 2)[::2]},
    fortran={"X": np.asfortranarray(X)},
    big_endian={"X": X.astype(">f8"), "y": y.astype(">f8")},
    read_only={"X": read_only(X), "y": read_only(y), "weights": read_only(np.ones(N))},
    lists={"X": X.tolist(), "y": y.tolist(), "domain": DOMAIN.tolist()},
    column={"y": y[:, None], "domain": DOMAIN[:, None]},
)


def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("transqr")]
    return sum(len(f.signatures) for m in modules for f in vars(m).values() if is_jitted(f))


@every_entry
@CONTAINERS
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_containers_give_the_same_fit_without_compiling(entry, case):
    expected, before = plain(entry, 0.02), compiled()
    assert_same(run(entry, {"alpha": 0.02}, **case), expected)
    assert compiled() == before


@every_entry
@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_bool_columns_are_dummies(entry, table):
    columns = {"a": X[:, 0], "b": X[:, 1] > 0}
    assert_same(
        run(entry, X=table(columns)), run(entry, X=np.column_stack([*columns.values()]))
    )


@every_fit
def test_sparse_input_gives_the_same_fit(fit):
    assert_same(fit(DATA._replace(X=sparse.coo_array(X))).predict(X), fit(DATA).predict(X))


DATES = pd.date_range("2020", periods=N)
BAD_TABLES = cases(
    text=(FRAME.assign(c="1,5", e="7"), r"(not numeric|nor factors): \['c', 'e'\]"),
    dates=(FRAME.assign(c=DATES), r"(not numeric|nor factors): \['c'\]"),
    identifiers=(
        FRAME.assign(c=pd.Categorical(range(N))),
        r"(not numeric|nor factors): \['c'\]",
    ),
    polars_dates=(pl.DataFrame(FRAME.to_dict("list") | {"c": DATES.to_numpy()}), r"\['c'\]"),
    nan=(FRAME.assign(d=with_cells(y, 0, np.nan)), r"NaN.*\['d'\]"),
    inf=(FRAME.assign(d=with_cells(y, [0, 1], [np.inf, -np.inf])), r"infinite.*\['d'\]"),
    na=(FRAME.assign(d=pd.array(with_cells(y, 0, np.nan), "Int64")), r"NaN.*\['d'\]"),
    null=(pl.DataFrame(FRAME.to_dict("list") | {"d": [None, *y[1:]]}), r"NaN.*\['d'\]"),
    masked=(np.ma.masked_greater(X, 100), "masked cells"),
)


@every_entry
@BAD_TABLES
def test_bad_tables_are_refused_by_column(entry, case):
    with pytest.raises(ValueError, match=case[1] + ".*Pipeline how-to"):
        run(entry, X=case[0])


@every_fit
@BAD_TABLES
def test_bad_tables_are_refused_by_predict(fit, case):
    with pytest.raises(ValueError, match=case[1] + ".*Pipeline how-to"):
        fit(DATA._replace(X=FRAME), alpha=0.1).predict(case[0])


@every_fit
@pytest.mark.parametrize("names", [list("abcde"), range(2001, 2006)])
def test_reordered_columns_are_refused(fit, names):
    table = pd.DataFrame(X, columns=names)
    with pytest.raises(ValueError, match=r"(?s)same order.*Pipeline how-to"):
        fit(DATA._replace(X=table), alpha=0.1).predict(table.iloc[:, ::-1])


@every_entry
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": FRAME, "y": pd.Series(y)[::-1]}, "y has another index than X.*how-to"),
        ({"X": FRAME, "weights": pd.Series(COUNTS)[::-1]}, "sample_weight has another index"),
        ({"y": with_cells(y, 150, np.nan)}, "y contains NaN"),
        ({"y": np.ma.masked_greater(y, 100)}, "y contains NaN"),
        ({"y": pd.array(with_cells(y, 150, np.nan), "Int64")}, "y contains NaN"),
        ({"y": DOMAIN}, "y must be numeric"),
        ({"y": DATES}, "y must be numeric"),
        ({"y": X[:, :2]}, "y must be a 1d array"),
        ({"y": y[1:]}, "X has 200 rows, but y has 199"),
        ({"X": X[:, 0]}, "Reshape your data"),
        ({"X": X[:0]}, "0 sample"),
        ({"weights": np.zeros(N)}, "nor all zero"),
        ({"weights": COUNTS - 1}, "must not be negative"),
    ],
)
def test_bad_rows_are_refused(entry, changes, message):
    with pytest.raises(ValueError, match=message):
        run(entry, **changes)


@every_fit
def test_a_score_needs_aligned_rows(fit):
    with pytest.raises(ValueError, match="y has another index"):
        fit(DATA._replace(X=FRAME), alpha=0.1).score(FRAME, pd.Series(y)[::-1])


# Options


@every_entry
@pytest.mark.parametrize(
    ("name", "value", "valid"),
    [
        *[("quantile", value, "between 0 and 1") for value in (0, 1, 95, np.nan, "0.5", [])],
        ("alpha", -1, ">= 0"),
        ("alpha", "CV", ">= 0"),
        ("bandwidth", -1, "'auto' or a number >= 0"),
        ("bandwidth", np.inf, "'auto'"),
        ("kernel", "gausian", "'gaussian'"),
        ("penalty", "l1", "'lasso'"),
        ("l1_ratio", 2, "from 0 to 1"),
        ("penalty_factor", [1, -1, 1, 1, 1], ">= 0"),
        ("fit_intercept", "False", "True or False"),
        ("tol", 0, "positive"),
        ("max_iter", 0.5, "positive integer"),
        ("random_state", -1, "integer"),
    ],
)
def test_bad_options_are_named_before_the_data_is_read(entry, name, value, valid):
    name = "coverage" if (entry, name) == ("intervals", "quantile") else name
    with pytest.raises(ValueError, match=f"{name}s? must be.*{valid}"):
        run(entry, {name: value}, X=None)


def test_misspelt_names_are_refused():
    with pytest.raises(ValueError, match=r"method must be one of.*'l1'"):
        fit_transfer(DATA, method="L1")
    with pytest.raises(ValueError, match=r"alpha must be keyed by.*'debias'"):
        fit_transfer(DATA, alpha={"debiasing": 0.1})
    for name in ("kernal", "alpha"):
        with pytest.raises(ValueError, match=rf"option of sqr_path.*'kernel'.*got '{name}'"):
            sqr_path(X, y, **{name: 1})


@every_entry
def test_penalty_factors_must_match_the_columns(entry):
    with pytest.raises(ValueError, match="penalty_factor has 2 entries"):
        run(entry, {"penalty_factor": [1, 0]})
    with pytest.raises(ValueError, match="penalty_factor's index must be X's columns"):
        run(entry, {"penalty_factor": pd.Series(range(5), list("edcba"))}, X=FRAME)


@every_fit
@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_generators_seed_the_fit(fit, generator):
    one, two = (fit(DATA, alpha="pivotal", random_state=generator(1), n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.coef_, two.coef_)


# Limits and failures


@pytest.mark.parametrize("fit", [fit_smoothed, fit_transfer])
@pytest.mark.parametrize(("n", "p"), [(100_000, 5), (50, 20_000)])
def test_no_array_is_square(fit, n, p):
    """One n-by-n, p-by-p or 300-by-n array would take 240 MB or more."""
    data = base(sizes=(n // 2, n // 2), p=p)
    fit(DATA)  # compile first
    tracemalloc.start()
    fit(data, **{"alpha": "pivotal"} if fit is fit_smoothed else {"alpha": 0.2, "cv": 2})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_a_thousand_domains_are_the_limit():
    data = base(sizes=(3003,))._replace(domain=np.arange(3003) % 1001, target=0)
    with pytest.raises(ValueError, match="1,001 labels; the limit is 1,000"):
        fit_transfer(data)
    options = {"sources": "all", "method": "pooled", "alpha": 0.01, "bandwidth": 1.0}
    model = fit_transfer(data._replace(domain=data.domain % 1000), **options)
    assert len(model.sources_) == 999 and abs(model.coef_[0] - 2) < 0.5


def test_work_beyond_memory_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "_MEMORY", 10**8)
    wide = sparse.eye_array(20_000, 5000, format="csr")
    noise = np.random.default_rng(0).normal(size=20_000)
    for work, cause in [
        (lambda: SmoothedQuantileRegressor(alpha=0).fit(wide, noise), "columns in use"),
        (lambda: SmoothedQuantileRegressor(cv=LeaveOneOut()).fit(wide, noise), "validation"),
        (lambda: SmoothedQuantileRegressor(cv=10**6).fit(wide, noise), "validation"),
        (lambda: sqr_path(wide, noise, alphas=10**6), "The path"),
    ]:
        with pytest.raises(ValueError, match=f"{cause} would need a dense.*memory"):
            work()


@pytest.mark.parametrize("model", [SmoothedQuantileRegressor(), TransferQuantileRegressor()])
def test_a_failed_refit_changes_nothing(model):
    before = deepcopy(model.fit(FRAME, y))
    for table, error in [
        (FRAME.assign(f=np.nan), ValueError),
        (FRAME.assign(f=1).rename(columns={"a": 0}), TypeError),  # names of mixed types
    ]:
        with pytest.raises(error):
            model.fit(table, -y)
        assert model.n_features_in_ == 5 and list(model.feature_names_in_) == list(FRAME)
        np.testing.assert_array_equal(model.predict(FRAME), before.predict(FRAME))


@every_fit
def test_an_interrupted_refit_changes_nothing(fit, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    model = fit(DATA)
    before = model.predict(X)
    monkeypatch.setattr(Workspace, "solve", interrupt)
    labels = {"sample_domain": DATA.domain} if hasattr(model, "target") else {}
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :2], -y, **labels)
    np.testing.assert_array_equal(model.predict(X), before)


@every_fit
def test_a_model_keeps_no_rows(fit):
    small, large = (len(pickle.dumps(fit(base(sizes=(n, n))))) for n in (50, 2000))
    assert large < small + 8 * 2000
