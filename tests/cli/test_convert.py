import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from haista_d2.cli import main
from haista_d2.cli.options import WRITTEN_FORMATS
from haista_d2.formats import WRITTEN, masks, read_dataset, read_image, read_psob
from helpers import box_object, dump, mask_rle, metrics, save, shared, sketched_file, small_file, train


def convert(source, output, *options, format="psob"):
    return main(list(map(str, ["convert", source, "-o", output, "--format", format, *options])))


def test_the_command_offers_every_format():
    assert WRITTEN_FORMATS == WRITTEN


def test_through_all_formats_with_masks_and_back(tmp_path):
    first = source = sketched_file(tmp_path / "data")
    for format in (
        "yolo",
        "labelme",
        "png-classes",
        "lvis",
        "png-objects",
        "coco-rle",
        "png-instances",
        "coco",
        "psob",
    ):
        assert convert(source, tmp_path / format, format=format) == 0
        source = tmp_path / format
    back, given = read_psob(source / "annotations.json"), read_psob(first)
    assert back.images == given.images and back.categories == given.categories
    assert sorted(back.annotations, key=lambda entry: entry["id"]) == given.annotations


def test_a_split_is_kept_unless_another_is_asked_for(coco, tmp_path, capsys):
    assert convert(coco, tmp_path / "a", "--val", 0.5, format="yolo") == 0
    assert convert(tmp_path / "a/data.yaml", tmp_path / "b", format="coco") == 0
    assert read_dataset(tmp_path / "b").splits == read_dataset(tmp_path / "a").splits != {}
    assert convert(tmp_path / "b", tmp_path / "c", "--val", 0) == 0 and (tmp_path / "c/annotations.json").exists()
    assert main(["check", str(tmp_path / "a"), "--images", str(tmp_path / "a/images")]) == 0
    assert "objects      8" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("a.json", "[1]", "is a JSON list"),
        ("a.json", '{"_via_settings": 1}', "is JSON with the keys '_via_settings'"),
        ("a.xml", "<annotations/>", "is a .xml file on its own"),
        ("set/a.csv", "", "holds 1 .csv files"),
    ],
)
def test_another_format_is_described_beside_those_that_are_read(tmp_path, capsys, name, text, found):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    assert convert(tmp_path / name.split("/")[0], tmp_path / "out") == 1 and not (tmp_path / "out").exists()
    error = capsys.readouterr().err
    assert found in error and "LabelMe" in error and error.count("\n") == 1


def test_an_object_never_lands_on_another_cameras_photo(tmp_path, capsys):
    content = small_file(1)
    content["images"][0]["file_name"] = "cam1/0001.png"
    path = save(tmp_path / "data", content)
    content["images"][0]["file_name"] = "cam2/0001.png"
    for folder in (path.parent, path.parent / "cam1"):
        assert convert(dump(path, content), tmp_path / "out", "--images", folder) == 1
        assert main(["check", str(path), "--images", str(folder)]) == 1
        assert "".join(capsys.readouterr()).count("cam2/0001.png") == 2 and not (tmp_path / "out").exists()


def turned_photo(folder, orientation, annotations):
    """Stored as 80×60, which is what the file says. The object is white."""
    pixels, exif = np.zeros((60, 80), np.uint8), Image.Exif()
    pixels[5:20, 10:50], exif[0x0112] = 255, orientation
    path = save(folder, small_file(1) | {"annotations": annotations(pixels > 0)})
    Image.fromarray(pixels).save(folder / "1.png", exif=exif)
    return path


@pytest.mark.parametrize("orientation", range(2, 9))
def test_coordinates_on_the_stored_pixels_are_turned_with_the_photo(tmp_path, orientation):
    def annotations(mask):
        polygon = box_object(1, 1, 3, 10, 5, 50, 20, strokes=[{"points": [10.5, 5.5, 49.5, 19.5]}])
        polygon["keypoints"] = [10.5, 5.5, 2, 0, 0, 0]
        return [polygon, polygon | {"id": 2, "segmentation": mask_rle(mask)}]

    path = turned_photo(tmp_path / "data", orientation, annotations)
    before = (path.parent / "1.png").read_bytes()
    assert convert(path, tmp_path / "out", "--coordinates", "stored") == 0
    white = np.asarray(ImageOps.exif_transpose(Image.open(path.parent / "1.png"))) > 0
    assert np.array_equal(read_image(tmp_path / "out/images/1.png")[..., 0] > 0, white)
    for entry in read_psob(tmp_path / "out/annotations.json").annotations:
        assert np.array_equal(masks.decode(entry["segmentation"], white.shape), white)
        assert entry["bbox"] == masks.area_and_box(mask_rle(white), white.shape)[1]
        x, y = np.reshape(entry["strokes"][0]["points"], (2, 2)).T.astype(int)
        assert white[y, x].all()
        assert entry["keypoints"] == [*entry["strokes"][0]["points"][:2], 2, 0, 0, 0]
    assert (path.parent / "1.png").read_bytes() == before


