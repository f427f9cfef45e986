"""The folder that ``shrug-cube explain`` writes."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from shrug_cube.analysis.deciles import deciles
from shrug_cube.operators.areas import write_csv
from shrug_cube.outputs.explanations.figures import decile_figure, map_figure
from shrug_cube.sources.tables.columns import has_places, places
from shrug_cube.staging import whole_file

PLOTTED = 9
MAPPED = 3


def _all_deciles(table: pd.DataFrame, attributes: Sequence[str], targets: Sequence[str]) -> pd.DataFrame:
    parts = {name: deciles(table, name, targets).rename(columns={name: "value"}) for name in attributes}
    return pd.concat(parts, names=["attribute", "group"]).reset_index()


def write_explanation(
    table: pd.DataFrame, ranking: pd.DataFrame, folder: Path, reference: pd.DataFrame | None = None
) -> list[Path]:
    """Write the ranking, its groups, the table and the figures of the strongest attributes."""
    targets = ranking["target"].unique().tolist()
    quantities = ranking["attribute"][ranking["kind"] == "quantity"].unique().tolist()
    rows = pd.DataFrame(table).drop(columns="geometry", errors="ignore")
    figures = {}
    if quantities:
        figures["deciles.png"] = decile_figure(table, quantities[:PLOTTED], targets)
    if has_places(table):
        figures["map.png"] = map_figure(table, targets + quantities[:MAPPED], reference)
        rows["lon"], rows["lat"] = places(table)
    tables = {
        "ranking.csv": ranking,
        "deciles.csv": _all_deciles(table, ranking["attribute"].unique().tolist(), targets),
        "table.csv": rows,
    }
    for name, each in tables.items():
        with whole_file(folder / name) as temporary:
            write_csv(each, temporary)
    for name, figure in figures.items():
        with whole_file(folder / name) as temporary:
            figure.savefig(temporary, dpi=130)
    return [folder / name for name in tables | figures]
