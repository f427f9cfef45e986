"""A worker's Python process: it runs job.json's UDF on chunk.npy, in the folder that holds them.

It has 1800 MB of address space and may open no socket. It writes out.npy, and prints what it used.
"""

import json
import resource
import sys
import time
from pathlib import Path


def refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise OSError("This worker has no network.")


def main():
    resource.setrlimit(resource.RLIMIT_AS, (1800 * 10**6,) * 2)
    sys.addaudithook(refuse_network)

    import numpy as np
    import pandas as pd
    import xarray as xr
    from openeo.udf import UdfData, XarrayDataCube, run_udf_code

    job, values = json.loads(Path("job.json").read_text()), np.load("chunk.npy")
    steps = np.arange(224, dtype="float32") * 20
    dates = pd.date_range("2023-01-01", periods=len(values), freq="5D")
    coords = {"t": dates, "bands": job["bands"], "y": 5600010 - steps, "x": 600010 + steps}
    cube = XarrayDataCube(xr.DataArray(values, coords, list(coords)))
    ready = time.process_time()
    data = run_udf_code(job["code"], UdfData({"EPSG": 32631}, [cube], user_context=job["context"]))
    done = time.process_time()
    np.save("out.npy", data.get_datacube_list()[0].get_array().values)

    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    used = {key: int(status[key].split()[0]) * 1024 / 1e6 for key in ("VmPeak", "VmHWM")}
    print(json.dumps(used | {"udf_seconds": done - ready, "seconds": done, "xarray": xr.__version__}))


if __name__ == "__main__":
    main()
