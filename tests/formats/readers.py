"""Prints, as JSON, what another tool finds in an export, in that tool's Python: `python readers.py TOOL FOLDER`."""

import json
import sys
from pathlib import Path


def ultralytics(folder, task="segment"):
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.data.utils import check_det_dataset
    from ultralytics.utils import USER_CONFIG_DIR

    # It would fetch these to draw labels with.
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):
        (USER_CONFIG_DIR / font).touch()
    data = check_det_dataset(str(folder / "data.yaml"), autodownload=False)
    return [
        {
            "split": split,
            "classes": [data["names"][int(number)] for number in label["cls"].ravel()],
            "polygons": [(polygon * label["shape"][::-1]).ravel().tolist() for polygon in label["segments"]],
            "photo": label["im_file"],
        }
        for split in ("train", "val")
        for label in YOLODataset(data[split], data=data, task=task, augment=False).labels
    ]


def datumaro(folder):
    from datumaro import Dataset
    from datumaro.components.annotation import AnnotationType

    dataset = Dataset.import_from(str(folder), "coco")
    names = dataset.categories()[AnnotationType.label]
    return [
        {
            "split": item.subset,
            "shape": item.media.data.shape,
            "classes": list({one.id: names[one.label].name for one in item.annotations}.values()),
            "photo": item.media.path,
        }
        for item in dataset
    ]


def label_studio(folder):
    from label_studio_sdk.converter.imports.coco import convert_coco_to_ls

    convert_coco_to_ls(str(folder / "annotations/instances_default.json"), str(folder / "tasks.json"))
    return json.loads((folder / "tasks.json").read_text())


def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise OSError("these tests use no network")


if __name__ == "__main__":
    sys.addaudithook(refuse_the_network)
    tool, folder, *more = sys.argv[1:]
    print(f"\n{json.dumps(globals()[tool](Path(folder), *more))}")
