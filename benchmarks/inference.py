"""Error rates of `coefficient_table` and `ConformalIntervalRegressor`, and their speed.

python -m benchmarks.inference slopes       # simulated truth; stores the result
python -m benchmarks.inference intervals    # real tables
python -m benchmarks.inference timing
With --tables or --first-seed, it only prints.
"""

import argparse
import time
from configparser import ConfigParser
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from tqdm import tqdm

from benchmarks.tables import PUBLIC, load_table
from transqr import (
    ConformalIntervalRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    coefficient_table,
    wald_test,
)
from transqr.datasets import make_transfer_regression

CONFIG = ConfigParser()
CONFIG.read(Path(__file__).parents[1] / "settings.ini")
SIZES = CONFIG["inference"]
NOISES = {"gaussian": stats.norm(), "t": stats.t(1.5)}


class Case(NamedTuple):
    design: str  # of make_transfer_regression, or a table's name
    noise: str
    quantile: float
    twist: str = ""  # "heteroscedastic" or "weighted"


SIMULATED = [
    Case("l1", "gaussian", 0.2),
    Case("l1", "gaussian", 0.5),
    Case("l1", "gaussian", 0.95),
    Case("l1", "t", 0.2),
    Case("l1", "t", 0.8),
    Case("l0", "t", 0.5),
    Case("l1", "gaussian", 0.8, "heteroscedastic"),
    Case("l1", "gaussian", 0.5, "weighted"),
]


def simulate(case, seed):
    """X, y, domains, weights, true slopes, and the asymptotic 95% intervals' mean width."""
    data = make_transfer_regression(
        case.design, n_sources=0, noise=case.noise, quantile=case.quantile, random_state=seed
    )
    law, level, y = NOISES[case.noise], case.quantile, data.y
    weights, n, p = np.ones(y.size), np.sum(data.domain == 0), data.coef.size
    # The inverse of an AR(0.5) correlation matrix has 5/3 on its diagonal, and 4/3 at the ends.
    precision = np.where(np.isin(np.arange(p), [0, p - 1]), 4 / 3, 5 / 3)
    if case.twist == "weighted":
        weights = np.random.default_rng(seed).uniform(0.2, 1.8, n)
        n = weights.sum() ** 2 / (weights @ weights)
    width = 3.92 * np.sqrt(level * (1 - level) * precision / n) / law.pdf(law.ppf(level))
    if case.twist == "heteroscedastic":  # by one column with a slope and one without
        signal = data.X @ data.coef
        y = signal + (y - signal) * np.exp(0.5 * data.X[:, 0] + 0.4 * data.X[:, 10])
        width = width * np.nan
    return data.X, y, data.domain, weights, data.coef, width


def largest_domains(table, fewest=0):
    counts = (
        table.domain.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    )
    return counts.index[counts >= fewest]


def plant(case, seed):
    """The same for a real X: up to 100 target rows, 2 sources and 5 slopes of half an SD."""
    table, rng = load_table(case.design), np.random.default_rng(seed)
    labels = rng.permutation(largest_domains(table)[:6])[:3]
    parts = [
        rng.permutation(np.flatnonzero(table.domain == label))[:most]
        for label, most in zip(labels, (100, 200, 200))
    ]
    X, domain = (
        table.X.to_numpy()[np.concatenate(parts)],
        np.repeat([0, 1, 2], list(map(len, parts))),
    )
    own, coef = X[domain == 0], np.zeros(X.shape[1])
    varied = np.flatnonzero(np.sum(own != np.median(own, axis=0), axis=0) >= 10)
    chosen = rng.choice(varied, 5, replace=False)
    coef[chosen] = rng.choice([-0.5, 0.5], 5) / own[:, chosen].std(axis=0)
    y = X @ coef + NOISES[case.noise].rvs(domain.size, random_state=rng)
    return X, y, domain, np.ones(y.size), coef, coef * np.nan


def slopes(case, seed):
    """One data set's error rates. A column without a bounded interval is not counted."""
    X, y, domain, weights, truth, width = (simulate if case in SIMULATED else plant)(case, seed)
    own = domain == 0  # the table uses neither the sources nor the model's slopes
    data = X[own], y[own]
    model = SmoothedQuantileRegressor(case.quantile, alpha=0.3).fit(*data)
    table = coefficient_table(model, *data, sample_weight=weights[own])
    covered, bounded = table.lower.le(truth) & table.upper.ge(truth), table.note == ""
    ratio, found = (table.upper - table.lower) / width, table.p_adjusted < 0.05
    return case._asdict() | {
        "covers_nonzero": covered[bounded & (truth != 0)].mean(),
        "covers_zero": covered[bounded & (truth == 0)].mean(),
        "width_nonzero": ratio[truth != 0].mean(),
        "width_zero": ratio[truth == 0].mean(),
        "any_false": found[truth == 0].any(),
        "found": found[truth != 0].mean(),
        "bounded": bounded.mean(),
    }


