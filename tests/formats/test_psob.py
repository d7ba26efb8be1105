import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from haista_d2 import HaistaError
from haista_d2.formats import masks, read_psob, require_photos, write_psob
from haista_d2.formats.atomic import atomic_write
from haista_d2.formats.classes import file_classes, match_classes
from helpers import dump, shared, small_file


def test_unknown_keys_survive_and_other_tools_still_read_the_file(tmp_path):
    content = small_file() | {"licenses": [{"id": 1}], "info": {"é": 1}}
    content["images"][0]["camera"] = "left"
    stroke = {"points": [10.5, 20.0], "source": "human", "duration": 0.4, "pressure": [0.3]}
    content["annotations"][0].update(strokes=[stroke], interaction_time=7.2, attributes={"pose": "sitting"})
    write_psob(tmp_path / "out.json", read_psob(dump(tmp_path / "in.json", content)).content)
    assert json.loads((tmp_path / "out.json").read_text()) == content | {"info": {"é": 1, "psob_version": 1}}
    assert COCO(tmp_path / "out.json").anns[1]["strokes"] == [stroke]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "a.json").write_bytes(json.dumps(small_file(), indent=1).replace("\n", "\r\n").encode(encoding))
    assert read_psob(tmp_path / "a.json").content == small_file()


@pytest.mark.parametrize("kind", [str, float])
def test_ids_as_text_or_floats(tmp_path, kind):
    content = small_file()
    for entry in content["annotations"]:
        entry.update({key: kind(entry[key]) for key in ("id", "image_id", "category_id", "iscrowd")})
    assert read_psob(dump(tmp_path / "a.json", content)).content == small_file()


def test_area_box_and_iscrowd_are_derived(tmp_path):
    content = small_file()
    del content["info"]
    for entry in content["annotations"]:
        del entry["area"], entry["bbox"], entry["iscrowd"]
    assert read_psob(dump(tmp_path / "a.json", content)).annotations == small_file()["annotations"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"segmentation": [[1, 1, 9, 1, 9, 9, 1]]}, "odd number"),
        ({"segmentation": [[1, 1, 9, 1, 9, float("nan")]]}, "finite"),
        ({"segmentation": [[1, 1, 9, 1, 9, "nine"]]}, "finite"),
        ({"segmentation": [[1, 1, 9, 1, 9, 1e9]]}, "far outside"),
        ({"segmentation": {"size": [80, 60], "counts": [4800]}}, "RLE size"),
        ({"segmentation": {"size": [60, 80], "counts": [4000, 900]}}, "add up"),
        ({"segmentation": {"size": [60, 80], "counts": "not an rle~"}}, "add up"),
        ({"segmentation": "mask.png"}, "neither"),
        ({"image_id": 99}, "not among the images"),
        ({"category_id": 99}, "not among the categories"),
        ({"strokes": [{"points": []}]}, "stroke 1 has no points"),
        ({"strokes": [[1, 2]]}, "stroke 1 has no points"),
        ({"strokes": [{"points": [1, 2]}, {"points": [1, 2, 3]}]}, "stroke 2 has an odd"),
        ({"strokes": [{"points": [1, 2], "kind": "lasso"}]}, "stroke 1 has kind 'lasso'"),
        ({"strokes": [{"points": [1, 2, 3, 4, 5, 6], "kind": "box"}]}, "a box of 3 points"),
    ],
)
def test_a_broken_annotation_is_named(tmp_path, change, cause):
    content = small_file()
    content["annotations"][4].update(change)
    with pytest.raises(HaistaError, match=f"a.json: annotation 5: .*{cause}"):
        read_psob(dump(tmp_path / "a.json", content))
    assert len(read_psob(tmp_path / "a.json", strict=False).annotations) == 7


def test_short_polygons_and_bare_boxes_are_named_and_passed_over(tmp_path):
    content = small_file()
    content["annotations"][0]["segmentation"].append([1, 1, 2, 2])
    content["annotations"][1]["segmentation"] = []
    content["annotations"][2]["segmentation"] = [[1, 1, 2, 2]]
    assert list(read_psob(dump(tmp_path / "a.json", content)).warnings.values()) == [[1], [2, 3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"images": [', "not valid JSON"),
        ("[]", "not a COCO or LVIS file"),
        ('{"images": [], "info": {"psob_version": 3}}', "version 3"),
        ('{"images": [{"id": 1, "file_name": "a.jpg"}]}', "image 1: has no valid width"),
    ],
)
def test_other_files_are_refused(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(HaistaError, match=cause):
        read_psob(tmp_path / "a.json")


@pytest.mark.parametrize("seed", range(30))
def test_whole_rle_passes_and_cut_rle_does_not(seed):
    rng = np.random.default_rng(seed)
    mask = (rng.random((9, 9)) < rng.random()).repeat(rng.integers(1, 40), 0).repeat(rng.integers(1, 40), 1)
    rle = masks.encode(mask)
    masks.validate(rle, mask.shape)
    assert np.array_equal(masks.decode(rle, mask.shape), mask)
    with pytest.raises(ValueError, match="add up"):
        masks.validate(rle | {"counts": rle["counts"][:-1]}, mask.shape)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_classes_match_by_name(tmp_path):
    file = read_psob(dump(tmp_path / "a.json", small_file()))
    assert match_classes(file, [{"id": 1, "name": "dog"}, {"id": 2, "name": "eel"}, {"id": 3, "name": "cat"}]) == {
        3: 2,
        17: 0,
    }
    with pytest.raises(HaistaError, match="category 17 is 'dog' here and 'hound' in the model"):
        match_classes(file, [{"id": 3, "name": "cat"}, {"id": 17, "name": "hound"}])
    with pytest.raises(HaistaError, match="none of its classes"):
        match_classes(file, [{"id": 1, "name": "eel"}])


def test_a_repeated_name_is_dropped_if_unused_and_else_refused(tmp_path):
    content = small_file()
    content["categories"].insert(0, {"id": 0, "name": "dog"})
    assert file_classes(read_psob(dump(tmp_path / "a.json", content))) == small_file()["categories"]
    content["annotations"][0]["category_id"] = 0
    with pytest.raises(HaistaError, match="categories 0, 17 are all called 'dog'"):
        file_classes(read_psob(dump(tmp_path / "a.json", content)))


@pytest.mark.parametrize(
    ("name", "folder", "objects"),
    [
        ("exports/roboflow/_annotations.coco.json", "exports/roboflow", 144),
        ("exports/labelstudio/result.json", "exports/labelstudio", 47),
        ("exports/labelstudio/result.json", "exports/labelstudio/images", 47),
        ("lvis/lvis_v0.5_val.json", "lvis/val2017", 271),
    ],
)
def test_real_files(name, folder, objects):
    file = read_psob(shared(name))
    assert len(file.annotations) == objects
    assert set(require_photos(file, shared(folder)).values()) == set(shared(folder).rglob("*.jpg"))
    names = [entry["name"] for entry in file_classes(file)]
    assert len(names) == len(set(names))


def test_an_id_may_hold_any_space(tmp_path):
    content = small_file(1)
    content["annotations"][0]["id"] = "9.41\u202fAM"
    assert read_psob(dump(tmp_path / "data.json", content)).annotations[0]["id"] == "9.41\u202fAM"
