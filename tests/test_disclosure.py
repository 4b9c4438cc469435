"""A row is read back from a summary made without the limits, and cannot be with them."""

import numpy as np
import pandas as pd
import pytest

from transqr import SourceSummary, summarize_source

OFF = {"min_rows": 1, "rows_per_direction": 1}


def table(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("v")
    return X, X["v0"] + rng.normal(size=n)


def covariance(summary):
    factor = summary.moments.loadings * summary.moments.sds
    return pd.DataFrame(factor.T @ factor, summary.columns, summary.columns)


def read_back(summary, combination):
    """The mean row of whoever the combination of columns is 1 for, given that it is 0 elsewhere."""
    v = pd.Series(combination).reindex(summary.columns, fill_value=0)
    means = pd.Series(summary.moments.means, summary.columns)
    share = means @ v + combination.get("constant", 0)
    return means + covariance(summary) @ v / (share if abs(share) > 1e-9 else np.inf)


def error(summary, combination, rows):
    """In SDs. Guessing the column means errs by about 1 for one row."""
    columns = [name for name in summary.columns if name.startswith("v")]
    return np.sqrt(np.mean((read_back(summary, combination) - rows.mean())[columns] ** 2))


def rare_indicator(X, rows):
    return X.assign(rare=X.index.isin(rows)), {"rare": 1}


def near_copy(X, rows):
    a = (X.index % 2 == 0) & ~X.index.isin(rows)
    return X.assign(a=a, b=a | X.index.isin(rows)), {"a": -1, "b": 1}


def rare_level(X, rows):
    level = np.where(X.index.isin(rows), "c", np.where(X.index % 2, "a", "b"))
    return X.assign(f=level), {"constant": 1, "f[a]": -1, "f[b]": -1}


@pytest.mark.parametrize("rows", [[7], [7, 8]])
@pytest.mark.parametrize("hide", [rare_indicator, near_copy, rare_level])
def test_rare_rows_are_read_back_only_without_the_limits(hide, rows, tmp_path):
    X, y = table(300, 20)
    X, combination = hide(X, rows)
    secret = X.filter(like="v").loc[rows]
    assert error(summarize_source(X, y, **OFF), combination, secret) < 1e-8
    summarize_source(X, y).save(tmp_path / "site")
    assert error(SourceSummary.load(tmp_path / "site"), combination, secret) > 0.4


def test_a_person_with_many_rows_counts_once():
    X, y = table(600, 20)
    X, combination = rare_indicator(X, range(6))
    secret = X[:6].astype(float)
    assert error(summarize_source(X, y), combination, secret) < 1e-8
    assert error(summarize_source(X, y, groups=X.index // 6), combination, secret) > 0.2


def test_min_rows_is_obeyed():
    X, y = table(300, 5)
    X, _ = rare_indicator(X, range(9))
    assert "rare" in summarize_source(X, y).columns
    assert "rare" not in summarize_source(X, y, min_rows=10).columns


def missing_cell_errors(summary, X):
    """Someone who knows the rest of a row finds its last cell from the span of the columns."""
    moments = summary.moments
    Z = (X[list(summary.columns)].to_numpy() - moments.means) / moments.sds
    scores = np.linalg.lstsq(moments.loadings[:, :-1].T, Z[:, :-1].T)[0]
    return np.abs(moments.loadings[:, -1] @ scores - Z[:, -1])


def test_a_wide_table_gives_a_cell_back_only_without_the_limits():
    X, y = table(40, 100)
    assert missing_cell_errors(summarize_source(X, y, **OFF), X).max() < 1e-8
    assert np.median(missing_cell_errors(summarize_source(X, y), X)) > 0.3


def residual_order(summary, X):
    """Someone who knows all of X finds each row's scores, and from them its residual's rank."""
    moments = summary.moments
    Z = (X[list(summary.columns)].to_numpy() - moments.means) / moments.sds
    scores = np.linalg.lstsq(moments.loadings.T, Z.T)[0].T
    return scores @ moments.comoments[:, 0], Z @ moments.centre


def test_a_wide_table_gives_y_back_only_without_the_limits():
    X, y = table(60, 100)
    found = {}
    for name, limits in {"off": OFF, "on": {}}.items():
        order, fitted = residual_order(summarize_source(X, y, **limits), X)
        found[name] = pd.Series(order).corr(y - fitted, method="spearman")
    assert found["off"] > 0.99 and found["on"] < 0.7


def test_near_copies_in_a_wide_table_do_not_give_their_row_back():
    X, y = table(60, 100)
    X, combination = near_copy(X, [7])
    assert error(summarize_source(X, y, **OFF), combination, X[7:8].astype(float)) < 1e-8
    assert error(summarize_source(X, y), combination, X[7:8].astype(float)) > 0.8


def test_one_wild_cell_or_y_does_not_show(tmp_path):
    X, y = table(300, 20)
    X.loc[7, "v5"] = y[9] = 1e6
    summarize_source(X, y).save(tmp_path / "site")
    with np.load(tmp_path / "site") as file:
        assert max(np.nanmax(np.abs(a)) for a in file.values() if a.dtype == float) < 10


def test_a_rare_y_does_not_give_its_row_back():
    X, _ = table(300, 20)
    y = (X.index == 7).astype(float)
    for limits, readable in (OFF, True), ({}, False):
        moments = summarize_source(X, y, **limits).moments
        guess = moments.comoments[:, 0] @ moments.loadings
        row = X.loc[7].to_numpy()
        assert (
            abs(guess @ row) > 0.9 * np.linalg.norm(guess) * np.linalg.norm(row)
        ) == readable


def test_no_array_grows_with_the_rows_or_holds_a_cell(tmp_path):
    sizes = []
    for n in (1000, 20000):
        X, y = table(n, 5)
        summarize_source(X, y, [0.1, 0.9]).save(tmp_path / "site")
        sizes.append((tmp_path / "site").stat().st_size)
        with np.load(tmp_path / "site") as file:
            numbers = np.concatenate([a.ravel() for a in file.values() if a.dtype == float])
        assert not np.isin(numbers, np.append(X, y)).any()
    assert sizes[0] == sizes[1]


def test_the_printout_says_what_leaves_and_what_does_not():
    X, y = table(300, 2)
    X["clinic"] = np.where(X.index == 0, "secret", np.where(X.index % 2, "east", "west"))
    text = " ".join(str(summarize_source(X, y)).split())
    assert "clinic[east]" in text and "secret" not in text
    assert "min_rows=3" in text and "no formal privacy guarantee" in text


@pytest.mark.parametrize(
    "rows, options, message",
    [
        (8, {}, "needs 12 rows"),
        (50, {"min_rows": 0}, "min_rows must be"),
        (50, {"min_rows": 20}, "80"),
    ],
)
def test_too_few_rows_are_refused(rows, options, message):
    with pytest.raises(ValueError, match=message):
        summarize_source(*table(rows, 3), **options)


@pytest.mark.parametrize("rows, groups", [(1, None), (6, np.arange(400) // 6)])
def test_one_persons_value_is_not_spread_by_imputing_it(rows, groups):
    X, y = table(400, 1)
    X["rare"] = np.where(np.arange(400) < rows, 47.3, np.nan)
    options = {"formula": "v0 * rare", "missing": "impute", "groups": groups}
    open_summary = summarize_source(X, y, **options, **OFF)
    sds = pd.Series(open_summary.moments.sds, open_summary.columns)
    assert sds["v0:rare"] / sds["v0"] == pytest.approx(47.3)
    assert summarize_source(X, y, **options).columns == ("v0",)
