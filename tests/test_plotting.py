import subprocess
import sys
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError

from transqr import (
    HierarchicalQuantileRegressor,
    SmoothedQuantileRegressor,
    TransferQuantileRegressor,
    coefficient_table,
    compare_transfer,
)
from transqr import plotting as plot
from transqr.__main__ import main
from transqr.datasets import make_transfer_regression

pytestmark = pytest.mark.filterwarnings("error")
plt.switch_backend("agg")
DATA = make_transfer_regression("hostile", n_target=60, n_sources=4, n_features=20)
UNITS = np.geomspace(1e3, 1e-3, 20)
ALL = pd.DataFrame(DATA.X * UNITS).add_prefix("f")
X, Y = ALL[:60], DATA.y[:60]
SD = X.std(ddof=0)
LEVELS = [0.7, 0.3, 0.5]
TABLE = pd.DataFrame(
    {
        "estimate": [2.0, 0.1, np.nan, -1.0],
        "lower": [1.0, -1.0, -np.inf, -2.5],
        "upper": [3.0, 1.2, np.inf, 0.5],
        "p_value": [1e-30, 0.9, 1.0, 0.2],
        "p_adjusted": [4e-30, 1.0, 1.0, 0.6],
        "note": ["", "", "constant in the target", ""],
    },
    ["f3", "f0", "f9", "f19"],
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return TransferQuantileRegressor(LEVELS, target=0).fit(ALL, DATA.y, DATA.domain)


@pytest.fixture(scope="module")
def alone():
    return SmoothedQuantileRegressor().fit(X, Y)


@pytest.fixture(scope="module")
def comparison():
    return compare_transfer(ALL, DATA.y, DATA.domain, target=0, quantile=LEVELS, methods=["l1"])


@pytest.fixture
def every():
    return HierarchicalQuantileRegressor().fit(ALL, DATA.y, DATA.domain)


def test_a_hierarchical_model_is_drawn_by_domain(every):
    own, shrunk = plot.plot_shrinkage(every, ALL, DATA.y, DATA.domain, feature=0).collections[
        1:
    ]
    own, shrunk = (marks.get_offsets()[:, 0] for marks in (own, shrunk))
    assert sorted(shrunk) == sorted(every.domain_coef_.iloc[:, 0])
    assert np.ptp(shrunk) < np.ptp(own)
    sums = plot.plot_coefficients(every, X, domain=1, top=1).collections[0].get_offsets()
    assert np.isclose(every.domain_coef_.loc[1] * X.std(ddof=0), sums[0, 0]).any()


def test_a_source_that_is_not_informative_is_hollow():
    y = np.where(DATA.domain == 1, np.random.default_rng(0).permutation(DATA.y), DATA.y)
    model = TransferQuantileRegressor(target=0, method="hierarchical").fit(ALL, y, DATA.domain)
    marks = plot.plot_sources(model).collections[0]
    hollow = marks.get_offsets()[(marks.get_facecolors() == 1).all(axis=1), 1]
    report = model.source_report_
    assert not report["informative"][1]
    assert sorted(hollow) == sorted(report["agreement"][~report["informative"]])


@pytest.fixture
def plots(model, alone, comparison, every):
    return {
        "comparison": lambda **k: plot.plot_comparison(comparison, quantile=0.5, **k),
        "calibration": lambda **k: plot.plot_calibration(comparison, **k),
        "sources": lambda **k: plot.plot_sources(model, quantile=0.5, **k),
        "coefficients": lambda **k: plot.plot_coefficients(model, X, quantile=0.5, **k),
        "quantiles": lambda **k: plot.plot_quantiles(model, X, **k),
        "intervals": lambda **k: plot.plot_intervals(TABLE, X, **k),
        "effect": lambda **k: plot.plot_effect(model, X, "f0", **k),
        "path": lambda **k: plot.plot_path(alone, X, Y, **k),
        "shrinkage": lambda **k: plot.plot_shrinkage(every, ALL, DATA.y, DATA.domain, **k),
    }


def texts(artists):
    return [artist.get_text() for artist in artists]


def assert_legible(labels):
    labels[0].figure.draw_without_rendering()
    boxes = [plt.Text.get_window_extent(label).padded(-1) for label in labels]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(labels[0].figure.bbox.containsx(box.x1) for box in boxes)


def test_every_plot_returns_its_ax_names_both_axes_and_leaves_no_state(plots):
    assert {f"plot_{name}" for name in plots} == set(plot.__all__)
    before = dict(plt.rcParams)
    for draw in plots.values():
        figure, (given, other) = plt.subplots(2)
        assert draw(ax=given) is given
        assert plt.get_fignums() == [figure.number]
        assert given.has_data() and not other.has_data()
        made = draw()
        assert made.figure is not figure and made.get_xlabel() and made.get_ylabel()
        made.figure.draw_without_rendering()
        plt.close("all")
    assert dict(plt.rcParams) == before


def test_the_package_imports_matplotlib_only_to_plot():
    check = "import sys, transqr; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"


def test_comparison_draws_losses_and_paired_intervals(comparison):
    table, ax = comparison.loc[0.3], plot.plot_comparison(comparison, quantile=0.1 + 0.2)
    bars, dots = ax.collections
    widths = [np.ptp(segment[:, 0]) for segment in bars.get_segments()]
    np.testing.assert_allclose(dots.get_offsets()[:, 0], table["held_out_loss"])
    np.testing.assert_allclose(widths, 2 * stats.t.ppf(0.975, 59) * table["gain_std_err"])
    assert ax.lines[0].get_xdata()[0] == pytest.approx(table["held_out_loss"]["target_only"])
    assert texts(ax.get_yticklabels()) == table.index.tolist()


def test_calibration_draws_coverage_minus_quantile(comparison):
    ax = plot.plot_calibration(comparison)
    for method, line in zip(texts(ax.texts), ax.lines[1:], strict=True):
        expected = [[q, comparison["coverage"][q, method] - q] for q in sorted(LEVELS)]
        np.testing.assert_allclose(line.get_xydata(), expected)


def test_sources_are_split_as_the_report_says(model):
    report, ax = model.source_report_[1], plot.plot_sources(model, quantile=0.3)
    labels = np.array(texts(ax.get_xticklabels()), int)
    passed = report["held_out_loss"] <= report["threshold"]
    kinds = {
        "pooled": report[report["used"] & passed],
        "used, with slopes of its own": report[report["used"] & ~passed],
        "not used": report[~report["used"]],
    }
    assert len(ax.collections) == 2
    for marks in ax.collections:
        (ranks, losses), kind = marks.get_offsets().T, kinds[marks.get_gid()]
        drawn = dict(zip(labels[ranks.astype(int) - 1], losses))
        assert drawn == kind["held_out_loss"].to_dict()
    np.testing.assert_allclose(ax.patches[0].get_data().values, report["threshold"][labels])


@pytest.mark.parametrize(("count", "label"), [(45, "source"), (150, "source, by rank")])
def test_many_sources_stay_legible(count, label):
    data = make_transfer_regression(n_target=20, n_source=5, n_sources=count, n_features=5)
    names = [f"site {k}" for k in data.domain]
    many = TransferQuantileRegressor(target="site 0", method="l1").fit(data.X, data.y, names)
    ax = plot.plot_sources(many)
    assert ax.get_xlabel() == label
    assert_legible(ax.get_xticklabels()[:-1])


def test_coefficients_are_ranked_per_sd_and_their_parts_add_up(model):
    ax = plot.plot_coefficients(model, X, top=5, quantile=0.3)
    names = texts(ax.get_yticklabels())
    sizes = np.maximum(abs(model.shared_coef_[1]), abs(model.coef_[1])) * SD
    assert names == sizes.nlargest(5).index.tolist()
    for bars, part in zip(ax.containers, (model.shared_coef_, model.contrast_), strict=True):
        np.testing.assert_allclose(bars.datavalues, (part[1] * SD)[names], atol=1e-12)
    np.testing.assert_allclose(
        ax.collections[0].get_offsets()[:, 0], (model.coef_[1] * SD)[names]
    )


def test_quantile_lines_run_in_order_for_named_or_numbered_features(model):
    ax = plot.plot_quantiles(model, X, features=["f4", 1])
    assert texts(ax.texts) == ["f4", "f1"]
    for line, j in zip(ax.lines[1:], (4, 1), strict=True):
        np.testing.assert_allclose(line.get_xdata(), sorted(LEVELS))
        np.testing.assert_allclose(line.get_ydata(), model.coef_[[1, 2, 0], j] * SD.iloc[j])


def test_intervals_keep_the_smallest_p_values_and_mark_the_unidentified():
    ax = plot.plot_intervals(TABLE, X, top=2)
    assert texts(ax.get_yticklabels()) == ["f3", "f19"]
    clear, unclear = (bars.get_segments()[0][:, 0] for bars in ax.collections[::2])
    np.testing.assert_allclose(clear, np.array([1, 3]) * SD["f3"])
    np.testing.assert_allclose(unclear, np.array([-2.5, 0.5]) * SD["f19"])
    (note,) = plot.plot_intervals(TABLE).texts
    assert (note.get_text().strip(), note.xy[1]) == ("constant in the target", 2)


def test_an_unbounded_interval_on_a_constant_column_is_drawn_without_a_warning():
    constant = X.assign(**{TABLE.index[2]: 1.0})
    (note,) = plot.plot_intervals(TABLE, constant).texts
    assert note.get_text().strip() == "constant in the target"


def test_intervals_take_one_quantile_of_a_real_table(model):
    table = coefficient_table(model, ALL, DATA.y, DATA.domain, features=["f2", "f0"])
    ax = plot.plot_intervals(table, quantile=0.5)
    drawn = {row: x for marks in ax.collections[1::2] for x, row in marks.get_offsets()}
    assert texts(ax.get_yticklabels()) == ["f2", "f0"]
    assert [drawn[0], drawn[1]] == table["estimate"][0.5].tolist()


def test_a_vast_interval_is_cut_off_unless_it_is_significant():
    vast = TABLE.assign(upper=[3.0, 1e3, np.inf, 0.5])
    ax = plot.plot_intervals(vast)
    assert ax.lines[-1].get_xydata().tolist() == [[ax.get_xlim()[1], 1]]
    assert 3 < ax.get_xlim()[1] < 20
    assert plot.plot_intervals(vast.assign(p_adjusted=0.01)).get_xlim()[1] > 1e3


def test_tiny_p_values_are_still_ranked():
    table = TABLE.assign(p_value=[1e-20, 1e-40, 1.0, 1e-30])
    assert texts(plot.plot_intervals(table, top=2).get_yticklabels()) == ["f0", "f19"]


def test_the_path_passes_through_the_fitted_model(alone):
    ax = plot.plot_path(alone, X, Y, top=3)
    for name, line in zip(texts(ax.texts), ax.lines[-4:-1], strict=True):
        (at_alpha,) = line.get_ydata()[line.get_xdata() == alone.alpha_]
        assert at_alpha == pytest.approx((alone.coef_ * SD)[name], abs=1e-3)
    curve = ax.child_axes[0].lines[0]
    np.testing.assert_allclose(curve.get_ydata(), alone.cv_results_["mean_loss"])


def test_800_sparse_features_stay_legible():
    data = make_transfer_regression(n_target=100, n_sources=0, n_features=800)
    wide = sparse.csr_array(data.X)
    assert_legible(
        plot.plot_path(SmoothedQuantileRegressor().fit(wide, data.y), wide, data.y).texts
    )
    fan = SmoothedQuantileRegressor(LEVELS).fit(wide, data.y)
    assert_legible(plot.plot_quantiles(fan, wide, top=12).texts)


def test_long_names_and_dollar_signs_are_drawn():
    names = ["cost $_$ a", "x" * 200, "b", "c"]
    assert_legible(plot.plot_intervals(TABLE.set_axis(names)).get_yticklabels())


def test_an_empty_model_gives_empty_plots():
    empty = TransferQuantileRegressor(LEVELS, alpha=9.0, method="target_only").fit(X, Y)
    assert not plot.plot_coefficients(empty, X, quantile=0.5).get_yticklabels()
    assert not plot.plot_quantiles(empty, X).texts
    flat = SmoothedQuantileRegressor(alpha=[9.0, 8.0]).fit(X, Y)
    assert not plot.plot_path(flat, X, Y).texts


def test_bad_input_is_refused_by_name_and_opens_no_figure(model, alone, comparison):
    unjudged = TransferQuantileRegressor()
    fixed = SmoothedQuantileRegressor(alpha=0.1).fit(X, Y)
    refusals = {
        r"one of \[0.7, 0.3, 0.5\]": lambda: plot.plot_sources(model),
        "got 0.9": lambda: plot.plot_comparison(comparison, quantile=0.9),
        "judged no sources": lambda: plot.plot_sources(unjudged.fit(ALL, DATA.y)),
        "a fitted TransferQuantileRegressor": lambda: plot.plot_coefficients(alone, X),
        "a fitted SmoothedQuantileRegressor": lambda: plot.plot_path(model, X, Y),
        "cross-validated": lambda: plot.plot_path(fixed, X, Y),
        "must be a sequence": lambda: plot.plot_quantiles(alone, X),
        "same order": lambda: plot.plot_quantiles(model, X.iloc[:, ::-1]),
        "got 'age'": lambda: plot.plot_quantiles(model, X, features=["age"]),
        "top must be": lambda: plot.plot_quantiles(model, X, top=0),
        "sequence of quantiles": lambda: plot.plot_calibration(comparison.loc[0.5]),
        "compare_transfer": lambda: plot.plot_comparison(TABLE),
        "coefficient_table": lambda: plot.plot_intervals(comparison),
    }
    for cause, draw in refusals.items():
        with pytest.raises(ValueError, match=cause):
            draw()
    with pytest.raises(NotFittedError):
        plot.plot_sources(TransferQuantileRegressor())
    assert not plt.get_fignums()


def test_the_demo_reports_a_gain_and_saves_its_figure(tmp_path, capsys):
    main(["--figure", str(tmp_path / "story.png"), "--methods", "target_only"])
    printed, noise = capsys.readouterr()
    assert "40 rows, 89 columns" in printed and "less loss than the target-only" in printed
    assert not noise
    assert plt.imread(tmp_path / "story.png").shape[:2] == (960, 1500)


@pytest.mark.parametrize("make_table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_every_kind_of_table_names_its_features(make_table):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=80) for name in ("age", "dose", "weight")}
    table = make_table(columns)
    response = 3 * columns["dose"] + rng.normal(size=80)
    model = SmoothedQuantileRegressor([0.25, 0.75]).fit(table, response)
    assert [text.get_text() for text in plot.plot_quantiles(model, table, top=1).texts] == [
        "dose"
    ]
    slopes = coefficient_table(model, table, response)
    ax = plot.plot_intervals(slopes, table, quantile=0.25)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(columns)


def test_a_tables_quantiles_have_bands():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 3)) * [1, 5, 0], columns=["a", "b", "flat"])
    y = X.b + rng.normal(size=200)
    model = SmoothedQuantileRegressor([0.75, 0.25, 0.5]).fit(X, y)
    table = coefficient_table(model, X, y, intercept=True)
    b = table.xs("b", level="feature").sort_index()
    for options, unit in ({"top": 1}, 1), ({"X": X, "features": [1]}, X.b.std(ddof=0)):
        ax = plot.plot_quantiles(table, ax=plt.Figure().subplots(), **options)
        np.testing.assert_allclose(ax.lines[-1].get_ydata(), unit * b.estimate)
        band = ax.collections[0].get_paths()[0].vertices[:, 1]
        np.testing.assert_allclose(np.unique(band), unit * np.unique([b.lower, b.upper]))
    assert len(plot.plot_quantiles(table, ax=plt.Figure().subplots()).texts) == 2
    with pytest.raises(ValueError, match="no estimate for 'flat'"):
        plot.plot_quantiles(table, features=["flat"], ax=plt.Figure().subplots())
    with pytest.raises(ValueError, match="several quantiles"):
        plot.plot_quantiles(table.loc[0.5])
