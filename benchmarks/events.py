"""The figures of docs/events.md, from the real imagery in ../shared/data.

Run ``python benchmarks/events.py [FOLDER]``. With a folder, it also writes pictures there.
"""

import sys
import warnings
from collections import defaultdict
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
import rioxarray
import xarray as xr
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning
from scipy.ndimage import gaussian_filter

from shrug_cube.core.layers import Change, Mask, Quality

DATA = Path(__file__).parents[2] / "shared" / "data"
FIRE = DATA / "burn" / "cold-springs-colorado-2016"
BANDS = ["B02", "B03", "B04", "B8A", "B11", "B12"]
SHADE = (0.6, 0.5, 0.4, 0.25, 0.2, 0.2)
"""The share of each band that is left in a simulated cloud's shadow."""


def read(path: Path) -> xr.DataArray:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rioxarray.open_rasterio(path).load()


def reflectance(counts: xr.DataArray, numbers: list[int]) -> xr.Dataset:
    bands = counts.sel(band=numbers).assign_coords(band=BANDS).drop_attrs(deep=False)
    return (bands.where(bands > -9999) / 10000).astype("float32").to_dataset("band")


def cold_springs(date: str, flags: bool = True) -> xr.Dataset:
    cube = reflectance(read(FIRE / f"{date}.tif"), [2, 3, 4, 5, 6, 7])
    masks = {"pixel_qa": (("y", "x"), read(FIRE / f"{date}_qa.tif").values[0])} if flags else {}
    return cube.assign(masks).shrug.match()


def scenes() -> dict[str, tuple[xr.Dataset, str, np.ndarray]]:
    """Labelled scenes, and the model for each. Labels are 0, 1 or, where unknown, something else."""
    found = {"Cold Springs": (cold_springs("post", False), "burn-scar", read(FIRE / "mask.tif").values[0])}
    for chip in ("Bolivia_103757", "India_900498", "Spain_7370579", "USA_430764"):
        counts = read(DATA / "sen1floods11" / "S2Hand" / f"{chip}_S2Hand.tif")
        labels = read(DATA / "sen1floods11" / "LabelHand" / f"{chip}_LabelHand.tif").values[0]
        cube = reflectance(counts.where(counts.any("band")), [2, 3, 4, 9, 12, 13])
        found[chip.split("_")[0]] = (cube.shrug.match(), "water", labels)
    return found


def f1(found: np.ndarray, labels: np.ndarray) -> float:
    known = np.isin(labels, (0, 1))
    return 2 * np.sum(found & (labels == 1)) / (np.sum(found & known) + np.sum(labels == 1))


def fire(flags: bool) -> tuple[pd.Series, xr.Dataset]:
    """Cold Springs against its shadowed earlier scene, with or without the product's cloud mask."""
    result = cold_springs("post", flags).shrug.score("burn-scar", before=cold_springs("pre", flags)).compute()
    perimeter = read(FIRE / "mask.tif").values[0] == 1
    inside = result.assign(quality=result.quality.where(perimeter, Quality.OUTSIDE_AREA))
    row, change = result.shrug.areas().iloc[-1], result.change.values
    per_pixel = inside.shrug.areas().total_ha.item() / perimeter.sum()
    figures = {"perimeter_ha": per_pixel * perimeter.sum()}
    figures |= row[["event_ha", "event_low_ha", "event_high_ha", "already_there_ha", "gone_ha"]].to_dict()
    for kind in (Change.NEW, Change.UNKNOWN, Change.ALREADY_THERE, Change.NONE):
        figures[f"perimeter_{kind.name.lower()}_ha"] = per_pixel * np.sum(change[perimeter] == kind)
    return pd.Series(figures | row.filter(like="severity").to_dict()), result


def against_itself(cube: xr.Dataset, model: str) -> dict[str, float]:
    """The percentage of a scene that is new against itself, and at worst against three one-pixel shifts."""
    new = {}
    for down, across in ((0, 0), (0, 1), (1, 0), (-1, -1)):
        change = cube.shrug.score(model, before=cube.shift(y=down, x=across)).change.values
        new[down, across] = 100 * np.mean(change == Change.NEW)
    return {"itself_%": new[0, 0], "shifted_%": max(new.values())}


def repeats() -> list[tuple[xr.Dataset, xr.Dataset, np.ndarray]]:
    """The driest and wettest date of each chip that has both a river and a flood, and its water occurrence.

    Chips of one place share their elevation. MNDWI, not the model, says which date is which.
    """
    places = defaultdict(list)
    for path in sorted((DATA / "water" / "images").iterdir()):
        chip = read(path)
        places[chip.values[9].tobytes()].append((float(np.mean(chip.values[2] > chip.values[5])), chip))
    pairs = []
    for dates in places.values():
        (least, dry), (most, wet) = (pick(dates, key=lambda date: date[0]) for pick in (min, max))
        if most - least > 0.1 and np.mean(dry.values[11] >= 90) > 0.02:
            cubes = (reflectance(chip, [2, 3, 4, 5, 6, 7]).drop_vars("spatial_ref") for chip in (dry, wet))
            pairs.append((*cubes, dry.values[11]))
    return pairs


def river_and_flood(pairs: list) -> tuple[pd.Series, list[xr.Dataset]]:
    """What becomes of the river (wet 90% of the time or more), and of drier ground that plainly flooded."""
    results, parts = [], defaultdict(list)
    for dry, wet, occurrence in pairs:
        results.append(wet.shrug.score("water", before=dry).compute())
        flooded = (occurrence < 50) & (wet.B03 > 1.5 * wet.B11).values & (dry.B11 > 1.5 * dry.B03).values
        for name, where in (("river", occurrence >= 90), ("flood", flooded)):
            parts[name].append(results[-1].change.values[where])
    figures = {"places": float(len(results))}
    for name, kind in product(parts, (Change.ALREADY_THERE, Change.NEW, Change.UNKNOWN)):
        figures[f"{name}_{kind.name.lower()}_%"] = 100 * np.mean(np.concatenate(parts[name]) == kind)
    return pd.Series(figures), results


