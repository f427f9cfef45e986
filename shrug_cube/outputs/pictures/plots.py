"""A result's layers side by side."""

from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from shrug_cube.core.layers import Mask
from shrug_cube.errors import InputError
from shrug_cube.operators.areas import periods
from shrug_cube.operators.chunks import need
from shrug_cube.operators.composite import composite
from shrug_cube.operators.previews import preview
from shrug_cube.outputs.pictures.overlays import Overlay, overlays
from shrug_cube.outputs.pictures.palette import COLOURS, STRIPE

SIDE = 900
_LEFT_TO_THE_REPORT = ("risk", "quality", "latest")


def _one_date(result: xr.Dataset, time: Any) -> tuple[xr.Dataset, str]:
    """What to draw, and what to call it."""
    labels = periods(result)
    if time is None and len(labels) > 1:
        return composite(result), f"greatest extent over {len(labels)} dates, {min(labels)} to {max(labels)}"
    try:
        if time is None or pd.api.types.is_integer(time):
            index = int(time or 0)
        else:
            index = [label[:10] for label in labels].index(str(time)[:10])
        return result.isel(time=index, missing_dims="ignore"), labels[index]
    except ValueError, IndexError:
        raise InputError(f"There is no date {time!r}. Choose from: {', '.join(labels)}.") from None


def _draw(axes: Axes, overlay: Overlay, aspect: float) -> None:
    axes.imshow(overlay.palette[overlay.codes], interpolation="nearest", aspect=aspect)
    axes.set_title(overlay.title)
    keys = [
        Patch(label=fill(word, 18), facecolor=colour, edgecolor="#555", linewidth=0.5)
        for word, colour in overlay.classes
    ]
    for key in keys:
        if key.get_label() == overlay.striped:
            key.set(hatch="////", edgecolor=STRIPE)
    if overlay.ramp:
        colours = LinearSegmentedColormap.from_list(overlay.measure, overlay.ramp)
        bar = axes.inset_axes((1.04, 0.42, 0.05, 0.58))
        axes.figure.colorbar(
            ScalarMappable(Normalize(0, overlay.maximum), colours), bar, label=overlay.measure
        )
    axes.legend(handles=keys, loc="lower left", bbox_to_anchor=(1, 0), frameon=False, fontsize=9)


def plot(result: xr.Dataset, time: Any = None) -> Figure:
    """The image, map, probability, uncertainty and decisions side by side, with change and severity if any.

    ``time`` picks a date, by its day or its position. Without it, several dates are drawn as their composite.
    A large scene is sampled down to 900 pixels a side, chunk by chunk.
    """
    need(result, "A plot")
    shown, period = _one_date(result, time)
    small = preview(shown, SIDE)
    event = str(result.attrs.get("event", "event"))
    layers = dict(overlays(small, event))
    panels = [each for name, each in layers.items() if name not in _LEFT_TO_THE_REPORT] or list(
        layers.values()
    )
    picture = small.picture()
    count = len(panels) + (picture is not None)
    aspect = small.pixel[1] / small.pixel[0] if small.pixel else 1.0
    columns = min(count, 3 if count < 7 else 4)
    rows = -(-count // columns)
    height = 0.4 + 3.2 * min(max(aspect * small.size[0] / small.size[1], 0.6), 1.4)
    with plt.rc_context({"text.parse_math": False, "axes.facecolor": COLOURS["mask"][Mask.NO_EVENT]}):
        figure = plt.figure(figsize=(4.7 * columns, height * rows + 0.6), layout="constrained")
        grid = [figure.add_subplot(rows, columns, i + 1, xticks=[], yticks=[]) for i in range(count)]
        if picture is not None:
            grid[0].imshow(picture, aspect=aspect)
            grid[0].set_title("False-colour image")
        for axes, overlay in zip(grid[count - len(panels) :], panels, strict=True):
            _draw(axes, overlay, aspect)
        figure.suptitle(f"{event[:1].upper()}{event[1:]}: {period}", fontweight="bold")
        figure.supxlabel(fill(str(result.attrs.get("guarantee", "")), 55 * columns), fontsize=9)
    if "inline" in plt.get_backend():
        plt.close(figure)  # A notebook shows what is returned, and would show an open figure again.
    return figure
