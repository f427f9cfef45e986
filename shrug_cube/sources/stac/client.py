"""Reading STAC documents, with finite timeouts and bounded retries."""

import json
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

import requests
from pystac_client.stac_api_io import StacApiIO

from shrug_cube.errors import SourceError
from shrug_cube.sources.stac.providers import unsigned

TIMEOUT = 20.0
"""Seconds of silence after which a request has failed."""

PAUSE = 0.5
"""Seconds before the first retry. Each later one waits twice as long."""

LONGEST_PAUSE = 30.0
CONNECTIONS = 8

_ATTEMPTS = {429: 7, 503: 5, 504: 3, 500: 3, 502: 3, None: 3}
"""By HTTP status. None is a stall or a broken connection."""


class ReplyError(SourceError):
    """A server's error reply, or the lack of any."""

    status: int | None = None


class Client(StacApiIO):
    """pystac-client's transport, which by itself waits for ever and retries neither POSTs nor cut replies."""

    def __init__(self) -> None:
        super().__init__(max_retries=None)

    def request(
        self,
        href: str,
        method: str | None = None,
        headers: dict[str, str] | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> str:
        method = method or "GET"
        payload: dict[str, Any] = {"json" if method == "POST" else "params": parameters}
        attempt = 0
        while True:
            pause, attempt = PAUSE * 2**attempt, attempt + 1
            try:
                reply = self.session.request(method, href, headers=headers, timeout=TIMEOUT, **payload)
            except requests.RequestException as error:
                stalled = "timed out" in str(error)
                status, fault = None, f"no reply in {TIMEOUT:g} s" if stalled else "the connection failed"
            else:
                if reply.ok:
                    return reply.content.decode("utf-8-sig", "replace")
                status, fault = reply.status_code, f"HTTP {reply.status_code} {reply.reason}"
                if (asked := reply.headers.get("Retry-After", "")).isdigit():
                    pause = max(pause, int(asked))
            if attempt >= _ATTEMPTS.get(status, 1):
                raise _failure(href, status, fault, attempt)
            sleep(min(pause, LONGEST_PAUSE))

    def json_loads(self, txt: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        document = json.loads(txt)
        if isinstance(document, list):
            return {"features": document}
        if not isinstance(document, dict):
            raise ValueError("not an object")
        return document

    def document(self, href: str) -> dict[str, Any]:
        """The JSON at a URL or path."""
        try:
            path = local_path(href)
            return self.json_loads(path.read_text("utf-8-sig") if path else self.request(href))
        except OSError as error:
            raise SourceError(f"Cannot read {href}: {error.strerror}. Check the path.") from None
        except ValueError:
            raise not_json(href) from None

    def documents(self, hrefs: Iterable[str]) -> list[dict[str, Any]]:
        """Several documents, read side by side."""
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return list(pool.map(self.document, hrefs))


def not_json(href: str) -> SourceError:
    return SourceError(
        f"{unsigned(href)} did not give STAC JSON. It may be a web or login page, or cut short: "
        "check that this is the catalogue's root."
    )


def is_url(href: str) -> bool:
    return bool(re.match(r"\w\w+://", href))


def local_path(href: str) -> Path | None:
    """The file that a path or ``file://`` URL names."""
    if href.startswith("file://"):
        return Path(url2pathname(urlsplit(href).path))
    return None if is_url(href) or href.startswith("/vsi") else Path(href)


def absolute(source: str | PathLike) -> str:
    """A URL as it is; a path in full, where a folder means its catalogue file."""
    path = local_path(str(source))
    if path is None:
        return str(source)
    path = path.expanduser().absolute()
    inside = (path / name for name in ("catalog.json", "collection.json"))
    return str(next((each for each in inside if each.is_file()), path))


def resolve(base: str | None, href: str) -> str:
    """A link's target, seen from the document at ``base``."""
    if base is None or is_url(href):
        return href
    return urljoin(base, href) if is_url(base) else str((Path(base).parent / href).resolve())


def link(document: Mapping[str, Any], rel: str) -> list[dict[str, Any]]:
    return [each for each in document.get("links", []) if each.get("rel") == rel]


def _failure(href: str, status: int | None, fault: str, attempts: int) -> ReplyError:
    if status in _ATTEMPTS:
        advice = (
            f", after {attempts} attempts. Check the network, try later, or use another catalog= (--catalog)."
        )
    elif status in (401, 403):
        advice = ". It wants a login, which shrug-cube does not send: search it yourself, and load the items."
    else:
        advice = ". Check the catalogue's address."
    error = ReplyError(f"The server at {unsigned(href)} failed: {fault}{advice}")
    error.status = status
    return error
