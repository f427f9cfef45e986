"""Which items belong to one overpass, and which of them repeat another."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd
import pystac

from shrug_cube.sources.area import beside
from shrug_cube.sources.stac.items import footprint, when
from shrug_cube.sources.stac.products import baseline, platform, recognise, tile

_GAP = pd.Timedelta(minutes=45)
"""Less than half an orbit, and more than providers differ by on the time of one scene."""


def overpasses(items: Iterable[pystac.Item]) -> list[list[pystac.Item]]:
    """Items grouped by satellite and orbit, in order of time. In each group the best come first."""
    groups: list[list[pystac.Item]] = []
    latest: dict[str, list[pystac.Item]] = {}
    for item in sorted(items, key=lambda item: (when(item), item.id)):
        group = latest.get(platform(item))
        if group is None or when(item) - when(group[-1]) > _GAP:
            group = latest[platform(item)] = []
            groups.append(group)
        group.append(item)
    return [sorted(group, key=lambda item: (_merit(item), _made(item)), reverse=True) for group in groups]


def distinct(items: Iterable[pystac.Item]) -> list[pystac.Item]:
    """The best item for each piece of ground on each overpass, in order of time.

    Two items of one tile are both kept if they are its halves, as Sentinel-2's are at the end of a strip.
    """
    kept = []
    for group in overpasses(items):
        tiles: dict[str, list[pystac.Item]] = defaultdict(list)
        for item in group:
            rivals = tiles[tile(item) or item.id]
            if not _repeats(item, rivals):
                rivals.append(item)
                kept.append(item)
    return sorted(kept, key=lambda item: (when(item), item.id))


def is_undecidable(item: pystac.Item) -> bool:
    """Whether nothing tells if the item's counts hold Sentinel-2's +1000."""
    product = recognise(item)
    return product is not None and product.overrules and product.offset is None


def _merit(item: pystac.Item) -> tuple[bool, bool, bool, float]:
    product = recognise(item)
    has_mask, untouched = bool(product and product.mask), not (product and product.overrules)
    return has_mask, not is_undecidable(item), untouched, baseline(item) or 0


def _made(item: pystac.Item) -> tuple[bool, str]:
    return item.properties.get("dea:dataset_maturity") == "final", str(item.properties.get("created", ""))


def _repeats(item: pystac.Item, better: list[pystac.Item]) -> bool:
    if not better or (whole := footprint(item)) is None:
        return bool(better)
    rest = whole
    for other in filter(None, map(footprint, better)):
        rest = rest - beside(other, whole)
    # Collections draw one footprint with different care.
    return rest.area <= whole.area * (0.01 if _merit(item) == _merit(better[-1]) else 0.5)
