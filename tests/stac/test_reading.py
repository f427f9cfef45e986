"""Reading over HTTP: how much is fetched, and what happens when a file fails."""

import datetime as dt
import logging
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter

import numpy as np
import planetary_computer
import pytest
from distributed import Client
from rasterio.warp import transform_bounds

import shrug_cube as sc
from shrug_cube.sources.stac import client
from shrug_cube.sources.stac.skips import skipped_assets
from tests.stac import builders as make

LARGE = make.grid(size=2560, resolution=10)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    counts = np.random.default_rng(0).integers(1500, 4000, LARGE.shape, dtype="uint16")
    path = tmp_path_factory.mktemp("noise") / "red.tif"
    make.write(path, counts, LARGE, compress="none", overviews="none")
    return path, counts


@pytest.fixture
def large(server, noise):
    """An item with one large band of noise, and that band's counts and size."""
    path, counts = noise
    server.folder = path.parents[1]
    feature = make.item("S2A_L2A", LARGE, **{"s2:processing_baseline": "03.00"})
    return (
        feature | {"assets": {"red": {"href": f"{server.url}/{path.parent.name}/red.tif"}}},
        counts,
        path.stat().st_size,
    )


def assert_holds(band, counts):
    assert np.array_equal(np.rint(band.values * 1e4), counts)


def test_a_small_box_fetches_its_block_and_the_header(large, server):
    feature, _, size = large
    sc.load(feature, bbox=transform_bounds(32613, 4326, *LARGE[600:900, 600:900].boundingbox)).compute()
    assert len(server.log) <= 3
    assert sum(server.sent) < 1.2 * size / 25


def test_a_program_that_has_read_assets_exits_in_silence(large):
    code = f"import shrug_cube as sc; sc.load({large[0]!r}).compute()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_chunks_share_the_header_and_blocks(large, server):
    feature, counts, size = large
    assert_holds(sc.load(feature).B04[0], counts)
    assert sum(server.sent) < 1.05 * size
    assert Counter(span is None or span.startswith("bytes=0-") for *_, span in server.log)[True] <= 2
    assert len({route for _, route, _ in server.log}) == 1


def test_a_chunks_bands_are_fetched_together_and_only_those_in_use(server):
    items = [
        make.sentinel(server.folder, f"day{d}", url=server.url, time=f"2021-09-{d}T18:00:00Z")
        for d in (14, 19)
    ]
    cube = sc.load(items)[["B04", "B8A", "B12"]]
    cube.isel(time=0).compute(scheduler="synchronous")
    together, waiting = threading.Event(), set()

    def hold(request):
        waiting.add(request.route)
        if len(waiting) == 3:
            together.set()
        if not together.wait(5):
            waiting.clear()

    server.fault = hold
    cube.isel(time=1).compute(scheduler="synchronous")
    assert together.is_set()
    assert {route.rsplit("/")[-1] for _, route, _ in server.log} == {"red.tif", "nir08.tif", "swir22.tif"}


@pytest.mark.parametrize("fault", [429, 503, "cut", "stall"])
@pytest.mark.parametrize("after", [0, 3])
def test_a_passing_fault_is_retried(large, server, fault, after, monkeypatch):
    if fault == "stall":
        monkeypatch.setattr(client, "TIMEOUT", 1)
    feature, counts, _ = large

    def fail(request):
        if len(server.log) <= after or failed:
            return False
        failed.append(fault)
        time.sleep(10 * (fault == "stall"))
        return request.reply(fault) if isinstance(fault, int) else request.cut_short()

    failed, server.fault = [], fail
    assert_holds(sc.load(feature).B04[0], counts)
    assert failed


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("fault", ["missing", "truncated", "unlisted"])
def test_an_unreadable_asset_is_named_or_skipped_and_recorded(server, fault, remote):
    counts = np.random.default_rng(0).integers(1500, 4000, (40, 40))
    url = server.url if remote else None
    items = [
        make.sentinel(server.folder, f"day{d}", counts, url=url, time=f"2021-09-{d}T18:00:00Z")
        for d in (14, 19)
    ]
    path = next(server.folder.rglob("day19/swir16.tif"))
    whole, asset = path.read_bytes(), items[1]["assets"]["swir16"]
    if fault == "missing":
        path.unlink()
    elif fault == "truncated":
        path.write_bytes(whole[:-1000])
    else:
        del items[1]["assets"]["swir16"]
    with pytest.raises(sc.SourceError, match=r"band B11 of item day19.*skip_unreadable"):
        sc.load(items).compute()

    cube = sc.load(items, skip_unreadable=True)
    with pytest.warns(UserWarning, match="Skipped B11 of day19"):
        assert cube.B11.count(["y", "x"]).values.tolist() == [1600, 0]
    (entry,) = skipped_assets(cube)
    assert (entry["id"], entry["band"], entry["time"]) == ("day19", "B11", "2021-09-19T18:00:00")

    path.write_bytes(whole)
    items[1]["assets"]["swir16"] = asset
    mended = sc.load(items, skip_unreadable=True).compute()
    assert mended.B11.notnull().all()
    assert skipped_assets(mended) == []


