"""The default method against the paper's algorithms and the target alone."""

import pandas as pd

from benchmarks.simulation import Cell, gaps, l0_cell, run_from_command_line, store, summarise

DESIGNS = {
    "main": {
        "l1, m=5, 2 good": Cell(n_good=2),
        "l1, m=5, 8 good": Cell(n_good=8),
        "l1, m=10, 4 good, quantile 0.25": Cell(m=10, quantile=0.25),
        "l1, m=5, 4 good, t noise": Cell(noise="t"),
        "hostile, 4 good": Cell("hostile"),
        "l0, m=2, 4 sources": l0_cell(2, 4),
        "l0, m=4, 10 sources, t noise": l0_cell(4, 10, noise="t"),
    },
    "stress": {
        "hostile, none good": Cell("hostile", n_good=0),
        "weak slopes, l1": Cell(slopes="weak"),
        "weak slopes, l0": l0_cell(2, 4, slopes="weak"),
        "uneven sources, l1, quantile 0.8": Cell(quantile=0.8, scales="uneven"),
        "uneven sources, hostile, quantile 0.9": Cell("hostile", quantile=0.9, scales="uneven"),
    },
}
PLAN = {
    cell: (
        "target_only",
        "oracle",
        "pooled",
        *(("l0", "l0_scad") if cell.design == "l0" else ("detected", "detected_scad")),
        "auto",
    )
    for cells in DESIGNS.values()
    for cell in cells.values()
}


def tabulate(fits, designs=DESIGNS):
    """By design and method: the error, its paired gap to the default's, and the shares kept."""
    names = [(group, name, *cell) for group in designs for name, cell in designs[group].items()]
    fits = pd.DataFrame(names, columns=["group", "name", *Cell._fields]).merge(fits)
    fits["gap"] = gaps(fits, ["auto"])
    fits["good_kept"] /= fits.n_good
    fits["bad_kept"] /= fits.n_sources - fits.n_good
    measures = ("error", "gap", "good_kept", "bad_kept")
    return summarise(fits, ["group", "name", "method"], measures)


if __name__ == "__main__":
    fits, _ = run_from_command_line(PLAN, "accuracy", __doc__)
    table = tabulate(fits)
    store(table, "accuracy")
    print(table.pivot_table("error", "name", "method", sort=False).round(3).to_string())
