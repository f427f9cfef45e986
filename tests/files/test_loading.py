import os
import pickle
import shutil
import subprocess
import sys

import dask
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import rioxarray
import shapely
import xarray as xr
from dask.base import tokenize
from rasterio.warp import Resampling

import shrug_cube as sc
from shrug_cube.core.layers import Quality
from shrug_cube.sources.files.filenames import date_in
from shrug_cube.sources.files.rasters import Reader
from tests.bands.builders import SIX, assert_holds, counts, cube, reflectance, refuse_to_compute
from tests.files.builders import NORTH, WEST, write

TO_LONLAT = pyproj.Transformer.from_crs(32633, 4326, always_xy=True)


def box(top, bottom, left, right):
    """Degrees just inside these rows and columns of a scene from ``write``."""
    return TO_LONLAT.transform_bounds(
        WEST + 30 * left + 5, NORTH - 30 * bottom + 5, WEST + 30 * right - 5, NORTH - 30 * top - 5
    )


@pytest.fixture(params=["scene.tif", "scene.NC", "scene.zarr"])
def scene(request, tmp_path):
    """Counts with a declared scale, in each format."""
    path = write(tmp_path / "scene.tif", counts(), SIX, scale=1e-4)
    if request.param != path.name:
        stored = (
            rioxarray.open_rasterio(path)
            .assign_coords(band=list(SIX))
            .to_dataset("band")
            .drop_attrs(deep=False)
        )
        for band in SIX:
            stored[band].attrs = {"scale_factor": 1e-4}
        path = tmp_path / request.param
        stored.to_netcdf(path) if path.suffix == ".NC" else stored.to_zarr(path, consolidated=False)
    return path


def test_loading_is_lazy_and_right(scene):
    with dask.config.set(scheduler=refuse_to_compute):
        loaded = sc.load(scene, chunks=16)
    assert loaded.B02.chunks == ((16, 16, 8), (16, 16, 16, 2))
    assert_holds(pickle.loads(pickle.dumps(loaded)), reflectance())
    assert (loaded.rio.crs, loaded.rio.bounds()) == ("EPSG:32633", (WEST, NORTH - 1200, WEST + 1500, NORTH))


def test_bbox_crops_without_resampling(scene):
    loaded = sc.load(scene, bbox=box(10, 30, 5, 80))
    assert_holds(loaded, reflectance()[:, 10:30, 5:])
    assert loaded.rio.transform().c == WEST + 150
    with pytest.raises(sc.InputError, match="lies outside"):
        sc.load(scene, bbox=(0, 0, 1, 1))


def test_aoi_masks_what_lies_outside(scene):
    west, south, east, north = box(10, 30, 10, 30)
    loaded = sc.load(scene, aoi=shapely.Polygon([(west, south), (east, south), (west, north)])).compute()
    outside = loaded.quality.values == Quality.OUTSIDE_AREA
    assert outside[0, -1] and not outside[-1, 0] and 0.4 < outside.mean() < 0.6
    assert_holds(loaded, np.where(outside, np.nan, reflectance()[:, 10:30, 10:30]))


def test_coarser_pixels_average_what_was_seen_and_keep_classes(tmp_path):
    values = counts(7)
    values[:6, 0, 0] = 0
    values[6] = np.where(values[6] > 2500, 4, 11)
    path = write(tmp_path / "scene.tif", values, [*SIX, "SCL"], scale=1e-4)
    loaded = sc.load(path, resolution=60, chunks=8)
    seen = np.where(values[:6] == 0, np.nan, values[:6] / 1e4)
    assert_holds(loaded, np.nanmean(seen.reshape(6, 20, 2, 25, 2), axis=(2, 4)))
    assert set(np.unique(loaded.quality)) == {Quality.CLEAR, Quality.SNOW}


def test_another_crs_agrees_with_gdal(scene):
    loaded = sc.load(scene, crs="EPSG:32634", date="2021-09-14").squeeze()
    source = sc.load(scene).B11.compute().rio.write_nodata(np.nan)
    expected = source.rio.reproject_match(loaded.B11, resampling=Resampling.nearest)
    assert loaded.rio.crs == "EPSG:32634"
    assert loaded.B11.count() > 1900
    np.testing.assert_array_equal(loaded.B11, expected)


