import json
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

import shrug_cube as sc
from tests.events.builders import nothing_computes
from tests.outputs.builders import full

FORMATS = ["out", "out.zarr", "out.nc"]


def few(shape=(30, 210), dates=1, **grid):
    return full(shape, dates, **grid)[["mask", "decision", "probability"]]


RESULTS = {
    "dates": lambda: full((30, 210)),
    "undated, no crs": lambda: few(dates=0, crs=None),
    "south-up, east-first": lambda: few().isel(y=slice(None, None, -1), x=slice(None, None, -1)),
    "lon/lat": lambda: few(crs="EPSG:4326", pixel=0.00027, west=-105.3, north=40.1),
    "change": lambda: few().shrug.compare(few(dates=0, seed=5)),
    "composite": lambda: few(dates=2).shrug.composite(),
    "own layers": lambda: few().assign(sure=lambda r: r["mask"] == 1, twice=lambda r: r["mask"] * 2.0),
    "one date picked": lambda: few().isel(time=0),
    "one day twice": lambda: few(dates=2).assign_coords(time=pd.to_datetime(["2021-08-01 10:00:01.5"] * 2)),
    "numbered times": lambda: few(dates=2).assign_coords(time=[3, 1]),
    "no coordinates": lambda: few(dates=0, crs=None).drop_vars(["x", "y"]),
    "sliced across chunks": lambda: few((30, 1400)).isel(y=slice(5, None), x=slice(101, None)),
    "one pixel": lambda: few().isel(y=[3], x=[4]),
    "transposed": lambda: few().transpose("x", "time", "y"),
    "mask alone": lambda: few(dates=2)[["mask"]],
    "picture alone": lambda: full((30, 210))[["image_r"]],
}
EVERY_FORMAT = list(RESULTS)[:7]


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in RESULTS for name in FORMATS[: 3 if kind in EVERY_FORMAT else 1]],
)
def test_a_result_reopens_as_it_was_and_lazily(tmp_path, kind, name):
    result = RESULTS[kind]()
    path = result.shrug.save(tmp_path / name)
    with nothing_computes():
        reopened = sc.open_result(path)
    assert all(layer.chunks for layer in reopened.values())
    xr.testing.assert_identical(reopened.compute(), result.compute())
    assert dict(reopened.dtypes) == dict(result.dtypes)
    assert reopened.rio.crs == result.rio.crs
    assert [each.name for each in tmp_path.iterdir()] == [name]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return full().shrug.save(tmp_path_factory.mktemp("saved") / "out")


def test_a_folder_can_move_and_opens_by_its_catalogue(saved, tmp_path):
    moved = shutil.copytree(saved, tmp_path / "incendie d'été [2021]")
    xr.testing.assert_identical(sc.open_result(str(moved / "catalog.json")).compute(), full())
    assert not any(str(saved).encode() in path.read_bytes() for path in moved.rglob("*.json"))


def test_the_composite_of_several_dates_is_saved_as_a_result(saved):
    xr.testing.assert_identical(
        sc.open_result(saved / "composite").compute(), full().shrug.composite().compute()
    )


def test_a_result_can_replace_the_files_that_it_is_read_from(saved, tmp_path):
    path = shutil.copytree(saved, tmp_path / "out")
    earlier = sc.open_result(path)[["mask"]].isel(time=[1])
    earlier.shrug.save(path, overwrite=True)
    xr.testing.assert_identical(sc.open_result(path).compute(), full()[["mask"]].isel(time=[1]))
    with pytest.raises(sc.OutputError, match="replaced since it was opened"):
        earlier.compute()


@pytest.mark.parametrize(("name", "layer"), [("out.zarr", 'ZARR:"{}":/risk'), ("out.nc", 'NETCDF:"{}":risk')])
def test_gdal_places_a_store(tmp_path, name, layer):
    result = full(dates=0)[["risk"]]
    with rasterio.open(layer.format(result.shrug.save(tmp_path / name))) as file:
        assert (file.crs, file.transform) == (result.rio.crs, result.rio.transform())
        np.testing.assert_array_equal(file.read(1), result["risk"])


def test_a_newer_folder_is_refused(saved, tmp_path):
    path = shutil.copytree(saved, tmp_path / "out")
    (path / "dataset.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(sc.OutputError, match=r"version 2.*newer.*Upgrade"):
        sc.open_result(path)


def test_a_newer_store_is_refused(tmp_path):
    full().assign_attrs(shrug_format_version=2).to_netcdf(tmp_path / "out.nc")
    with pytest.raises(sc.OutputError, match=r"version 2.*newer.*Upgrade"):
        sc.open_result(tmp_path / "out.nc")


@pytest.mark.parametrize(
    ("file", "keep", "message"),
    [
        ("2021-08-06/entropy.tif", None, r"entropy\.tif is missing"),
        ("2021-08-06/entropy.tif", 5000, r"entropy\.tif: it is damaged"),
        ("dataset.json", 100, r"dataset\.json is missing or damaged"),
        ("catalog.json", None, r"holds no catalog\.json"),
    ],
)
def test_damage_is_named(saved, tmp_path, file, keep, message):
    path = shutil.copytree(saved, tmp_path / "out")
    if keep is None:
        (path / file).unlink()
    else:
        (path / file).write_bytes((path / file).read_bytes()[:keep])
    with pytest.raises(sc.OutputError, match=message):
        sc.open_result(path).compute()


@pytest.mark.parametrize("name", ["absent", "text.nc", "text.zarr", "text.tif", "text.txt"])
def test_what_is_no_result_is_named(tmp_path, name):
    if name != "absent":
        (tmp_path / name).write_text("hello")
    with pytest.raises(sc.OutputError, match=name):
        sc.open_result(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "path", "message"),
    [
        (lambda r: r.assign(total=r["risk"].mean()), "out", "total cannot be saved"),
        (lambda r: r.rename(risk="../risk"), "out", "cannot name a file"),
        (lambda r: r.isel(x=[0, 1, 50]), "out", "unevenly spaced"),
        (lambda r: r.isel(x=slice(0, 0)), "out", "no pixels"),
        (lambda r: r["mask"], "out", "needs a whole result"),
        (lambda r: r, "out.tif", "Name a folder"),
        (lambda r: r, "s3://bucket/out", "not a URL"),
    ],
)
def test_what_cannot_be_saved_is_refused_before_any_work(tmp_path, monkeypatch, change, path, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sc.InputError, match=message):
        change(full((9, 60))).shrug.save(path)
    assert not list(tmp_path.iterdir())
