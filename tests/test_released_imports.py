"""What the first release's manual imports is still where it was."""

import pkgutil

import pytest

NAMES = """
    BoundedLasso ConformalIntervalRegressor SmoothedQuantileRegressor TargetKFold
    TransferQuantileRegressor coefficient_table compare_transfer sqr_path
    datasets:load_crime datasets:make_transfer_regression
    guarantee:Guarantee losses:Link losses:Loss settings:Settings style:STYLE
    plotting:plot_calibration plotting:plot_coefficients plotting:plot_comparison
    plotting:plot_intervals plotting:plot_path plotting:plot_quantiles plotting:plot_sources
    theory:run_checks theory.rates:l1_transfer_rates
    transfer:detect_sources transfer:fit_sources transfer:oracle_trans_sqr
    transfer:oracle_trans_sqr_l0 transfer:trans_sqr
    validation:FewTailRowsWarning validation:make_sample
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_it_imports(name):
    assert pkgutil.resolve_name(f"transqr.{name}" if ":" in name else f"transqr:{name}")
