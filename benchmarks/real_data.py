"""Held-out loss and coverage on real tables, when a large domain is cut down to a small target.

python -m benchmarks.real_data                    # crime and Ames; stores the result
python -m benchmarks.real_data --tables my.csv    # any other table; only prints
"""

import argparse
from configparser import ConfigParser
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss
from tqdm import tqdm

from benchmarks.tables import PUBLIC, load_table
from transqr import TransferQuantileRegressor
from transqr.transfer.methods import METHODS

RESULT = Path(__file__).parent / "results" / "real_data.csv"
CONFIG = ConfigParser()
CONFIG.read(Path(__file__).parents[1] / "settings.ini")
SIZES = CONFIG["real_data"]
NAMES = ("unconditional", *METHODS, "l1_scad", "boosting")
CASE = ["table", "quantile", "target", "seed"]


def predict(method, X, y, domain, target, quantile, new):
    """One method's prediction for the target's rows `new`."""
    own = (domain == target).to_numpy()
    if method == "unconditional":
        return np.full(len(new), y[own].quantile(quantile))
    if method == "boosting":  # on every row, told which domain each is from
        codes = pd.Categorical(domain)
        model = HistGradientBoostingRegressor(
            loss="quantile", quantile=quantile, random_state=0
        )
        model.fit(X.assign(domain=codes), y)
        return model.predict(new.assign(domain=codes[own].take([0] * len(new))))
    sources = "all" if method == "pooled" else "detect"
    options = {"target": target, "method": method.removesuffix("_scad"), "sources": sources}
    options |= {"penalty": "scad"} if method.endswith("_scad") else {}
    return TransferQuantileRegressor(quantile, **options).fit(X, y, domain).predict(new)


def measure(table, quantile, target, seed, methods):
    """Keep 40 to 60 of the target's rows, and score each method on the rest."""
    rng = np.random.default_rng([seed, *str(target).encode()])
    own = rng.permutation(np.flatnonzero(table.domain == target))
    most = min(SIZES.getint("most_rows"), own.size - SIZES.getint("fewest_held_out"))
    n = rng.integers(SIZES.getint("fewest_rows"), most, endpoint=True)
    held = np.isin(np.arange(len(table.y)), own[n:])
    training, y = (table.X[~held], table.y[~held], table.domain[~held]), table.y[held]
    rows = []
    for method in methods:
        predicted = predict(method, *training, target, quantile, table.X[held])
        scores = mean_pinball_loss(y, predicted, alpha=quantile), np.mean(y <= predicted)
        rows.append((table.name, quantile, target, seed, method, n, *scores))
    return pd.DataFrame(rows, columns=[*CASE, "method", "rows", "loss", "coverage"])


def cases(table, seeds):
    """The table's largest domains take turns as the target."""
    counts = (
        table.domain.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    )
    needed = SIZES.getint("fewest_rows") + SIZES.getint("fewest_held_out")
    return [
        (table, quantile, target, seed)
        for seed in seeds
        for target in counts.index[counts >= needed][: SIZES.getint("targets")]
        for quantile in (0.5, 0.9)
    ]


def relative_loss(results, reference, by):
    """Each method's loss over `reference`'s on the same rows, in geometric mean by `by`."""
    logs = np.log(results.pivot(index=CASE, columns="method", values="loss"))
    return np.exp(logs.sub(logs[reference], axis=0).groupby(by).mean()).T


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--tables", nargs="+", default=PUBLIC, help="crime, ames, or a CSV: group, y, features")
    add(
        "--methods",
        nargs="+",
        choices=NAMES,
        default=NAMES,
        help="others' stored rows are kept",
    )
    add("--replicates", type=int, default=SIZES.getint("replicates"))
    add("--first-seed", type=int, default=SIZES.getint("first_seed"))
    add("--jobs", type=int, default=2)
    add("--output", type=Path, help="where to store the result for other tables or seeds")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.replicates)
    todo = [case for name in options.tables for case in cases(load_table(name), seeds)]
    jobs = (delayed(measure)(*case, options.methods) for case in todo)
    results = pd.concat(
        tqdm(Parallel(options.jobs, return_as="generator")(jobs), total=len(todo))
    )
    published = options.tables == PUBLIC and seeds[0] == SIZES.getint("first_seed")
    if output := options.output or (RESULT if published else None):
        if output.exists():
            old = pd.read_csv(output)
            results = pd.concat([old[~old.method.isin(options.methods)], results])
        results.sort_values([*CASE, "method"]).to_csv(output, index=False, float_format="%.5g")
    for reference in sorted({"target_only", "l1"} & set(results.method)):
        print(f"\nLoss over that of {reference}")
        print(relative_loss(results, reference, ["table", "quantile"]).round(3).to_string())
    print("\nCoverage")
    print(results.pivot_table("coverage", "method", ["table", "quantile"]).round(3).to_string())


if __name__ == "__main__":
    main()
