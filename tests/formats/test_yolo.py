import numpy as np
import pytest
import shapely
import yaml
from PIL import Image
from scipy.ndimage import gaussian_filter

from haista_d2 import HaistaError
from haista_d2.formats import masks, read_dataset, read_psob, write_dataset, yolo
from haista_d2.formats.polygons import stepped_polygon
from haista_d2.formats.protocol import Sample
from haista_d2.structures import Patch
from helpers import mask_rle, overlap, ring, save, shared, small_file


def files(folder, texts):
    """A photo of 80×60 for each name without a text."""
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (80, 60)).save(folder / name) if text is None else (folder / name).write_bytes(text.encode())
    return folder


def objects(dataset):
    return [
        (
            dataset.images[entry["image_id"]]["file_name"],
            dataset.categories[entry["category_id"]]["name"],
            entry["bbox"],
        )
        for entry in dataset.annotations
    ]


def test_roboflows_layout(tmp_path):
    texts = {
        "DATA.YAML": "train: ../train/images\nval: ../valid/images\nnames: [no, 007]",
        "README.roboflow.txt": "words",
        "train/images/a.jpg": None,
        "train/images/nothing.jpg": None,
        "train/labels/a.txt": "\ufeff0 0.5 0.5 0.25 0.5\r\n\r\n",
        "valid/images/a.jpg": None,
        "valid/labels/a.txt": "1.0\t0 0 0.5 0 0.5 0.5 0 0.5 0.9",
    }
    for path in (files(tmp_path, texts), tmp_path / "DATA.YAML"):
        dataset = read_dataset(path)
        assert objects(dataset) == [("train/a.jpg", "no", [30, 15, 20, 30]), ("valid/a.jpg", "007", [0, 0, 40, 30])]
        assert [entry["segmentation"] for entry in dataset.annotations] == [[], [[0, 0, 40, 0, 40, 30, 0, 30]]]
        assert list(dataset.splits.values()) == ["train", "train", "val"] and not dataset.errors
        assert dataset.annotations[1]["score"] == 0.9


@pytest.mark.parametrize(
    ("texts", "images"),
    [
        ({"classes.txt": "cat\ndog\n", "images/a.jpg": None, "labels/a.txt": "1 .5 .5 .5 .5"}, None),
        ({"obj.names": "cat\ndog", "train.txt": "obj/a.jpg", "obj/a.jpg": None, "obj/a.txt": "1 .5 .5 .5 .5"}, None),
        ({"classes.txt": "cat\ndog", "a.txt": "1 .5 .5 .5 .5", "../photos/a.jpg": None}, "photos"),
        (
            {"d.yml": "path: ../x\nnames: {1: dog}", "../x/images/a.jpg": None, "../x/labels/a.txt": "1 .5 .5 .5 .5"},
            None,
        ),
        ({"d.yml": "kpt_shape: [1, 2]\nnames: [cat, dog]", "a.jpg": None, "a.txt": "1 .5 .5 .5 .5 .4 .4"}, None),
    ],
)
def test_other_layouts(tmp_path, texts, images):
    (tmp_path / "set").mkdir()
    dataset = read_dataset(files(tmp_path / "set", texts), images and tmp_path / images)
    assert [found[1:] for found in objects(dataset)] == [("dog", [20, 15, 40, 30])] and not dataset.errors
    assert dataset.photos[1].name == "a.jpg" and not dataset.annotations[0]["segmentation"]


def test_bad_lines_and_labels_without_a_photo_are_named(tmp_path):
    lines = "0 .5 .5 .5 .5\n0 0,5 0,5 0,5 0,5\n7 .5 .5 .5 .5\n0 40 30 20 20"
    texts = {"classes.txt": "cat", "images/train/a.jpg": None, "labels/train/a.txt": lines, "labels/val/a.txt": lines}
    dataset = read_dataset(files(tmp_path, texts))
    causes = ("val/a.txt: has no photo", "a.txt: line 2 is not", "line 3 has the class 7", "line 4 has coordinates")
    assert len(dataset.annotations) == 1
    assert all(cause in error for cause, error in zip(causes, dataset.errors, strict=True))


