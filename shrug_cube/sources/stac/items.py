"""Items from whatever holds them, with their times and footprints."""

import json
import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import pandas as pd
import pystac
import shapely

from shrug_cube.errors import InputError, SourceError
from shrug_cube.sources.area import Area, together
from shrug_cube.sources.stac.client import Client, absolute, resolve
from shrug_cube.sources.stac.providers import unsigned
from shrug_cube.sources.vectors import unwrap

_AREA = "shrug:area"

# pystac says this of every item whose assets are mirrored, about fields that we do not read.
warnings.filterwarnings("ignore", "Could not parse bucket/account from href", module=r"pystac\.")


def as_items(source: Any) -> list[pystac.Item]:
    """The items of an Item, ItemCollection, search, catalogue, dict or STAC file, or of a list of those."""
    if isinstance(source, pystac.Item):
        return [source]
    if isinstance(source, str | PathLike):
        href = absolute(source)
        client = Client()
        return list(walk(client, href, client.document(href)))
    if isinstance(source, Mapping):
        return list(walk(Client(), None, source))
    if isinstance(source, pystac.Catalog):
        return list(source.get_items(recursive=True))
    if hasattr(source, "item_collection"):
        return list(source.item_collection())
    if isinstance(source, Iterable):
        return [item for part in source for item in as_items(part)]
    raise InputError(f"Expected STAC items, not a {type(source).__name__}. Pass what sc.search returns.")


def walk(client: Client, href: str | None, root: Mapping[str, Any]) -> Iterable[pystac.Item]:
    """Every item in or below a STAC document, reading each linked file once."""
    level, seen = [(href, root)], {href}
    while level:
        links = []
        for href, document in level:
            if "features" in document:
                yield from (parse(feature, href) for feature in document["features"])
            elif "assets" in document and "geometry" in document:
                yield parse(document, href)
            elif "links" in document:
                found = (link["href"] for link in document["links"] if link.get("rel") in ("child", "item"))
                links += [resolve(href, link) for link in found]
            else:
                raise SourceError(f"{unsigned(href or 'The dict')} is not a STAC item or catalogue.")
        links = [link for link in dict.fromkeys(links) if link not in seen]
        seen.update(links)
        level = list(zip(links, client.documents(links), strict=True))


def parse(feature: Mapping[str, Any], href: str | None) -> pystac.Item:
    """An item whose relative asset links are resolved against ``href``, where it was read."""
    try:
        links = [link for link in feature.get("links", []) if link["rel"] not in ("root", "parent")]
        item = pystac.Item.from_dict({**feature, "links": links})
        when(item), footprint(item)
    except (KeyError, TypeError, ValueError, AttributeError, pystac.STACError, pystac.STACTypeError) as error:
        place = f" from {unsigned(href)}" if href else ""
        name = json.dumps(feature.get("id") if isinstance(feature, Mapping) else None)
        raise SourceError(f"The item {name}{place} is not valid STAC: {error!r}.") from None
    for asset in item.assets.values():
        asset.href = resolve(href, asset.href)
    return item


def when(item: pystac.Item) -> pd.Timestamp:
    """When the item was sensed, in UTC."""
    time = pd.Timestamp(item.datetime or item.properties["start_datetime"])
    return time.tz_convert(None) if time.tzinfo else time


def footprint(item: pystac.Item) -> shapely.Geometry | None:
    """Where the item has data, in longitude and latitude."""
    return unwrap([shapely.geometry.shape(item.geometry)])[0] if item.geometry else None


def note_area(items: Iterable[pystac.Item], area: Area) -> None:
    """Note a search's area on each item, where it survives filtering, slicing and saving."""
    note = {"geometry": shapely.geometry.mapping(area.shape), "is_box": area.is_box}
    for item in items:
        item.extra_fields[_AREA] = note


def noted_area(items: Iterable[pystac.Item]) -> Area | None:
    """The area of the searches that found these items."""
    notes = {id(note): note for item in items if (note := item.extra_fields.get(_AREA))}.values()
    if not notes:
        return None
    shapes = {shapely.geometry.shape(note["geometry"]) for note in notes}
    return Area(together(sorted(shapes, key=shapely.to_wkb)), all(note["is_box"] for note in notes))
