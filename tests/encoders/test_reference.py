"""References streamed from simulated files in the layouts of SSL4EO-S12, and from other imagery."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from zarr.storage import ZipStore

from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS
from shrug_cube.errors import BandError, InputError, RadiometryError, SourceError
from shrug_cube.sources.labelled.scenes import Reading
from shrug_cube.training.heads.table import build_head
from shrug_cube.training.network import Network
from shrug_cube.training.unlabelled import find_pieces, sample_windows, stream_features
from tests.encoders.builders import small_encoder

pytestmark = pytest.mark.filterwarnings("ignore")

COUNTS = dict(zip(SCHEMA, range(500, 1800, 100), strict=True))
EXPECTED = np.array([COUNTS[band] for band in SHARED_BANDS]) / 10_000
SIDES = (
    dict.fromkeys(SCHEMA, 132)
    | dict.fromkeys(("B02", "B03", "B04", "B08"), 264)
    | dict.fromkeys(("B01", "B09", "B10"), 44)
)


def write(path, values, names=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = values.shape
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.024 / width, 0, 10, 0, -0.024 / height, 45)}
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=values.dtype, **grid) as file:
        file.write(values)
        file.descriptions = names or file.descriptions


def write_v1(root, places, level="s2c", dtype="uint16", extra=0):
    """Each place is one count brighter than the last, and its first season is under cloud."""
    for place in range(places):
        for season in range(2):
            for band in (band for band in SCHEMA if level == "s2c" or band != "B10"):
                value = COUNTS[band] + place + extra if season else 7000
                path = (
                    root
                    / level
                    / f"{place * 3:07}"
                    / f"2021010{season}T1_T32"
                    / f"{band.replace('B0', 'B')}.tif"
                )
                write(path, np.full((1, SIDES[band], SIDES[band]), value).astype(dtype))


def write_shard(path, classes):
    """A place for each of the mask's ``classes``, and as many counts brighter as its number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    classes = np.array(classes, np.uint8)[:, None, None, None]
    counts = np.array(list(COUNTS.values()))[:, None, None] + classes[..., None] + 1000
    shard = xr.Dataset(
        {
            "bands": (
                ("sample", "time", "band", "y", "x"),
                np.tile(counts.astype(np.int16), (1, 2, 1, 264, 264)),
            ),
            "cloud_mask": (("sample", "time", "y", "x"), np.tile(classes, (1, 2, 264, 264))),
        },
        {"band": list(SCHEMA), "time": [0, 1]},
    )
    with ZipStore(path, mode="w") as store:
        shard.to_zarr(store, zarr_format=2, consolidated=False)


def drawn(source, count=100, bands=SHARED_BANDS, unit=None, **reading):
    pieces = find_pieces(source, Reading(**reading), unit is not None)
    windows = sample_windows(pieces, bands, count, unit, np.random.default_rng(0))
    return np.array([window.features()[0][: len(bands)] for window in windows])


def brighter(means):
    """By how many counts each window exceeds the plain one, the same in every band."""
    surplus = (means - EXPECTED) * 10_000
    assert np.ptp(surplus, axis=1).max() < 0.1
    return sorted(surplus[:, 0].round().astype(int).tolist())


def test_v1_gives_a_clear_season_of_each_place_from_l1c(tmp_path):
    write_v1(tmp_path, 3)
    write_v1(tmp_path, 1, "s2a", extra=50)
    assert brighter(drawn(tmp_path, 3, scale=1, offset=5)) == [0, 1, 2]
    assert len(drawn(tmp_path / "s2c", 2)) == 2
    assert brighter(drawn(tmp_path / "s2a")) == [50]
    with pytest.raises(BandError, match="lacks B10"):
        drawn(tmp_path / "s2a", bands=SCHEMA)
    with pytest.raises(InputError, match="cannot be compared"):
        drawn(tmp_path, unit=255)


def test_the_8_bit_edition_is_refused(tmp_path):
    write_v1(tmp_path, 1, dtype="uint8")
    with pytest.raises(RadiometryError, match="8-bit"):
        drawn(tmp_path)


def test_v11_loses_its_offset_and_all_but_land_and_water(tmp_path):
    path = tmp_path / "train/S2L1C/ssl4eos12_train_seasonal_data_000001.zarr.zip"
    write_shard(path, range(7))
    assert brighter(drawn(tmp_path)) == brighter(drawn(path)) == [0, 0, 1, 1]

    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(SourceError, match=path.name):
        drawn(tmp_path)


def test_other_files_are_read_as_the_user_says(tmp_path):
    for place in range(2):
        counts = np.array([COUNTS[band] + place + 1000 for band in SHARED_BANDS], np.uint16)
        write(
            tmp_path / f"scene-{'ab'[place]}.tif", np.tile(counts[:, None, None], (1, 200, 384)), SHARED_BANDS
        )
    assert brighter(drawn(tmp_path, scale=1e-4, offset=-0.1)) == [0, 0, 1, 1]
    np.testing.assert_allclose(
        drawn(tmp_path / "scene-a.tif", unit=20_000)[0], (EXPECTED + 0.1) / 2, rtol=1e-4
    )
    with pytest.raises(RadiometryError, match=r"scene-a\.tif"):
        drawn(tmp_path)
    with pytest.raises(SourceError, match="no reference imagery"):
        drawn(tmp_path / "absent")


def test_a_cubes_features_leave_out_its_cloudy_dates():
    rng = np.random.default_rng(0)
    layers = {
        band: rng.normal(mean, 0.01, (2, 384, 3072)).astype(np.float32)
        for band, mean in zip(SHARED_BANDS[:3], EXPECTED, strict=False)
    }
    layers["SCL"] = np.tile(np.uint8([4, 9])[:, None, None], (1, 384, 3072))
    cube = xr.Dataset(
        {name: (("time", "y", "x"), values) for name, values in layers.items()},
        {"time": np.array(["2021-01-01", "2021-02-01"], "datetime64[ns]")},
    )
    bands = SHARED_BANDS[:3]
    network = Network(
        small_encoder(bands).module, build_head({"kind": "light", "bands": 3, "width": 32, "grid": 14})
    )

    def features(cube):
        return stream_features(network, find_pieces(cube, Reading(), False), bands, 1000, None, 0, False)

    found = features(cube)
    assert found.embedding.shape == (32, 32)
    np.testing.assert_allclose(
        found.statistics, np.tile([*EXPECTED[:3], 0.01, 0.01, 0.01], (32, 1)), atol=5e-4
    )
    with pytest.raises(InputError, match="0 tiles of clear ground"):
        features(cube.isel(time=1))
