import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shrug_cube as sc
from shrug_cube.cli import main
from shrug_cube.model.hub import WEIGHTS_VARIABLE, HubFile
from shrug_cube.model.model import BUILT_IN, built_in_names


@pytest.fixture(scope="module")
def model():
    return sc.Model.load("water")


def rewritten(model, **members):
    with zipfile.ZipFile(io.BytesIO(model.content)) as old:
        members = {name: old.read(name) for name in old.namelist()} | members
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in members.items():
            new.writestr(name, content)
    return buffer.getvalue()


def test_built_in_models_are_small_and_hold_no_encoder_or_path():
    assert built_in_names() == ["burn-scar", "water"]
    for name in built_in_names():
        model = sc.Model.load(name)
        assert len(model.content) < 3e6
        assert model.manifest.hub["sha256"] and model.manifest.hub_weights
        assert b"site-packages" not in model.graph and b"shrug_cube/" not in model.graph


def test_saving_and_sending_keep_every_byte(model, tmp_path):
    assert sc.Model.load(model.save(tmp_path / "é [1]" / "mine.shrug")).checksum == model.checksum
    assert model.revised().checksum == model.checksum
    assert pickle.loads(pickle.dumps(model)) is pickle.loads(pickle.dumps(model))
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(sc.OutputError, match="overwrite"):
        model.save(tmp_path / "thesis.txt")


@given(st.floats(0, 0.9999))
def test_a_file_cut_short_is_refused(model, share):
    with pytest.raises(sc.ModelError):
        sc.Model(model.content[: int(len(model.content) * share)])


@given(st.data())
def test_a_changed_byte_is_refused_or_harmless(model, data):
    content = bytearray(model.content)
    content[data.draw(st.integers(-400, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        opened = sc.Model(bytes(content))
    except sc.ModelError:
        return
    assert opened.revised().checksum == model.checksum


def test_foreign_newer_and_hostile_files_are_named(model):
    manifest = json.loads(zipfile.ZipFile(io.BytesIO(model.content)).read("manifest.json"))
    cases = {
        "not a shrug-cube model": [pickle.dumps({}), b"", rewritten(model, **{"manifest.json": "{}"})],
        "Upgrade shrug-cube": [
            rewritten(model, **{"manifest.json": json.dumps(manifest | {"format_version": 2})})
        ],
        "which no model does": [rewritten(model, **{"../outside": "x"})],
        "would unpack": [rewritten(model, **{"graph.onnx": bytes(200 * 2**20)})],
        "damaged": [rewritten(model, **{"judge.safetensors": "x"})],
    }
    for words, contents in cases.items():
        for content in contents:
            with pytest.raises(sc.ModelError, match=words):
                sc.Model(content)
    with pytest.raises(sc.ModelError, match="cannot load"):
        sc.Model(rewritten(model, **{"graph.onnx": "x"})).runtime()


def test_an_unknown_name_lists_the_built_in_ones():
    assert sc.Model.load("Burn_Scar").name == "burn-scar"
    with pytest.raises(sc.ModelError, match="burn-scar, water"):
        sc.Model.load("fire")


def test_weights_from_a_folder_are_checked(model, tmp_path, monkeypatch):
    published, expected = HubFile(**model.manifest.hub).fetch(), model.weights()
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path))
    with pytest.raises(sc.ModelError, match=r"holds no model\.safetensors"):
        model.weights()
    (tmp_path / "model.safetensors").write_bytes(b"a login page")
    with pytest.raises(sc.ModelError, match="checksum"):
        model.weights()
    whole = sc.Model.load(BUILT_IN / "water.shrug", weights=published.parent).self_contained()
    assert whole.weights().keys() == expected.keys()
    assert all(np.array_equal(array, expected[name]) for name, array in whole.weights().items())


def test_offline_and_without_weights_one_line_says_what_to_do(tmp_path, monkeypatch):
    for name, value in {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv(WEIGHTS_VARIABLE, raising=False)
    done = subprocess.run(
        [sys.executable, "-m", "shrug_cube", "models", "--fetch"], capture_output=True, text=True
    )
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert WEIGHTS_VARIABLE in done.stderr and "model.safetensors" in done.stderr


def test_the_models_command(capsys):
    assert main(["models"]) == 0
    listing = capsys.readouterr().out
    assert "burn-scar: burn scar" in listing and "simulated" in listing
    assert main(["models", "water"]) == 0
    assert "higher is riskier" in capsys.readouterr().out
