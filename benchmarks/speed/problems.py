"""The data, bandwidth and penalties that every contestant is given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from benchmarks.speed.designs import SEED, load_design
from benchmarks.speed.optimality import smoothed_scores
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


class Problem(NamedTuple):
    X: np.ndarray  # standardised, in column-major order
    y: np.ndarray
    domain: np.ndarray
    alphas: np.ndarray  # the path, largest first
    single_alpha: float
    bandwidth: float


def _draw(recipe):
    if recipe.table:
        X, y, domain = load_design(recipe.table)
        kept = domain <= (recipe.sources or np.inf)
        return X[kept][:, np.ptp(X[kept], axis=0) > 0], y[kept], domain[kept]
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
    return data.X, data.y + (data.X * differences[data.domain]).sum(axis=1), data.domain


def _pivotal_alpha(X, quantile):
    """The 0.9 quantile of Belloni and Chernozhukov's pivot, from 200 draws."""
    rng = np.random.default_rng(0)
    batches = (quantile - (rng.random((20, len(X))) < quantile) for _ in range(10))
    return np.quantile([np.abs(scores @ X).max(axis=1) for scores in batches], 0.9) / len(X)


def _tuned(X, y, quantile):
    """y in units of its noise, as the bandwidth and the peers suppose, and the default's alpha."""
    model = SmoothedQuantileRegressor(quantile).fit(X, y)
    noise = stats.iqr(y - model.predict(X), scale="normal")
    return (y - np.quantile(y, quantile)) / noise, model.alpha_


def make_problem(recipe):
    X, y, domain = _draw(recipe)
    X = np.asfortranarray(stats.zscore(X))
    n, p = X.shape
    bandwidth = max(0.05, 0.5 * (np.log(max(p, 2)) / n) ** 0.25)
    if recipe.table:
        y, single = _tuned(X, y, recipe.quantile)
        smallest = single / 2
    else:
        pivotal = _pivotal_alpha(X, recipe.quantile)
        single, smallest = 0.75 * pivotal, 0.25 * pivotal

    def scores(intercept):
        return smoothed_scores(y - intercept, recipe.quantile, bandwidth, recipe.kernel)

    intercept = optimize.brentq(lambda b: scores(b).mean(), y.min() - 10, y.max() + 10)
    largest = np.abs(scores(intercept) @ X).max() / n
    alphas = np.geomspace(largest, smallest, 50)
    return Problem(X, y, domain, alphas, single, float(bandwidth))
