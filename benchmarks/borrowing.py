"""Error rates of the intervals and tests that use the sources.

python -m benchmarks.borrowing intervals    # borrow=True, shared slopes and contrasts
python -m benchmarks.borrowing tests        # wald_test and the intercept, under true nulls
With --designs or --first-seed, it only prints.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from tqdm import tqdm

from benchmarks.inference import CONFIG, summarise
from transqr import TransferQuantileRegressor, coefficient_table, wald_test
from transqr.datasets import make_transfer_regression

SIZES = CONFIG["borrowing"]
QUANTILES = [0.2, 0.5, 0.8]
NOISE = stats.t(3)
SLOPES = np.array([1, -1, 0.5, 0.5, 0, 0, 0.3, 0.8, 0, -0.5])
ZEROS = [4, 5, 8]  # two continuous columns and a binary one


class Data(NamedTuple):
    X: Any
    y: Any
    domain: Any
    slopes: Any  # (domains, columns), at the quantile; the target's first
    centre: Any  # about which they were drawn, if they were
    scored: Any = slice(None)
    weights: Any = None
    groups: Any = None


def narrow(
    seed,
    quantile,
    sd=0.0,
    sizes=(60, *[200] * 10),
    heavy=False,
    exception=0.0,
    subjects=0,
    weighted=False,
):
    """Ten correlated columns, the last three binary. Column 0 changes the noise's spread."""
    rng = np.random.default_rng(seed)
    domain = np.repeat(np.arange(len(sizes)), sizes)
    correlation = 0.5 ** np.abs(np.subtract.outer(range(10), range(10)))
    X = rng.multivariate_normal(np.zeros(10), correlation, domain.size, method="cholesky")
    X[:, 7:] = X[:, 7:] > 0.25
    shape = len(sizes), 10
    slopes = SLOPES + sd * (rng.standard_t(2, shape) if heavy else rng.normal(size=shape))
    slopes[0, 1] += exception
    noise = NOISE.rvs(domain.size, random_state=rng)
    groups = None
    if subjects:  # half of the latent variance is the subject's; each row's law is still NOISE
        groups = np.arange(domain.size) % subjects
        X[:, 4] = rng.normal(size=subjects)[groups]
        latent = rng.normal(size=subjects)[groups] + rng.normal(size=domain.size)
        noise = NOISE.ppf(stats.norm.cdf(latent / np.sqrt(2)))
    spreads = np.r_[1, rng.uniform(0.6, 1.5, len(sizes) - 1)][domain] * np.exp(0.25 * X[:, 0])
    noise = spreads * (noise - NOISE.ppf(quantile)) / NOISE.std()
    levels = np.r_[0, rng.normal(size=len(sizes) - 1)]
    y = levels[domain] + np.vecdot(X, slopes[domain]) + noise
    weights = rng.uniform(0.2, 1.8, y.size) if weighted else None
    scored = [1] if exception else slice(None)
    return Data(X, y, domain, slopes, None if exception else SLOPES, scored, weights, groups)


def wide(seed, quantile, **options):
    data = make_transfer_regression(**options, quantile=quantile, random_state=seed)
    slopes = np.vstack([data.coef, data.source_coefs])
    return Data(data.X, data.y, data.domain, slopes, None, slice(5))


INTERVALS = {
    "SD 0": (narrow, {}),
    "SD 0.1": (narrow, {"sd": 0.1}),
    "SD 0.4": (narrow, {"sd": 0.4}),
    "heavy tails": (narrow, {"sd": 0.1, "heavy": True}),
    "small exception": (narrow, {"exception": 0.5}),
    "large exception": (narrow, {"exception": 1.5}),
    "tiny sources": (narrow, {"sd": 0.1, "sizes": (60, *[10] * 100)}),
    "one source": (narrow, {"sd": 0.2, "sizes": (60, 200)}),
    "shared groups": (narrow, {"sizes": [80] * 11, "subjects": 80}),
    "section 4.1": (wide, {}),
    "section 4.1, t noise": (wide, {"noise": "t"}),
    "hostile": (wide, {"design": "hostile", "noise": "t"}),
    "all hostile": (wide, {"design": "hostile", "noise": "t", "n_good": 0}),
}
TESTS = {
    "60 rows": (narrow, {}),
    "200 rows": (narrow, {"sizes": [200] * 5}),
    "scattered": (narrow, {"sizes": [200] * 11, "sd": 0.4}),
    "weights": (narrow, {"sizes": [200] * 5, "weighted": True}),
    "groups": (narrow, {"sizes": [240] * 5, "subjects": 80}),
    "500 columns": (wide, {"n_sources": 3, "m": 0, "noise": "t"}),
}


