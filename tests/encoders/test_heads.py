import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.core.tiling import CORE
from shrug_cube.training.heads.decoder import Decoder
from shrug_cube.training.heads.table import build_head
from shrug_cube.training.network import Network
from shrug_cube.training.torch_runtime import TorchRuntime
from tests.encoders.builders import exported, small_encoder, stir

HEADS = {
    "single": {"kind": "light", "members": 1},
    "light dropout": {"kind": "light-dropout", "passes": 4},
    "paper ensemble": {"kind": "paper", "channels": 32, "members": 2},
    "paper dropout": {"kind": "paper-dropout", "channels": 32, "passes": 2},
}


def head_of(name, grid=14):
    torch.manual_seed(0)
    config = {"bands": 6, "width": 32, "grid": grid, **HEADS[name]}
    return stir(build_head(config), 0.1).eval(), config


def test_the_decoder_has_the_size_of_the_papers():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        decoder = Decoder().eval()
        assert decoder(torch.zeros(1, 196, 384)).shape == (1, 1, 224, 224)
    assert round(sum(weight.numel() for weight in decoder.parameters()) / 1e6) == 41
    assert round(counter.get_total_flops() / 1e9) == 212


@pytest.mark.parametrize("name", ["light dropout", "paper ensemble", "paper dropout"])
def test_a_head_exports_and_rebuilds_with_the_same_result_in_any_batch(name, monkeypatch):
    monkeypatch.setattr("shrug_cube.training.heads.decoder._DEPTHS", (0, 0, 0, 0))  # Exporting is slow.
    encoder = small_encoder(SHARED_BANDS)
    head, config = head_of(name)
    for module in head.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1  # One batch sets its statistics, as fitting would.
    head.train()(torch.rand(1, 6, 224, 224), torch.randn(1, 196, 32))
    images, valid = torch.rand(2, 6, 224, 224).numpy() / 3, np.ones((2, CORE, CORE), bool)
    onnx, weights = exported(Network(encoder.module, head), 6)
    rebuilt = TorchRuntime.of({"encoder": encoder.config, "head": config}, weights, "cpu", half=False)

    together, [alone] = rebuilt(images, valid), onnx(images[1:], valid[1:])
    for ours, theirs in zip(together[1], alone, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
    assert alone[2].mean() > 1e-6, "members or passes must disagree"
    np.testing.assert_array_equal(alone[2], onnx(images, valid)[1][2])


@pytest.mark.parametrize("name", ["single", "light dropout", "paper ensemble"])
@pytest.mark.parametrize("grid", [14, 16])
@torch.no_grad()
def test_fitting_sees_the_logits_that_scoring_gives(name, grid):
    head, _ = head_of(name, grid)
    image, tokens, at = (
        torch.rand(1, 6, 224, 224),
        torch.randn(1, grid**2, 32),
        torch.randint(CORE**2, (1, 50)),
    )
    whole = head(image, tokens).flatten(2)[..., at[0]].mT
    torch.testing.assert_close(head.sampled(*head.prepare(image, tokens, at), at), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["light dropout", "paper dropout"])
@torch.no_grad()
def test_dropout_fits_one_model_under_fresh_masks(name):
    head, config = head_of(name)
    single = build_head(
        {"bands": 6, "width": 32, "grid": 14, "kind": config["kind"].split("-")[0], "members": 1}
        | {key: value for key, value in config.items() if key == "channels"}
    )
    assert head.members == 1
    assert sum(w.numel() for w in head.parameters()) == sum(w.numel() for w in single.parameters())

    at = torch.randint(CORE**2, (2, 50))
    kept = head.prepare(torch.rand(2, 6, 224, 224), torch.randn(2, 196, 32), at)
    head.train()
    for module in head.modules():
        if isinstance(module, torch.nn.Dropout1d):  # The light head drops tokens' components as well.
            module.eval()
    assert not torch.equal(head.sampled(*kept, at), head.sampled(*kept, at))


def test_recomputing_members_leaves_their_gradients_as_they_are():
    tokens, at = torch.randn(1, 196, 32), torch.randint(CORE**2, (1, 50))
    gradients = []
    for recompute in (False, True):
        head = head_of("paper ensemble")[0].train()
        head.recompute = recompute
        head.sampled(None, tokens, at).square().mean().backward()
        gradients.append([weight.grad for weight in head.parameters()])
    torch.testing.assert_close(*gradients)
