import pytest

from shrug_cube.cli import main
from shrug_cube.model.onnx_runtime import OnnxRuntime
from tests.outputs.builders import write_scene


@pytest.fixture
def command(capsys):
    """Run `shrug-cube score` in this process. Gives its status, output and errors."""

    def run(*words, model="water"):
        status = main(["score", *map(str, words), "--model", str(model)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def network(monkeypatch):
    """A list that grows by one for each tile that the network runs on."""
    tiles, run = [], OnnxRuntime.__call__

    def counted(self, images, valid):
        tiles.extend([1] * len(images))
        return run(self, images, valid)

    monkeypatch.setattr(OnnxRuntime, "__call__", counted)
    return tiles


@pytest.fixture
def scenes(tmp_path):
    """Three simulated dates of two tiles each, with a lake that grows."""
    return [write_scene(tmp_path / f"scene_2021-08-0{day + 1}.tif", (150, 200), day) for day in range(3)]
