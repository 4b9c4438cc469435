"""One judge for every contestant's coefficients. It uses nothing from transqr."""

import numpy as np
from scipy import optimize, special


def _triangular_cdf(u):
    u = np.clip(u, -1, 1)
    return 0.5 + u - u * np.abs(u) / 2


def _epanechnikov_cdf(u):
    u = np.clip(u, -1, 1)
    return 0.5 + u * (3 - u * u) / 4


# Each kernel's distribution function and density.
KERNELS = {
    "gaussian": (special.ndtr, lambda u: np.exp(-0.5 * u * u) / np.sqrt(2 * np.pi)),
    "uniform": (lambda u: np.clip((u + 1) / 2, 0, 1), lambda u: 0.5 * (np.abs(u) <= 1)),
    "laplacian": (
        lambda u: 0.5 - np.sign(u) * np.expm1(-np.abs(u)) / 2,
        lambda u: np.exp(-np.abs(u)) / 2,
    ),
    "logistic": (special.expit, lambda u: (1 - np.tanh(u / 2) ** 2) / 4),
    "triangular": (_triangular_cdf, lambda u: np.maximum(1 - np.abs(u), 0)),
    "epanechnikov": (_epanechnikov_cdf, lambda u: 0.75 * np.maximum(1 - u * u, 0)),
}


def check_loss(residuals, quantile):
    return residuals * (quantile - (residuals < 0))


def smoothed_scores(residuals, quantile, bandwidth, kernel):
    """The smoothed loss's derivative at each residual."""
    return quantile - KERNELS[kernel][0](residuals / -bandwidth)


def _exact_scores(X, residuals, coef, alpha, quantile):
    """A subgradient of the check loss: at the kink, the one that best meets the conditions."""
    kink, active = np.abs(residuals) < 1e-7, coef != 0
    scores = np.where(kink, 0, quantile - (residuals < 0))
    columns = np.column_stack([np.ones(len(X)), X[:, active]])
    shortfall = len(X) * alpha * np.r_[0, np.sign(coef[active])] - scores @ columns
    free = np.linalg.lstsq(columns[kink].T, shortfall, rcond=None)[0]
    scores[kink] = np.clip(free, quantile - 1, quantile)
    return scores


def violation(X, y, fits, quantile, bandwidth, kernel):
    """The worst violation of the lasso's optimality conditions, over alpha.

    X is standardised, and each row of `fits` holds alpha, the intercept and the slopes.
    """
    worst = []
    for fit in fits:
        alpha, intercept, coef = fit[0], fit[1], fit[2:]
        residuals = y - intercept - X @ coef
        if bandwidth:
            scores = smoothed_scores(residuals, quantile, bandwidth, kernel)
        else:
            scores = _exact_scores(X, residuals, coef, alpha, quantile)
        descent = scores @ X / len(X)
        gaps = np.abs(descent - alpha * np.sign(coef)) - alpha * (coef == 0)
        worst.append(np.append(gaps, abs(scores.mean())).max() / alpha)
    return np.max(worst)


def exact_objective(X, y, fit, quantile):
    """The linear programme's objective at one fit."""
    loss = check_loss(y - fit[1] - X @ fit[2:], quantile).mean()
    return loss + fit[0] * np.abs(fit[2:]).sum()


L1_SHARES = {"group": 0.0, "sparse_group": 0.5}


def _root_mean_squares(values, groups):
    return np.sqrt(np.bincount(groups, values**2) / np.bincount(groups))


def _group_excess(descent, alpha, groups, penalty):
    """By how much each group's gradient exceeds what the penalty can hold at zero."""
    share = L1_SHARES[penalty]
    beyond_l1 = np.maximum(np.abs(descent) - alpha * share, 0)
    return _root_mean_squares(beyond_l1, groups) - alpha * (1 - share)


def entry_alpha(descent, groups, penalty):
    """The least alpha that holds every slope at zero against this negative gradient."""
    largest = np.abs(descent).max()
    if penalty == "lasso":
        return largest
    return optimize.brentq(
        lambda alpha: _group_excess(descent, alpha, groups, penalty).max(), 0, 2 * largest
    )


def group_violation(X, y, fits, quantile, bandwidth, groups, penalty):
    """As `violation`, under a group penalty and the Gaussian kernel."""
    share, worst = L1_SHARES[penalty], []
    for fit in fits:
        alpha, intercept, coef = fit[0], fit[1], fit[2:]
        scores = smoothed_scores(y - intercept - X @ coef, quantile, bandwidth, "gaussian")
        descent = scores @ X / len(X)
        sizes = _root_mean_squares(coef, groups)[groups]
        rest = descent - alpha * (1 - share) * coef / np.where(sizes > 0, sizes, 1)
        inside = np.abs(rest - alpha * share * np.sign(coef)) - alpha * share * (coef == 0)
        gaps = np.where(
            sizes > 0, inside, _group_excess(descent, alpha, groups, penalty)[groups]
        )
        worst.append(np.append(gaps, abs(scores.mean())).max() / alpha)
    return np.max(worst)


def group_objective(X, y, fits, quantile, bandwidth, groups, penalty):
    """The mean objective of these fits, under a group penalty and the Gaussian kernel."""
    share, objectives = L1_SHARES[penalty], []
    for fit in fits:
        alpha, intercept, coef = fit[0], fit[1], fit[2:]
        residuals = y - intercept - X @ coef
        losses = residuals * smoothed_scores(residuals, quantile, bandwidth, "gaussian")
        losses += bandwidth * KERNELS["gaussian"][1](residuals / bandwidth)
        norm = (1 - share) * _root_mean_squares(coef, groups)[groups] + share * np.abs(coef)
        objectives.append(losses.mean() + alpha * norm.sum())
    return np.mean(objectives)
