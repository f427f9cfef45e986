"""Complete answers from a STAC API, whatever its paging does."""

import difflib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import pystac
from pystac_client import ItemSearch

from shrug_cube.errors import InputError, LimitError, SourceError
from shrug_cube.sources.area import Bounds
from shrug_cube.sources.stac.client import Client, ReplyError, link, not_json, resolve
from shrug_cube.sources.stac.items import parse
from shrug_cube.sources.stac.providers import unsigned

_PAGE_SIZES = (100, 20, 4, 1)
_TOO_LARGE = (400, 413, 422, 500, 502)
"""How servers refuse a page that is too large."""

_STALE_PAGES = 3
_COLLECTION_PAGES = 50


class Api:
    """The STAC API whose landing page, read from ``href``, is ``landing``."""

    def __init__(self, client: Client, href: str, landing: Mapping[str, Any]) -> None:
        self.client, self.href, self.landing = client, href, landing
        self.page_sizes = list(_PAGE_SIZES)

    @cached_property
    def collections(self) -> list[str]:
        """The ids of its collections. Empty if it does not list them."""
        url = self._url(link(self.landing, "data"), "collections")
        with suppress(ReplyError, ValueError):
            pages = islice(self.client.get_pages(url), _COLLECTION_PAGES)
            return sorted({each["id"] for page in pages for each in page.get("collections", [])})
        return []

    def search(
        self, collection: str | None, box: Bounds | None, period: str | None, most: int
    ) -> list[pystac.Item]:
        """Every item that matches, each once. A collection that does not exist has none."""
        while True:
            try:
                return list(self._items(collection, box, period, most))
            except ValueError as error:
                raise error if isinstance(error, LimitError) else not_json(self.href) from None
            except ReplyError as error:
                if error.status in (400, 404) and collection and self.lacks(collection):
                    return []
                if error.status not in _TOO_LARGE or len(self.page_sizes) == 1:
                    raise
                self.page_sizes.pop(0)

    def lacks(self, collection: str) -> bool:
        return bool(self.collections) and collection not in self.collections

    def _items(
        self, collection: str | None, box: Bounds | None, period: str | None, most: int
    ) -> Iterator[pystac.Item]:
        links = link(self.landing, "search")
        posts = [each for each in links if each.get("method") == "POST"]
        url = self._url(posts or links, "search")
        query = ItemSearch(
            url,
            method="GET" if links and all(each.get("method") == "GET" for each in links) else "POST",
            stac_io=self.client,
            limit=self.page_sizes[0],
            collections=collection and [collection],
            bbox=box,
            datetime=period,
        )
        seen: set[tuple[str | None, str]] = set()
        stale = 0
        for page in query.pages_as_dicts():
            items = {
                (item.collection_id, item.id): item for item in (parse(f, url) for f in page["features"])
            }
            fresh = [item for key, item in items.items() if key not in seen]
            seen.update(items)
            yield from fresh
            matched = page.get("numberMatched") or (page.get("context") or {}).get("matched")
            check_count(max(len(seen), matched or 0), most)
            stale = 0 if fresh else stale + 1
            if stale == _STALE_PAGES:
                self._report_loop(len(seen), matched)
                return

    def _report_loop(self, count: int, matched: int | None) -> None:
        fault = f"The pages of {unsigned(self.href)} repeat after {count} items"
        if matched is None:
            warnings.warn(f"{fault}, and it does not say whether there are more.", stacklevel=2)
        elif count < matched:
            raise SourceError(f"{fault} of {matched}. Search a shorter period, or use another catalog=.")

    def _url(self, links: Sequence[Mapping[str, Any]], name: str) -> str:
        return resolve(self.href, links[0]["href"]) if links else f"{self.href.rstrip('/')}/{name}"


def check_count(count: int, most: int) -> None:
    if count > most:
        raise LimitError(
            f"The search matches more than {most:,} items. Search a smaller area or a shorter period, "
            "or raise max_items= in sc.search."
        )


def unknown_collection(name: str, where: str, known: Sequence[str]) -> InputError:
    nearest = difflib.get_close_matches(name, known, 8, cutoff=0)
    return InputError(f"{where} has no collection {name!r}. The nearest names are {', '.join(nearest)}.")
