import h5py
import numpy as np
import pytest
from affine import Affine

import shrug_cube as sc
from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS
from shrug_cube.sources.labelled.opening import open_labelled
from tests.fitting.builders import GRID, UTM, imagery, labels_of, patch, write

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

LABEL = patch()
IMAGE = imagery(LABEL)
PLACED = {"crs": UTM, "transform": GRID}


def chip(root, image, mask, label=LABEL, **profile):
    write(root / image, IMAGE, SHARED_BANDS, **profile)
    write(root / mask, label, **profile)


def counts(bands):
    """Band n holds 100 n."""
    return (100 * np.arange(1, bands + 1, dtype=np.int16))[:, None, None] + np.zeros((32, 32), np.int16)


def names(labelled):
    return [scene.name for scene in labelled.scenes]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a7.tif", "masks/a7.png"),
        ("Images/image_7.TIF", "Labels/label_7.tif"),
        ("a7.tif", "a7_mask.tif"),
        ("chip_7.tif", "chip_7.mask.tif"),
        ("img/chip7.tif", "gt/chip7.tif"),
        ("train_images/7.tif", "train_masks/7.tif"),
        ("images/train/7.tif", "annotations/train/7.tif"),
    ],
)
def test_usual_names_pair_up(tmp_path, image, mask):
    chip(tmp_path, image, mask)
    chip(tmp_path, image.replace("7", "17"), mask.replace("7", "17"), 1 - LABEL)
    labelled = open_labelled(tmp_path)
    np.testing.assert_array_equal(labels_of(labelled), [LABEL, 1 - LABEL])
    np.testing.assert_array_equal(labelled.scenes[0].cube(False)["B11"], IMAGE[4])


def test_masks_may_lie_in_a_folder_of_any_name(tmp_path):
    chip(tmp_path, "scenes/a.tif", "drawn/a.tif")
    write(tmp_path / "scenes/b.tif", IMAGE, SHARED_BANDS)
    with pytest.warns(UserWarning, match=r"1 images that have no label, such as b\.tif"):
        assert names(open_labelled(tmp_path / "scenes", tmp_path / "drawn")) == ["a"]
    with pytest.raises(sc.LabelError, match="none pair up"):
        open_labelled(tmp_path)


@pytest.mark.parametrize(
    ("stored", "profile", "options", "meant"),
    [
        (np.uint8([0, 255, 0]), {}, {}, [0, 1, 0]),
        (np.uint8([0, 1, 255]), {}, {}, [0, 1, 255]),
        (np.uint8([0, 0, 255]), {"nodata": 255}, {}, [0, 0, 255]),
        (np.uint8([0, 1, 0]), {"nodata": 0}, {}, [0, 1, 0]),
        (np.int16([0, 1, -1]), {}, {}, [0, 1, 255]),
        (np.float32([0, 1, np.nan]), {}, {}, [0, 1, 255]),
        (np.uint8([1, 2, 9]), {"nodata": 9}, {"event_values": 2}, [0, 1, 255]),
        (np.uint8([1, 2, 0]), {"nodata": 0}, {"event_values": 2}, [0, 1, 255]),
    ],
)
def test_label_values(tmp_path, stored, profile, options, meant):
    write(tmp_path / "a.tif", IMAGE[:, :1, :3], SHARED_BANDS)
    write(tmp_path / "a_mask.tif", stored[None], **profile)
    assert labels_of(open_labelled(tmp_path, **options))[0].tolist() == [meant]


def test_several_classes_are_not_guessed_at(tmp_path):
    chip(tmp_path, "a.tif", "a_mask.tif", LABEL * 2)
    with pytest.raises(sc.LabelError, match=r"a_mask.tif holds the value 2.*event_values"):
        labels_of(open_labelled(tmp_path))


def test_a_mask_on_another_grid_is_aligned_or_refused(tmp_path):
    write(tmp_path / "a.tif", IMAGE, SHARED_BANDS, **PLACED)
    finer = LABEL.repeat(2, 0).repeat(2, 1)[:40]
    write(tmp_path / "a_mask.tif", finer, crs=UTM, transform=GRID @ Affine.scale(0.5))
    [found] = labels_of(open_labelled(tmp_path))
    assert (found[:20] == LABEL[:20]).all() and (found[20:] == 255).all()
    write(tmp_path / "a_mask.tif", finer)
    with pytest.raises(sc.LabelError, match="40 x 64 pixels and its image 32 x 32"):
        labels_of(open_labelled(tmp_path))


def test_near_chips_share_a_place(tmp_path):
    for name, columns in (("a", 0), ("b", 200), ("c", 400), ("d", 5000)):
        chip(
            tmp_path,
            f"{name}.tif",
            f"{name}_mask.tif",
            crs=UTM,
            transform=GRID @ Affine.translation(columns, 0),
        )
    a, b, c, d = (scene.place for scene in open_labelled(tmp_path).scenes)
    assert a == b == c != d


def test_a_table_gives_places_and_splits(tmp_path):
    for name in ("007", "008", "009"):
        chip(tmp_path, f"images/{name}.tif", f"masks/{name}.tif")
    table = tmp_path / "chips.csv"
    table.write_text(
        "Region;Chip;Split\r\nNorth ;7.0;train\r\nnorth;008.tif;Training\r\nSouth;9;test\r\n", "utf-8-sig"
    )
    assert [scene.place for scene in open_labelled(tmp_path, fitting=True).scenes] == ["north", "north"]
    assert names(open_labelled(tmp_path)) == ["images/009"]
    assert len(open_labelled(tmp_path, split="all").scenes) == 3
    with pytest.raises(sc.InputError, match="Choose from: test, train, all"):
        open_labelled(tmp_path, split="val")
    table.write_text("chip,region\n7,north\n8,north\n")
    with pytest.raises(sc.LabelError, match=r"no region for images/009\.tif"):
        open_labelled(tmp_path)


