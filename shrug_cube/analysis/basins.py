"""BasinATLAS: the attributes that the paper uses, and how they are stored."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrug_cube.sources.tables.columns import numbers

KEY = "HYBAS_ID"

ATTRIBUTES = {
    KEY: "basin id",
    "SUB_AREA": "basin area",
    "inu_pc_smn": "least inundation",
    "inu_pc_smx": "greatest inundation",
    "ria_ha_ssu": "river area",
    "ele_mt_sav": "mean elevation",
    "ele_mt_smn": "lowest elevation",
    "ele_mt_smx": "highest elevation",
    "slp_dg_sav": "slope",
    "snw_pc_syr": "mean snow cover",
    "snw_pc_smx": "greatest snow cover",
    "glc_cl_smj": "land cover class",
    "wet_pc_sg1": "wetland, grouping 1",
    "wet_pc_sg2": "wetland, grouping 2",
    "for_pc_sse": "forest",
    "crp_pc_sse": "cropland",
    "pst_pc_sse": "pasture",
    "ire_pc_sse": "irrigated land",
    "urb_pc_sse": "urban land",
    "hft_ix_s09": "human footprint",
}

STORED_TIMES = {"slp_dg_": 10, "hft_ix_": 10}
"""What the stored value of a column with this prefix has been multiplied by."""

_NO_VALUE = (-9999, -999)


def attribute_numbers(table: pd.DataFrame, name: str) -> NDArray[np.float64]:
    """A column as floats. One with a BasinATLAS name has that atlas's no-value markers masked."""
    values = numbers(table, name)
    if re.fullmatch(r"[a-z]{3}_[a-z0-9]{2}_[a-z0-9]{3}|sub_area", str(name).lower()):
        values[np.isin(values, _NO_VALUE)] = np.nan
    return values


def true_units(basins: pd.DataFrame) -> pd.DataFrame:
    """Columns as read from BasinATLAS, masked and then unscaled."""
    columns = {name: attribute_numbers(basins, name) / STORED_TIMES.get(name[:7], 1) for name in basins}
    out = pd.DataFrame(columns, index=basins.index)
    return out.astype({KEY: "Int64"}) if KEY in out else out