@pytest.mark.parametrize(("count", "val", "validating"), [(4, None, True), (4, 0, False), (1, None, False)])
def test_no_photo_both_trains_and_validates(tmp_path, count, val, validating):
    dataset = read_dataset(save(tmp_path / "data", small_file(count)))
    written = write_dataset(dataset, dataset.photos, tmp_path / "out", "yolo", val)
    description = yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())
    train, val = ({path.name for path in (tmp_path / "out" / description[key]).iterdir()} for key in ("train", "val"))
    assert train and not train & val and len(train | val) == count
    assert bool(val) == validating == ("No photo validates" not in str(written))


@pytest.mark.parametrize(("name", "cause"), [("data.yaml", "has no list of names"), ("classes.txt", "is empty")])
def test_classes_do_not_lose_their_names_to_an_empty_file(tmp_path, name, cause):
    with pytest.raises(HaistaError, match=f"{name}: {cause}"):
        read_dataset(files(tmp_path, {name: "", "images/a.jpg": None, "labels/a.txt": "0 .5 .5 .5 .5"}))


def test_any_class_name_survives_data_yaml(awkward, tmp_path):
    write_dataset(awkward, awkward.photos, tmp_path / "out", "yolo")
    names = yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())["names"]
    assert names == dict(enumerate(awkward.categories[key]["name"] for key in (2, 7, 40, 41)))


@pytest.mark.parametrize("seed", range(12))
def test_a_stepped_polygon_is_exact_for_any_filler(seed):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(30, 40)), 0.4 + seed % 3)
    mask = noise > np.quantile(noise, [0.3, 0.5, 0.9, 0.99][seed % 4])
    polygon = stepped_polygon(Patch(mask).trimmed())
    assert np.array_equal(masks.decode([polygon.ravel().tolist()], mask.shape), mask)
    assert np.array_equal(shapely.contains_xy(shapely.Polygon(polygon), *(np.indices(mask.shape)[::-1] + 0.5)), mask)


def written_overlap(folder, rle, size):
    yolo.write_sample(folder, Sample("images/a.jpg", size, [{"category_id": 1, "segmentation": rle}], {1: (0, "a")}))
    polygon = ring((folder / "labels/a.txt").read_text().split()[1:]) * size[::-1]
    return overlap(masks.decode([polygon.ravel().tolist()], size), masks.decode(rle, size))


@pytest.mark.parametrize("seed", range(20))
def test_specks_far_apart_keep_their_pixels(tmp_path, seed):
    rng, mask = np.random.default_rng(seed), np.zeros((427, 640), bool)
    for y, x in rng.integers(0, 420, (4, 2)):
        mask[y : y + 3, x : x + 3] = rng.random((3, 3)) < 0.8
    assert written_overlap(tmp_path, mask_rle(mask), mask.shape) >= 0.98


@pytest.mark.slow
def test_every_real_mask_keeps_its_pixels(tmp_path):
    file = read_psob(shared("coco/instances_val.json"))
    for entry in file.annotations:
        size = file.size(entry["image_id"])
        assert written_overlap(tmp_path, masks.as_rle(entry["segmentation"], size), size) >= 0.98, entry["id"]


BOX = "1 .5 .5 .5 .5"


def pairs(*stems):
    """A photo and a label with one object of class 1 for each path, in which {} stands for their folder."""
    return {f"{stem.format('images')}.jpg": None for stem in stems} | {
        f"{stem.format('labels')}.txt": BOX for stem in stems
    }


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("pets.yaml", "path: pets\ntrain: images/a\nval: images/b"),
        ("pets.yaml", "train: pets/images/a\nval: [pets/images/b]"),
        ("cfg/pets.yaml", "train: ../pets/images/a\nval: ../pets/images/b"),
        ("pets/data.yaml", "path: /content/pets\ntrain: /content/pets/images/a\nval: C:\\sets\\pets\\images\\b"),
        ("pets/data.yaml", "path: ../cars\ntrain: images/a\nval: list.txt"),
    ],
)
def test_a_description_means_its_own_data_set_and_not_the_one_beside_it(tmp_path, name, paths):
    texts = pairs("pets/{}/a/1", "pets/{}/b/2", "cars/{}/a/3") | {"pets/list.txt": "data/images/b/2.jpg"}
    dataset = read_dataset(files(tmp_path, texts | {name: f"{paths}\nnames: [cat, dog]"}) / name)
    assert {photo.name: dataset.splits[key] for key, photo in dataset.photos.items()} == {
        "1.jpg": "train",
        "2.jpg": "val",
    }
    assert [found[1] for found in objects(dataset)] == ["dog", "dog"] and not dataset.errors


