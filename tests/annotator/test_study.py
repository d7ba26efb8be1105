"""The study's objects, participants and scores."""

import csv
import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from annotating import export
from haista_d2.annotator.photos import Photos
from haista_d2.annotator.schema import Trial
from haista_d2.annotator.store import NotFoundError, Store
from haista_d2.annotator.study import Study
from haista_d2.errors import HaistaError
from helpers import ROOT, box_object, dump, fill, mask_rle, rectangle, ring, small_file

DOG = (44, 21, 71, 54)  # object 2


@pytest.fixture
def start(photos, segmenter, folder):
    """Starts a study of these annotations, by default of the first dog."""
    content = small_file()

    def study(annotations=content["annotations"][1:2], count=12, min_area=256, **others):
        path = dump(folder / "reference.json", content | {"annotations": annotations} | others)
        return Study(photos, segmenter, path, count, min_area)

    return study


def draw(study, participant, steps=None, seconds=1):
    for step in study.plan(participant)["steps"][:steps]:
        which = {"participant": participant, "object": step["object"], "condition": step["condition"]}
        study.record(Trial(**which, strokes=[{"points": rectangle(*DOG)}], interaction_time=seconds))


def order(study, participant):
    return tuple(dict.fromkeys(step["condition"] for step in study.plan(participant)["steps"]))


def test_those_who_start_together_get_different_orders_and_a_drop_outs_is_given_again(start):
    study = start()
    orders = {name: order(study, name) for name in "abcdef"}
    assert len(set(orders.values())) == 6
    for name in "abcdef":
        draw(study, name, steps=1 if name == "d" else None)
    assert order(start(), "g") == orders["d"] and order(start(), "d") == orders["d"][1:]


def test_a_name_is_taken_in_any_spelling(start):
    study = start()
    assert study.enrol("Zoé") == {"participant": "Zoé", "status": "new"}
    assert study.enrol("zoe\u0301") == {"participant": "Zoé", "status": "started"}
    draw(study, "Zoé")
    assert study.enrol("ZOÉ")["status"] == "finished"


def test_a_reference_that_is_saved_again_is_the_same_study(start, folder):
    annotations = small_file()["annotations"]
    first = start(annotations, count=3)
    draw(first, "a", steps=2)
    saved = [
        entry | {"id": 50 - entry["id"], "segmentation": mask_rle(fill([ring(entry["segmentation"][0])], (60, 80)))}
        for entry in reversed(annotations)
    ]
    again = start([*saved, box_object(77, 1, 3, 0, 35, 40, 60)], count=3, info={"saved": "today"})
    assert again.plan("a") == first.plan("a") and len(again.plan("a")["steps"]) == 7
    assert str(again) == "A study of 3 objects. Participants so far: 1."

    other = start([box_object(key, 1, 3, key, 35, 40, 60) for key in range(1, 9)], count=3)
    assert len(other.plan("a")["steps"]) == 9
    late = {"participant": "a", "object": "2", "condition": "fine", "strokes": [{"points": [1, 1]}]}
    with pytest.raises(NotFoundError, match="another study"):
        other.record(Trial(**late, reference=first.reference, interaction_time=1))

    missing = folder / next(iter(first.objects.values()))["image"]
    missing.unlink()
    with pytest.raises(HaistaError, match=f"{missing.name}: is not in the folder"):
        start(annotations, count=3)


def test_a_study_of_version_1_goes_on(tmp_path, segmenter):
    folder = shutil.copytree(ROOT / "tests/released/1/annotator", tmp_path / "old")
    with closing(Store(folder)) as store:
        study = Study(Photos(folder, store), segmenter, dump(folder / "saved.json", small_file(2)), 1, 1000)
        assert [(step["object"], step["condition"]) for step in study.plan("p")["steps"]] == [
            ("4", "rough"),
            ("4", "strokes"),
        ]
        assert study.enrol("p")["status"] == "started"


def test_tiny_objects_are_left_out_and_practice_is_on_another(start):
    tiny = [box_object(9, 1, 3, 0, 0, 15, 15), box_object(10, 1, 3, 0, 0, 4, 4, area=900)]
    study = start(tiny + small_file(1)["annotations"], count=1)
    plan = study.plan("a")
    assert {plan["practice"]["name"], plan["steps"][0]["name"]} == {"cat", "dog"}
    assert sorted(start(tiny + small_file(1)["annotations"]).objects) == ["1", "2"]
    with pytest.raises(HaistaError, match="256 pixels or more"):
        start(tiny)


@pytest.mark.parametrize(
    ("condition", "lines", "iou"),
    [
        ("rough", [rectangle(*DOG), rectangle(*DOG)], 1),
        ("rough", [rectangle(*DOG), rectangle(46, 23, 69, 52)], 1),
        ("rough", [rectangle(*DOG) + rectangle(45, 22, 70, 53)], 1),  # twice around
        ("rough", [rectangle(*DOG), [5, 5], [9, 9, 9, 9, 9, 9]], 1),
        ("fine", [rectangle(44, 21, 71, 40), rectangle(44, 30, 71, 54)], 1),
        ("fine", [rectangle(50, 30, 59, 41), rectangle(*DOG)], 8 / 9),
        ("fine", [rectangle(*DOG), [5, 5, 5, 5, 5, 5]], 1),
    ],
)
def test_only_a_fine_ring_within_another_is_a_hole(start, photos, condition, lines, iou):
    strokes = [{"points": points} for points in lines]
    start().record(Trial(participant="a", object="2", condition=condition, strokes=strokes, interaction_time=1))
    assert photos.store.trials()[0]["iou"] == pytest.approx(iou, abs=0.02)


def test_drop_outs_are_exported_and_count_in_no_mean(start, photos):
    study = start()
    draw(study, "Zoé", seconds=4)
    draw(study, "=gone", steps=2, seconds=100)
    assert [(row["trials"], row["seconds"]) for row in study.results()] == [(1, 4)] * 3

    output = export(photos)
    assert (output / "study.csv").read_bytes().startswith(b"\xef\xbb\xbfparticipant,")
    rows = csv.DictReader((output / "study.csv").read_text("utf-8-sig").splitlines())
    assert [(row["participant"], row["finished"]) for row in rows] == [("Zoé", "1")] * 3 + [("'=gone", "0")] * 2
    trials = json.loads((output / "study.json").read_bytes())["trials"]
    assert np.sum([trial["interaction_time"] for trial in trials]) == 212
