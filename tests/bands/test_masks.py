import numpy as np
import pytest
import rasterio

from shrug_cube.bands.masks import decode_quality
from shrug_cube.bands.matching import match
from shrug_cube.core.layers import Quality
from tests.bands.builders import SIX, assert_holds, cube, reflectance

CLEAR, CLOUD, SHADOW, SNOW, NO_DATA = range(5)
COLLECTION_2 = {
    1: NO_DATA,
    21824: CLEAR,
    21952: CLEAR,
    21762: CLOUD,
    22280: CLOUD,
    54596: CLOUD,
    23888: SHADOW,
    30048: SNOW,
    5440: CLEAR,
    5896: CLOUD,
    7440: SHADOW,
}
CODES = {
    "SCL": dict(
        enumerate([NO_DATA, NO_DATA, SHADOW, SHADOW, CLEAR, CLEAR, CLEAR, CLEAR, CLOUD, CLOUD, CLOUD, SNOW])
    ),
    "QA_PIXEL": COLLECTION_2,
    "PIXEL_QA": COLLECTION_2
    | {322: CLEAR, 324: CLEAR, 66: CLEAR, 328: SHADOW, 336: SNOW, 352: CLOUD, 480: CLOUD, 834: CLOUD},
    "BQA": COLLECTION_2 | {2720: CLEAR, 672: CLEAR, 2800: CLOUD, 2976: SHADOW, 3744: SNOW, 6816: CLOUD},
    "HLS_FMASK": {0: CLEAR, 64: CLEAR, 96: CLEAR, 68: CLEAR, 66: CLOUD, 72: SHADOW, 80: SNOW, 255: NO_DATA},
    "DEA_FMASK": dict(enumerate([NO_DATA, CLEAR, CLOUD, SHADOW, SNOW, CLEAR])),
    "QA60": {0: CLEAR, 1024: CLOUD, 2048: CLOUD},
}


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32"])
@pytest.mark.parametrize("scheme", CODES)
def test_published_codes(scheme, dtype):
    decoded = decode_quality(np.array(list(CODES[scheme]), dtype), scheme)
    assert decoded.dtype == "uint8"
    assert decoded.tolist() == list(CODES[scheme].values())


def test_gaps_in_a_mask_are_no_data():
    assert (decode_quality(np.array([np.nan, np.inf, -9999]), "HLS_FMASK") == Quality.NO_DATA).all()


@pytest.mark.parametrize("as_stack", [False, True])
@pytest.mark.parametrize(
    ("name", "scheme"),
    [
        ("scl", "SCL"),
        ("SCL_20m", "SCL"),
        ("qa_pixel", "QA_PIXEL"),
        ("pixel_qa", "PIXEL_QA"),
        ("Fmask", "HLS_FMASK"),
        ("oa_fmask", "DEA_FMASK"),
    ],
)
def test_a_mask_becomes_quality_and_erases_no_reflectance(name, scheme, as_stack):
    values = reflectance(shape=(1, len(CODES[scheme])))
    source = cube(values).assign({name: (("y", "x"), np.array([list(CODES[scheme])], "uint16"))})
    matched = match(source.to_dataarray("band").chunk() if as_stack else source)
    assert matched.quality.values[0].tolist() == list(CODES[scheme].values())
    assert_holds(matched, values)


def test_dea_fmask_is_told_from_hls_by_its_bands():
    source = cube(reflectance(shape=(1, 2))).assign(fmask=(("y", "x"), [[0, 3]]))
    assert match(source).quality.values.tolist() == [[CLEAR, CLOUD]]
    for band in SIX:
        source[band].attrs["nodata"] = -999
    assert match(source).quality.values.tolist() == [[NO_DATA, SHADOW]]


def test_a_real_collection_1_mask(data):
    with rasterio.open(data / "burn/cold-springs-colorado-2016/pre_qa.tif") as raster:
        decoded = decode_quality(raster.read(1), "PIXEL_QA")
    with rasterio.open(data / "burn/cold-springs-colorado-2016/pre.tif") as raster:
        blue, nir = raster.read(2), raster.read(5)
    assert blue[decoded == CLOUD].mean() > 3 * blue[decoded == CLEAR].mean()
    assert nir[decoded == SHADOW].mean() < 0.7 * nir[decoded == CLEAR].mean()
