import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.stats import kruskal, spearmanr

from shrug_cube.analysis.explain import rank_attributes
from shrug_cube.cli import main
from shrug_cube.core.tiling import spread
from shrug_cube.outputs.explanations.figures import map_figure
from tests.events.builders import NORTH, WEST, result


def test_links_agree_with_scipy_and_the_true_one_leads():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 2)), columns=["noise", "height"])
    table["cover"] = rng.choice(["wood", "crop", "grass"], 400)
    table["f1"] = -np.exp(table["height"] + (table["cover"] == "wood") + rng.normal(size=400))
    ranking = rank_attributes(table.assign(constant=1, iou=table["f1"])).set_index("attribute")
    assert list(ranking.index) == ["height", "cover", "noise"]
    assert ranking["correlation"]["height"] == pytest.approx(spearmanr(table["height"], table["f1"])[0])
    h = kruskal(*(group for _, group in table.groupby("cover")["f1"]))[0]
    assert ranking["correlation"]["cover"] == pytest.approx(np.sqrt((h - 2) / (400 - 3)), abs=0.002)
    assert (ranking["low"] * ranking["high"] > 0).tolist() == [True, True, False]
    assert ranking["smallest_group"]["height"] == 40


def test_intervals_allow_for_tiles_of_one_scene_being_alike():
    covered = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        scenes = pd.DataFrame(rng.normal(size=(30, 2)), columns=["height", "f1"]).rename_axis("scene")
        tiles = scenes.loc[scenes.index.repeat(20)] + rng.normal(0, 0.1, (600, 2))
        link = rank_attributes(tiles.reset_index()).iloc[0]
        covered += link["low"] < 0 < link["high"]
    assert covered >= 34


def test_the_authors_low_f1_cluster_lies_in_the_south_east(data):
    figure = map_figure(gpd.read_file(data / "paper" / "demo.geojson"), ["F1"])
    hexagons = figure.axes[0].collections[-1]
    (lon, lat), f1 = hexagons.get_offsets().T, hexagons.get_array()
    south_east = (lon > -95) & (lat < 38)
    assert f1[south_east].mean() < 0.55 < 0.7 < f1[~south_east].mean()
    assert south_east[np.argsort(f1)[:10]].sum() >= 7
    assert len(figure.axes[0].collections[0].get_segments()) > 50


def test_the_command_explains_the_authors_table_however_it_is_saved(data, tmp_path, capsys):
    source = data / "paper" / "demo.geojson"
    points = gpd.read_file(source)
    table = pd.DataFrame(points.assign(Lon=points.geometry.x, Lat=points.geometry.y)).drop(columns="geometry")
    table.to_csv(tmp_path / "excel.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    options = ["--by", "ele_mt_sav, pst_pc_sse,ria_ha_ssu", "--reference", str(source)]
    for path, out in ((source, "a"), (tmp_path / "excel.csv", "b")):
        assert main(["explain", str(path), "--out", str(tmp_path / out), *options]) == 0
    assert "Link to ncdd_embeddings_MOCO" in capsys.readouterr().out
    for name in ("ranking.csv", "deciles.csv"):
        pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / out / name) for out in "ab"))
    assert {"deciles.png", "map.png"} < {path.name for path in (tmp_path / "b").iterdir()}


def test_the_command_explains_a_saved_result_by_a_polygon_layer(tmp_path, capsys):
    shape = (4 * 192, 6 * 192)
    risk = np.tile(np.float32([0.01, 0.02, 0.03, 0.2, 0.3, 0.4]), (4, 1))
    result(np.zeros(shape, bool)).assign(risk=(("y", "x"), spread(risk, *shape))).shrug.save(
        tmp_path / "r.nc"
    )
    strips = [shapely.box(WEST + 5760 * i, NORTH - 3e4, WEST + 5760 * (i + 1), NORTH) for i in range(5)]
    gpd.GeoDataFrame({"depth": [9, 7, 5, 3, 1]}, geometry=strips, crs=32613).to_file(tmp_path / "soil.gpkg")
    words = ["explain", str(tmp_path / "r.nc"), "--out", str(tmp_path / "out")]
    assert main(words) == 1
    assert "--attributes" in capsys.readouterr().err
    assert main([*words, "--attributes", str(tmp_path / "soil.gpkg")]) == 0
    assert "covers 20 of 24 rows" in capsys.readouterr().out
    ranking = pd.read_csv(tmp_path / "out" / "ranking.csv")
    assert ranking[["target", "attribute", "rows"]].to_numpy().tolist() == [["risk", "depth", 20]]
    assert ranking["correlation"][0] == pytest.approx(-1)
    assert len(pd.read_csv(tmp_path / "out" / "table.csv")) == 24
