"""From a DataCube to tables and a report: by local processing, and by the simulated back end."""

import numpy as np
import pytest

import shrug_cube as sc
from shrug_cube.core.layers import CHANGE_LAYERS, Change
from tests.openeo.backend import collection, execute, write_geotiffs, write_netcdf

LANDSAT = {"sensor": "landsat-8", "scale": 1e-4, "offset": 0}


def assert_same(opened, expected):
    assert set(opened) == set(expected)
    np.testing.assert_array_equal(opened["time"], expected["time"])
    opened, expected = opened.compute(), expected.compute()
    for name, layer in expected.items():
        assert opened[name].dtype == layer.dtype
        assert opened[name].attrs.get("flag_meanings") == layer.attrs.get("flag_meanings")
        np.testing.assert_allclose(opened[name], layer, rtol=0, atol=1e-4, err_msg=name)
    for key in ("model", "model_checksum", "event", "guarantee", "risk_threshold"):
        assert opened.attrs[key] == expected.attrs[key]


@pytest.fixture(scope="module")
def burnt(fire):
    result = fire["post"].shrug.score("burn-scar", before=fire["pre"], **LANDSAT).compute()
    assert CHANGE_LAYERS.keys() <= set(result)
    assert (result["change"] == Change.NEW).any()
    return result


@pytest.fixture(scope="module")
def pair(fire):
    after, before = (collection(name, fire[name]) for name in ("post", "pre"))
    return execute(sc.openeo.score(after, "burn-scar", before=before, **LANDSAT), fire)


@pytest.fixture
def local(tmp_path):
    from openeo.local import LocalConnection

    connection = LocalConnection(str(tmp_path))
    return lambda cube, name: connection.load_collection(str(write_netcdf(cube, tmp_path / f"{name}.nc")))


def test_local_processing_is_lazy_and_equals_the_accessor(local, flood):
    options = {"scale": 1e-4, "offset": 0, "max_risk": 0.2}
    scored = sc.openeo.score(local(flood, "flood"), "water", **options)
    bands = scored.execute()
    assert bands.chunks
    assert bands["bands"].values.tolist() == scored.metadata.band_names
    assert_same(sc.open_result(bands.compute()), flood.shrug.score("water", **options))


def test_local_processing_resamples(local, fire):
    scored = sc.openeo.score(
        local(fire["post"], "post"), "burn-scar", resolution=60, layers="mask", **LANDSAT
    )
    assert sc.open_result(scored.execute()).rio.resolution() == (60, -60)


def test_local_before_and_after_equals_the_accessor(local, fire, burnt):
    scored = sc.openeo.score(
        local(fire["post"], "post"), "burn-scar", before=local(fire["pre"], "pre"), **LANDSAT
    )
    assert_same(sc.open_result(scored.execute().compute()), burnt)


def test_downloaded_before_and_after_equals_the_accessor(pair, burnt, tmp_path):
    assert_same(sc.open_result(write_geotiffs(pair, tmp_path), model="burn-scar"), burnt)
    assert_same(sc.open_result(write_netcdf(pair, tmp_path / "job.nc"), model="burn-scar"), burnt)


def test_a_pair_needs_its_model_and_both_times(pair):
    with pytest.raises(sc.InputError, match="Pass the model that the job ran"):
        sc.open_result(pair)
    with pytest.raises(sc.OutputError, match="nothing from before"):
        sc.open_result(pair.isel(t=[1]), model="burn-scar")


def test_a_download_on_the_back_ends_own_tiles_gives_tables_plot_and_report(flood, tmp_path):
    scored = sc.openeo.score(collection("S2", flood), "water", scale=1e-4, offset=0)
    bands = execute(scored, {"S2": flood}, shift=(50, 120))
    result = sc.open_result(write_netcdf(bands, tmp_path / "job.nc"), model="water")

    tiles = result.shrug.tiles()
    assert (sorted(set(tiles["top"])), sorted(set(tiles["left"]))) == ([0, 142], [0, 72, 264])
    first = tiles[tiles["time"] == tiles["time"].min()]
    risks = bands.isel(t=0).sel(bands="risk").values[first["top"], first["left"]]
    np.testing.assert_allclose(first["risk"], risks, atol=1e-6)
    assert result.shrug.areas()["event_ha"].iloc[-1] > 0
    assert result.shrug.plot().axes
    result.shrug.report(tmp_path / "report.html")
    assert "surface water" in (tmp_path / "report.html").read_text().lower()


def test_the_example_summarises_a_download(example, pair, tmp_path, capsys):
    (tmp_path / "download").mkdir()
    write_netcdf(pair, tmp_path / "download" / "openEO.nc")
    (tmp_path / "download" / "job-results.json").write_text("{}")
    example["summarise"](tmp_path)
    assert "event_ha" in capsys.readouterr().out
    assert (sc.open_result(tmp_path / "fire")["change"] == Change.NEW).any()
    assert (tmp_path / "fire" / "report.html").is_file()
