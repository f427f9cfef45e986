"""Products and exports load with no flags. The files are simulated, in their providers' layouts."""

import shutil
import tarfile

import numpy as np
import pytest
import rasterio
import xarray as xr
from PIL import Image, TiffImagePlugin

import shrug_cube as sc
from shrug_cube.core.layers import Quality
from tests.bands.builders import SIX, assert_holds, counts, cube, reflectance
from tests.files.builders import enlarge, landsat, safe, write


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Données d'été [2023] (copy) #1 100%"


@pytest.mark.parametrize(("level", "baseline"), [("L2A", "05.10"), ("L2A", "02.14"), ("L1C", "04.00")])
def test_safe(folder, level, baseline):
    root, truth = safe(folder, level, baseline)
    loaded = sc.load(root)
    assert_holds(loaded, list(truth.values()), truth)
    assert loaded.time.values == np.datetime64("2023-08-23T10:05:59")
    assert loaded.attrs["sensor"] == f"sentinel-2-{level.lower()}"
    assert loaded.rio.resolution() == (10, -10)
    if level == "L2A":
        assert (loaded.quality == Quality.CLOUD).sum() == 6 * 36


def test_safe_zipped_or_by_any_of_its_parts(folder):
    root, truth = safe(folder, "L2A")
    zipped = shutil.make_archive(folder / "product", "zip", folder, root.name)
    shutil.move(zipped, folder / "PRODUCT.SAFE.ZIP")
    images = next(root.glob("GRANULE/*/IMG_DATA"))
    for source in (
        folder / "PRODUCT.SAFE.ZIP",
        root / "MTD_MSIL2A.xml",
        images,
        sorted(images.glob("*/*_B*.jp2")),
    ):
        assert_holds(sc.load(source), [truth[band] for band in SIX])


def test_safe_without_its_offsets_is_refused(folder):
    root, _ = safe(folder, "L2A")
    header = root / "MTD_MSIL2A.xml"
    header.write_text(header.read_text().replace("BOA_ADD_OFFSET", "LOST"))
    with pytest.raises(sc.SourceError, match=r"MTD_MSIL2A\.xml.*BOA_ADD_OFFSET"):
        sc.load(root)
    header.unlink()
    with pytest.raises(sc.RadiometryError, match="offset="):
        sc.load(root)


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("satellite", [7, 8])
def test_landsat(folder, satellite, level):
    root, truth = landsat(folder, satellite, level)
    with tarfile.open(folder / "scene.tar", "w") as tar:
        tar.add(root, ".")
    for source in (root, folder / "scene.tar", next(root.glob("*MTL.txt"))):
        loaded = sc.load(source)
        assert list(loaded) == [*SIX, "quality"]
        assert_holds(loaded, truth)
        assert loaded.time.values == np.datetime64("2021-09-14T09:47:11")
        assert (loaded.quality == Quality.CLOUD).sum() == 4 * 50


def test_landsat_without_its_mtl(folder):
    (first, _), (second, truth) = landsat(folder, level=1), landsat(folder, level=2)
    for path in list(folder.glob("*/*MTL.txt")):
        path.unlink()
    assert_holds(sc.load(second), truth)
    with pytest.raises(sc.RadiometryError):
        sc.load(first)


def test_several_products_in_one_folder_stack_in_time(folder):
    (late, late_truth), (early, early_truth) = landsat(folder, 8), landsat(folder, 7, 1, "20200101")
    expected = np.stack([early_truth, late_truth], 1)
    assert_holds(sc.load([late, early]), expected)
    assert_holds(sc.load(folder), expected)
    for path in list(folder.glob("*/*")):
        path.rename(folder / path.name)
    assert_holds(sc.load(folder), expected)


@pytest.mark.parametrize(
    ("product", "names"), [("L30", "B02 B03 B04 B05 B06 B07 B11"), ("S30", "B02 B03 B04 B8A B11 B12 B05")]
)
def test_hls(folder, product, names):
    values = counts(7).astype("int16")
    values[:, 0] = -9999
    for name, band in zip(
        [*names.split(), "Fmask", "VZA"], [*values, np.full((40, 50), 66, "uint8"), values[0]], strict=True
    ):
        write(folder / f"HLS.{product}.T33TUL.2021257T094711.v2.0.{name}.tif", band)
    loaded = sc.load(folder)
    assert_holds(loaded, np.where(values < 0, np.nan, values / 1e4)[:6])
    assert loaded.time.values == np.datetime64("2021-09-14T09:47:11")
    assert (loaded.quality == Quality.CLOUD).all()


@pytest.mark.parametrize(("dtype", "full"), [("float32", 1), ("uint16", 65535), ("uint8", 255)])
def test_copernicus_browser(folder, dtype, full):
    values = (reflectance() * full).astype(dtype)
    prefix = "2023-08-23-00_00_2023-08-23-23_59_Sentinel-2_L2A"
    for name, band in zip(SIX, values, strict=True):
        write(folder / "raw" / f"{prefix}_{name}_(Raw).tiff", np.stack([band, np.ones_like(band)]))
    write(folder / "raw" / f"{prefix}_True_color.tiff", values[:3])
    loaded = sc.load(shutil.make_archive(folder / "Browser_images", "zip", folder / "raw"))
    assert_holds(loaded, values / full)
    assert loaded.time.values == np.datetime64("2023-08-23")


