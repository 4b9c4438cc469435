"""The code behind `make accuracy` and `make experiments`, at a small size."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import accuracy, experiments, simulation
from benchmarks.simulation import Cell, draw, l0_cell, run_replicate, simulate
from transqr import TransferQuantileRegressor

L1 = ("target_only", "naive", "oracle", "detected", "auto")
HOSTILE = Cell("hostile", m=1, n_good=2, n_sources=4, n_features=20)
PLAN = {
    HOSTILE: L1,
    HOSTILE._replace(n_good=1): L1,
    l0_cell(2, 1, n_features=20): ("pooled", "l0"),
    l0_cell(2, 2, n_features=20): ("pooled", "l0"),
}


@pytest.fixture(scope="module")
def fits(tmp_path_factory):
    return simulate(PLAN, range(2), tmp_path_factory.mktemp("fits"))


def test_shared_fits_equal_the_public_calls(fits):
    for cell, names in PLAN.items():
        data = draw(cell, 1)
        calls = {
            "target_only": {"method": "target_only"},
            "pooled": {"method": "pooled", "sources": "all"},
            "naive": {"method": "l1", "sources": "all"},
            "oracle": {"method": "l1", "sources": data.good_sources},
            "detected": {"method": "l1"},
            "l0": {"method": "l0", "sources": "all"},
            "auto": {},
        }
        errors = fits.set_index(["seed", *Cell._fields, "method"]).error
        for name in names:
            model = TransferQuantileRegressor(target=0, **calls[name])
            error = np.linalg.norm(model.fit(data.X, data.y, data.domain).coef_ - data.coef)
            assert errors[1, *cell, name] == pytest.approx(error, rel=1e-3), name


def test_a_resumed_run_fits_only_what_is_missing(fits, tmp_path, monkeypatch):
    simulate(PLAN, range(1), tmp_path, methods=["naive", "l0"])
    asked = []

    def record(seed, plan):
        asked.extend((seed, name) for names in plan.values() for name in names)
        return run_replicate(seed, plan)

    monkeypatch.setattr(simulation, "run_replicate", record)
    pd.testing.assert_frame_equal(simulate(PLAN, range(2), tmp_path), fits)
    assert len(asked) == len(fits) - 4
    assert not {(0, "naive"), (0, "l0")} & set(asked)


def test_a_seed_counts_only_when_it_has_run_in_every_cell(tmp_path):
    simulate({HOSTILE: ["naive"]}, range(2), tmp_path)
    simulate(PLAN, range(1), tmp_path, methods=["naive"])
    assert list(simulate(PLAN, range(2), tmp_path, methods=[]).seed) == [0, 0]


def test_the_tables_hold_means_and_standard_errors(fits):
    errors = fits[(fits.design == "hostile") & (fits.n_good == 2)].groupby("method").error
    naive, auto = (errors.get_group(name).to_numpy() for name in ("naive", "auto"))
    row = accuracy.tabulate(fits, {"main": {"small": HOSTILE}}).set_index("method").loc["naive"]
    assert (row.replicates, row.good_kept, row.bad_kept) == (2, 1, 1)
    assert row.error_se == pytest.approx(np.ptp(naive) / 2)
    assert row.gap == pytest.approx(np.mean(naive - auto))
    table = experiments.tabulate(fits).set_index(["design", "n_good", "method"])
    assert table.error["hostile", 2, "naive"] == pytest.approx(naive.mean())
    oracle = errors.get_group("oracle").to_numpy()
    assert table.gap_se["hostile", 2, "naive"] == pytest.approx(np.ptp(naive - oracle) / 2)


def test_uneven_sources_keep_their_slopes_and_the_target():
    even, uneven = (draw(HOSTILE._replace(scales=s), 0) for s in ("even", "uneven"))
    assert uneven.y[even.domain == 0] == pytest.approx(even.y[even.domain == 0])
    rows = even.domain == 1
    before, after = (d.y[rows] - d.X[rows] @ d.source_coefs[0] for d in (even, uneven))
    assert np.corrcoef(before, after)[0, 1] == pytest.approx(1)
    assert after.std() != pytest.approx(before.std(), rel=0.01)


def test_a_farther_source_has_more_of_its_responses_in_the_tails():
    tails = experiments.compare_responses(range(3), 50).set_index(["source", "figure"]).tails
    assert (tails["not transferable"] > tails["transferable"]).all()
