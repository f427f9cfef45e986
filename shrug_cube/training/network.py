"""The one definition of the network: encoder, ensemble, and the reductions over its members."""

from typing import Any

import torch
from torch import Tensor, nn

from shrug_cube.core.tiling import CORE, MARGIN, WINDOW
from shrug_cube.core.uncertainty import pixel_uncertainty
from shrug_cube.training.encoders.loading import build_encoder
from shrug_cube.training.heads.table import build_head


class Network(nn.Module):
    """Windows and their cores' valid pixels in; the four uncertainty measures and an embedding out."""

    def __init__(self, encoder: Any, head: Any) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.token_mean: Tensor
        self.token_std: Tensor
        self.register_buffer("token_mean", torch.zeros(encoder.width))
        self.register_buffer("token_std", torch.ones(encoder.width))

    @classmethod
    def build(cls, config: dict[str, Any]) -> Network:
        """The network that a model's manifest describes, without its weights."""
        return cls(build_encoder(config["encoder"]), build_head(config["head"]))

    def tokens(self, image: Tensor) -> Tensor:
        return (self.encoder(image.clamp(-1.0, 2.0)) - self.token_mean) / self.token_std

    def forward(self, image: Tensor, valid: Tensor) -> tuple[Tensor, ...]:
        tokens = self.tokens(image)
        logits = self.head(image, tokens).float()
        return *pixel_uncertainty(logits, torch), mean_token(tokens.float(), valid.float())


def mean_token(tokens: Tensor, valid: Tensor) -> Tensor:
    """Tokens weighted by the valid core pixels under each, so that gaps and padding do not count."""
    # Not padding and pooling: ONNX Runtime 1.30 fuses those into an operator that it then refuses.
    grid = round(tokens.shape[1] ** 0.5)
    under = (
        torch.eye(grid, device=valid.device).repeat_interleave(WINDOW // grid, 1)[:, MARGIN:-MARGIN] / CORE
    )
    weights = (under @ valid @ under.T).flatten(1)[:, None]
    return (weights @ tokens)[:, 0] / weights.sum(2)
