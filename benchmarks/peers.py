"""What we race against. Each function returns a job to time, for one batch size."""

from collections.abc import Callable

import numpy as np
import timm
import torch
import xarray as xr
from numpy.typing import NDArray
from torch.nn import functional as F

from shrug_cube.core.tiling import CORE, MARGIN, WINDOW
from shrug_cube.model.model import Model
from shrug_cube.training.heads.decoder import Decoder
from shrug_cube.training.torch_runtime import TorchRuntime


def _vit() -> torch.nn.Module:
    """Weights do not change the time that it takes."""
    return timm.create_model("vit_small_patch16_224", num_classes=0).eval()


def bare_vit(tiles: int, batch: int) -> Callable[[], object]:
    vit, images = _vit(), torch.rand(batch, 3, WINDOW, WINDOW)
    return torch.inference_mode()(lambda: [vit(images) for _ in range(tiles // batch)])


def paper_recipe() -> Callable[[], object]:
    """One tile through the whole ViT-S and ten 41M-parameter decoders."""
    vit, image = _vit(), torch.rand(1, 3, WINDOW, WINDOW)
    decoders = [Decoder().eval().to(memory_format=torch.channels_last) for _ in range(10)]

    @torch.inference_mode()
    def job() -> object:
        tokens = vit.forward_features(image)[:, 1:]
        return torch.stack([decoder(tokens).sigmoid() for decoder in decoders]).var(0)

    return job


def our_network(model: Model, device: str = "cpu") -> Callable[[torch.Tensor], torch.Tensor]:
    """The four pixel measures only: the peers compute no OOD score and no decision. Half precision on a GPU."""
    network = TorchRuntime.of(model.manifest.network, model.weights(), device).network

    @torch.inference_mode()
    @torch.autocast("cuda", torch.float16, enabled=device != "cpu")
    def run(images: torch.Tensor) -> torch.Tensor:
        valid = torch.ones(len(images), CORE, CORE, device=device)
        return torch.stack(network(images.to(device), valid)[:4], 1).float()

    return run


def terratorch(model: Model, cube: xr.DataArray, batch: int, device: str = "cpu") -> Callable[[], NDArray]:
    from terratorch.tasks.tiled_inference import tiled_inference

    network, image = our_network(model, device), torch.from_numpy(cube.values)[None]
    options = {
        "crop": WINDOW,
        "stride": CORE,
        "delta": MARGIN,
        "blend_overlaps": False,
        "batch_size": batch,
        "device": "cpu",
    }
    return torch.inference_mode()(
        lambda: tiled_inference(lambda x: F.pad(network(x), (MARGIN,) * 4), image, **options)[0, 0].numpy()
    )


def xbatcher(model: Model, cube: xr.DataArray, batch: int, device: str = "cpu") -> Callable[[], NDArray]:
    from xbatcher import BatchGenerator

    network = our_network(model, device)

    @torch.inference_mode()
    def job() -> NDArray:
        padded = cube.drop_vars(list(cube.coords)).pad(y=MARGIN, x=MARGIN, mode="edge")
        sizes, overlaps = dict.fromkeys("yx", WINDOW), dict.fromkeys("yx", 2 * MARGIN)
        windows = [
            window.values for window in BatchGenerator(padded, {cube.dims[0]: len(cube)} | sizes, overlaps)
        ]
        cores = torch.cat(
            [
                network(torch.from_numpy(np.stack(windows[i : i + batch]))).cpu()
                for i in range(0, len(windows), batch)
            ]
        )
        grid = cores.numpy().reshape(cube.sizes["y"] // CORE, -1, 4, CORE, CORE)
        return grid.transpose(2, 0, 3, 1, 4).reshape(4, *cube.shape[1:])[0]

    return job
