"""Frozen encoders: reflectance in, a grid of tokens out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from shrug_cube.core.tiling import WINDOW
from shrug_cube.model.hub import HubFile

DINO = HubFile(
    "timm/vit_small_patch16_224.dino",
    "model.safetensors",
    "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4",
    "8d4795b8e4e327c6d841e15a2e3e6d88c45346256a43f8cdae8c26d92c806f7a",
)


class PictureViT(nn.Module):
    """The first blocks of a timm ViT, shown three bands as a picture."""

    def __init__(self, architecture: str, channels: Sequence[int], depth: int) -> None:
        super().__init__()
        self.vit: Any = timm.create_model(architecture, depth=depth, num_classes=0, img_size=WINDOW)
        self.vit.norm = nn.Identity()
        self.channels = list(channels)
        self.width: int = self.vit.embed_dim
        self.grid: int = self.vit.patch_embed.grid_size[0]
        self.mean: Tensor
        self.std: Tensor
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(self.vit.pretrained_cfg[name]).view(3, 1, 1))

    def forward(self, image: Tensor) -> Tensor:
        picture = (torch.cat([image[:, c : c + 1] for c in self.channels], 1) / 0.6).clamp(1e-4, 1.0).sqrt()
        return self.vit.forward_features((picture - self.mean) / self.std)[:, self.vit.num_prefix_tokens :]


@dataclass
class Encoder:
    """A loaded encoder.

    ``module`` maps ``(tile, band, 224, 224)`` reflectance to ``(tile, grid * grid, width)`` tokens and has
    those two attributes. ``build_encoder(config)`` gives it again without weights. ``hub_weights`` maps
    keys of its state to those of ``hub``, a safetensors file that holds them unchanged.
    """

    name: str
    module: Any
    config: dict[str, Any]
    hub: HubFile | None = None
    hub_weights: dict[str, str] = field(default_factory=dict)


def build_encoder(config: dict[str, Any]) -> nn.Module:
    return PictureViT(**config)


def load_encoder(name: str, bands: Sequence[str], depth: int | None = None) -> Encoder:
    shown = ("B12", "B8A", "B04") if "B12" in bands else ("B04", "B03", "B02")
    config = {
        "architecture": "vit_small_patch16_224.dino",
        "channels": [bands.index(b) for b in shown],
        "depth": depth or 2,
    }
    module = PictureViT(**config)
    published = load_file(DINO.fetch())
    keys = list(module.vit.state_dict())
    module.vit.load_state_dict({key: published[key] for key in keys})
    return Encoder(
        name, module.eval().requires_grad_(False), config, DINO, {f"vit.{key}": key for key in keys}
    )
