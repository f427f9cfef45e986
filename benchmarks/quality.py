"""The figures of the model cards, on real imagery of places that each model's fit never saw."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks.heldout import Run, pooled_f1, score, score_all, tile_table
from recipes import imagery
from recipes.imagery import WORK, Scene
from shrug_cube.analysis.metrics import calibration_errors, histogram
from shrug_cube.core.layers import Decision
from shrug_cube.core.selective import aurc
from shrug_cube.core.signals import FAILURE_F1, OOD_SIGNALS, confusion, tile_f1
from shrug_cube.training.selection import CLEAN, DIRECTIONS


def line(name: str, value: float | str) -> None:
    print(f"  {name:<58} {value if isinstance(value, str) else f'{value:.3f}'}")


def pixels(name: str, tiles: pd.DataFrame, probability: NDArray, label: NDArray) -> None:
    ece = calibration_errors(histogram(probability, label.astype(np.uint8)))["ece"]
    line(name, f"F1 {pooled_f1(tiles):.3f}, ECE {ece:.3f}")


def decisions(name: str, tiles: pd.DataFrame) -> None:
    failed, accepted = tiles["f1"] < FAILURE_F1, tiles["accepted"]
    line(
        name,
        f"{accepted.sum()} of {len(tiles)} accepted; {failed[accepted].sum()} of those fail, of {failed.sum()} in all",
    )


def mndwi_f1(scenes: list[Scene]) -> float:
    counts = [confusion(np.sign(imagery.mndwi(scene.image)), scene.label) for scene in scenes]
    return tile_f1(**pd.DataFrame(counts).sum(), slack=0)


def rankings(tables: dict[str, pd.DataFrame]) -> None:
    """AURC. A single signal is read in the direction that suits it on these very tiles."""
    columns = {}
    for name, tiles in tables.items():
        failed = tiles["f1"] < FAILURE_F1
        signals = [signal for signal in dict.fromkeys((*DIRECTIONS, *OOD_SIGNALS)) if signal in tiles]
        single = {signal: min(aurc(sign * tiles[signal], failed) for sign in (1, -1)) for signal in signals}
        columns[name] = {
            "oracle": aurc(failed, failed),
            "selector": aurc(tiles["risk"], failed),
            "random": failed.mean(),
        } | single
    print(pd.DataFrame(columns).round(3).to_string())


def reliability(tables: dict[str, pd.DataFrame], path: Path) -> None:
    figure = Figure((4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7")
    for name, tiles in tables.items():
        bins = tiles.assign(failed=tiles["f1"] < FAILURE_F1).groupby(
            pd.cut(tiles["risk"], [0, 0.03, 0.1, 0.25, 0.5, 0.75, 1]), observed=True
        )
        points = bins[["risk", "failed"]].mean()[bins.size() >= 5]
        axes.plot(points["risk"], points["failed"], "o-", label=f"{name} ({len(tiles)} tiles)")
    axes.set(xlabel="risk", ylabel="share of tiles that fail")
    axes.legend(fontsize=8)
    figure.savefig(path, dpi=110)


def water(run: Run, figure: Path | None) -> None:
    floods, regions = score_all(run, imagery.flood_chips()), score_all(run, imagery.water_chips())
    pixels("Sen1Floods11, each flood left out", *floods)
    for place, tiles in floods[0].groupby("place"):
        line(f"  {place}", pooled_f1(tiles))
    line("  MNDWI > 0", mndwi_f1(imagery.flood_chips()))
    seen = [replace(scene, place="") for scene in imagery.flood_chips() if scene.name in imagery.SPARED]
    if (WORK / f"{run.name}-spared").is_dir():
        pixels("Unseen chips of a flood that it has seen", *score_all(Run(f"{run.name}-spared"), seen))
    pixels("water/, by region", *regions)
    line("  without the largest region", pooled_f1(regions[0][regions[0]["place"] != "region-0"]))
    line("  MNDWI > 0", mndwi_f1(imagery.water_chips()))
    decisions("Sen1Floods11 tiles", floods[0])
    decisions("water/ tiles", regions[0])
    tables = {"Sen1Floods11": floods[0], "water/, noisy labels": regions[0]}
    rankings(tables)
    if figure:
        reliability(tables | {"augmented and degraded": run.tiles()}, figure)


def burn(run: Run, cold_springs: bool) -> None:
    scenes = imagery.water_chips() + imagery.reference_chips() + imagery.flood_chips()
    tiles = score_all(run, [replace(scene, label=np.zeros_like(scene.label)) for scene in scenes])[0]
    for name, part in (
        ("Unburned ground marked", tiles),
        (
            "  without the Thai wetland, which may hold field burns",
            tiles[tiles["scene"] != "wetland-thailand"],
        ),
    ):
        line(name, f"{part['false_alarms'].sum() / part['valid'].sum():.2%}")
    clear = {scene.name for scene in scenes if scene.familiar and scene.place != "Bolivia"}
    decisions("Clear unburned tiles", tiles[tiles["scene"].isin(clear)])
    learnt = run.tiles().query("shift == @CLEAN", local_dict={"CLEAN": CLEAN})
    line("Simulated scars on unseen ground, F1", pooled_f1(learnt))
    line(
        "  AURC of the selector, and at random",
        f"{aurc(learnt['risk'], learnt['f1'] < FAILURE_F1):.3f}, {(learnt['f1'] < FAILURE_F1).mean():.3f}",
    )
    for name in ("biobio-chile-1987", "bc-g10111-2006", *["cold-springs-colorado-2016"] * cold_springs):
        found = score_all(run, [imagery.fire(name)])
        pixels(name, *found)
        line(
            "  tiles",
            ", ".join(
                f"{Decision(t.decision).name.lower()} (risk {t.risk:.2f}, F1 {t.f1:.2f})"
                for t in found[0].itertuples()
            ),
        )


def cropping(run: Run, scenes: list[Scene]) -> None:
    """How far the risk of a good whole tile moves when 128 x 128 pixels of it are left."""
    moves = []
    for scene in scenes:
        for top, left in np.ndindex(scene.shape[0] // 192, scene.shape[1] // 192):
            tile, crop = (scene.cropped(192 * top + rim, 192 * left + rim, 192 - 2 * rim) for rim in (0, 32))
            whole, part = (tile_table(piece, score(run.unseen(scene), piece)) for piece in (tile, crop))
            if len(part) and whole["decision"][0] == Decision.ACCEPT and whole["f1"][0] >= FAILURE_F1:
                moves.append(part["risk"][0] - whole["risk"][0])
    line(
        f"Change in risk on cropping {len(moves)} good tiles",
        f"mean {np.mean(moves):+.3f}, median size {np.median(np.abs(moves)):.3f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs",
        nargs="*",
        help="folders of build/models; by default the built-in models and their heads alone",
    )
    parser.add_argument(
        "--cold-springs", action="store_true", help="score the test fire, on which no choice may be made"
    )
    parser.add_argument("--figure", type=Path, help="where to draw the reliability diagram of water's risk")
    args = parser.parse_args()
    usual = (task + end for task in ("burn-scar", "water") for end in ("", "-head-alone"))
    for name in args.runs or [name for name in usual if (WORK / name).is_dir()]:
        print(name)
        if name.startswith("water"):
            water(Run(name), args.figure if name == "water" else None)
            cropping(Run(name), imagery.flood_chips())
        else:
            burn(Run(name), args.cold_springs)
            cropping(
                Run(name),
                [
                    replace(s, label=np.zeros_like(s.label))
                    for s in imagery.flood_chips() + imagery.reference_chips()
                ],
            )


if __name__ == "__main__":
    main()
