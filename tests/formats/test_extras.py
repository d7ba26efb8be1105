"""What people do to an export afterwards counts, whatever its side file says."""

import json

import pytest

from haista_d2 import HaistaError
from haista_d2.formats import read_dataset, write_dataset
from haista_d2.formats.extras import EXTRAS
from helpers import dump


@pytest.fixture
def out(awkward, tmp_path):
    write_dataset(awkward, awkward.photos, tmp_path / "out", "yolo", 0)
    return tmp_path / "out"


def test_a_corrected_a_deleted_and_a_new_object(awkward, out):
    (out / "labels/train/cam1/0001.txt").write_text("0 .1 .1 .3 .1 .3 .4 .07 .4\n0 .8 .8 .9 .8 .9 .9\n")
    back = read_dataset(out)
    corrected, new, crowd = back.by_image()[10]
    assert (corrected["id"], corrected["note"], corrected["category_id"]) == (100, {"a": [10]}, 2)
    assert corrected["segmentation"] == [[8, 6, 24, 6, 24, 24, 5.6, 24]] and corrected["bbox"] == [6, 6, 18, 18]
    assert (new["id"], crowd["id"]) == (1000, 998) and "note" not in new
    assert [ids for problem, ids in back.warnings.items() if "edited" in problem] == [[10]]
    assert back.by_image()[11] == awkward.by_image()[11] and back.images[10] == awkward.images[10]


def test_a_renamed_class(out):
    (out / "data.yaml").write_text("names: ['no', cup, frame, unused]")
    back = read_dataset(out)
    assert [back.categories[entry["category_id"]]["name"] for entry in back.by_image()[10]] == ["cup", "frame", "no"]
    assert sorted(entry["name"] for entry in back.categories.values()) == ["cup", "frame", "no", "unused"]
    assert back.by_image()[10][0]["note"] == {"a": [10]}


def test_photos_that_were_swapped_or_deleted(out):
    for folder in (out / "images/train", out / "labels/train"):
        (folder / "cam1").rename(folder / "cam0")
        (folder / "cam2").rename(folder / "cam1")
    (out / "images/train/train/empty.png").unlink()
    back = read_dataset(out)
    assert sorted(image.get("lens", 0) for image in back.images.values()) == [0, 0, 12, 13, 15]
    assert len(back.annotations) == 10 and [len(ids) for problem, ids in back.warnings.items()] == [2]


def test_a_key_that_was_edited_in_a_coco_file(awkward, tmp_path):
    write_dataset(awkward, awkward.photos, tmp_path / "out", "coco")
    path = tmp_path / "out/annotations/instances_default.json"
    content = json.loads(path.read_text())
    content["annotations"][0]["note"], content["categories"][0]["colour"] = "new", "red"
    back = read_dataset(dump(path, content))
    assert back.annotations[0] == awkward.annotations[0] | {"note": "new"} and back.categories[7]["colour"] == "red"


def test_a_damaged_side_file_is_named(out):
    (out / EXTRAS).write_bytes((out / EXTRAS).read_bytes()[:-20])
    with pytest.raises(HaistaError, match=f"{EXTRAS}: is damaged.*delete it"):
        read_dataset(out)


def test_ids_and_names_that_were_edited_in_a_coco_file(awkward, tmp_path):
    write_dataset(awkward, awkward.photos, tmp_path / "out", "lvis")
    content = json.loads((path := tmp_path / "out/annotations.json").read_text())
    content["categories"][0]["name"], content["categories"][1]["id"] = "cup", 3
    for entry in content["annotations"]:
        entry.update(id=entry["id"] + 898, image_id=entry["image_id"] + 1)
        entry["category_id"] += entry["category_id"] == 2
    for image in content["images"]:
        image["id"] += 1
    back = read_dataset(dump(path, content))
    assert {key: entry["name"] for key, entry in back.categories.items()} == {
        entry["id"]: entry["name"] for entry in content["categories"]
    }
    cup, frame, crowd = back.by_image()[11]
    assert cup == awkward.annotations[0] | {"id": 998, "image_id": 11} and frame["id"] == 999
    assert (crowd["iscrowd"], crowd["category_id"]) == (1, 3) and len(back.annotations) == 12 and not back.errors
