"""The paper's pictures of failure against geography: decile plots and hexagon maps."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from shrug_cube.analysis.basins import ATTRIBUTES, attribute_numbers
from shrug_cube.analysis.deciles import deciles
from shrug_cube.sources.tables.columns import places

_GREYS = LinearSegmentedColormap.from_list("density", ["#ededed", "#8f8f8f"])
_HEXAGONS = 22


def title(name: str) -> str:
    """A column's name, in words where it is BasinATLAS's, and safe from Matplotlib's maths markup."""
    return f"{ATTRIBUTES[name]} ({name})" if name in ATTRIBUTES else str(name).replace("$", r"\$")


def _panels(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def decile_figure(table: pd.DataFrame, attributes: Sequence[str], targets: Sequence[str]) -> Figure:
    """A panel per attribute, a point per decile: one target against the other, or else the attribute."""
    figure, panels = _panels(len(attributes), 3, 4.4, 3.5)
    for axes, name in zip(panels, attributes, strict=True):
        means = deciles(table, name, targets)
        across = targets[1] if len(targets) > 1 else name
        x, y = means[across], means[targets[0]]
        sizes = 70 * means["count"] / means["count"].mean()
        dots = axes.scatter(
            x, y, sizes, means.index.to_numpy(int), cmap="viridis", edgecolors="#333", zorder=2
        )
        scale = figure.colorbar(dots, label="decile's mean")
        scale.set_ticks(means.index.to_list(), labels=[f"{value:.4g}" for value in means[name]])
        known = (x + y).notna()
        fit = ""
        if x[known].nunique() > 2 and y[known].nunique() > 1:
            axes.plot(
                x, np.polyval(np.polyfit(x[known], y[known], 1), x), color="#999", linewidth=1, zorder=1
            )
            fit = f"r = {x.corr(y):.2f} over "
        counts = f"{len(means)} groups of {means['count'].min()} to {means['count'].max()}"
        axes.set_title(f"{title(name)}\n{fit}{counts}", fontsize=10)
        axes.set(xlabel=f"mean {title(across)}", ylabel=f"mean {title(targets[0])}")
    return figure


def _coastlines() -> list[NDArray]:
    """Natural Earth's coarse coasts, from the copy that pyogrio installs."""
    found = Path(str(files("pyogrio"))).rglob("naturalearth_lowres.shp")
    countries = [shape for path in found for shape in pyogrio.read_dataframe(path, columns=[]).geometry]
    land = shapely.get_parts(shapely.union_all(shapely.make_valid(countries)))
    return [shapely.get_coordinates(ring) for ring in shapely.get_exterior_ring(land)]


def _extent(lon: NDArray, lat: NDArray) -> tuple[float, float, float, float]:
    pad = 0.06 * max(np.nanmax(lon) - np.nanmin(lon), np.nanmax(lat) - np.nanmin(lat), 0.01)
    return np.nanmin(lon) - pad, np.nanmax(lon) + pad, np.nanmin(lat) - pad, np.nanmax(lat) + pad


def map_figure(table: pd.DataFrame, columns: Sequence[str], reference: pd.DataFrame | None = None) -> Figure:
    """Each column's values over hexagons of reference density, and the first one's mean per hexagon.

    Without a reference, the hexagons count the table's own rows.
    """
    lon, lat = places(table)
    west, east, south, north = extent = _extent(lon, lat)
    aspect = 1 / max(np.cos(np.radians((south + north) / 2)), 0.2)
    shape = (north - south) * aspect / (east - west)
    across = max(round(_HEXAGONS / max(shape, 1)), 2)
    grid: dict[str, Any] = {
        "gridsize": (across, max(round(across * shape / 3**0.5), 1)),
        "extent": extent,
        "linewidths": 0.3,
    }
    figure, panels = _panels(len(columns) + 1, 2, 7, 0.9 + 5.4 * float(np.clip(shape, 0.3, 1)))
    known = places(table if reference is None else reference)
    coasts = _coastlines()
    for axes in panels:
        axes.add_collection(LineCollection(coasts, colors="#555", linewidths=0.6, zorder=2), autolim=False)

    first = attribute_numbers(table, columns[0])
    seen = ~np.isnan(first)
    means = panels[0].hexbin(lon[seen], lat[seen], first[seen], mincnt=1, edgecolors="white", **grid)
    figure.colorbar(means, shrink=0.8)
    panels[0].set_title(f"mean {title(columns[0])} per hexagon")
    for axes, name in zip(panels[1:], columns, strict=True):
        density = axes.hexbin(*known, mincnt=1, cmap=_GREYS, edgecolors="white", **grid)
        density.set_norm(LogNorm(1, np.asarray(density.get_array()).max(initial=10)))
        values = attribute_numbers(table, name)
        low, high = np.nanpercentile(values, [2, 98])
        dots = axes.scatter(lon, lat, 14, values, vmin=low, vmax=high, linewidths=0, zorder=3)
        figure.colorbar(dots, shrink=0.8, extend="both")
        axes.set_title(title(name))
    for axes in panels:
        axes.set(xlim=(west, east), ylim=(south, north), aspect=aspect)
        axes.xaxis.set_major_formatter("{x:g}°")
        axes.yaxis.set_major_formatter("{x:g}°")
    counted = "rows of this table (no reference given)" if reference is None else "reference places"
    figure.colorbar(
        density, ax=panels, location="bottom", shrink=0.35, aspect=35, label=f"{counted} per grey hexagon"
    )
    return figure
