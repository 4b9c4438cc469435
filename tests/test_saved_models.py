"""Models that a released version saved still load, and work as they did."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from saved.make import answers, fit_models, table
from sklearn.base import clone

from transqr import coefficient_table, plotting, wald_test

FOLDER = Path(__file__).parent / "saved" / "version_1"
X, y, DOMAIN = table()
ANSWERS = dict(np.load(FOLDER / "answers.npz"))
TRANSFERS = [name for name in ANSWERS if name.startswith("transfer")]
pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.skipif(pd.__version__[0] == "2", reason="pandas 2 cannot read pandas 3's text"),
]


def load(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ANSWERS)
def test_it_predicts_the_same_also_when_saved_again(name):
    for model in (load(name), pickle.loads(pickle.dumps(load(name)))):
        np.testing.assert_allclose(answers(model, X[:10]), ANSWERS[name], rtol=1e-12)


def test_joblibs_file_and_a_path_load_too():
    model = joblib.load(FOLDER / "transfer.joblib")
    np.testing.assert_allclose(model.predict(X[:10]), ANSWERS["transfer"], rtol=1e-12)
    assert load("path").coefs.shape == (5, 4)


@pytest.mark.parametrize("name", ANSWERS)
def test_it_prints_and_its_clone_fits(name):
    model = load(name)
    assert repr(model).startswith(type(model).__name__) and model._repr_html_()
    labels = {"sample_domain": DOMAIN} if name in (*TRANSFERS, "conformal", "search") else {}
    labels |= {"groups": DOMAIN} if name == "search" else {}
    response = y > 0 if name == "bounded_logistic" else y
    assert clone(model).fit(X, response, **labels).score(X, response) > 0.3


def test_every_kind_of_model_is_saved():
    assert set(ANSWERS) <= set(fit_models())


@pytest.mark.parametrize("name", ["smoothed", "smoothed_quantiles", *TRANSFERS])
def test_it_gives_a_table_of_coefficients(name):
    found = coefficient_table(load(name), X, y, DOMAIN if name in TRANSFERS else None)
    np.testing.assert_allclose(found["estimate"].to_numpy()[:4], [2, -1, 0, 0], atol=0.6)
    assert plotting.plot_intervals(found.iloc[:4], ax=Figure().subplots()).collections


@pytest.mark.parametrize(
    "name, plot",
    [
        ("transfer", lambda model, ax: plotting.plot_sources(model, ax=ax)),
        ("transfer_l0", lambda model, ax: plotting.plot_sources(model, ax=ax)),
        (
            "transfer_quantiles",
            lambda model, ax: plotting.plot_sources(model, quantile=0.75, ax=ax),
        ),
        ("transfer", lambda model, ax: plotting.plot_coefficients(model, X, ax=ax)),
        ("transfer_quantiles", lambda model, ax: plotting.plot_quantiles(model, X, ax=ax)),
        ("smoothed_quantiles", lambda model, ax: plotting.plot_quantiles(model, X, ax=ax)),
        ("smoothed", lambda model, ax: plotting.plot_path(model, X, y, ax=ax)),
    ],
)
def test_it_plots(name, plot):
    assert plot(load(name), Figure().subplots()).has_data()


@pytest.mark.parametrize("name", ["smoothed", "smoothed_quantiles", *TRANSFERS])
def test_it_has_a_summary_and_joint_tests(name):
    model, labels = load(name), DOMAIN if name in TRANSFERS else None
    assert "Intercept" in str(model.summary())
    assert wald_test(model, X, y, labels).p_value < 0.01
    if labels is not None:
        borrowed = coefficient_table(model, X, y, labels, borrow=True)
        np.testing.assert_allclose(borrowed["estimate"].to_numpy()[:4], [2, -1, 0, 0], atol=0.6)
        assert wald_test(model, X, y, labels, of="contrast").df > 0
