"""Products' cloud masks, decoded to ``Quality``.

Only cloud hides the ground. Dark, shadow and water classes take in burn scars and floods, so they become
``SHADOW`` or ``CLEAR``, and both of those are scored.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from shrug_cube.core.layers import Quality

Rules = dict[Quality, np.ndarray]
"""Which codes belong to each class. The first class that claims a code has it; the other codes are clear."""


def _any_bit(codes: np.ndarray, *bits: int) -> np.ndarray:
    return codes & sum(1 << bit for bit in bits) != 0


def _scl(codes: np.ndarray) -> Rules:
    return {
        Quality.NO_DATA: (codes <= 1) | (codes > 11),
        Quality.CLOUD: np.isin(codes, (8, 9, 10)),
        Quality.SHADOW: np.isin(codes, (2, 3)),
        Quality.SNOW: codes == 11,
    }


def _qa60(codes: np.ndarray) -> Rules:
    return {Quality.CLOUD: _any_bit(codes, 10, 11)}


def _qa_pixel(codes: np.ndarray) -> Rules:
    return {
        Quality.NO_DATA: _any_bit(codes, 0),
        Quality.CLOUD: _any_bit(codes, 1, 2, 3),
        Quality.SHADOW: _any_bit(codes, 4),
        Quality.SNOW: _any_bit(codes, 5),
    }


def _either_collection(codes: np.ndarray, first: Rules) -> Rules:
    """Some services give Collection 2's mask its Collection 1 name. Its codes all set bits 10 and 12."""
    is_second = _any_bit(codes, 10) & _any_bit(codes, 12)
    return {name: np.where(is_second, second, first[name]) for name, second in _qa_pixel(codes).items()}


def _pixel_qa(codes: np.ndarray) -> Rules:
    first = {
        Quality.NO_DATA: _any_bit(codes, 0),
        Quality.CLOUD: _any_bit(codes, 5) | (codes >> 8 & 3 == 3),
        Quality.SHADOW: _any_bit(codes, 3),
        Quality.SNOW: _any_bit(codes, 4),
    }
    return _either_collection(codes, first)


def _bqa(codes: np.ndarray) -> Rules:
    first = {
        Quality.NO_DATA: _any_bit(codes, 0),
        Quality.CLOUD: _any_bit(codes, 4) | (codes >> 11 & 3 == 3),
        Quality.SHADOW: codes >> 7 & 3 == 3,
        Quality.SNOW: codes >> 9 & 3 == 3,
    }
    return _either_collection(codes, first)


def _hls_fmask(codes: np.ndarray) -> Rules:
    # Bit 2, "next to cloud or shadow", also rings every scar and flood that was taken for shadow.
    return {
        Quality.NO_DATA: codes >= 255,
        Quality.CLOUD: _any_bit(codes, 1),
        Quality.SHADOW: _any_bit(codes, 3),
        Quality.SNOW: _any_bit(codes, 4),
    }


def _dea_fmask(codes: np.ndarray) -> Rules:
    return {
        Quality.NO_DATA: (codes == 0) | (codes > 5),
        Quality.CLOUD: codes == 2,
        Quality.SHADOW: codes == 3,
        Quality.SNOW: codes == 4,
    }


def _decoded(codes: np.ndarray) -> Rules:
    return {name: codes == name for name in Quality} | {
        Quality.NO_DATA: ~np.isin(codes, list(Quality)) | (codes == Quality.NO_DATA)
    }


SCHEMES: dict[str, Callable[[np.ndarray], Rules]] = {
    "SCL": _scl,
    "QA_PIXEL": _qa_pixel,
    "HLS_FMASK": _hls_fmask,
    "DEA_FMASK": _dea_fmask,
    "PIXEL_QA": _pixel_qa,
    "BQA": _bqa,
    "QA60": _qa60,
    "QUALITY": _decoded,
}
"""In order of preference, for a cube that holds several."""


@cache
def _table(scheme: str) -> np.ndarray:
    rules = SCHEMES[scheme](np.arange(2**16))
    return np.select(list(rules.values()), list(rules), Quality.CLEAR).astype(np.uint8)


def decode_quality(values: np.ndarray, scheme: str) -> np.ndarray:
    """The ``Quality`` class of each code of a mask, as uint8. NaN and impossible codes are no data."""
    table = _table(scheme)
    if values.dtype.kind == "u" and values.dtype.itemsize <= 2:
        return table[values]
    codes = np.rint(values) if values.dtype.kind == "f" else values
    known = (codes >= 0) & (codes < table.size)
    return np.where(known, table[np.where(known, codes, 0).astype(np.uint16)], np.uint8(Quality.NO_DATA))
