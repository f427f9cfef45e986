"""Maps of burn scars, floods and landslides that say, tile by tile, whether to trust them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shrug_cube import accessor as accessor
from shrug_cube.errors import (
    BandError,
    InputError,
    LabelError,
    LimitError,
    MissingExtraError,
    ModelError,
    OutputError,
    RadiometryError,
    ShrugError,
    SourceError,
)

if TYPE_CHECKING:
    from shrug_cube import openeo as openeo
    from shrug_cube.analysis.deciles import deciles as deciles
    from shrug_cube.analysis.evaluation import Evaluation as Evaluation
    from shrug_cube.analysis.evaluation import evaluate as evaluate
    from shrug_cube.analysis.selector import Selector as Selector
    from shrug_cube.model.model import Model as Model
    from shrug_cube.outputs.evaluations.files import open_evaluation as open_evaluation
    from shrug_cube.outputs.storage.reopen import open_result as open_result
    from shrug_cube.sources.loading import load as load
    from shrug_cube.sources.stac.search import search as search
    from shrug_cube.training.fitting import fit as fit

__version__ = "0.1.0"

# Imported on first use: an openEO worker has none of their dependencies, and a command starts sooner.
_HOMES = {
    "Evaluation": "analysis.evaluation",
    "Model": "model.model",
    "Selector": "analysis.selector",
    "deciles": "analysis.deciles",
    "evaluate": "analysis.evaluation",
    "fit": "training.fitting",
    "load": "sources.loading",
    "open_evaluation": "outputs.evaluations.files",
    "open_result": "outputs.storage.reopen",
    "search": "sources.stac.search",
}

__all__ = [
    "BandError",
    "Evaluation",
    "InputError",
    "LabelError",
    "LimitError",
    "MissingExtraError",
    "Model",
    "ModelError",
    "OutputError",
    "RadiometryError",
    "Selector",
    "ShrugError",
    "SourceError",
    "deciles",
    "evaluate",
    "fit",
    "load",
    "open_evaluation",
    "open_result",
    "openeo",
    "search",
]


def __getattr__(name: str) -> Any:
    if name == "openeo":
        return import_module("shrug_cube.openeo")
    if name in _HOMES:
        return getattr(import_module(f"shrug_cube.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'shrug_cube' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
