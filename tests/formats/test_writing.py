import copy
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from haista_d2 import HaistaError
from haista_d2.formats import FORMATS, WRITTEN, masks, match_photos, read_dataset, read_image, write_dataset
from haista_d2.formats.extras import EXTRAS
from haista_d2.formats.splitting import split_photos
from helpers import dump, overlap, save, small_file

WITH_MASKS = [name for name in WRITTEN if "masks" in FORMATS[name].holds]


def by_id(entries):
    return {entry["id"]: entry for entry in entries}


def pixels(entry):
    return masks.decode(entry["segmentation"], (60, 80))


@pytest.mark.parametrize("val", [None, 0.4])
@pytest.mark.parametrize("format", WRITTEN)
def test_a_round_trip_keeps_everything(awkward, tmp_path, format, val):
    before = copy.deepcopy(awkward.content)
    written = write_dataset(awkward, awkward.photos, tmp_path / "out", format, val)
    back = read_dataset(tmp_path / "out")
    assert awkward.content == before and not written.errors and not back.errors
    assert back.categories == awkward.categories and back.content["licenses"] == [{"id": 1}]
    assert back.splits == (written.splits if val else {})

    expected = by_id(awkward.annotations)
    if format.endswith("boxes"):
        expected = {key: entry | {"segmentation": []} for key, entry in expected.items()}
        for entry in expected.values():
            entry.pop("strokes", None)
        expected = {key: entry | {"area": entry["bbox"][2] * entry["bbox"][3]} for key, entry in expected.items()}
        for key, entry in by_id(awkward.annotations).items():
            if entry.get("segmentation"):
                expected[key].pop("strokes", None)  # They go with their mask, so that a box stays a box.
    assert by_id(back.annotations) == expected
    assert back.images.keys() == awkward.images.keys()
    for key, image in back.images.items():
        name = image.pop("original_file_name", image["file_name"])
        assert image | {"file_name": name} == awkward.images[key]
        assert np.array_equal(read_image(back.photos[key]), read_image(awkward.photos[key]))


@pytest.mark.parametrize("format", WRITTEN)
def test_an_export_finds_the_photos_that_it_came_from(awkward, tmp_path, format):
    write_dataset(awkward, awkward.photos, tmp_path / "out", format, 0.4)
    names = {key: image["file_name"] for key, image in awkward.images.items()}
    assert match_photos(read_dataset(tmp_path / "out"), names.values(), awkward.path.parent) == names
    assert read_dataset(tmp_path / "out", awkward.path.parent).photos == awkward.photos


@pytest.mark.parametrize("format", WITH_MASKS)
def test_the_formats_own_files_hold_the_masks_and_classes(awkward, tmp_path, format):
    write_dataset(awkward, awkward.photos, tmp_path / "out", format)
    (tmp_path / "out" / EXTRAS).unlink(missing_ok=True)
    back = read_dataset(tmp_path / "out")
    assert len(back.images) == len(back.photos) == 6 and not back.errors
    own = {read_image(photo).tobytes(): key for key, photo in awkward.photos.items()}
    for key, entries in back.by_image().items():
        truth = awkward.by_image()[own[read_image(back.photos[key]).tobytes()]]
        entries = [entry for entry in entries if entry["segmentation"] and not entry["iscrowd"]]
        # A class map cannot say that the frame's two parts are one object.
        assert len(entries) == (3 if format == "png-classes" else 2) * bool(truth)
        for wanted in truth[:2]:
            name = awkward.categories[wanted["category_id"]]["name"][:3]
            found = [pixels(one) for one in entries if back.categories[one["category_id"]]["name"][:3] == name]
            assert overlap(np.any(found, axis=0), pixels(wanted)) >= 0.99


@pytest.mark.parametrize("format", ["coco", "coco-rle", "coco-boxes", "lvis", "psob", "labelme", "yolo", "yolo-boxes"])
def test_boxes_stay_boxes(tmp_path, format):
    content = small_file(2)
    for entry in content["annotations"]:
        entry["segmentation"] = []
    dataset = read_dataset(save(tmp_path / "data", content))
    assert write_dataset(dataset, dataset.photos, tmp_path / "out", format, 0).objects == 4
    (tmp_path / "out" / EXTRAS).unlink(missing_ok=True)
    found = [(entry["segmentation"], entry["bbox"]) for entry in read_dataset(tmp_path / "out").annotations]
    assert found == [([], entry["bbox"]) for entry in content["annotations"]]
    with pytest.raises(HaistaError, match=r"has boxes alone.*haista segment"):
        write_dataset(dataset, dataset.photos, tmp_path / "masks", "png-instances")


