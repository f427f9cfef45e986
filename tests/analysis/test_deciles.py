import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shrug_cube as sc
from shrug_cube.sources.tables.columns import numbers
from shrug_cube.sources.tables.files import read_table


@pytest.mark.parametrize(
    ("by", "published"), [("ele_mt_sav", -0.837), ("pst_pc_sse", -0.909), ("ria_ha_ssu", -0.742)]
)
def test_the_authors_table_gives_the_papers_correlations(data, by, published):
    table = gpd.read_file(data / "paper" / "demo.geojson")
    means = sc.deciles(table, by=by, values=["ncdd_embeddings_MOCO", "F1"])
    assert len(means) == 10
    assert means["count"].sum() == 802
    assert means["F1"].corr(means["ncdd_embeddings_MOCO"]) == pytest.approx(published, abs=0.06)


def test_without_ties_the_groups_are_those_of_qcut():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    expected = table.groupby(pd.qcut(table.a, 10), observed=True).mean()
    np.testing.assert_allclose(sc.deciles(table, "a", "b")[["a", "b"]], expected)


@given(st.lists(st.sampled_from([0] * 20 + list(range(15))), min_size=1, max_size=120))
def test_ties_stay_together_and_text_sorts_as_numbers(values):
    table = pd.DataFrame({"a": [str(v) for v in values], "b": values}, index=[7] * len(values))
    means = sc.deciles(table, "a", "b")
    ordered = np.split(np.sort(values), means["count"].cumsum()[:-1])
    assert len(means) <= 10
    assert len(means) > 1 or len(set(values)) == 1
    assert sum(len(set(group)) for group in ordered) == len(set(values))
    np.testing.assert_allclose(means["b"], [group.mean() for group in ordered])


def test_missing_values_and_the_atlas_markers_are_left_out():
    table = pd.DataFrame({"ele_mt_sav": ["-9999", "", "-20", "-20", "5"], "f1": [1, 1, 0.2, None, 0.6]})
    assert sc.deciles(table, "ele_mt_sav").to_numpy().tolist() == [[-20, 0.2, 2], [5, 0.6, 1]]


def test_classes_get_a_group_each():
    table = pd.DataFrame({"cover": ["wood", "crop ", "Wood.", "n/a"], "f1": [0.2, 0.9, 0.4, 0]})
    assert sc.deciles(table, "cover", "f1")["f1"].to_dict() == pytest.approx({"crop": 0.9, "wood": 0.3})


def test_a_wrong_name_is_answered_with_near_ones():
    with pytest.raises(sc.InputError, match=r"no column 'elevaton'. Choose from: elevation"):
        sc.deciles(pd.DataFrame({"elevation": [1], "f1": [1]}), "elevaton")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,5", "1.234", "1.234,5"], [0.5, 1234, 1234.5]),
        (["0.5", "1,234", "1,234.5"], [0.5, 1234, 1234.5]),
        (["1.234", " 2 ", "NA"], [1.234, 2, np.nan]),
        (["\N{MINUS SIGN}3", "1\N{NO-BREAK SPACE}200", "12%", "1E-2"], [-3, 1200, 0.12, 0.01]),
    ],
)
def test_numbers_as_people_type_them(cells, expected):
    np.testing.assert_allclose(numbers(pd.DataFrame({"a": cells}), "a"), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "5"], "decimals or thousands"),
        (["0,5", "0.5"], "mixes"),
        (["1", "2", "high"], "row 3 has 'high'"),
    ],
)
def test_unclear_numbers_are_refused(cells, message):
    with pytest.raises(sc.InputError, match=message):
        numbers(pd.DataFrame({"a": cells}), "a")


@pytest.mark.parametrize(
    "text",
    [
        "height,f1\n1200,0.5\n30,0.25\n",
        "\ufeffheight;f1\r\n1.200;0,5\r\n30;0,25\r\n",
        'Scores,\n\nHeight , F1\n"1,200",0.5\n,\n30,0.25\nTotal,0.75',
        "sep=\t\nheight\tf1\t\n1200\t0,5\t\n30\t0,25\t\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert sc.deciles(tmp_path / "t.csv", "height", "f1").to_numpy().tolist() == [
        [30, 0.25, 1],
        [1200, 0.5, 1],
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"a,b\n1,2\n3,4\n5,6,7\n", "Line 4 .* more cells"),
        ("t.csv", "a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("t.csv", b"a,a\n1,2\n", "more than one column"),
        ("t.csv", b"", "needs a header"),
        ("t.parquet", b"junk", "Cannot read"),
        ("t.gpkg", b"junk", "Cannot read"),
    ],
)
def test_damaged_files_are_refused_by_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(sc.ShrugError, match=message):
        read_table(tmp_path / name)
