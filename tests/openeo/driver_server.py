"""The real openEO driver on loopback, with its dummy back end. It runs in the openeo-driver environment.

This file is also the driver's configuration. It prints its port, and serves until its input closes.
"""

import copy
import os
import sys
from threading import Thread

from openeo_driver.config import OpenEoBackendConfig

config = OpenEoBackendConfig(
    id="loopback",
    oidc_providers=[],
    enable_basic_auth=True,
    valid_basic_auth=lambda user, password: (user, password) == ("ada", "test"),
)

BANDS = "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B11 B12 WVP AOT SCL sunZenithAngles".split()  # noqa: SIM905

if __name__ == "__main__":
    os.environ["OPENEO_BACKEND_CONFIG"] = __file__

    import flask
    from openeo_driver.dummy.dummy_backend import DummyBackendImplementation, DummyBatchJobs, DummyCatalog
    from openeo_driver.views import build_app
    from werkzeug.serving import make_server

    entry = copy.deepcopy(
        next(c for c in DummyCatalog._COLLECTIONS if c["id"] == "SENTINEL2_L2A_SENTINELHUB")
    )
    entry["cube:dimensions"]["bands"]["values"] = BANDS
    summaries = {key: [{"name": name} for name in BANDS] for key in ("eo:bands", "bands")}
    DummyCatalog._COLLECTIONS.append(entry | {"id": "SENTINEL2_L2A", "summaries": summaries})
    backend = DummyBackendImplementation()
    formats = backend.file_formats()
    formats["output"]["netCDF"] = formats["output"]["GTiff"]
    backend.file_formats = lambda: formats
    app, published = build_app(backend_implementation=backend), {}

    @app.get("/options/<job>")
    def options(job):
        return {"options": DummyBatchJobs._job_registry["ada", job].job_options}

    @app.route("/published.json", methods=["GET", "PUT"])
    def process():
        if flask.request.method == "PUT":
            published.update(flask.request.json)
        return published

    server = make_server("127.0.0.1", 0, app, threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    print(server.port, flush=True)
    sys.stdin.read()
