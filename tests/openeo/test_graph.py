import numpy as np
import pytest
from openeo import DataCube

import shrug_cube as sc
from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.core.layers import LAYERS
from tests.openeo.backend import metadata
from tests.openeo.specs import check, nodes

URL = "https://files.example.org/water.zip"


def load(name="SENTINEL2_L2A", bands=(*SHARED_BANDS, "B08", "AOT", "SCL"), connection=None):
    node = DataCube.load_collection(name, temporal_extent="2023-07").result_node()
    return DataCube(node, connection=connection, metadata=metadata(list(bands)))


def arguments(cube, process):
    return [node["arguments"] for node in nodes(cube.flat_graph()) if node["process_id"] == process]


def context(cube):
    return arguments(cube, "run_udf")[0]["context"]


def test_sentinel_2_needs_no_arguments():
    scored = sc.openeo.score(load(), "water", archive_url=URL)
    assert arguments(scored, "filter_bands")[0]["bands"] == [*SHARED_BANDS, "SCL"]
    assert (context(scored)["scale"], context(scored)["offset"]) == (1e-4, 0)
    (resample,) = arguments(scored, "resample_spatial")
    assert (resample["resolution"], resample["method"]) == (20, "near")
    (window,) = arguments(scored, "apply_neighborhood")
    assert {e["dimension"]: e["value"] for e in window["size"]} == {"x": 192, "y": 192, "t": "P1D"}
    assert {e["dimension"]: e["value"] for e in window["overlap"]} == {"x": 16, "y": 16}
    assert scored.metadata.band_names == list(LAYERS)
    assert scored.job_options["udf-dependency-archives"] == [f"{URL}#shrug_cube_archive"]
    assert scored.filter_bands("risk").metadata.band_names == ["risk"]


def test_graphs_validate_against_the_process_specifications(built):
    check(
        sc.openeo.score(
            load(), "water", before=load().filter_temporal(extent="2023-06"), resolution=30
        ).flat_graph()
    )
    check(built[1]["process_graph"])


def test_the_specifications_catch_faults():
    for fault in ({"size": 192}, {"overlap": [{"value": 16}]}, {"stride": 2}):
        graph = sc.openeo.score(load(), "water").flat_graph()
        graph["applyneighborhood1"]["arguments"] |= fault
        with pytest.raises(AssertionError, match=next(iter(fault))):
            check(graph)


def test_a_cube_without_metadata_is_read_from_its_graph():
    cube = DataCube.load_collection("OTHER", bands=["blue", "green", "red", "nir", "swir16", "swir22"])
    scored = sc.openeo.score(cube, "water", scale=2.75e-5)
    assert context(scored)["bands"]["nir"] == "B08"
    assert context(scored)["offset"] == -0.2
    assert not arguments(scored, "resample_spatial")
    with pytest.raises(sc.BandError, match="List them when you load it"):
        sc.openeo.score(DataCube.load_collection("OTHER"), "water", scale=1, offset=0)


def test_landsat_numbers_need_the_sensor_and_get_schema_names():
    cube = load("LANDSAT8_L2", ["B01", "B02", "B03", "B04", "B05", "B06", "B07", "QA_PIXEL"])
    with pytest.raises(sc.BandError, match="Pass sensor="):
        sc.openeo.score(cube, "water", scale=2.75e-5)
    names = context(sc.openeo.score(cube, "water", scale=2.75e-5, sensor="landsat-8"))["bands"]
    assert [names[band] for band in ("B05", "B06", "B07", "QA_PIXEL")] == ["B8A", "B11", "B12", "QA_PIXEL"]


class Elsewhere:
    root_url = "https://openeo.example.org/1.2"


@pytest.mark.parametrize(
    "cube",
    [
        lambda: load("SENTINEL2_L1C"),
        lambda: load() * 0.0001,
        lambda: load().reduce_dimension("t", "sum"),
        lambda: load(connection=Elsewhere()),
    ],
)
def test_radiometry_is_asked_for_unless_it_is_known(cube):
    with pytest.raises(sc.RadiometryError, match="Pass scale= and offset="):
        sc.openeo.score(cube(), "water")
    with pytest.raises(sc.RadiometryError, match="need offset="):
        sc.openeo.score(cube(), "water", scale=1e-4)


def test_filters_and_resampling_keep_the_radiometry_and_the_users_grid():
    cube = load().filter_bbox([5, 51, 5.1, 51.1]).resample_spatial(10)
    scored = sc.openeo.score(cube, "water")
    assert context(scored)["scale"] == 1e-4
    assert [each["resolution"] for each in arguments(scored, "resample_spatial")] == [10]


def test_a_median_over_time_has_no_dates_and_no_classes():
    scored = sc.openeo.score(load().median_time(), "water")
    assert list(context(scored)["bands"]) == list(SHARED_BANDS)
    assert len(arguments(scored, "apply_neighborhood")[0]["size"]) == 2
    with pytest.raises(sc.InputError, match="add_dimension"):
        sc.openeo.score(load(), "water", before=load().median_time())


def test_the_default_resolution_stays_in_the_models_range():
    fine = sc.Model.load("water").revised(resolution=[9.7, 10.0])
    assert arguments(sc.openeo.score(load(), fine), "resample_spatial")[0]["resolution"] == 10


def test_doubtful_choices_warn():
    with pytest.warns(UserWarning, match="Load SCL too"):
        sc.openeo.score(load(bands=SHARED_BANDS), "water")
    with pytest.warns(UserWarning, match="already removed"):
        sc.openeo.score(load(), "water", offset=-0.1)


def test_no_local_path_goes_to_the_back_end(tmp_path):
    path = sc.Model.load("water").revised(name="mine").save(tmp_path / "mine.shrug")
    assert str(tmp_path) not in sc.openeo.score(load(), path).to_json()


def test_a_large_model_asks_for_more_memory():
    model = sc.Model.load("water")
    large = model.revised(weights={"padding": np.zeros(2**27 + 2**20, "uint8")})
    small, large = (int(sc.openeo.job_options(each)["python-memory"][:-1]) for each in (model, large))
    assert small == 1800 < large


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"cube": load(bands=["B02", "B03", "B04", "B08", "SCL"])}, r"needs B11 \(SWIR1\), B12"),
        ({"cube": [1]}, r"cube\.shrug\.score"),
        ({"before": "2023-06"}, "takes openEO DataCubes"),
        ({"before": load().filter_temporal("2023-07-10", "2023-07-20")}, "end the time before earlier"),
        ({"archive_url": "out/water.zip"}, "Upload the archive"),
        ({"resolution": 0}, "above 0"),
        ({"layers": "change"}, "no layer 'change'"),
    ],
)
def test_faulty_arguments_name_the_fix(options, fix):
    with pytest.raises(sc.InputError, match=fix):
        sc.openeo.score(**{"cube": load(), "model": "water"} | options)
