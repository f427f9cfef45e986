"""Our encoders against TorchGeo's and TerraTorch's own models, on random weights in the published layouts."""

import numpy as np
import pytest
import torch

from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS
from shrug_cube.training.encoders.loading import build_encoder, load_encoder
from shrug_cube.training.encoders.table import ENCODERS
from shrug_cube.training.heads.table import build_head
from shrug_cube.training.network import Network
from tests.encoders.builders import exported, ssl4eo_state, stir

pytestmark = pytest.mark.filterwarnings("ignore")

L2A = [band for band in SCHEMA if band != "B10"]
TORCHGEO = {
    "ssl4eo-s12-moco": "SENTINEL2_ALL_MOCO",
    "ssl4eo-s12-dino": "SENTINEL2_ALL_DINO",
    "ssl4eo-s12-mae": "SENTINEL2_ALL_MAE",
    "ssl4eo-l-moco": "LANDSAT_ETM_SR_MOCO",
    "ssl4eo-l-simclr": "LANDSAT_ETM_SR_SIMCLR",
}


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def torchgeo():
    return pytest.importorskip("torchgeo.models")


@pytest.fixture
def prithvi():
    return pytest.importorskip("terratorch.models.backbones.prithvi_vit")


@pytest.fixture
def terramind():
    return pytest.importorskip("terratorch.models.backbones.terramind.model.terramind_register")


def standardised(image, mean, std):
    return (image * 10_000 - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]


def assert_same(encoder, image, expected):
    torch.testing.assert_close(encoder.module(image), expected, atol=3e-4, rtol=0)
    rebuilt = build_encoder(encoder.config).eval()
    rebuilt.load_state_dict(encoder.module.state_dict())
    assert torch.equal(rebuilt(image), encoder.module(image))


def test_the_table_points_at_torchgeos_files(torchgeo):
    for ours, theirs in TORCHGEO.items():
        weights = torchgeo.ViTSmall16_Weights[theirs]
        assert ENCODERS[ours].hub.url == weights.url.replace("//hf.co/", "//huggingface.co/")
        assert len(ENCODERS[ours].bands) == weights.meta["in_chans"]


@pytest.mark.parametrize(
    ("name", "slots"), [("ssl4eo-s12-moco", [1, 2, 3, 8, 11, 12]), ("ssl4eo-l-moco", range(6))]
)
def test_ssl4eo_gives_torchgeos_tokens_with_absent_bands_as_zeros(torchgeo, tmp_path, name, slots):
    weights = torchgeo.ViTSmall16_Weights[TORCHGEO[name]]
    count = weights.meta["in_chans"]
    torch.save(ssl4eo_state(count), tmp_path / "weights.pth")
    theirs = torchgeo.vit_small_patch16_224(in_chans=count, num_classes=0, weight_init="skip").eval()
    theirs.load_state_dict(ssl4eo_state(count))

    image = torch.rand(1, 6, 224, 224) * 1.2 - 0.1
    stored = torch.zeros(1, count, 224, 224)
    stored[:, list(slots)] = (
        (image * 10_000).clamp(0, 10_000) if count == 13 else (image / 0.3 * 255).clamp(0, 255)
    )
    [normalise] = [step for step in weights.transforms if type(step).__name__ == "Normalize"]
    encoder = load_encoder(name, SHARED_BANDS[::-1], weights=tmp_path / "weights.pth")
    assert_same(encoder, image.flip(1), theirs.forward_features(normalise(stored))[:, 1:])


def test_the_table_agrees_with_terratorch_on_prithvi(prithvi):
    for name in (name for name in ENCODERS if name.startswith("prithvi")):
        ours, key = ENCODERS[name], name.replace("-", "_")
        theirs, hub = prithvi.prithvi_cfgs[key], prithvi.pretrained_weights[key]
        assert (ours.hub.repo, ours.hub.filename) == (hub["hf_hub_id"], hub["hf_hub_filename"])
        assert [
            ours.width,
            ours.depth,
            ours.heads,
            [1, ours.patch, ours.patch],
            list(ours.mean),
            list(ours.std),
        ] == [theirs[field] for field in ("embed_dim", "depth", "num_heads", "patch_size", "mean", "std")]


