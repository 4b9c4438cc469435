"""Our public calls, with their validation and standardisation, at the default tolerance."""

from functools import partial

import numpy as np

import transqr
from transqr.transfer.methods import METHODS


def _at_given_alphas(job, X, y, alphas, groups):
    options = {"quantile": job.quantile, "bandwidth": job.bandwidth, "kernel": job.kernel}
    if job.penalty != "lasso":
        options |= {"penalty": job.penalty, "feature_groups": groups}
    if job.task == "path":
        fits = transqr.sqr_path(X, y, alphas=alphas, **options)
        return fits.alphas, fits.intercepts, fits.coefs
    alpha = alphas if job.task == "cv" else alphas[-1]
    model = transqr.SmoothedQuantileRegressor(alpha=alpha, n_jobs=job.n_jobs or None, **options)
    model.fit(X, y)
    return model.alpha_, model.intercept_, model.coef_


def _at_defaults(job, X, y, domain):
    """A call that returns numbers, by which runs on different threads are compared."""
    n_jobs = job.n_jobs or None
    transfer = partial(transqr.TransferQuantileRegressor, target=0, n_jobs=n_jobs)

    def slopes(model):
        return model.fit(X, y, domain).coef_

    def conformal():
        model = transqr.ConformalIntervalRegressor(transfer()).fit(X, y, domain)
        return model.predict_interval(X[:10])

    if job.task == "coefficient_table":
        fitted = transfer().fit(X, y, domain)
        return lambda: transqr.coefficient_table(fitted, X, y, domain)["estimate"]
    return {
        "smoothed": lambda: transqr.SmoothedQuantileRegressor(n_jobs=n_jobs).fit(X, y).coef_,
        "transfer": lambda: slopes(transfer()),
        "algorithm_3": lambda: slopes(transfer(method="l1")),
        "hierarchical": lambda: slopes(transqr.HierarchicalQuantileRegressor()),
        "every_method": lambda: [slopes(transfer(method=method)) for method in METHODS],
        "compare_transfer": lambda: transqr.compare_transfer(X, y, domain, target=0)["gain"],
        "three_quantiles": lambda: slopes(transfer(quantile=[0.05, 0.5, 0.95])),
        "conformal": conformal,
    }[job.task]


def prepare(job, X, y, domain, alphas, groups):
    X = np.ascontiguousarray(X)
    if job.task in ("single", "path", "cv", "exact"):
        return partial(_at_given_alphas, job, X, y, alphas, groups)
    call = _at_defaults(job, X, y, domain)
    return lambda: (np.nan, np.nan, np.ravel(call()))