def model_of(data, quantile):
    """No table depends on the model's slopes, so the cheapest fit will do."""
    model = TransferQuantileRegressor(
        quantile, target=0, method="target_only", alpha=0.3, bandwidth=1.0
    )
    return model.fit(data.X, data.y, data.domain)


def covers(table, truth):
    return ((table.lower <= truth) & (truth <= table.upper)).to_numpy()


def intervals(design, seed):
    quantile = QUANTILES[seed % 3]
    simulate, options = INTERVALS[design]
    data = simulate(seed, quantile, **options)
    model = model_of(data, quantile)

    def table(**options):
        return coefficient_table(model, *data[:3], groups=data.groups, **options)

    alone = table()
    borrowed = table(borrow=True)
    widths = (borrowed.upper - borrowed.lower) / (alone.upper - alone.lower)
    row = {
        "design": design,
        "covers": covers(borrowed, data.slopes[0])[data.scored].mean(),
        "width": widths.to_numpy()[data.scored].mean(),
        "default_covers": covers(alone, data.slopes[0])[data.scored].mean(),
    }
    if data.centre is not None:
        row["shared_covers"] = covers(table(of="shared"), data.centre).mean()
        contrast = data.slopes[0] - data.slopes.mean(axis=0)
        row["contrast_covers"] = covers(table(of="contrast"), contrast).mean()
    return row


def tests(design, seed):
    quantile = QUANTILES[seed % 3]
    simulate, options = TESTS[design]
    data = simulate(seed, quantile, **options)
    model = model_of(data, quantile)
    given = {"sample_weight": data.weights, "groups": data.groups}
    zeros = ZEROS if simulate is narrow else [5, 6, 7]

    def rejects(model, **options):
        return float(wald_test(model, *data[:3], **given, **options).p_value < 0.05)

    row = {"design": design, "shared": rejects(model, of="shared", features=zeros)}
    if options.get("sd"):
        return row
    table = coefficient_table(model, *data[:3], features=[0], intercept=True, **given)
    return row | {
        "term": rejects(model, features=zeros),
        "contrasts": rejects(model, of="contrast"),
        "across": rejects(model_of(data, QUANTILES), features=[1, 2, 7], across_quantiles=True),
        "intercept": 1.0 - covers(table, 0)[0],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("part", choices=["intervals", "tests"])
    add("--designs", nargs="+")
    add("--replicates", type=int)
    add("--first-seed", type=int)
    add("--jobs", type=int, default=2)
    options = parser.parse_args()
    work, designs = (intervals, INTERVALS) if options.part == "intervals" else (tests, TESTS)
    first = SIZES.getint("first_seed") if options.first_seed is None else options.first_seed
    jobs = []
    for design in options.designs or designs:
        size = f"wide_{options.part}" if designs[design][0] is wide else options.part
        if "exception" in design:  # one slope is scored, and not ten
            size = "exceptions"
        seeds = range(first, first + (options.replicates or SIZES.getint(size)))
        jobs += [delayed(work)(design, seed) for seed in seeds]
    rows = tqdm(Parallel(options.jobs, return_as="generator")(jobs), total=len(jobs))
    result = summarise(rows, ["design"])
    print(result.round(3).to_string(index=False))
    if options.designs is None and options.first_seed is None:
        path = Path(__file__).parent / "results" / f"borrowing_{options.part}.csv"
        result.to_csv(path, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
