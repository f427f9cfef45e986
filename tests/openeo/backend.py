"""A simulation of the geopyspark back end: it runs our graphs' UDF text window by window, as that does."""

import numpy as np
import pandas as pd
import xarray as xr
from openeo import DataCube
from openeo.metadata import CollectionMetadata
from openeo.udf import UdfData, XarrayDataCube, run_udf_code
from openeo.udf.run_code import load_module_from_string


def call(code, context, chunk, epsg=None):
    """One call through the dispatcher that back ends use."""
    data = UdfData(datacube_list=[XarrayDataCube(chunk)], user_context=context, proj=epsg and {"EPSG": epsg})
    (cube,) = run_udf_code(code, data).get_datacube_list()
    return cube.get_array()


def metadata(bands):
    dimensions = {"x": {"type": "spatial"}, "y": {"type": "spatial"}, "t": {"type": "temporal"}}
    return CollectionMetadata({"cube:dimensions": dimensions | {"bands": {"type": "bands", "values": bands}}})


def collection(name, cube):
    """What ``load_collection`` gives for a collection that holds ``cube``."""
    loaded = DataCube.load_collection(name)
    return DataCube(loaded.result_node(), metadata=metadata(cube["bands"].values.tolist()))


def windows(code, context, cube, size=192, overlap=16, per_date=True, shift=(0, 0)):
    """``apply_neighborhood`` on ``(t, bands, y, x)``. The layout starts ``shift`` pixels north and west."""
    labels = load_module_from_string(code)["apply_metadata"](metadata(list(cube["bands"].values)), context)
    counts = [-(-(cube.sizes[dim] + extra) // size) for dim, extra in zip("yx", shift, strict=True)]
    pads, grid = [(0, 0), (0, 0)], {}
    for dim, extra, count in zip("yx", shift, counts, strict=True):
        pads.append((overlap + extra, count * size - cube.sizes[dim] - extra + overlap))
        first, second = cube[dim].values[:2]
        steps = np.arange(count * size + 2 * overlap) - overlap - extra
        grid[dim] = (first + steps * (second - first)).astype("float32")
    padded = np.pad(cube.values.astype("float32"), pads, constant_values=np.nan)
    out = np.empty((len(cube), len(labels.band_names), counts[0] * size, counts[1] * size), "float32")
    for row, col in np.ndindex(*counts):
        rows, cols = (slice(i * size, (i + 1) * size + 2 * overlap) for i in (row, col))
        coords = {
            "t": cube["t"].values,
            "bands": cube["bands"].values,
            "y": grid["y"][rows],
            "x": grid["x"][cols],
        }
        chunk = xr.DataArray(padded[..., rows, cols], coords, cube.dims)
        if per_date:
            days = [day.drop_vars("t").assign_attrs(t=day["t"].values) for day in chunk]
            values = np.stack([call(code, context, day, cube.rio.crs.to_epsg()).values for day in days])
        else:
            values = call(code, context, chunk, cube.rio.crs.to_epsg()).transpose(*cube.dims).values
        core = values[..., overlap : overlap + size, overlap : overlap + size]
        out[..., row * size : (row + 1) * size, col * size : (col + 1) * size] = core
    out = out[..., shift[0] : shift[0] + cube.sizes["y"], shift[1] : shift[1] + cube.sizes["x"]]
    return xr.DataArray(out, dict(cube.drop_vars("bands").coords, bands=labels.band_names), cube.dims)


def execute(scored, collections, shift=(0, 0)):
    """The result of a graph. The collections must already be on the grid that it asks for."""
    graph = scored.flat_graph()

    def value(node):
        given = {
            name: value(graph[each["from_node"]]) if isinstance(each, dict) and "from_node" in each else each
            for name, each in node["arguments"].items()
        }
        match node["process_id"]:
            case "load_collection":
                return collections[given["id"]]
            case "filter_bands":
                return given["data"].sel(bands=given["bands"])
            case "resample_cube_spatial":
                return xr.align(given["data"], given["target"], join="exact", exclude=["t", "bands"])[0]
            case "apply_neighborhood":
                (udf,) = (each["arguments"] for each in given["process"]["process_graph"].values())
                size, overlap = (
                    {e["dimension"]: e["value"] for e in given[key]} for key in ("size", "overlap")
                )
                per_date = size.get("t") == "P1D"
                return windows(
                    udf["udf"], udf["context"], given["data"], size["x"], overlap["x"], per_date, shift
                )
            case "rename_labels":
                return given["data"].assign_coords(bands=given["target"])
            case "merge_cubes":
                return xr.concat([given["cube1"], given["cube2"]], "bands", join="outer")
        raise NotImplementedError(node["process_id"])

    return value(next(node for node in graph.values() if node.get("result")))


def write_netcdf(cube, path):
    """A variable for each band, and the CRS in ``crs``."""
    bands = cube.drop_vars("spatial_ref").to_dataset("bands")
    for band in bands.values():
        band.attrs, band.encoding = {"grid_mapping": "crs"}, {}
    bands.assign(crs=((), 0, cube["spatial_ref"].attrs)).to_netcdf(path)
    return path


def write_geotiffs(cube, folder):
    """A file for each date, with the band names as descriptions."""
    for day in cube:
        named = day.assign_attrs(long_name=tuple(day["bands"].values)).rio.write_nodata(np.nan)
        named.rio.to_raster(folder / f"openEO_{pd.Timestamp(day['t'].values):%Y-%m-%d}Z.tif")
    return folder
