"""The named catalogues, and how each one's files are reached."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

_AWS = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (the bucket is requester pays)"


@dataclass(frozen=True)
class Provider:
    """A catalogue. ``collections`` are searched when the user names none, and ``login`` ends a sentence."""

    title: str
    url: str
    collections: tuple[str, ...]
    login: str = "check the network: its files need no account"
    aliases: tuple[str, ...] = ()


PROVIDERS = {
    # Collection 1 has gaps, which the older collection fills.
    "earth-search": Provider(
        "Earth Search",
        "https://earth-search.aws.element84.com/v1",
        ("sentinel-2-c1-l2a", "sentinel-2-l2a"),
        f"check the network: Sentinel-2 L2A needs no account. For Landsat and L1C, {_AWS}",
        ("element84", "aws"),
    ),
    "planetary-computer": Provider(
        "Planetary Computer",
        "https://planetarycomputer.microsoft.com/api/stac/v1",
        ("sentinel-2-l2a",),
        "check that its signing service can be reached: it needs no account",
        ("pc", "mpc"),
    ),
    "cdse": Provider(
        "Copernicus Data Space (CDSE)",
        "https://stac.dataspace.copernicus.eu/v1",
        ("sentinel-2-l2a",),
        "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to the S3 keys of your CDSE account",
        ("copernicus",),
    ),
    "cmr": Provider(
        "NASA",
        "https://cmr.earthdata.nasa.gov/stac/LPCLOUD",
        ("HLSL30_2.0", "HLSS30_2.0"),
        "put your Earthdata login in ~/.netrc: machine urs.earthdata.nasa.gov login NAME password WORD",
        ("nasa", "nasa-cmr", "hls"),
    ),
    "usgs": Provider("USGS", "https://landsatlook.usgs.gov/stac-server", ("landsat-c2l2-sr",), _AWS),
    "dea": Provider(
        "Digital Earth Australia",
        "https://explorer.dea.ga.gov.au/stac",
        ("ga_s2am_ard_3", "ga_s2bm_ard_3", "ga_s2cm_ard_3"),
        aliases=("digital-earth-australia",),
    ),
    "deafrica": Provider(
        "Digital Earth Africa",
        "https://explorer.digitalearth.africa/stac",
        ("s2_l2a_c1", "s2_l2a"),
        aliases=("digital-earth-africa",),
    ),
}

_REQUESTER_PAYS = {"AWS_REQUEST_PAYER": "requester"}
_BUCKETS: dict[str, tuple[str, Mapping[str, str]]] = {
    "dea-public-data": ("dea", {"AWS_NO_SIGN_REQUEST": "YES", "AWS_REGION": "ap-southeast-2"}),
    "deafrica-": (
        "deafrica",
        {
            "AWS_NO_SIGN_REQUEST": "YES",
            "AWS_REGION": "af-south-1",
            "AWS_S3_ENDPOINT": "s3.af-south-1.amazonaws.com",
        },
    ),
    "eodata": ("cdse", {"AWS_S3_ENDPOINT": "eodata.dataspace.copernicus.eu", "AWS_VIRTUAL_HOSTING": "FALSE"}),
    "usgs-landsat": ("usgs", _REQUESTER_PAYS | {"AWS_REGION": "us-west-2"}),
    "sentinel-s2-l": ("earth-search", _REQUESTER_PAYS | {"AWS_REGION": "eu-central-1"}),
}
"""By the start of an S3 bucket's name: whose it is, and GDAL's settings for it."""


def find_provider(text: str) -> Provider | None:
    """The catalogue of this name, however it is punctuated, or at this URL."""
    wanted = _plain(text)
    for name, provider in PROVIDERS.items():
        if wanted in map(_plain, (name, provider.url, *provider.aliases)):
            return provider
    return None


def bucket_access(href: str) -> tuple[str | None, Mapping[str, str]]:
    """The provider of an ``s3://`` href, and GDAL's settings for it. Nothing for any other."""
    url = urlsplit(href)
    known = (
        entry for start, entry in _BUCKETS.items() if url.scheme == "s3" and url.netloc.startswith(start)
    )
    return next(known, (None, {}))


def unsigned(text: str) -> str:
    """A URL, or a message that holds URLs, without their queries and passwords."""
    return re.sub(r"\?[^\s'\"]+|(?<=://)[^/@\s]+@", "", text)


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
