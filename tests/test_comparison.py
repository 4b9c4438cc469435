import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from transqr import TargetKFold, TransferQuantileRegressor, compare_transfer
from transqr.datasets import make_transfer_regression
from transqr.transfer.methods import METHODS
from transqr.tuning.nested_folds import without_fold
from transqr.validation import make_sample

DATA = make_transfer_regression("hostile", n_target=30, n_source=40, n_sources=2, n_features=15)
ORDER = np.random.default_rng(0).permutation(len(DATA.y))  # the target's rows are scattered
X, Y, DOMAIN = DATA.X[ORDER], DATA.y[ORDER], DATA.domain[ORDER]
OWN = np.flatnonzero(DOMAIN == 0)


def compare(X=X, y=Y, domain=DOMAIN, **options):
    return compare_transfer(X, y, domain, **{"target": 0, "methods": ["l1"], **options})


def refit_by_hand(method, quantile, groups=None):
    predictions = np.empty((len(Y), *np.shape(quantile)))
    for test in make_sample(X, Y, DOMAIN, 0, groups=groups).test[:, : OWN.size]:
        weights = np.ones(len(Y))
        weights[OWN[test]] = 0
        if groups is not None:
            weights[np.isin(groups, np.asarray(groups)[OWN[test]])] = 0
        model = TransferQuantileRegressor(quantile, target=0, method=method)
        predictions[OWN[test]] = model.fit(X, Y, DOMAIN, weights, groups).predict(X[OWN[test]])
    return predictions[OWN]


def test_each_row_is_the_estimator_refitted_without_the_fold():
    table = compare(quantile=0.75, methods=None)
    assert set(table.index) == {"unconditional", *METHODS}
    residuals = {method: Y[OWN] - refit_by_hand(method, 0.75) for method in METHODS}
    losses = {method: np.maximum(0.75 * r, -0.25 * r) for method, r in residuals.items()}
    for method, loss in losses.items():
        gain, covered = losses["target_only"] - loss, residuals[method] <= 0
        expected = (
            loss.mean(),
            stats.sem(loss),
            covered.mean(),
            gain.mean(),
            stats.sem(gain),
            30,
        )
        np.testing.assert_allclose(table.loc[method], expected, atol=1e-8)


def test_several_quantiles_are_scored_as_the_estimator_predicts_them():
    levels = [0.8, 0.2, 0.5, 0.4]
    table = compare(quantile=levels).xs("l1", level="method")
    expected = [
        mean_pinball_loss(Y[OWN], column, alpha=level)
        for level, column in zip(levels, refit_by_hand("l1", levels).T)
    ]
    assert table.index.tolist() == levels
    np.testing.assert_allclose(table["held_out_loss"], expected, atol=1e-8)


def test_groups_stay_whole_in_the_inner_folds_too():
    groups = [f"patient {k % 12}" for k in range(len(Y))]
    expected = mean_pinball_loss(Y[OWN], refit_by_hand("l1", 0.5, groups))
    assert compare(groups=groups).loc["l1", "held_out_loss"] == pytest.approx(expected)


def test_the_unconditional_row_is_the_training_rows_quantile():
    y, folds = Y[OWN], KFold(6)
    errors = [y[test] - np.median(y[train]) for train, test in folds.split(y)]
    loss = compare(cv=folds, methods=[]).loc["unconditional", "held_out_loss"]
    assert loss == pytest.approx(np.abs(errors).mean() / 2)


@pytest.mark.parametrize("cv", [5, KFold(4)])
def test_a_training_sample_is_a_view_without_the_held_out_responses(cv):
    wide = np.tile(X, 400)
    sample = make_sample(wide, Y, DOMAIN, 0, cv=cv)
    for fold, test in enumerate(sample.test[:, : OWN.size]):
        training, _ = without_fold(sample, fold, cv, 0)
        assert sorted(training.y) == sorted(np.delete(Y, OWN[test]))
        assert np.shares_memory(training.matrix.X, wide)


