"""What `save` does about faults and about other work. The command's own are in test_command.py."""

import os
from collections import Counter
from pathlib import Path

import dask
import pytest
import xarray as xr

import shrug_cube as sc
from shrug_cube.staging import whole_file
from tests.outputs.builders import full, snapshot, watched

FORMATS = ["out", "out.zarr", "out.nc"]


@pytest.fixture
def small():
    return full((40, 50), 3)[["mask", "probability"]]


@pytest.fixture(autouse=True)
def in_order():
    with dask.config.set(scheduler="synchronous"):
        yield


def failing_after(count, calls, error):
    def call(index):
        if len(calls) == count:
            raise error
        calls.append(index[0])

    return call


@pytest.mark.parametrize("name", FORMATS)
def test_each_chunk_is_computed_once_whatever_is_written(tmp_path, name):
    calls = []
    with dask.config.set(scheduler="threads"):
        watched(full((20, 1300))[["mask", "decision", "risk"]], calls.append, 500).shrug.save(tmp_path / name)
    assert list(Counter(calls).values()) == [1] * 6


@pytest.mark.parametrize(
    ("name", "error"),
    [("out", sc.SourceError("gone")), ("out.zarr", KeyboardInterrupt()), ("out.nc", MemoryError())],
)
def test_a_failed_save_shows_nothing_and_resumes(tmp_path, small, name, error):
    path, first, second = tmp_path / name, [], []
    with pytest.raises(type(error)):
        watched(small, failing_after(2, first, error)).shrug.save(path)
    assert all(".unfinished" in file for file in snapshot(tmp_path))
    with pytest.raises(sc.OutputError, match=r"unfinished|does not exist"):
        sc.open_result(path)

    watched(small, lambda index: second.append(index[0])).shrug.save(path)
    assert sorted(first + second) == [0, 1, 2]
    xr.testing.assert_identical(sc.open_result(path).compute(), small)
    assert not list(tmp_path.rglob("*.unfinished"))


@pytest.mark.parametrize(
    "change",
    [
        lambda r: r.assign_attrs(model_checksum="other"),
        lambda r: r.assign_coords(x=r["x"] + 30),
        lambda r: r.assign(probability=r["probability"] / 2),
        lambda r: r[["mask"]],
    ],
)
def test_another_job_reuses_nothing(tmp_path, small, change):
    with pytest.raises(ZeroDivisionError):
        watched(small, failing_after(2, [], ZeroDivisionError())).shrug.save(tmp_path)
    calls = []
    change(watched(small, calls.append)).shrug.save(tmp_path)
    assert len(calls) == 3
    xr.testing.assert_identical(sc.open_result(tmp_path).compute(), change(small))
    assert not list(tmp_path.rglob("*.unfinished"))


@pytest.mark.parametrize("name", FORMATS)
def test_a_failure_before_any_scene_leaves_no_trace(tmp_path, small, name):
    with pytest.raises(ZeroDivisionError):
        watched(small, lambda _: 1 / 0).shrug.save(tmp_path / "new" / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", FORMATS)
def test_an_earlier_result_stays_until_a_new_one_is_asked_for_and_whole(tmp_path, small, name):
    path, other = tmp_path / name, small.isel(time=[0]).assign_attrs(model="other")
    watched(small, len).shrug.save(path)
    before = snapshot(tmp_path)

    watched(small, lambda _: 1 / 0).shrug.save(path)  # The same result: there is nothing to do.
    with pytest.raises(sc.OutputError, match="--overwrite"):
        other.shrug.save(path)
    with pytest.raises(ZeroDivisionError):
        watched(other, lambda _: 1 / 0).shrug.save(path, overwrite=True)
    assert snapshot(tmp_path) == before

    other.shrug.save(path, overwrite=True)
    xr.testing.assert_identical(sc.open_result(path).compute(), other)
    assert not any("2021-08-06" in file for file in snapshot(tmp_path))


def test_other_tables_or_missing_files_are_not_taken_for_the_same_result(tmp_path):
    small = full((40, 50), 1)[["mask", "decision"]]
    small.shrug.save(tmp_path)
    with pytest.raises(sc.OutputError, match="another input, model or setting"):
        small.shrug.save(tmp_path, min_area=3)
    (tmp_path / "areas.csv").unlink()
    with pytest.raises(sc.OutputError, match="some of its files are gone"):
        small.shrug.save(tmp_path)


def test_a_users_files_stay_and_one_in_the_way_needs_overwrite(tmp_path, small):
    for name in ("notes.txt", "report.html"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(sc.OutputError, match=r"report\.html already exists"):
        small.shrug.save(tmp_path)
    assert snapshot(tmp_path) == {"notes.txt": b"mine", "report.html": b"mine"}
    small.shrug.save(tmp_path, overwrite=True)
    small[["mask"]].shrug.save(tmp_path, overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("folder", "out"), [("2021-08-01", "."), ("out.zarr", "out.zarr")])
def test_a_users_folder_is_never_replaced(tmp_path, small, folder, out):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "B04.tif").write_text("mine")
    with pytest.raises(sc.OutputError, match="elsewhere"):
        small.shrug.save(tmp_path / out, overwrite=True)
    assert snapshot(tmp_path) == {f"{folder}/B04.tif": b"mine"}


def test_a_file_that_appears_during_scoring_is_not_overwritten(tmp_path, small):
    with pytest.raises(sc.OutputError, match=r"areas\.csv already exists"):
        watched(small, lambda _: (tmp_path / "areas.csv").write_text("mine")).shrug.save(tmp_path)
    assert (tmp_path / "areas.csv").read_text() == "mine"


def test_two_saves_cannot_share_a_folder(tmp_path, small):
    def intrude(_):
        with pytest.raises(sc.OutputError, match="Another process is writing"):
            small[["mask"]].shrug.save(tmp_path)

    watched(small, intrude).shrug.save(tmp_path)
    xr.testing.assert_identical(sc.open_result(tmp_path).compute(), small)


@pytest.mark.parametrize("moves", [1, 4])
def test_ctrl_c_while_moving_into_place_leaves_no_catalogue_and_can_be_run_again(
    tmp_path, small, monkeypatch, moves
):
    done = []

    def rename(source, target):
        if target.parent == tmp_path:
            if len(done) == moves:
                raise KeyboardInterrupt
            done.append(target)
        os.replace(source, target)  # noqa: PTH105

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename)
        small.shrug.save(tmp_path)
    assert not (tmp_path / "catalog.json").exists()
    xr.testing.assert_identical(sc.open_result(small.shrug.save(tmp_path)).compute(), small)


@pytest.mark.parametrize("options", [{"min_area": -1}, {"zones": "absent.gpkg"}])
def test_bad_options_are_refused_before_scoring(tmp_path, small, options):
    with pytest.raises(sc.ShrugError, match=r"min_area|absent\.gpkg"):
        watched(small, lambda _: 1 / 0).shrug.save(tmp_path, **options)


def test_a_single_file_is_replaced_whole_or_not_at_all(tmp_path):
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(tmp_path / "page.html") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert snapshot(tmp_path) == {"page.html": b"old"}
