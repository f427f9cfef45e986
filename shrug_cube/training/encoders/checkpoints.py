"""Read encoder checkpoints, safely and strictly, under the names that timm gives a ViT's weights."""

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from shrug_cube.core.tiling import WINDOW
from shrug_cube.errors import ModelError
from shrug_cube.training.encoders.table import Layout

State = dict[str, Tensor]

PATCHES = "patch_embed.proj.weight"
_MODALITIES = {"terramind-l2a": "untok_sen2l2a@224", "terramind-l1c": "untok_sen2l1c@224"}
_FIRST_BLOCK = re.compile(r"(.*\.|)(?:blocks|encoder)\.0\.norm1\.weight")
_NOT_THE_ENCODER = re.compile(r"student|momentum|tokenizer|decoder")
_UNUSED = re.compile(
    r"(head|head_dist|fc_norm|attn_pool|norm|blocks|mask_token|decoder\w*|temporal_embed_enc|location_embed_enc)\b"
)


def read(path: Path) -> State:
    """The tensors of the one ViT in a file, whatever a training script wrapped around it."""
    try:
        if path.suffix.lower() == ".safetensors":
            content = load_file(path)
        else:
            with torch.serialization.safe_globals([Namespace]):  # DINO and MAE keep their arguments in one.
                content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise anything.
        raise ModelError(
            f"{path} cannot be read as plain weights ({type(error).__name__}): it is damaged, is no checkpoint, "
            "or holds Python objects, which are never loaded. Download it again, or save its state dict alone."
        ) from error
    state = dict(_tensors(content, ""))
    found = [match[1] for key in state if (match := _FIRST_BLOCK.fullmatch(key))]
    prefixes = [prefix for prefix in found if not _NOT_THE_ENCODER.search(prefix)] or found
    if len(prefixes) != 1:
        raise ModelError(f"{path} holds {len(prefixes)} ViTs. Give a file with the state dict of one.")
    return {
        key.removeprefix(prefixes[0]): value for key, value in state.items() if key.startswith(prefixes[0])
    }


def _tensors(content: Any, prefix: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield prefix.removesuffix("."), content
    elif isinstance(content, Mapping) and prefix.count(".") < 16:
        for key, value in content.items():
            yield from _tensors(value, f"{prefix}{key}.")


def layout_of(state: State) -> Layout:
    if PATCHES in state:
        return "prithvi" if state[PATCHES].ndim == 5 else "timm"
    l2a = f"encoder_embeddings.{_MODALITIES['terramind-l2a']}.proj.weight" in state
    return "terramind-l2a" if l2a else "terramind-l1c"


def to_timm(state: State, layout: Layout, path: Path) -> State:
    """The same ViT under timm's names."""
    try:
        if layout == "prithvi":
            width, bands, _, patch, _ = state[PATCHES].shape
            patches = state[PATCHES].reshape(width, bands, patch, patch)
            state = state | {PATCHES: patches, "pos_embed": _prithvi_positions(width, WINDOW // patch)}
        elif layout != "timm":
            state = _from_terramind(state, _MODALITIES[layout])
        _, _, _, _ = state[PATCHES].shape
    except (KeyError, RuntimeError, ValueError) as error:
        raise ModelError(
            f"{path} does not hold a patch embedding in the layout of {layout} ({error}). Check that it is "
            "the named encoder's file."
        ) from error
    return state


def _prithvi_positions(width: int, grid: int) -> Tensor:
    """Sines and cosines of column, row and frame. Prithvi's own table is for four frames, and we show one."""
    index = torch.arange(grid * grid, dtype=torch.float64)
    waves = []
    for position, sixteenths in ((index % grid, 3), (index // grid, 3), (index * 0, 2)):
        count = width // 16 * sixteenths
        angles = position[:, None] / 10_000 ** (torch.arange(count) / count)
        waves += [angles.sin(), angles.cos()]
    return nn.functional.pad(torch.cat(waves, 1), (0, 0, 1, 0))[None].float()


def _from_terramind(state: State, modality: str) -> State:
    weight, shift, positions = (
        state[f"encoder_embeddings.{modality}.{name}"] for name in ("proj.weight", "mod_emb", "pos_emb")
    )
    names = {"encoder.": "blocks.", "encoder_norm.": "norm."}
    if "encoder.0.mlp.fc3.weight" in state:
        names |= {".fc1.": ".fc1_g.", ".fc3.": ".fc1_x."}
    out = {
        PATCHES: weight.unflatten(1, (16, 16, -1)).permute(0, 3, 1, 2),
        "patch_embed.proj.bias": shift.flatten(),
        "pos_embed": positions,
    }
    for key, value in state.items():
        if key.startswith(("encoder.", "encoder_norm.")):
            for theirs, ours in names.items():
                key = key.replace(theirs, ours)
            out[key] = value
    return out


def depth_of(state: State) -> int:
    return len({key.split(".")[1] for key in state if key.startswith("blocks.")})


def load_strictly(vit: Any, state: State, path: Path) -> None:
    """Every weight of ``vit`` must come from ``state``, which may hold nothing else but later layers."""
    wanted = vit.state_dict()
    kept = tuple(f"blocks.{index}." for index in range(len(vit.blocks)))
    faults = [f"it lacks {key}" for key in wanted if key not in state]
    for key, value in state.items():
        if key not in wanted:
            if key.startswith(kept) or not _UNUSED.match(key):
                faults.append(f"its {key} has no place")
        elif value.shape != wanted[key].shape:
            faults.append(f"its {key} has shape {list(value.shape)}, not {list(wanted[key].shape)}")
        elif not value.isfinite().all():
            faults.append(f"its {key} is not finite")
    if faults:
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        raise ModelError(
            f"{path} does not fit this encoder: {faults[0]}{more}. Name the encoder that it was made for in "
            "encoder= (--encoder), and give the file as weights= (--weights)."
        )
    vit.load_state_dict({key: state[key] for key in wanted})
