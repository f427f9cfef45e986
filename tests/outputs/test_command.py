import json
import os
import re
import signal
import subprocess
import sys

import geopandas as gpd
import pandas as pd
import pytest
import shapely
import xarray as xr
from rasterio.warp import transform_bounds

import shrug_cube as sc
from shrug_cube.cli.summary import print_summary
from tests.events.builders import ABSTAIN, REVIEW, box, result
from tests.outputs.builders import snapshot, write_scene
from tests.stac import builders as stac
from tests.stac.servers import Server

SIGNAL_AFTER_ONE_SCENE = """
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background inherits "ignore".
from shrug_cube.outputs.storage.scenes import _Scene
finish = _Scene.finish
def finish_then_signal(*args):
    _Scene.finish = lambda *args: None
    finish(*args)
    os.kill(os.getpid(), {})
_Scene.finish = finish_then_signal
"""


def process(prelude, *words):
    """Run the command in a process of its own, after `prelude`."""
    code = f"{prelude}\nimport runpy; runpy.run_module('shrug_cube', run_name='__main__')"
    command = [sys.executable, "-c", code, "score", *map(str, words), "--model", "water"]
    environment = os.environ | {"DASK_NUM_WORKERS": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)


def hectares(text, label):
    return float(re.search(label.replace("#", r"([\d,.]+) ha"), text)[1].replace(",", ""))


def test_a_real_fire_is_mapped_as_the_accessor_maps_it(data, command, tmp_path):
    path = data / "burn" / "cold-springs-colorado-2016" / "post.tif"
    reading = ["--sensor", "landsat-8", "--scale", "0.0001", "--date", "23 July 2016", "--max-risk", "0.2"]
    status, out, errors = command(path, *reading, "--out", tmp_path, model="burn-scar")
    assert (status, errors) == (0, "")
    cube = sc.load(path, sensor="landsat-8", scale=1e-4, date="2016-07-23")
    expected = cube.shrug.score("burn-scar", max_risk=0.2).compute()
    xr.testing.assert_identical(sc.open_result(tmp_path).compute(), expected)
    area = expected.shrug.areas()["event_ha"].item()
    assert hectares(out, "Burn scar on 2016-07-23: #") == pytest.approx(area, abs=0.5)
    assert expected.attrs["guarantee"] in out


def test_the_network_runs_once_for_each_tile_of_every_product(command, network, scenes, tmp_path):
    zones = tmp_path / "zones.geojson"
    gpd.GeoSeries([shapely.box(500_000, 4_397_000, 503_000, 4_400_000)], crs=32613).to_file(zones)
    options = ["--before", scenes[0], "--zones", zones, "--exclude", zones, "--min-area", "1"]
    status, out, _ = command(*scenes[1:], *options, "--out", tmp_path / "out")
    assert status == 0 and len(network) == 3 * 2
    written = {"areas.csv", "events.gpkg", "tiles.parquet", "report.html", "composite/scene/first_seen.tif"}
    assert written | {"2021-08-03/change.tif"} <= snapshot(tmp_path / "out").keys()
    headline = pd.read_csv(tmp_path / "out" / "areas.csv").iloc[-1]
    assert (headline["zone"], headline["period"]) == ("whole area", "all dates")
    said = hectares(out, "Flood, composite of 2 dates from 2021-08-02 to 2021-08-03: #")
    assert said == pytest.approx(headline["event_ha"], abs=0.5)


def test_ranges_pick_dates_from_files_and_a_store_holds_chosen_layers(command, scenes, tmp_path):
    options = ["--before", "2021-08-01", "--datetime", "2021-08-01/2021-08-02", "--layers", "change,risk"]
    status, out, _ = command(*scenes, *options, "--out", tmp_path / "out.nc")
    saved = sc.open_result(tmp_path / "out.nc")
    assert status == 0 and out.startswith("Flood on 2021-08-02")
    assert (list(saved), saved.sizes["time"]) == (["change", "risk"], 1)