def test_what_a_format_cannot_hold_is_counted(awkward, tmp_path):
    written = write_dataset(awkward, awkward.photos, tmp_path / "out", "yolo")
    assert (written.images, written.objects) == (6, 10)
    assert written.left_out == {"crowds": 1, "objects without a mask": 1} and EXTRAS in str(written)


def test_coco_has_polygons_alone_and_nothing_of_who_drew(awkward, tmp_path):
    write_dataset(awkward, awkward.photos, tmp_path / "out", "coco")
    coco = COCO(tmp_path / "out/annotations/instances_default.json")
    assert all(isinstance(entry["segmentation"], list) and "strokes" not in entry for entry in coco.anns.values())
    assert coco.anns[998]["iscrowd"] == 1 and coco.anns[100]["note"] == {"a": [10]}
    assert all((tmp_path / "out/images" / image["file_name"]).is_file() for image in coco.imgs.values())


def test_a_plain_coco_file_becomes_a_valid_lvis_file(coco, tmp_path):
    content = small_file()
    del content["annotations"][0]
    dataset = read_dataset(dump(coco, content))
    write_dataset(dataset, dataset.photos, tmp_path / "out", "lvis")
    written = json.loads((tmp_path / "out/annotations.json").read_text())
    assert [image["neg_category_ids"] for image in written["images"]] == [[3], [], [], []]
    assert [(entry["frequency"], entry["image_count"]) for entry in written["categories"]] == [("r", 3), ("r", 4)]


def test_a_photo_that_is_missing_cut_short_or_of_another_size_is_named_and_left_out(coco, tmp_path):
    dataset = read_dataset(coco)
    (coco.parent / "1.png").write_bytes((coco.parent / "1.png").read_bytes()[:5000])
    Image.new("RGB", (8, 6)).save(coco.parent / "2.png")
    del dataset.photos[3]
    written = write_dataset(dataset, dataset.photos, tmp_path / "out")
    for error, cause in zip(written.errors, ("1.png: cannot read", "2.png: is 8×6", "3.png: is not"), strict=True):
        assert cause in error
    assert sorted(path.name for path in (tmp_path / "out").rglob("*.png")) == ["4.png"]
    assert {entry["image_id"] for entry in read_dataset(tmp_path / "out").annotations} == {4}


