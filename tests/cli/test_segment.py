"""`haista segment` and `haista predict`."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from haista_d2 import HaistaError, Predictor
from haista_d2.cli import main
from haista_d2.formats import read_image
from haista_d2.inference import batch
from haista_d2.inference.tensors import read_checkpoint
from helpers import ROOT, dump, fill, overlap, ring, sketched_file


@pytest.fixture
def path(tmp_path):
    return sketched_file(tmp_path / "data")


def segment(path, *options, output=None):
    output = output or path.parent.parent / "out.json"
    status = main(
        ["segment", str(path), "--images", str(path.parent), "-o", str(output), "--overwrite", *map(str, options)]
    )
    return status, {entry["id"]: entry for entry in json.loads(output.read_text())["annotations"]}


def test_masks_come_from_the_strokes_alone_and_the_rest_passes_through(path, tmp_path, monkeypatch):
    content = json.loads(path.read_text())
    content["annotations"][0]["note"] = "kept"
    status, full = segment(dump(path, content), "--visualize", tmp_path / "pictures")
    assert status == 0 and full[8] == content["annotations"][7] and full[1]["note"] == "kept"
    assert len(list((tmp_path / "pictures").glob("*.jpg"))) == 4
    coco = COCO(tmp_path / "out.json")
    for entry in content["annotations"][:-1]:
        made = full[entry["id"]]
        assert overlap(coco.annToMask(made) > 0, fill([ring(entry["segmentation"][0])], (60, 80))) > 0.9
        assert made["bbox"] == coco_mask.toBbox(made["segmentation"]).tolist() and 0.8 < made["score"] <= 1
        assert made["area"] == coco.annToMask(made).sum() and made["strokes"] == entry["strokes"]

    keys, reads = ("id", "image_id", "category_id", "strokes"), []
    monkeypatch.setattr(batch, "read_image", lambda *arguments: reads.append(arguments) or read_image(*arguments))
    content["annotations"] = [{key: entry[key] for key in keys} for entry in content["annotations"][:-1]]
    _, bare = segment(dump(path, content))
    assert all(bare[key]["segmentation"] == full[key]["segmentation"] for key in bare)
    assert len(reads) == 4


def test_bare_boxes_get_masks_and_stay_as_they_were_drawn(path):
    content = json.loads(path.read_text())
    truths = {entry["id"]: fill([ring(entry.pop("segmentation")[0])], (60, 80)) for entry in content["annotations"]}
    for entry in content["annotations"]:
        entry.pop("strokes", None)
    content["annotations"][0]["iscrowd"] = 1
    status, made = segment(dump(path, content))
    assert status == 0 and "segmentation" not in made[1]
    for entry in content["annotations"][1:]:
        assert overlap(coco_mask.decode(made[entry["id"]]["segmentation"]) > 0, truths[entry["id"]]) > 0.85
        assert made[entry["id"]]["bbox"] == entry["bbox"]


@pytest.mark.parametrize(
    ("gestures", "kinds"),
    [("box", {"box"}), ("click", {"inside"}), ("scribbles", {"inside", "outside"}), ("edge click", {"edge", "inside"})],
)
def test_simulated_gestures_are_version_2_and_give_masks(coco, gestures, kinds):
    path = coco.with_name("gestures.json")
    assert main(["simulate", str(coco), "-o", str(path), "--gestures", *gestures.split()]) == 0
    content = json.loads(path.read_text())
    assert content["info"]["psob_version"] == 2
    status, made = segment(path)
    for entry in content["annotations"]:
        assert {stroke.get("kind", "edge") for stroke in entry["strokes"]} == kinds
        assert status == 0 and made[entry["id"]]["mask_source"] == "model" and made[entry["id"]]["area"]


def test_bad_items_are_reported_and_the_rest_is_written(path, capsys):
    content = json.loads(path.read_text())
    content["annotations"][0]["strokes"][0]["points"][0] = float("nan")
    content["annotations"][6]["strokes"] = [{"points": [150, 150]}]
    (path.parent / "2.png").write_bytes(b"not a picture")
    content["images"][2]["file_name"] = "gone/1.png"
    status, written = segment(dump(path, content))
    errors = capsys.readouterr().err
    assert status == 1 and [key for key, entry in written.items() if "score" in entry] == [2]
    for cause in (
        "annotation 1: stroke 1 is not",
        "annotation 7: stroke 1 lies outside",
        "2.png: cannot",
        "gone/1.png is not",
    ):
        assert cause in errors
    assert written[3] == content["annotations"][2]

    before = path.read_bytes()
    assert main(["segment", str(path), "--images", str(path.parent), "-o", str(path), "--overwrite"]) == 1
    assert path.read_bytes() == before


def test_the_bundled_model_needs_neither_detectron2_nor_pytorch(path, tmp_path):
    blocked = ("detectron2", "omegaconf", "huggingface_hub", "torch", "safetensors", "onnx", "transformers")
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked})); from haista_d2.cli import main; exit(main())"
    arguments = ["segment", path, "--images", path.parent, "-o", tmp_path / "out.json", "--visualize", tmp_path]
    assert "masks: 7" in subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True).stdout


def test_a_full_haista_model_adds_class_and_box(path, finished_run):
    status, written = segment(path, "--model", finished_run[1])
    found = [entry for entry in written.values() if "predicted_category" in entry]
    assert status == 0 and found
    assert all(entry["predicted_category"] in ("cat", "dog") and len(entry["predicted_bbox"]) == 4 for entry in found)
    assert [entry["category_id"] for entry in written.values()] == [3, 17] * 4


def test_an_rgb_only_model_finds_what_detectron2_finds(path, rgb_run):
    from detectron2.modeling.postprocessing import detector_postprocess

    from haista_d2.modeling.description import build_described

    stored = read_checkpoint(rgb_run)
    tensors, description = stored.tensors, stored.description
    model = build_described(description).eval()
    model.load_state_dict(tensors)
    image = read_image(path.parent / "1.png")
    resized = torch.from_numpy(np.array(Image.fromarray(image).resize((85, 64), Image.BILINEAR))).permute(2, 0, 1)
    with torch.no_grad():
        expected = detector_postprocess(model.inference([{"image": resized}], do_postprocess=False)[0], 60, 80)
    results = Predictor(rgb_run, mixed_precision=False).detect(image, threshold=0)
    assert len(results) == len(expected) > 0
    assert np.array([result.box for result in results]) == pytest.approx(expected.pred_boxes.tensor.numpy(), abs=0.01)
    assert (np.array([result.mask for result in results]) != expected.pred_masks.numpy()).mean() < 1e-3


def test_predict_writes_a_coco_file_for_a_folder(path, rgb_run, tmp_path, capsys):
    (path.parent / "sub").mkdir()
    (path.parent / "4.png").rename(path.parent / "sub/4.PNG")
    (path.parent / "._1.png").write_bytes(b"resource fork")
    (path.parent / "3.png").write_bytes(b"broken")
    output = tmp_path / "found.json"
    options = ["-o", str(output), "--threshold", "0", "--visualize", str(tmp_path / "pictures")]
    assert main(["predict", str(rgb_run), str(path.parent), *options]) == 1
    assert capsys.readouterr().err.count("error:") == 1
    coco = COCO(output)
    assert [image["file_name"] for image in coco.imgs.values()] == ["1.png", "2.png", "sub/4.PNG"]
    assert coco.anns and all(coco.annToMask(entry).sum() == entry["area"] for entry in coco.anns.values())
    assert {entry["category_id"] for entry in coco.anns.values()} <= {3, 17}
    assert len(list((tmp_path / "pictures").iterdir())) == 3


def test_models_that_cannot_do_the_job_say_so(path, finished_run, tmp_path, capsys):
    assert main(["predict", str(finished_run[1]), str(path.parent), "-o", str(tmp_path / "out.json")]) == 1
    assert "needs strokes" in capsys.readouterr().err
    torch.save({"conv1.weight": torch.zeros(1)}, tmp_path / "other.pth")
    for name, cause in (("nowhere", "does not exist"), ("data", "no checkpoint"), ("other.pth", "does not describe")):
        with pytest.raises(HaistaError, match=cause):
            Predictor(tmp_path / name)


def test_without_pytorch_a_checkpoint_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(HaistaError, match=r"pip install '\.\[torch\]'"):
        Predictor(ROOT / "tests/released/1/run")