def intervals(name, seed):
    """Keep 40 rows of one of the six largest domains, and predict its others."""
    table, rng = load_table(name), np.random.default_rng(seed)
    targets = largest_domains(table, fewest=60)[:6]
    target = targets[seed % len(targets)]
    own = rng.permutation(np.flatnonzero(table.domain == target))
    held = np.isin(np.arange(len(table.y)), own[40:])
    X, y, domain = table.X[~held], table.y[~held], table.domain[~held]
    new, truth, alone = table.X[held], table.y[held], domain == target
    models = {
        "transfer": (TransferQuantileRegressor(target=target), X, y, domain),
        "target_only": (SmoothedQuantileRegressor(), X[alone], y[alone]),
    }
    row = {"table": table.name}
    for label, (estimator, *data) in models.items():
        model = ConformalIntervalRegressor(estimator).fit(*data)
        lower, upper = model.predict_interval(new).T
        row[f"{label}_coverage"] = truth.between(lower, upper).mean()
        row[f"{label}_width"] = np.mean(upper - lower) / table.y.std()
        row[f"{label}_uncalibrated"] = np.mean(model.scores_ <= 0)
    return row | {"width_ratio": row["transfer_width"] / row["target_only_width"]}


def timing(n, p, sources):
    """The CPU seconds of each call."""
    data = make_transfer_regression(n_target=n, n_features=p, n_sources=sources)
    stacked, model = (data.X, data.y, data.domain), TransferQuantileRegressor(target=0)
    conformal = ConformalIntervalRegressor(model)
    calls = {
        "fit": lambda: model.fit(*stacked),
        "coefficient_table": lambda: coefficient_table(model, *stacked),
        "conformal fit": lambda: conformal.fit(*stacked),
        "predict_interval": lambda: conformal.predict_interval(data.X[:n]),
    }
    row = {"target rows": n, "columns": p, "sources": sources}
    if sources:
        calls["borrow=True"] = lambda: coefficient_table(model, *stacked, borrow=True)
        calls["wald_test"] = lambda: wald_test(model, *stacked, of="contrast")
    return row | {name: seconds(call) for name, call in calls.items()}


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def summarise(rows, by):
    """Each measure's mean over the seeds, and its standard error."""
    groups = pd.DataFrame(rows).groupby(by, sort=False)
    parts = groups.size().rename("replicates"), groups.mean(), groups.sem().add_suffix("_se")
    return pd.concat(parts, axis=1).reset_index()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("part", choices=["slopes", "intervals", "timing"])
    add("--tables", nargs="+", help="crime, ames, or a CSV: group, y, features")
    add("--replicates", type=int)
    add("--first-seed", type=int)
    add("--jobs", type=int, default=2)
    options = parser.parse_args()
    part, tables = options.part, options.tables or PUBLIC
    if part == "timing":
        shapes = [
            (100, 5, 2),
            (200, 500, 10),
            (200, 50, 100),
            (50, 20_000, 0),
            (2000, 500, 0),
            (100_000, 5, 0),
        ]
        timing(*shapes[0])  # compile
        result = pd.DataFrame(timing(*shape) for shape in tqdm(shapes))
    else:
        first = SIZES.getint("first_seed") if options.first_seed is None else options.first_seed
        seeds = range(first, first + (options.replicates or SIZES.getint(part)))
        planted = [Case(name, "gaussian", 0.5) for name in tables]
        work, cases, by = {
            "slopes": (
                slopes,
                planted if options.tables else SIMULATED + planted,
                Case._fields,
            ),
            "intervals": (intervals, tables, ["table"]),
        }[part]
        jobs = [delayed(work)(case, seed) for case in cases for seed in seeds]
        rows = tqdm(Parallel(options.jobs, return_as="generator")(jobs), total=len(jobs))
        result = summarise(rows, list(by))
    print(result.round(3).to_string(index=False))
    if options.tables is None and options.first_seed is None:
        path = Path(__file__).parent / "results" / f"inference_{part}.csv"
        result.to_csv(path, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
