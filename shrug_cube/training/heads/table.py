"""Heads by name.

A head is built from ``bands``, the encoder's ``width`` and ``grid``, and options of its own. It has
``members``, how many are fitted, and four methods:

- ``forward(image, tokens)``: logits of shape ``(tile, member, CORE, CORE)``;
- ``adapt(tokens)``: set whatever follows from a sample of tokens, before fitting;
- ``prepare(image, tokens, at)``: what fitting keeps of windows, with no fitted weight in it. That is
  features ``(tile, pixel, n)`` of the core pixels ``at``, and one tensor for each whole window;
- ``sampled(features, whole, at)``: from those, the logits ``(tile, pixel, member)``.
"""

from functools import partial
from typing import Any

from torch import nn

from shrug_cube.training.heads.decoder import PaperHead
from shrug_cube.training.heads.dropout import LightDropout
from shrug_cube.training.heads.light import LightHead

HEADS: dict[str, Any] = {
    "light": LightHead,
    "light-dropout": LightDropout,
    "paper": PaperHead,
    "paper-dropout": partial(PaperHead, members=1),
}


def build_head(config: dict[str, Any]) -> nn.Module:
    """``config`` is ``kind`` and that head's arguments."""
    options = dict(config)
    return HEADS[options.pop("kind")](**options)
