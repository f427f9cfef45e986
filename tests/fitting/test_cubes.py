import numpy as np
import pytest
import xarray as xr
from affine import Affine

import shrug_cube as sc
from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.sources.labelled.opening import open_labelled
from tests.fitting.builders import GRID, UTM, boxes, cube, imagery, labels_of, patch, write

LABEL = patch()
EVENT = (2, 4, 16, 10)
DATES = ["2021-08-01T10:30", "2021-09-01T10:30", "2021-10-01T10:30"]


def test_polygons_in_another_crs_within_the_labelled_area(tmp_path):
    boxes(EVENT).to_crs(3857).to_file(tmp_path / "fires.gpkg")
    [found] = labels_of(
        open_labelled(cube(LABEL), tmp_path / "fires.gpkg", area=boxes((0, 0, 10, 32)).to_crs(4326))
    )
    assert (found[:10] == LABEL[:10]).all() and (found[10:] == 255).all()


@pytest.mark.parametrize(
    ("columns", "options", "states"),
    [
        ({"Date": ["15 Aug 2021"]}, {}, [0, 1, 255]),
        ({"date": [20210901]}, {}, [0, 1, 255]),
        ({"date": ["2021-08-15"], "until": ["2022-01-01"]}, {}, [0, 1, 1]),
        ({"date": ["2021-08-15"], "until": ["2021-09-01"]}, {}, [0, 1, 0]),
        ({"brand": ["2021-10-01"]}, {"date_column": "brand"}, [0, 0, 1]),
    ],
)
def test_dated_polygons(columns, options, states):
    found = labels_of(open_labelled(cube(LABEL, DATES), boxes(EVENT, **columns), **options))
    np.testing.assert_array_equal(found, [LABEL * state for state in states])


def test_dates_in_separate_files_are_one_series(tmp_path):
    for day in DATES:
        write(tmp_path / f"s_{day[:10]}.tif", imagery(LABEL), SHARED_BANDS, crs=UTM, transform=GRID)
    far = GRID @ Affine.translation(9000, 9000)
    write(tmp_path / "t_2021-09-01.tif", imagery(LABEL), SHARED_BANDS, crs=UTM, transform=far)
    labelled = open_labelled(tmp_path, boxes(EVENT, date=["2021-09-01"]))
    np.testing.assert_array_equal(labels_of(labelled), [LABEL * state for state in (0, 1, 255, 0)])
    assert [scene.place for scene in labelled.scenes] == ["place 1"] * 3 + ["place 2"]


def test_undated_polygons_on_a_series_are_pointed_out():
    with pytest.warns(UserWarning, match="all 3 dates"):
        np.testing.assert_array_equal(labels_of(open_labelled(cube(LABEL, DATES), boxes(EVENT))), [LABEL] * 3)


@pytest.mark.parametrize("kind", ["array", "south-up", "south-up without a CRS", "file", "opened file"])
def test_label_rasters(tmp_path, kind):
    image = cube(LABEL)
    flipped = image["B02"].copy(data=LABEL).isel(y=slice(None, None, -1))
    path = write(tmp_path / "truth.tif", LABEL, crs=UTM, transform=GRID, nodata=0)
    labels = {
        "array": LABEL.astype(bool),
        "south-up": flipped,
        "south-up without a CRS": flipped.drop_vars("spatial_ref"),
        "file": path,
        "opened file": xr.open_dataarray(path, engine="rasterio"),
    }
    np.testing.assert_array_equal(labels_of(open_labelled(image, labels[kind])), [LABEL])


def test_a_dated_raster_labels_its_own_day_only():
    image = cube(LABEL, DATES)
    truth = image["B02"][1].copy(data=LABEL).assign_coords(time=np.datetime64("2021-09-01", "ns"))
    assert [scene.name for scene in open_labelled(image, truth).scenes] == ["2021-09-01"]
    with pytest.raises(sc.LabelError, match="shares no date"):
        open_labelled(image.isel(time=[0, 2]), truth)


def test_a_list_pairs_each_cube_with_its_labels():
    labelled = open_labelled([cube(LABEL), cube(1 - LABEL)], [boxes(EVENT), 1 - LABEL])
    np.testing.assert_array_equal(labels_of(labelled), [LABEL, 1 - LABEL])
    assert [scene.name for scene in labelled.scenes] == ["scene (1)", "scene (2)"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (boxes((9000, 0, 9100, 50)), "miss the imagery"),
        (boxes(EVENT, date=["03/04/2021"]), "Column 'date'.*ambiguous"),
        (None, "no labels"),
    ],
)
def test_unusable_labels_say_why(labels, message):
    with pytest.raises(sc.LabelError, match=message):
        open_labelled(cube(LABEL, DATES), labels)
