"""A user's choice of encoder, head and method, turned into what fitting takes. Importing it needs no torch."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from shrug_cube.errors import InputError, require
from shrug_cube.training.encoders.table import DEFAULT

if TYPE_CHECKING:
    from shrug_cube.sources.labelled.scenes import Reading
    from shrug_cube.training.encoders.loading import Encoder, Weights
    from shrug_cube.training.pipeline import Recipe

HEADS = ("light", "paper")
METHODS = ("ensemble", "dropout", "single")

_LIGHT_DEPTH = 2
_PAPER_WIDTH = 1280
_RANGES = {"depth": (1, 100), "members": (2, 100), "reference_tiles": (30, 1_000_000)}
_WIDTHS = {"light": (1, 256), "paper": (16, 2 * _PAPER_WIDTH)}


@dataclass(frozen=True)
class Options:
    """How to fit.

    Attributes:
        encoder: A name in ``ENCODERS``, ``"timm:NAME"`` for a timm ViT, or the path of a checkpoint.
        depth: How many of the encoder's blocks to run. By default 2 for the light head and all for the paper's.
        weights: A folder that holds the named encoder's published file, or another file in its layout.
        head: ``"light"``, or ``"paper"`` for the paper's decoder, which at full width needs a GPU.
        width: The light head's hidden units (12), or the channels of the decoder's widest layers (1280).
        method: ``"ensemble"`` of bootstrapped members, MC ``"dropout"``, or a ``"single"`` model.
        members: How many members, or dropout passes.
        k: How many OOD clusters, or ``"elbow"``.
        reference: Imagery to take as familiar in place of the labelled: SSL4EO-S12, other files, or cubes.
        reference_tiles: How many tiles to draw from it at most.
    """

    encoder: str | os.PathLike[str] = DEFAULT
    depth: int | None = None
    weights: str | os.PathLike[str] | None = None
    head: str = "light"
    width: int | None = None
    method: str = "ensemble"
    members: int = 10
    k: int | str = 15
    reference: Any = None
    reference_tiles: int = 5000

    def __post_init__(self) -> None:
        for name, choices in (("head", HEADS), ("method", METHODS)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"There is no {name} {value!r}. Choose from: {', '.join(choices)}.")
        for name, (low, high) in (_RANGES | {"width": _WIDTHS[self.head], "k": (2, 1000)}).items():
            value = getattr(self, name)
            if isinstance(value, Integral) and low <= int(value) <= high:
                object.__setattr__(self, name, int(value))
            elif (name, value) not in (("depth", None), ("width", None), ("k", "elbow")):
                other = " or 'elbow'" * (name == "k")
                raise InputError(f"{name} must be a whole number from {low} to {high}{other}, not {value!r}.")

    @cached_property
    def _found(self) -> Weights:
        require("train", "torch", "timm", "onnx", "onnxscript")
        from shrug_cube.training.encoders.loading import find_weights

        return find_weights(self.encoder, self.weights)

    def fetch(self) -> tuple[str, ...]:
        """Get the weights now, so as to fail before any data is read. Returns the bands that they know."""
        bands = self._found.bands
        if self.reference is not None:
            from shrug_cube.training.unlabelled import existing

            existing(self.reference)
        return bands

    def apply(self, recipe: Recipe, reading: Reading | None = None) -> tuple[Encoder, Recipe]:
        """The encoder for ``recipe.bands``, and the recipe with these choices. ``reading`` is for ``reference``."""
        depth = self.depth or min(
            self._found.depth, _LIGHT_DEPTH if self.head == "light" else self._found.depth
        )
        encoder = self._found.load(recipe.bands, depth)
        chosen = {"depth": depth, "head": self.head, "method": self.method, "k": self.k}
        recipe = replace(recipe, head=self._head(), k=self.k, training={**recipe.training, **chosen})
        if self.head == "paper":
            # The paper's loss and rate. Narrower layers need a higher rate to move their outputs as much.
            rate = 5e-5 * _PAPER_WIDTH / (self.width or _PAPER_WIDTH)
            schedule = replace(recipe.schedule, steps=6000, batch=4, pixels=4096, rate=rate, loss="dice")
            recipe = replace(recipe, schedule=schedule)
        return encoder, recipe if self.reference is None else self._with_reference(recipe, reading)

    def _head(self) -> dict[str, Any]:
        sizes = {"light": ("hidden", "context"), "paper": ("channels",)}[self.head] if self.width else ()
        head = {"kind": self.head, **dict.fromkeys(sizes, self.width)}
        if self.method == "dropout":
            return head | {"kind": f"{self.head}-dropout", "passes": self.members}
        return head | {"members": self.members if self.method == "ensemble" else 1}

    def _with_reference(self, recipe: Recipe, reading: Reading | None) -> Recipe:
        from shrug_cube.sources.labelled.scenes import Reading
        from shrug_cube.training.unlabelled import find_pieces, stream_features

        reference = partial(
            stream_features,
            pieces=find_pieces(self.reference, reading or Reading(), unscaled=recipe.unit is not None),
            bands=recipe.bands,
            count=self.reference_tiles,
            unit=recipe.unit,
            seed=recipe.seed,
            progress=recipe.progress,
        )
        return replace(
            recipe, reference=reference, training={**recipe.training, "reference": "other imagery"}
        )
