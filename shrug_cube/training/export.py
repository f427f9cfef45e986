"""Export the network as an ONNX graph that takes its weights by name."""

import logging
import warnings

import onnx
import torch
from onnxscript import optimizer

from shrug_cube.core.tiling import CORE, WINDOW
from shrug_cube.core.uncertainty import MEASURES
from shrug_cube.model.archive import Arrays
from shrug_cube.training.network import Network


def weights_of(network: torch.nn.Module) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def export(network: Network, bands: int) -> tuple[bytes, list[str]]:
    """The graph without weights, and the names of those that it takes. It serves any fit of this network."""
    example = torch.rand(1, bands, WINDOW, WINDOW), torch.ones(1, CORE, CORE)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().eval(),
            example,
            input_names=["image", "valid"],
            output_names=[*MEASURES, "embedding"],
            opset_version=18,  # From 19 on, ONNX Runtime pools ten times slower.
            optimize=False,  # It would fold weights into constants. ONNX Runtime does that on loading.
            verbose=False,
        )
    assert program is not None
    optimizer.inline(program.model)
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    state = network.state_dict()
    names = []
    for tensor in model.graph.initializer:
        if tensor.name in state:
            onnx.external_data_helper.set_external_data(tensor, "weights", 0, len(tensor.raw_data))
            tensor.ClearField("raw_data")
            names.append(tensor.name)
    # The exporter notes source paths and stack traces, which are the maker's own business.
    for item in (
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.initializer,
    ):
        del item.metadata_props[:]
    del model.graph.value_info[:]
    return model.SerializeToString(), names
