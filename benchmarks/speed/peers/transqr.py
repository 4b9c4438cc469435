"""Our public calls, with their validation and standardisation, at the default tolerance."""

import numpy as np
import pandas as pd

import transqr


def prepare(job, X, y, domain, alphas):
    X = pd.DataFrame(X) if job.layout == "frame" else np.asarray(X, order=job.layout)
    loss = {"quantile": job.quantile, "bandwidth": job.bandwidth, "kernel": job.kernel}
    n_jobs = job.n_jobs or None

    def path():
        fits = transqr.sqr_path(X, y, alphas=alphas, **loss)
        return fits.alphas, fits.intercepts, fits.coefs

    def fit():
        alpha = alphas if job.task == "cv" else alphas[-1]
        model = transqr.SmoothedQuantileRegressor(alpha=alpha, n_jobs=n_jobs, **loss).fit(X, y)
        return model.alpha_, model.intercept_, model.coef_

    def transfer():
        model = transqr.TransferQuantileRegressor(
            job.quantile, target=0, method=job.task, n_jobs=n_jobs
        ).fit(X, y, sample_domain=domain)
        return np.nan, model.intercept_, model.coef_

    def deciles():
        for levels in np.split(np.arange(1, 10) / 10, job.calls):
            if domain.any():
                model = transqr.TransferQuantileRegressor(levels, target=0).fit(X, y, domain)
            else:
                model = transqr.SmoothedQuantileRegressor(levels).fit(X, y)
        return np.nan, model.intercept_[-1], model.coef_[-1]

    tasks = {"path": path, "l1": transfer, "auto": transfer, "deciles": deciles}
    return tasks.get(job.task, fit)
