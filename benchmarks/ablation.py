"""What each part of the default method adds: its error, and its loss, with that part removed."""

import warnings
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy import DESIGNS
from benchmarks.simulation import SETTINGS, draw, store
from benchmarks.tables import PUBLIC, load_table
from transqr import TransferQuantileRegressor
from transqr.hierarchical import centre, shape
from transqr.hierarchical.model import fit_hierarchy
from transqr.objective.kernels import check_loss
from transqr.settings import Settings
from transqr.transfer import candidates, stacking, stacking_weights
from transqr.tuning.miscoded import set_aside_miscoded
from transqr.validation import FewTailRowsWarning, make_sample

CELLS = {name: cell for cells in DESIGNS.values() for name, cell in cells.items()}
CELLS["t noise"] = CELLS["l1, m=5, 2 good"]._replace(noise="t", n_target=20)
SIMULATED = {
    "small contrasts": "l1, m=5, 2 good",
    "hostile": "hostile, 4 good",
    "none good": "hostile, none good",
    "sparse contrasts": "l0, m=2, 4 sources",
    "weak slopes": "weak slopes, l1",
    "uneven sources": "uneven sources, hostile, quantile 0.9",
    "heavy tails": "t noise",
}
TARGET_ROWS, SOURCE_ROWS, DOMAINS, QUANTILES = (10, 50), 200, 10, (0.1, 0.5, 0.9)


def one_penalty(which):
    both = candidates._lasso_and_scad
    return mock.patch.object(
        candidates, "_lasso_and_scad", lambda *given: [both(*given)[which]]
    )


def equal_rows():
    sparse = stacking._sparse_candidates

    def unweighted(sample, *rest):
        return sparse(type(sample)(**vars(sample) | {"weights": np.ones(sample.y.size)}), *rest)

    return mock.patch.object(stacking, "_sparse_candidates", unweighted)


# These change the candidates, so they need a fit each.
REFITTED = {
    "nothing": nullcontext,
    "SCAD beside the lasso": lambda: one_penalty(0),
    "the lasso beside SCAD": lambda: one_penalty(1),
    "the wider bandwidth": lambda: mock.patch.object(candidates, "WIDEN", 1),
    "weighing rows by their noise": equal_rows,
}
# These change the hierarchical model, which is then averaged with the same sparse fits.
IN_THE_MODEL = {
    "the model's bound on outliers": lambda: mock.patch.object(centre, "HUBER", 1e6),
    "contrasts sized by their slopes": lambda: mock.patch.object(centre, "SELECTED_SHARE", 0),
    "spread that grows with the centre": lambda: mock.patch.multiple(
        shape, TREND_VARIANCE=1e-9, TREND_SHARE=1e-6
    ),
}
# These only weigh the same candidates again.
REWEIGHED = {
    "tempering": lambda: mock.patch.object(stacking_weights, "TEMPERING", 1),
    "prior weights": lambda: mock.patch.multiple(
        stacking, PRIOR_DECAY=0, PRIORS=dict.fromkeys(stacking.PRIORS, 1)
    ),
}


def variants(X, y, domain, quantile):
    """The target's slopes and intercept, by the part that was removed."""
    models = {}
    for name, patch in REFITTED.items():
        with patch(), mock.patch.object(stacking, "_average", wraps=stacking._average) as spy:
            fitted = TransferQuantileRegressor(quantile, target=0).fit(X, y, domain)
        models[name] = fitted.coef_, fitted.intercept_
        if name == "nothing":
            own, entered, *rest = spy.call_args.args
    sample = set_aside_miscoded(make_sample(X, y, domain, 0), Settings()).sample
    for name, patch in REWEIGHED.items():
        with patch():
            average = stacking._average(own, entered, stacking._priors(sample, []), *rest[1:])
        models[name] = average.coef, average.intercept
    for name, patch in IN_THE_MODEL.items():
        with patch():
            fitted = fit_hierarchy(sample, np.array([quantile]))
        changed = entered | {"hierarchical": stacking.hierarchical(fitted, 0, sample, [])}
        average = stacking._average(own, changed, *rest)
        models[name] = average.coef, average.intercept
    for name in ("hierarchical", *stacking.PRIORS):
        others = {other: model for other, model in entered.items() if other != name}
        average = stacking._average(own, others, *rest)
        models[f"the {name} candidate"] = average.coef, average.intercept
    return models


def simulated(kind, seed):
    cell = CELLS[SIMULATED[kind]]
    data = draw(cell, seed)
    models = variants(data.X, data.y, data.domain, cell.quantile)
    return [
        (kind, seed, name, np.linalg.norm(b - data.coef)) for name, (b, _) in models.items()
    ]


def real(table_name, target_rows, seed):
    """One of the five largest domains keeps a few rows, and the next largest are its sources."""
    warnings.simplefilter("ignore", FewTailRowsWarning)  # thin tails are the point
    table, rng = load_table(table_name), np.random.default_rng(seed)
    labels = list(table.domain.value_counts().sort_index().nlargest(DOMAINS).index)
    labels.insert(0, labels.pop(seed % 5))
    own, *sources = (rng.permutation(np.flatnonzero(table.domain == label)) for label in labels)
    parts = [own[:target_rows], *(rows[:SOURCE_ROWS] for rows in sources)]
    rows, new, quantile = np.concatenate(parts), own[target_rows:], QUANTILES[seed % 3]
    X, y = table.X.to_numpy(), table.y.to_numpy(float)
    domain = np.repeat(range(DOMAINS), list(map(len, parts)))
    return [
        (
            f"real, {target_rows} rows",
            f"{table_name} {seed}",
            name,
            check_loss(y[new] - X[new] @ b - a, quantile).mean(),
        )
        for name, (b, a) in variants(X[rows], y[rows], domain, quantile).items()
    ]


def tabulate(scores):
    """Each score over the whole method's on the same data, in geometric mean."""
    logs = np.log(scores.pivot(index=["kind", "case"], columns="removed", values="score"))
    ratios = logs.sub(logs.pop("nothing"), axis=0).melt(ignore_index=False)
    table = ratios.groupby(["kind", "removed"])["value"].agg(["size", "mean", "sem"])
    ratio = np.exp(table["mean"])
    return pd.DataFrame(
        {"cases": table["size"], "ratio": ratio, "ratio_se": ratio * table["sem"]}
    )


if __name__ == "__main__":
    first = SETTINGS.getint("simulation", "first_seed")
    seeds = range(first, first + SETTINGS.getint("ablation", "replicates"))
    jobs = [delayed(simulated)(kind, seed) for kind in SIMULATED for seed in seeds]
    jobs += [delayed(real)(t, n, seed) for t in PUBLIC for n in TARGET_ROWS for seed in seeds]
    found = Parallel(SETTINGS.getint("simulation", "jobs"))(jobs)
    scores = [row for rows in found for row in rows]
    table = tabulate(
        pd.DataFrame(scores, columns=["kind", "case", "removed", "score"]).astype({"case": str})
    )
    store(table.reset_index(), "ablation")
    print(table["ratio"].unstack("kind").round(2).to_string())
