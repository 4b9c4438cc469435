"""Time BoundedLasso's logistic fit beside scikit-learn's, at equal accuracy.

Each solver gets the loosest tolerance at which its objective is within a relative 1e-6 of
the best that any of them finds. Its time is the least of five fits (two, if slow), in CPU
seconds on one thread.
A blank means that no tolerance was accurate enough within a second a fit.

    python -m benchmarks.bounded_lasso
"""

import re
import time
import warnings
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from transqr import BoundedLasso

RESULTS = Path(__file__).parent / "results" / "bounded_lasso.csv"
SHAPES = [(200, 500, 1), (1000, 100, 1), (1000, 5000, 1), (50_000, 50, 1), (5000, 5000, 0.01)]
SOLVERS = ("transqr", "liblinear", "saga")


def draw(n, p, density, rng):
    """Columns with correlations 0.5^|j - k|, or sparse ones; twenty of them matter."""
    X = signal.lfilter([0.75**0.5], [1, -0.5], rng.normal(size=(n, p)))
    if density < 1:
        X = sparse.csr_matrix(X * (rng.random((n, p)) < density) / density**0.5)
    coef = np.zeros(p)
    coef[rng.choice(p, 20, replace=False)] = rng.normal(size=20) / 2
    return X, 1.0 * (X @ coef + rng.logistic(size=n) > 0)


def run(solver, X, y, alpha, tol):
    """One fit's CPU seconds and objective."""
    if solver == "transqr":
        model = BoundedLasso("logistic", alpha=alpha, tol=tol)
    else:
        options = {"tol": tol, "max_iter": 1000, "fit_intercept": False, "random_state": 0}
        model = LogisticRegression(C=1 / (alpha * y.size), l1_ratio=1, solver=solver, **options)
    start = time.process_time()
    coef = model.fit(X, y).coef_.ravel()
    seconds, index = time.process_time() - start, X @ coef
    return seconds, np.mean(np.logaddexp(0, index) - y * index) + alpha * np.abs(coef).sum()


def time_to_reach(goal, *fit):
    for tol in 10 ** -np.arange(1, 9, 0.5):
        seconds, objective = run(*fit, tol)
        if objective <= goal:
            return min(seconds, *(run(*fit, tol)[0] for _ in range(4 if seconds < 0.1 else 1)))
        if seconds > 1:
            break
    return np.nan


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)  # accuracy is measured, not trusted
    rng, rows = np.random.default_rng(1000), []
    for (n, p, density), share in product(SHAPES, (0.2, 0.02)):
        X, y = draw(n, p, density, rng)
        alpha = share * np.abs((y - 0.5) @ X).max() / n
        best = min(run(solver, X, y, alpha, 1e-6)[1] for solver in SOLVERS[:2])
        seconds = {s: time_to_reach(best * (1 + 1e-6), s, X, y, alpha) for s in SOLVERS}
        rows.append({"n": n, "p": p, "density": density, "alpha_share": share} | seconds)
        print(rows[-1], flush=True)
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    software = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "numba"))
    table = pd.DataFrame(rows).to_csv(index=False, float_format="%.3g")
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(f"# hardware: {processor}\n# software: {software}\n{table}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
