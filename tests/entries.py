"""Every public way to fit, behind one signature, so that one hard input can try them all."""

from typing import Any, NamedTuple

import numpy as np

from transqr import (
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    compare_transfer,
    sqr_path,
)
from transqr.methods import METHODS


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


# Each maps data and options to an array in the units of y.
WITH_DOMAINS = {method: transfer(method) for method in METHODS} | {"comparison": comparison}
ENTRIES = {"smoothed": smoothed, "path": path} | WITH_DOMAINS
