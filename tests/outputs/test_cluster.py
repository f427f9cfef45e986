"""Saving through a real scheduler and two worker processes."""

import os
import signal
import socket
import sys
from pathlib import Path

import dask
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import shrug_cube as sc
from tests.outputs.builders import snapshot


@pytest.fixture(scope="module")
def cluster():
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
    with (
        dask.config.set(quiet),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as running,
    ):
        yield running


def shut_out(folder):
    """Stand in for a worker on another disk, and count the networks that this worker loads."""
    from shrug_cube.model.onnx_runtime import OnnxRuntime

    def refuse(event, args):
        if event in ("open", "os.mkdir", "os.rename") and str(args[0]).startswith(folder):
            raise FileNotFoundError(f"a worker touched {args[0]}")

    def counted(self, *args, start=OnnxRuntime.__init__):
        sys.networks += 1
        start(self, *args)

    sys.addaudithook(refuse)
    sys.networks, OnnxRuntime.__init__ = 0, counted


def die_once(block, marker, block_id):
    if block_id[0] == 1 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return block


def test_workers_need_neither_the_model_file_nor_the_output_folder(
    cluster, command, network, scenes, tmp_path
):
    private = tmp_path / "private"
    model = sc.Model.load("water").revised(name="mine").save(private / "mine.shrug")
    with Client(cluster) as client:
        client.run(shut_out, str(private))
        for name in ("out", "out.zarr"):
            words = [*scenes, "--scheduler", cluster.scheduler_address, "--out", private / name]
            assert command(*words, model=model)[0] == 0
        assert not network and max(client.run(lambda: sys.networks).values()) == 1

    command(*scenes, "--out", tmp_path / "local", model=model)
    remote, local = snapshot(private / "out"), snapshot(tmp_path / "local")
    del remote["events.gpkg"], local["events.gpkg"]  # It holds the time of writing.
    assert remote == local
    xr.testing.assert_identical(
        sc.open_result(private / "out.zarr").compute(), sc.open_result(tmp_path / "local").compute()
    )


def test_a_killed_worker_changes_nothing(cluster, network, scenes, tmp_path):
    cube = sc.load(scenes)
    red = cube["B04"].data.map_blocks(die_once, str(tmp_path / "died"), meta=cube["B04"].data._meta)
    with Client(cluster):
        cube.assign(B04=cube["B04"].copy(data=red)).shrug.score("water").shrug.save(tmp_path / "out.nc")
    assert (tmp_path / "died").exists() and not network
    xr.testing.assert_identical(
        sc.open_result(tmp_path / "out.nc").compute(), cube.shrug.score("water").compute()
    )


def test_a_fault_on_a_worker_is_one_line(cluster, command, scenes, tmp_path):
    words = [
        scenes[0],
        "--scheduler",
        cluster.scheduler_address,
        "--device",
        "tpu",
        "--out",
        tmp_path / "out",
    ]
    status, _, errors = command(*words)
    assert status == 1 and errors.splitlines()[-1].startswith("shrug-cube: There is no device 'tpu'")
    assert not (tmp_path / "out").exists()


def test_an_absent_scheduler_is_one_line(command, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("shrug_cube.cli.score.PATIENCE", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        status, _, errors = command(scenes[0], "--scheduler", address, "--out", tmp_path / "out")
    assert status == 1 and errors.startswith(f"shrug-cube: Cannot reach a dask scheduler at {address}")
