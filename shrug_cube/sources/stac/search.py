"""``search``: the scenes of a place and a time, each once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from typing import Any

import pandas as pd
import pystac

from shrug_cube.errors import InputError, SourceError
from shrug_cube.sources.area import Area
from shrug_cube.sources.dates import parse_range
from shrug_cube.sources.stac.api import Api, check_count, unknown_collection
from shrug_cube.sources.stac.client import Client, absolute, link, local_path, resolve
from shrug_cube.sources.stac.items import footprint, note_area, walk, when
from shrug_cube.sources.stac.overpasses import distinct, is_undecidable
from shrug_cube.sources.stac.products import is_radiance, recognise
from shrug_cube.sources.stac.providers import PROVIDERS, find_provider, unsigned

MAX_ITEMS = 10_000

_SENTINEL_2_IS_GLOBAL = pd.Timestamp("2019")
_DAY = pd.Timedelta(days=1)
_USUAL = {"landsat-c2-l2", "hls2-l30", "hls2-s30"} | {c for p in PROVIDERS.values() for c in p.collections}


@dataclass(frozen=True)
class _Query:
    area: Area | None
    start: pd.Timestamp | None
    end: pd.Timestamp | None
    max_items: int

    @property
    def period(self) -> str | None:
        ends = [".." if end is None else f"{end.isoformat()}Z" for end in (self.start, self.end)]
        return None if ends == ["..", ".."] else "/".join(ends)

    def matches(self, item: pystac.Item) -> bool:
        """Servers may ignore part of a query, and files know nothing of it."""
        time = when(item)
        in_time = (self.start or time) <= time <= (self.end or time)
        return in_time and (self.area is None or self.area.touches(footprint(item)))

    def __str__(self) -> str:
        parts = [
            ("at", self.area),
            ("from", self.start and self.start.date()),
            ("to", self.end and self.end.date()),
        ]
        return "".join(f" {word} {value}" for word, value in parts if value)


def search(
    bbox: Sequence[float] | None = None,
    datetime: Any = None,
    *,
    aoi: Any = None,
    max_cloud: float | None = None,
    catalog: str | PathLike | None = None,
    collection: str | Sequence[str] | None = None,
    max_items: int = MAX_ITEMS,
) -> pystac.ItemCollection:
    """Find the scenes of a place and time, oldest first. They remember the place, for ``load``.

    Args:
        bbox: West, south, east and north, in degrees. West may exceed east, across the antimeridian.
        datetime: A year, month, day or range, in UTC: ``"2021-09"``, ``"2021-09-01/2021-09-20"``.
        aoi: Polygons: a file in any CRS, a GeoDataFrame or a geometry.
        max_cloud: The most cloud that a scene may have, in percent.
        catalog: A name (earth-search, planetary-computer, cdse, cmr, usgs, dea, deafrica), a STAC API's URL,
            a static catalogue or a file of items. By default Earth Search, with Planetary Computer for the
            scenes that Earth Search cannot give.
        collection: One or several. By default the catalogue's surface reflectance.
        max_items: A search that matches more is refused.

    Raises:
        InputError: If no scene matches, or there is no such collection.
        SourceError: If the server fails.
    """
    if max_cloud is not None and not (isinstance(max_cloud, Real) and 0 <= max_cloud <= 100):
        raise InputError(f"max_cloud is a percentage, from 0 to 100, not {max_cloud!r}.")
    start, end = (None, None) if datetime is None else parse_range(datetime)
    query = _Query(Area.of(bbox, aoi), start, end, max_items)
    names = [name.strip() for name in collection.split(",")] if isinstance(collection, str) else collection
    items = distinct(_find(str(catalog or "earth-search"), list(names or ()), query))
    if catalog is None and not names:
        items = distinct(items + _stand_ins(items, query))
    if not items:
        raise InputError(
            f"No scenes found in {unsigned(str(catalog or 'earth-search'))}{query}. "
            "Widen the dates, check that longitude comes first, or try another collection= (--collection)."
        )
    clear = [item for item in items if max_cloud is None or _cloud(item) <= max_cloud]
    if not clear:
        raise InputError(
            f"No scenes with at most {max_cloud:g}% cloud{query}: the clearest of {len(items)} has "
            f"{min(map(_cloud, items)):g}%. Raise max_cloud= (--max-cloud), or widen the dates."
        )
    if query.area:
        note_area(clear, query.area)
    return pystac.ItemCollection(clear, clone_items=False)


def _cloud(item: pystac.Item) -> float:
    return float(item.properties.get("eo:cloud_cover") or 0)


def _find(catalog: str, names: list[str], query: _Query) -> list[pystac.Item]:
    provider = find_provider(catalog)
    href = provider.url if provider else absolute(catalog)
    if (path := local_path(href)) and not path.exists():
        raise InputError(
            f"Unknown catalogue {catalog!r}. Give a URL, a file, or one of {', '.join(PROVIDERS)}."
        )
    client = Client()
    root = client.document(href)
    if root.get("type") == "Collection" and link(root, "items") and link(root, "root"):
        names, href = names or [root["id"]], resolve(href, link(root, "root")[0]["href"])
        root = client.document(href)

    if path is None and (link(root, "search") or "conformsTo" in root):
        api = Api(client, href, root)
        usual = provider.collections if provider else () if names else sorted(_USUAL & {*api.collections})
        items = _ask(api, names or usual, query)
        if not items and not names and usual and not provider and {*api.collections} - _USUAL:
            items = _ask(api, (), query)
        present = {item.collection_id for item in items}
        known, unknown = api.collections if {*names} - present else [], [n for n in names if n not in present]
    else:
        items = list(walk(client, href, root))
        known, unknown = sorted({str(item.collection_id) for item in items}), names
        items = [item for item in items if not names or item.collection_id in names]
    for name in unknown:
        if known and name not in known:
            raise unknown_collection(name, unsigned(catalog), known)
    items = list(filter(query.matches, items))
    check_count(len(items), query.max_items)
    return items if names else _one_sensor(items)


def _ask(api: Api, names: Sequence[str | None], query: _Query) -> list[pystac.Item]:
    found = {
        (item.collection_id, item.id): item
        for name in names or [None]
        for box in (query.area.boxes if query.area else [None])
        for item in api.search(name, box, query.period, query.max_items)
    }
    return list(found.values())


def _one_sensor(items: list[pystac.Item]) -> list[pystac.Item]:
    """Of a mixed catalogue's items, those of the best kind that it has: they must fit in one cube."""

    def rank(item: pystac.Item) -> int:
        product = recognise(item)
        if product is None:
            return 4 + is_radiance(item)
        return {"sen": 0 if product.mask else 3, "hls": 1, "lan": 2}[product.sensor[:3]]

    best = min(map(rank, items), default=0)
    return [item for item in items if rank(item) == best]


def _stand_ins(items: list[pystac.Item], query: _Query) -> list[pystac.Item]:
    """From Planetary Computer: scenes whose offset Earth Search cannot tell, and years that it lacks."""
    with suppress(SourceError):  # Then ``load`` names the undecidable items, or the search finds nothing.
        if doubtful := [when(item) for item in items if is_undecidable(item)]:
            start = max(min(doubtful) - _DAY, query.start or pd.Timestamp.min)
            end = min(max(doubtful) + _DAY, query.end or pd.Timestamp.max)
            return _find("planetary-computer", [], replace(query, start=start, end=end))
        if not items and query.end and query.end < _SENTINEL_2_IS_GLOBAL:
            return _find("planetary-computer", [], query) or _find(
                "planetary-computer", ["landsat-c2-l2"], query
            )
    return []
