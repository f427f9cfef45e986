"""The 13 bands of SSL4EO-S12, which are Sentinel-2's. Every sensor is matched to them."""

BAND_SCHEMA = "ssl4eo"
"""The ``band_schema`` attribute of a matched cube."""

BAND_WORDS = {
    "B01": "coastal aerosol",
    "B02": "blue",
    "B03": "green",
    "B04": "red",
    "B05": "red edge 1",
    "B06": "red edge 2",
    "B07": "red edge 3",
    "B08": "wide NIR",
    "B8A": "narrow NIR",
    "B09": "water vapour",
    "B10": "cirrus",
    "B11": "SWIR1",
    "B12": "SWIR2",
}

SCHEMA = tuple(BAND_WORDS)

SHARED_BANDS = ("B02", "B03", "B04", "B8A", "B11", "B12")
"""The bands that Sentinel-2, Landsat and HLS all have."""

STAND_INS = {"B8A": "B08"}
"""A band, and the one that may take its place."""
