"""Searching: against a stub that misbehaves, static catalogues, and the default's choice of scenes."""

import json
import time

import pystac
import pytest
import shapely

import shrug_cube as sc
from shrug_cube.sources.stac import client
from shrug_cube.sources.stac.providers import PROVIDERS
from tests.stac import builders as make
from tests.stac.servers import Server

BOX = (-105.6, 39.9, -105.5, 40.1)


def listed(name, day=1, keys=("red",), **fields):
    """An item of tile 13TDE whose files are never read."""
    fields = {"platform": "sentinel-2a", "s2:processing_baseline": "04.00", "grid:code": "13TDE"} | fields
    feature = make.item(name, **{"time": f"2022-07-{day:02}T18:00:00Z"} | fields)
    return feature | {"assets": {key: {"href": f"file:///absent/{name}/{key}.tif"} for key in keys}}


def older(name, day, flag, **fields):
    return listed(
        name, day, collection="sentinel-2-l2a", **{"earthsearch:boa_offset_applied": flag}, **fields
    )


def ids(items):
    return [item.id for item in items]


@pytest.fixture
def api(server):
    server.items = [listed(f"day {day:02}", day, **{"eo:cloud_cover": 3 * day}) for day in range(1, 26)]
    server.page_size = 10
    return server


def searches(server):
    return sum(route == "/search" for _, route, _ in server.log)


def test_what_a_server_ignores_is_checked_again(api):
    api.items.append(listed("elsewhere", 6, on=make.grid(600_000)))
    api.items.insert(15, api.items[5])
    found = sc.search(BOX, "5 July 2022 to 20 July 2022", max_cloud=24, catalog=api.url)
    assert ids(found) == ["day 05", "day 06", "day 07", "day 08"]


@pytest.mark.parametrize("fault", [429, 503, 502, "stall", "drop", "cut"])
def test_a_passing_fault_between_pages_loses_nothing(api, fault, monkeypatch):
    if fault == "stall":
        monkeypatch.setattr(client, "TIMEOUT", 1)
    left = [2]

    def fail(request):
        if request.query.get("start") != 10 or not left[0]:
            return False
        left[0] -= 1
        if isinstance(fault, int):
            return request.reply(fault)
        time.sleep(1.2 * (fault == "stall"))
        request.close_connection = True
        return request.cut_short() if fault == "cut" else True

    api.fault = fail
    assert len(sc.search(BOX, catalog=api.url)) == 25
    assert left == [0]


def test_retry_after_is_obeyed_within_a_bound(api, monkeypatch):
    pauses, asks = [], ["3600", "7"]
    monkeypatch.setattr(client, "sleep", pauses.append)
    api.fault = lambda request: asks and request.reply(429, headers={"Retry-After": asks.pop()})
    sc.search(BOX, catalog=api.url)
    assert pauses == [7, client.LONGEST_PAUSE]


@pytest.mark.parametrize(
    ("status", "words"), [(503, "HTTP 503.*5 attempts"), (429, "HTTP 429"), (401, "login")]
)
def test_a_failing_server_is_given_up_on(api, status, words):
    api.fault = lambda request: request.route == "/search" and request.reply(status)
    with pytest.raises(sc.SourceError, match=words) as caught:
        sc.search(BOX, catalog=f"{api.url}/?key=secret")
    assert "secret" not in str(caught.value)
    assert searches(api) <= 7


def test_a_server_that_never_answers(api, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 0.1)
    api.fault = lambda request: time.sleep(0.5)
    with pytest.raises(sc.SourceError, match=r"no reply in 0\.1 s"):
        sc.search(BOX, catalog=api.url)


@pytest.mark.parametrize("route", ["/", "/search"])
def test_a_web_page_in_place_of_json(api, route):
    api.fault = lambda request: request.route == route and request.reply(200, b"<html>Log in</html>")
    with pytest.raises(sc.SourceError, match="did not give STAC JSON"):
        sc.search(BOX, catalog=api.url)


@pytest.mark.parametrize("status", [400, 413, 502])
def test_pages_shrink_until_the_server_can_send_them(api, status):
    api.fault = lambda request: request.query.get("limit", 0) > 5 and request.reply(status)
    assert len(sc.search(BOX, catalog=api.url)) == 25


def test_looping_links_end(api):
    def loop(request, back_from, counted):
        if request.route != "/search":
            return False
        page = request.page()
        if request.query.get("start") == back_from:
            page["links"] = [{"rel": "next", "href": f"{api.url}/search?limit=10"}]
        return request.reply(200, page if counted else page | {"numberMatched": None})

    api.fault = lambda request: loop(request, 20, True)
    assert len(sc.search(BOX, catalog=api.url)) == 25
    api.fault = lambda request: loop(request, 10, True)
    with pytest.raises(sc.SourceError, match="repeat after 20 items of 25"):
        sc.search(BOX, catalog=api.url)
    api.fault = lambda request: loop(request, 20, False)
    with pytest.warns(UserWarning, match="repeat after 25 items"):
        assert len(sc.search(BOX, catalog=api.url)) == 25


def test_too_many_items_are_refused_at_the_first_page(api):
    with pytest.raises(sc.LimitError, match=r"more than 20 items.*max_items"):
        sc.search(BOX, catalog=api.url, max_items=20)
    assert searches(api) == 1


