import numpy as np
import pytest
from PIL import Image

from haista_d2.formats import read_dataset
from helpers import box_object, dump, mask_rle

NAMES = ("cam1/0001.jpg", "cam2/0001.jpg", "images/a.png", "images/a.jpg", "train/empty.png", "9.41\u202fAM é.bmp")
CLASSES = {7: 'a "b": #c, ü', 2: "no", 40: "tab\tbell\x07/next\x85line", 41: "unused"}


@pytest.fixture
def awkward(tmp_path):
    """A data set with all that formats tend to lose. Its objects do not overlap, and their ids are from 100 on."""
    rng, folder = np.random.default_rng(0), tmp_path / "source"
    frame = np.zeros((60, 80), bool)
    frame[30:55, 5:35], frame[38:46, 12:25], frame[50:56, 40:44] = True, False, True
    images, annotations = [], []
    for key, name in enumerate(NAMES, 10):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (60, 80, 3), np.uint8)).save(folder / name)
        images.append({"id": key, "file_name": name, "width": 80, "height": 60, "neg_category_ids": [41], "lens": key})
        if "empty" not in name:
            strokes = [{"points": [5, 5, 9, 5], "source": "human"}]
            annotations += [
                box_object(10 * key, key, 7, 5, 5, 15 + key, 25, note={"a": [key]}, strokes=strokes),
                box_object(10 * key + 1, key, 40, 5, 30, 44, 56) | {"segmentation": mask_rle(frame), "area": 670},
            ]
    crowd = np.pad(np.ones((10, 10), bool), ((5, 45), (60, 10)))
    annotations += [
        box_object(998, 10, 2, 60, 5, 70, 15) | {"segmentation": mask_rle(crowd), "iscrowd": 1},
        box_object(999, 11, 2, 50, 30, 70, 50) | {"segmentation": []},
    ]
    categories = [{"id": key, "name": name, "colour": key} for key, name in CLASSES.items()]
    content = {"images": images, "categories": categories, "annotations": annotations, "licenses": [{"id": 1}]}
    return read_dataset(dump(folder / "labels.json", content))
