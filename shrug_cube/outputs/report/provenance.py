"""What a result records of how it was made, as rows of words."""

import json
import re
from collections.abc import Mapping
from textwrap import shorten
from typing import Any

MAX_SOURCES = 200

_RECORDED = {
    "model": "Model",
    "model_checksum": "Model checksum",
    "max_risk": "Failure rate allowed",
    "risk_threshold": "Risk threshold",
    "guarantee": "Promise",
    "data": "Data set",
    "split": "Split",
    "sensor": "Sensor",
    "radiometry": "Radiometry",
    "band_substitutions": "Band substitutions",
    "before_dates": "Compared with",
    "before_sensor": "Sensor before",
    "before_radiometry": "Radiometry before",
    "excluded": "Counted as already there",
}


def in_words(value: Any) -> str:
    """A recorded value without the punctuation of JSON."""
    if isinstance(value, Mapping):
        nested = any(isinstance(each, Mapping) for each in value.values())
        pairs = (f"{str(key).replace('_', ' ')}: {in_words(each)}" for key, each in value.items())
        return ("; " if nested else ", ").join(pairs)
    if isinstance(value, list | tuple):
        return ", ".join(map(in_words, value))
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else str(value)


def recorded(attrs: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The model, threshold and radiometry."""
    values = {key: attrs[key] for key in _RECORDED if attrs.get(key, "") != ""}
    for key in ("radiometry", "before_radiometry"):
        if str(values.get(key)).startswith(("{", "[")):
            values[key] = json.loads(values[key])
    rows = [(_RECORDED[key], shorten(in_words(value), 2000)) for key, value in values.items()]
    if skipped := json.loads(attrs.get("skipped_assets", "[]")):
        rows.append(("Unreadable assets", f"{len(skipped)} skipped: their ground counts as unobserved"))
    return rows


def sources(attrs: Mapping[str, Any]) -> list[dict[str, str]]:
    """The catalogue items that were read, without anything in their addresses that could be a secret."""
    items = [
        item for key in ("source_items", "before_source_items") for item in json.loads(attrs.get(key, "[]"))
    ]
    shown = [
        {
            "Item": str(item.get("id", ""))[:200],
            "Acquired": str(item.get("datetime") or "")[:19].replace("T", " "),
            "Address": re.sub(r"(?<=//)[^/]*@|[?#].*", "", str(item.get("href") or ""))[:300],
        }
        for item in items[:MAX_SOURCES]
    ]
    more = {"Item": f"and {len(items) - MAX_SOURCES} more", "Acquired": "", "Address": ""}
    return shown + [more] * (len(items) > MAX_SOURCES)
