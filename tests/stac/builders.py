"""Items whose assets are local rasters."""

import json

import numpy as np
import rasterio
import shapely
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio.warp import transform_geom

from tests.stac.servers import is_local

COMMON = ("blue", "green", "red", "nir08", "swir16", "swir22")
NUMBERS = ("B02", "B03", "B04", "B8A", "B11", "B12")


def grid(x=450_000, y=4_430_000, size=40, resolution=20, crs=32613):
    return GeoBox((size, size), Affine(resolution, 0, x, 0, -resolution, y), f"EPSG:{crs}")


GRID = grid()


def write(path, values, on, nodata=None, **options):
    """A COG, whose URL is returned."""
    path.parent.mkdir(parents=True, exist_ok=True)
    values = np.asarray(values)
    values = np.broadcast_to(values, np.broadcast_shapes(values.shape, (1, *on.shape)))
    layout = {"count": len(values), "height": on.height, "width": on.width, "dtype": values.dtype}
    options = {"compress": "deflate", "level": 1, "overview_resampling": "average"} | options
    place = {"crs": str(on.crs), "transform": on.transform, "nodata": nodata}
    with rasterio.open(path, "w", "COG", **layout, **place, **options) as file:
        file.write(values)
    return path.as_uri()


def item(name, on=GRID, time="2021-09-14T18:00:00Z", collection="sentinel-2-c1-l2a", **properties):
    """An item dict with no assets yet."""
    geometry = json.loads(json.dumps(transform_geom(str(on.crs), 4326, on.extent.geom)))
    place = {"proj:epsg": on.crs.epsg, "proj:shape": list(on.shape), "proj:transform": list(on.transform)[:6]}
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "stac_extensions": ["https://stac-extensions.github.io/projection/v1.1.0/schema.json"],
        "id": name,
        "collection": collection,
        "geometry": geometry,
        "bbox": list(shapely.geometry.shape(geometry).bounds),
        "properties": {"datetime": time, **place, **properties},
        "links": [],
        "assets": {},
    }


def fill(feature, folder, layers, on=GRID, url=None, nodata=None, **options):
    """Give an item an asset for each layer, served from ``url`` if there is one."""
    for key, values in layers.items():
        name = f"{feature['collection']}/{feature['id']}/{key}.tif"
        href = write(folder / name, values, on, nodata, **options)
        feature["assets"][key] = {"href": f"{url}/{name}" if url else href}
        assert is_local(feature["assets"][key]["href"])
    return feature


def sentinel(
    folder, name="S2A_T13TDE_0", counts=3000, scl=4, on=GRID, url=None, keys=COMMON, options=(), **fields
):
    """A simulated Sentinel-2 L2A item, by default of Collection 1."""
    fields = {"platform": "sentinel-2a", "s2:processing_baseline": "05.00"} | fields
    layers = dict.fromkeys(keys, np.uint16(counts)) | {"scl" if "red" in keys else "SCL": np.uint8(scl)}
    return fill(item(name, on, **fields), folder, layers, on, url, **dict(options))


def older(folder, name, flag, **fields):
    """An item of Earth Search's older collection."""
    fields = {"earthsearch:boa_offset_applied": flag, "collection": "sentinel-2-l2a"} | fields
    return sentinel(folder, name, **fields)


def beni(data, folder, url):
    """A real Sentinel-2 L1C chip of the Bolivian flood, in degrees."""
    bands, on, _ = read(data / "sen1floods11" / "S2Hand" / "Bolivia_314919_S2Hand.tif")
    fields = {"platform": "sentinel-2b", "s2:processing_baseline": "02.06", "eo:cloud_cover": 10.0}
    feature = item("S2B_20LKK_20180215_0_L1C", on, "2018-02-15T14:37:00Z", "sentinel-2-l1c", **fields)
    fill(feature, folder, dict(zip(COMMON, bands[[1, 2, 3, 8, 11, 12]], strict=True)), on, url, 0)
    return feature


def read(path):
    with rasterio.open(path) as file:
        return file.read(), GeoBox(file.shape, file.transform, file.crs.to_string()), file.nodata


def cold_springs(data, folder, url, when="post"):
    """The real Landsat 8 scene, as an item that declares its scale."""
    source = data / "burn" / "cold-springs-colorado-2016"
    bands, on, nodata = read(source / f"{when}.tif")
    day = {"pre": "2016-07-07", "post": "2016-07-23"}[when]
    fields = {"platform": "landsat-8", "eo:cloud_cover": {"pre": 30.0, "post": 5.0}[when]}
    feature = item(f"LC08_034032_{day}", on, f"{day}T17:43:00Z", "landsat-sr", **fields)
    fill(feature, folder, dict(zip(COMMON, bands[1:], strict=True)), on, url, nodata)
    for asset in feature["assets"].values():
        asset["raster:bands"] = [{"scale": 1e-4, "offset": 0.0}]
    return feature
