import socket
from dataclasses import replace

import pytest

from shrug_cube.sources.stac import client, providers, rasters
from tests.stac.servers import Server, is_local


@pytest.fixture(scope="session")
def nowhere():
    """The address of a port of our own that refuses connections."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{port.getsockname()[1]}"


@pytest.fixture(autouse=True)
def stay_local(monkeypatch, nowhere):
    """Fail on any address but loopback before it is contacted, and make retries quick."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("CPL_AWS_EC2_API_ROOT_URL", nowhere)
    monkeypatch.setenv("PC_SDK_SAS_URL", nowhere)
    monkeypatch.setattr(client, "PAUSE", 0.005)
    for name, provider in providers.PROVIDERS.items():
        monkeypatch.setitem(providers.PROVIDERS, name, replace(provider, url=f"{nowhere}/{name}"))
    request, use = client.Client.request, rasters.File.use

    def local_request(self, href, *args, **kwargs):
        assert is_local(href), href
        return request(self, href, *args, **kwargs)

    def local_use(self, action):
        assert is_local(self.href), self.href
        return use(self, action)

    monkeypatch.setattr(client.Client, "request", local_request)
    monkeypatch.setattr(rasters.File, "use", local_use)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running


@pytest.fixture
def point(monkeypatch):
    """Point a named catalogue at a local server."""

    def point(name, url):
        monkeypatch.setitem(providers.PROVIDERS, name, replace(providers.PROVIDERS[name], url=url))

    return point
