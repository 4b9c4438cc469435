"""The default method's error on each kind of design, so that no edit can quietly raise it."""

import numpy as np
import pytest

from benchmarks.real_data import cases, measure
from benchmarks.simulation import Cell, draw, l0_cell
from benchmarks.tables import load_table
from transqr import TransferQuantileRegressor

# Each bound is a fifth above the mean error over these seeds when the bound was set.
SEEDS = range(1000, 1004)
BOUNDS = {
    "small contrasts": (Cell(), 0.086),
    "small contrasts, a tail": (Cell(m=10, quantile=0.25), 0.118),
    "heavy tails": (Cell(noise="t"), 0.151),
    "most sources hostile": (Cell("hostile"), 0.162),
    "every source hostile": (Cell("hostile", n_good=0), 0.332),
    "sparse contrasts": (l0_cell(2, 4), 0.076),
    "many weak slopes": (Cell(slopes="weak"), 0.397),
    "many weak slopes, sparse contrasts": (l0_cell(2, 4, slopes="weak"), 0.289),
    "unequal spreads": (Cell(scales="uneven", quantile=0.8), 0.14),
}


def mean_error(cell):
    errors = []
    for seed in SEEDS:
        data = draw(cell, seed)
        model = TransferQuantileRegressor(cell.quantile, target=0)
        errors.append(np.linalg.norm(model.fit(data.X, data.y, data.domain).coef_ - data.coef))
    return np.mean(errors)


@pytest.mark.parametrize("cell, bound", BOUNDS.values(), ids=BOUNDS)
def test_error_in_the_slopes(cell, bound):
    assert mean_error(cell) < bound


def test_held_out_loss_on_crime():
    losses = [
        measure(*case, ["auto", "target_only"]).loss
        for case in cases(load_table("crime"), [1000])
    ]
    auto, alone = np.exp(np.log(losses).mean(axis=0))
    assert auto < 0.9 * alone
