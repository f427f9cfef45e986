"""Pictures and tables as text for the page, each within its share of the file's size."""

import base64
import gzip
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from shrug_cube.operators.previews import Preview
from shrug_cube.outputs.pictures.overlays import Overlay, overlays

BYTES_PER_PIXEL = 0.9
"""About what a preview's picture and overlays take together."""


def _image(image: Image.Image, kind: str, **options: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return base64.b64encode(buffer.getvalue()).decode()


def _png(overlay: Overlay) -> str:
    image = Image.fromarray(overlay.codes)
    image.putpalette(overlay.palette.tobytes(), "RGBA")
    return _image(image, "png", compress_level=3)


def legends(preview: Preview, event: str) -> dict[str, dict[str, Any]]:
    """The legend of each overlay that ``pack_scene`` gives."""
    fields = ("title", "classes", "striped", "ramp", "maximum", "measure")
    return {
        name: {field: getattr(overlay, field) for field in fields}
        for name, overlay in _drawn(preview.coarser(max(preview.size)), event)
    }


def _drawn(preview: Preview, event: str) -> Iterator[tuple[str, Overlay]]:
    """The page draws decisions itself, since its slider changes them."""
    return ((name, overlay) for name, overlay in overlays(preview, event) if name != "decision")


def pack_scene(preview: Preview, budget: float) -> dict[str, Any]:
    """The preview's picture and overlays, made coarser until they fit in ``budget`` bytes."""
    while True:
        images = {name: _png(overlay) for name, overlay in _drawn(preview, "")}
        if (picture := preview.picture()) is not None:
            quality = {"quality": 92, "subsampling": 0} if picture.size < 3e6 else {"quality": 78}
            images["picture"] = _image(Image.fromarray(picture), "jpeg", **quality)
        excess = sum(map(len, images.values())) / max(budget, 1)
        if excess <= 1 or max(preview.size) == 1:
            fitted = images if excess <= 1 else {}
            return {"shape": preview.shape, "step": preview.step, "pixel": preview.pixel, "images": fitted}
        preview = preview.coarser(excess**0.5)


def significant(values: Any, digits: int) -> np.ndarray:
    """Numbers rounded to so many significant digits, and to no more than six decimals."""
    values = np.asarray(values, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = 10 ** np.clip(digits - 1 - np.floor(np.log10(np.abs(values))), 0, 6)
    return np.rint(values * scale) / scale


def _columns(table: pd.DataFrame) -> str:
    cells = (
        f"{json.dumps(name)}:{table[name].to_json(orient='values', double_precision=6)}" for name in table
    )
    return "{" + ",".join(cells) + "}"


def pack(value: Any) -> str:
    """JSON, compressed. A table becomes a list per column."""
    text = _columns(value) if isinstance(value, pd.DataFrame) else json.dumps(value, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()


def pack_first_fitting(tables: Iterable[pd.DataFrame], budget: float) -> str:
    """The first of ever plainer ``tables`` that fits in ``budget`` bytes, or else an empty one."""
    return next((text for text in map(pack, tables) if len(text) <= budget), pack({}))