def test_a_resolution_in_metres_takes_a_file_in_degrees_to_utm(tmp_path):
    path = write(tmp_path / "scene.tif", reflectance(), SIX, size=1e-4, west=15, north=40, crs="EPSG:4326")
    loaded = sc.load(path, resolution=30)
    assert (loaded.rio.crs, loaded.rio.resolution()) == ("EPSG:32633", (30, -30))
    assert float(loaded.B04.mean()) == pytest.approx(reflectance()[2].mean(), abs=0.01)


def test_south_up_keeps_its_order_and_is_chunked_from_the_north(tmp_path):
    source = cube(reflectance()).rio.write_crs(32633).isel(y=slice(None, None, -1))
    source.to_netcdf(tmp_path / "scene.nc")
    loaded = sc.load(tmp_path / "scene.nc", chunks={"y": 16})
    assert loaded.chunks["y"] == (8, 16, 16)
    assert_holds(loaded, reflectance()[:, ::-1])
    assert_holds(sc.load(tmp_path / "scene.nc", resolution=30), reflectance())


def test_a_matched_cube_survives_a_geotiff(tmp_path):
    values = counts(7)
    values[6] = 9
    matched = sc.load(write(tmp_path / "scene.tif", values, [*SIX, "SCL"], scale=1e-4))
    matched.astype("float32").rio.to_raster(tmp_path / "again.tif")
    xr.testing.assert_equal(sc.load(tmp_path / "again.tif"), matched)


class TestSeveralSources:
    def test_dates_stack_in_order_on_the_union_of_their_grids(self, tmp_path):
        late = write(tmp_path / "a_2021-09-20.tif", reflectance(seed=1), SIX, west=WEST + 300)
        early = write(tmp_path / "b_20210901.tif", counts(), SIX, scale=1e-4)
        expected = np.full((6, 2, 40, 60), np.nan)
        expected[:, 0, :, :50], expected[:, 1, :, 10:] = reflectance(), reflectance(seed=1)
        for source in ([late, early], tmp_path, tmp_path / "*.tif"):
            loaded = sc.load(source)
            assert list(loaded.indexes["time"]) == [pd.Timestamp("2021-09-01"), pd.Timestamp("2021-09-20")]
            assert_holds(loaded.shrug.match(), expected)

    def test_one_day_is_a_mosaic(self, tmp_path):
        values = reflectance()
        write(tmp_path / "east_20210901T100010.tif", values[:, :, 20:], SIX, west=WEST + 600)
        write(tmp_path / "west_20210901T100000.tif", values[:, :, :30], SIX)
        assert_holds(sc.load(tmp_path), values)

    def test_no_scene_hides_another(self, tmp_path):
        paths = [
            write(tmp_path / f"{name}.tif", reflectance(seed=i), SIX)
            for i, name in enumerate(["post", "pre"])
        ]
        with pytest.raises(sc.InputError, match="no date"):
            sc.load(paths)
        with pytest.raises(sc.InputError, match="same date"):
            sc.load(paths, date="2021-09-01")
        loaded = sc.load(paths, date=["2021-09-20", "2021-09-01"])
        assert_holds(loaded, np.stack([reflectance(seed=1), reflectance()], 1))

    def test_stores_with_time_and_differing_bands(self, tmp_path):
        first = cube(reflectance()).expand_dims(time=pd.date_range("2021-01-01", periods=2))
        second = cube(reflectance(seed=1)).rename(B8A="B08").assign_coords(time=pd.Timestamp("2020-01-01"))
        first.to_netcdf(tmp_path / "a.nc")
        second.assign(SCL=xr.full_like(second.B02, 9)).to_netcdf(tmp_path / "b.nc")
        loaded = sc.load(tmp_path)
        assert_holds(loaded, np.stack([reflectance(seed=1), reflectance(), reflectance()], 1))
        assert loaded.quality.mean(["y", "x"]).values.tolist() == [1, 0, 0]
        assert "B08" in loaded.attrs["band_substitutions"]


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("LC08_L2SP_190031_20210914_20221001_02_T1.tif", "2021-09-14"),
        ("HLSS30.020_B02_doy2021257_aid0001.tif", "2021-09-14"),
        ("fire 2021_09_14.tif", "2021-09-14"),
        ("Spain_7370579_S2Hand.tif", None),
        ("chip_20219999.tif", None),
        ("export-0000020480-0000020480.tif", None),
    ],
)
def test_dates_in_names(name, date):
    assert date_in(name) == (date and pd.Timestamp(date))


