"""What is timed. Within a case and task, ratios are taken against the first run."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.designs import GROUPED, SIMULATED, TABLES
from benchmarks.speed.problems import Recipe

SIZES = ((200, 500), (1700, 500), (1000, 5000), (20000, 500))
TASKS = ("single", "path", "cv")
TIGHT = 1e-5  # conquer's tolerance; on Gaussian columns it is then nearly as accurate as we are
SECTION_4_1 = Recipe(rows=200, sources=10)
FIVE_SOURCES = Recipe(rows=50, columns=30, sources=5, source_rows=1000, spread=0.1)


class Run(NamedTuple):
    case: str
    task: str  # one of TASKS, "exact", "startup" or a call of peers/transqr.py
    recipe: Recipe
    peer: str = "transqr"
    variant: str = ""  # tells apart one peer's runs in a case
    tol: float = 0.0  # when set, conquer's, in place of its default
    n_jobs: int = 0  # when set, the clock is the wall's; otherwise it is the processor's


def _race(recipes, tasks=TASKS, peers=("transqr", "adelie")):
    return [
        Run(case, task, recipe, peer)
        for (case, recipe), task, peer in product(recipes.items(), tasks, peers)
    ]


def _named(names):
    return {Path(name).name.partition(".")[0]: Recipe(table=name) for name in names}


def gaussian():
    """Four sizes at two quantiles, and then one change at a time to the second size."""
    sizes = {f"{n}x{p} q={q}": Recipe(n, p, q) for (n, p), q in product(SIZES, (0.5, 0.1))}
    changes = {
        "Epanechnikov kernel": Recipe(kernel="epanechnikov"),
        "correlation 0.95": Recipe(correlation=0.95),
        "quantile 0.02": Recipe(quantile=0.02),
        "Cauchy noise": Recipe(noise="cauchy"),
    }
    return _race(sizes | changes)


def columns(names=(*SIMULATED, *TABLES)):
    """The kinds of X that users have, down to the alphas that cross-validation chooses."""
    return _race(_named(names))


def defaults(names=("spectra", *TABLES)):
    """Each package's own cross-validated fit, with no option given."""
    return _race(_named(names), ["smoothed"], ("transqr", "conquer"))


def groups():
    """Both group penalties: on Gaussian columns in fives, and on columns that come in groups."""
    recipes = {f"{n}x{p}": Recipe(n, p, group_size=5) for n, p in SIZES} | _named(GROUPED)
    cases = {
        f"{case} {penalty}": replace(recipe, penalty=penalty)
        for (case, recipe), penalty in product(recipes.items(), ("group", "sparse_group"))
    }
    runs = _race(cases, peers=("transqr", "conquer"))
    fixed = [run for run in runs if run.peer == "conquer" and run.task != "cv"]
    runs += [run._replace(variant="conquer, tight", tol=TIGHT) for run in fixed]
    return sorted(runs, key=lambda run: list(cases).index(run.case))  # each is drawn once


def exact():
    shapes = ((300, 50), (500, 1000), (3000, 30), (2000, 200), (6000, 100))
    recipes = {f"{n}x{p}": Recipe(n, p, 0.25) for n, p in shapes}
    return _race(recipes, ["exact"], ("transqr", "sklearn"))


def calls():
    """The calls that users make. The last two come after the fits that they need."""
    recipes = {"section 4.1": SECTION_4_1, "crime": Recipe(table="crime", sources=9)}
    names = ["smoothed", "transfer", "hierarchical", "coefficient_table"]
    names += ["every_method", "compare_transfer", "three_quantiles", "conformal"]
    return _race(recipes, names, ["transqr"])


def threads():
    cases = [
        ("1700x500", "smoothed", Recipe()),
        ("20000x500", "cv", Recipe(20000, 500)),
        ("hotel_rates", "smoothed", Recipe(table="hotel_rates")),
        ("section 4.1", "algorithm_3", SECTION_4_1),
        ("section 4.1", "transfer", SECTION_4_1),
        ("section 4.1", "conformal", SECTION_4_1),
        ("50 sources", "transfer", replace(FIVE_SOURCES, sources=50)),
        ("50 sources", "three_quantiles", replace(FIVE_SOURCES, sources=50)),
    ]
    return [
        Run(*case, variant=f"n_jobs={n_jobs}", n_jobs=n_jobs)
        for case, n_jobs in product(cases, (2, 1))
    ]


def growth():
    base, borrowing = Recipe(2000, 500), ("transfer", "hierarchical", "algorithm_3")
    cases = [
        ("rows", ["smoothed"], base, replace(base, rows=20000)),
        ("columns", ["smoothed"], base, replace(base, columns=5000)),
        ("sources", borrowing, FIVE_SOURCES, replace(FIVE_SOURCES, sources=50)),
    ]
    return [
        Run(case, task, recipe, variant=variant)
        for case, tasks, small, large in cases
        for variant, recipe in (("base", small), ("tenfold", large))
        for task in tasks
    ]


def startup():
    """Whole processes: the imports that we cannot avoid, then two that import and fit."""
    return [
        Run("new process", "startup", Recipe(), "python", variant)
        for variant in ("imports", "first fit", "later fit")
    ]


RACES = (gaussian, columns, defaults, groups, exact)  # against peers
COSTS = (calls, threads, growth, startup)  # against ourselves, or a floor
SUITES = {suite.__name__: suite for suite in (*RACES, *COSTS)}