def clouded(cube: xr.Dataset, seed: int, flag_shadows: bool) -> xr.Dataset:
    """The scene under simulated clouds over a quarter of it, with unflagged thin edges, and their shadows."""
    field = gaussian_filter(np.random.default_rng(seed).normal(size=cube.B02.shape), 12, mode="wrap")
    edge, flagged, thick = np.quantile(field, (0.72, 0.75, 0.87))
    opacity = np.clip((field - edge) / (thick - edge), 0, 1)
    shadow = np.roll(field > thick, (14, -14), (0, 1))
    shaded = {name: cube[name] * np.where(shadow, left, 1) for name, left in zip(BANDS, SHADE, strict=True)}
    quality = np.select([field > flagged, shadow & flag_shadows], [Quality.CLOUD, Quality.SHADOW])
    bands = {name: (band * (1 - opacity) + 0.55 * opacity).astype("float32") for name, band in shaded.items()}
    return cube.assign(**bands, quality=(("y", "x"), quality.astype("uint8")))


def five_dates(cube: xr.Dataset, model: str, labels: np.ndarray) -> tuple[dict[str, float], xr.Dataset]:
    """F1 of the clear scene, of its cloudy dates and of their composite. Unseen events count as missed."""
    figures = {"clear": f1(cube.shrug.score(model).mask.values == Mask.EVENT, labels)}
    times = pd.date_range("2021-08-01", periods=5, freq="5D", name="time")
    for name, flagged in (("unflagged_shadows", False), ("composite", True)):
        dates = xr.concat([clouded(cube, seed, flagged) for seed in range(5)], times)
        result = dates.shrug.score(model).persist()
        combined = result.shrug.composite().compute()
        figures[name] = f1(combined.mask.values == Mask.EVENT, labels)
    figures["one_date"] = np.mean([f1(mask == Mask.EVENT, labels) for mask in result.mask.values])
    return figures, combined


def three_grids(cube: xr.Dataset, model: str) -> dict[str, float]:
    """The event's hectares when the imagery is resampled to each kind of grid and scored there."""
    grids = {"utm": cube.rio.estimate_utm_crs(), "degrees": "EPSG:4326", "mercator": "EPSG:3857"}
    bands = cube[BANDS].map(lambda band: band.rio.write_nodata(np.nan))
    hectares = {}
    for name, crs in grids.items():
        moved = bands.rio.reproject(crs, resampling=Resampling.nearest)
        hectares[name] = moved.shrug.score(model).shrug.areas().event_ha.item()
    return hectares | {"spread_%": 100 * (max(hectares.values()) / min(hectares.values()) - 1)}


def draw(path: Path, rows: list[list[xr.DataArray | xr.Dataset]]) -> None:
    """A sheet of false-colour pictures (from Datasets) and class layers."""
    from matplotlib.colors import to_rgb
    from matplotlib.figure import Figure

    from shrug_cube.outputs.pictures.palette import COLOURS

    figure = Figure(figsize=(4 * len(rows[0]), 3.2 * len(rows)), layout="constrained")
    for axes, item in zip(figure.subplots(len(rows), len(rows[0])).flat, chain(*rows), strict=True):
        if isinstance(item, xr.Dataset):
            picture = np.dstack([item.B12, item.B8A, item.B04]).clip(0, 0.4) ** 0.7 / 0.4**0.7
        else:
            table = np.ones((256, 3))
            table[list(COLOURS[item.name])] = [to_rgb(colour) for colour in COLOURS[item.name].values()]
            picture = table[item.values]
        axes.imshow(np.nan_to_num(picture).clip(0, 1), interpolation="nearest")
        axes.set(title=getattr(item, "name", None), xticks=[], yticks=[])
    figure.savefig(path)


def main(pictures: Path | None) -> None:
    def show(title: str, table: pd.DataFrame | pd.Series) -> None:
        print(f"\n{title}\n{table.round(3).to_string()}", flush=True)

    labelled = scenes()
    fires = {"with its mask": fire(True), "without": fire(False)}
    show("Cold Springs", pd.DataFrame({name: figures for name, (figures, _) in fires.items()}))
    shifts = {name: against_itself(cube, model) for name, (cube, model, _) in labelled.items()}
    show("New event in a scene against itself", pd.DataFrame(shifts).T)
    pairs = repeats()
    figures, floods = river_and_flood(pairs)
    show("Chips that repeat over dates", figures)
    composites = {name: five_dates(*scene) for name, scene in labelled.items()}
    show("F1 under simulated clouds", pd.DataFrame({name: each[0] for name, each in composites.items()}).T)
    areas = {name: three_grids(cube, model) for name, (cube, model, _) in labelled.items()}
    show("Hectares on three grids", pd.DataFrame(areas).T)

    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)
        dates = [cold_springs(date) for date in ("pre", "post")]
        draw(pictures / "fire.png", [[*dates, each.change, each.severity] for _, each in fires.values()])
        places = zip(pairs, floods, strict=True)
        draw(pictures / "floods.png", [[dry, wet, each.change] for (dry, wet, _), each in places][::3])
        sheet = [[labelled[n][0], clouded(labelled[n][0], 0, True), c[1].mask] for n, c in composites.items()]
        draw(pictures / "composites.png", sheet)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
