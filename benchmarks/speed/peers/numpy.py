"""One product with X: the least that a fit which reads X could cost."""

import numpy as np


def prepare(job, X, y, domain, alphas):
    X = np.asarray(X, order=job.layout)
    return lambda: (np.nan, np.nan, X.T @ y)