def test_hls_burn_scars_and_exebench(tmp_path):
    image, label = IMAGE.copy(), LABEL.astype(np.int16)
    image[:, 0], label[1] = -9999, -1
    for split, tile in (("training", "T10SEH"), ("training", "T10SFF"), ("validation", "T11TMF")):
        stem = tmp_path / f"fire/{split}/subsetted_512x512_HLS.S30.{tile}.2018245.v1.4"
        write(stem.with_name(f"{stem.name}_merged.tif"), image, **PLACED)
        write(stem.with_name(f"{stem.name}.mask.tif"), label, **PLACED)
    assert [scene.place for scene in open_labelled(tmp_path, fitting=True).scenes] == ["T10SEH", "T10SFF"]
    labelled = open_labelled(tmp_path)
    [scene] = labelled.scenes
    assert (scene.place, labelled.event) == ("T11TMF", "burn scar")
    assert (scene.label()[1] == 255).all()
    np.testing.assert_array_equal(scene.cube(False)["B8A"], np.where(image[3] < 0, np.nan, image[3]))


def test_sen1floods11_follows_its_lists(tmp_path):
    lists = tmp_path / "v1.1/splits/flood_handlabeled"
    lists.mkdir(parents=True)
    splits = {"train": "Ghana_1", "valid": "Sri-Lanka_2", "test": "Ghana_3", "bolivia": "Bolivia_4"}
    for split, name in splits.items():
        folder = tmp_path / "v1.1/data/flood_events/HandLabeled"
        for layer, values in (("S2Hand", counts(13)), ("S1Hand", counts(2)), ("LabelHand", LABEL)):
            write(folder / layer / f"{name}_{layer}.tif", values, **PLACED)
        (lists / f"flood_{split}_data.csv").write_text(f"{name}_S1Hand.tif,{name}_LabelHand.tif\n")
    assert [scene.place for scene in open_labelled(tmp_path, fitting=True).scenes] == ["Ghana", "Sri-Lanka"]
    assert open_labelled(tmp_path, split="bolivia").scenes[0].place == "Bolivia"
    [scene] = open_labelled(tmp_path).scenes
    assert "Ghana_3" in scene.name
    np.testing.assert_allclose(scene.cube(False)["B8A"], 0.09, rtol=1e-6)


@pytest.mark.parametrize("truth", [[[0, 1, 2, 3]], [[0, 1, 1, 2], [0, 1, 2, 2]]], ids=["v1", "v2"])
def test_world_floods(tmp_path, truth):
    for folder, values in (("S2", counts(15)[:, :1, :4]), ("gt", np.uint8(truth)[:, None])):
        write(tmp_path / "test" / folder / "EMSR347_07ZOMBA_DEL_v2.tif", values, **PLACED)
    [scene] = open_labelled(tmp_path).scenes
    assert (scene.place, scene.label().tolist()) == ("EMSR347", [[255, 0, 1, 255]])
    assert list(scene.cube(False)) == list(SCHEMA)
    np.testing.assert_allclose(scene.cube(False)["B12"], 0.13, rtol=1e-6)


def test_landslide4sense(tmp_path):
    files = {
        "TrainData/img/image_1.h5": ("img", counts(14).transpose(1, 2, 0) / 500),
        "TrainData/mask/mask_1.h5": ("mask", LABEL),
        "ValidData/img/image_1.h5": ("img", np.ones((32, 32, 14))),  # First released without masks.
    }
    for name, (key, values) in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        with h5py.File(tmp_path / name, "w") as file:
            file[key] = values
    [scene] = open_labelled(tmp_path).scenes
    np.testing.assert_array_equal(scene.label(), LABEL)
    assert "B8A" not in scene.cube(True)
    np.testing.assert_allclose(scene.cube(True)["B12"], 2.4, rtol=1e-6)
    with pytest.raises(sc.RadiometryError, match="not reflectance"):
        scene.cube(False)


def test_cas_landslide(tmp_path):
    for region in ("Hokkaido Iburi-Tobu", "Palu"):
        write(tmp_path / region / "img/0001.tif", (IMAGE[:3] * 900).astype(np.uint8), photometric="RGB")
        write(tmp_path / region / "label/0001.tif", np.stack([LABEL * 128] * 3))
        write(tmp_path / region / "mask/0001.tif", LABEL)
    labelled = open_labelled(tmp_path)
    assert [scene.place for scene in labelled.scenes] == ["Hokkaido Iburi-Tobu", "Palu"]
    np.testing.assert_array_equal(labels_of(labelled), [LABEL, LABEL])
    assert list(open_labelled(tmp_path / "Palu").scenes[0].cube(True)) == ["B02", "B03", "B04"]


def test_real_chips_read_as_load_reads_them(data):
    reading = {"bands": "-,B02,B03,B04,B8A,B11,B12,-,-,-,-,-", "scale": 1e-4, "offset": 0}
    water = open_labelled(data / "water", **reading).scenes
    assert (len(water), len({scene.place for scene in water})) == (217, 32)
    assert water[5].cube(False).equals(sc.load(data / "water" / f"{water[5].name}.tif", **reading))
    flood = open_labelled(data / "sen1floods11").scenes[0]
    assert flood.cube(False).equals(
        sc.load(data / "sen1floods11" / f"{flood.name}.tif", scale=1e-4, offset=0)
    )
