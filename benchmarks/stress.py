"""How far each shift breaks the maps, and how much of the damage is still accepted.

Windows come from places that the heads never saw, and the selector is refitted without that place's fold
and without the shift being measured. The shifts are simulated; real cloud and snow are listed last.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.heldout import Run, score_all
from recipes import burn_scar, imagery, water
from shrug_cube.core.decisions import decide
from shrug_cube.core.layers import Decision, Reason
from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.core.scoring import measure
from shrug_cube.core.signals import FAILURE_F1, confusion, tile_f1
from shrug_cube.core.windows import INNER, Window
from shrug_cube.model.model import Model
from shrug_cube.simulation.shifts import SHIFTS, UNLABELLED, Example
from shrug_cube.training.examples import cut_example
from shrug_cube.training.selection import CLEAN, fit_selection

ALIKE = ({"offset left in", "offset removed twice"}, {"blur", "resolution"})
"""Shifts that would teach each other, and so are left out together."""

DESERTS = ("region-17", "region-33", "region-35", "region-39", "region-48")


def examples(task: str, scenes: list[imagery.Scene], count: int, rng: np.random.Generator) -> list[Example]:
    """Clear labelled windows: real water, or real ground of which some is set on fire."""
    odds, out = np.array([scene.weight for scene in scenes]), []
    while len(out) < count:
        scene = scenes[rng.choice(len(scenes), p=odds / odds.sum())]
        example = cut_example(scene, imagery.MICRONS, rng)[0]
        example = burn_scar.set_fire(example, scene, rng) if task == "burn-scar" else example
        if scene.familiar and example.familiar and (example.label != UNLABELLED).mean() > 0.95:
            out.append(example)
    return out


def signals(model: Model, example: Example) -> dict[str, float]:
    window = Window.prepare(example.image.astype(np.float32, order="C"))
    [(measures, tile)] = measure([window], model.runtime())
    counts = confusion(measures["probability"], example.label[INNER])
    f1 = tile_f1(*counts.values())
    return (
        tile.against(model.judge.reference, model.bands, None)
        | counts
        | {"f1": f1, "failed": example.hidden or f1 < FAILURE_F1}
    )


def stress(task: str, run: Run, count: int) -> pd.DataFrame:
    scenes = burn_scar.unburned() if task == "burn-scar" else water.labelled()
    learnt, rng, tables = run.tiles(), np.random.default_rng(1), []
    for fold in sorted(set(run.folds.values())):
        model = run.models[fold]
        clean = examples(task, [s for s in scenes if run.folds[s.place] == fold], count // 4, rng)
        selections, failed = {}, {}
        for shift in (CLEAN, *SHIFTS):
            table = pd.DataFrame(
                [signals(model, SHIFTS[shift](e, rng) if shift in SHIFTS else e) for e in clean]
            )
            unseen = frozenset(next((group for group in ALIKE if shift in group), {shift} - {CLEAN}))
            if unseen not in selections:
                selections[unseen] = fit_selection(
                    learnt[(learnt["fold"] != fold) & ~learnt["shift"].isin(unseen)], FAILURE_F1
                )
            forest, thresholds, _ = selections[unseen]
            risk = forest.risk(table[model.manifest.signals].to_numpy())
            decision, _ = decide(
                {name: table[name].to_numpy() for name in table}, risk, thresholds.at(MAX_RISK)[0]
            )
            failed[shift] = table["failed"]
            tables.append(
                table.assign(
                    shift=shift, accepted=decision == Decision.ACCEPT, broken=failed[shift] & ~failed[CLEAN]
                )
            )
    return pd.concat(tables)


def summarise(tiles: pd.DataFrame) -> pd.Series:
    broken = tiles[tiles["broken"]]
    return pd.Series(
        {
            "F1": tile_f1(*tiles[["hits", "false_alarms", "misses"]].sum(), 0),
            "accepted": tiles["accepted"].mean(),
            "broken tiles": len(broken),
            "of those, stopped": 1 - broken["accepted"].mean(),
        }
    )


def real_surfaces(run: Run) -> None:
    scenes = [
        replace(s, label=np.zeros_like(s.label)) for s in imagery.reference_chips() + imagery.water_chips()
    ]
    strange = score_all(run, [s for s in scenes if s.name.startswith(imagery.STRANGE)])[0]
    print("Real cloud, snow and ice accepted:", f"{strange['accepted'].sum()} of {len(strange)} tiles")
    print(strange.groupby("scene")["accepted"].agg(["sum", "size"]).query("sum > 0").to_string(), "\n")
    for name, chosen in (
        ("desert", [s for s in scenes if s.place in DESERTS]),
        ("clear", [s for s in scenes if s.familiar]),
    ):
        troubled = score_all(run, chosen)[0]["reason"] & Reason.OFFSET_SUSPECTED.value > 0
        print(f"The offset check troubles {troubled.sum()} of {len(troubled)} real {name} tiles")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["burn-scar", "water"])
    parser.add_argument("--run", help="a trial's name, in place of the task's own run")
    parser.add_argument("--windows", type=int, default=120)
    args = parser.parse_args()
    for task in args.tasks:
        run = Run(args.run or task)
        tiles = stress(task, run, args.windows)
        rows = {shift: summarise(group) for shift, group in tiles.groupby("shift", sort=False)}
        rows["all shifts"] = summarise(tiles[tiles["shift"] != CLEAN])
        print(f"\n{task}\n{pd.DataFrame(rows).T.round(2).to_string()}\n")
        real_surfaces(run)


if __name__ == "__main__":
    main()
