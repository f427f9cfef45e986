"""Checkpoints in the published layouts, with random weights."""

from functools import cache

import timm
import torch

from shrug_cube.model.onnx_runtime import OnnxRuntime
from shrug_cube.training.encoders.loading import Encoder, build_encoder
from shrug_cube.training.export import export, weights_of


@torch.no_grad()
def stir(module, spread=0.03):
    """Move every weight off its initial value, so that no norm or bias can go missing unnoticed."""
    for weight in module.parameters():
        weight.add_(torch.randn_like(weight), alpha=spread)
    return module


@cache
def ssl4eo_state(bands=13):
    """The state dict of an SSL4EO ViT-S/16."""
    torch.manual_seed(bands)
    vit = timm.create_model("vit_small_patch16_224", in_chans=bands, num_classes=0)
    return dict(stir(vit).state_dict())


def first_block(state):
    """A smaller checkpoint, for tests of what lies around the weights."""
    return {
        k: v.clone() for k, v in state.items() if not k.startswith("blocks.") or k.startswith("blocks.0.")
    }


def small_encoder(bands):
    count = len(bands)
    config = {
        "channels": list(range(count)),
        "mean": [0.1] * count,
        "std": [0.1] * count,
        "gain": 1,
        "clip": True,
    }
    config |= {"width": 32, "depth": 1, "heads": 2, "patch": 16, "class_token": True, "gated": False}
    config |= {"eps": 1e-6, "norm": True}
    module = build_encoder(config).eval().requires_grad_(False)
    module.vit.init_weights()
    return Encoder("small", module, config)


def exported(network, bands):
    """The network in ONNX Runtime, and its weights."""
    graph, names = export(network, bands)
    weights = weights_of(network)
    return OnnxRuntime(graph, {name: weights[name] for name in names}), weights
