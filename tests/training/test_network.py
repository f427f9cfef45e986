import numpy as np
import pytest

import shrug_cube as sc
from shrug_cube.core.layers import LAYERS
from shrug_cube.core.scoring import score_block
from shrug_cube.simulation.landscape import landscape

torch = pytest.importorskip("torch")

from shrug_cube.training.heads.light import LightHead  # noqa: E402
from shrug_cube.training.loop import bootstrap  # noqa: E402
from shrug_cube.training.references import fit_clusters  # noqa: E402
from shrug_cube.training.torch_runtime import TorchRuntime  # noqa: E402


@pytest.mark.parametrize("context", [0, 12])
def test_fitting_on_sampled_pixels_sees_the_same_network(context):
    torch.manual_seed(0)
    head = LightHead(4, 128, 14, context=context).eval()
    image, tokens, at = torch.rand(2, 4, 224, 224), torch.randn(2, 196, 128), torch.randint(192**2, (2, 300))
    head.adapt(tokens)
    dense = head(image, tokens).flatten(2).take_along_dim(at[:, None], 2).mT
    torch.testing.assert_close(head.sampled(*head.prepare(image, tokens, at), at), dense, atol=1e-4, rtol=0)


def test_members_share_no_weight():
    head = LightHead(4, 128, 14).eval()
    logits = head(torch.rand(1, 4, 224, 224), torch.randn(1, 196, 128))[0]
    first, second = (
        torch.autograd.grad(logits[m].sum(), list(head.parameters()), retain_graph=True) for m in (0, 1)
    )
    assert any(gradient.any() for gradient in first)
    assert not any((a * b).any() for a, b in zip(first, second, strict=True))


def test_a_bootstrap_resamples_ground_and_not_windows():
    sources = np.repeat(np.arange(300), 3)[:, None]
    weights = bootstrap(sources, 10, np.random.default_rng(0))
    np.testing.assert_array_equal(weights[::3], weights[1::3])
    assert (weights == 0).mean() == pytest.approx(1 / np.e, abs=0.03)


def test_the_elbow_finds_the_number_of_clusters():
    rng = np.random.default_rng(0)
    points = np.repeat(np.eye(6), 50, 0) + rng.normal(0, 0.03, (300, 6))
    assert len(fit_clusters(points, "elbow", 0).centroids) == 6


DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("half", "tolerance"), [(False, 1e-4), (True, 0.03)])
def test_torch_in_batches_agrees_with_onnx(device, half, tolerance):
    model = sc.Model.load("burn-scar")
    cube = landscape(300)[0].isel(y=slice(150))
    planes = [cube[band].values for band in model.bands], cube["quality"].values
    runtime = TorchRuntime.of(model.manifest.network, model.weights(), device, half=half)
    ours, theirs = (
        score_block(*planes, run, model.judge, threshold=0.2) for run in (runtime, model.runtime())
    )
    for name in LAYERS:
        if name == "mask":
            assert (ours[name] != theirs[name]).mean() < 1e-3
        elif name in ("decision", "reason"):
            settled = abs(theirs["risk"] - 0.2) > tolerance
            assert settled.any() and (ours[name] == theirs[name])[settled].all()
        else:
            np.testing.assert_allclose(ours[name], theirs[name], atol=tolerance, rtol=tolerance, err_msg=name)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_an_error_and_not_a_silent_switch():
    with pytest.raises(sc.InputError, match="no CUDA GPU"):
        landscape(32)[0].shrug.score("water", device="cuda").compute()
