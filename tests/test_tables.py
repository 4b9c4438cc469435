import pandas as pd

from benchmarks.tables import load_table


def test_ames_is_numeric_complete_and_grouped_by_neighbourhood():
    table = load_table("ames")
    assert table.X.shape == (2930, 221)
    assert table.X.notna().all(axis=None)
    assert table.domain.nunique() == 28
    assert not table.X.columns.str.contains("price|Neighborhood|PID").any()


def test_a_csv_holds_group_then_response_then_features(tmp_path):
    path = tmp_path / "toy.csv.gz"
    rows = {"g": list("aab"), "y": [1, 2, 3], "x": [1, None, 5], "constant": 7}
    pd.DataFrame(rows).to_csv(path, index=False)
    name, X, y, domain = load_table(path)
    assert (name, y.tolist(), domain.tolist()) == ("toy", [1, 2, 3], list("aab"))
    assert X.to_dict("list") == {"x": [1, 3, 5]}