def test_the_same_command_again_does_nothing_and_another_is_refused(command, network, scenes, tmp_path):
    words = [scenes[0], "--layers", "mask", "--out", tmp_path / "out"]
    first = command(*words)
    before = snapshot(tmp_path / "out")
    assert command(*words) == first and len(network) == 2

    bbox = transform_bounds(32613, 4326, 500_000, 4_398_000, 502_000, 4_400_000)
    others = [command(*words, model="burn-scar"), command(*words, "--max-risk", "0.2")]
    others += [command(*words, "--bbox", *bbox), command(*words, "--scale", "0.9", "--offset", "0")]
    write_scene(scenes[0], (150, 200), seed=5)
    for status, _, errors in [*others, command(*words)]:
        assert status == 1 and "another input, model or setting" in errors
    assert snapshot(tmp_path / "out") == before
    assert command(*words, "--overwrite")[0] == 0 and snapshot(tmp_path / "out") != before


def test_a_comparison_across_grids_is_known_again_in_another_process(scenes, tmp_path):
    before = sc.load(scenes[0]).isel(time=0, drop=True).drop_vars("quality", errors="ignore")
    before.rio.reproject("EPSG:4326").rio.to_raster(tmp_path / "before.tif")
    gpd.GeoSeries.from_xy([501_000], [4_399_000], crs=32613).buffer(500).to_file(tmp_path / "lake.gpkg")
    earlier = ["--before", tmp_path / "before.tif", "--exclude", tmp_path / "lake.gpkg"]
    first, again = (process("", scenes[1], *earlier, "--out", tmp_path / "out") for _ in range(2))
    assert (first.returncode, first.stderr, again.returncode, again.stderr) == (0, "", 0, "")


@pytest.mark.parametrize(
    ("number", "status", "errors"),
    [(signal.SIGKILL, -9, ""), (signal.SIGINT, 130, "shrug-cube: interrupted\n")],
)
def test_a_stopped_command_resumes_to_the_result_of_a_clean_run(
    command, network, scenes, tmp_path, number, status, errors
):
    out, clean = tmp_path / "out", tmp_path / "clean"
    stopped = process(SIGNAL_AFTER_ONE_SCENE.format(int(number)), *scenes, "--out", out)
    assert (stopped.returncode, stopped.stderr) == (status, errors)
    assert [path.name for path in out.iterdir()] == [".shrug-cube.unfinished"]

    assert "Resuming: 1 of 3 scenes are done" in command(*scenes, "--out", out)[2]
    assert len(network) == 2 * 2
    command(*scenes, "--out", clean)
    resumed, expected = snapshot(out), snapshot(clean)
    del resumed["events.gpkg"], expected["events.gpkg"]  # It holds the time of writing.
    assert resumed == expected
    assert gpd.read_file(out / "events.gpkg").equals(gpd.read_file(clean / "events.gpkg"))


@pytest.mark.parametrize(("name", "limit"), [("out", 50_000), ("out.nc", 300_000)])
def test_a_disk_that_takes_no_more_gives_one_line_and_no_output(scenes, tmp_path, name, limit):
    prelude = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    failed = process(prelude, scenes[0], "--out", tmp_path / name)
    assert failed.returncode == 1
    assert re.fullmatch(rf"shrug-cube: Cannot write \S+/{name}: .* Free some space.*\n", failed.stderr)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "{0}/out"], r"Cannot write .*Not a directory.*Choose a place"),
        (["--out", "{0}"], "several GeoTIFFs, not one"),
        (["--before", "absent.tif"], "no file that exists, and no range"),
        (["--before", "2020"], "which run from 2021-08-01 to 2021-08-01"),
        (["--before", "2021"], "No date to score comes after"),
        (["--max-cloud", "20"], "--max-cloud applies to a search"),
        (["--layers", "masks"], "no layer 'masks'"),
        (["--max-risk", "7"], "max.risk"),
        (["--zones", "absent.gpkg"], r"absent\.gpkg"),
        (["--min-area", "2", "--out", "out.zarr"], "no tables or polygons"),
        (["--device", "tpu"], "no device 'tpu'"),
    ],
)
def test_a_mistake_gives_one_line_before_any_scoring(
    command, network, scenes, tmp_path, monkeypatch, words, message
):
    monkeypatch.chdir(tmp_path)
    status, out, errors = command(scenes[0], "--out", "out", *(word.format(scenes[0]) for word in words))
    assert (status, out, network) == (1, "", [])
    assert re.fullmatch(f"shrug-cube: .*{message}.*\n", errors)
    assert sorted(tmp_path.iterdir()) == scenes