@pytest.mark.parametrize(("variant", "depth"), [("prithvi_eo_v2_tiny_tl", 12), ("prithvi_eo_v2_600", 1)])
def test_prithvi_gives_terratorchs_tokens(prithvi, tmp_path, variant, depth):
    path, build = tmp_path / ENCODERS[variant.replace("_", "-")].hub.filename, getattr(prithvi, variant)
    whole = prithvi.PrithviMAE(
        **prithvi.prithvi_cfgs[variant] | {"num_frames": 4, "depth": depth, "decoder_depth": 1}
    )
    torch.save(stir(whole, 0.01).state_dict(), path)
    theirs = build(pretrained=True, ckpt_path=str(path), depth=depth).eval()

    image = torch.rand(1, 6, 224, 224) / 2
    expected = theirs(standardised(image, prithvi.PRITHVI_V2_MEAN, prithvi.PRITHVI_V2_STD))[-1][:, 1:]
    by_name = {"name": variant, "weights": tmp_path} if depth > 1 else {"name": path}
    assert_same(load_encoder(bands=SHARED_BANDS, **by_name), image, expected)


def test_the_table_agrees_with_terratorch_on_terramind(terramind, monkeypatch):
    monkeypatch.setattr(terramind, "build_terrammind_vit", dict)
    for name in (name for name in ENCODERS if name.startswith("terramind")):
        ours, key = ENCODERS[name], name.removesuffix("-l1c").replace("-", "_")
        theirs, hub = getattr(terramind, key)(), terramind.pretrained_weights[key]
        modality = f"untok_sen2{'l1c' if name.endswith('l1c') else 'l2a'}@224"
        assert (ours.hub.repo, ours.hub.filename) == (hub["hf_hub_id"], hub["hf_hub_filename"])
        assert [ours.width, ours.depth, ours.heads, ours.gated] == [
            theirs[field] for field in ("dim", "encoder_depth", "num_heads", "gated_mlp")
        ]
        assert list(ours.mean) == terramind.v1_pretraining_mean[modality]
        assert list(ours.std) == terramind.v1_pretraining_std[modality]


def test_terramind_gives_terratorchs_tokens_for_a_subset_of_bands(terramind, tmp_path):
    path = tmp_path / "TerraMind_v1_tiny.pt"
    torch.save(stir(terramind.terramind_v1_tiny(modalities=["S2L2A", "S2L1C", "S1GRD"])).state_dict(), path)
    words = ["BLUE", "GREEN", "RED", "NIR_NARROW", "SWIR_1", "SWIR_2"]
    image = torch.rand(1, 6, 224, 224) / 2
    for name, modality, bands in (
        ("terramind-v1-tiny", "S2L2A", L2A),
        ("terramind-v1-tiny-l1c", "S2L1C", SCHEMA),
    ):
        theirs = terramind.terramind_v1_tiny(
            modalities=[modality], ckpt_path=str(path), bands={modality: words}
        )
        mean, std = (
            [table[f"untok_sen2{modality[2:].lower()}@224"][bands.index(band)] for band in SHARED_BANDS]
            for table in (terramind.v1_pretraining_mean, terramind.v1_pretraining_std)
        )
        expected = theirs.eval()(standardised(image, mean, std))[-1]
        assert_same(load_encoder(name, SHARED_BANDS, weights=tmp_path), image, expected)


def test_gated_terramind_gives_terratorchs_tokens_in_torch_and_onnx(terramind, tmp_path, monkeypatch):
    build = terramind.build_terrammind_vit
    monkeypatch.setattr(
        terramind, "build_terrammind_vit", lambda **given: build(**given | {"encoder_depth": 1})
    )
    theirs = stir(terramind.terramind_v1_base(modalities=["S2L2A"]), 0.01).eval()
    torch.save(
        {"state_dict": {f"model.encoder.{k}": v for k, v in theirs.state_dict().items()}}, tmp_path / "a.ckpt"
    )

    image = torch.rand(1, 12, 224, 224) / 2
    statistics = (
        table["untok_sen2l2a@224"] for table in (terramind.v1_pretraining_mean, terramind.v1_pretraining_std)
    )
    expected = theirs(standardised(image, *statistics))[-1]
    encoder = load_encoder(tmp_path / "a.ckpt", L2A)
    assert_same(encoder, image, expected)

    head = build_head({"kind": "light", "bands": 12, "width": 768, "grid": 14, "members": 1})
    onnx, _ = exported(Network(encoder.module, head), 12)
    [outputs] = onnx(image.numpy(), np.ones((1, 192, 192)))
    np.testing.assert_allclose(outputs[-1], expected[0].view(14, 14, -1)[1:-1, 1:-1].mean((0, 1)), atol=3e-4)
