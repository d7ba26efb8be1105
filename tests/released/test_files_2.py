"""PSOB version 2, and an export with the first version of its side file. Neither sample may ever be changed."""

import json
from pathlib import Path

from haista_d2.formats import get_strokes, read_dataset, read_psob

STORED = Path(__file__).with_name("2")


def test_a_psob_file_with_every_kind_of_stroke():
    file = read_psob(STORED / "psob.json")
    assert file.content == json.loads((STORED / "psob.json").read_bytes()) and file.content["info"]["psob_version"] == 2
    kinds = {"edge": [10, 5, 18, 5], "inside": [20, 15], "outside": [2, 2, 2, 28], "box": [10, 5, 30, 25]}
    for kind, points in kinds.items():
        assert [stroke.ravel().tolist() for stroke in get_strokes(file.annotations[0], kind)] == [points]


def test_a_yolo_export_gives_back_what_went_in():
    export, file = read_dataset(STORED / "yolo"), read_psob(STORED / "psob.json")
    assert (export.annotations, export.categories, export.warnings) == (file.annotations, file.categories, {})
