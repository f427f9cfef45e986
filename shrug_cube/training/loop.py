"""Fit a head's members, each on its own bootstrap of the pool."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F
from tqdm.auto import trange

from shrug_cube.training.pool import Pool, fast_math


@dataclass(frozen=True)
class Schedule:
    """How a head is fitted. ``patience`` counts checks, of which there are twenty in ``steps``."""

    steps: int = 1500
    rate: float = 1e-2
    decay: float = 0.02
    batch: int = 32
    pixels: int = 128
    loss: str = "cross-entropy"  # or "dice", as in the paper
    patience: int | None = 6


def bootstrap(sources: NDArray, members: int, rng: Generator) -> NDArray:
    """How often each member counts each window. What is resampled is a tile of ground, not a window."""
    units, unit = np.unique(sources, axis=0, return_inverse=True)
    if members == 1:
        return np.ones((len(sources), 1), np.float32)
    counts = rng.multinomial(len(units), np.full(len(units), 1 / len(units)), members)
    weights = counts.T[unit.ravel()]
    return (weights / weights.mean(0)).astype(np.float32)


def _loss(head: Any, pool: Pool, rows: NDArray, pixels: slice, weights: NDArray, kind: str) -> Tensor:
    device = next(head.parameters()).device
    parts = (
        pool.features[rows, pixels],
        pool.whole[rows],
        pool.at[rows, pixels],
        pool.label[rows, pixels],
        weights,
    )
    features, whole, at, label, weight = (torch.from_numpy(np.asarray(part)).to(device) for part in parts)
    with fast_math(device):
        logits = head.sampled(features.float(), whole.float(), at.long()).float()
    target = label.float()[..., None].expand_as(logits)
    if kind == "dice":
        p, weight = logits.sigmoid(), weight[:, None]
        return (
            1 - (2 * (p * target * weight).sum((0, 1)) + 1) / (((p + target) * weight).sum((0, 1)) + 1)
        ).mean()
    return (F.binary_cross_entropy_with_logits(logits, target, reduction="none").mean(1) * weight).mean()


def train(
    head: Any,
    pool: Pool,
    rows: NDArray,
    schedule: Schedule,
    rng: Generator,
    held_out: NDArray | None = None,
    progress: str | None = None,
) -> int:
    """Fit ``head`` to ``rows`` of the pool, and return how many steps were worth taking.

    With ``held_out`` rows, fitting stops once their loss has stopped falling.
    """
    weights = bootstrap(pool.source[rows], head.members, rng)
    optimiser = torch.optim.AdamW(
        head.parameters(), schedule.rate, (0.9, 0.99), weight_decay=schedule.decay, fused=True
    )
    steps, every = schedule.steps, max(schedule.steps // 20, 1)
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / every, 1) * (1 + math.cos(math.pi * step / steps)) / 2
    )
    best, best_step = math.inf, steps
    for step in trange(1, steps + 1, desc=progress, disable=progress is None, leave=False):
        picks = rng.integers(len(rows), size=schedule.batch)
        first = rng.integers(pool.at.shape[1] - schedule.pixels + 1)
        loss = _loss(
            head.train(),
            pool,
            rows[picks],
            slice(first, first + schedule.pixels),
            weights[picks],
            schedule.loss,
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        rates.step()
        if held_out is not None and schedule.patience is not None and step % every == 0:
            if (value := _held_out_loss(head, pool, held_out, schedule)) < best:
                best, best_step = value, step
            elif step - best_step >= schedule.patience * every:
                head.eval()
                return step
    head.eval()
    return steps


@torch.no_grad()
def _held_out_loss(head: Any, pool: Pool, rows: NDArray, schedule: Schedule) -> float:
    batches = np.array_split(rows[: 4 * schedule.batch], min(4, len(rows)))
    losses = (
        _loss(head.eval(), pool, b, slice(schedule.pixels), np.ones((len(b), 1), np.float32), schedule.loss)
        for b in batches
    )
    return float(sum(losses))
