"""The bands of GDAL rasters: their headers, and their pixels as lazy arrays on one grid."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import xarray as xr
from odc.geo.geobox import GeoBox
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import InputError
from shrug_cube.sources.files.lazy import GAP, Skip, lazy_array, skipping
from shrug_cube.sources.files.listing import File, reading, stamp

# Chips without a georeference are welcome, and catch_warnings is not safe across threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")

_STRIP_ROWS = CHUNK // 4
"""Rows in one read of a striped file. GDAL decodes, and holds, the whole width of each."""

_WIDEST_STRIP = CHUNK * 5
"""Up to this width, rows are decoded once for all their chunks. Wider rows of chunks would take too much memory."""


@dataclass(frozen=True)
class Band:
    """One band of a file. ``name`` is empty where the file gives none; ``index`` counts from 1.

    ``striped``: it is stored in rows wider than a chunk.
    ``masked``: an alpha band or a mask marks the file's gaps. ``version`` changes when the file does.
    """

    file: File
    index: int
    name: str
    dtype: str
    nodata: float | None
    scale: float
    offset: float
    grid: GeoBox
    interleaved: bool
    striped: bool
    masked: bool
    version: tuple[tuple[str, int, int], ...]


def read_header(file: File) -> list[Band]:
    """The bands of a raster, in order."""
    with reading(file, RasterioError), rasterio.open(file.gdal_name) as raster:
        if raster.count == 0:
            raise InputError(f"{file} has no bands of its own. Export the bands to a GeoTIFF.")
        if raster.transform.b or raster.transform.d:
            raise InputError(f"{file} has a rotated grid. Make it north-up first, with gdalwarp.")
        # GDAL reads the missing end of such a file as zeros.
        size = raster.count * raster.height * raster.width * np.dtype(raster.dtypes[0]).itemsize
        if raster.driver == "ENVI" and not file.member and file.path.stat().st_size < size:
            raise EOFError("it is smaller than its header says")
        names = [(name or "").strip() for name in raster.descriptions]
        colours = [colour.name for colour in raster.colorinterp if colour != ColorInterp.alpha]
        if not any(names) and sorted(colours) == ["blue", "green", "red"] and raster.dtypes[0] == "uint8":
            names = [colour.name for colour in raster.colorinterp]
        grid = GeoBox(raster.shape, raster.transform, raster.crs.to_wkt() if raster.crs else None)
        version = tuple(
            stamp(path) for path in sorted({file.path, *map(Path, raster.files)}) if path.is_file()
        )
        interleaved = raster.interleaving == Interleaving.pixel
        striped = raster.block_shapes[0][1] == raster.width > CHUNK
        masked = MaskFlags.per_dataset in raster.mask_flag_enums[0]
        return [
            Band(
                file,
                i + 1,
                name,
                raster.dtypes[i],
                raster.nodatavals[i],
                raster.scales[i],
                raster.offsets[i],
                grid,
                interleaved,
                striped,
                masked,
                version,
            )
            for i, name in enumerate(names)
        ]


def common_grid(bands: Sequence[Band]) -> GeoBox:
    """The grid of the finest band, once it is clear that all show the same ground."""
    finest = min(bands, key=lambda band: abs(band.grid.affine.determinant))
    for band in bands:
        if band.grid == finest.grid:
            continue
        if (
            band.grid.crs != finest.grid.crs
            or band.grid.affine.is_identity
            or not _overlap(band.grid, finest.grid)
        ):
            raise InputError(
                f"{finest.file} and {band.file} are not on one grid. The bands of a scene need one CRS and "
                "one place, whatever their resolution. Put each scene in its own folder."
            )
    return finest.grid


def _overlap(one: GeoBox, other: GeoBox) -> bool:
    a, b = one.boundingbox, other.boundingbox
    return min(a.right, b.right) > max(a.left, b.left) and min(a.top, b.top) > max(a.bottom, b.bottom)


@dataclass(frozen=True)
class Reader:
    """Bands of one file as a ``(band, y, x)`` array on ``grid``. Coarser pixels repeat.

    Every read opens the file afresh, so threads share no lock and workers need no open handle.
    With ``skip``, a failed read is reported to it and gives no data.
    """

    bands: tuple[Band, ...]
    grid: GeoBox
    skip: Skip | None
    ndim = 3

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.bands), self.grid.height, self.grid.width

    @property
    def dtype(self) -> np.dtype:
        """The file's type, or one with room for ``GAP`` if some pixels may need it."""
        first = self.bands[0]
        dtype = np.dtype(first.dtype)
        rows, cols = self._positions(slice(None), slice(None))
        beyond = (
            min(rows.min(), cols.min()) < 0
            or rows.max() >= first.grid.height
            or cols.max() >= first.grid.width
        )
        return np.promote_types(dtype, np.int16) if beyond or first.masked or self.skip else dtype

    def __dask_tokenize__(self) -> object:
        first = self.bands[0]
        indexes = [band.index for band in self.bands]
        return str(first.file), first.version, indexes, self.grid.affine[:6], self.shape, bool(self.skip)

    def __getitem__(self, key: tuple[slice, slice, slice]) -> np.ndarray:
        first, indexes = self.bands[0], [band.index for band in self.bands[key[0]]]
        rows, cols = self._positions(*key[1:])
        with skipping(first.file, self.skip), reading(first.file, RasterioError):
            return self._read(indexes, rows, cols)
        return np.full((len(indexes), len(rows), len(cols)), GAP, self.dtype)

    def _read(self, indexes: list[int], rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        first = self.bands[0]
        near_rows, near_cols = rows.clip(0, first.grid.height - 1), cols.clip(0, first.grid.width - 1)
        top, left = near_rows.min(), near_cols.min()
        window = (top, near_rows.max() + 1), (left, near_cols.max() + 1)
        # With threads of its own, GDAL gives zeros and no error for a damaged JPEG 2000 tile.
        with rasterio.Env(GDAL_NUM_THREADS=1), rasterio.open(first.file.gdal_name) as raster:
            values = raster.read(indexes, window=window, out_dtype=self.dtype)
            if first.masked:
                values[:, raster.read_masks(indexes[0], window=window) == 0] = GAP
        for axis, wanted in ((1, near_rows - top), (2, near_cols - left)):
            if not np.array_equal(wanted, np.arange(values.shape[axis])):
                values = values.take(wanted, axis)
        if (rows != near_rows).any() or (cols != near_cols).any():
            values[:, rows != near_rows] = values[:, :, cols != near_cols] = GAP
        return values

    def _positions(self, rows: slice, cols: slice) -> tuple[np.ndarray, np.ndarray]:
        """The file's row and column under the centre of each of the grid's."""
        step = ~self.bands[0].grid.affine @ self.grid.affine
        down, across = np.arange(self.grid.height)[rows] + 0.5, np.arange(self.grid.width)[cols] + 0.5
        return np.floor(step.f + step.e * down).astype(int), np.floor(step.c + step.a * across).astype(int)


def lazy_layers(
    bands: Mapping[int, Band], grid: GeoBox, chunks: Sequence[tuple[int, ...]], skip: Skip | None
) -> dict[int, xr.Variable]:
    """Each band on ``grid``. Bands whose pixels a file interleaves share a task, and so are decoded once."""
    together = defaultdict(list)
    for position, band in bands.items():
        together[band.file, band.dtype, 0 if band.interleaved else band.index].append(position)
    strips = (_STRIP_ROWS, -1 if grid.width <= _WIDEST_STRIP else chunks[1])
    layers: dict[int, xr.Variable] = {}
    for positions in together.values():
        reader = Reader(tuple(bands[position] for position in positions), grid, skip)
        stack = lazy_array(reader, (-1, *(strips if reader.bands[0].striped else chunks)))
        stack = stack.rechunk((-1, *chunks), method="tasks")
        for i, (position, band) in enumerate(zip(positions, reader.bands, strict=True)):
            attrs = {"scale_factor": band.scale, "add_offset": band.offset, "nodata": band.nodata}
            layers[position] = xr.Variable(("y", "x"), stack[i], attrs)
    return layers
