"""Fit one small model of each kind, and save it with what it predicts.

    python tests/saved/make.py FOLDER

Run it once for each release, with that release installed. Never overwrite an older folder.
"""

import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

import transqr


def table():
    """X, y and the domains, from arithmetic alone so that no library's update can move them."""
    rows = np.arange(1, 181)
    names = ["age", "dose", "weight", "height"]
    X = pd.DataFrame(np.sin(np.outer(rows**2, [1.1, 2.3, 3.7, 5.3])), columns=names)
    y = 2 * X["age"] - X["dose"] + np.sin(7.9 * rows**2)
    return X, y, np.repeat(["north", "east", "south"], 60)


def fit_models():
    X, y, domain = table()
    transfer = transqr.TransferQuantileRegressor
    folds = transqr.TargetKFold(3, target="north")
    search = GridSearchCV(
        transfer(target="north", method="l1"), {"alpha": [0.01, 0.1]}, cv=folds
    )
    return {
        "smoothed": transqr.SmoothedQuantileRegressor(0.7).fit(X, y),
        "smoothed_quantiles": transqr.SmoothedQuantileRegressor([0.25, 0.5, 0.75]).fit(X, y),
        "transfer": transfer(0.7, target="north").fit(X, y, domain),
        "transfer_quantiles": transfer([0.25, 0.75], target="north").fit(X, y, domain),
        "transfer_l0": transfer(target="north", method="l0").fit(X, y, domain),
        "conformal": transqr.ConformalIntervalRegressor(transfer(target="north")).fit(
            X, y, domain
        ),
        "bounded": transqr.BoundedLasso(radius=2).fit(X, y),
        "bounded_logistic": transqr.BoundedLasso("logistic").fit(X, y > 0),
        "bounded_quantile": transqr.BoundedLasso("quantile", quantile=0.7).fit(X, y),
        "search": search.fit(X, y, groups=domain, sample_domain=domain),
    }


def answers(model, X):
    return getattr(model, "predict_interval", model.predict)(X)


def save_summaries(folder):
    X, y, _ = table()
    summary = transqr.summarize_source(X[60:], y[60:], [0.25, 0.75])
    summary.save(folder / "cross_products.npz")
    slopes = pd.DataFrame(summary.slopes, summary.quantiles, X.columns)
    published = transqr.SourceSummary.from_coefficients(slopes, summary.std_err, rows=120)
    published.save(folder / "coefficients.npz")


if __name__ == "__main__":
    folder, models = Path(sys.argv[1]), fit_models()
    folder.mkdir()
    save_summaries(folder)
    X, y, _ = table()
    for name, model in models.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
    joblib.dump(models["transfer"], folder / "transfer.joblib")
    (folder / "path.pickle").write_bytes(pickle.dumps(transqr.sqr_path(X, y, alphas=5)))
    np.savez(folder / "answers.npz", **{name: answers(m, X[:10]) for name, m in models.items()})
