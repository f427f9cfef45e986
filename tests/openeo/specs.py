"""Process graphs against the openEO process specifications that openeo-processes-dask ships."""

import json
from importlib.metadata import distribution

from jsonschema import Draft7Validator
from referencing import Registry
from referencing.jsonschema import DRAFT7

SPECS = distribution("openeo-processes-dask").locate_file("openeo_processes_dask/specs/openeo-processes")
SUBTYPES = json.loads((SPECS / "meta" / "subtype-schemas.json").read_text())["definitions"]

# Without a registry, jsonschema would download what the specifications refer to. Our graphs hold no GeoJSON.
OFFLINE = Registry().with_resource("https://geojson.org/schema/GeoJSON.json", DRAFT7.create_resource(False))


def nodes(graph):
    for node in graph.values():
        yield node
        for value in node["arguments"].values():
            if isinstance(value, dict) and "process_graph" in value:
                yield from nodes(value["process_graph"])


def _with_subtype(schema):
    """A subtype's own constraints, such as those of a chunk size, are in a file apart."""
    if isinstance(schema, list):
        return {"anyOf": [_with_subtype(each) for each in schema]}
    if isinstance(schema.get("items"), dict):
        schema = schema | {"items": _with_subtype(schema["items"])}
    return {"allOf": [schema, SUBTYPES.get(schema.get("subtype"), {})]}


def check(graph):
    for node in nodes(graph):
        spec = json.loads(next(SPECS.rglob(f"{node['process_id']}.json")).read_text())
        parameters = {each["name"]: each for each in spec["parameters"]}
        required = {name for name, each in parameters.items() if not each.get("optional")}
        assert not required - node["arguments"].keys(), f"{spec['id']} lacks one of {required}"
        for name, value in node["arguments"].items():
            assert name in parameters, f"{spec['id']} takes no {name}"
            if not (isinstance(value, dict) and value.keys() & {"from_node", "from_parameter"}):
                schema = _with_subtype(parameters[name]["schema"]) | {"definitions": SUBTYPES}
                validator = Draft7Validator(schema, registry=OFFLINE)
                assert validator.is_valid(value), f"{spec['id']} has an invalid {name}"
