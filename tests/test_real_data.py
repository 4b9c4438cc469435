import numpy as np
import pandas as pd
import pytest

from benchmarks.real_data import cases, measure, relative_loss
from benchmarks.tables import Table

DOMAIN = pd.Series(np.repeat(["small", "large", "middle"], [59, 300, 62]))
X = pd.DataFrame(np.random.default_rng(0).normal(size=(len(DOMAIN), 2)), columns=["x", "noise"])
TABLE = Table("toy", X[["x"]], 5 * X.x + X.noise + 20 * (DOMAIN == "middle"), DOMAIN)


def test_only_domains_with_rows_to_spare_are_targets():
    assert [case[2] for case in cases(TABLE, [0])] == ["large", "large", "middle", "middle"]
    sizes = {
        measure(TABLE, 0.5, "middle", seed, ["unconditional"]).rows[0] for seed in range(20)
    }
    assert sizes == {40, 41, 42}


def test_methods_learn_the_targets_own_level_and_are_compared_on_the_same_rows():
    results = measure(TABLE, 0.5, "middle", 0, ["unconditional", "l1_scad", "boosting"])
    ratios = relative_loss(results, "unconditional", "table")["toy"]
    assert ratios["unconditional"] == 1
    assert ratios["l1_scad"] == pytest.approx(results.loss[1] / results.loss[0])
    assert ratios["l1_scad"] < 0.4
    assert results.loss.max() < 5  # missing the target's shift of 20 would cost about 10
