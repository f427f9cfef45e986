"""A model: network, OOD reference and selector, with what it expects and how well it did."""

import hashlib
import os
import threading
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from safetensors import safe_open

from shrug_cube.core.forest import Forest
from shrug_cube.core.ood import Reference
from shrug_cube.core.risk_control import CONFIDENCE, MAX_RISK, Thresholds
from shrug_cube.core.scoring import Judge, Runtime
from shrug_cube.core.signals import FAILURE_F1, SLACK
from shrug_cube.errors import InputError, ModelError, OutputError, require
from shrug_cube.model import archive
from shrug_cube.model.archive import Arrays
from shrug_cube.model.hub import HubFile
from shrug_cube.staging import whole_file

BUILT_IN = Path(__file__).parent / "builtin"


@dataclass(frozen=True)
class Manifest:
    """Everything in a model file that is not an array."""

    name: str
    event: str
    new_event: str
    bands: list[str]
    resolution: list[float] | None  # the finest and coarsest pixel trained on, in metres
    network: dict[str, Any]  # how to rebuild it in torch
    graph_weights: list[str]  # the names that the graph takes
    signals: list[str]
    picture: list[int]
    unit: float | None = None
    failure_f1: float = FAILURE_F1
    slack: float = SLACK
    hub: dict[str, Any] | None = None  # the HubFile that holds the encoder's weights, if this file does not
    hub_weights: dict[str, str] = field(default_factory=dict)  # our name: its name there
    no_guarantee: str = "too few independent places were held out"
    familiar_ranges: dict[str, list[float]] = field(default_factory=dict)
    reference_distances: dict[str, list[float]] = field(default_factory=dict)  # percentiles of familiar tiles
    training: dict[str, Any] = field(default_factory=dict)
    quality: dict[str, Any] = field(default_factory=dict)


