import numpy as np
import pytest

import shrug_cube as sc
from shrug_cube.core.decisions import decide
from shrug_cube.core.layers import Decision, Mask, Quality, Reason


@pytest.fixture(scope="module")
def tile(cube):
    """One clear tile that holds part of the fire."""
    return cube.isel(y=slice(40, 232), x=slice(40, 232))


def verdict(cube, **options):
    result = cube.shrug.score("burn-scar", **options).compute()
    return Decision(result["decision"].values[0, 0]), Reason(int(result["reason"].values[0, 0])), result


def bands(cube, change):
    return cube.drop_vars("quality").map(change, keep_attrs=True)


def test_a_clear_fire_is_accepted_and_cropping_barely_moves_its_risk(tile):
    decision, reason, whole = verdict(tile)
    assert (decision, reason) == (Decision.ACCEPT, 0)
    corners = [(top, left) for top in (0, 30, 60) for left in (0, 35, 70)]
    crops = [verdict(tile.isel(y=slice(y, y + 110), x=slice(x, x + 120))) for y, x in corners]
    assert {crop[0] for crop in crops} == {Decision.ACCEPT}
    assert np.mean([abs(crop[2]["risk"].max() - whole["risk"].max()) for crop in crops]) < 0.05


def test_a_sliver_at_the_edge_is_not_strange_for_being_small(cube):
    result = cube.isel(y=slice(204), x=slice(204)).shrug.score("burn-scar", layers="reason")
    assert not (result["reason"].values & Reason.UNFAMILIAR_SCENE).any()


def test_threshold_and_rules():
    risk = np.array([0.05, 0.2, 0.5, 0.01, 0.01])
    decision, reason = decide({"input_excess": np.array([0, 0, np.nan, 4, 50])}, risk, 0.1)
    assert decision.tolist() == [1, 2, 3, 2, 3]
    assert reason.tolist() == [0, Reason.UNCERTAIN, Reason.UNCERTAIN, *[Reason.UNFAMILIAR_SPECTRA] * 2]


def test_max_risk_sets_what_is_accepted(tile):
    decision, reason, result = verdict(tile, max_risk=0)
    assert (decision, reason) == (Decision.REVIEW, Reason.UNCERTAIN)
    assert "No guarantee holds" in result.attrs["guarantee"] and "simulated" in result.attrs["guarantee"]
    with pytest.raises(sc.InputError, match="max_risk"):
        tile.shrug.score("burn-scar", max_risk=10)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda cube: bands(cube, lambda band: band + 0.1), Reason.OFFSET_SUSPECTED),
        (lambda cube: bands(cube, lambda band: band - 0.1), Reason.IMPOSSIBLE_REFLECTANCE),
        (lambda cube: bands(cube, lambda band: band * 0.3 + 0.35), Reason.TOO_MUCH_CLOUD),
        (lambda cube: cube.rename(B02="B8A", B8A="B02"), Reason.UNFAMILIAR_SPECTRA),
        (
            lambda cube: cube.assign_coords(
                x=cube.x[0].item() + np.arange(192) * 60.0, y=cube.y[0].item() - np.arange(192) * 60.0
            ),
            Reason.RESOLUTION_OUT_OF_RANGE,
        ),
        (
            lambda cube: cube.assign(
                quality=cube["quality"].where(cube.x < cube.x[60], np.uint8(Quality.CLOUD))
            ),
            Reason.TOO_MUCH_CLOUD,
        ),
    ],
)
def test_each_fault_is_named(tile, change, expected):
    decision, reason, _ = verdict(change(tile))
    assert decision != Decision.ACCEPT and expected in reason


def test_an_abstaining_tile_withholds_its_map_but_predict_does_not(tile):
    noisy = bands(
        tile, lambda band: band.copy(data=np.random.default_rng(band.name.encode()[2]).random(band.shape))
    )
    decision, _, result = verdict(noisy)
    assert decision == Decision.ABSTAIN
    assert (result["mask"] == Mask.WITHHELD).all() and result["probability"].notnull().all()
    assert noisy.shrug.predict("burn-scar")["mask"].max() <= Mask.EVENT


def test_full_cloud_is_not_mistaken_for_no_data(tile):
    decision, reason, result = verdict(tile.assign(quality=tile["quality"] * 0 + np.uint8(Quality.CLOUD)))
    assert (decision, reason) == (Decision.ABSTAIN, Reason.TOO_MUCH_CLOUD)
    assert (result["mask"] == Mask.NO_DATA).all() and (result["quality"] == Quality.CLOUD).all()


def test_flagged_shadow_never_erases_the_event_and_counts_only_near_cloud(tile):
    clear = verdict(tile)[2]
    flagged = tile.assign(quality=(clear["mask"] == Mask.EVENT).astype(np.uint8) * np.uint8(Quality.SHADOW))
    decision, _, result = verdict(flagged)
    assert decision == Decision.ACCEPT and (result["mask"] == clear["mask"]).all()
    flagged["quality"][:10, :10] = Quality.CLOUD
    assert verdict(flagged)[:2] == (Decision.REVIEW, Reason.SHADOW)


def test_the_tile_table_holds_what_the_selector_saw(scored):
    tiles = scored.shrug.tiles()
    np.testing.assert_allclose(
        sc.Model.load("burn-scar").selector.predict_risk(tiles), tiles["risk"], atol=2e-3
    )


@pytest.mark.parametrize("model", ["burn-scar", "water"])
@pytest.mark.parametrize(
    ("name", "offset"),
    [("cloud-congo", -0.1), ("cloud-slovenia", None), ("snow-finland", 0), ("seaice-arctic", -0.1)],
)
def test_real_cloud_and_snow_are_not_accepted(data, model, name, offset):
    cube = sc.load(
        data / f"reference/{name}.tif", **({} if offset is None else {"scale": 1e-4, "offset": offset})
    )
    assert (cube.shrug.score(model)["decision"] != Decision.ACCEPT).all()
