import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import xarray as xr

import shrug_cube as sc
from shrug_cube.cli import main
from tests.openeo.backend import call
from tests.openeo.worker import unpack, work

COUNTS = {"scale": 1e-4, "offset": 0}


@pytest.fixture(scope="module")
def unpacked(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("worker")
    unpack(built[0], built[1]["default_job_options"], folder)
    return folder


def test_the_archive_is_small_and_replaces_nothing_of_the_workers(built):
    assert built[0].stat().st_size <= 150e6
    with ZipFile(built[0]) as archive:
        packages = {name.split("/")[0].split("-")[0] for name in archive.namelist()}
    assert packages == {"shrug_cube", "onnxruntime", "safetensors"}


def test_fifty_dates_run_on_a_bare_worker(environment, unpacked, chunk):
    dates = xr.concat([chunk * (1 + day / 200) for day in range(50)], "t")
    dates[7] = np.nan
    udf = sc.openeo.udf("burn-scar", **COUNTS)
    done = work(environment("openeo-worker"), unpacked, udf, dates)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["xarray"] == "2024.7.0"
    out, some = np.load(unpacked / "out.npy"), [0, 7, 49]
    assert len(out) == 50
    np.testing.assert_allclose(out[some], call(udf.code, udf.context, dates[some], 32631), rtol=0, atol=1e-4)


def test_a_missing_archive_names_the_fix(environment, chunk, tmp_path):
    done = work(environment("openeo-worker"), tmp_path, sc.openeo.udf("water"), chunk.expand_dims("t"))
    assert "archive is missing" in done.stderr
    assert "Build it with `shrug-cube openeo`" in done.stderr


def test_an_archive_of_another_model_is_refused(environment, unpacked, chunk):
    done = work(environment("openeo-worker"), unpacked, sc.openeo.udf("water"), chunk.expand_dims("t"))
    assert "asks for the model 'water'" in done.stderr
    assert "worker has 'burn-scar'" in done.stderr


def test_the_command_keeps_what_is_there(built, capsys):
    assert main(["openeo", "--model", "burn-scar", "--out", str(built[0].parent)]) == 1
    assert "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    "url", ["https://x.example.org/a.zip?X-Amz-Signature=s3cret", "https://me:s3cret@x.example.org/a"]
)
def test_no_secret_goes_into_a_process(url, tmp_path, capsys):
    assert main(["openeo", "--model", "water", "--out", str(tmp_path), "--archive-url", url]) == 1
    message = capsys.readouterr().err
    assert "public address" in message
    assert "s3cret" not in message
    assert not list(tmp_path.iterdir())


def test_a_failed_download_leaves_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert main(["openeo", "--model", "water", "--out", str(tmp_path)]) == 1
    assert "pip could not download onnxruntime" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_wheel_ships_the_udf(tmp_path):
    root = Path(__file__).parents[2]
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True
    )
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = "import shrug_cube as sc; print(sc.__file__); print(sc.openeo.udf('water').code, end='')"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "site", capture_output=True, text=True
    )
    home, _, code = done.stdout.partition("\n")
    assert Path(home).is_relative_to(tmp_path), done.stderr
    assert code == (root / "udf" / "score.py").read_text()
