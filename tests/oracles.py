"""The objective and its optimality conditions in plain NumPy, sharing no code with transqr."""

import numpy as np
from scipy import special, stats

DENSITIES = {
    "gaussian": stats.norm(),
    "uniform": stats.uniform(-1, 2),
    "laplacian": stats.laplace(),
    "logistic": stats.logistic(),
    "triangular": stats.triang(0.5, -1, 2),
    "epanechnikov": stats.beta(2, 2, -1, 2),
}


def density(kernel, z):
    """The kernel at a point of its support; SciPy's `pdf` is too slow for quadrature."""
    return {
        "gaussian": np.exp(-z * z / 2) / np.sqrt(2 * np.pi),
        "uniform": 0.5,
        "laplacian": np.exp(-abs(z)) / 2,
        "logistic": special.expit(z) * special.expit(-z),
        "triangular": 1 - abs(z),
        "epanechnikov": 0.75 * (1 - z * z),
    }[kernel]


def reference_loss(residuals, quantile, h, kernel):
    """Remark 2.1 of the transfer paper."""
    u = residuals / h
    a = np.abs(u)
    smooth_abs = {
        "gaussian": np.sqrt(2 / np.pi) * np.exp(-u * u / 2) + u * (1 - 2 * special.ndtr(-u)),
        "uniform": np.where(a <= 1, u**2 / 2 + 1 / 2, a),
        "laplacian": a + np.exp(-a),
        "logistic": u + 2 * np.logaddexp(0, -u),
        "triangular": np.where(a <= 1, u**2 - a**3 / 3 + 1 / 3, a),
        "epanechnikov": np.where(a <= 1, 3 * u**2 / 4 - u**4 / 8 + 3 / 8, a),
    }[kernel]
    return h / 2 * smooth_abs + (quantile - 0.5) * residuals


def reference_slope(residuals, quantile, h, kernel):
    return quantile - DENSITIES[kernel].cdf(np.clip(-residuals / h, -100, 100))


def standardise(X, weights, centre=True):
    mean = weights @ X
    constant = np.ptp(X[weights > 0], axis=0) == 0
    sd = np.where(constant, 0, np.sqrt(weights @ (X - mean) ** 2))
    return (X - mean * centre) / np.where(sd > 0, sd, 1), sd


def violation(model, X, y, weights=None):
    """A fitted lasso's largest violation of optimality, on standardised columns, over alpha."""
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    weights = weights / weights.sum()
    Z, sd = standardise(X, weights, model.fit_intercept)
    residuals = y - model.intercept_ - X @ model.coef_
    scores = weights * reference_slope(
        residuals, model.quantile, model.bandwidth_, model.kernel
    )
    l1 = model.alpha_ * (1 if model.penalty_factor is None else model.penalty_factor)
    l1 = l1 * (1 if model.standardize else 1 / np.where(sd > 0, sd, 1))
    descent = Z.T @ scores
    gaps = np.where(
        model.coef_ == 0, np.abs(descent) - l1, np.abs(descent - l1 * np.sign(model.coef_))
    )
    return (
        max(gaps[sd > 0].max(initial=0), abs(scores.sum()) * model.fit_intercept) / model.alpha_
    )


def group_violation(coef, residuals, X, weights, settings):
    """As `violation`, for a group penalty whose `settings` hold numbers."""
    weights = weights / weights.sum()
    Z, sd = standardise(X, weights, settings.fit_intercept)
    loss = settings.quantile, settings.bandwidth, settings.kernel
    scores = weights * reference_slope(residuals, *loss)
    descent, slopes = Z.T @ scores, coef * sd
    factors = 1 if settings.penalty_factor is None else settings.penalty_factor
    units = settings.alpha * factors / np.where((sd > 0) & (not settings.standardize), sd, 1)
    ratio = settings.l1_ratio if settings.penalty == "sparse_group" else 0
    share, gaps = ratio / (1 + ratio), np.where(sd > 0, np.abs(descent), 0)
    for label in set(settings.feature_groups):
        own = (settings.feature_groups == label) & (units > 0) & (sd > 0)
        radius, v = (1 - share) * np.sqrt(own.sum()), units[own] * slopes[own]
        rest = descent[own] / units[own] - radius * v / (np.linalg.norm(v) or 1)
        rest -= np.where(v == 0, np.clip(rest, -share, share), share * np.sign(v))
        if rest.any() and not v.any():
            rest *= max(1 - radius / np.linalg.norm(rest), 0)
        gaps[own] = np.abs(rest) * units[own]
    return max(gaps.max(), abs(scores.sum()) * settings.fit_intercept) / settings.alpha
