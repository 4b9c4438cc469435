"""Figures 2 to 9 of the transfer paper, and a design on which detection matters."""

from itertools import product

import numpy as np
import pandas as pd

from benchmarks.simulation import (
    N_FEATURES,
    Cell,
    gaps,
    l0_cell,
    run_from_command_line,
    store,
    summarise,
)
from transqr.datasets import make_transfer_regression

COUNTS = (2, 4, 6, 8, 10)
CONDITIONS = ((0.25, "gaussian"), (0.5, "gaussian"), (0.75, "gaussian"), (0.5, "t"))
L1_CELLS = [
    Cell("l1", m, n_good, quantile=quantile, noise=noise)
    for (quantile, noise), m, n_good in product(CONDITIONS, (5, 10), COUNTS)
] + [Cell("hostile", n_good=n_good) for n_good in (0, *COUNTS)]
L0_CELLS = [
    *(l0_cell(m, k, noise=noise) for noise, m, k in product(("t", "gaussian"), (2, 4), COUNTS)),
    *(l0_cell(2, 4, n_target=n_target) for n_target in (100, 400)),
    *(l0_cell(2, 4, shift=shift) for shift in (1, 4)),
]
PLAN = {
    **dict.fromkeys(L1_CELLS, ("target_only", "naive", "oracle", "detected", "auto")),
    **dict.fromkeys(L0_CELLS, ("target_only", "pooled", "l0", "auto")),
}
# Appendix C, by figure: the design, a transferable source's m, and the predictors' law.
TAIL_FIGURES = {6: ("l1", 10, "t"), 7: ("l1", 10, "gaussian")}
TAIL_FIGURES |= {8: ("l0", 2, "t"), 9: ("l0", 2, "gaussian")}


def compare_responses(seeds, n_features=N_FEATURES):
    """Each source's y against the target's: the histograms' overlap, and the share in the tails.

    The bins are the target's twenty quantile classes, and its tails are the outer two.
    """
    rows, sizes = [], {"n_target": 400, "n_source": 400, "n_features": n_features}
    for (figure, (design, m, law)), seed in product(TAIL_FIGURES.items(), seeds):
        data = make_transfer_regression(
            design, m=m, predictors=law, n_sources=2, random_state=seed, **sizes
        )
        target, *sources = data.y.reshape(3, -1)
        edges = np.quantile(target, np.arange(1, 20) / 20)
        for name, y in zip(("transferable", "not transferable"), sources):
            shares = np.bincount(np.digitize(y, edges), minlength=20) / len(y)
            overlap, tails = np.minimum(shares, 1 / 20).sum(), shares[[0, -1]].sum()
            rows.append((figure, design, m, law, name, overlap, tails))
    keys, measures = ["figure", "design", "m", "predictors", "source"], ["overlap", "tails"]
    return summarise(pd.DataFrame(rows, columns=keys + measures), keys, measures)


def tabulate(fits):
    """By cell and method: the error, its paired gap to the oracle's, and the sources kept."""
    fits = fits.assign(gap=gaps(fits, ["oracle", "l0"]))
    table = summarise(
        fits, [*Cell._fields, "method"], ("error", "gap", "good_kept", "bad_kept")
    )
    return table.drop(columns=["slopes", "scales", "good_kept_se", "bad_kept_se"])


if __name__ == "__main__":
    fits, seeds = run_from_command_line(PLAN, "experiments", __doc__)
    store(tabulate(fits), "figures")
    store(compare_responses(seeds), "responses")
