import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import save_file

from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS
from shrug_cube.errors import BandError, InputError, ModelError
from shrug_cube.training.encoders.loading import build_encoder, find_weights, load_encoder
from shrug_cube.training.encoders.table import DEFAULT, ENCODERS, TIMM_DINO, TIMM_DINO_WEIGHTS
from shrug_cube.training.options import Options
from tests.encoders.builders import first_block, ssl4eo_state, stir


@pytest.fixture(scope="module")
def state():
    return first_block(ssl4eo_state())


@pytest.fixture
def saved(tmp_path):
    def save(content):
        torch.save(content, tmp_path / "checkpoint.pth")
        return tmp_path / "checkpoint.pth"

    return save


def under(prefix, state, factor=1):
    return {prefix + key: value * factor for key, value in state.items()}


WRAPPINGS = {
    "moco": lambda s: {
        "epoch": 99,
        "state_dict": under("module.momentum_encoder.", s, 2)
        | under("module.base_encoder.", s | {"head.0.weight": torch.ones(4, 384)}),
    },
    "dino": lambda s: {
        "student": under("module.backbone.", s, 2),
        "teacher": under("backbone.", s) | {"head.mlp.0.weight": torch.ones(4, 384)},
        "args": Namespace(arch="vit_small"),
    },
    "mae": lambda s: {
        "model": s | {"mask_token": torch.ones(1), "decoder_blocks.0.norm1.weight": torch.ones(512)},
        "optimizer": {"state": {0: {"exp_avg": torch.ones(1)}}},
    },
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_training_scripts_checkpoint_gives_its_encoder(state, saved, wrapping):
    encoder = load_encoder(saved(WRAPPINGS[wrapping](state)), SCHEMA)
    torch.testing.assert_close(dict(encoder.module.vit.state_dict()), state, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"norm.weight": None}, "lacks norm.weight"),
        ({"blocks.0.attn.qkv.bias": None}, "lacks blocks.0.attn.qkv.bias"),
        ({"blocks.0.ls1.gamma": torch.ones(384)}, "ls1.gamma has no place"),
        ({"reg_token": torch.ones(1, 4, 384)}, "reg_token has no place"),
        ({"pos_embed": torch.ones(1, 50, 384)}, r"shape \[1, 50, 384\]"),
        ({"cls_token": torch.full((1, 1, 384), torch.nan)}, "not finite"),
        ({"patch_embed.proj.weight": torch.ones(384, 2, 16, 16)}, "2 bands"),
        ({"patch_embed.proj.weight": None}, "patch embedding"),
        ({"blocks.0.norm1.weight": None}, "0 ViTs"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(state, saved, change, message):
    with pytest.raises(ModelError, match=message):
        load_encoder(saved({k: v for k, v in (state | change).items() if v is not None}), SCHEMA)


def test_another_encoders_file_is_refused(state, saved):
    with pytest.raises(ModelError, match=r"has 1 blocks, but .* has 12"):
        load_encoder(DEFAULT, SCHEMA, weights=saved(state))
    with pytest.raises(ModelError, match="is for 13 bands"):
        load_encoder("ssl4eo-l-moco", SCHEMA, weights=saved(ssl4eo_state()))


def test_objects_in_a_checkpoint_are_never_built(state, saved, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with pytest.raises(ModelError, match="never loaded"):
        load_encoder(saved(state | {"extra": Touches()}), SCHEMA)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"PK\x03\x04"])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=f"{name} cannot be read"):
        load_encoder(tmp_path / name, SCHEMA)


def test_missing_weights_name_the_alternatives(tmp_path):
    with pytest.raises(ModelError) as error:
        Options(weights=tmp_path).fetch()
    assert all(part in str(error.value) for part in (ENCODERS[DEFAULT].hub.url, TIMM_DINO, "weights="))


