import numpy as np
import pytest
import rasterio
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rasterio.transform import from_origin
from rio_cogeo.cogeo import cog_validate

from shrug_cube.core.tiling import CHUNK
from shrug_cube.outputs.storage import cog, tiff

TRANSFORM = from_origin(500_000, 4_400_000, 30, 30)
KINDS = [
    ("float32", "zstd"),
    ("float64", "zstd"),
    ("int32", "zstd"),
    ("uint8", "deflate"),
]


def write(path, values, codec):
    levels = cog.pyramid(*values.shape)
    writer = cog.CogWriter(path, levels, values.dtype, codec)
    blocks = list(np.ndindex(*(-(-size // CHUNK) for size in values.shape)))
    for row, col in np.random.default_rng(0).permutation(blocks).tolist():
        block = values[row * CHUNK : (row + 1) * CHUNK, col * CHUNK : (col + 1) * CHUNK]
        writer.add(row, col, cog.encode(block, row, col, levels, codec))
    writer.finish(cog.tags(codec, "x", {}, {}, dtype=values.dtype, crs="EPSG:32613", transform=TRANSFORM))


def check(path, values):
    assert cog_validate(path, strict=True, quiet=True) == (True, [], [])
    with rasterio.open(path) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (file.crs, file.transform) == ("EPSG:32613", TRANSFORM)
        assert file.read(1).tobytes() == values.tobytes()
        count = len(file.overviews(1))
    for level in range(count):
        values = values[::2, ::2]
        with rasterio.open(path, overview_level=level) as file:
            assert file.read(1).tobytes() == values.tobytes()
    assert max(values.shape) <= 512
    assert list(path.parent.iterdir()) == [path]


def noise(shape, dtype):
    """Every bit pattern: infinities, NaNs and denormals among them."""
    size = np.dtype(dtype).itemsize
    return np.random.default_rng(1).integers(0, 256, (shape[0], shape[1] * size), "uint8").view(dtype)


@settings(max_examples=10)
@given(st.integers(1, 1300), st.integers(9, 700), st.sampled_from(KINDS))
@example(1, 1, KINDS[0])
@example(513, 384, KINDS[1])
@example(1153, 1152, KINDS[3])
@example(1300, 576, KINDS[3])
@example(30, 9300, KINDS[0])
@example(4700, 1160, ("uint8", "zstd"))
def test_gdal_reads_every_bit_and_overview_of_a_valid_cog(tmp_path_factory, height, width, kind):
    path, values = tmp_path_factory.mktemp("cog") / "x.tif", noise((height, width), kind[0])
    write(path, values, kind[1])
    check(path, values)


@pytest.mark.parametrize("shape", [(5, 5), (700, 1300)])
def test_a_file_past_the_classic_limit_is_a_bigtiff(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(tiff, "CLASSIC_LIMIT", 10)
    values = noise(shape, "float32")
    write(tmp_path / "x.tif", values, KINDS[0][1])
    assert (tmp_path / "x.tif").read_bytes()[:4] == b"II+\0"
    check(tmp_path / "x.tif", values)
