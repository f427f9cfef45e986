"""Windows passed once through the frozen encoder and kept on disk, for every head and fold to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm.auto import trange

from shrug_cube.core.windows import Window
from shrug_cube.simulation.shifts import UNLABELLED
from shrug_cube.training.examples import Sampler
from shrug_cube.training.network import Network, mean_token

_BATCH = 8


@dataclass
class Features:
    """What an OOD reference is fitted on, a row per window."""

    statistics: NDArray
    spectra: NDArray
    embedding: NDArray

    def __getitem__(self, rows: Any) -> Features:
        return Features(self.statistics[rows], self.spectra[rows], self.embedding[rows])


@dataclass
class Pool:
    """Arrays with a row per window, mapped from files so that they need not fit in memory."""

    features: NDArray
    whole: NDArray
    at: NDArray
    label: NDArray
    source: NDArray  # chip, tile row, tile column
    familiar: NDArray
    ood: Features


def tensors(windows: Sequence[Window], device: torch.device) -> tuple[Tensor, Tensor]:
    """The images and valid cores of windows."""
    images, valid = np.stack([w.image for w in windows]), np.stack([w.valid for w in windows])
    return torch.from_numpy(images).to(device), torch.from_numpy(valid).to(device, torch.float32)


def fast_math(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it: more than twice as fast, and finer than any augmentation."""
    native = (
        torch.cuda.is_bf16_supported()
        if device.type == "cuda"
        else torch.cpu.get_capabilities().get("avx512_bf16")
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=bool(native))


def encode(network: Network, images: Tensor) -> Tensor:
    with fast_math(images.device):
        return network.tokens(images).float()


@torch.no_grad()
def standardise(network: Network, sampler: Sampler, windows: int = 96) -> None:
    """Set the network's token statistics from a first sample."""
    device = network.token_mean.device
    batches = ([sampler.draw()[0] for _ in range(_BATCH)] for _ in range(max(windows // _BATCH, 1)))
    tokens = torch.cat([encode(network, tensors(batch, device)[0]) for batch in batches])
    network.token_mean.copy_(tokens.mean((0, 1)))
    network.token_std.copy_(tokens.std((0, 1)) + 1e-4)
    network.head.adapt((tokens - network.token_mean) / network.token_std)


@torch.no_grad()
def fill_pool(
    network: Network, sampler: Sampler, size: int, pixels: int, folder: Path, progress: bool
) -> Pool:
    """Draw ``size`` windows, and keep ``pixels`` labelled pixels of each."""
    device = network.token_mean.device
    arrays: dict[str, NDArray] = {}
    for start in trange(0, size, _BATCH, desc="Encoding windows", disable=not progress, leave=False):
        windows, examples, sources = zip(
            *(sampler.draw() for _ in range(min(_BATCH, size - start))), strict=True
        )
        labels = [example.label.ravel() for example in examples]
        at = np.stack([sampler.rng.choice(np.flatnonzero(label != UNLABELLED), pixels) for label in labels])
        images, valid = tensors(windows, device)
        tokens = encode(network, images)
        features, whole = network.head.prepare(images, tokens, torch.from_numpy(at).to(device))
        statistics, spectra = zip(*(window.features() for window in windows), strict=True)
        batch = {
            "features": features.half().cpu().numpy(),
            "whole": whole.half().cpu().numpy(),
            "at": at.astype(np.int32),
            "label": np.take_along_axis(np.stack(labels), at, 1),
            "source": np.array(sources),
            "familiar": np.array([example.familiar for example in examples]),
            "statistics": np.stack(statistics),
            "spectra": np.stack(spectra),
            "embedding": mean_token(tokens, valid).cpu().numpy(),
        }
        for name, values in batch.items():
            if name not in arrays:
                arrays[name] = np.memmap(folder / name, values.dtype, "w+", shape=(size, *values.shape[1:]))
            arrays[name][start : start + len(values)] = values
    ood = Features(*(arrays.pop(name) for name in ("statistics", "spectra", "embedding")))
    return Pool(**arrays, ood=ood)