def test_the_published_file_is_checked_against_its_checksum(tmp_path, state):
    torch.save(state, tmp_path / ENCODERS[DEFAULT].hub.filename)
    with pytest.raises(ModelError, match="checksum"):
        Options(weights=tmp_path).fetch()


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("ssl4eo-s12-mocco", InputError, "Did you mean ssl4eo-s12-moco"),
        ("timm:resnet18", ModelError, "no plain ViT"),
        ("timm:swin_tiny_patch4_window7_224", ModelError, "no plain ViT"),
        ("timm:vit_small_patch16_224.nonsense", ModelError, "no plain ViT"),
        ("timm:local-dir:folder", ModelError, "no plain ViT"),
    ],
)
def test_an_unknown_encoder_is_refused(name, error, message):
    with pytest.raises(error, match=message):
        find_weights(name)


def test_a_band_fills_only_its_own_slot_or_its_absent_partners(state, saved):
    weights = find_weights(saved(state))
    patches = weights.load(["B08", "B04", "B03"]).module.vit.patch_embed.proj.weight
    assert torch.equal(patches, state["patch_embed.proj.weight"][:, [2, 3, 7]])
    with pytest.raises(BandError, match="at least 3"):
        weights.load(["B04", "B08"])
    with pytest.raises(InputError, match="from 1 to 1"):
        weights.load(SCHEMA, depth=2)
    landsat = load_encoder(saved(first_block(ssl4eo_state(6))), ["B01", "B08", "B04", "B03"])
    assert landsat.config["channels"] == [3, 2, 1]


@torch.no_grad()
def test_the_published_dino_gives_timms_tokens():
    theirs = timm.create_model("vit_small_patch16_224.dino", weight_init="skip").eval()
    timm.models.load_checkpoint(theirs, str(TIMM_DINO_WEIGHTS.fetch()))
    image = torch.rand(1, 6, 224, 224) * 0.5 + 0.01
    mean, std = (torch.tensor(theirs.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
    picture = ((image[:, [5, 3, 2]] / 0.6).sqrt() - mean) / std

    weights = find_weights(TIMM_DINO)
    [second] = theirs.forward_intermediates(
        picture, [1], output_fmt="NLC", intermediates_only=True, stop_early=True
    )
    torch.testing.assert_close(weights.load(SHARED_BANDS, 2).module(image), second)
    assert weights.load(["B02", "B03", "B04"], 1).config["channels"] == [2, 1, 0]
    assert weights.hub == TIMM_DINO_WEIGHTS
    assert find_weights(TIMM_DINO_WEIGHTS.fetch()).hub is None, "a user's file is embedded in the model"


@pytest.mark.parametrize("architecture", ["vit_small_patch14_reg4_dinov2", "vit_small_patch16_dinov3"])
@torch.no_grad()
def test_other_timm_vits_load_as_timm_loads_them(tmp_path, architecture):
    path = tmp_path / "model.safetensors"
    save_file(stir(timm.create_model(architecture, depth=1)).state_dict(), path)
    theirs = timm.create_model(
        architecture, pretrained=True, pretrained_cfg_overlay={"file": str(path)}, depth=1, img_size=224
    ).eval()
    encoder = load_encoder(f"timm:{architecture}", ["B04", "B03", "B02"], weights=tmp_path)
    rebuilt = build_encoder(encoder.config).eval()
    rebuilt.load_state_dict(encoder.module.state_dict())

    picture = torch.rand(1, 3, 224, 224) * 0.9 + 0.1
    expected = theirs.forward_features((picture - rebuilt.mean) / rebuilt.std)[:, 5:]
    torch.testing.assert_close(rebuilt(picture**2 * 0.6), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "wrong",
    [
        {"head": "unet"},
        {"method": "mc"},
        {"k": 1},
        {"k": "auto"},
        {"depth": 0},
        {"members": 2.5},
        {"width": 0},
    ],
)
def test_a_wrong_option_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Options(**wrong)


def test_options_import_without_torch():
    code = "import sys, shrug_cube.training.options as o; o.Options(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
