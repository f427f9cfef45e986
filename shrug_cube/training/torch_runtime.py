"""The network in torch, for a CUDA GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from shrug_cube.errors import InputError
from shrug_cube.training.network import Network


class TorchRuntime:
    """Batches of windows, with the reductions over members done on the device."""

    def __init__(self, network: Network, device: str, half: bool = True, batch: int = 36) -> None:
        self.network, self.device, self.half, self.batch = (
            network.to(device).eval(),
            torch.device(device),
            half,
            batch,
        )

    @classmethod
    def of(
        cls, config: dict[str, Any], weights: Mapping[str, NDArray], device: str, **options: Any
    ) -> TorchRuntime:
        """The runtime of a model file's network."""
        if device.startswith("cuda") and not torch.cuda.is_available():
            raise InputError(
                "torch finds no CUDA GPU here. Use device='cpu', or install a CUDA build of torch and its driver."
            )
        network = Network.build(config)
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return cls(network, device, **options)

    def __call__(self, images: Sequence[NDArray], valid: Sequence[NDArray]) -> list[tuple[NDArray, ...]]:
        inputs = (torch.from_numpy(np.stack(arrays)).to(self.device) for arrays in (images, valid))
        with torch.inference_mode(), torch.autocast(self.device.type, torch.float16, enabled=self.half):
            outputs = self.network(*inputs)
        return list(zip(*(output.float().cpu().numpy() for output in outputs), strict=True))
