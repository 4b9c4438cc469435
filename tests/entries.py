"""Every public way to fit, behind one signature, so that one hard input can try them all."""

from typing import Any, NamedTuple

import numpy as np

from transqr import (
    ConformalIntervalRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    coefficient_table,
    compare_transfer,
    sqr_path,
)


class Data(NamedTuple):
    X: Any
    y: Any
    domain: Any
    weights: Any = None
    target: Any = "WA"


def base(seed=0, sizes=(100, 50, 50), p=5):
    """y = 2 x0 - x1 + t(2) noise in each domain; the first is the target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(sum(sizes), p))
    y = X[:, :2] @ [2, -1][:p] + rng.standard_t(2, len(X))
    return Data(X, y, np.repeat(["WA", "OR", "ID", "NV"][: len(sizes)], sizes))


def fit_smoothed(data, **options):
    return SmoothedQuantileRegressor(**options).fit(data.X, data.y, data.weights)


def fit_transfer(data, **options):
    model = TransferQuantileRegressor(target=data.target, **options)
    return model.fit(data.X, data.y, data.domain, data.weights)


def smoothed(data, **options):
    return fit_smoothed(data, **options).predict(data.X)


def transfer(method):
    return lambda data, **options: fit_transfer(data, method=method, **options).predict(data.X)


def path(data, alpha=None, **options):
    alphas = 8 if alpha is None else [alpha]
    found = sqr_path(data.X, data.y, alphas=alphas, sample_weight=data.weights, **options)
    return np.asarray(data.X, float) @ found.coefs.T + found.intercepts


def comparison(data, **options):
    """Losses, moved to the level of y so that they change with its units as predictions do."""
    table = compare_transfer(
        *data[:3],
        target=data.target,
        sample_weight=data.weights,
        **{"methods": ["pooled"], "cv": 2} | options,
    )
    return table[["held_out_loss", "std_err"]].to_numpy() + np.asarray(data.y, float).flat[0]


def intervals(data, coverage=0.7, **options):
    model = TransferQuantileRegressor(target=data.target, method="pooled", **options)
    return (
        ConformalIntervalRegressor(model, coverage, cv=2)
        .fit(*data[:4])
        .predict_interval(data.X)
    )


def slopes(data, **options):
    """The first two slopes' estimates and intervals, each times its column's SD."""
    model = fit_transfer(data, method="pooled", **options)
    table = coefficient_table(model, *data[:3], sample_weight=data.weights)
    ends = table[["estimate", "lower", "upper"]].to_numpy()[:2]
    spreads = np.asarray(data.X, float).std(axis=0)[:2, None]
    return ends * spreads + np.asarray(data.y, float).flat[0]


# Each maps data and options to an array in the units of y. "l1" begins with the pooled fit.
METHODS = ("auto", "l1", "l0")
WITH_DOMAINS = {method: transfer(method) for method in METHODS}
WITH_DOMAINS |= {"comparison": comparison, "intervals": intervals, "slopes": slopes}
ENTRIES = {"smoothed": smoothed, "path": path} | WITH_DOMAINS
