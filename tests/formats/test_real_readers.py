"""Exports, as the tools that really read them see them.

Ultralytics, Datumaro and Label Studio's converter are installed with pip, once, in an environment of their own within
pytest's cache. To use another, set HAISTA_READERS to its Python.
"""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

from haista_d2.formats import masks, read_dataset, read_image, write_dataset
from helpers import overlap

pytestmark = pytest.mark.slow
TOOLS = ("ultralytics==8.4.190", "datumaro==1.13.12", "label-studio-sdk==2.1.2")  # the newest that install together


@pytest.fixture(scope="session")
def python(request):
    if given := os.environ.get("HAISTA_READERS"):
        return given
    folder = request.config.cache.mkdir(f"readers-{sys.version_info.minor}")
    python = folder / ("Scripts/python" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        # It borrows PyTorch and OpenCV from this one.
        venv.create(folder, system_site_packages=True, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *TOOLS], check=True)
    return python


@pytest.fixture
def found(python, awkward, tmp_path):
    def read(tool, format, val=None, *more):
        write_dataset(awkward, awkward.photos, tmp_path / "out", format, val)
        offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(tmp_path)}
        command = [python, "-P", Path(__file__).with_name("readers.py"), tool, tmp_path / "out", *more]
        done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return read


def truth(dataset, photo):
    """The objects of the photo that has those pixels."""
    (key,) = [key for key, own in dataset.photos.items() if np.array_equal(read_image(own), read_image(photo))]
    return dataset.by_image()[key]


def names(dataset, entries):
    return sorted(dataset.categories[entry["category_id"]]["name"] for entry in entries)


@pytest.mark.parametrize(("format", "task"), [("yolo", "segment"), ("yolo-boxes", "detect")])
def test_ultralytics(awkward, found, format, task):
    photos = found("ultralytics", format, None, task)
    assert len({photo["photo"] for photo in photos}) == len(photos) == 6
    assert {photo["split"] for photo in photos} == {"train", "val"}
    for photo in photos:
        entries = [entry for entry in truth(awkward, photo["photo"]) if not entry["iscrowd"]]
        entries = [entry for entry in entries if entry["segmentation"] or task == "detect"]
        assert sorted(photo["classes"]) == names(awkward, entries)
        for polygon, entry in zip(photo["polygons"], entries if task == "segment" else [], strict=True):
            assert overlap(masks.decode([polygon], (60, 80)), masks.decode(entry["segmentation"], (60, 80))) >= 0.98


@pytest.mark.parametrize(("format", "val"), [("coco", None), ("coco", 0.4), ("coco-rle", 0.4), ("coco-boxes", None)])
def test_datumaro(awkward, found, format, val):
    photos = found("datumaro", format, val)
    assert len(photos) == 6 and len({photo["split"] for photo in photos}) == (2 if val else 1)
    for photo in photos:
        assert photo["shape"] == [60, 80, 3] and sorted(photo["classes"]) == names(
            awkward, truth(awkward, photo["photo"])
        )


def test_label_studios_converter(awkward, found):
    # Its labelling configuration is XML, which has no way to write a control character.
    awkward.categories[40]["name"] = "frame"
    tasks = found("label_studio", "coco")
    results = [result["value"] for task in tasks for result in task["annotations"][0]["result"]]
    assert len(tasks) == 6
    assert sorted(name for one in results for name in one.get("rectanglelabels", [])) == names(
        awkward, awkward.annotations
    )
    # A box, and a frame in two parts, on five photos; and the crowd.
    assert sum("polygonlabels" in one for one in results) == 5 * 3 + 1


@pytest.mark.parametrize(("format", "least"), [("psob", 1), ("coco-rle", 1), ("coco", 0.98), ("lvis", 0.98)])
def test_pycocotools(awkward, tmp_path, format, least):
    write_dataset(awkward, awkward.photos, tmp_path / "out", format)
    coco = COCO(next((tmp_path / "out").rglob("*.json")))
    assert coco.cats.keys() == awkward.categories.keys() and coco.imgs.keys() == awkward.images.keys()
    for entry in awkward.annotations:
        if entry["segmentation"] and not (format == "lvis" and entry["iscrowd"]):
            assert (
                overlap(coco.annToMask(coco.anns[entry["id"]]) > 0, masks.decode(entry["segmentation"], (60, 80)))
                >= least
            )


def test_lvis_scores_perfect_answers_on_a_converted_coco_file(coco, tmp_path, monkeypatch):
    from lvis import LVIS, LVISEval

    monkeypatch.setattr(np, "float", float, raising=False)
    dataset = read_dataset(coco)
    write_dataset(dataset, dataset.photos, tmp_path / "out", "lvis")
    answers = [
        entry | {"segmentation": masks.as_rle(entry["segmentation"], (60, 80)), "score": 1}
        for entry in dataset.annotations
    ]
    evaluation = LVISEval(LVIS(str(tmp_path / "out/annotations.json")), answers, "segm")
    evaluation.run()
    assert evaluation.get_results()["AP"] == evaluation.get_results()["APr"] == pytest.approx(1)
