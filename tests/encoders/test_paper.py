import runpy
from pathlib import Path

import pandas as pd
import pytest
import torch

import shrug_cube as sc
from tests.encoders.builders import first_block, ssl4eo_state
from tests.encoders.burn_scars import write_burn_scars


@pytest.mark.filterwarnings("ignore")
def test_the_paper_runs_at_a_small_size(data, tmp_path):
    folder, out = tmp_path / "hls_burn_scars", tmp_path / "out"
    basins = write_burn_scars(folder, 6, 4)
    torch.save(first_block(ssl4eo_state()), tmp_path / "random.pth")
    small = [
        "--head",
        "light",
        "--members",
        "3",
        "--steps",
        "150",
        "--windows",
        "48",
        "--tiles",
        "24",
        "--folds",
        "2",
    ]
    paths = [folder, "--out", out, "--basins", basins, "--encoders", tmp_path / "random.pth"]
    runpy.run_path(Path(__file__).parents[2] / "examples/paper.py")["main"]([*map(str, paths), *small])

    table = pd.read_csv(out / "table2.csv", index_col="model")
    assert list(table.index) == [f"random.pth {method}" for method in ("ensemble", "single", "dropout")]
    assert (table["f1"] > 0.5).all()
    assert {"risk", "variance_event", "-embedding_ncdd"} <= set(pd.read_csv(out / "table3.csv")["signal"])
    assert {path.name for path in out.glob("*.png")} == {"figure2a.png", "figures3-4.png", "figure5.png"}

    spread = pd.read_parquet(out / "evaluation/tiles.parquet").groupby("model")["variance_all"].mean()
    assert (spread[table.index] > 0).tolist() == [True, False, True]
    [dropout] = out.glob("models/*dropout*")
    assert sc.Model.load(dropout).manifest.hub is None
