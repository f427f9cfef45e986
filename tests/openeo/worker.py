"""Start ``bare_worker.py`` as a back end would: archives unpacked, nothing inherited, and no network."""

import json
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import numpy as np


def unpack(archive, options, folder):
    (entry,) = options["udf-dependency-archives"]
    with ZipFile(archive) as files:
        files.extractall(folder / entry.partition("#")[2])


def work(python, folder, udf, chunk):
    """The finished process. ``chunk`` is ``(t, bands, 224, 224)``."""
    job = {"code": udf.code, "context": udf.context, "bands": chunk["bands"].values.tolist()}
    (folder / "job.json").write_text(json.dumps(job))
    np.save(folder / "chunk.npy", chunk.values.astype("float32"))
    isolate = [shutil.which("unshare"), "--map-root-user", "--net"]
    if not isolate[0] or subprocess.run([*isolate, "true"], capture_output=True).returncode:
        isolate = []  # The worker still refuses its own sockets.
    command = [*isolate, python, "-I", Path(__file__).with_name("bare_worker.py")]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)
