"""Frozen encoders, by name or from a checkpoint: reflectance in, a grid of tokens out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch
from timm.layers import resample_abs_pos_embed
from torch import nn

from shrug_cube.bands.schema import SCHEMA, STAND_INS
from shrug_cube.errors import BandError, InputError, ModelError
from shrug_cube.model.hub import HubFile
from shrug_cube.training.encoders import checkpoints
from shrug_cube.training.encoders.checkpoints import PATCHES, State
from shrug_cube.training.encoders.table import ENCODERS, TIMM_DINO, TIMM_DINO_WEIGHTS, Published
from shrug_cube.training.encoders.vits import BandViT, PictureViT, timm_vit

Location = str | os.PathLike[str]

_PARTNERS = STAND_INS | {theirs: ours for ours, theirs in STAND_INS.items()}
_PICTURES = (("B12", "B8A", "B04"), ("B11", "B8A", "B04"), ("B8A", "B04", "B03"), ("B04", "B03", "B02"))
_FEWEST_BANDS = 3


@dataclass
class Encoder:
    """A loaded encoder.

    ``module`` maps ``(tile, band, 224, 224)`` reflectance to ``(tile, grid * grid, width)`` tokens and has
    those two attributes. ``build_encoder(config)`` gives it again without weights. ``hub_weights`` maps
    keys of its state to those of ``hub``, a safetensors file that holds them unchanged.
    """

    name: str
    module: Any
    config: dict[str, Any]
    hub: HubFile | None = None
    hub_weights: dict[str, str] = field(default_factory=dict)


def build_encoder(config: dict[str, Any]) -> nn.Module:
    return PictureViT(**config) if "architecture" in config else BandViT(**config)


def load_encoder(
    name: Location, bands: Sequence[str], depth: int | None = None, weights: Location | None = None
) -> Encoder:
    """The first ``depth`` blocks of an encoder, by default all, for imagery with ``bands``."""
    return find_weights(name, weights).load(bands, depth)


@dataclass
class Weights:
    """A checkpoint that has been read, and what it is: a row of the table, or a timm architecture."""

    name: str
    kind: Published | str
    path: Path
    state: State
    hub: HubFile | None = None  # set if scoring can take the weights from there

    @property
    def bands(self) -> tuple[str, ...]:
        return self.kind.bands if isinstance(self.kind, Published) else SCHEMA

    @property
    def depth(self) -> int:
        return checkpoints.depth_of(self.state)

    def load(self, bands: Sequence[str], depth: int | None = None) -> Encoder:
        depth = self.depth if depth is None else depth
        if not 1 <= depth <= self.depth:
            raise InputError(f"{self.name} has {self.depth} blocks. Choose a depth from 1 to {self.depth}.")
        config, state = (
            self._of_bands(self.kind, bands) if isinstance(self.kind, Published) else self._of_picture(bands)
        )
        config |= {"depth": depth, "norm": depth == self.depth}
        module: Any = build_encoder(config)
        if isinstance(module, PictureViT):
            state = _at_our_size(state, module)
        checkpoints.load_strictly(module.vit, state, self.path)
        names = {f"vit.{key}": key for key in module.vit.state_dict()} if self.hub else {}
        return Encoder(self.name, module.eval().requires_grad_(False), config, self.hub, names)

    def _of_picture(self, bands: Sequence[str]) -> tuple[dict[str, Any], State]:
        sources = (_sources(shown, bands) for shown in _PICTURES)
        longest = sorted(range(len(bands)), key=lambda index: -SCHEMA.index(bands[index]))
        channels = next((list(found.values()) for found in sources if len(found) == 3), (longest * 3)[:3])
        return {"architecture": self.kind, "channels": channels}, self.state

    def _of_bands(self, spec: Published, bands: Sequence[str]) -> tuple[dict[str, Any], State]:
        """An absent band loses its patch weights, which is to feed zeros there after normalising."""
        sources = _sources(spec.bands, bands)
        if len(sources) < _FEWEST_BANDS:
            raise BandError(
                f"{self.name} needs at least {_FEWEST_BANDS} of {', '.join(spec.bands)}, but the imagery has "
                f"{', '.join(bands)}. Load more bands, or use encoder={TIMM_DINO!r}, which takes any."
            )
        if (count := self.state[PATCHES].shape[1]) != len(spec.bands):
            raise ModelError(
                f"{self.path} is for {count} bands, but {self.name} has {len(spec.bands)}. Name the encoder "
                "that it was made for in encoder= (--encoder)."
            )
        slots = list(sources)
        same = ("gain", "clip", "width", "heads", "patch", "class_token", "gated", "eps")
        config = {name: getattr(spec, name) for name in same} | {
            "channels": list(sources.values()),
            "mean": [spec.mean[slot] if spec.mean else 0 for slot in slots],
            "std": [spec.std[slot] if spec.std else 1 for slot in slots],
        }
        return config, self.state | {PATCHES: self.state[PATCHES][:, slots]}


def _sources(wanted: Sequence[str], bands: Sequence[str]) -> dict[int, int]:
    """For each of ``wanted`` that can be had, its index and that of the band that fills it."""
    names = (b if b in bands or _PARTNERS.get(b) in wanted else _PARTNERS.get(b) for b in wanted)
    return {slot: bands.index(name) for slot, name in enumerate(names) if name and name in bands}


def _at_our_size(state: State, module: PictureViT) -> State:
    """Resample the positions of a ViT that was pretrained on pictures of another size."""
    ours = getattr(module.vit, "pos_embed", None)
    if ours is None or "pos_embed" not in state:
        return state
    prefix = ours.shape[1] - module.grid**2
    return state | {
        "pos_embed": resample_abs_pos_embed(state["pos_embed"], [module.grid] * 2, num_prefix_tokens=prefix)
    }


def find_weights(encoder: Location, weights: Location | None = None) -> Weights:
    """Read the weights of a name in the table, of ``timm:NAME``, or of a checkpoint's path.

    For a name, ``weights`` is a folder that holds its published file, or another file in the same layout.
    """
    name = str(encoder).strip()
    kind: Published | str
    if (known := name.lower().replace("_", "-")) in ENCODERS:
        name, kind, hub = known, ENCODERS[known], ENCODERS[known].hub
    elif name.lower().startswith("timm:"):
        kind, hub = _timm_weights(name[len("timm:") :].removeprefix("timm/"))
    elif (path := Path(name).expanduser()).is_file():
        return _recognise(path)
    else:
        close = "".join(f" Did you mean {match}?" for match in get_close_matches(known, ENCODERS, 1))
        raise InputError(
            f"There is no encoder or checkpoint file {name!r}.{close} Choose from: {', '.join(ENCODERS)}, "
            f"or a timm ViT such as {TIMM_DINO}."
        )

    own = weights is not None and Path(weights).expanduser().is_file()
    path = Path(weights).expanduser() if weights and own else _fetch(name, hub, weights)
    state = checkpoints.to_timm(
        checkpoints.read(path), "timm" if isinstance(kind, str) else kind.layout, path
    )
    found = Weights(f"{name} ({path.name})" if own else name, kind, path, state)
    if isinstance(kind, Published) and found.depth != kind.depth:
        raise ModelError(
            f"{path} has {found.depth} blocks, but {name} has {kind.depth}. Check that it is that encoder's file."
        )
    return replace(found, hub=hub) if hub == TIMM_DINO_WEIGHTS and not own else found


def _fetch(name: str, hub: HubFile, folder: Location | None) -> Path:
    try:
        return hub.fetch(folder)
    except ModelError as error:
        other = f"encoder={TIMM_DINO!r} (--encoder), " * (hub != TIMM_DINO_WEIGHTS)
        raise ModelError(
            f"{error} Or give the weights of {name} as weights= (--weights), or choose another encoder: "
            f"{other}one that 'shrug-cube fit --help' lists, or a checkpoint's path."
        ) from error


def _timm_weights(architecture: str) -> tuple[str, HubFile]:
    with torch.device("meta"):
        published = timm_vit(architecture).pretrained_cfg
    if not (repo := published.get("hf_hub_id")):
        raise ModelError(
            f"timm publishes no weights for {architecture}. Choose one from timm.list_pretrained('vit_*')."
        )
    hub = TIMM_DINO_WEIGHTS if repo == TIMM_DINO_WEIGHTS.repo else HubFile(repo, "model.safetensors")
    return f"{published['architecture']}.{published['tag']}", hub


def _recognise(path: Path) -> Weights:
    """A checkpoint is taken for the first encoder whose layout and patch embedding it shares."""
    state = checkpoints.read(path)
    layout = checkpoints.layout_of(state)
    state = checkpoints.to_timm(state, layout, path)
    shape = tuple(state[PATCHES].shape)
    if (layout, shape) == ("timm", (384, 3, 16, 16)):
        return Weights(f"{path.name} (as {TIMM_DINO})", TIMM_DINO.removeprefix("timm:"), path, state)
    for name, spec in ENCODERS.items():
        if (layout, shape) == (spec.layout, (spec.width, len(spec.bands), spec.patch, spec.patch)):
            return Weights(f"{path.name} (as {name})", spec, path, state)
    raise ModelError(
        f"{path} holds a ViT of width {shape[0]} for {shape[1]} bands, whose bands and normalisation are unknown. "
        "If it is a timm model, name that in encoder='timm:NAME' (--encoder) and give the file as weights= (--weights)."
    )
