"""What a file's name says: its band, its date, its sensor."""

import re

import pandas as pd

from shrug_cube.bands.names import is_known

_WORD = re.compile(r"[^\W_]+")
_DATES = {
    r"(?<=\.)((?:19|20)\d{5})T(\d{6})": "%Y%j%H%M%S",
    r"(?<=doy)(\d{7})": "%Y%j",
    r"(?<!\d)((?:19|20)\d{6})T(\d{6})": "%Y%m%d%H%M%S",
    r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)": "%Y%m%d",
}
_SENSORS = {
    r"HLS[._]?([LS]30)": r"hls-\1",
    r"(?<![a-z0-9])L[COTE]0([45789])_": r"landsat-\1",
    r"Landsat_(4-)?([578])(-9|_ETM\+?|_TM)*_L[12]": r"landsat-\2",
    r"(?:Sentinel-2_|S2[A-D]_MSI)(L1C|L2A)": r"sentinel-2-\1",
    r"(?<![a-z0-9])T\d\d[A-Z]{3}_\d{8}T\d{6}_": "sentinel-2",
}


def split_band(stem: str) -> tuple[str, str]:
    """The last band name in a file's name, and the rest of that name. Without one: ``("", stem)``."""
    words = list(_WORD.finditer(stem))
    for last in reversed(range(len(words))):
        for first in range(max(last - 2, 0), last + 1):
            start, end = words[first].start(), words[last].end()
            name = re.sub(r"(?i)^band[ _]?(?=\d)", "B", stem[start:end])
            if not name[0].isdigit() and "(" not in name and is_known(name):
                return name, f"{stem[:start]}*{stem[end:]}"
    return "", stem


def date_in(name: str) -> pd.Timestamp | None:
    """The first date in a name: 20210914, 2021-09-14, 20210914T101031, or HLS's 2021257T101031."""
    for pattern, layout in _DATES.items():
        for found in re.finditer(pattern, name):
            digits = re.sub(r"\D", "", "".join(found.groups()))
            if not pd.isna(date := pd.to_datetime(digits, format=layout, errors="coerce")):
                return date
    return None


def sensor_in(name: str) -> str | None:
    """The sensor of a product that still has its official name."""
    for pattern, template in _SENSORS.items():
        if found := re.search(pattern, name, re.IGNORECASE):
            return found.expand(template).lower()
    return None
