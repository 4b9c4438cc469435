import re

import pytest

from transqr import (
    ConformalIntervalRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    coefficient_table,
    sqr_path,
)
from transqr.datasets import make_transfer_regression

DATA = make_transfer_regression(n_target=70, n_source=40, n_sources=2, n_features=10, m=0)
X, Y = DATA.X, DATA.y


def alone(verbose, **options):
    return SmoothedQuantileRegressor(verbose=verbose, **options).fit(X, Y)


def transfer(verbose, **options):
    return TransferQuantileRegressor(target=0, verbose=verbose, **options).fit(
        X, Y, DATA.domain
    )


def conformal(verbose):
    model = TransferQuantileRegressor(target=0, method="l1", verbose=verbose)
    return ConformalIntervalRegressor(model).fit(X, Y, DATA.domain)


CALLS = {
    "cv": (alone, {"cross-validating"}),
    "bic": (lambda v: alone(v, alpha="bic"), {"comparing BICs"}),
    "pivotal": (lambda v: alone(v, alpha="pivotal"), {"drawing noise"}),
    "path": (lambda v: sqr_path(X, Y, verbose=v), {"following the path"}),
    "default": (transfer, {"judging sources", "cross-validating"}),
    "l0": (lambda v: transfer(v, method="l0"), {"fitting sources", "correcting sources"}),
    "table": (lambda v: coefficient_table(alone(v, alpha=0.1), X, Y), {"testing columns"}),
    "conformal": (conformal, {"fitting folds"}),
}


@pytest.mark.parametrize(("call", "bars"), CALLS.values(), ids=CALLS)
def test_long_work_shows_one_bar_at_a_time_on_request_and_is_otherwise_silent(
    call, bars, capfd
):
    call(False)
    assert capfd.readouterr() == ("", "")
    call(True)
    printed, shown = capfd.readouterr()
    assert bars <= set(re.findall(r"\r([\w -]+):", shown))
    assert not printed and "\n" not in shown  # a nested or lingering bar takes a new line
