"""``fit``: a model from the user's own labels, with defaults that follow from the data."""

import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from numbers import Integral, Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from shrug_cube.analysis.evaluation import check_criterion, evaluate
from shrug_cube.analysis.recalibration import recalibrated
from shrug_cube.bands.names import identify
from shrug_cube.bands.sensors import SENTINEL_2
from shrug_cube.core.signals import FAILURE_F1, SLACK
from shrug_cube.core.tiling import CORE
from shrug_cube.errors import InputError, require
from shrug_cube.model.model import Model
from shrug_cube.sources.labelled.blocks import count_cells, plan_blocks
from shrug_cube.sources.labelled.chips import StoredChip, store_chips
from shrug_cube.sources.labelled.opening import READING, open_labelled
from shrug_cube.sources.labelled.scenes import Reading, Scene
from shrug_cube.training.options import Options

if TYPE_CHECKING:
    from shrug_cube.training.pipeline import Recipe

AMPLE_PLACES = 100
"""With this many independent places, a third are kept from fitting, to prove a guarantee on."""

_LEAST = {"steps": 1, "windows": 24, "tiles": 24, "folds": 2, "seed": 0}
_LOCATIONS = 500


def fit(
    data: Any,
    labels: Any = None,
    *,
    name: str | None = None,
    event: str | None = None,
    model_bands: str | Sequence[str] | None = None,
    pixel_size: float | None = None,
    failure_f1: float = FAILURE_F1,
    slack: float = SLACK,
    steps: int | None = None,
    windows: int | None = None,
    tiles: int | None = None,
    folds: int = 3,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Fit heads, OOD references and a selector to labelled imagery. It needs the ``train`` extra.

    Args:
        data: A folder of chips with their labels; or a cube, imagery that ``sc.load`` reads, or a list of them.
        labels: For imagery: polygons, a raster, or a list with one for each. For chips: a folder of masks.
        name: What results call the model.
        event: What the labels mark, in words, such as ``"burn scar"``.
        model_bands: The bands that the model will need. By default, all that the data have.
        pixel_size: In metres, for imagery with no georeference, so that other resolutions can be noticed.
        failure_f1: A tile fails below this F1.
        slack: The share of a tile's pixels that is added to both sides of its F1.
        steps: At most this many steps for each fit of the heads.
        windows: How many windows the heads learn from.
        tiles: How many held-out windows the selector learns from. These three follow the amount of labels.
        folds: Into how many groups the places are split, each held out in turn.
        seed: The same data, seed and machine give the same model.
        device: ``"cpu"`` or ``"cuda"``. By default, a CUDA GPU where there is one.
        progress: Whether to show progress bars.
        **options: How to read the data, as for ``sc.evaluate``: ``bands``, ``sensor``, ``scale``, ``offset``,
            ``split``, ``area``, ``date_column``, ``event_values``. How to fit, as in ``Options``: ``encoder``,
            ``depth``, ``weights``, ``head``, ``width``, ``method``, ``members``, ``k``, ``reference``,
            ``reference_tiles``.

    Raises:
        LabelError: If the labels miss the imagery, hold one class or are too few.
        ModelError: If the encoder's weights cannot be had. No imagery has been read by then.
    """
    require("train", "torch", "timm", "onnx", "onnxscript")
    check_criterion(failure_f1, slack)
    _check_numbers(pixel_size, steps=steps, windows=windows, tiles=tiles, folds=folds, seed=seed)
    known = [field.name for field in fields(Options)]
    if unknown := options.keys() - {*known, *READING}:
        raise InputError(f"fit has no option {unknown.pop()!r}. See help(sc.fit).")
    method = Options(**{key: options.pop(key) for key in known if key in options})
    bands = _schema_names(model_bands)
    method.fetch()
    _check_device(device)

    from shrug_cube.training.pipeline import Recipe, fit_chips

    rng = np.random.default_rng(seed)
    labelled = open_labelled(data, labels, fitting=True, **options)
    scenes, spare = set_aside(labelled.scenes, rng)
    surveyed = tqdm(scenes, "Reading labels", leave=False, disable=not progress)
    cells = [count_cells(scene.label()) for scene in surveyed]
    blocks = plan_blocks(scenes, cells)
    ground = blocks["labelled"].sum() / CORE**2
    windows = windows or int(np.clip(8 * ground, 480, 3000))
    event = event or labelled.event or "event"

    with TemporaryDirectory(prefix="shrug-cube-") as folder:
        read = store_chips(scenes, blocks, bands, windows * CORE**2, Path(folder), rng, progress)
        if read.unit is not None:
            warnings.warn(
                "The imagery is not known to be reflectance, so the model will take values as stored in these files. "
                "If they are counts of reflectance, pass scale= and offset=: the model can then score any source.",
                stacklevel=2,
            )
        metres = [pixel_size] if pixel_size else [chip.metres for chip in read.chips if chip.metres]
        recipe = Recipe(
            name=name or ("custom" if event == "event" else event.partition(",")[0].replace(" ", "-")),
            event=event,
            new_event=labelled.new_event
            if event == labelled.event and labelled.new_event
            else f"new {event}",
            bands=read.bands,
            resolution=[round(min(metres), 2), round(max(metres), 2)] if metres else None,
            unit=read.unit,
            windows=windows,
            tiles=tiles or int(np.clip(3 * ground, 300, 1500)),
            folds=_folds(read.chips, folds),
            failure_f1=failure_f1,
            slack=slack,
            no_guarantee=f"that takes about {AMPLE_PLACES} independent places to fit on, or recalibration on others",
            training=labelled.about | _record(scenes, cells, read.chips),
            seed=seed,
            device=device,
            progress=progress,
        )
        reading = Reading(**{key: options.get(key) for key in vars(Reading())})
        encoder, recipe = method.apply(_with_steps(recipe, int(np.clip(1.5 * windows, 600, 3000))), reading)
        model = fit_chips(read.chips, encoder, _with_steps(recipe, steps) if steps else recipe).model
    if not spare:
        return model
    return recalibrated(model, evaluate(model, replace(labelled, scenes=spare), progress=progress))


def set_aside(scenes: Sequence[Scene], rng: np.random.Generator) -> tuple[list[Scene], list[Scene]]:
    """The scenes to fit on, and those of a third of the places where there are ample."""
    places = list(dict.fromkeys(scene.place for scene in scenes))
    if len(places) < AMPLE_PLACES or None in places:
        return list(scenes), []
    spare = {places[index] for index in rng.permutation(len(places))[::3]}
    return [s for s in scenes if s.place not in spare], [s for s in scenes if s.place in spare]


def _check_numbers(pixel_size: float | None, **counts: int | None) -> None:
    for name, value in counts.items():
        if value is not None and not (isinstance(value, Integral) and value >= _LEAST[name]):
            raise InputError(f"{name} must be a whole number of at least {_LEAST[name]}, not {value!r}.")
    if pixel_size is not None and not (isinstance(pixel_size, Real) and 0 < pixel_size < np.inf):
        raise InputError(f"pixel_size is a pixel's side in metres, such as 10, not {pixel_size!r}.")


def _check_device(device: str | None) -> None:
    import torch

    present = ["cpu", *["cuda"] * torch.cuda.is_available()]
    present += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if device is not None and device not in present:
        raise InputError(f"This machine has no device {device!r}. Choose from: {', '.join(present)}.")


def _schema_names(bands: str | Sequence[str] | None) -> list[str] | None:
    if bands is None:
        return None
    names = bands.split(",") if isinstance(bands, str) else list(bands)
    found = list(identify(names, None, SENTINEL_2).bands)
    if len(found) < len(names):
        raise InputError(f"model_bands takes band names. Of {', '.join(names)}, only {', '.join(found)} are.")
    return found


def _folds(chips: Sequence[StoredChip], count: int) -> dict[str, int]:
    """Places with the event are dealt out first, so that every fold has some."""
    from shrug_cube.training.pipeline import assign_folds

    holding = {chip.place for chip in chips if chip.event}
    folds = assign_folds([chip for chip in chips if chip.place in holding], count)
    others = dict.fromkeys(chip.place for chip in chips if chip.place not in holding)
    return folds | {place: index % min(count, len(holding)) for index, place in enumerate(others)}


def _with_steps(recipe: Recipe, steps: int) -> Recipe:
    return replace(recipe, schedule=replace(recipe.schedule, steps=steps))


def _record(scenes: Sequence[Scene], cells: Sequence[NDArray], chips: Sequence[StoredChip]) -> dict[str, Any]:
    """What the model keeps of its scenes: enough to know them again, and where they lie to a tenth of a degree."""
    read = {chip.scene for chip in chips}
    used = [(scene, counts) for scene, counts in zip(scenes, cells, strict=True) if scene.name in read]
    boxes = np.array([box for scene, _ in used if (box := scene.bounds())]).reshape(-1, 4)
    centres = np.unique((((boxes[:, :2] + boxes[:, 2:]) / 2 + 180) % 360 - 180).round(1), axis=0)
    lon, lat = centres[:: len(centres) // _LOCATIONS + 1].T.tolist()
    return {
        "scenes": len(used),
        "fingerprints": " ".join(scene.fingerprint(*counts.sum((1, 2)).tolist()) for scene, counts in used),
        "locations": {"lon": lon, "lat": lat} if lon else {},
    }
