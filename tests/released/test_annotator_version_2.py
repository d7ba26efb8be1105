"""An annotator's database of version 2 must open, whole, in every later release. Nothing under `2/` may be changed."""

import json
import shutil
from contextlib import closing
from pathlib import Path

from haista_d2.annotator.photos import Photos
from haista_d2.annotator.store import Store
from haista_d2.cli import main


def test_an_annotators_database(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("2") / "annotator", tmp_path / "annotator")
    (folder / "1.png").rename(folder / "renamed.png")
    with closing(Store(folder)) as store:
        listed = [(row["name"], row["file"], row["objects"]) for row in Photos(folder, store).listing()]
    assert listed == [("2.png", "changed", 1), ("3.png", "missing", 0), ("renamed.png", "present", 3)]

    assert main(["export", str(folder), "-o", str(tmp_path / "out")]) == 1
    content = json.loads((tmp_path / "out/annotations.json").read_bytes())
    assert content["licenses"] == [{"id": 1, "name": "CC0"}] and content["categories"][0]["supercategory"] == "animal"
    assert [(image["id"], image["neg_category_ids"]) for image in content["images"]] == [(70, [9])]
    masked, boxed, pending = content["annotations"]
    assert (masked["id"], masked["category_id"], masked["area"], masked["note"]) == (11, 5, 29 * 25, "kept")
    assert [stroke.get("kind") for stroke in masked["strokes"]] == ["box", "inside", None]
    assert (boxed["bbox"], boxed["segmentation"]) == ([44, 21, 27, 33], [])
    assert pending["mask_source"] == "model" and pending["area"] > 0
