"""The published encoders: their weights, shapes, bands and normalisation. This needs no torch."""

from dataclasses import dataclass, replace
from typing import Literal

from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS
from shrug_cube.model.hub import HubFile

Layout = Literal["timm", "prithvi", "terramind-l2a", "terramind-l1c"]


@dataclass(frozen=True)
class Published:
    """A ViT pretrained on satellite bands. It takes ``(reflectance * gain - mean) / std``."""

    hub: HubFile
    bands: tuple[str, ...]
    width: int = 384
    depth: int = 12
    heads: int = 6
    patch: int = 16
    gain: float = 1.0
    clip: bool = True  # to 0..1, after the gain
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    layout: Layout = "timm"
    class_token: bool = True
    gated: bool = False  # SwiGLU, and no bias in any linear layer
    eps: float = 1e-6


def _ssl4eo_l(filename: str) -> Published:
    hub = HubFile("torchgeo/ssl4eo_landsat", filename, "1c88bb51b6e17a21dde5230738fa38b74bd74f76")
    return Published(hub, SHARED_BANDS, gain=1 / 0.3)  # Its bytes span reflectances of 0 to 0.3.


def _prithvi(size: str, width: int, depth: int, heads: int, patch: int = 16) -> Published:
    hub = HubFile(f"ibm-nasa-geospatial/Prithvi-EO-2.0-{size}", f"Prithvi_EO_V2_{size.replace('-', '_')}.pt")
    return replace(
        Published(hub, SHARED_BANDS, width, depth, heads, patch, gain=10_000, clip=False),
        mean=(1087, 1342, 1433, 2734, 1958, 1363),
        std=(2248, 2179, 2178, 1850, 1242, 1049),
        layout="prithvi",
        eps=1e-5,
    )


# For each band: the mean and deviation of L2A, then those of L1C.
_TERRAMIND = {
    "B01": (1390.458, 2106.761, 2357.089, 1624.683),
    "B02": (1503.317, 2141.107, 2137.385, 1675.806),
    "B03": (1718.197, 2038.973, 2018.788, 1557.708),
    "B04": (1853.91, 2134.138, 2082.986, 1833.702),
    "B05": (2199.1, 2085.321, 2295.651, 1823.738),
    "B06": (2779.975, 1889.926, 2854.537, 1733.977),
    "B07": (2987.011, 1820.257, 3122.849, 1732.131),
    "B08": (3083.234, 1871.918, 3040.56, 1679.732),
    "B8A": (3132.22, 1753.829, 3306.481, 1727.26),
    "B09": (3162.988, 1797.379, 1473.847, 1024.687),
    "B10": (0, 0, 506.07, 442.165),
    "B11": (2424.884, 1434.261, 2472.825, 1331.411),
    "B12": (1857.648, 1334.311, 1838.929, 1160.419),
}


def _terramind(size: str, width: int, depth: int, heads: int, l1c: bool) -> Published:
    hub = HubFile(f"ibm-esa-geospatial/TerraMind-1.0-{size}", f"TerraMind_v1_{size}.pt")
    bands = tuple(band for band in SCHEMA if l1c or band != "B10")
    return replace(
        Published(hub, bands, width, depth, heads, gain=10_000, clip=False),
        mean=tuple(_TERRAMIND[band][2 * l1c] for band in bands),
        std=tuple(_TERRAMIND[band][2 * l1c + 1] for band in bands),
        layout="terramind-l1c" if l1c else "terramind-l2a",
        class_token=False,
        gated=size in ("base", "large"),
    )


DEFAULT = "ssl4eo-s12-moco"

ENCODERS = {
    DEFAULT: Published(
        HubFile(
            "torchgeo/vit_small_patch16_224_sentinel2_all_moco",
            "vit_small_patch16_224_sentinel2_all_moco-67c9032d.pth",
            "1cb683f6c14739634cdfaaceb076529adf898c74",
            "67c9032df0449ae37f93c51696bcae0c6dc3485103deb44b4669e9897b90409c",
        ),
        SCHEMA,
    ),
    "ssl4eo-s12-dino": Published(
        HubFile(
            "torchgeo/vit_small_patch16_224_sentinel2_all_dino",
            "vit_small_patch16_224_sentinel2_all_dino-36bcc127.pth",
            "5b41dd418a79de47ac9f5be3e035405a83818a62",
        ),
        SCHEMA,
    ),
    "ssl4eo-s12-mae": Published(
        HubFile(
            "wangyi111/SSL4EO-S12", "B13_vits16_mae_ep99_enc.pth", "75c72195d35201dc1fb210818993518c25da566b"
        ),
        SCHEMA,
    ),
    "ssl4eo-l-moco": _ssl4eo_l("vits16_landsat_etm_sr_moco-eaa4674e.pth"),
    "ssl4eo-l-simclr": _ssl4eo_l("vits16_landsat_etm_sr_simclr-a14c466a.pth"),
    "prithvi-eo-v2-tiny-tl": _prithvi("tiny-TL", 192, 12, 3),
    "prithvi-eo-v2-100-tl": _prithvi("100M-TL", 768, 12, 12),
    "prithvi-eo-v2-300": _prithvi("300M", 1024, 24, 16),
    "prithvi-eo-v2-300-tl": _prithvi("300M-TL", 1024, 24, 16),
    "prithvi-eo-v2-600": _prithvi("600M", 1280, 32, 16, patch=14),
    "prithvi-eo-v2-600-tl": _prithvi("600M-TL", 1280, 32, 16, patch=14),
    **{
        f"terramind-v1-{size}{'-l1c' * l1c}": _terramind(size, *shape, l1c)
        for size, shape in {
            "tiny": (192, 12, 3),
            "small": (384, 12, 6),
            "base": (768, 12, 12),
            "large": (1024, 24, 16),
        }.items()
        for l1c in (False, True)
    },
}

TIMM_DINO = "timm:vit_small_patch16_224.dino"
"""The encoder of the built-in models."""

TIMM_DINO_WEIGHTS = HubFile(
    "timm/vit_small_patch16_224.dino",
    "model.safetensors",
    "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4",
    "8d4795b8e4e327c6d841e15a2e3e6d88c45346256a43f8cdae8c26d92c806f7a",
)
