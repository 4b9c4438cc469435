"""The file of a summary, and the forms in which published slopes come."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved.make import table

from transqr import SourceSummary, TransferQuantileRegressor, summarize_source

FOLDER = Path(__file__).parent / "saved" / "summaries_1"
X, y, _ = table()
QUANTILES = [0.25, 0.75]
published = SourceSummary.from_coefficients


def predictions(summary):
    model = TransferQuantileRegressor(QUANTILES, summaries={"site": summary})
    return model.fit(X[:20], y[:20]).predict(X)


@pytest.mark.parametrize("name", ["cross_products", "coefficients"])
def test_a_file_of_version_1_loads_and_lends(name, tmp_path):
    summary = SourceSummary.load(FOLDER / f"{name}.npz")
    assert summary.columns == tuple(X) and summary.quantiles.tolist() == QUANTILES
    np.testing.assert_allclose(summary.slopes, [[2, -1, 0, 0]] * 2, atol=0.3)
    assert np.corrcoef(predictions(summary)[:, 0], 2 * X["age"] - X["dose"])[0, 1] > 0.98
    summary.save(tmp_path / "again.summary")
    for copy in (
        SourceSummary.load(tmp_path / "again.summary"),
        pickle.loads(pickle.dumps(summary)),
    ):
        assert str(copy) == str(summary)
        np.testing.assert_array_equal(predictions(copy), predictions(summary))


def test_saving_loses_nothing(tmp_path):
    frame = X.assign(sex=np.where(y > 1, "é", "m"))
    summary = summarize_source(frame, y, QUANTILES, formula="age * sex")
    summary.save(tmp_path / "site")
    loaded = SourceSummary.load(tmp_path / "site")
    assert loaded.references == {"sex": "m"}
    np.testing.assert_equal(vars(loaded) | {"moments": 0}, vars(summary) | {"moments": 0})
    np.testing.assert_equal(vars(loaded.moments), vars(summary.moments))


class Marker:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def rewritten(path, **changes):
    with np.load(FOLDER / "cross_products.npz") as file:
        arrays = {
            name: value for name, value in (dict(file) | changes).items() if value is not None
        }
    np.savez(path, **arrays)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"version": 2}, "version 2, which is newer"),
        ({"format": "something else"}, "is not a transqr source summary"),
        ({"format": None}, "is not a transqr source summary"),
        ({"loadings": None}, "lacks the array 'loadings'"),
        ({"means": np.zeros(3)}, "means must be of shape"),
        ({"sds": np.full(4, np.nan)}, "sds must be finite"),
        ({"comoments": np.full((4, 2), 5.0)}, "comoments must be"),
        ({"rows": -5}, "rows must be"),
        ({"slopes": "text"}, "damaged"),
    ],
)
def test_an_altered_file_is_refused_with_the_cause(changes, message, tmp_path):
    rewritten(tmp_path / "site.npz", **changes)
    with pytest.raises(ValueError, match=message):
        SourceSummary.load(tmp_path / "site.npz")


def test_a_truncated_or_corrupted_file_is_refused(tmp_path):
    whole = (FOLDER / "cross_products.npz").read_bytes()
    at = whole.index(SourceSummary.load(FOLDER / "cross_products.npz").moments.means.tobytes())
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for damaged in (*(whole[:size] for size in range(0, len(whole), 401)), flipped):
        (tmp_path / "site").write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated or damaged"):
            SourceSummary.load(tmp_path / "site")


def test_loading_runs_no_code(tmp_path):
    marker = Marker(tmp_path / "ran")
    (tmp_path / "a.npz").write_bytes(pickle.dumps(marker))
    rewritten(tmp_path / "b.npz", slopes=np.array([marker], object))
    for name, message in ("a.npz", "is not a"), ("b.npz", "Object arrays"):
        with pytest.raises(ValueError, match=message):
            SourceSummary.load(tmp_path / name)
    assert not marker.path.exists()


def test_published_slopes_come_in_many_forms():
    slopes = pd.Series([2.0, -1, 0.1, 0], X.columns)
    twice = pd.DataFrame({0.25: slopes, 0.75: slopes})
    forms = [
        published(slopes.to_numpy()),
        published(slopes[::-1].to_dict() | {"(Intercept)": 9, "unrecorded": 3, "blank": None}),
        published(twice),
        published(twice.T),
        published(twice.T.to_numpy(), quantile=QUANTILES),
        published(slopes, 1e-12 + 0 * slopes[::-1]),
    ]
    for form in forms:
        np.testing.assert_allclose(predictions(form), predictions(published(slopes)), atol=1e-6)


@pytest.mark.parametrize(
    "slopes, options, message",
    [
        ([1, np.inf], {}, "slopes must be finite"),
        (["a", "b"], {}, "slopes must be numbers"),
        ([], {}, "at least one column"),
        (np.ones((2, 3)), {}, "one for each of the 2 rows"),
        ([1, 2], {"quantile": 50}, "quantile must be"),
        ([1, 2], {"std_err": [1]}, "std_err must be of shape"),
        ([1, 2], {"std_err": [1, -1]}, "at least 0"),
        ({"a": 1}, {"std_err": {"b": 1}}, "named as the slopes"),
        (pd.Series([1, 2], ["a", "a"]), {}, "distinct"),
    ],
)
def test_bad_slopes_are_refused(slopes, options, message):
    with pytest.raises(ValueError, match=message):
        published(slopes, **options)
