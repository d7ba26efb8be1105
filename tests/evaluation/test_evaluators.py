import json

import numpy as np
import pytest
import torch
from detectron2.evaluation import COCOEvaluator, LVISEvaluator
from detectron2.structures import Boxes, Instances

from haista_d2.evaluation.controls import pick_by_strokes
from helpers import as_lvis_v1, ring, save, shared, small_file
from scoring import noisy, perfect, random_file, reference, score


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sketched", [False, True])
@pytest.mark.parametrize("is_lvis", [False, True])
def test_figures_equal_the_reference_tools(tmp_path, monkeypatch, is_lvis, sketched, seed):
    content = random_file(np.random.default_rng(seed), is_lvis, sketched)
    evaluator, results = score(save(tmp_path, content), lambda record: noisy(record, 4), tmp_path / "out")
    assert isinstance(evaluator, LVISEvaluator if is_lvis else COCOEvaluator)
    assert not hasattr(np, "float")
    for task in ("bbox", "segm"):
        summary = {name: value for name, value in results[task].items() if name.isalnum()}
        assert summary == pytest.approx(reference(content, tmp_path / "out", task, monkeypatch), abs=1e-9)
        assert 5 < summary["AP"] < 95


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("strokes/coco_val.json", "coco/val"),
        ("strokes/lvis_val.json", "lvis/val2017"),
        ("lvis/lvis_v0.5_val.json", "lvis/val2017"),
    ],
)
def test_figures_equal_the_reference_tools_on_real_files(tmp_path, monkeypatch, name, images):
    _, results = score(shared(name), lambda record: noisy(record, 80), tmp_path, shared(images))
    expected = reference(json.loads(shared(name).read_text()), tmp_path, "segm", monkeypatch)
    assert {key: results["segm"][key] for key in expected} == pytest.approx(expected, abs=1e-9)


def test_ids_from_zero_and_missing_fields_score_100(tmp_path):
    content = small_file()
    del content["info"]
    for entry in content["annotations"]:
        entry["id"] -= 1
        del entry["area"], entry["iscrowd"]
    content["images"][0]["id"] = content["annotations"][0]["image_id"] = content["annotations"][1]["image_id"] = "a"
    _, results = score(save(tmp_path, content), perfect)
    assert results["segm"]["AP"] == results["bbox"]["AP"] == pytest.approx(100)


@pytest.mark.parametrize(("is_lvis", "expected"), [(False, 50), (True, 100)])
def test_partly_labelled_images_follow_the_files_rules(tmp_path, is_lvis, expected):
    content = small_file(2)
    del content["annotations"][:2]

    def everything(record):
        return perfect(record) or [(np.ones((60, 80), bool), label, 1.0) for label in (0, 1)]

    _, results = score(save(tmp_path, as_lvis_v1(content) if is_lvis else content), everything)
    assert results["segm"]["AP"] == pytest.approx(expected)


@pytest.mark.parametrize("found", [slice(0, 1), slice(0, 2)])
def test_unsketched_objects_may_be_found_or_missed(tmp_path, found):
    content = small_file()
    for entry in content["annotations"][::2]:
        entry["strokes"] = [{"points": [9, 6]}]
    _, results = score(save(tmp_path, content), lambda record: perfect(record)[found], class_agnostic=True)
    assert results["segm"]["AP"] == pytest.approx(100)


def test_a_model_with_other_ids_scores_100_and_an_unknown_class_0(coco):
    classes = [{"id": 1, "name": "eel"}, {"id": 2, "name": "dog"}, {"id": 3, "name": "cat"}]
    assert score(coco, perfect, classes=classes)[1]["segm"]["AP"] == pytest.approx(100)
    results = score(coco, lambda record: perfect(record)[1:], classes=classes[:2])[1]["segm"]
    assert (results["AP-dog"], results["AP-cat"]) == pytest.approx((100, 0))


def test_empty_categories_stay_out_of_the_means(tmp_path, monkeypatch):
    content, lines = small_file(), []
    content["categories"].append({"id": 50, "name": "unicorn"})
    monkeypatch.setattr("haista_d2.evaluation.evaluators.logger.info", lines.append)
    results = score(save(tmp_path, content), perfect)[1]["segm"]
    assert results == pytest.approx(
        dict.fromkeys(["AP", "AP50", "AP75", "APs", "AP_curvature_low", "AP-cat", "AP-dog"], 100)
    )
    assert "| unicorn    | no objects |" in "\n".join(lines)


def test_no_detections_score_0(coco):
    assert score(coco, lambda record: [])[1]["segm"]["AP"] == 0


def test_each_sketch_picks_the_box_that_fits_it_best():
    boxes = Boxes(torch.tensor([[0, 0, 50, 50], [8, 8, 32, 30], [60, 60, 70, 70], [90, 90, 99, 99]]))
    found = Instances((100, 100), pred_boxes=boxes, scores=torch.tensor([0.9, 0.2, 0.5, 0.8]))
    sketches = [[ring([10, 10, 15, 10]), ring([30, 30])], [ring([65, 65])], [ring([0, 99, 5, 99])]]
    assert pick_by_strokes(found, sketches).scores.tolist() == pytest.approx([0.2, 0.5])
    assert len(pick_by_strokes(found, [])) == 0


def test_a_class_agnostic_model_has_no_rare_or_frequent_class(tmp_path):
    path = save(tmp_path, as_lvis_v1(small_file()))
    assert {"APr", "APf"} <= score(path, perfect)[1]["segm"].keys()
    results = score(path, perfect, class_agnostic=True)[1]["segm"]
    assert results["AP"] == pytest.approx(100) and not {"APr", "APc", "APf"} & results.keys()


@pytest.mark.parametrize("is_lvis", [False, True])
def test_each_categorys_ap_and_the_cap_on_detections_equal_the_reference_tools(tmp_path, monkeypatch, is_lvis):
    content = random_file(np.random.default_rng(5), is_lvis, False)
    for image in content["images"][:-3]:
        content["images"].remove(image)
    content["annotations"] = [entry for entry in content["annotations"] if entry["image_id"] > 9]

    def crowded(record):
        """The true detections come last: in the first image past LVIS's limit, and in the others past COCO's."""
        speck = np.zeros((220, 240), bool)
        speck[0, :2] = True
        return [(speck, 0, 1.0)] * (298 if record["image_id"] == 10 else 99) + perfect(record)

    results = score(save(tmp_path, content), crowded, tmp_path / "out")[1]["segm"]
    assert results["AP"] == pytest.approx(reference(content, tmp_path / "out", "segm", monkeypatch)["AP"], abs=1e-9)
    for category in content["categories"]:
        own = [entry for entry in content["annotations"] if entry["category_id"] == category["id"]]
        expected = reference(content | {"annotations": own}, tmp_path / "out", "segm", monkeypatch) if own else {}
        assert results.get(f"AP-{category['name']}") == pytest.approx(expected.get("AP"), abs=1e-9)
