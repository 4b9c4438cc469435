"""What is timed. Within a case and task, ratios are taken against the first run."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.optimality import KERNELS
from benchmarks.speed.problems import Recipe

SIZES = ((200, 500), (1700, 500), (1000, 5000), (20000, 500))
PROTOCOL = {
    f"{n}x{p} q={quantile}": Recipe(n, p, quantile)
    for (n, p), quantile in product(SIZES, (0.5, 0.1))
}
TASKS = ("single", "path", "cv")
SECTION_4_1 = Recipe(rows=200, sources=10)


class Run(NamedTuple):
    case: str
    task: str  # one of TASKS, "exact", "deciles", "startup" or a transfer method
    recipe: Recipe
    peer: str = "transqr"
    variant: str = ""  # tells apart one peer's runs in a case
    layout: str = "C"  # "C", "F" or "frame"; adelie and conquer always get their best, "F"
    n_jobs: int = 0  # when set, the clock is the wall's; otherwise it is the processor's
    calls: int = 1  # how many calls to `fit` share the nine deciles


def _race(recipes, tasks=TASKS, peers=("transqr", "adelie"), layout="C"):
    return [
        Run(case, task, recipe, peer, layout=layout)
        for (case, recipe), task, peer in product(recipes.items(), tasks, peers)
    ]


def protocol():
    return _race(PROTOCOL, peers=("transqr", "adelie", "conquer"))


def passes():
    """A sparse fit, counted in products with X."""
    return [
        Run(f"20000x500 {layout}", "single", Recipe(20000, 500), peer, layout=layout)
        for layout, peer in product("CF", ("numpy", "transqr"))
    ]


def transfer():
    """Detection, transfer and all tuning, against one cross-validation of the pooled rows."""
    recipes = {
        "section 4.1": SECTION_4_1,
        "45 small sources": replace(SECTION_4_1, sources=45, source_rows=35),
    }
    return [
        Run(case, method, recipe, peer)
        for (case, recipe), method in product(recipes.items(), ("l1", "auto"))
        for peer in ("transqr", "conquer")
    ]


def quantiles():
    """The nine deciles with the default tuning, in one call and in nine."""
    recipes = {"200x500": Recipe(200), "1700x500": Recipe(), "section 4.1": SECTION_4_1}
    return [
        Run(case, "deciles", recipe, variant=variant, calls=calls)
        for case, recipe in recipes.items()
        for variant, calls in (("one call", 1), ("nine calls", 9))
    ]


def exact():
    return _race(PROTOCOL, ["exact"], ("transqr", "sklearn"))


def threads():
    cases = [
        ("1000x5000", "cv", Recipe(1000, 5000)),
        ("20000x500", "cv", Recipe(20000, 500)),
        ("section 4.1", "l1", SECTION_4_1),
        ("section 4.1", "auto", SECTION_4_1),
    ]
    return [
        Run(*case, variant=f"n_jobs={n_jobs}", n_jobs=n_jobs)
        for case, n_jobs in product(cases, (2, 1))
    ]


def variety():
    recipes = {kernel: Recipe(kernel=kernel) for kernel in KERNELS if kernel != "gaussian"} | {
        "correlation 0.95": Recipe(correlation=0.95),
        "quantile 0.02": Recipe(quantile=0.02),
        "quantile 0.98": Recipe(quantile=0.98),
        "Cauchy noise": Recipe(noise="cauchy"),
        "50x10": Recipe(50, 10),
        "100x100000": Recipe(100, 100_000),
    }
    return [
        *_race(recipes),
        *_race({"1000000x20": Recipe(1_000_000, 20)}, ["single", "path"]),
        *_race({"DataFrame": Recipe()}, layout="frame"),
    ]


def tables(names=("crime", "ames")):
    return _race(
        {
            f"{Path(name).name.partition('.')[0]} q={q}": Recipe(quantile=q, table=name)
            for name, q in product(names, (0.5, 0.9))
        }
    )


def growth():
    base, few = Recipe(2000, 500), replace(SECTION_4_1, sources=5)
    cases = [
        ("rows", TASKS, base, replace(base, rows=20000)),
        ("columns", TASKS, base, replace(base, columns=5000)),
        ("sources", ("l1", "auto"), few, replace(few, sources=50)),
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


RACES = (protocol, variety, tables, transfer, exact)  # against peers
COSTS = (passes, quantiles, threads, growth, startup)  # against ourselves, or a floor
SUITES = {suite.__name__: suite for suite in (*RACES, *COSTS)}
