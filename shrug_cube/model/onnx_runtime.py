"""The network on the CPU, through ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from shrug_cube.errors import ModelError

# From 1.29 on, ONNX Runtime reports to Microsoft unless this is set when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime as ort


class OnnxRuntime:
    """One session for all threads. Each call takes one core: tiles, not operators, run side by side."""

    batch = 1

    def __init__(self, graph: bytes, weights: Mapping[str, NDArray]) -> None:
        """``weights`` are those that the graph takes by name."""
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._weights = [ort.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
        options.add_external_initializers(list(weights), self._weights)
        try:
            self.session = ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base.
            raise ModelError(
                f"ONNX Runtime {ort.__version__} cannot load the model's network ({str(error).strip()}). "
                "Get the model again, or upgrade onnxruntime."
            ) from error

    def __call__(self, images: Sequence[NDArray], valid: Sequence[NDArray]) -> list[list[NDArray]]:
        feeds = (
            {"image": x[None], "valid": v[None].astype(np.float32)}
            for x, v in zip(images, valid, strict=True)
        )
        return [[output[0] for output in self.session.run(None, feed)] for feed in feeds]