@pytest.mark.parametrize("status", [200, 302, 401])
def test_a_login_page_points_to_the_providers_credentials(server, status):
    feature = make.item("HLS.S30.T13TDE.2021257T180000.v2.0", collection="HLSS30_2.0")
    make.fill(feature, server.folder, {"B04": np.int16(1000)}, url=server.url)
    page = b"<!DOCTYPE html><html><body>Earthdata Login</body></html>"
    server.fault = lambda request: request.reply(
        200 if request.route == "/login" else status,
        page,
        {"Location": "/login", "Content-Type": "text/html"},
    )
    with pytest.raises(sc.SourceError, match=r"band B04 of item HLS\.S30.*Earthdata login in ~/\.netrc"):
        sc.load(feature).compute()


class Signer:
    """Planetary Computer's token service, and storage that takes only its newest token."""

    def __init__(self):
        self.issued, self.valid, self.minutes = 0, None, 45

    def __call__(self, request):
        if request.route.startswith("/token/"):
            self.issued += 1
            self.valid = f"secret{self.issued}"
            expiry = dt.datetime.now(dt.UTC) + dt.timedelta(minutes=self.minutes)
            return request.reply(200, {"token": f"se=1&sig={self.valid}", "msft:expiry": expiry.isoformat()})
        return request.query.get("sig", "") != self.valid and request.reply(403)


@pytest.fixture
def signer(server, monkeypatch):
    monkeypatch.setattr(planetary_computer.sas, "BLOB_STORAGE_DOMAIN", f":{server.server_port}")
    monkeypatch.setattr(planetary_computer.sas, "TOKEN_CACHE", {})
    monkeypatch.setattr(planetary_computer.settings.Settings.get(), "sas_url", f"{server.url}/token")
    server.fault = Signer()
    return server.fault


@pytest.mark.parametrize("query", ["", "?se=0&sig=expired"])
def test_a_job_outlives_its_signature(large, signer, query):
    feature, counts, _ = large
    feature["assets"] = {"B04": {"href": feature["assets"]["red"]["href"] + query}}
    red = sc.load(feature).B04[0]
    assert signer.issued == 0
    assert_holds(red[:1152], counts[:1152])
    assert signer.issued == 1
    signer.valid = None
    assert_holds(red[1152:], counts[1152:])
    assert signer.issued == 2


@pytest.mark.parametrize("status", [200, 403, 404, 503])
def test_signatures_reach_no_message_or_log(server, signer, status, caplog):
    caplog.set_level(logging.DEBUG, "rasterio")
    feature = make.sentinel(server.folder, url=server.url, keys=["B04"], collection="sentinel-2-l2a")
    server.fault = lambda request: signer(request) or request.reply(status, b"<html>")
    with pytest.raises(sc.SourceError) as caught:
        sc.load(feature).B04.compute()
    assert signer.issued
    assert "secret" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_a_mirror_that_the_signing_service_does_not_know_is_read_unsigned(server, signer):
    server.fault = lambda request: False
    feature = make.sentinel(server.folder, url=server.url, keys=["B04"], collection="sentinel-2-l2a")
    np.testing.assert_allclose(sc.load(feature).B04, 0.2, atol=1e-6)


def test_a_signing_service_that_hangs(server, signer, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 0.02)
    server.fault = lambda request: time.sleep(0.5) or request.reply(404)
    feature = make.sentinel(server.folder, url=server.url, keys=["B04"], collection="sentinel-2-l2a")
    with pytest.raises(sc.SourceError, match=r"band B04.*did not sign"):
        sc.load(feature).B04.compute()


def test_worker_processes_read_the_cube_and_report_skips(server):
    feature = make.sentinel(server.folder, url=server.url)
    next(server.folder.rglob("blue.tif")).unlink()
    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        cube = sc.load(feature, skip_unreadable=True).compute()
        assert [entry["band"] for entry in skipped_assets(cube)] == ["B02"]
        with pytest.raises(sc.SourceError, match="band B02"):
            sc.load(feature).compute()
    np.testing.assert_allclose(cube.B04, 0.2, atol=1e-6)
