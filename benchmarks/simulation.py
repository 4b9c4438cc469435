"""Fit each method to each simulated design, seed by seed, and never the same fit twice."""

import argparse
from configparser import ConfigParser
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from transqr import TransferQuantileRegressor
from transqr.datasets import make_transfer_regression
from transqr.transfer import algorithms
from transqr.tuning import fitting

RESULTS = Path(__file__).parent / "results"
SETTINGS = ConfigParser()
SETTINGS.read(Path(__file__).parents[1] / "settings.ini")
N_FEATURES = SETTINGS.getint("simulation", "n_features")

# Each line of the figures: the estimator's `method` and `sources`; "good" lists the good ones.
METHODS = {
    "target_only": ("target_only", "all"),
    "pooled": ("pooled", "all"),
    "naive": ("l1", "all"),
    "oracle": ("l1", "good"),
    "detected": ("l1", "detect"),
    "l0": ("l0", "good"),
    "auto": ("auto", "detect"),
    "detected_scad": ("l1", "detect"),
    "l0_scad": ("l0", "good"),
}


class Cell(NamedTuple):
    """One design. Most fields are arguments of `make_transfer_regression`."""

    design: str = "l1"
    m: int = 5
    n_good: int = 4
    n_sources: int = 10
    quantile: float = 0.5
    noise: str = "gaussian"
    n_target: int = 200
    n_features: int = N_FEATURES
    shift: int = 2
    slopes: str = "strong"  # "weak" spreads the same l2 norm over ten times as many columns
    scales: str = "even"  # "uneven" gives each source its own level and spread


def l0_cell(m, n_sources, **changes):
    """Section 4.2's design, in which every source is transferable."""
    return Cell("l0", m, n_sources, n_sources, **changes)


def draw(cell, seed):
    options = cell._asdict()
    if options.pop("slopes") == "weak":
        options["coef"] = np.full(50, (1.0 if cell.design == "l0" else 0.5) / np.sqrt(10))
    uneven = options.pop("scales") == "uneven"
    data = make_transfer_regression(**options, random_state=seed)
    if uneven:
        rng, k = np.random.default_rng(seed), cell.n_sources
        levels, spreads = np.r_[0, rng.normal(0, 3, k)], np.r_[1, 5 ** rng.uniform(-0.5, 1, k)]
        signal = (data.X * np.vstack([data.coef, data.source_coefs])[data.domain]).sum(axis=1)
        data.y = levels[data.domain] + signal + spreads[data.domain] * (data.y - signal)
    return data


def measure(data, quantile, name):
    """One method's error in the slopes, and how many good and bad sources it used."""
    method, sources = METHODS[name]
    sources = data.good_sources if sources == "good" else sources
    model = TransferQuantileRegressor(quantile, target=0, method=method, sources=sources)
    if name.endswith("_scad"):
        model.set_params(penalty="scad")
    model.fit(data.X, data.y, data.domain)
    good_kept = len(set(model.sources_) & set(data.good_sources))
    return np.linalg.norm(model.coef_ - data.coef), good_kept, len(model.sources_) - good_kept


def sharing_fits():
    """A context in which the paper's algorithms remember each fit that they make.

    One seed's designs have domains in common: the ten sources of one include the four of another.
    """
    known = {}

    def fit(workspace, settings):
        rows = workspace.sample
        key = joblib.hash((rows.y, rows.offset, rows.test, settings))  # y fingerprints its X
        if key not in known:
            known[key] = fitting.fit(workspace, settings)
        return known[key]

    return mock.patch.object(algorithms, "fit", fit)


MEASURES = ["error", "good_kept", "bad_kept"]
COLUMNS = ["seed", *Cell._fields, "method", *MEASURES]


def run_replicate(seed, plan):
    """A row for each cell and method of `plan`, which maps cells to names in METHODS."""
    rows = []
    with sharing_fits():
        for cell, names in plan.items():
            data = draw(cell, seed)
            rows += [(seed, *cell, name, *measure(data, cell.quantile, name)) for name in names]
    return pd.DataFrame(rows, columns=COLUMNS)


def read_fits(folder):
    files = sorted(folder.glob("*.csv"))
    tables = [pd.read_csv(file, names=COLUMNS) for file in files]
    fits = pd.concat(tables) if tables else pd.DataFrame(columns=COLUMNS)
    return fits.drop_duplicates(COLUMNS[: -len(MEASURES)])  # two runs at once may share a cell


def simulate(plan, seeds, folder, methods=METHODS, n_jobs=1):
    """Add what `folder` lacks of these methods' fits, and return what it has for `plan`.

    A method's seed counts once it has run in every cell, so a partial run is still balanced.
    """
    folder.mkdir(parents=True, exist_ok=True)
    done = set(read_fits(folder).drop(columns=MEASURES).itertuples(index=False, name=None))

    def missing(seed):
        wanted = {
            cell: [n for n in names if n in methods and (seed, *cell, n) not in done]
            for cell, names in plan.items()
        }
        return {cell: names for cell, names in wanted.items() if names}

    jobs = [
        joblib.delayed(run_replicate)(seed, todo) for seed in seeds if (todo := missing(seed))
    ]
    finished = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)(jobs)
    for table in tqdm(finished, "replicates", len(jobs)):
        for name, rows in table.groupby("method"):
            rows.to_csv(folder / f"{name}.csv", mode="a", header=False, index=False)
    planned = [(*cell, name) for cell, names in plan.items() for name in names]
    planned = pd.DataFrame(planned, columns=[*Cell._fields, "method"])
    fits = planned.merge(read_fits(folder))
    cells = fits.groupby(["method", "seed"]).error.transform("size")
    return fits[
        fits.seed.isin(seeds) & (cells == fits.method.map(planned.method.value_counts()))
    ]


def gaps(fits, references):
    """Each error, less that of the reference method on the same data."""
    reference = fits.error.where(fits.method.isin(references))
    return fits.error - reference.groupby([fits[k] for k in ("seed", *Cell._fields)]).transform(
        "max"
    )


def summarise(fits, by, measures):
    """The mean of each measure over seeds, its standard error, and the number of seeds."""
    groups = fits.groupby(by, sort=False)
    parts = {"replicates": groups.size()}
    for name in measures:
        parts |= {name: groups[name].mean(), f"{name}_se": groups[name].sem()}
    return pd.DataFrame(parts).reset_index()


def store(table, name):
    table.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.4g")


def run_from_command_line(plan, section, description):
    """Simulate `plan` as settings.ini and the options ask. Returns the fits and the seeds."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add(
        "--methods",
        nargs="*",
        choices=METHODS,
        default=METHODS,
        help="fit only these; with none, just tabulate",
    )
    add("--redo", nargs="+", choices=METHODS, default=[], help="forget these methods' fits")
    add("--replicates", type=int, default=SETTINGS.getint(section, "replicates"))
    add("--jobs", type=int, default=SETTINGS.getint("simulation", "jobs"))
    options = parser.parse_args()
    folder, first = RESULTS / "fits", SETTINGS.getint("simulation", "first_seed")
    for name in options.redo:
        (folder / f"{name}.csv").unlink(missing_ok=True)
    seeds = range(first, first + options.replicates)
    return simulate(plan, seeds, folder, options.methods, options.jobs), seeds
