"""Search, then score: a real STAC API server, with real imagery as COGs over HTTP."""

import runpy
from pathlib import Path

import geopandas as gpd
import numpy as np
import pystac
import pytest
import shapely
import xarray as xr

import shrug_cube as sc
from shrug_cube.cli import main
from shrug_cube.core.layers import Mask, Quality
from tests.stac import builders as make
from tests.stac.servers import Server, stac_api

AROUND = (-105.53, 39.95, -105.42, 40.02)
INSIDE = ["--bbox", "-105.51", "39.97", "-105.45", "39.99"]
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("cogs")) as running:
        yield running


@pytest.fixture(scope="module")
def catalog(data, environment, files):
    items = [make.cold_springs(data, files.folder, files.url, when) for when in ("pre", "post")]
    items.append(make.beni(data, files.folder, files.url))
    for number in range(230):
        time = f"{np.datetime64('2021-01-01') + np.timedelta64(number, 'D')}T18:00:00Z"
        copy = make.item(f"copy {number:03}", time=time, **{"eo:cloud_cover": number % 100 * 1.0})
        items.append(copy | {"assets": items[0]["assets"]})
    with stac_api(environment("stac-api"), files.folder, items) as url:
        yield url


def score(catalog, out, *words):
    return main(["score", "--model", "burn-scar", "--catalog", catalog, "--out", str(out), *words])


def test_paging_dates_and_cloud(catalog):
    box = (-105.6, 39.9, -105.5, 40.1)
    assert [item.id for item in sc.search(box, "2021", catalog=catalog)] == [
        f"copy {n:03}" for n in range(230)
    ]
    assert len(sc.search(box, "Feb 2021", catalog=catalog)) == 28
    assert len(sc.search(box, "2021", max_cloud=4, catalog=catalog)) == 15
    with pytest.raises(sc.InputError, match="No scenes"):
        sc.search(box, "2022", catalog=catalog, collection="landsat-sr")
    with pytest.raises(sc.InputError, match=r"no collection 'landsat'.*landsat-sr"):
        sc.search(box, "2016", catalog=catalog, collection="landsat")


def test_the_map_through_stac_equals_the_map_from_the_file(catalog, data):
    path = data / "burn" / "cold-springs-colorado-2016" / "post.tif"
    from_file = sc.load(path, sensor="landsat-8", scale=1e-4, offset=0).shrug.score("burn-scar").compute()
    items = sc.search(AROUND, "2016-07-23", catalog=catalog)
    through_stac = sc.load(items).shrug.score("burn-scar").isel(time=0, drop=True).compute()
    xr.testing.assert_equal(through_stac, from_file)
    assert from_file.probability.std() > 0


def test_the_command_takes_an_area_in_any_crs(catalog, tmp_path, capsys):
    triangle = shapely.Polygon([(-105.51, 39.96), (-105.44, 39.96), (-105.48, 40.0)])
    gpd.GeoSeries([triangle], crs=4326).to_crs(2232).to_file(tmp_path / "área 1.gpkg")
    place = ["--aoi", str(tmp_path / "área 1.gpkg"), "--datetime", "July 2016", "--max-cloud", "20%"]
    assert score(catalog, tmp_path / "out", *place) == 0
    assert "Found 1 scene in 1 item (landsat-8)" in capsys.readouterr().out
    result = sc.open_result(tmp_path / "out")
    outside = result.quality.values == Quality.OUTSIDE_AREA
    assert outside.mean() == pytest.approx(0.5, abs=0.03)
    np.testing.assert_array_equal(result["mask"].values == Mask.NO_DATA, outside)


def test_a_job_past_the_limit_is_refused_before_any_read(catalog, files, tmp_path, capsys):
    files.log.clear()
    assert score(catalog, tmp_path / "out", *INSIDE, "--datetime", "2016", "--max-tiles", "1") == 1
    printed = capsys.readouterr()
    assert "2 scenes" in printed.out
    assert "--max-tiles 2" in printed.err
    assert files.log == []
    assert not (tmp_path / "out").exists()


@pytest.mark.filterwarnings("ignore:Skipped")
def test_a_skip_reaches_the_saved_catalogue(catalog, files, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(files, "fault", lambda request: "07-07/red" in request.route and request.reply(404))
    job = (catalog, tmp_path / "out", *INSIDE, "--datetime", "2016")
    assert score(*job) == 1
    assert "band B04 of item LC08_034032_2016-07-07" in capsys.readouterr().err
    assert score(*job, "--skip-unreadable") == 0
    saved = pystac.Catalog.from_file(tmp_path / "out" / "catalog.json").get_items(recursive=True)
    skips = [skip for item in saved for skip in item.properties.get("shrug:skipped_assets", [])]
    assert [(skip["id"], skip["band"]) for skip in skips] == [("LC08_034032_2016-07-07", "B04")]


@pytest.mark.parametrize(("name", "layer"), [("fire", "change"), ("flood", "mask")])
def test_the_examples(name, layer, catalog, tmp_path):
    runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](catalog, tmp_path / "out")
    found = sc.open_result(tmp_path / "out")[layer]
    assert (found != Mask.NO_DATA).mean() > 0.9
    assert (found == Mask.EVENT).sum() > 1000  # The same code as Change.NEW.
