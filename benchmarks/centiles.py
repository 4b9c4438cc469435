"""Error of a small site's centiles, on simulated growth curves whose truth is known.

python -m benchmarks.centiles    # stores the result
"""

from pathlib import Path

import numpy as np
import pandas as pd
from formulaic import model_matrix
from scipy import stats
from sklearn.linear_model import QuantileRegressor
from tqdm import tqdm

from transqr import HierarchicalQuantileRegressor, TransferQuantileRegressor

RESULT = Path(__file__).parent / "results" / "centiles.csv"
CENTILES = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97])
FORMULA = "bs(age, df=6)"
SITE = np.repeat(range(5), [60, 250, 250, 250, 250])  # the target is site 0
AGES = pd.DataFrame({"age": np.linspace(0.5, 17.5, 35)})
SEEDS = range(1000, 1020)

# Each law gives y at an age and a normal score z. A site's level, scale and shape are N(0, 1).


def _box_cox(median, variation, power, z):
    return median * np.maximum(1 + power * variation * z, 0.05) ** (1 / power)


def weight(age, z, level, scale, shape):
    """The spread grows twentyfold, and the skew with it."""
    spurt = 45 / (1 + np.exp(-(age - 12.5 - 0.4 * shape) / 2.4))
    median = (3.5 + 9 * (1 - np.exp(-age / 1.2)) + spurt) * np.exp(0.05 * level)
    variation = (0.11 + 0.05 * np.exp(-(((age - 12) / 5) ** 2))) * np.exp(0.1 * scale)
    return _box_cox(median, variation, -0.2 - age / 25, z)


def body_mass_index(age, z, level, scale, shape):
    """A dip in childhood, and a strong skew."""
    rebound = 7 / (1 + np.exp(-(age - 13 - 0.5 * shape) / 3))
    median = 15 + 2.5 * np.exp(-age / 2) + rebound + 0.6 * level
    return _box_cox(median, (0.08 + 0.003 * age) * np.exp(0.12 * scale), -1 - age / 30, z)


def height(age, z, level, scale, shape):
    """A steep rise, with little noise beside it."""
    median = (
        50 + 30 * (1 - np.exp(-age)) + 5.2 * age + 2 * level + 0.7 * shape * np.sin(age / 4)
    )
    return median + (2 + 0.3 * age) * np.exp(0.1 * scale) * np.expm1(0.4 * z) / 0.4


def gamma_noise(age, z, level, scale, shape):
    """Sites differ in level alone."""
    noise = (stats.gamma.ppf(stats.norm.cdf(z), 3) - 2.67) / 1.73
    return 10 + 8 * np.log1p(age) + 1.5 * level + (1 + 0.15 * age) * noise


def lognormal(age, z, level, scale, shape):
    """Sites barely differ, which suits pooling."""
    return (5 + 20 * (1 - np.exp(-age / 5))) * np.exp(0.2 * z) + 0.5 * level


def hormone(age, z, level, scale, shape):
    """The spread peaks at puberty, and the skew fades with age."""
    skew = 0.6 - 0.03 * age
    median = 20 + 10 * np.sin(age / 4) + 2 * level + 0.8 * shape * np.cos(age / 5)
    spread = (2 + 2 * np.exp(-(((age - 11) / 4) ** 2))) * np.exp(0.2 * scale)
    return median + spread * np.expm1(skew * z) / skew


LAWS = (weight, body_mass_index, height, gamma_noise, lognormal, hormone)


def pooled(X, y):
    """Unpenalised quantile regression on every row, with a dummy for each source."""
    splines = model_matrix(FORMULA, X)
    columns = np.column_stack([splines, np.eye(5)[SITE, 1:]])
    new = np.pad(splines.model_spec.get_model_matrix(AGES), [(0, 0), (0, 4)])
    models = (QuantileRegressor(quantile=q, alpha=0, fit_intercept=False) for q in CENTILES)
    return np.sort(np.column_stack([model.fit(columns, y).predict(new) for model in models]))


def default(X, y):
    model = TransferQuantileRegressor(CENTILES, target=0, formula=FORMULA)
    return model.fit(X, y, SITE).predict(AGES)


def hierarchical(X, y):
    model = HierarchicalQuantileRegressor(CENTILES, formula=FORMULA)
    return model.fit(X, y, SITE).predict(AGES, [0] * len(AGES))


def nonlinear(X, y):
    model = HierarchicalQuantileRegressor(CENTILES, nonlinear=True)
    return model.fit(X, y, SITE).predict(AGES, [0] * len(AGES))


def measure(law, seed):
    """Each method's root mean square error, and how often two neighbouring centiles nearly meet."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(0, 18, SITE.size)
    sites = rng.normal(size=(3, 5))
    y = law(age, rng.normal(size=SITE.size), *sites[:, SITE])
    truth = law(AGES.to_numpy(), stats.norm.ppf(CENTILES), *sites[:, 0])
    for method in (pooled, default, hierarchical, nonlinear):
        centiles = method(pd.DataFrame({"age": age}), y)
        yield {
            "law": law.__name__,
            "seed": seed,
            "method": method.__name__,
            "error": np.sqrt(np.mean((centiles - truth) ** 2)),
            "pinched": np.mean(np.diff(centiles) < np.diff(truth) / 4),
        }


def main():
    cases = [(law, seed) for law in LAWS for seed in SEEDS]
    results = pd.DataFrame(row for case in tqdm(cases) for row in measure(*case))
    results.round(4).to_csv(RESULT, index=False)
    print(results.pivot_table(["error", "pinched"], "law", "method").round(3).to_string())


if __name__ == "__main__":
    main()
