"""The two kinds of encoder. Each maps windows of reflectance to ``grid * grid`` tokens of ``width``."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import timm
import torch
from timm.layers import SwiGLU
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from shrug_cube.core.tiling import WINDOW
from shrug_cube.errors import ModelError


class _ViT(nn.Module):
    """The first blocks of a ViT. Its last ``norm`` belongs only after its last block."""

    def __init__(
        self, vit: Any, channels: Sequence[int], mean: Sequence[float], std: Sequence[float], norm: bool
    ) -> None:
        super().__init__()
        self.vit, self.channels = vit, list(channels)
        if not norm:
            vit.norm = nn.Identity()
        vit.fc_norm = nn.Identity()
        self.width: int = vit.embed_dim
        self.grid: int = vit.patch_embed.grid_size[0]
        self.mean: Tensor
        self.std: Tensor
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32).view(-1, 1, 1))

    def stretch(self, bands: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, image: Tensor) -> Tensor:
        bands = self.stretch(torch.cat([image[:, c : c + 1] for c in self.channels], 1))
        return self.vit.forward_features((bands - self.mean) / self.std)[:, self.vit.num_prefix_tokens :]


class PictureViT(_ViT):
    """A timm ViT that was pretrained on photographs, shown three bands as a picture."""

    def __init__(self, architecture: str, channels: Sequence[int], depth: int, norm: bool = False) -> None:
        vit = timm_vit(architecture, depth=depth)
        super().__init__(vit, channels, vit.pretrained_cfg["mean"], vit.pretrained_cfg["std"], norm)

    def stretch(self, bands: Tensor) -> Tensor:
        return (bands / 0.6).clamp(1e-4, 1.0).sqrt()


class BandViT(_ViT):
    """A ViT that was pretrained on satellite bands. The arguments are those of ``Published``."""

    def __init__(
        self,
        *,
        channels: Sequence[int],
        mean: Sequence[float],
        std: Sequence[float],
        gain: float,
        clip: bool,
        width: int,
        depth: int,
        heads: int,
        patch: int,
        class_token: bool,
        gated: bool,
        eps: float,
        norm: bool,
    ) -> None:
        swiglu: dict[str, Any] = {"mlp_layer": SwiGLU, "act_layer": nn.SiLU, "mlp_ratio": 8 / 3}
        vit = VisionTransformer(
            WINDOW,
            patch,
            len(channels),
            num_classes=0,
            global_pool="",
            embed_dim=width,
            depth=depth,
            num_heads=heads,
            qkv_bias=not gated,
            proj_bias=not gated,
            class_token=class_token,
            norm_layer=partial(nn.LayerNorm, eps=eps),
            weight_init="skip",
            **(swiglu if gated else {}),
        )
        super().__init__(vit, channels, mean, std, norm)
        self.gain, self.clip = gain, clip

    def stretch(self, bands: Tensor) -> Tensor:
        return (bands * self.gain).clamp(0.0, 1.0) if self.clip else bands * self.gain


def timm_vit(architecture: str, **options: Any) -> Any:
    """One of timm's own ViTs, without weights. The name may come from a model file, so it fetches nothing."""
    unfit = ModelError(
        f"timm has no plain ViT {architecture!r} whose patches divide {WINDOW} pixels. "
        "Choose one from timm.list_pretrained('vit_*')."
    )
    if ":" in architecture or not timm.is_model(architecture):
        raise unfit
    try:
        vit: Any = timm.create_model(architecture, num_classes=0, img_size=WINDOW, **options)
        whole = (
            vit.patch_embed.grid_size[0] * vit.patch_embed.patch_size[0] == WINDOW
            and vit.num_prefix_tokens >= 0
            and vit.patch_embed.proj.in_channels == 3
        )
    except (AssertionError, AttributeError, RuntimeError, TypeError) as error:
        raise unfit from error
    if not whole:
        raise unfit
    return vit