def test_earth_engine_export_in_tiles(folder):
    values = reflectance().astype("float64")
    values[:, 0, 0] = -np.inf
    names = ["B2", "B3", "B4", "B8A", "B11", "B12"]
    write(folder / "fire-0000000000-0000000000.tif", values[:, :, :32], names)
    write(folder / "fire-0000000000-0000000032.tif", values[:, :, 32:], names, west=500_000 + 32 * 30)
    loaded = sc.load(folder)
    assert "time" not in loaded.dims
    assert_holds(loaded, np.where(values < 0, np.nan, values))


def test_qgis_clip_with_an_alpha_band(folder):
    values = counts(7)
    values[6], values[6, :10] = 65535, 0
    path = write(folder / "CLIPPED.TIF", values[[2, 1, 0, 6]], photometric="RGB", alpha="yes")
    loaded = sc.load(path, bands="red,green,blue,-", scale=1e-4, offset=0)
    assert_holds(loaded, np.where(values[6] == 0, np.nan, values[:3] / 1e4), SIX[:3])


@pytest.mark.parametrize("big_tiff", [False, True])
def test_snap_geotiff(tmp_path, big_tiff):
    values = (counts(3) // 25 + 10).astype("uint8")
    entries = "".join(
        f"<Spectral_Band_Info><BAND_NAME>{name}</BAND_NAME><SCALING_FACTOR>0.002</SCALING_FACTOR>"
        f"<SCALING_OFFSET>-0.02</SCALING_OFFSET>"
        f"<VIRTUAL_BAND>{str(name == 'ndvi').lower()}</VIRTUAL_BAND></Spectral_Band_Info>"
        for name in ("B4", "ndvi", "B8A", "B12")
    )
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[65000] = (
        '<?xml version="1.0" encoding="ISO-8859-1"?><Dimap_Document><Production><PRODUCT_SCENE_RASTER_START_TIME>'
        f"23-AUG-2023 10:05:59.024000</PRODUCT_SCENE_RASTER_START_TIME></Production>{entries}</Dimap_Document>"
    )
    Image.fromarray(np.moveaxis(values, 0, -1)).save(
        tmp_path / "subset.tif", tiffinfo=tags, big_tiff=big_tiff
    )
    loaded = sc.load(tmp_path / "subset.tif")
    assert_holds(loaded, values * 0.002 - 0.02, ["B04", "B8A", "B12"])
    assert loaded.time.values == np.datetime64("2023-08-23T10:05:59")


def test_snap_dimap(folder):
    for name, band in zip(["B2", "B3", "B4", "B8A", "B11", "B12"], counts() + 1000, strict=True):
        path = write(folder / "subset.data" / f"{name}.img", band, driver="ENVI")
        with path.with_suffix(".hdr").open("a") as header:
            header.write("data gain values = {1.0E-4}\ndata offset values = {-0.1}\n")
    write(folder / "subset.data/tie_point_grids/ozone.img", counts(1, (9, 9)), driver="ENVI")
    (folder / "subset.dim").touch()
    assert_holds(sc.load(folder / "subset.dim"), reflectance())


def test_snap_netcdf(tmp_path):
    values = counts() * 10
    attrs = {"_Unsigned": "true", "scale_factor": 1e-5}
    stored = cube(values.astype("int16")).drop_vars(["x", "y"])
    for band in SIX:
        stored[band].attrs = attrs
    grid = {"wkt": rasterio.CRS.from_epsg(32633).to_wkt(), "i2m": "10.0,0.0,0.0,-10.0,500000.0,4400000.0"}
    stored.assign(crs=xr.DataArray(0, attrs=grid)).to_netcdf(tmp_path / "subset.nc", format="NETCDF3_64BIT")
    loaded = sc.load(tmp_path / "subset.nc")
    assert_holds(loaded, reflectance())
    assert (loaded.rio.crs, loaded.rio.bounds()) == ("EPSG:32633", (500_000, 4_399_600, 500_500, 4_400_000))


def test_a_plain_folder_of_bands_at_two_resolutions(folder):
    fine, coarse = reflectance(3), reflectance(3, (20, 25), seed=1)
    for name, band in zip(SIX, [*fine, *coarse], strict=True):
        write(folder / f"{name.lower()}.TIFF", band, size=500 / band.shape[1])
    write(folder / "dem.tif", counts(1))
    (folder / "._B02.tif").write_bytes(b"resource fork")
    assert_holds(sc.load(folder, chunks=15), [*fine, *enlarge(coarse, 2)])
    assert_holds(sc.load(folder, bands=SIX[::-1]), [*fine, *enlarge(coarse, 2)])
