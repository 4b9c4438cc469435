"""The front page's figures. The pages that publish them compute them, from the stored results."""

import io
import json
from contextlib import chdir, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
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


def goal(text, met):
    return f"{text}: {'met' if met else '**missed**'}"


def accuracy():
    page = "experiments/10_accuracy.ipynb"
    found = run(page, "shares")
    share, draws = gmean(found.shares), found.results.query("group == 'main'").replicates.min()
    yield (
        f"[Error in the slopes]({page}), {len(found.shares)} simulated designs, {draws} draws each",
        f"{share:.2f} of the paper's algorithms'",
        goal("at most 0.5", share <= 0.5),
    )


def real_tables():
    page = "experiments/11_real_data.ipynb"
    found = run(page, "ratio")
    ratio, coverage = found.ratio, found.coverage["auto"].xs(0.9, level="quantile").mean()
    yield (
        f"[Held-out loss]({page}) on crime and house prices",
        f"{ratio['target_only']:.2f} of the target alone's, {ratio['l1']:.2f} of Algorithm 3's, "
        f"{ratio['boosting']:.2f} of gradient boosting's",
        goal("at most 0.95 of Algorithm 3's", ratio["l1"] <= 0.95),
    )
    yield (
        f"[Held-out rows below the 0.9 quantile]({page})",
        f"{coverage:.1%}",
        goal("87% to 93%", 0.87 <= coverage <= 0.93),
    )


def intervals():
    slopes, rows = stored("inference_slopes"), stored("inference_intervals")
    covered = rows.transfer_coverage
    yield (
        "[Coverage of 95% intervals for non-zero slopes](inference/14_coefficients.ipynb)",
        f"{span(slopes.covers_nonzero, '.0%')}, in {len(slopes)} designs of {slopes.replicates.min()} draws",
        goal("at least 92% in each", slopes.covers_nonzero.min() >= 0.92),
    )
    yield (
        "[Coverage of 90% prediction intervals](08_conformal.ipynb) on real tables",
        f"{span(covered, '.0%')}, at {span(rows.width_ratio, '.2f')} of the "
        "target alone's width",
        goal(
            "88% to 94% on average, none under 86%",
            0.88 <= covered.mean() <= 0.94 and covered.min() >= 0.86,
        ),
    )


def large_data():
    page = "guide/30_large_data.ipynb"
    largest = stored("scale").groupby("route").last()
    sparse, mapped = largest.loc["sparse"], largest.loc["memmap"]
    yield (
        f"[A sparse X]({page}) of {sparse.rows:,.0f} by {sparse['columns']:,.0f}",
        f"{sparse.peak_mb / 1000:.1f} GB at the peak, {sparse.seconds:.0f} s",
        goal("under 2 GB", sparse.peak_mb < 2000),
    )
    yield (
        f"[A memory-mapped X]({page}) of {mapped.x_mb / 1000:.1f} GB",
        f"fits with {mapped.limit_mb / 1000:.1f} GB of writable memory, in "
        f"{mapped.passes + mapped.gathers:.0f} passes",
        goal("in half its size", 2 * mapped.limit_mb <= mapped.x_mb),
    )


def headlines():
    page = "experiments/30_speed.ipynb"
    speed = run(page, "races")
    rows = [*accuracy(), *real_tables(), *intervals(), *large_data()]
    for name, race in speed.races.items():
        rows.append(
            (
                f"[Speed]({page}) against {name}, {race['tasks']} tasks",
                f"{race['geometric mean']:.1f} times as fast; {race['least']:.1f} at the least",
                "",
            )
        )
    return "\n".join(
        [
            "| What | Result | Goal |\n|---|---|---|",
            *(f"| {' | '.join(row)} |" for row in rows),
            f"\nAverages of ratios are geometric. Times are from {speed.notes['hardware'][0]}.",
        ]
    )
