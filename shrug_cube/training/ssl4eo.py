"""Read the SSL4EO-S12 data set, v1 or v1.1, as windows of reflectance."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import rasterio
import xarray as xr
from numpy.random import Generator
from numpy.typing import NDArray
from rasterio.enums import Resampling
from zarr.storage import ZipStore

from shrug_cube.bands.schema import SCHEMA
from shrug_cube.core.layers import Quality
from shrug_cube.core.tiling import WINDOW
from shrug_cube.errors import BandError, RadiometryError
from shrug_cube.sources.files.listing import reading

_SIDE = 264
_MIDDLE = np.s_[
    ..., (_SIDE - WINDOW) // 2 : (_SIDE + WINDOW) // 2, (_SIDE - WINDOW) // 2 : (_SIDE + WINDOW) // 2
]
_SHARDS = "ssl4eos12_*.zarr.zip"
# The classes of v1.1's cloud_mask: land, water, snow, thin cloud, thick cloud, shadow, no data.
_QUALITY = np.array(
    [
        Quality.CLEAR,
        Quality.CLEAR,
        Quality.SNOW,
        Quality.CLOUD,
        Quality.CLOUD,
        Quality.SHADOW,
        Quality.NO_DATA,
    ],
    np.uint8,
)


def _reflectance(counts: NDArray, offset: int) -> NDArray:
    return np.where((counts == 0).all(0), np.nan, (counts.astype(np.float32) - offset) / 10_000)


def _check_bands(path: Path, bands: Sequence[str], present: Sequence[str]) -> None:
    if missing := [band for band in bands if band not in present]:
        raise BandError(
            f"{path} lacks {', '.join(missing)}. Give the L1C part of SSL4EO-S12 as the reference."
        )


@dataclass(frozen=True)
class Location:
    """One place of v1: a folder of band files for each season."""

    path: Path
    least = 1

    def windows(self, bands: Sequence[str], rng: Generator) -> Iterator[tuple[NDArray, NDArray | None]]:
        seasons = sorted(path for path in self.path.iterdir() if path.is_dir())
        for season in (seasons[index] for index in rng.permutation(len(seasons))):
            files = {band: season / f"{band.replace('B0', 'B')}.tif" for band in SCHEMA}
            _check_bands(season, bands, [band for band, path in files.items() if path.is_file()])
            yield _reflectance(np.stack([_read_band(files[band])[_MIDDLE] for band in bands]), 0), None


def _read_band(path: Path) -> NDArray:
    with reading(path), rasterio.open(path) as file:
        if file.dtypes[0] == "uint8":
            raise RadiometryError(
                f"{path} is from the 8-bit edition of SSL4EO-S12, which is not reflectance. Use the 16-bit one."
            )
        return file.read(1, out_shape=(_SIDE, _SIDE), resampling=Resampling.bilinear)


@dataclass(frozen=True)
class Shard:
    """One file of v1.1: 64 places by four seasons. A season is one chunk, so it is all read or none."""

    path: Path
    least = 64

    def windows(self, bands: Sequence[str], rng: Generator) -> Iterator[tuple[NDArray, NDArray | None]]:
        with (
            reading(self.path, BadZipFile, KeyError, RuntimeError),
            ZipFile(self.path),  # A ZipStore that fails to open hides the cause on closing.
            ZipStore(self.path, mode="r") as store,
            xr.open_dataset(store, engine="zarr", consolidated=False, decode_cf=False) as shard,  # type: ignore[arg-type]
        ):
            present = list(map(str, shard["band"].values))
            _check_bands(self.path, bands, present)
            picks = [present.index(band) for band in bands]
            for season in rng.permutation(shard.sizes["time"]):
                counts, masks = (
                    shard[name].isel(time=season).values[_MIDDLE] for name in ("bands", "cloud_mask")
                )
                for place in rng.permutation(len(counts)):
                    yield _reflectance(counts[place, picks], 1000), _QUALITY.take(masks[place], mode="clip")


def find_ssl4eo(root: Path) -> list[Location] | list[Shard]:
    """Its parts at or under ``root``, if any. Of the two levels it is L1C, which the encoders learnt from."""
    if root.match(_SHARDS):
        return [Shard(root)]
    if not root.is_dir():
        return []
    for folder in ("", "S2L1C/", "*/S2L1C/", "S2L2A/", "*/S2L2A/"):
        if shards := sorted(root.glob(folder + _SHARDS)):
            return list(map(Shard, shards))
    for level in (root / "s2c", root / "s2a", root):
        places = sorted(path for path in level.glob("*") if re.fullmatch(r"\d{7}", path.name))
        if any(any(place.glob("*/B8A.tif")) for place in places[:10]):
            return list(map(Location, places))
    return []