@pytest.mark.filterwarnings("ignore:Skipped B11")
def test_a_search_resumes_after_a_bad_asset_and_records_a_skip(command, network, tmp_path):
    with Server(tmp_path / "served") as server:
        days = (4, 14, 19)
        server.items = [
            stac.sentinel(server.folder, f"day{d}", url=server.url, time=f"2021-09-{d:02}T18:00:00Z")
            for d in days
        ]
        next(server.folder.rglob("day19/swir16.tif")).unlink()
        search = [
            "--catalog",
            server.url,
            "--collection",
            "sentinel-2-c1-l2a",
            "--datetime",
            "2021-09-10/2021-09-30",
        ]
        search += ["--bbox", *server.items[0]["bbox"], "--before", "2021-09-04", "--out", tmp_path / "out"]
        status, _, errors = command(*search)
        assert status == 1 and "band B11 of item day19" in errors
        status, out, _ = command(*search, "--skip-unreadable")
        assert status == 0 and "Skipped as unreadable" in out and "B11 of day19" in out
        network.clear()
        assert command(*search, "--skip-unreadable")[:2] == (0, out) and not network

    whole, skipped = (
        json.loads(path.read_text()) for path in sorted((tmp_path / "out").glob("2021*/*.json"))
    )
    assert [source["id"] for source in whole["properties"]["shrug:source_items"]] == ["day14"]
    assert "shrug:skipped_assets" not in whole["properties"]
    assert [each["band"] for each in skipped["properties"]["shrug:skipped_assets"]] == ["B11"]


def test_the_summary_splits_the_event_and_the_ground(capsys):
    shape = (192, 576)
    made = result(
        box((0, 100), (92, 242), shape),
        decision=[[1, REVIEW, ABSTAIN]],
        cloud=box((182, 192), (0, 100), shape),
        crs=None,
    )
    print_summary(made.assign_attrs(guarantee="No guarantee holds."))
    assert capsys.readouterr().out.splitlines() == [
        "Surface water, including permanent: 15,000 pixels (range 15,000 pixels to 15,000 pixels)",
        "  Of that      10,000 pixels accepted, 5,000 pixels to review",
        "  Ground       110,592 pixels: 35,864 pixels accepted, 36,864 pixels to review, 36,864 pixels withheld, "
        "1,000 pixels unobserved",
        "  Tiles        1 accepted, 1 to review, 1 withheld",
        "  Main reasons uncertain (2 tiles)",
        "No guarantee holds.",
    ]


@pytest.mark.parametrize("hidden", [{"decision": ABSTAIN}, {"cloud": box((0, 192), (0, 192))}])
def test_ground_that_was_not_answered_is_not_reported_as_no_event(capsys, hidden):
    print_summary(result(box((0, 50), (0, 50)), **hidden))
    assert "permanent: unknown, since all of the ground" in capsys.readouterr().out


def test_a_terminal_shows_progress_and_a_log_does_not(command, scenes, tmp_path, monkeypatch):
    words = [scenes[0], "--layers", "mask", "--overwrite", "--out", tmp_path / "out"]
    assert command(*words)[2] == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert re.search(r"Scoring: .*/2 .*Tables and report", command(*words)[2], re.DOTALL)
