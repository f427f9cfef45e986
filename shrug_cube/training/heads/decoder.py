"""The paper's decoder: a deep CNN that sees only the encoder's tokens."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from shrug_cube.core.tiling import WINDOW
from shrug_cube.core.windows import INNER
from shrug_cube.training.heads.dropout import keep

FULL_WIDTH = 1280
_DEPTHS = (2, 8, 2, 2)
_RATE = 0.1


def _convolution(inputs: int, outputs: int, size: int, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


class _Block(nn.Module):
    """A residual block: 1x1, depthwise 3x3 and full 3x3 convolutions, then squeeze-and-excite."""

    def __init__(self, inputs: int, outputs: int, passes: int) -> None:
        super().__init__()
        self.skip = nn.Identity() if inputs == outputs else _convolution(inputs, outputs, 1)
        self.inner = nn.ModuleList(
            [_convolution(inputs, outputs, 1), _convolution(outputs, outputs, 3, outputs)]
        )
        self.last = _convolution(outputs, outputs, 3)
        nn.init.zeros_(self.last[1].weight)  # type: ignore[arg-type]  # Each block starts as its skip.
        narrow = max(outputs // 16, 1)
        self.excite = nn.Sequential(nn.Linear(outputs, narrow), nn.ReLU(), nn.Linear(narrow, outputs))
        self.masks: Tensor | None
        self.register_buffer("masks", keep((passes, 2, outputs, 1, 1), _RATE) if passes else None)

    def forward(self, planes: Tensor, turn: int) -> Tensor:
        out = planes
        for index, layer in enumerate(self.inner):
            out = layer(out).relu()
            if self.masks is not None:
                out = F.dropout2d(out, _RATE) if self.training else out * self.masks[turn, index]
        out = self.last(out)
        return (out * self.excite(out.mean((2, 3))).sigmoid()[..., None, None] + self.skip(planes)).relu()


class Decoder(nn.Module):
    """``(tile, token, width)`` tokens to ``(tile, 1, 224, 224)`` logits.

    A block widens the tokens to ``channels``. Four stages then each double the resolution, and all but the
    last halve the channels. As it stands it has the paper's 41 million parameters. With ``passes``, it
    holds that many fixed sets of dropout masks, of which ``turn`` picks one.
    """

    def __init__(self, width: int = 384, channels: int = FULL_WIDTH, passes: int = 0) -> None:
        super().__init__()
        sizes = [channels // factor for factor in (1, 2, 4, 8, 8)]
        self.bridge = _Block(width, channels, passes)
        self.stages = nn.ModuleList(
            nn.ModuleList(_Block(new if index else old, new, passes) for index in range(depth + 1))
            for (old, new), depth in zip(pairwise(sizes), _DEPTHS, strict=True)
        )
        self.finish = _Block(sizes[-1], sizes[-1], passes)
        self.logits = nn.Conv2d(sizes[-1], 1, 1)
        nn.init.constant_(self.logits.bias, -2.0)  # type: ignore[arg-type]  # Events are rare.

    def forward(self, tokens: Tensor, turn: int = 0) -> Tensor:
        grid = round(tokens.shape[1] ** 0.5)
        planes = self.bridge(tokens.unflatten(1, (grid, grid)).permute(0, 3, 1, 2), turn)
        for shrink, stage in zip((8, 4, 2, 1), self.stages, strict=True):
            planes = F.interpolate(planes, size=WINDOW // shrink, mode="bilinear")
            for block in stage.children():
                planes = block(planes, turn)
        return self.logits(self.finish(planes, turn))


class PaperHead(nn.Module):
    """``members`` decoders. With ``passes``, each is run that many times under dropout."""

    def __init__(
        self,
        bands: int,
        width: int,
        grid: int,
        channels: int = FULL_WIDTH,
        members: int = 10,
        passes: int = 0,
    ) -> None:
        super().__init__()
        self.members, self.passes = members, passes
        self.decoders = nn.ModuleList(Decoder(width, channels, passes) for _ in range(self.members))
        # Ten wide decoders' activations fit in no GPU, so fitting then holds one member's at a time.
        self.recompute = self.members * channels > FULL_WIDTH

    def _logits(self, tokens: Tensor, turns: int) -> Iterator[Tensor]:
        for decoder in self.decoders:
            for turn in range(turns):
                if self.recompute and self.training:
                    yield checkpoint(decoder, tokens, use_reentrant=False)[INNER]
                else:
                    yield decoder(tokens, turn)[INNER]

    def forward(self, image: Tensor, tokens: Tensor) -> Tensor:
        return torch.cat(list(self._logits(tokens, self.passes or 1)), 1)

    def adapt(self, tokens: Tensor) -> None:
        """Nothing follows from the tokens: batch norm learns their scale."""

    def prepare(self, image: Tensor, tokens: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
        return tokens.new_zeros(*at.shape, 1), tokens

    def sampled(self, features: Tensor, tokens: Tensor, at: Tensor) -> Tensor:
        logits = torch.cat(list(self._logits(tokens, 1)), 1)
        return logits.flatten(2).take_along_dim(at[:, None], 2).mT.float()
