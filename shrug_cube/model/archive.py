"""The model file: a zip of JSON, safetensors and an ONNX graph. Nothing in it is code or a pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from shrug_cube.errors import ModelError

FORMAT = "shrug-cube-model"
VERSION = 1
MAX_BYTES = 4 * 2**30
MAX_RATIO = 200
"""Limits on what a file may unpack to: in all, and as a multiple of its own size."""

_MEMBERS = ("manifest.json", "graph.onnx", "weights.safetensors", "judge.safetensors")

Arrays = dict[str, NDArray]
T = TypeVar("T")


def pack(manifest: Mapping[str, Any], graph: bytes, weights: Arrays, judge: Arrays) -> bytes:
    """The bytes of a model file. The same content always gives the same bytes."""
    header = json.dumps({"format": FORMAT, "format_version": VERSION, **manifest}, indent=1, allow_nan=False)
    tensors = ({k: np.asarray(v, order="C") for k, v in arrays.items()} for arrays in (weights, judge))
    contents, buffer = (header.encode(), graph, *map(safetensors.save, tensors)), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in zip(_MEMBERS, contents, strict=True):
            # Weights hardly shrink, and inflating them would slow every start.
            method = zipfile.ZIP_STORED if name.startswith("weights") else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def unpack(content: bytes, origin: str) -> tuple[dict[str, Any], bytes, Arrays, Arrays]:
    """The manifest, graph, weights and judge's arrays. Members are read by name, never extracted."""
    foreign = ModelError(
        f"{origin} is not a shrug-cube model. Give a built-in name, or a file from Model.save or shrug-cube fit."
    )
    if not content.startswith(b"PK"):
        raise foreign
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > min(MAX_BYTES, MAX_RATIO * len(content)):
                raise ModelError(
                    f"{origin} would unpack to {size / 2**20:,.0f} MiB, past the limit of {MAX_BYTES // 2**30} GiB "
                    f"or {MAX_RATIO} times its own size. Get the model again from its maker."
                )
            manifest = json.loads(archive.read(_MEMBERS[0])) if _MEMBERS[0] in archive.namelist() else None
            if not isinstance(manifest, dict) or manifest.pop("format", None) != FORMAT:
                raise foreign
            if (version := manifest.pop("format_version")) > VERSION:
                raise ModelError(
                    f"{origin} has model format {version}, newer than this shrug-cube's {VERSION}. Upgrade shrug-cube."
                )
            if extra := sorted(set(archive.namelist()) - set(_MEMBERS)):
                raise ModelError(
                    f"{origin} holds {extra[0]!r}, which no model does. Get it again from its maker."
                )
            graph, weights, judge = map(archive.read, _MEMBERS[1:])
        return manifest, graph, safetensors.load(weights), safetensors.load(judge)
    except (
        zipfile.BadZipFile,
        zlib.error,
        SafetensorError,
        EOFError,
        KeyError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise damaged(origin, error) from error


def damaged(origin: str, error: Exception) -> ModelError:
    return ModelError(f"{origin} is damaged or cut short ({error}). Copy or download it again.")


def flatten(value: Any, name: str) -> Arrays:
    """The arrays of nested dataclasses, under dotted names."""
    if not is_dataclass(value):
        return {name: np.asarray(value)}
    parts = (flatten(getattr(value, field.name), f"{name}.{field.name}") for field in fields(value))
    return {key: array for part in parts for key, array in part.items()}


def unflatten(kind: type[T], arrays: Arrays, name: str) -> T:
    """The reverse of ``flatten``."""
    return kind(
        **{
            key: unflatten(hint, arrays, f"{name}.{key}")
            if isinstance(hint, type) and is_dataclass(hint)
            else arrays[f"{name}.{key}"]
            for key, hint in get_type_hints(kind).items()
        }
    )
