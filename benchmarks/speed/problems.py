"""The data, bandwidth and penalties that every contestant is given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from benchmarks.speed.designs import SEED, load_design, terms_of
from benchmarks.speed.optimality import entry_alpha, smoothed_scores
from transqr import SmoothedQuantileRegressor
from transqr.datasets import make_transfer_regression


@dataclass(frozen=True)
class Recipe:
    """A Gaussian problem, or the one that `table` names."""

    rows: int = 1700
    columns: int = 500
    quantile: float = 0.5
    kernel: str = "gaussian"
    correlation: float = 0.5
    noise: str = "gaussian"
    sources: int = 0
    source_rows: int = 150
    spread: float = 0.0  # the SD of a further difference in each source's every slope
    table: str = ""
    penalty: str = "lasso"
    group_size: int = 1  # of adjacent columns; a table has its own groups


class Problem(NamedTuple):
    X: np.ndarray  # standardised, in column-major order
    y: np.ndarray
    domain: np.ndarray
    alphas: np.ndarray  # the path, largest first
    single_alpha: float
    bandwidth: float
    groups: np.ndarray  # each column's, numbered from 0


def _draw(recipe):
    if recipe.table:
        X, y, domain = load_design(recipe.table)
        kept = domain <= (recipe.sources or np.inf)
        varies = np.ptp(X[kept], axis=0) > 0
        groups = np.unique(terms_of(recipe.table, X.shape[1])[varies], return_inverse=True)[1]
        return X[kept][:, varies], y[kept], domain[kept], groups
    data = make_transfer_regression(
        n_target=recipe.rows,
        n_source=recipe.source_rows,
        n_sources=recipe.sources,
        n_features=recipe.columns,
        quantile=recipe.quantile,
        noise=recipe.noise,
        correlation=recipe.correlation,
        random_state=SEED,
    )
    shape = recipe.sources + 1, recipe.columns
    differences = np.random.default_rng(SEED).normal(0, recipe.spread, shape)
    y = data.y + (data.X * differences[data.domain]).sum(axis=1)
    return data.X, y, data.domain, np.arange(recipe.columns) // recipe.group_size


def _pivotal_alpha(X, quantile, groups, penalty):
    """The 0.9 quantile of Belloni and Chernozhukov's pivot, from 200 draws."""
    rng = np.random.default_rng(0)
    batches = (quantile - (rng.random((20, len(X))) < quantile) for _ in range(10))
    pivots = [entry_alpha(noise, groups, penalty) for scores in batches for noise in scores @ X]
    return np.quantile(pivots, 0.9) / len(X)


def _tuned(X, y, quantile, groups, penalty):
    """y in units of its noise, as the bandwidth and the peers suppose, and the default's alpha."""
    options = {} if penalty == "lasso" else {"penalty": penalty, "feature_groups": groups}
    model = SmoothedQuantileRegressor(quantile, **options).fit(X, y)
    noise = stats.iqr(y - model.predict(X), scale="normal")
    return (y - np.quantile(y, quantile)) / noise, model.alpha_


def make_problem(recipe):
    X, y, domain, groups = _draw(recipe)
    X = np.asfortranarray(stats.zscore(X))
    n, p = X.shape
    bandwidth = max(0.05, 0.5 * (np.log(max(p, 2)) / n) ** 0.25)
    if recipe.table:
        y, single = _tuned(X, y, recipe.quantile, groups, recipe.penalty)
        smallest = single / 2
    else:
        pivotal = _pivotal_alpha(X, recipe.quantile, groups, recipe.penalty)
        single, smallest = 0.75 * pivotal, 0.25 * pivotal

    def scores(intercept):
        return smoothed_scores(y - intercept, recipe.quantile, bandwidth, recipe.kernel)

    intercept = optimize.brentq(lambda b: scores(b).mean(), y.min() - 10, y.max() + 10)
    largest = entry_alpha(scores(intercept) @ X, groups, recipe.penalty) / n
    alphas = np.geomspace(largest, smallest, 50)
    return Problem(X, y, domain, alphas, single, float(bandwidth), groups)