def test_a_split_that_lies_elsewhere_is_named(tmp_path):
    texts = pairs("a/{}/train/1", "b/{}/val/2") | {"a/data.yaml": "train: images/train\nval: ../b/images/val\nnc: 2"}
    dataset = read_dataset(files(tmp_path, texts) / "a")
    assert "val lies outside" in dataset.errors[0] and any("their number" in problem for problem in dataset.warnings)


def test_an_unpacked_archive_keeps_its_names_and_a_runs_predictions_are_no_labels(tmp_path):
    texts = {"set/data.yaml": "names: [cat, dog]", "set/images/b.jpg": None, "set/runs/predict/labels/b.txt": BOX}
    dataset = read_dataset(files(tmp_path, texts | pairs("set/{}/a")))
    assert objects(dataset) == [("a.jpg", "dog", [20, 15, 40, 30])] and len(dataset.images) == 2 and not dataset.errors


def test_cvats_darknet_export_keeps_its_split(tmp_path):
    texts = {"obj.names": "cat\ndog", "Validation.txt": "data/obj_Validation_data/b.jpg"}
    dataset = read_dataset(files(tmp_path, texts | pairs("obj_train_data/a", "obj_Validation_data/b")))
    assert {photo.name: dataset.splits[key] for key, photo in dataset.photos.items()} == {
        "a.jpg": "train",
        "b.jpg": "val",
    }
    assert not dataset.errors


def test_lists_of_classes_that_disagree_are_refused(tmp_path):
    files(tmp_path, pairs("a/1", "b/2") | {"a/classes.txt": "cat", "b/classes.txt": "cat\ndog"})
    assert [found[1] for found in objects(read_dataset(tmp_path))] == ["dog", "dog"]
    with pytest.raises(HaistaError, match=r"b/classes.txt: numbers the classes otherwise than a/classes.txt"):
        read_dataset(files(tmp_path, {"a/classes.txt": "dog\ncat"}))


def test_a_photo_whose_label_is_in_doubt_is_not_taken_for_empty(tmp_path):
    dataset = read_dataset(files(tmp_path, pairs("{}/a", "{}/b") | {"images/a.png": None}))
    assert [photo.name for photo in dataset.photos.values()] == ["b.jpg"] and "a.txt: has no photo" in dataset.errors[0]


def test_a_copy_of_a_training_photo_does_not_validate_whatever_the_input_says(tmp_path):
    files(tmp_path / "set", pairs("{}/train/a", "{}/val/copy", "{}/val/b"))
    Image.new("RGB", (80, 60), "red").save(tmp_path / "set/images/val/b.jpg")
    dataset = read_dataset(tmp_path / "set")
    assert "train too: 1" in str(write_dataset(dataset, dataset.photos, tmp_path / "out", "yolo"))
    assert [path.name for path in (tmp_path / "out/images/val").rglob("*.jpg")] == ["b.jpg"]


def test_roboflows_project_is_no_class(tmp_path):
    content = small_file(2)
    content["categories"].insert(0, {"id": 0, "name": "dog", "supercategory": "none"})
    dataset = read_dataset(save(tmp_path / "data", content))
    write_dataset(dataset, dataset.photos, tmp_path / "out", "yolo", 0)
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())["names"] == {0: "cat", 1: "dog"}
    assert [line[0] for line in (tmp_path / "out/labels/train/1.txt").read_text().splitlines()] == ["0", "1"]
    back = read_dataset(tmp_path / "out")
    assert (back.categories, back.annotations) == (dataset.categories, dataset.annotations)
