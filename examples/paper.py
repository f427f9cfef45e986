"""Run the SHRUG-FM paper on an HLS Burn Scars or ExEBench folder: its five models, Tables 2 and 3, its figures.

    python examples/paper.py hls_burn_scars --reference ssl4eo-s12 --basins BasinATLAS_v10.gdb

The defaults are the paper's sizes, which need a GPU. On a CPU, pass --head light. A second run takes up
the models that the first one finished.
"""

import argparse
import hashlib
from pathlib import Path

import torch
from matplotlib.figure import Figure

import shrug_cube as sc
from shrug_cube.analysis.attributes import join_attributes
from shrug_cube.outputs.explanations.figures import decile_figure, map_figure

ENCODERS = ["ssl4eo-s12-moco", "ssl4eo-s12-mae", "ssl4eo-s12-dino"]
ATTRIBUTES = ["ele_mt_sav", "pst_pc_sse", "ria_ha_ssu"]
SPACES = ["input", "embedding"]


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path("paper"))
    parser.add_argument(
        "--encoders", nargs="+", default=ENCODERS, help="the first also runs single and dropout"
    )
    parser.add_argument("--weights", help="a folder of the encoders' published files")
    parser.add_argument("--reference", help="SSL4EO-S12; without it, the training scenes are the reference")
    parser.add_argument("--basins", help="BasinATLAS, for Figures 2a and 5")
    parser.add_argument("--head", default="paper", choices=["paper", "light"])
    for name in ("width", "members", "depth", "steps", "windows", "tiles", "folds", "reference-tiles"):
        parser.add_argument(f"--{name}", type=int, help="as for sc.fit, to run at a smaller size")
    return parser.parse_args(arguments)


def fitted(folder, out, **options):
    """The model that these options give, from an earlier run if there is one."""
    digest = hashlib.sha256(repr((folder.resolve(), sorted(options.items()))).encode()).hexdigest()[:8]
    path = out / "models" / f"{options['name'].replace(' ', '-')}-{digest}.shrug"
    if not path.exists():
        print("Fitting", options["name"])
        sc.fit(folder, **options).save(path)
    return path


def distance_figure(tiles, familiar):
    """Figures 3 and 4: distances beside those of familiar tiles, and one space against the other."""
    figure = Figure(figsize=(13, 3.8), layout="constrained")
    *panels, both = figure.subplots(1, 3)
    for axes, space in zip(panels, SPACES, strict=True):
        distances = [table[f"{space}_distance"].dropna() for table in (familiar, tiles)]
        axes.hist(distances, 20, density=True, histtype="step", label=["familiar tiles", "test tiles"])
        axes.set(xlabel=f"Distance to the nearest centroid, {space} space", ylabel="Density")
        axes.legend()
    points = both.scatter(*(tiles[f"{space}_distance"] for space in SPACES), c=tiles["f1"], vmin=0, vmax=1)
    both.set(xlabel="Distance, input space", ylabel="Distance, embedding space")
    figure.colorbar(points, label="F1 of the tile")
    return figure


def main(arguments=None):
    options = {name: value for name, value in vars(parse(arguments)).items() if value is not None}
    folder, out, encoders, basins = (
        options.pop(name, None) for name in ("folder", "out", "encoders", "basins")
    )
    runs = [(encoder, "ensemble") for encoder in encoders] + [
        (encoders[0], "single"),
        (encoders[0], "dropout"),
    ]
    models = {}
    for encoder, method in runs:
        name = f"{Path(encoder).name.removeprefix('timm:')} {method}"
        models[name] = fitted(folder, out, name=name, encoder=encoder, method=method, **options)

    evaluation = sc.evaluate(models, folder, device="cuda" if torch.cuda.is_available() else "cpu")
    evaluation.save(out / "evaluation", overwrite=True)  # Figure 2b is in curves.png, and 2c is report.html.
    tiles, scenes, familiar, signals = (
        table[table["model"] == next(iter(models))]
        for table in (
            evaluation.tiles,
            evaluation.scenes,
            evaluation.reference,
            evaluation.signals(by="scene"),
        )
    )
    for number, table in (
        (2, evaluation.summary[["model", "f1", "iou", "miou", "accuracy", "ece", "ace"]]),
        (3, signals),
    ):
        table.to_csv(out / f"table{number}.csv", index=False)
        print(f"\nTable {number}\n{table.to_string(index=False, float_format='{:.3f}'.format)}")

    distance_figure(tiles, familiar).savefig(out / "figures3-4.png")
    if basins:
        scenes = join_attributes(scenes, basins)
        decile_figure(scenes, ATTRIBUTES, ["f1", "embedding_ncdd"]).savefig(out / "figure2a.png")
        map_figure(scenes, ["f1", *ATTRIBUTES]).savefig(out / "figure5.png")


if __name__ == "__main__":
    try:
        main()
    except sc.ShrugError as error:
        raise SystemExit(error) from None
