"""The default decoder: small members that see each pixel, its surroundings and the encoder's tokens."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shrug_cube.core.tiling import CORE, MARGIN, WINDOW

_CELL = 4
_BLURS = (3, 5)  # in cells
_COMPONENTS = 96  # principal components kept of a token
_MESSAGE = 2  # numbers that a member's context sends to each pixel
_STRIPS = 8  # the hidden layer of a whole core would not fit in a processor's cache


def _shares(cells: int, blur: int = 1) -> Tensor:
    """Along one axis, what each core pixel takes from each cell under a box blur and linear interpolation."""
    blurred = F.avg_pool1d(torch.eye(cells)[None], blur, 1, blur // 2, count_include_pad=False)
    return F.interpolate(blurred, size=WINDOW, mode="linear")[0].T[MARGIN:-MARGIN].contiguous()


@dataclass
class _Planes:
    """Features of the core's pixels. Coarse ones are grown across, and down only as rows are asked for.

    Two small matrix products are ten times faster than a resize.
    """

    sharp: list[Tensor]
    coarse: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    def add(self, cells: Tensor, shares: Tensor) -> None:
        self.coarse.append((shares, cells @ shares.T))

    def rows(self, rows: slice) -> list[Tensor]:
        return [p[..., rows, :] for p in self.sharp] + [shares[rows] @ p for shares, p in self.coarse]


def _core(planes: Tensor, margin: int = MARGIN) -> Tensor:
    return planes[..., margin:-margin, margin:-margin]


class LightHead(nn.Module):
    """All members as one network. They share no weight, so each is its own fit.

    A member has one hidden layer per pixel. Into it go the pixel's bands, their means over 3, 12 and 20
    pixels, and a context that a second hidden layer draws from each token. Pixels meet their
    neighbours only through fixed filters, so fitting needs a sample of pixels, not whole windows.
    """

    def __init__(
        self,
        bands: int,
        width: int,
        grid: int,
        members: int = 10,
        hidden: int = 12,
        context: int = 12,
        dropout: float = 0.2,
    ) -> None:
        """``context=0`` leaves the encoder out."""
        super().__init__()
        self.members, self.context, self.grid = members, context, grid
        self.see = nn.Linear((3 + len(_BLURS)) * bands, members * hidden)
        if context:
            self.basis: Tensor
            self.register_buffer("basis", torch.eye(width, _COMPONENTS))
            self.drop = nn.Dropout1d(dropout)
            self.read = nn.Linear(_COMPONENTS, members * context)
            self.tell = nn.Parameter(torch.randn(members, context, _MESSAGE) * 0.1)
            self.hear = nn.Parameter(torch.randn(members, hidden, _MESSAGE) * 0.3)
        self.weight = nn.Parameter(torch.randn(members, hidden) / hidden**0.5)
        self.bias = nn.Parameter(torch.full((members,), -1.0))
        self.token_shares: Tensor
        self.cell_shares: Tensor
        self.register_buffer("token_shares", _shares(grid), persistent=False)
        self.register_buffer(
            "cell_shares", torch.stack([_shares(WINDOW // _CELL, b) for b in _BLURS]), persistent=False
        )

    def _planes(self, image: Tensor) -> _Planes:
        """The fixed features of each core pixel."""
        image = image.clamp(-0.01, 1.0)
        logs = (image + 0.03).log() * 2 + 4
        cells = F.avg_pool2d(logs, _CELL)
        near = F.avg_pool2d(_core(logs, MARGIN - 1), 3, 1)
        planes = _Planes([_core(logs), _core(image) * 6 - 1, near])
        for index in range(len(_BLURS)):
            planes.add(cells, self.cell_shares[index])
        return planes

    def _messages(self, components: Tensor) -> Tensor:
        return self.read(self.drop(components.mT).mT).relu() @ torch.block_diag(*self.tell)

    def _first_layer(self) -> Tensor:
        """The weights of all members together."""
        return (
            torch.cat([self.see.weight, torch.block_diag(*self.hear)], 1) if self.context else self.see.weight
        )

    def forward(self, image: Tensor, tokens: Tensor) -> Tensor:
        planes = self._planes(image)
        if self.context:
            messages = self._messages(tokens @ self.basis).mT
            planes.add(messages.unflatten(2, (self.grid, self.grid)), self.token_shares)
        first = torch.cat([self._first_layer(), self.see.bias[:, None]], 1)
        step, strips = CORE // _STRIPS, []
        ones = image.new_ones(len(image), 1, step, CORE)
        for top in range(0, CORE, step):
            features = torch.cat([*planes.rows(slice(top, top + step)), ones], 1).flatten(2)
            strips.append(self.weight[:, None] @ (first @ features).relu().unflatten(1, self.weight.shape))
        logits = torch.cat(strips, 3)[:, :, 0]
        return (logits + self.bias[:, None]).unflatten(2, (CORE, CORE))

    def adapt(self, tokens: Tensor) -> None:
        if self.context:
            variances, axes = torch.linalg.eigh(tokens.flatten(0, 1).T.cov())
            kept = min(_COMPONENTS, len(variances))
            # Half-whitened: weak components count for more, but noise is not raised to the signal's level.
            self.basis[:, :kept] = axes[:, -kept:] / variances[-kept:].clamp(min=1e-3) ** 0.25 / 2

    def prepare(self, image: Tensor, tokens: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
        features = torch.cat(
            [
                plane.flatten(2).take_along_dim(at[:, None], 2)
                for plane in self._planes(image).rows(slice(None))
            ],
            1,
        )
        return features.mT, tokens @ self.basis if self.context else tokens[:, :1, :1]

    def sampled(self, features: Tensor, components: Tensor, at: Tensor) -> Tensor:
        if self.context:
            shares = self.token_shares[at // CORE, :, None] * self.token_shares[at % CORE, None, :]
            features = torch.cat([features, shares.flatten(2) @ self._messages(components)], 2)
        hidden = F.linear(features, self._first_layer(), self.see.bias).relu()
        return F.linear(hidden, torch.block_diag(*self.weight), self.bias)
