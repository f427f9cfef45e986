"""The real driver parses, validates and evaluates our graphs. Its dummy back end runs no UDF."""

import subprocess
from pathlib import Path

import openeo
import pytest
import requests

import shrug_cube as sc

URL = "https://files.example.org/burn.zip"
ARCHIVE = f"{URL}#shrug_cube_archive"
PLACE = {"west": 5.0, "south": 51.0, "east": 5.1, "north": 51.1}


@pytest.fixture(scope="module")
def server(environment):
    command = [environment("openeo-driver"), Path(__file__).with_name("driver_server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


@pytest.fixture(scope="module")
def connection(server):
    return openeo.connect(f"{server}/openeo/1.2").authenticate_basic("ada", "test")


def load(connection, dates="2023-07"):
    return connection.load_collection("SENTINEL2_L2A", spatial_extent=PLACE, temporal_extent=dates)


def options_of(server, job):
    return requests.get(f"{server}/options/{job.job_id}").json()["options"]


@pytest.mark.parametrize("before", [None, "2023-05"])
def test_the_graph_is_accepted(connection, before):
    scored = sc.openeo.score(load(connection), "burn-scar", before=before and load(connection, before))
    assert scored.validate() == []
    assert connection.validate_process_graph(scored.filter_bands(["risk"])) == []
    assert scored.download(format="netCDF")


def test_the_driver_can_refuse(connection):
    graph = sc.openeo.score(load(connection), "burn-scar").flat_graph()
    del graph["applyneighborhood1"]["arguments"]["size"]
    assert connection.validate_process_graph(graph)


def test_jobs_get_the_options_however_they_are_made(server, connection):
    scored = sc.openeo.score(load(connection), "burn-scar", archive_url=URL)
    expected = {"python-memory": "1800m", "executor-memory": "2G", "udf-dependency-archives": [ARCHIVE]}
    assert options_of(server, scored.create_job()) == expected
    assert options_of(server, scored.filter_bands("mask").save_result("GTiff").create_job()) == expected
    assert options_of(server, connection.create_job(scored, job_options=scored.job_options)) == expected
    mine = {"python-memory": "3g", "udf-dependency-archives": ["https://files.example.org/more.zip#more"]}
    merged = options_of(server, scored.create_job(job_options=mine))
    assert merged["python-memory"] == "3g"
    assert merged["udf-dependency-archives"] == [*mine["udf-dependency-archives"], ARCHIVE]
    assert not options_of(server, load(connection).create_job())


def test_a_job_without_an_archive_is_refused_before_it_costs_anything(connection):
    scored = sc.openeo.score(load(connection), "burn-scar")
    with pytest.raises(sc.InputError, match="archive_url="):
        scored.execute_batch()
    assert scored.create_job(job_options={"udf-dependency-archives": []}).job_id


def test_the_process_runs_from_an_account_and_from_a_url(server, connection, built):
    process = built[1]
    assert [each["name"] for each in process["parameters"]] == [
        "spatial_extent",
        "temporal_extent",
        "max_risk",
    ]
    given = {"spatial_extent": PLACE, "temporal_extent": ["2023-07-01", "2023-08-01"]}
    connection.save_user_defined_process(process["id"], process["process_graph"], process["parameters"])
    assert connection.datacube_from_process(process["id"], **given, max_risk=0.05).download(format="netCDF")

    address = f"{server}/published.json"
    requests.put(address, json=process).raise_for_status()
    shared = connection.datacube_from_process(process["id"], namespace=address, **given)
    assert shared.validate() == []
    assert options_of(server, shared.create_job())["udf-dependency-archives"] == [ARCHIVE]
    assert connection.datacube_from_process(process["id"], namespace=address).validate()


def test_the_example_makes_a_job(server, connection, example):
    job = example["create_job"](connection, URL)
    assert options_of(server, job)["udf-dependency-archives"] == [ARCHIVE]
    assert connection.validate_process_graph(job.describe()["process"]) == []
