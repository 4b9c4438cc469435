"""Labels and column names that the libraries underneath would stumble on."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

from transqr import (
    ConformalIntervalRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    compare_transfer,
)
from transqr.validation import make_sample

X = np.random.default_rng(0).normal(size=(80, 3))
Y = X[:, 0] + np.random.default_rng(1).normal(size=80)
DOMAIN = np.arange(80) % 2
GROUPS = np.arange(80) // 4
FRAME = pd.DataFrame(X, columns=list("abc"))


def slopes(X=X, domain=DOMAIN, target=1, groups=GROUPS):
    return TransferQuantileRegressor(target=target).fit(X, Y, domain, groups=groups).coef_


def test_big_endian_labels():
    assert_allclose(slopes(domain=DOMAIN.astype(">i4"), groups=GROUPS.astype(">f8")), slopes())


def test_a_date_as_the_target():
    days = pl.Series([datetime.date(2024, 1, 1 + int(k)) for k in DOMAIN])
    assert_allclose(slopes(domain=days, target=days[1]), slopes())


def test_an_arrow_table():
    table = pa.table(FRAME)
    model = SmoothedQuantileRegressor(cv=KFold(3)).fit(table, Y)
    expected = SmoothedQuantileRegressor(cv=KFold(3)).fit(X, Y).predict(X)
    assert_allclose(model.predict(table), expected)
    for spoilt in (FRAME.assign(b=np.nan), FRAME.assign(b="1.5")):
        with pytest.raises(ValueError, match=r"\['b'\]"):
            model.fit(pa.table(spoilt), Y)


def test_duplicate_column_names_are_refused_before_any_fit():
    with pytest.raises(ValueError, match=r"duplicate column names: \['a'\]"):
        make_sample(FRAME.set_axis(list("aba"), axis=1), Y)


def test_a_target_without_labels_is_refused():
    model = TransferQuantileRegressor(target=1)
    for call in (
        lambda: model.fit(X, Y),
        lambda: ConformalIntervalRegressor(model).fit(X, Y),
        lambda: compare_transfer(X, Y, None, target=1),
    ):
        with pytest.raises(ValueError, match=r"needs sample_domain.*routing"):
            call()
