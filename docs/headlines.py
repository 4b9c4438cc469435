"""The front page's figures. The pages that publish them compute them, from the stored results."""

import io
import json
from contextlib import chdir, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import gmean

ROOT = Path(__file__).parents[1]


def run(page, until):
    """A page's variables, once its cells have run as far as the one that defines `until`."""
    path, names = ROOT / "nbs" / page, {}
    with chdir(path.parent), redirect_stdout(io.StringIO()):
        for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
            if cell["cell_type"] == "code" and until not in names:
                exec("".join(cell["source"]), names)
    plt.close("all")
    return SimpleNamespace(**names)


def stored(name):
    return pd.read_csv(ROOT / f"benchmarks/results/{name}.csv", comment="#")


def span(values, form):
    return f"{min(values):{form}} to {max(values):{form}}"


def accuracy():
    page = "experiments/10_accuracy.ipynb"
    found = run(page, "shares")
    shares = found.shares.apply(gmean)
    draws = found.results.query("group == 'main'").replicates.min()
    rivals = ["paper's", "with SCAD", "pooled"]
    paper, scad, pooled = shares[rivals]
    over_best = found.errors["auto"] / found.errors[rivals].min(axis=1)
    worst, design = over_best.max(), over_best.idxmax()
    yield (
        f"[Error in the slopes]({page}), {len(found.shares)} simulated designs, {draws} draws each",
        f"{paper:.2f} of the paper's algorithms', {scad:.2f} of theirs with SCAD, "
        f"{pooled:.2f} of the pooled lasso's",
        f"{worst:.2f} of the best of those, of {len(over_best)} designs ({design})",
    )


def real_tables():
    page = "experiments/11_real_data.ipynb"
    found = run(page, "ratio")
    ratio, worst = found.ratio, np.exp(found.by_target.max())
    coverage = found.coverage["auto"].xs(0.9, level="quantile")
    yield (
        f"[Held-out loss]({page}) on crime and house prices",
        f"{ratio['target_only']:.2f} of the target alone's, {ratio['l1']:.2f} of Algorithm 3's, "
        f"{ratio['l1_scad']:.2f} of that with SCAD, {ratio['pooled']:.2f} of the pooled lasso's, "
        f"{ratio['boosting']:.2f} of gradient boosting's",
        f"{worst['target_only']:.2f} of the target alone's and {worst['boosting']:.2f} of "
        f"boosting's, of {len(found.by_target)} targets",
    )
    yield (
        f"[Held-out rows below the 0.9 quantile]({page})",
        f"{coverage.mean():.1%}",
        f"{coverage.groupby(['table', 'target']).mean().min():.0%} for one target",
    )


def intervals():
    slopes, rows = stored("inference_slopes"), stored("inference_intervals")
    covered = rows.transfer_coverage
    yield (
        "[Coverage of 95% intervals for non-zero slopes](inference/14_coefficients.ipynb)",
        f"{slopes.covers_nonzero.mean():.0%}, in {len(slopes)} designs of {slopes.replicates.min()} draws",
        f"{slopes.covers_nonzero.min():.0%}",
    )
    yield (
        "[Coverage of 90% prediction intervals](08_conformal.ipynb) on real tables",
        f"{covered.mean():.0%}, at {span(rows.width_ratio, '.2f')} of the target alone's width",
        f"{covered.min():.0%}",
    )


def large_data():
    page = "guide/30_large_data.ipynb"
    largest = stored("scale").groupby("route").last()
    sparse, mapped = largest.loc["sparse"], largest.loc["memmap"]
    yield (
        f"[A sparse X]({page}) of {sparse.rows:,.0f} by {sparse['columns']:,.0f}",
        f"{sparse.peak_mb / 1000:.1f} GB at the peak, {sparse.seconds:.0f} s",
        "",
    )
    yield (
        f"[A memory-mapped X]({page}) of {mapped.x_mb / 1000:.1f} GB",
        f"fits with {mapped.limit_mb / 1000:.1f} GB of writable memory, in "
        f"{mapped.passes + mapped.gathers:.0f} passes",
        "",
    )


def headlines():
    page = "experiments/30_speed.ipynb"
    speed = run(page, "races")
    rows = [*accuracy(), *real_tables(), *intervals(), *large_data()]
    for name, race in speed.races.items():
        rows.append(
            (
                f"[Speed]({page}) against {name}, {race['tasks']} tasks",
                f"{race['geometric mean']:.1f} times as fast",
                f"{race['least']:.1f} ({race['least on']})",
            )
        )
    return "\n".join(
        [
            "| What | Result | Worst case |\n|---|---|---|",
            *(f"| {' | '.join(row)} |" for row in rows),
            f"\nAverages of ratios are geometric. Times are from {speed.notes['hardware'][0]}.",
        ]
    )
