"""`plot_effect` draws what `predict` gives at a typical row."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from transqr import (
    HierarchicalQuantileRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
)
from transqr.plotting import plot_effect

pytestmark = pytest.mark.filterwarnings("error")
plt.switch_backend("agg")
RNG = np.random.default_rng(1000)
SIZES = ["small", "medium", "large"]
X = pd.DataFrame(
    {
        "age": RNG.integers(0, 80, 401),
        "size": pd.Categorical(RNG.choice(SIZES, 401, p=[0.2, 0.6, 0.2]), SIZES),
        "smokes": RNG.random(401) < 0.3,
        "visits": RNG.integers(1, 4, 401),
    },
    RNG.permutation(401) // 2,
)
Y = np.sin(X.age / 15) + X["size"].cat.codes + X.smokes + 0.3 * RNG.normal(size=401)
SITE = np.repeat(list("abcd"), [61, 100, 110, 130])
TYPICAL = {"age": X.age.median(), "size": "medium", "smokes": False, "visits": 2}
QUANTILES = [0.8, 0.2, 0.5]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def every():
    model = HierarchicalQuantileRegressor(QUANTILES, nonlinear=True, handle_unknown="new")
    return model.fit(X, Y, SITE)


def curves(ax):
    return np.array([line.get_ydata() for line in ax.lines if len(line.get_ydata())])


def names(texts):
    return [text.get_text() for text in texts]


@pytest.mark.parametrize("feature", ["age", 0])
def test_curves_are_predictions_at_a_typical_row(feature):
    formula = "bs(age, df=5) * smokes + size + C(visits)"
    model = TransferQuantileRegressor(QUANTILES, target="a", formula=formula).fit(X, Y, SITE)
    ax = plot_effect(model, X, feature, y=Y)
    ages = ax.lines[0].get_xdata()
    expected = model.predict(pd.DataFrame(TYPICAL | {"age": ages}))
    assert np.allclose(curves(ax), np.sort(expected).T)
    assert names(ax.texts) == ["0.2", "0.5", "0.8"]
    assert ages[[0, -1]].tolist() == [X.age.min(), X.age.max()]
    assert np.allclose(ax.collections[0].get_offsets(), np.c_[X.age, Y])
    assert names(plot_effect(model, X, "visits").get_xticklabels()) == ["1", "2", "3"]


def test_levels_keep_their_declared_order(every):
    ax = plot_effect(every, X, "size", domain="b", quantile=0.5, y=Y)
    expected = every.predict(pd.DataFrame(TYPICAL | {"size": SIZES}), ["b"] * 3)[:, 2]
    assert names(ax.get_xticklabels()) == SIZES
    assert np.allclose(curves(ax), expected)
    assert np.allclose(ax.collections[0].get_offsets()[:, 0], X["size"].cat.codes)
    assert names(plot_effect(every, X, "smokes").get_xticklabels()) == ["False", "True"]


def test_domains_are_named_at_the_median(every):
    assert names(plot_effect(every, X, "age").texts) == ["d", "c", "b"]
    ax = plot_effect(every, X, "age", domain=["a", "unseen"])
    rows = pd.DataFrame(TYPICAL | {"age": ax.lines[0].get_xdata()})
    assert np.allclose(curves(ax)[-1], every.predict(rows, ["unseen"] * len(rows))[:, 2])
    assert len(curves(ax)) == 6


def test_only_the_commonest_of_many_levels_are_drawn():
    table = X.assign(town=[f"town number {k}" for k in np.arange(401) % 40])
    ax = plot_effect(HierarchicalQuantileRegressor().fit(table, Y), table, "town")
    assert ax.get_xlabel() == "town (12 of 40 levels)"


def test_missing_cells_and_polars():
    table = X.reset_index(drop=True).astype({"age": float, "size": object})
    table.loc[::9, ["age", "size"]] = None
    drawn = []
    for held in (table, pl.from_pandas(table)):
        model = SmoothedQuantileRegressor(missing="impute").fit(held, Y.to_numpy())
        drawn.append(
            [curves(plot_effect(model, held, c, y=Y.to_numpy())) for c in ("age", "size")]
        )
    assert all(np.allclose(*pair) for pair in zip(*drawn))


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_linear_model_gives_its_slope(held):
    numbers = held(X[["visits", "age"]].to_numpy(float))
    model = SmoothedQuantileRegressor().fit(numbers, X.age.to_numpy() + Y.to_numpy())
    (line,) = plot_effect(model, numbers, 1).lines
    assert np.allclose(np.diff(line.get_ydata()) / np.diff(line.get_xdata()), model.coef_[1])


def test_bad_input_is_refused_by_name_and_opens_no_figure(every):
    alone = SmoothedQuantileRegressor().fit(X, Y)
    for match, call in {
        "feature": lambda: plot_effect(every, X, "height"),
        "quantile": lambda: plot_effect(every, X, "age", quantile=0.4),
        "domain must be left out": lambda: plot_effect(alone, X, "age", domain="a"),
        "labels": lambda: plot_effect(every, X, "age", domain=[]),
        "y's shape": lambda: plot_effect(every, X, "age", y=[1.0]),
        "at least one row": lambda: plot_effect(every, X[:0], "age"),
        "model": lambda: plot_effect("model", X, "age"),
    }.items():
        with pytest.raises(ValueError, match=match):
            call()
    with pytest.raises(NotFittedError):
        plot_effect(SmoothedQuantileRegressor(), X, "age")
    assert not plt.get_fignums()