def test_empty_answers_say_why(api):
    with pytest.raises(sc.InputError, match=r"No scenes found.*from 2023-01-01 to 2023-12-31"):
        sc.search(BOX, "2023", catalog=api.url)
    with pytest.raises(sc.InputError, match="the clearest of 25 has 3%"):
        sc.search(BOX, max_cloud=1, catalog=api.url)
    with pytest.raises(sc.InputError, match=r"no collection 'sentinel2'.*sentinel-2-c1-l2a"):
        sc.search(BOX, catalog=api.url, collection="sentinel2")
    with pytest.raises(sc.InputError, match=r"Unknown catalogue 'erth'.*earth-search"):
        sc.search(BOX, catalog="erth")


@pytest.mark.parametrize("name", PROVIDERS)
def test_each_named_catalogue_is_asked_for_its_collections(name, server, point):
    point(name, server.url)
    usual = PROVIDERS[name].collections
    server.items = [listed(each, day, collection=each) for day, each in enumerate([*usual, "other"], 1)]
    assert ids(sc.search(BOX, "2022", catalog=name)) == list(usual)


def test_the_default_gives_each_overpass_once_with_a_known_offset(server, point, tmp_path):
    halves = make.GRID[:20], make.GRID[20:]
    server.items = [
        listed("collection 1", 1),
        older("same overpass", 1, True, time="2022-07-01T18:00:04Z"),
        older("gap in collection 1", 2, True),
        older("first processing", 2, False, **{"s2:processing_baseline": "03.00"}),
        older("undecidable", 3, False),
        *(listed(f"half {number}", 4, on=half) for number, half in enumerate(halves)),
    ]
    with Server(tmp_path) as second:
        second.items = [
            listed(
                f"stand-in {day}", day, ["B04"], collection="sentinel-2-l2a", time=f"2022-07-0{day}T17:50:00Z"
            )
            for day in (2, 3)
        ]
        point("earth-search", server.url)
        point("planetary-computer", second.url)
        assert ids(sc.search(BOX, "2022-07-01/2022-07-02")) == ["collection 1", "gap in collection 1"]
        assert "undecidable" in ids(sc.search(BOX, "2022-07", catalog="earth-search"))
        assert second.log == []
        found = sc.search(BOX, "2022-07")
        assert ids(found) == ["collection 1", "gap in collection 1", "stand-in 3", "half 0", "half 1"]
        assert sc.load(found).sizes["time"] == 4

        second.items.append(listed("LT05_L2SP", collection="landsat-c2-l2", time="1999-07-01T17:00:00Z"))
        assert ids(sc.search(BOX, "1999")) == ["LT05_L2SP"]
        second.fault = lambda request: request.reply(503)
        with pytest.raises(sc.RadiometryError, match="undecidable"):
            sc.load(sc.search(BOX, "2022-07"))


def test_a_mixed_catalogue_gives_one_kind_of_product(server):
    landsat = listed("LC08_L2SP", 2, collection="landsat-c2-l2", platform="landsat-8")
    server.items = [listed("L2A"), listed("L1C", 3, collection="sentinel-2-l1c"), landsat]
    assert ids(sc.search(BOX, catalog=server.url)) == ["L2A"]
    assert ids(sc.search(BOX, "2022-07-02", catalog=server.url)) == ["LC08_L2SP"]
    assert ids(sc.search(BOX, catalog=server.url, collection="sentinel-2-l1c")) == ["L1C"]


def test_a_polygon_leaves_out_scenes_that_only_its_box_touches(api):
    west, south, east, north = BOX
    sliver = shapely.Polygon([(west, south), (east, south), (east, north), (east - 0.01, south + 0.01)])
    with pytest.raises(sc.InputError, match="No scenes"):
        sc.search(aoi=sliver, catalog=api.url)
    assert len(sc.search(aoi=sliver.envelope, catalog=api.url)) == 25


def test_a_static_catalogue_on_disk_and_over_http(server):
    root, child = pystac.Catalog("root", "scenes"), pystac.Catalog("2021", "scenes")
    root.add_child(child)
    for day in (14, 19):
        feature = make.sentinel(server.folder, f"S2A_L2A_{day}", time=f"2021-09-{day}T18:00:00Z")
        child.add_item(pystac.Item.from_dict(feature | {"collection": None}))
    root.normalize_and_save(str(server.folder / "static"), pystac.CatalogType.SELF_CONTAINED)
    path = server.folder / "static" / "2021" / "catalog.json"
    looped = json.loads(path.read_text())
    looped["links"].append({"rel": "child", "href": "../catalog.json"})
    path.write_text(json.dumps(looped))
    for place in (server.folder / "static", f"{server.url}/static/catalog.json"):
        found = sc.search(BOX, "2021-09-15/..", catalog=place)
        assert ids(found) == ["S2A_L2A_19"]
        assert float(sc.load(found).B04.mean()) == pytest.approx(0.2)


@pytest.mark.parametrize("text", ['{"type": "Feature", "geo', '{"a": 1}', '{"features": [{"id": "x"}]}', "5"])
def test_a_file_that_is_not_stac(text, tmp_path):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(sc.SourceError, match=r"bad\.json"):
        sc.search(catalog=tmp_path / "bad.json")
