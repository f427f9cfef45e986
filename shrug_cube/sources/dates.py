"""Dates and ranges as people type them. Every time is UTC, held without a zone."""

import calendar
import datetime as dt
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from shrug_cube.errors import InputError

Span = tuple[pd.Timestamp, pd.Timestamp]

_DAYS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%Y %b %d")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%Y %b")
_FORMATS = dict.fromkeys(_DAYS, "D") | dict.fromkeys(_MONTHS, "M") | {"%Y": "Y"}
_MONTH_NAMES = {name.lower(): name[:3] for name in calendar.month_name[1:]} | {"sept": "Sep"}
_TIME_OF_DAY = re.compile(r"\d[T ]\d{1,2}:\d\d|\dT\d\d")
# Likeliest first: the weaker ones also stand inside dates.
_SEPARATORS = (
    r"\s+(?:to|until|through|and|-)\s+|--|[\u2013\u2014]",
    r"(?<![./])\.\.(?![./])",
    r"[/,;_]",
    r"[\s:-]",
)
_OPEN = ("", "..", "now", "today")
_EXAMPLES = "Write 2021-09-14, 2021-09, 14 Sep 2021, or a range such as 2021-09-01/2021-09-20."


def parse_date(text: Any) -> pd.Timestamp:
    """One day (at midnight) or one instant, from text or a date object."""
    start, end = _span(text)
    if end - start > pd.Timedelta(days=1):
        raise InputError(f"{text!r} names no single day. Write a full date, such as {start:%Y-%m}-14.")
    return start


def parse_range(text: Any) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """The first and last instants of a year, month, day, range or pair. An open end is None."""
    if isinstance(text, list | tuple):
        if len(text) != 2:
            raise InputError(f"A range of dates has two ends, not {len(text)}. {_EXAMPLES}")
        first, last = text
    elif isinstance(text, str):
        first, last = _ends(re.sub(r"(?i)^(from|between)\s+", "", text.strip()))
    else:
        first = last = text
    start = None if _is_open(first) else _span(first)[0]
    end = None if _is_open(last) else _span(last)[1]
    if start is None and end is None:
        raise InputError(f"{text!r} holds no date. {_EXAMPLES}")
    if start is not None and end is not None and start > end:
        raise InputError(f"The range {text!r} ends before it starts. Put the earlier date first.")
    return start, end


def _is_open(end: Any) -> bool:
    return end is None or (isinstance(end, str) and end.strip().lower() in _OPEN)


def _ends(text: str) -> tuple[str, str]:
    """Split where both sides are dates. Text with no such place is both ends."""
    if _readings(text) and not text.startswith(("/", "..")) and not text.endswith(("/", "..")):
        return text, text
    for separator in _SEPARATORS:
        for match in re.finditer(separator, text):
            ends = text[: match.start()], text[match.end() :]
            if all(_is_open(end) or _readings(end) for end in ends):
                return ends
    return text, text


def _span(value: Any) -> Span:
    if isinstance(value, dt.datetime | np.datetime64):
        value = pd.Timestamp(value).isoformat()
    readings = sorted(_readings(str(value)))
    if not readings:
        raise InputError(f"Cannot read the date {value!r}. {_EXAMPLES}")
    if len(readings) > 1:
        options = " or ".join(f"{start:%Y-%m-%d} ({start.day} {start:%B})" for start, _ in readings)
        raise InputError(f"The date {str(value).strip()!r} is ambiguous. Write {options}.")
    return readings[0]


def _readings(text: str) -> set[Span]:
    """Every span of time that ``text`` can mean."""
    text = text.strip()
    if _TIME_OF_DAY.search(text):
        try:
            instant = pd.Timestamp(dt.datetime.fromisoformat(text.removesuffix("UTC").strip()))
        except ValueError:
            return set()
        instant = instant.tz_convert(None) if instant.tzinfo else instant
        return {(instant, instant)}
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text.lower())
    words = re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof\b", "", text))
    plain = " ".join(_MONTH_NAMES.get(word, word) for word in words)
    spans = set()
    for pattern, unit in _FORMATS.items():
        with suppress(ValueError):
            period = pd.Period(dt.datetime.strptime(plain, pattern), unit)
            if 1900 <= period.year < 2200:
                spans.add((period.start_time, period.end_time.floor("us")))
    return spans