def test_a_size_before_rotation_is_ambiguous_until_the_user_says(tmp_path, capsys):
    path = turned_photo(tmp_path / "data", 6, lambda mask: [box_object(1, 1, 3, 40, 10, 55, 50)])
    assert convert(path, tmp_path / "out") == 1
    assert "--coordinates stored or --coordinates displayed" in capsys.readouterr().err
    assert convert(path, tmp_path / "out", "--coordinates", "displayed") == 0
    (entry,) = read_psob(tmp_path / "out/annotations.json").annotations
    assert np.array_equal(masks.decode(entry["segmentation"], (80, 60)), read_image(path.parent / "1.png")[..., 0] > 0)


def test_cvats_brushed_masks_train_are_scored_and_are_exported(tmp_path):
    content = small_file(2)
    for entry in content["annotations"]:
        rle = masks.as_rle(entry["segmentation"], (60, 80))
        entry.update(segmentation=rle, iscrowd=1, attributes={"occluded": False})
    path = save(tmp_path / "data", content)
    assert convert(path, tmp_path / "out", format="yolo") == 0
    assert sum(len(label.read_text().splitlines()) for label in (tmp_path / "out/labels").rglob("*.txt")) == 4
    assert train(path, tmp_path / "run", "train.max_iter=1") == 0
    rows = metrics(tmp_path / "run")
    assert any(row.get("loss_mask", 0) > 0 for row in rows) and any(row.get("segm/AP", -1) >= 0 for row in rows)


@pytest.mark.parametrize(
    "case",
    ["cvat_brush", "via_flat_polygon", "photo_with_nothing", "labelme_copied", "labelme_hole", "labelme_quadrilateral"],
)
def test_odd_files(tmp_path, case):
    def objects(file):
        return {
            file.images[key]["file_name"]: [
                (
                    file.categories[one["category_id"]]["name"],
                    one["iscrowd"],
                    masks.as_rle(one["segmentation"], (150, 200)),
                )
                for one in group
            ]
            for key, group in file.by_image().items()
        }

    folder = shutil.copytree(shared(f"odd_files/{case}"), tmp_path / "in", ignore=shutil.ignore_patterns("right.json"))
    assert convert(folder, tmp_path / "out") == 0
    right = read_psob(shared(f"odd_files/{case}/right.json"))
    assert objects(read_psob(tmp_path / "out/annotations.json")) == objects(right)


@pytest.mark.parametrize(
    "line",
    [
        "simulate {0}/data/data.json -o {0}/data/data.json",
        "simulate {0}/data/data.json -o {0}/old.json",
        "segment {0}/data/data.json --images {0}/data -o {0}/data/data.json",
        "segment {0}/data/data.json --images {0}/data -o {0}/new.json --visualize {0}",
        "predict {0}/data {0}/data -o {0}/data/1.png",
        "sharpen {0}/data/data.json --images {0}/data -o {0}/old.json",
        "pack {0}/data -o {0}/old.safetensors",
        "report {0}/data/data.json -o {0}/old.html",
        "convert {0}/data/data.json -o {0}/data --format coco",
        "convert {0}/data/data.json -o {0}/data --format coco --overwrite",
    ],
)
def test_no_command_replaces_its_input_or_a_result(tmp_path, capsys, line):
    sketched_file(tmp_path / "data")
    for name in ("old.json", "old.safetensors", "old.html", "0001_1.masks.jpg"):
        (tmp_path / name).write_text("a result")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert main([word.format(tmp_path) for word in line.split()]) == 1 and "is there already" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_overwrite_replaces_a_result(coco, tmp_path):
    assert main(["simulate", str(coco), "-o", str(coco), "--overwrite"]) == 0
    assert all(entry["strokes"] for entry in json.loads(coco.read_text())["annotations"])
    assert convert(coco, tmp_path / "out") == convert(coco, tmp_path / "out", "--overwrite", format="coco") == 0
    assert not (tmp_path / "out/annotations.json").exists()


def test_check_takes_a_labelme_file_and_misses_no_photo_of_a_folder(coco, tmp_path, capsys):
    assert convert(coco, tmp_path / "out", format="labelme") == 0
    assert main(["check", str(tmp_path / "out/1.json")]) == main(["check", str(tmp_path / "out")]) == 0
    (tmp_path / "out/1.png").unlink()
    assert main(["check", str(tmp_path / "out")]) == 1 and "1.png is not in" in capsys.readouterr().out
