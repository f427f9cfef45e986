"""MC dropout whose masks are drawn once and kept with the weights.

Scoring then holds no randomness: a tile's result depends on neither its chunk, its batch nor the run.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from shrug_cube.training.heads.light import LightHead

_RATE = 0.2
_AFTER_ACTIVATIONS = ("tell", "weight")
"""The light head's weights that read a hidden layer, as ``(member, unit, ...)``."""


def keep(shape: Sequence[int], rate: float, device: torch.device | None = None) -> Tensor:
    """A dropout mask, scaled so that its mean is 1."""
    return nn.functional.dropout(torch.ones(*shape, device=device), rate)


class _Shared(nn.Module):
    """One member's weight, repeated for every pass."""

    def __init__(self, passes: int) -> None:
        super().__init__()
        self.passes = passes

    def forward(self, weight: Tensor) -> Tensor:
        return torch.cat([weight] * self.passes)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight[: len(weight) // self.passes].clone()


class _Thinned(_Shared):
    """The same, with units dropped: others at every step of fitting, and always the same ones afterwards."""

    def __init__(self, like: Tensor) -> None:
        super().__init__(len(like))
        self.masks: Tensor
        self.register_buffer("masks", keep((*like.shape[:2], *[1] * (like.ndim - 2)), _RATE))

    def forward(self, weight: Tensor) -> Tensor:
        return weight * (keep(self.masks.shape, _RATE, weight.device) if self.training else self.masks)


class LightDropout(LightHead):
    """One light member under ``passes`` dropout masks, which run side by side as an ensemble's members do."""

    def __init__(self, bands: int, width: int, grid: int, passes: int = 10, **options: Any) -> None:
        super().__init__(bands, width, grid, members=passes, **options)
        for name, weight in list(self.named_parameters()):
            owner, _, attribute = name.rpartition(".")
            sharing = _Thinned(weight) if name in _AFTER_ACTIVATIONS else _Shared(passes)
            register_parametrization(self.get_submodule(owner), attribute, sharing)
        self.members = 1
