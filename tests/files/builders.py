"""Rasters and products, written in the layouts that providers use."""

import numpy as np
import rasterio
from affine import Affine

from shrug_cube.bands.schema import SCHEMA
from tests.bands.builders import counts

WEST, NORTH = 500_000, 4_400_000


def write(path, values, names=None, size=30, west=WEST, north=NORTH, crs="EPSG:32633", scale=None, **profile):
    values = values[None] if values.ndim == 2 else values
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = {"driver": "GTiff", "crs": crs, "transform": Affine(size, 0, west, 0, -size, north)} | profile
    if path.suffix.lower() == ".jp2":
        profile |= {"driver": "JP2OpenJPEG", "reversible": "yes", "quality": 100}
    with rasterio.open(
        path,
        "w",
        count=len(values),
        height=values.shape[1],
        width=values.shape[2],
        dtype=values.dtype,
        **profile,
    ) as raster:
        raster.write(values)
        if names:
            raster.descriptions = names
        if scale:
            raster.scales = [scale] * len(values)
    return path


def enlarge(values, times):
    return values.repeat(times, -2).repeat(times, -1)


def safe(folder, level, baseline="05.10"):
    """A SAFE product of 36 x 36 pixels at 10 m, and the reflectance of each band on that grid."""
    root = (
        folder
        / f"S2B_MSI{level}_20230823T100559_N{baseline.replace('.', '')}_R022_T33TUL_20230825T131313.SAFE"
    )
    granule = root / "GRANULE" / f"{level}_T33TUL_A033753_20230823T101010"
    added = 1000 if baseline >= "04.00" else 0
    native = (
        dict.fromkeys(SCHEMA, 20)
        | dict.fromkeys(("B02", "B03", "B04", "B08"), 10)
        | dict.fromkeys(("B01", "B09", "B10"), 60)
    )
    truth = {}
    for seed, (band, size) in enumerate(native.items()):
        values = counts(1, (360 // size,) * 2, seed)[0]
        if level == "L1C":
            write(granule / f"IMG_DATA/T33TUL_20230823T100559_{band}.jp2", values + added, size=size)
        elif band == "B10":
            continue
        else:
            write(
                granule / f"IMG_DATA/R{size}m/T33TUL_20230823T100559_{band}_{size}m.jp2",
                values + added,
                size=size,
            )
            if size < 60 and band != "B08":
                write(
                    granule / f"IMG_DATA/R60m/T33TUL_20230823T100559_{band}_60m.jp2",
                    counts(1, (6, 6)),
                    size=60,
                )
        truth[band] = enlarge(values, size // 10) / 1e4
    write(granule / "QI_DATA/MSK_DETFOO_B04.jp2", np.ones((36, 36), "uint8"), size=10)
    write(granule / "IMG_DATA/T33TUL_20230823T100559_TCI.jp2", np.ones((3, 36, 36), "uint8"), size=10)
    if level == "L2A":
        classes = np.full((18, 18), 4, "uint8")
        classes[:3] = 9
        write(granule / "IMG_DATA/R20m/T33TUL_20230823T100559_SCL_20m.jp2", classes, size=20)
        write(granule / "IMG_DATA/R10m/T33TUL_20230823T100559_AOT_10m.jp2", counts(1, (36, 36)), size=10)
    unit, offset = (
        ("BOA_QUANTIFICATION_VALUE", "BOA_ADD_OFFSET")
        if level == "L2A"
        else ("QUANTIFICATION_VALUE", "RADIO_ADD_OFFSET")
    )
    offsets = "".join(f'<{offset} band_id="{i}">-1000</{offset}>' for i in range(13)) if added else ""
    (root / f"MTD_MSI{level}.xml").write_text(
        f"""<?xml version="1.0" encoding="UTF-8"?>
<n1:User_Product xmlns:n1="urn:psd"><n1:General_Info>
<Product_Info><PRODUCT_START_TIME>2023-08-23T10:05:59.024Z</PRODUCT_START_TIME>
<PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE></Product_Info>
<Product_Image_Characteristics><{unit} unit="none">10000</{unit}>
<AOT_QUANTIFICATION_VALUE unit="none">1000.0</AOT_QUANTIFICATION_VALUE>
<{offset}_VALUES_LIST>{offsets}</{offset}_VALUES_LIST></Product_Image_Characteristics>
</n1:General_Info></n1:User_Product>"""
    )
    return root, truth


def landsat(folder, satellite=8, level=2, day="20210914"):
    """A Collection 2 product, and the reflectance of its six shared bands."""
    kind = "L2SP" if level == 2 else "L1TP"
    name = f"L{'C' if satellite > 7 else 'E'}0{satellite}_{kind}_190031_{day}_20221001_02_T1"
    root, prefix = folder / name, "SR_" if level == 2 else ""
    numbers = [2, 3, 4, 5, 6, 7] if satellite > 7 else [1, 2, 3, 4, 5, 7]
    values = counts(seed=int(day)) * 3 + 7500
    for number, band in zip(numbers, values, strict=True):
        write(root / f"{name}_{prefix}B{number}.TIF", band, nodata=0 if level == 2 else None)
    quality = np.full(values.shape[1:], 21824, "uint16")
    quality[:4] = 22280
    write(root / f"{name}_QA_PIXEL.TIF", quality)
    thermal = (
        ["ST_B10" if level == 2 else "B10"]
        if satellite > 7
        else ["ST_B6"]
        if level == 2
        else ["B6_VCID_1", "B6_VCID_2"]
    )
    for other in (*thermal, "QA_RADSAT", "SR_QA_AEROSOL" if level == 2 else "SZA"):
        write(root / f"{name}_{other}.TIF", values[0])
    if level == 1:
        write(root / f"{name}_B8.TIF", enlarge(values[0], 2), size=15)

    def factors(group, scale, offset):
        lines = [f"REFLECTANCE_MULT_BAND_{n} = {scale}\nREFLECTANCE_ADD_BAND_{n} = {offset}" for n in numbers]
        return "\n".join([f"GROUP = {group}", *lines, f"END_GROUP = {group}\n"])

    (root / f"{name}_MTL.txt").write_text(
        f'GROUP = IMAGE_ATTRIBUTES\nSPACECRAFT_ID = "LANDSAT_{satellite}"\n'
        f"DATE_ACQUIRED = {day[:4]}-{day[4:6]}-{day[6:]}\n"
        'SCENE_CENTER_TIME = "09:47:11.1234560Z"\nSUN_ELEVATION = 30.0\nEND_GROUP = IMAGE_ATTRIBUTES\n'
        + (factors("LEVEL2_SURFACE_REFLECTANCE_PARAMETERS", "2.75e-05", -0.2) if level == 2 else "")
        + factors("LEVEL1_RADIOMETRIC_RESCALING", "2.0000E-05", -0.1)
    )
    return root, values * 2.75e-5 - 0.2 if level == 2 else (values * 2e-5 - 0.1) / 0.5
