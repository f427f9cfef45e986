"""An OOD reference streamed from other imagery than the labelled: only each window's features are kept."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, islice, product
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
import xarray as xr
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm.auto import tqdm

from shrug_cube.bands.matching import match, select
from shrug_cube.core.layers import Quality
from shrug_cube.core.tiling import CHUNK, MARGIN, cores, cut
from shrug_cube.core.windows import INNER, Window
from shrug_cube.errors import InputError, SourceError
from shrug_cube.sources.chunking import chunk_sizes
from shrug_cube.sources.files.listing import File
from shrug_cube.sources.files.opening import Options, blaming, open_file, open_scene
from shrug_cube.sources.files.scenes import find_scenes
from shrug_cube.sources.labelled.scenes import Reading
from shrug_cube.training.network import Network, mean_token
from shrug_cube.training.pool import Features, encode, tensors
from shrug_cube.training.ssl4eo import find_ssl4eo

FEWEST = 30
_BATCH = 8
_SMALLEST = 48 * 48  # valid pixels in a window
_OBSCURED = 0.05  # the share of a window that may be cloud, shadow or snow
_WHITE = 0.3  # Blue reflectance, past which a pixel is taken for cloud or snow whatever a mask says.
_PIXELS = 64  # spectra kept of a window


class Piece(Protocol):
    """Imagery that is read in one go, and is worth opening only for ``least`` windows."""

    @property
    def least(self) -> int: ...

    def windows(self, bands: Sequence[str], rng: Generator) -> Iterator[tuple[NDArray, NDArray | None]]:
        """Reflectance with NaN for no data, and quality classes if any, in random order."""


@dataclass(frozen=True)
class Block:
    """One date of one chunk of a cube."""

    name: str
    cube: Callable[[], xr.Dataset]
    least = 4

    def windows(self, bands: Sequence[str], rng: Generator) -> Iterator[tuple[NDArray, NDArray | None]]:
        with blaming(self.name):
            cube = select(self.cube(), bands).compute()
        image = np.stack([cube[band].values for band in bands])
        corners = [(rows.start - MARGIN, cols.start - MARGIN) for _, _, rows, cols in cores(*image.shape[1:])]
        for top, left in rng.permutation(corners):
            quality = cut(cube["quality"].values, top, left, Quality.NO_DATA) if "quality" in cube else None
            yield cut(image, top, left, np.nan), quality


def _blocks(name: str, cube: xr.Dataset) -> Iterator[Block]:
    dates = [{"time": index} for index in range(cube.sizes["time"])] if "time" in cube.dims else [{}]
    tops, lefts = (range(0, cube.sizes[dim], CHUNK) for dim in "yx")
    for date, top, left in product(dates, tops, lefts):
        part = {**date, "y": slice(top, top + CHUNK), "x": slice(left, left + CHUNK)}
        yield Block(name, partial(cube.isel, part))


def existing(source: Any) -> list[Any]:
    """The cubes and paths of a ``reference=`` argument."""
    sources = []
    for each in source if isinstance(source, list | tuple) else [source]:
        if isinstance(each, str | os.PathLike):
            if not (each := Path(each).expanduser().absolute()).exists():
                raise SourceError(f"There is no reference imagery at {each}. Check the path.")
        elif not isinstance(each, xr.Dataset | xr.DataArray):
            raise InputError(f"reference= takes paths or cubes, not {type(each).__name__}.")
        sources.append(each)
    return sources


def find_pieces(source: Any, reading: Reading, unscaled: bool) -> list[Piece]:
    """``reading`` applies to files and to cubes not yet matched, but not to SSL4EO-S12, which is known."""
    arguments = vars(reading.stored() if unscaled else reading)
    pieces: list[Piece] = []
    for each in existing(source):
        if not isinstance(each, Path):
            pieces += _blocks(
                "The reference", match(each, **{} if "band_schema" in each.attrs else arguments)
            )
        elif known := find_ssl4eo(each):
            if unscaled:
                raise InputError(
                    "SSL4EO-S12 is reflectance and the labelled imagery is not, so the two cannot be compared. "
                    "Give scale= and offset= for the labelled imagery, or leave out reference=."
                )
            pieces += known
        else:
            pictures = sorted(p for p in each.glob("*") if p.suffix.lower() in (".png", ".jpg", ".jpeg"))
            options = Options(**arguments, chunks=chunk_sizes(None))
            for found in find_scenes(pictures if unscaled and pictures else [each], None):
                image = open_file(found, options) if isinstance(found, File) else open_scene(found, options)
                pieces += _blocks(image.name, image.cube({}))
    return pieces


def _clear(windows: Iterator[tuple[NDArray, NDArray | None]], blue: int | None) -> Iterator[Window]:
    for image, quality in windows:
        window = Window.prepare(np.ascontiguousarray(image, np.float32), quality)
        seen = window.quality[INNER] < Quality.NO_DATA
        obscured = window.quality[INNER] != Quality.CLEAR
        if blue is not None:
            obscured |= window.image[blue][INNER] > _WHITE
        if window.count >= _SMALLEST and obscured[seen].mean() <= _OBSCURED:
            yield window


def sample_windows(
    pieces: Sequence[Piece], bands: Sequence[str], count: int, unit: float | None, rng: Generator
) -> Iterator[Window]:
    """Up to ``count`` windows of clear ground, spread as evenly over ``pieces`` as is worth reading."""
    blue = bands.index("B02") if unit is None and "B02" in bands else None
    for done, index in enumerate(rng.permutation(len(pieces)).tolist()):
        piece = pieces[index]
        share = min(max(-(-count // (len(pieces) - done)), piece.least), count)
        scaled = ((image / (unit or 1), quality) for image, quality in piece.windows(bands, rng))
        for window in islice(_clear(scaled, blue), share):
            count -= 1
            yield window
        if not count:
            return


@torch.no_grad()
def stream_features(
    network: Network,
    pieces: Sequence[Piece],
    bands: Sequence[str],
    count: int,
    unit: float | None,
    seed: int,
    progress: bool,
) -> Features:
    """What ``Recipe.reference`` gives, for up to ``count`` windows of ``pieces``."""
    sample = sample_windows(pieces, bands, count, unit, np.random.default_rng(seed))
    windows = tqdm(sample, "Encoding the reference", count, leave=False, disable=not progress)
    rows = []
    for batch in batched(windows, _BATCH, strict=False):
        images, valid = tensors(batch, network.token_mean.device)
        embeddings = mean_token(encode(network, images), valid).cpu().numpy()
        for window, embedding in zip(batch, embeddings, strict=True):
            statistics, spectra = window.features()
            rows.append((statistics, spectra[:, :_PIXELS].copy(), embedding))
    if len(rows) < FEWEST:
        raise InputError(
            f"The reference imagery holds {len(rows)} tiles of clear ground, and at least {FEWEST} are needed. "
            "Give more imagery without cloud or snow, or leave out reference= (--reference)."
        )
    return Features(*map(np.stack, zip(*rows, strict=True)))
