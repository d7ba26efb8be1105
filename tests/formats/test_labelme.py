import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from haista_d2 import HaistaError
from haista_d2.formats import masks, read_dataset
from helpers import dump

SQUARE = [[10, 10], [40, 10], [40, 30], [10, 30]]


def content(*shapes, photo="a.jpg"):
    return {"shapes": list(shapes), "imagePath": photo, "imageData": "AAAA", "imageHeight": 60, "imageWidth": 80}


def read(folder, *shapes):
    Image.new("RGB", (80, 60)).save(folder / "a.jpg")
    return read_dataset(dump(folder / "a.json", content(*({"label": "door"} | shape for shape in shapes))))


def mask(dataset, position=0):
    return masks.decode(dataset.annotations[position]["segmentation"], (60, 80))


@pytest.mark.parametrize("kind", ["polygon", "quadrilateral", "rotation", "oriented_rectangle", "cuboid", None])
def test_any_shape_with_corners_is_an_object(tmp_path, kind):
    found = mask(read(tmp_path, {"shape_type": kind, "points": SQUARE}))
    assert found.sum() == 600 and found[10:30, 10:40].all()


def test_rectangles_circles_masks_and_what_has_no_area(tmp_path):
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(buffer := io.BytesIO(), "PNG")
    dataset = read(
        tmp_path,
        {"shape_type": "rectangle", "points": [["30", 20], [10, 5]], "description": "red", "flags": {}},
        {"shape_type": "circle", "points": [[40, 30], [46, 38]]},
        {"shape_type": "mask", "points": [[5, 7], [7, 9]], "mask": base64.b64encode(buffer.getvalue()).decode()},
        {"shape_type": "linestrip", "points": SQUARE},
        {"shape_type": "polygon"},
        {"label": "__ignore__", "points": SQUARE},
    )
    box = dataset.annotations[0]
    assert (box["segmentation"], box["bbox"], box["description"]) == ([], [10, 5, 20, 15], "red")
    assert mask(dataset, 1).sum() == pytest.approx(314, abs=8)
    assert np.argwhere(mask(dataset, 2)).tolist() == [[7, 5], [8, 6], [9, 7]]
    assert [error[:8] for error in dataset.errors] == ["shape 4:", "shape 5:"] and len(dataset.annotations) == 3
    assert "imageData" not in dataset.images[1]


def test_the_background_cuts_what_was_drawn_before_it(tmp_path):
    hole = {"label": "_background_", "shape_type": "rectangle", "points": [[15, 15], [25, 25]]}
    dataset = read(tmp_path, {"points": SQUARE}, hole, hole | {"label": "pane", "shape_type": "circle"})
    assert [entry["name"] for entry in dataset.categories.values()] == ["door", "pane"]
    assert mask(dataset).sum() == 500 and not mask(dataset)[15:25, 15:25].any() and mask(dataset, 1)[20, 20]


def test_a_group_is_one_object(tmp_path):
    apart = (np.array(SQUARE) + 30).tolist()
    shapes = [{"points": points, "group_id": group} for points, group in ((SQUARE, 0), (SQUARE, ""), (apart, "0"))]
    assert [entry["area"] for entry in read(tmp_path, *shapes).annotations] == [1200, 600]


def test_a_copied_file_belongs_to_the_photo_with_its_own_stem(tmp_path):
    read(tmp_path, {"points": SQUARE})
    dump(tmp_path / "b.json", content({"label": "lamp", "points": SQUARE}))
    assert read_dataset(tmp_path).photos == {1: tmp_path / "a.jpg"}
    Image.new("RGB", (80, 60)).save(tmp_path / "b.png")
    assert read_dataset(tmp_path).photos == {1: tmp_path / "a.jpg", 2: tmp_path / "b.png"}
    upload = (tmp_path / "b.json").read_bytes()
    (tmp_path / "b.json").unlink()
    assert read_dataset(tmp_path / "b.json", content=upload).photos == {1: tmp_path / "b.png"}


def test_photos_in_another_folder(tmp_path):
    for name in ("labels", "photos"):
        (tmp_path / name).mkdir()
    Image.new("RGB", (80, 60)).save(tmp_path / "photos/a.jpg")
    dump(tmp_path / "labels/a.json", content(photo="..\\photos\\a.jpg"))
    assert read_dataset(tmp_path).photos[1].samefile(tmp_path / "photos/a.jpg")
    dump(tmp_path / "labels/a.json", content(photo="D:\\old\\a.jpg"))
    assert read_dataset(tmp_path / "labels", tmp_path / "photos").photos == {1: tmp_path / "photos/a.jpg"}


def test_a_file_that_is_not_utf8_is_named_also_in_a_folder(tmp_path):
    text = json.dumps(content({"label": "门", "points": SQUARE}), ensure_ascii=False)
    (tmp_path / "b.json").write_bytes(text.encode("gbk"))
    for path in (tmp_path, tmp_path / "b.json"):
        with pytest.raises(HaistaError, match=r"b\.json: is not UTF-8"):
            read_dataset(path)
    read(tmp_path, {"points": SQUARE})
    dataset = read_dataset(tmp_path)
    assert len(dataset.annotations) == 1 and "b.json: is not UTF-8" in dataset.errors[0]


@pytest.mark.parametrize("named", ["../images/a.jpg", "a.jpg", "D:\\old\\a.jpg"])
def test_a_copied_file_finds_its_own_photo_in_another_folder(tmp_path, named):
    for name in ("labels", "images"):
        (tmp_path / name).mkdir()
    for name in "ab":
        Image.new("RGB", (80, 60)).save(tmp_path / f"images/{name}.jpg")
    dump(tmp_path / "labels/b.json", content(photo=named))
    for dataset in (read_dataset(tmp_path), read_dataset(tmp_path / "labels", tmp_path / "images")):
        assert dataset.photos[1].samefile(tmp_path / "images/b.jpg")
    assert list(read_dataset(tmp_path).warnings.values()) == [["images/a.jpg"]]


def test_classes_are_numbered_alike_whichever_is_drawn_first(tmp_path):
    dataset = read(tmp_path, {"label": "window", "points": SQUARE}, {"points": SQUARE})
    assert [entry["name"] for entry in dataset.categories.values()] == ["door", "window"]
    assert [entry["category_id"] for entry in dataset.annotations] == [2, 1]


def test_another_format_in_the_folder_is_named(tmp_path):
    read(tmp_path, {"points": SQUARE})
    dump(tmp_path / "coco.json", {"images": []})
    assert list(read_dataset(tmp_path).warnings.values()) == [["coco"]]
