"""Imports and exports."""

import base64
import io
import json
import shutil
import zipfile

import numpy as np
import pytest
import shapely
import yaml
from PIL import Image
from pycocotools.coco import COCO
from scipy.ndimage import gaussian_filter

from annotating import export, imported, mark
from haista_d2 import Predictor
from haista_d2.annotator.database import new_key
from haista_d2.annotator.photos import Photos
from haista_d2.annotator.schema import Change
from haista_d2.annotator.store import Store, class_names
from haista_d2.cli import main
from haista_d2.formats import masks, read_image
from haista_d2.formats.polygons import mask_polygons
from haista_d2.structures import Patch
from helpers import api_client, dump, fill, mask_rle, overlap, ring, rle_mask, shared, stored_objects


def ragged(seed):
    """Parts, holes, islands in holes, single pixels and pixels that touch at a corner."""
    rng = np.random.default_rng(seed)
    mask = gaussian_filter(rng.normal(size=(60, 80)), [0.7, 2, 5][seed % 3]) > 0
    return mask if seed % 4 else np.pad(mask[:5, :6] | np.eye(5, 6, dtype=bool), ((20, 35), (74, 0)))


@pytest.fixture
def annotated(photos):
    """Three ragged objects on each of the four images. The first three images are done."""
    name = 'a "b": #c, ü'
    objects = [
        {"id": f"o{n}", "value": {"image_id": n // 3 + 1, "class_id": "ab"[n % 2], "segmentation": mask_rle(ragged(n))}}
        for n in range(12)
    ]
    classes = [{"id": "a", "value": {"name": name}}, {"id": "b", "value": {"name": "no"}}]
    classes.append({"id": "c", "value": {"name": "typo", "merged_into": "b"}})
    objects[1]["value"]["class_id"] = "c"
    objects.append({"id": "s", "value": objects[0]["value"] | {"state": "suggested"}})
    photos.store.apply(Change(id="v", classes=classes, objects=objects))
    mark(photos, 1, 2, 3)
    return photos


@pytest.mark.parametrize("seed", range(24))
def test_patches_and_polygons_keep_any_mask(seed):
    mask = ragged(seed)
    patch = masks.decode_patch(mask_rle(mask), mask.shape)
    assert np.array_equal(patch.full(mask.shape), mask)
    for joined in (False, True):
        polygons = [polygon.ravel().tolist() for polygon in mask_polygons(patch, joined)]
        assert overlap(masks.decode(polygons, mask.shape), mask) >= 0.98
    assert mask_polygons(Patch.empty()) == [] and not masks.decode_patch(mask_rle(mask & False), mask.shape).pixels.size


def test_psob_keeps_every_pixel_and_takes_only_done_images(annotated, capsys):
    output = export(annotated)
    assert "images: 3, objects: 9. Left out: images in progress: 1" in capsys.readouterr().out
    coco = COCO(output / "annotations.json")
    assert all(np.array_equal(coco.annToMask(coco.anns[n + 1]), ragged(n)) for n in range(9))
    assert [coco.cats[entry["category_id"]]["name"] for entry in coco.anns.values()][:2] == ['a "b": #c, ü', "no"]
    assert len(coco.cats) == 2 and (output / "images/2.png").read_bytes() == (annotated.folder / "2.png").read_bytes()
    assert len(COCO(export(annotated, "--all") / "annotations.json").imgs) == 4


def test_coco_polygons_load_in_stock_detectron2(annotated):
    from detectron2.data.datasets import load_coco_json
    from detectron2.data.detection_utils import annotations_to_instances
    from detectron2.data.detection_utils import read_image as stock_read_image

    output = export(annotated, "--format", "coco", "--val", "0.34")
    train, val = (
        load_coco_json(output / f"annotations/instances_{name}.json", output / "images") for name in ("train", "val")
    )
    assert (len(train), len(val)) == (2, 1)
    for record in train + val:
        assert stock_read_image(record["file_name"]).shape == (60, 80, 3)
        assert len(annotations_to_instances(record["annotations"], (60, 80)).gt_masks) == 3
        found = annotations_to_instances(record["annotations"], (60, 80), "bitmask").gt_masks.tensor.numpy()
        assert all(overlap(mask, ragged(3 * record["image_id"] - 3 + n)) >= 0.98 for n, mask in enumerate(found))


def test_yolo_follows_the_layout_of_ultralytics(annotated):
    output = export(annotated, "--format", "yolo", "--val", "0.34")
    names = {0: 'a "b": #c, ü', 1: "no"}
    assert yaml.safe_load((output / "data.yaml").read_bytes()) == {
        "train": "images/train",
        "val": "images/val",
        "names": names,
    }
    photos = sorted(output.glob("images/*/*.png"), key=lambda path: path.name)
    assert sorted(path.parent.name for path in photos) == ["train", "train", "val"]
    lines = [line for path in photos for line in (output / "labels" / path.parent.name / f"{path.stem}.txt").open()]
    assert len(lines) == 9
    for n, line in enumerate(lines):
        label, *values = line.split()
        points = ring(values)
        assert int(label) == n % 2 and 0 <= points.min() < points.max() <= 1
        inside = shapely.contains_xy(shapely.Polygon(points * (80, 60)), *(np.indices((60, 80))[::-1] + 0.5))
        assert overlap(inside, ragged(n)) >= 0.98


def test_photos_that_others_would_misread_are_converted_and_stems_stay_apart(photos, folder):
    pixels, exif = read_image(folder / "1.png"), Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(pixels).save(folder / "1.jpg", exif=exif)
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(folder / "deep.png")
    before = {path: path.read_bytes() for path in folder.glob("*.??g")}
    mark(photos, *(row["id"] for row in photos.listing()))
    output = export(photos, "--format", "yolo")
    assert len(list(output.glob("labels/*/*.txt"))) == 6
    for source, name in (("1.jpg", "1_.png"), ("1.png", "1.png"), ("deep.png", "deep.png")):
        assert np.array_equal(np.array(Image.open(*output.glob(f"images/*/{name}"))), read_image(folder / source))
    assert before == {path: path.read_bytes() for path in before}


def test_an_export_replaces_nothing_and_is_not_taken_for_new_photos(annotated, capsys):
    arguments = ["export", str(annotated.folder), "-o", str(annotated.folder / "out")]
    assert main(arguments) == 0 and len(annotated.listing()) == 4
    assert main(arguments) == 1 and "is there already" in capsys.readouterr().err
    assert main(["export", str(annotated.folder.parent), "-o", "unused"]) == 1
    assert "has no haista.sqlite" in capsys.readouterr().err


def test_masks_that_are_still_pending_are_made_for_the_export(photos, folder):
    entry = json.loads((folder / "data.json").read_text())["annotations"][0]
    whole = np.ones((60, 80), bool)
    erased = {"segmentation": mask_rle(whole), "edits": [{"points": [3.5, 2.5], "radius": 0.5, "erase": True}]}
    values = [erased | {"pending": "edits"}, {"strokes": entry["strokes"], "pending": "strokes"}]
    objects = [{"id": new_key(), "value": value | {"image_id": 1}} for value in values]
    photos.store.apply(Change(id="v", objects=objects))
    coco = COCO(export(photos, "--all", "--format", "coco") / "annotations/instances_default.json")
    assert np.argwhere(
        rle_mask(COCO(export(photos, "--all") / "annotations.json").anns[1]["segmentation"]) != whole
    ).tolist() == [[2, 3]]
    assert overlap(coco.annToMask(coco.anns[2]) > 0, fill([ring(entry["segmentation"][0])], (60, 80))) > 0.9


def test_a_missing_image_does_not_take_its_namesake(photos, folder):
    content = json.loads((folder / "data.json").read_text())
    content["images"][1]["file_name"] = "gone/1.png"
    report = imported(photos, dump(folder / "data.json", content))
    assert len(stored_objects(photos.store)) == 2 and "gone/1.png: is not in the folder" in report.problems[0]


def test_the_api_exports_a_zip_file(annotated, client):
    response = client.post("/api/exports?format=coco")
    assert {"annotations/instances_default.json", "images/1.png"} <= set(
        zipfile.ZipFile(io.BytesIO(response.content)).namelist()
    )
    assert "images in progress: 1" in response.headers["X-Summary"] and not list(annotated.folder.glob(".*"))


def test_a_psob_file_survives_import_and_export_and_comes_in_once(photos, folder):
    content = json.loads((folder / "data.json").read_text())
    content["annotations"][0] |= {
        "note": {"a": [1]},
        "interaction_time": 7.2,
        "annotator": "a1",
        "mask_source": "model",
    }
    content["annotations"][0]["strokes"][0] |= {"source": "human", "duration": 0.4, "pressure": [1, 1, 1]}
    content["annotations"][7]["segmentation"] = []
    content["images"][2]["width"] = 81
    mark(photos, 2)
    report = imported(photos, dump(folder / "data.json", content))
    assert report.objects == 4 and len(report.problems) == 2
    assert all(cause in "".join(report.problems) for cause in ("marked done", "annotated as 81×60"))
    assert (imported(photos, folder / "data.json").objects, len(stored_objects(photos.store))) == (0, 2)

    first, second, _, box = json.loads((export(photos, "--all") / "annotations.json").read_text())["annotations"]
    kept = ("note", "interaction_time", "annotator", "mask_source", "strokes", "bbox", "area")
    assert [first[key] for key in kept] == [content["annotations"][0][key] for key in kept]
    assert second["mask_source"] == "imported" and "interaction_time" not in second
    assert (box["segmentation"], box["bbox"]) == ([], content["annotations"][7]["bbox"])


@pytest.mark.parametrize(
    ("images", "file"),
    [
        ("exports/roboflow", "exports/roboflow/_annotations.coco.json"),
        ("exports/labelstudio", "exports/labelstudio/result.json"),
        ("lvis/val2017", "lvis/lvis_v0.5_val.json"),
    ],
)
def test_real_exports_come_in_with_the_pixels_of_pycocotools(tmp_path, images, file):
    folder = shutil.copytree(shared(images), tmp_path / "photos")
    photos, coco = Photos(folder, Store(folder)), COCO(shared(file))
    imported(photos, shared(file))
    found = [
        rle_mask(item["segmentation"]).sum()
        for row in photos.listing()
        for item in stored_objects(photos.store, row["id"])
    ]
    present = {path.name[-16:] for path in folder.rglob("*.jpg")}
    entries = [
        entry
        for entry in coco.anns.values()
        if coco.imgs[entry["image_id"]]["file_name"][-16:].split("\\")[-1] in present or "lvis" not in file
    ]
    assert found and sorted(found) == sorted(coco.annToMask(entry).sum() for entry in entries if entry["segmentation"])


def test_real_labelme_files_come_in_with_their_groups(tmp_path):
    folder = shutil.copytree(shared("exports/labelme"), tmp_path / "photos")
    (folder / "empty.json").touch()
    photos = Photos(folder, Store(folder))
    report = imported(photos, folder)
    names = class_names(photos.store.classes())
    assert [names[item["class_id"]] for item in stored_objects(photos.store)] == ["person", "person", "bottle"]
    shapes = json.loads((folder / "2011_000003.json").read_text())["shapes"]
    group = fill([np.array(shape["points"]) for shape in shapes if shape["group_id"] == 0], (338, 500))
    assert np.array_equal(rle_mask(stored_objects(photos.store)[1]["segmentation"]), group)
    assert "empty.json" in report.problems[0] and all("__ignore__" in problem for problem in report.problems[1:])


def test_labelmes_other_shapes(client, photos):
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(buffer := io.BytesIO(), "PNG")
    shapes = [
        {"shape_type": "rectangle", "points": [[30, 20], [10, 5]]},
        {"shape_type": "circle", "points": [[40, 30], [46, 38]]},
        {"shape_type": "mask", "points": [[5, 7], [7, 9]], "mask": base64.b64encode(buffer.getvalue()).decode()},
        {"shape_type": "point", "points": [[1, 1]]},
        {"shape_type": "circle", "points": [[9, 9], [9, 9]]},
        {"shape_type": "polygon"},
    ]
    content = {"imagePath": "..\\pictures\\1.png", "imageHeight": 60, "imageWidth": 80}
    body = json.dumps(content | {"shapes": [shape | {"label": "x"} for shape in shapes]}).encode("utf-8-sig")
    assert len(client.post("/api/imports?name=1.json", content=body).json()["problems"]) == 3
    box, *masked = stored_objects(photos.store)
    disc, pixels = (rle_mask(item["segmentation"]) for item in masked)
    assert box["box"] == [10, 5, 20, 15] and disc.sum() == pytest.approx(314, abs=8)
    assert np.argwhere(pixels).tolist() == [[7, 5], [8, 6], [9, 7]]
    assert "not valid JSON" in client.post("/api/imports", content=b"{").json()["detail"]


def test_the_whole_loop_annotate_export_fine_tune_annotate(client, photos, folder, tmp_path):
    truth = json.loads((folder / "data.json").read_text())["annotations"][:-1]
    for entry in truth:
        outcome = client.post(f"/api/images/{entry['image_id']}/mask", json={"strokes": entry["strokes"]}).json()
        value = outcome | {"image_id": entry["image_id"], "strokes": entry["strokes"]}
        assert client.post(
            "/api/changes", json={"id": new_key(), "objects": [{"id": new_key(), "value": value}]}
        ).is_success
    mark(photos, 1, 2, 3)
    output, run = export(photos, "--val", "0.3"), tmp_path / "run"
    data = [f"data.train_json={output}/train.json", f"data.train_images={output}/images"]
    options = ["train.max_iter=3", "dataloader.train.total_batch_size=4", f"train.output_dir={run}"]
    assert main(["train", "--config-file", "zoom/finetune", *data, *options]) == 0

    tuned = api_client(photos, Predictor(run).model.segmenter)
    again = tuned.post("/api/images/4/mask", json={"strokes": truth[-1]["strokes"]}).json()
    assert again["score"] != outcome["score"]
    assert overlap(rle_mask(again["segmentation"]), fill([ring(truth[-1]["segmentation"][0])], (60, 80))) > 0.9
