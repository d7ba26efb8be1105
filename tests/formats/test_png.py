import numpy as np
import pytest
from PIL import Image

from haista_d2 import HaistaError
from haista_d2.formats import read_dataset, write_dataset
from helpers import box_object, save, small_file

# Two cats apart, a dog that touches one, and VOC's void along the top.
CLASSES = np.zeros((60, 80), np.uint8)
CLASSES[10:20, 10:20], CLASSES[30:40, 10:30], CLASSES[30:40, 30:60], CLASSES[0] = 1, 1, 2, 255
INSTANCES = np.where(np.arange(60)[:, None] < 25, CLASSES, np.where(CLASSES, CLASSES + 1, 0)).astype(np.uint8)
COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0]], np.uint8)[CLASSES % 255]
PETS = [("cat", 100), ("cat", 200), ("dog", 300)]
PHOTO = np.zeros((60, 80, 3), np.uint8)


def found(folder, files, **options):
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(value) if isinstance(value, str) else Image.fromarray(value).save(folder / name)
    dataset = read_dataset(folder, **options)
    assert not dataset.errors and len(dataset.photos) == 1
    return sorted((dataset.categories[entry["category_id"]]["name"], entry["area"]) for entry in dataset.annotations)


@pytest.mark.parametrize(
    ("files", "objects"),
    [
        ({"masks/a.png": CLASSES, "classes.txt": "background\ncat\ndog"}, PETS),
        ({"masks/a_mask.png": CLASSES, "classes.txt": "cat\r\ndog\r\n"}, PETS),
        ({"masks/a.png": (CLASSES == 1) * np.uint8(255)}, [("object", 100), ("object", 200)]),
        ({"masks/a.png": CLASSES == 2, "classes.txt": "dog"}, [("dog", 300)]),
        ({"instances/a.png": INSTANCES}, [("object", 100), ("object", 200), ("object", 300)]),
        ({"instances/a.png": INSTANCES, "masks/a.png": CLASSES, "class_names.txt": "_background_\ncat\ndog"}, PETS),
        (
            {
                "SegmentationClass/a.png": COLOURS,
                "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:128,0,0::\ndog:0,128,0::",
            },
            PETS,
        ),
        ({f"masks/a/{name}.png": n == INSTANCES for n, name in enumerate(["cat_1", "cat_2", "dog"], 1)}, PETS),
    ],
)
def test_masks_as_other_tools_lay_them_out(tmp_path, files, objects):
    assert found(tmp_path, files | {"images/a.jpg": PHOTO}) == objects


def test_a_map_that_does_not_say_what_it_is(tmp_path):
    files = {"images/a.jpg": PHOTO, "masks/a.png": CLASSES % 255}
    with pytest.raises(HaistaError, match=r"classes or objects.*--from png-classes"):
        found(tmp_path, files)
    assert found(tmp_path, files, format="png-classes") == [("1", 100), ("1", 200), ("2", 300)]
    assert found(tmp_path, files, format="png-instances") == [("object", 300)] * 2
    assert found(tmp_path / "masks", {}, format="png-instances", images=tmp_path / "images") == [("object", 300)] * 2


def test_maps_have_a_palette_and_the_smaller_object_on_top(tmp_path):
    content = small_file(1) | {"annotations": [box_object(1, 1, 3, 5, 5, 9, 9), box_object(2, 1, 17, 0, 0, 40, 40)]}
    dataset = read_dataset(save(tmp_path / "data", content))
    assert "covers in the map: 1" in str(write_dataset(dataset, dataset.photos, tmp_path / "out", "png-instances"))
    assert (tmp_path / "out/classes.txt").read_text() == "background\ncat\ndog\n"
    for name in ("masks", "instances"):
        with Image.open(tmp_path / "out" / name / "1.png") as image:
            assert image.mode == "P" and np.bincount(np.ravel(image)).tolist() == [3200, 16, 1584]
            assert len(image.convert("RGB").getcolors()) == 3


def test_more_objects_than_a_palette_has_colours(tmp_path):
    squares = [box_object(n, 1, 3, n % 20 * 4, n // 20 * 4, n % 20 * 4 + 2, n // 20 * 4 + 2) for n in range(300)]
    dataset = read_dataset(save(tmp_path / "data", small_file(1) | {"annotations": squares}))
    write_dataset(dataset, dataset.photos, tmp_path / "out", "png-instances")
    (tmp_path / "out/haista-extras.jsonl").unlink()
    assert found(tmp_path / "out", {}) == [("cat", 4)] * 300