class Model:
    """A fitted model. Get one from ``Model.load`` or ``sc.fit``; it never changes afterwards."""

    def __init__(
        self, content: bytes, origin: str = "The model", weights: str | os.PathLike[str] | None = None
    ) -> None:
        self.content = content
        self.checksum = hashlib.sha256(content).hexdigest()
        manifest, self.graph, self._weights, arrays = archive.unpack(content, origin)
        try:
            self.manifest = spec = Manifest(**manifest)
            self.thresholds = archive.unflatten(Thresholds, arrays, "thresholds")
            reference = archive.unflatten(Reference, arrays, "reference")
            forest = archive.unflatten(Forest, arrays, "forest")
        except (KeyError, TypeError) as error:
            raise archive.damaged(origin, error) from error
        self.judge = Judge(reference, forest, spec.bands, spec.signals, spec.picture, spec.unit, spec.slack)
        self.name, self.event, self.bands = spec.name, spec.event, tuple(spec.bands)
        self._folder = weights
        self._runtimes: dict[str, Runtime] = {}
        self._lock = threading.Lock()

    @classmethod
    def load(
        cls, source: "str | os.PathLike[str] | Model", weights: str | os.PathLike[str] | None = None
    ) -> "Model":
        """A built-in model by name, or a model file.

        ``weights`` is a folder that holds the encoder's published weights, for work without a network.
        """
        if isinstance(source, Model):
            return source
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"A model is a built-in name, a path or an sc.Model, not {type(source).__name__}."
            )
        name = str(source).strip().lower().replace("_", "-").replace(" ", "-")
        built_in = isinstance(source, str) and name in built_in_names()
        path = BUILT_IN / f"{name}.shrug" if built_in else Path(source).expanduser()
        if not path.is_file():
            raise ModelError(
                f"There is no model {str(source)!r}. Give a built-in name ({', '.join(built_in_names())}) "
                "or the path of a model file."
            )
        if path.stat().st_size > archive.MAX_BYTES:
            raise ModelError(
                f"{path} is past the limit of {archive.MAX_BYTES // 2**30} GiB for a model. Is it one?"
            )
        with _LOADING:
            return _opened(path.read_bytes(), str(path), None if weights is None else os.fspath(weights))

    @classmethod
    def assemble(
        cls,
        manifest: Manifest,
        graph: bytes,
        weights: Arrays,
        reference: Reference,
        forest: Forest,
        thresholds: Thresholds,
    ) -> "Model":
        parts = {"reference": reference, "forest": forest, "thresholds": thresholds}
        arrays = {
            key: array for name, part in parts.items() for key, array in archive.flatten(part, name).items()
        }
        return cls(archive.pack(asdict(manifest), graph, weights, arrays))

    def revised(
        self,
        *,
        weights: Arrays | None = None,
        forest: Forest | None = None,
        thresholds: Thresholds | None = None,
        **changes: Any,
    ) -> "Model":
        """A copy with other parts or manifest fields."""
        model = Model.assemble(
            replace(self.manifest, **changes),
            self.graph,
            weights or self._weights,
            self.judge.reference,
            forest or self.judge.forest,
            thresholds or self.thresholds,
        )
        model._folder = self._folder
        return model

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the model as one file, whole or not at all. Only another model is replaced unasked."""
        target = Path(path).expanduser()
        if target.exists() and not overwrite and target.suffix.lower() != ".shrug":
            raise OutputError(
                f"{target} exists and is not a .shrug file. Choose another path, or pass overwrite=True."
            )
        with whole_file(target) as draft:
            draft.write_bytes(self.content)
        return target

    def weights(self) -> Arrays:
        """All of the network's weights, the encoder's included. These may have to be downloaded."""
        if self.manifest.hub is None:
            return self._weights
        with safe_open(HubFile(**self.manifest.hub).fetch(self._folder), "numpy") as file:
            return self._weights | {
                ours: file.get_tensor(key) for ours, key in self.manifest.hub_weights.items()
            }

    def self_contained(self) -> "Model":
        """This model with its encoder's weights inside, for a machine without a network."""
        if self.manifest.hub is None:
            return self
        return self.revised(weights=self.weights(), hub=None, hub_weights={})

    def runtime(self, device: str = "cpu") -> Runtime:
        """The network, loaded once. ``device`` is ``"cpu"``, or ``"cuda"`` with the ``train`` extra."""
        with self._lock:
            if device not in self._runtimes:
                self._runtimes[device] = self._start(device)
            return self._runtimes[device]

    def _start(self, device: str) -> Runtime:
        if device == "cpu":
            from shrug_cube.model.onnx_runtime import OnnxRuntime

            weights = self.weights()
            return OnnxRuntime(self.graph, {name: weights[name] for name in self.manifest.graph_weights})
        if device.partition(":")[0] != "cuda":
            raise InputError(f"There is no device {device!r}. Choose 'cpu', 'cuda' or 'cuda:N'.")
        require("train", "torch", "timm")
        from shrug_cube.training.torch_runtime import TorchRuntime

        return TorchRuntime.of(self.manifest.network, self.weights(), device)

    def guarantee(self, max_risk: float = MAX_RISK) -> str:
        """What is and is not promised of accepted tiles, in a sentence."""
        rate = f"{max_risk * 100:g}%"
        if self.thresholds.at(max_risk)[1]:
            return (
                f"At most {rate} of accepted tiles fail, with {CONFIDENCE:.0%} confidence, "
                "on scenes like those that the model was calibrated on."
            )
        why = self.manifest.no_guarantee
        return f"The aim is that at most {rate} of accepted tiles fail. No guarantee holds: {why}."

    @property
    def selector(self) -> Any:
        """The model's ``Selector``: ``print(model.selector.rules())``, or ``.contributions(result.shrug.tiles())``."""
        from shrug_cube.analysis.selector import Selector

        return Selector.of(self.judge.forest, self.manifest.signals, failure_f1=self.manifest.failure_f1)

    def recalibrate(self, data: Any, labels: Any = None, **options: Any) -> "Model":
        """A copy whose risk and thresholds fit your own labelled scenes, given as to ``sc.evaluate``.

        The scenes must be ones that the model was not fitted on. This needs no torch.
        """
        from shrug_cube.analysis.recalibration import recalibrate

        return recalibrate(self, data, labels, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.content, self._folder)

    def __dask_tokenize__(self) -> str:
        return self.checksum

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self.event}; bands {' '.join(self.bands)}; {self.checksum[:12]}>"

    def _repr_html_(self) -> str:
        from shrug_cube.outputs.notebook import model_html

        return model_html(self)


_LOADING = threading.Lock()
_opened = lru_cache(maxsize=4)(Model)


def _received(content: bytes, folder: str | os.PathLike[str] | None) -> Model:
    """A model sent to a worker. It is opened once there, and the sender's folder may not exist."""
    with _LOADING:
        return _opened(content, "The model", os.fspath(folder) if folder and Path(folder).is_dir() else None)


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.shrug"))


load_model = Model.load