def test_interleaved_bands_are_decoded_once_and_others_only_if_used(tmp_path, monkeypatch):
    reads, read = [], Reader._read
    monkeypatch.setattr(
        Reader, "_read", lambda self, indexes, *where: reads.append(indexes) or read(self, indexes, *where)
    )
    names = [*SIX, "B05", "ndvi"]
    sc.load(write(tmp_path / "pixel.tif", reflectance(8), names, interleave="pixel")).compute()
    assert [sorted(indexes) for indexes in reads] == [[1, 2, 3, 4, 5, 6, 7]]
    reads.clear()
    sc.load(write(tmp_path / "band.tif", reflectance(8), names, interleave="band"))[list(SIX)].compute()
    assert sorted(reads) == [[1], [2], [3], [4], [5], [6]]


def test_compressed_rows_are_decoded_once(tmp_path, monkeypatch):
    reads, read = [], Reader._read
    monkeypatch.setattr(Reader, "_read", lambda *arguments: reads.append(1) or read(*arguments))
    values = reflectance(shape=(4, 2400))
    loaded = sc.load(write(tmp_path / "wide.tif", values, SIX, compress="lzw"))
    assert_holds(loaded, values)
    assert (loaded.chunks["x"], len(reads)) == ((1152, 1152, 96), 1)


def test_names_repeat_across_processes_until_a_file_changes(tmp_path):
    paths = [write(tmp_path / "a_20210901.tif", reflectance(), SIX), tmp_path / "b_20210902.zarr"]
    sc.load(paths[0]).squeeze(drop=True).to_zarr(paths[1], consolidated=False)
    call = f"sc.load({list(map(str, paths))}, resolution=60, bbox={box(0, 30, 0, 30)})"
    script = f"import dask.base, shrug_cube as sc; print(dask.base.tokenize({call}))"
    tokens = [tokenize(eval(call))]
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == tokens[0]
    for changed in (paths[0], paths[1] / "B04/c/0/0"):
        os.utime(changed, (1, 1))
        tokens.append(tokenize(eval(call)))
    assert len(set(tokens)) == 3


def test_on_a_cluster(tmp_path):
    from distributed import Client

    first = write(tmp_path / "a_20210901.tif", counts(), SIX, scale=1e-4)
    sc.load(first, date="2021-09-02").to_netcdf(tmp_path / "b.nc")
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1"):
        assert_holds(
            sc.load([first, tmp_path / "b.nc"], chunks=25).compute(), np.stack([reflectance()] * 2, 1)
        )


