"""Write each scene of a result as a folder of COGs, in one pass over its pixels."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import prod
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr
from dask.system import CPU_COUNT
from numpy.typing import NDArray

from shrug_cube.core.tiling import tile_count
from shrug_cube.grids.ground import Ground
from shrug_cube.operators.chunks import chunked, ground_of
from shrug_cube.outputs.storage import cog, tiff
from shrug_cube.outputs.storage.provenance import Records, settle_skips, skips_by_scene
from shrug_cube.outputs.storage.rasters import Raster, scene_names
from shrug_cube.staging import UNFINISHED, remove, writing

_SKIPPED = "skipped.txt"  # A scene that has this file is not reused: its assets may be readable by now.
_PROVENANCE = ("model", "model_checksum", "event", "guarantee")


class _Block(NamedTuple):
    scene: int
    row: int
    col: int
    tiles: int
    layers: list[cog.Encoded]


class SceneWriter:
    """Writes the scenes that ``folder`` lacks: pass each of ``blocks``, once computed, to ``add``.

    A scene appears as soon as it is whole. ``target`` is the name that the user knows the output by.
    """

    def __init__(self, result: xr.Dataset, folder: Path, target: Path) -> None:
        self.result, self.target = result, target
        remove([marker.parent for marker in folder.glob(f"*/{_SKIPPED}")])
        ground = replace(ground_of(result), offsets=(0, 0))
        rasters = [Raster.of(layer) for layer in result.values()]
        levels = cog.pyramid(*ground.shape)
        tags = [_tags(raster, result, ground) for raster in rasters]
        layers = chunked(result, [raster.name for raster in rasters], ground).values()
        blocks = da.map_blocks(
            _encode,
            *layers,
            rasters=rasters,
            levels=levels,
            chunks=(1, 1, 1),
            meta=np.empty((0, 0, 0), object),
        )
        self.scenes = {
            index: _Scene(folder / name, rasters, levels, tags, prod(blocks.numblocks[1:]))
            for index, name in enumerate(scene_names(result))
            if not (folder / name).exists()
        }
        self.reused = len(blocks) - len(self.scenes)
        self.blocks = blocks.blocks[list(self.scenes)] if self.reused and self.scenes else blocks
        self.tiles = len(self.scenes) * prod(map(tile_count, ground.shape))

    def add(self, block: _Block) -> int:
        """Take a block, and return how many tiles it holds."""
        with writing(self.target):
            scene = self.scenes[block.scene]
            if scene.add(block):
                scene.finish(skips_by_scene(settle_skips(self.result))[block.scene])
        return block.tiles


def _tags(raster: Raster, result: xr.Dataset, ground: Ground) -> tiff.Tags:
    metadata = raster.metadata | {key: result.attrs[key] for key in _PROVENANCE if key in result.attrs}
    where = {"crs": result.rio.crs, "transform": None if ground.transform.is_identity else ground.transform}
    return cog.tags(
        raster.codec, raster.name, metadata, raster.colours, dtype=raster.dtype, nodata=raster.nodata, **where
    )


def _encode(*layers: NDArray, rasters: list[Raster], levels: list[tiff.Level], block_id: Any) -> _Block:
    scene, row, col = block_id
    encoded = [
        cog.encode(layer[0].astype(raster.dtype, copy=False), row, col, levels, raster.codec)
        for layer, raster in zip(layers, rasters, strict=True)
    ]
    _, height, width = layers[0].shape
    return _Block(scene, row, col, tile_count(height) * tile_count(width), encoded)


class _Scene:
    """Takes a scene's blocks from any thread."""

    def __init__(
        self, path: Path, rasters: list[Raster], levels: list[tiff.Level], tags: list[tiff.Tags], blocks: int
    ) -> None:
        self.path, self.draft = path, path.with_name(path.name + UNFINISHED)
        self.rasters, self.tags, self.missing, self.lock = rasters, tags, blocks, Lock()
        self.writers = [
            cog.CogWriter(self.draft / each.file, levels, each.dtype, each.codec) for each in rasters
        ]

    def add(self, block: _Block) -> bool:
        """Whether this block was the last."""
        with self.lock:
            self.draft.mkdir(parents=True, exist_ok=True)
            for writer, encoded in zip(self.writers, block.layers, strict=True):
                writer.add(block.row, block.col, encoded)
            self.missing -= 1
            return not self.missing

    def finish(self, skipped: Records) -> None:
        """Write the files and move their folder into place."""
        if skipped:
            (self.draft / _SKIPPED).write_text(
                "".join(f"{json.dumps(each)}\n" for each in skipped), encoding="utf-8"
            )
        with ThreadPoolExecutor(min(CPU_COUNT, 4)) as pool:
            list(pool.map(cog.CogWriter.finish, self.writers, self.tags))
        for raster in self.rasters:
            if legend := raster.legend():
                (self.draft / f"{raster.file}.aux.xml").write_bytes(legend)
        self.draft.rename(self.path)