def test_copies_of_a_row_in_one_group_add_no_certainty():
    twice = np.repeat(np.arange(len(Y)), 2)
    fixed = {"alpha": 0.05, "bandwidth": 0.5, "sources": "all", "cv": GroupKFold(5)}
    once = compare(groups=np.arange(len(Y)), tol=1e-8, **fixed)
    doubled = compare(X[twice], Y[twice], DOMAIN[twice], groups=twice, tol=1e-8, **fixed)
    pd.testing.assert_frame_equal(doubled, once, atol=1e-6)


def test_domains_given_as_groups_do_not_make_the_target_one_observation():
    pd.testing.assert_frame_equal(
        compare(cv=TargetKFold(target=0), groups=DOMAIN),
        compare(cv=KFold(shuffle=True, random_state=0)),
    )


def test_weights_count_in_the_scores_and_zero_drops_a_row():
    weights = np.random.default_rng(1).integers(0, 4, len(Y))
    kept, copies = weights > 0, np.repeat(np.arange(len(Y)), weights)
    pd.testing.assert_frame_equal(
        compare(sample_weight=weights),
        compare(X[kept], Y[kept], DOMAIN[kept], sample_weight=weights[kept]),
    )

    def thirds(ids):
        return [(np.flatnonzero(ids % 3 != k), np.flatnonzero(ids % 3 == k)) for k in range(3)]

    fixed = {"alpha": 0.05, "bandwidth": 0.5, "sources": "all", "tol": 1e-8}
    weighted = compare(sample_weight=weights, groups=np.arange(len(Y)), cv=thirds(OWN), **fixed)
    cv = thirds(copies[DOMAIN[copies] == 0])
    repeated = compare(X[copies], Y[copies], DOMAIN[copies], groups=copies, cv=cv, **fixed)
    pd.testing.assert_frame_equal(weighted, repeated, atol=1e-6)


def test_containers_units_and_threads_change_nothing():
    plain = compare()
    labels = pd.Series(DOMAIN).map("site {}".format).astype("category")
    for table in (
        compare(sparse.csr_array(X)),
        compare(pd.DataFrame(X), pd.Series(Y), labels, target="site 0"),
        compare(n_jobs=2),
    ):
        pd.testing.assert_frame_equal(table, plain, atol=1e-6)
    scaled = compare(y=1e6 * Y + 3) / [1e6, 1e6, 1, 1e6, 1e6, 1]
    np.testing.assert_allclose(scaled, plain, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"methods": ["l2"]}, "methods must be one of"),
        ({"methods": 1}, "methods must be a list"),
        ({"method": "l1"}, "methods="),
        ({"sources": "every"}, "sources must be"),
        ({"target": "0"}, "nearest"),
        ({"quantile": 90}, "quantile must be"),
        ({"cv": 1}, "cv must be"),
        ({"domain": np.arange(len(Y)) // 2}, "the target must be large enough"),
        ({"X": pd.DataFrame(X).assign(age=np.nan).rename(columns=str)}, "age"),
    ],
)
def test_bad_input_is_refused_by_name(options, cause):
    with pytest.raises(ValueError, match=cause):
        compare(**options)


def test_one_progress_bar_on_request_and_silence_otherwise(capsys):
    compare()
    assert capsys.readouterr() == ("", "")
    compare(verbose=True)
    shown = capsys.readouterr().err
    assert "comparing methods" in shown
    assert "judging sources" not in shown


@pytest.mark.parametrize("cv", [KFold(2), TimeSeriesSplit(3)])
def test_a_splitter_that_leaves_no_inner_fold_still_works(cv):
    data = make_transfer_regression(n_target=60, n_sources=1, n_features=5)
    table = compare_transfer(data.X, data.y, data.domain, target=0, cv=cv, methods=["l1"])
    assert table.gain["unconditional"] < 0 < table.held_out_loss["l1"]


def test_fits_that_rest_on_a_point_mass_score_alike():
    data = make_transfer_regression(n_sources=2, n_features=5, coef=[0.1])
    y = np.maximum(data.y, 0)
    table = compare(data.X, y, data.domain, quantile=0.1, methods=["auto"])
    assert table["coverage"].to_numpy() == pytest.approx(np.mean(y[data.domain == 0] == 0))
    assert (table["gain"] == 0).all()