class TestFaults:
    @staticmethod
    def cut(path, share):
        os.truncate(path, int(path.stat().st_size * share))

    @staticmethod
    def refusal(source, name):
        with pytest.raises(sc.SourceError, match="cut short") as caught:
            sc.load(source, scale=1e-4, offset=0).compute()
        assert name in str(caught.value) and "\n" not in str(caught.value)

    @pytest.mark.parametrize("share", [0, 0.001, 0.6, 0.97])
    @pytest.mark.parametrize(
        ("name", "profile"),
        [
            ("B04.tif", {}),
            ("B04.tif", {"tiled": True, "compress": "deflate"}),
            ("B04.jp2", {"blockxsize": 128, "blockysize": 128}),
            ("B04.img", {"driver": "ENVI"}),
        ],
    )
    def test_truncated_raster(self, tmp_path, name, profile, share, capfd):
        path = write(tmp_path / name, counts(1, (300, 300)), **profile)
        self.cut(path, share)
        self.refusal(path, name)
        assert capfd.readouterr().err == ""

    @pytest.mark.parametrize("layout", ["NETCDF4", "NETCDF3_64BIT"])
    def test_truncated_netcdf(self, tmp_path, layout):
        cube(counts().astype("int16")).to_netcdf(tmp_path / "cube.nc", format=layout)
        self.cut(tmp_path / "cube.nc", 0.7)
        self.refusal(tmp_path / "cube.nc", "cube.nc")

    def test_truncated_zarr_chunk(self, tmp_path):
        cube(counts()).to_zarr(tmp_path / "cube.zarr", consolidated=False)
        self.cut(tmp_path / "cube.zarr/B04/c/0/0", 0.5)
        self.refusal(tmp_path / "cube.zarr", "cube.zarr")

    @pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
    def test_truncated_archive(self, tmp_path, kind):
        write(tmp_path / "bands/B04.tif", counts(1, (300, 300)))
        shutil.make_archive(tmp_path / "product", kind, tmp_path / "bands")
        self.cut(archive := next(tmp_path.glob("product.*")), 0.5)
        self.refusal(archive, archive.name)

    def test_skipping_what_cannot_be_read(self, tmp_path):
        for day in "123":
            for name, band in zip(SIX, counts(shape=(100, 100)), strict=True):
                write(tmp_path / f"2021090{day}_{name}.tif", band)
        self.cut(tmp_path / "20210902_B04.tif", 0)
        self.cut(tmp_path / "20210903_B11.tif", 0.5)
        with pytest.warns(UserWarning, match="20210902_B04"):
            loaded = sc.load(tmp_path, scale=1e-4, offset=0, skip_unreadable=True)
        expected = np.stack([reflectance(shape=(100, 100))] * 3, 1)
        expected[2, 1] = expected[4, 2] = np.nan
        with pytest.warns(UserWarning, match="20210903_B11"):
            assert_holds(loaded, expected)

    def test_nothing_to_load(self, tmp_path):
        with pytest.raises(sc.SourceError, match="no file or folder"):
            sc.load(tmp_path / "absent.tif")
        with pytest.raises(sc.SourceError, match="no imagery"):
            sc.load(tmp_path)
        with pytest.raises(sc.SourceError, match=r"^scene\.tif is not a local file") as caught:
            sc.load("https://127.0.0.1/scene.tif?sig=secret")
        assert "secret" not in str(caught.value)

    def test_bands_of_different_places(self, tmp_path):
        write(tmp_path / "B04.tif", reflectance(1))
        write(tmp_path / "B8A.tif", reflectance(1), west=0)
        with pytest.raises(sc.InputError, match="not on one grid"):
            sc.load(tmp_path)

    def test_a_band_that_covers_less_ground(self, tmp_path):
        write(tmp_path / "B04.tif", counts(1))
        write(tmp_path / "B8A.tif", counts(1)[:, 10:], north=NORTH - 300)
        loaded = sc.load(tmp_path, scale=1e-4, offset=0)
        np.testing.assert_array_equal(loaded.B8A, loaded.B04.where(loaded.y < NORTH - 300))

    def test_a_grid_past_the_limit(self, tmp_path):
        with pytest.raises(sc.LimitError, match="coarser"):
            sc.load(write(tmp_path / "scene.tif", reflectance(), SIX), resolution=0.001)


@pytest.mark.parametrize(
    ("name", "arguments", "nir", "index"),
    [
        ("burn/cold-springs-colorado-2016/post.tif", {"sensor": "landsat-8", "scale": 1e-4}, "B8A", 5),
        ("burn/madeira-calheta-2016/post.tif", {"sensor": "landsat-8", "scale": 1e-4}, "B8A", 5),
        ("burn/biobio-chile-1987/post.tif", {"sensor": "landsat-5", "scale": 1e-4}, "B8A", 4),
        ("burn/bc-g10111-2006/post.tif", {}, "B08", 4),
        ("burn/bc-c50929-2026/post.tif", {"scale": 1e-4, "offset": -0.1}, "B09", 3),
        ("burn/shan-myanmar-2021/post.tif", {"scale": 1e-4, "offset": -0.1}, "B8A", 8),
        ("reference/cloud-slovenia.tif", {}, "B8A", 9),
        ("reference/ocean-iceland.tif", {"scale": 1e-4, "offset": -0.1}, "B8A", 9),
        (
            "reference/cloud-florida-landsat8.tif",
            {"sensor": "landsat-8", "scale": 2.2e-5, "offset": -0.11},
            "B8A",
            5,
        ),
        ("reference/city-olinda-landsat7.tif", {"sensor": "landsat-7", "scale": 1 / 255}, "B8A", 4),
        ("sen1floods11/S2Hand/Bolivia_23014_S2Hand.tif", {"scale": 1e-4, "offset": 0}, "B8A", 9),
        (
            "water/images/86.tif",
            {"bands": "B1,B2,B3,B4,B5,B6,B7,Fmask,-,-,-,-", "sensor": "hls-l30"},
            "B8A",
            5,
        ),
    ],
)
def test_real_files(data, name, arguments, nir, index):
    with rasterio.open(data / name) as raster:
        stored = raster.read(index).astype(float)
    scale = arguments.get("scale", 1e-4 if name.startswith("water") else 1)
    found = sc.load(data / name, **arguments)[nir].values
    seen = ~np.isnan(found)
    assert seen[np.isfinite(stored) & (stored != 0)].all()
    np.testing.assert_allclose(found[seen], stored[seen] * scale + arguments.get("offset", 0), atol=1e-6)
