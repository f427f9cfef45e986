"""Opening an asset's file: signed when it is read, kept open between chunks, and named when it fails."""

import atexit
import logging
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import rasterio
import requests
from rasterio._err import CPLE_BaseError
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import RasterioError

from shrug_cube.errors import SourceError
from shrug_cube.sources.stac import client
from shrug_cube.sources.stac.providers import PROVIDERS, bucket_access, unsigned

ATTEMPTS = 3
OPEN_FILES = 96
BLOCK_CACHE = 192 * 2**20
"""Bytes of decoded blocks: two rows of a Sentinel-2 scene's, so that neighbouring chunks fetch none twice."""

_GDAL = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_INGESTED_BYTES_AT_OPEN": "32768",
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
}
_AFRESH = {"CPL_VSIL_CURL_NON_CACHED": "/vsi"}
"""For retries: GDAL remembers a failure, or a login page, as the file's content."""

_NOT_A_RASTER = re.compile(r"not recognized as|Range downloading not supported")
_REFUSED = re.compile(
    r"\b40[13]\b|AccessDenied|Access Denied|AWS_SECRET_ACCESS_KEY|AccessKeyId|[Cc]redentials"
)
_ABSENT = re.compile(r"code: 404\b|No such file|does not exist|NoSuchKey")
_signing = threading.Lock()


Opener = Callable[[int | None], Any]
"""Gives the rasterio dataset of an overview level, or of the full image for None."""


class UnreadableError(SourceError):
    """An asset that cannot be read."""

    fault: str


@dataclass(frozen=True)
class File:
    """The file of one band of one item. ``href`` is empty if the item lacks the asset."""

    item: str
    band: str
    href: str
    provider: str | None

    def use[T](self, action: Callable[[Opener], T]) -> T:
        """Run ``action`` on the file, again if the fault may pass or a new signature may mend it."""
        if not self.href:
            raise self._unreadable("the item has no such asset")
        owner, settings = bucket_access(self.href)
        provider = owner or self.provider
        is_signed = provider == "planetary-computer" and self.href.startswith("http")
        href, failed = self.href, None
        for attempt in range(ATTEMPTS):
            time.sleep(client.PAUSE * (attempt > 1))
            try:
                href = _sign(self.href, failed) if is_signed else href
                with rasterio.Env(**_settings(provider), **settings, **(_AFRESH if attempt else {})):
                    return _run(href, action)
            except (RasterioError, CPLE_BaseError, OSError) as error:
                failed, fault = href, _first_cause(error)
            if client.local_path(href) or (attempt and _ABSENT.search(fault)):
                break
        raise self._unreadable(_explain(fault, provider))

    def _unreadable(self, fault: str) -> UnreadableError:
        place = f" at {unsigned(self.href)}" if self.href else ""
        error = UnreadableError(
            f"Cannot read band {self.band} of item {self.item}{place}: {fault}. "
            "To go on without it, pass skip_unreadable=True (--skip-unreadable)."
        )
        error.fault = fault
        return error


@dataclass
class _Handle:
    """One open file, which serves one thread at a time."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    levels: dict[int | None, Any] = field(default_factory=dict)


@atexit.register  # Closing a file while Python is being torn down prints errors.
def close_all() -> None:
    """Drop open files, so that a new job sees them as they are now."""
    _handle.cache_clear()


def _run[T](href: str, action: Callable[[Opener], T]) -> T:
    local = client.local_path(href)
    handle = _handle(href, local and local.stat().st_mtime_ns)
    path = local or re.sub(r"^s3://", "/vsis3/", re.sub(r"^(?=https?://)", "/vsicurl/", href))

    def level(index: int | None) -> Any:
        if index not in handle.levels:
            options = {} if index is None else {"overview_level": index}
            handle.levels[index] = rasterio.open(path, **options)
        return handle.levels[index]

    with handle.lock:
        try:
            return action(level)
        except BaseException:
            while handle.levels:
                handle.levels.popitem()[1].close()
            raise


@lru_cache(OPEN_FILES)
def _handle(href: str, version: int | None) -> _Handle:
    return _Handle()


def _settings(provider: str | None) -> dict[str, str]:
    """GDAL's settings, but for those that the user's environment makes."""
    _prepare_gdal()
    seconds = str(round(client.TIMEOUT))
    settings = _GDAL | {
        "GDAL_HTTP_CONNECTTIMEOUT": seconds,
        "GDAL_HTTP_LOW_SPEED_TIME": seconds,
        "GDAL_HTTP_RETRY_DELAY": str(client.PAUSE),
    }
    if provider == "cmr":
        settings |= dict.fromkeys(
            ("GDAL_HTTP_COOKIEFILE", "GDAL_HTTP_COOKIEJAR"), f"{_private().name}/cookies"
        )
    return {name: value for name, value in settings.items() if name not in os.environ}


@cache
def _private() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="shrug-cube-")


@cache
def _prepare_gdal() -> None:
    """Bound the blocks that open files keep, and keep signatures out of GDAL's log."""
    if "GDAL_CACHEMAX" not in os.environ:
        set_gdal_config("GDAL_CACHEMAX", min(BLOCK_CACHE, get_gdal_config("GDAL_CACHEMAX")))
    for name in ("_env", "_err", "_base", "_io"):
        logging.getLogger(f"rasterio.{name}").addFilter(_without_signatures)


def _without_signatures(record: logging.LogRecord) -> bool:
    record.msg, record.args = unsigned(record.getMessage()), ()
    return True


def _sign(href: str, stale: str | None) -> str:
    """``href`` with a signature that has not failed yet. One that it came with is tried first."""
    import planetary_computer

    def sign() -> None:
        try:
            url = planetary_computer.sign(unsigned(href) if stale else href)
            if url == stale:
                planetary_computer.sas.TOKEN_CACHE.clear()
                url = planetary_computer.sign(unsigned(href))
            signed.set_result(url)
        except (requests.RequestException, ValueError) as error:
            signed.set_exception(error)

    signed: Future[str] = Future()
    with _signing:
        # The library sets no timeout, so it runs in a thread that can be left behind.
        threading.Thread(target=sign, daemon=True).start()
        try:
            return signed.result(3 * client.TIMEOUT)
        except (requests.RequestException, ValueError, TimeoutError) as error:
            if getattr(getattr(error, "response", None), "status_code", None) == 404:
                return href  # A mirror in someone else's Azure storage.
            raise OSError(f"Planetary Computer did not sign its URL ({type(error).__name__})") from None


def _first_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return unsigned(str(error)).strip().rstrip(".")


def _explain(fault: str, provider: str | None) -> str:
    if _NOT_A_RASTER.search(fault):
        fault = "it is not a raster, but perhaps a login page"
    elif _REFUSED.search(fault):
        fault = f"access was refused ({fault})"
    else:
        return fault
    if provider is None:
        return f"{fault}. If the server needs a login, put it in ~/.netrc"
    return f"{fault}. For {PROVIDERS[provider].title}, {PROVIDERS[provider].login}"
