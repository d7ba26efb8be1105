"""Joins the public sets that the zoom model learns from into `train.json`, and held-out photos into `dev_*.json`.

Image paths in these files are absolute, so their image folder is /.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from tqdm import tqdm

from haista_d2.formats import masks, read_psob, require_photos, write_psob
from haista_d2.formats.images import read_levels
from haista_d2.strokes.regions import parts, without_specks

HELD_OUT = 100  # One photo in this many.
OWN_OBJECT = 0.15  # of a DUTS mask's area: a separate part of this size is another object
SMALLEST_GARMENT = 400  # pixels
NO_GARMENTS = ("null", "skin", "hair")

type Photo = tuple[Path, tuple[int, int], list[masks.Segmentation]]


def duts(folder: Path) -> Iterator[Photo]:
    """One mask holds all of a photo's main objects."""
    for path in tqdm(sorted((folder / "DUTS-TR-Image").glob("*.jpg")), "DUTS"):
        mask = read_levels(folder / "DUTS-TR-Mask" / f"{path.stem}.png") > 127
        labels, areas = parts(mask)
        large = [label for label in range(1, len(areas)) if areas[label] > OWN_OBJECT * areas[1:].sum()]
        objects = [labels == label for label in large] if len(large) > 1 else [mask] * len(large)
        yield path, mask.shape, list(map(masks.encode, objects))


def garments(folder: Path) -> Iterator[Photo]:
    """A class map, in which a pair of shoes has one label. Garments in several large parts are therefore left out."""
    names = [str(name[0]) for name in loadmat(folder / "label_list.mat")["label_list"][0]]
    for path in tqdm(sorted((folder / "annotations/pixel-level").glob("*.mat")), "CCP"):
        classes, objects = loadmat(path)["groundtruth"], []
        for label in np.flatnonzero(np.bincount(classes.ravel()) > SMALLEST_GARMENT):
            if names[label] not in NO_GARMENTS:
                mask = without_specks(classes == label, SMALLEST_GARMENT / 10)
                if parts(mask)[1][1:].max(initial=0) > 0.8 * mask.sum():
                    objects.append(masks.encode(mask))
        yield folder / "photos" / f"{path.stem}.jpg", classes.shape, objects


def sharpened(path: Path, folder: Path) -> Iterator[Photo]:
    """COCO's objects count twice, and the other things that SAM found once."""
    file = read_psob(path)
    paths = require_photos(file, folder)
    for key, entries in file.by_image().items():
        objects = [entry for entry in entries if not entry["iscrowd"] and masks.usable(entry.get("segmentation"))]
        objects += [entry for entry in objects if file.categories[entry["category_id"]]["name"] != "found by SAM"]
        yield paths[key], file.size(key), [entry["segmentation"] for entry in objects]


def write(path: Path, photos: list[Photo]) -> None:
    images, annotations = [], []
    for key, (name, size, objects) in enumerate(photos, 1):
        images.append({"id": key, "file_name": str(name.absolute()), "height": size[0], "width": size[1]})
        for shape in objects:
            annotations.append({"id": len(annotations) + 1, "image_id": key, "category_id": 1, "segmentation": shape})
    write_psob(path, {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "object"}]})
    print(f"{path}: {len(annotations)} objects in {len(images)} photos")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="what `haista sharpen` wrote")
    parser.add_argument("coco_images", type=Path)
    parser.add_argument("duts", type=Path, help="the folder DUTS-TR")
    parser.add_argument("garments", type=Path, help="the folder of Clothing Co-Parsing")
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    training = list(sharpened(args.coco, args.coco_images))
    for name, source in (("duts", duts(args.duts)), ("garments", garments(args.garments))):
        photos = list(source)
        write(args.output / f"dev_{name}.json", photos[::HELD_OUT])
        training += [photo for index, photo in enumerate(photos) if index % HELD_OUT]
    write(args.output / "train.json", training)


if __name__ == "__main__":
    main()
