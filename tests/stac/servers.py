"""Servers on loopback: a real STAC API, and a stub for files and searches that can be made to fail."""

import json
import os
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import requests


def is_local(href):
    url = urlsplit(href)
    return url.scheme in ("", "file") or (url.scheme == "http" and url.hostname == "127.0.0.1")


class Server(ThreadingHTTPServer):
    """Serves ``folder`` with ranges, and ``items`` as a minimal STAC API that filters by collection only.

    ``fault(request)`` sees each request first, and returns True if it has dealt with it.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, folder, latency=0.0):
        super().__init__(("127.0.0.1", 0), _Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.folder, self.latency = Path(folder), latency
        self.items, self.page_size, self.fault = [], 1000, lambda request: False
        self.log, self.sent = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        self.route = unquote(url.path)
        self.query = dict(parse_qsl(url.query))
        self.query |= json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.server.log.append((self.command, self.route, self.headers.get("Range")))
        time.sleep(self.server.latency)
        if self.server.fault(self):
            return
        if self.route == "/":
            self.reply(200, {"conformsTo": [], "links": [{"rel": "search", "href": "/search"}]})
        elif self.route == "/collections":
            names = {item["collection"] for item in self.server.items}
            self.reply(200, {"collections": [{"id": name} for name in names], "links": []})
        elif self.route == "/search":
            self.reply(200, self.page())
        else:
            self.send_file(self.server.folder / self.route.lstrip("/"))

    do_HEAD = do_POST = do_GET

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def page(self):
        names = self.query.get("collections")
        items = [item for item in self.server.items if not names or item["collection"] in names]
        start = int(self.query.get("start", 0))
        stop = start + min(int(self.query["limit"]), self.server.page_size)
        more = {"rel": "next", "href": f"{self.server.url}/search", "method": "POST", "merge": True}
        links = [more | {"body": {"start": stop}}] if stop < len(items) else []
        return {"features": items[start:stop], "links": links, "numberMatched": len(items)}

    def send_file(self, path):
        if not path.is_file():
            return self.reply(404, b"")
        size = path.stat().st_size
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if self.command == "HEAD":
            return self.reply(200, b"", {"Content-Length": size, "Accept-Ranges": "bytes"})
        first, last = (int(span[1]), min(int(span[2]), size - 1)) if span else (0, size - 1)
        if first >= size:
            return self.reply(416, b"")
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        self.server.sent.append(len(body))
        self.reply(
            206 if span else 200, body, {"Content-Range": f"bytes {first}-{last}/{size}"} if span else {}
        )

    def reply(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
        return True

    def cut_short(self):
        self.close_connection = True
        return self.reply(200, b'{"features": [', {"Content-Length": 5000})

    def log_message(self, *args):
        pass


_API = """
import asyncio, json, os, sys
import rustac, rustac_duckdb_extensions, uvicorn
from stac_fastapi.geoparquet.api import create

async def write():
    await rustac.write(os.environ["STAC_FASTAPI_GEOPARQUET_HREF"], json.load(open(sys.argv[1])))

asyncio.run(write())
extensions = rustac_duckdb_extensions.extension_directory()
db = rustac.DuckdbClient(extension_directory=extensions, install_extensions=False)
db.execute("SET autoinstall_known_extensions = false")
uvicorn.run(create(duckdb_client=db).app, fd=int(sys.argv[2]), log_level="error")
"""


@contextmanager
def stac_api(python, folder, items):
    """The URL of stac-fastapi, serving these item dicts."""
    assert all(is_local(asset["href"]) for item in items for asset in item["assets"].values())
    (folder / "items.json").write_text(json.dumps(items))
    settings = os.environ | {"STAC_FASTAPI_GEOPARQUET_HREF": str(folder / "items.parquet")}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [python, "-c", _API, folder / "items.json", str(listener.fileno())]
        process = subprocess.Popen(command, env=settings, pass_fds=[listener.fileno()])
    try:
        requests.get(url, timeout=120).raise_for_status()
        yield url
    finally:
        process.kill()
        process.wait()
