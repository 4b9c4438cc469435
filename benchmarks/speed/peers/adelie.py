"""adelie's C++ lasso, given the smoothed loss through its interface for custom families.

It gets X standardised and in column-major order, and validates nothing.
"""

import adelie
import numpy as np

from benchmarks.speed.optimality import KERNELS, check_loss

# adelie has no line search, so a constant is added to the curvature. The first is fastest;
# a problem on which it diverges moves on to the next, and the later repeats are the ones kept.
DAMPINGS = (0.02, 0.1, 0.5)
OPTIONS = {"early_exit": False, "progress_bar": False, "irls_max_iters": 200}
adelie.logger.logger.disabled = True  # it logs each divergence


class SmoothedLoss(adelie.glm.glm_base, adelie.glm.GlmBase64):
    def __init__(self, y, job, damping, weights):
        adelie.glm.glm_base.__init__(self, y, weights, adelie.glm.GlmBase64, np.float64)
        adelie.glm.GlmBase64.__init__(self, "smoothed", self.y, self.weights)
        self.quantile, self.bandwidth, self.damping = job.quantile, job.bandwidth, damping
        self.cdf, self.density = KERNELS[job.kernel]

    def gradient(self, eta, out):
        out[:] = self.weights * (self.quantile - self.cdf((eta - self.y) / self.bandwidth))

    def hessian(self, eta, gradient, out):
        curvature = self.density((eta - self.y) / self.bandwidth) / self.bandwidth
        out[:] = self.weights * (curvature + self.damping)

    def loss(self, eta):
        # This only scales the tolerance, so adelie is spared the cost of smoothing it.
        return self.weights @ check_loss(self.y - eta, self.quantile)

    def loss_full(self):
        return 0.0


def prepare(job, X, y, domain, alphas, groups):
    dampings = list(DAMPINGS)

    def solve(grid, weights=None):
        while dampings:
            loss = SmoothedLoss(y, job, dampings[0], weights)
            state = adelie.grpnet(X, loss, lmda_path=grid, **OPTIONS)
            if len(state.lmdas) == len(grid):
                return state.lmdas, state.intercepts, state.betas
            del dampings[0]
        raise RuntimeError("adelie gave up before the end of the path.")

    def single(alpha):
        """Undamped steps diverge from a cold start, so approach alpha by a short path."""
        grid = np.geomspace(alphas[0], alpha, 6) if alpha < alphas[0] else [alpha]
        return [part[-1:] for part in solve(grid)]

    def held_out_loss(test):
        _, intercepts, coefs = solve(alphas, weights=1.0 * ~test)  # a weight of 0 copies no X
        used = np.unique(coefs.indices)
        predictions = X[np.ix_(test, used)] @ coefs[:, used].toarray().T + intercepts
        return check_loss(y[test, None] - predictions, job.quantile).sum(axis=0)

    def cv():
        folds = np.random.default_rng(0).permutation(len(y)) % 5
        return single(alphas[np.argmin(sum(held_out_loss(folds == k) for k in range(5)))])

    return {"single": lambda: single(alphas[-1]), "path": lambda: solve(alphas), "cv": cv}[
        job.task
    ]