def test_names_that_lead_elsewhere_stay_within_the_export(coco, tmp_path):
    content = small_file(3)
    names = ["../data/1.png", str(coco.parent / "2.png"), "D:\\data\\3.png"]
    for image, name in zip(content["images"], names, strict=True):
        image["file_name"] = name
    dataset = read_dataset(dump(coco, content))
    write_dataset(dataset, dataset.photos, tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out/images").iterdir()) == ["1.png", "2.png", "3.png"]


def test_only_an_export_is_replaced_and_only_when_told(coco, tmp_path):
    dataset, out = read_dataset(coco), tmp_path / "out"
    write_dataset(dataset, dataset.photos, out, files={"study.csv": "a"})
    with pytest.raises(HaistaError, match=r"is there already.*--overwrite"):
        write_dataset(dataset, dataset.photos, out, "yolo")
    with pytest.raises(HaistaError, match="is no export"):
        write_dataset(dataset, dataset.photos, coco.parent, overwrite=True)
    own = read_dataset(out)
    with pytest.raises(HaistaError, match="holds the input"):
        write_dataset(own, own.photos, out, overwrite=True)
    assert (out / "study.csv").read_text() == "a"
    write_dataset(dataset, dataset.photos, out, "yolo", overwrite=True)
    assert not (out / "study.csv").exists() and sorted(path.name for path in tmp_path.iterdir()) == ["data", "out"]


def test_a_photo_stays_on_its_side_through_growth_and_renames(tmp_path):
    def sides(dataset, name):
        splits = write_dataset(dataset, dataset.photos, tmp_path / name, "yolo", 0.3).splits
        return {dataset.photos[key].read_bytes(): split for key, split in splits.items()}

    content = small_file(40) | {"annotations": []}
    first = sides(read_dataset(save(tmp_path / "a", content | {"images": content["images"][:15]})), "first")
    for image in content["images"]:
        image.update(id=100 - image["id"], file_name=f"new/{100 - image['id']}.png")
    grown = sides(read_dataset(save(tmp_path / "b", content)), "grown")
    assert first.items() < grown.items() and set(first.values()) == {"train", "val"}


def test_the_share_holds_and_a_small_set_has_both_sides():
    digests = {key: np.random.default_rng(key).bytes(32).hex() for key in range(2000)}
    assert list(split_photos(digests, 0.2, {}).values()).count("val") == pytest.approx(400, abs=50)
    assert split_photos({1: "e" * 64, 2: "d" * 64, 3: "d" * 64}, 0.2, {}) == {1: "train", 2: "val", 3: "val"}
    assert split_photos({1: "0" * 64, 2: "1" * 64}, 0.2, {}) == {1: "val", 2: "train"}
    assert split_photos({1: "0" * 64, 2: "0" * 64, 3: "f" * 64}, 0.2, {1: "train", 3: "val"})[2] == "train"
    assert split_photos({1: "0" * 64}, 0.2, {}) == {1: "train"}


def test_splits_in_folders_of_their_own_become_one_data_set(tmp_path):
    valid = small_file(2)
    valid["categories"] = [{"id": 3, "name": "dog"}, {"id": 17, "name": "eel"}]
    save(tmp_path / "set/train", small_file(2), "_annotations.coco.json")
    save(tmp_path / "set/valid", valid, "_annotations.coco.json")
    dataset = read_dataset(tmp_path / "set")
    names = [dataset.categories[entry["category_id"]]["name"] for entry in dataset.annotations]
    assert names == ["cat", "dog"] * 2 + ["dog", "eel"] * 2 and len(by_id(dataset.annotations)) == 8
    assert {dataset.splits[key]: photo.parent.name for key, photo in dataset.photos.items()} == {
        "train": "train",
        "val": "valid",
    }
    write_dataset(dataset, dataset.photos, tmp_path / "out")
    assert read_dataset(tmp_path / "out").splits == dataset.splits
    shutil.copy(tmp_path / "set/train/_annotations.coco.json", tmp_path / "set/train/copy.json")
    with pytest.raises(HaistaError, match="several COCO files"):
        read_dataset(tmp_path / "set")


def test_splits_that_repeat_each_others_names_keep_their_own_photos(tmp_path):
    for split, folder in (("train", "train"), ("val", "valid")):
        save(tmp_path / "set/images" / folder, small_file(1)).unlink()
        dump(tmp_path / f"set/{split}_annotations.json", small_file(1))

    def folders(path, images=None):
        return {key: photo.parent.name for key, photo in read_dataset(path, images).photos.items()}

    assert folders(tmp_path / "set") == folders(tmp_path / "set", tmp_path / "set/images") == {1: "train", 2: "valid"}
    assert folders(tmp_path / "set", tmp_path / "set/images/train") == {1: "train"}
    shutil.rmtree(tmp_path / "set/images/valid")
    assert folders(tmp_path / "set") == {1: "train"} and not folders(tmp_path / "set/val_annotations.json")


def test_a_coco_file_of_no_split_is_not_dropped_in_silence(coco):
    for name in ("instances_train.json", "instances_val.json", "captions_val.json"):
        shutil.copy(coco, coco.with_name(name))
    (error,) = read_dataset(coco.parent).errors
    assert f"{coco.name}: belongs to no split" in error


def test_a_licence_survives_a_format_that_holds_all_else(tmp_path):
    dataset = read_dataset(save(tmp_path / "data", small_file(1)))
    write_dataset(dataset, dataset.photos, tmp_path / "first", "labelme")
    (tmp_path / "first" / EXTRAS).unlink()
    dataset = read_dataset(tmp_path / "first")
    dataset.content["licenses"] = [{"id": 1}]
    write_dataset(dataset, dataset.photos, tmp_path / "second", "labelme")
    assert read_dataset(tmp_path / "second").content["licenses"] == [{"id": 1}]
