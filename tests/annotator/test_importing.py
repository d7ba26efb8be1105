"""Round trips through the annotator, and imports of what is there already."""

import hashlib
import json
import shutil
import threading

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from annotating import export, exported, imported, mark, rewrite
from haista_d2.annotator import importing
from haista_d2.annotator.photos import Photos
from haista_d2.annotator.schema import Change
from haista_d2.annotator.store import Store
from haista_d2.formats import WRITTEN, read_image
from helpers import (
    api_client,
    box_object,
    dump,
    fill,
    mask_rle,
    rectangle,
    ring,
    rle_mask,
    shared,
    stored_objects,
)


@pytest.fixture
def content(folder):
    return json.loads((folder / "data.json").read_text())


@pytest.fixture
def project(tmp_path):
    """Makes a project of a copy of a folder, or of nothing."""
    stores = []

    def make(source=None):
        folder = tmp_path / f"project{len(stores)}"
        folder.mkdir()
        if source:
            shutil.copytree(source, folder, ignore=shutil.ignore_patterns("haista.sqlite"), dirs_exist_ok=True)
        stores.append(Store(folder))
        return Photos(folder, stores[-1])

    yield make
    for store in stores:
        store.close()


def box_mask(*box):
    return mask_rle(fill([ring(rectangle(*box))], (60, 80)))


def drop(client, folder, prefix="", pattern="[!.]*"):
    """Sends a folder's files as the page does."""
    for path in filter(lambda path: path.is_file(), folder.rglob(pattern)):
        name = prefix + path.relative_to(folder).as_posix()
        client.post("/api/drops/d/files", params={"name": name}, content=path.read_bytes()).raise_for_status()
    return client.post("/api/drops/d").raise_for_status().json()


def essence(content):
    names = {category["id"]: category["name"] for category in content["categories"]}
    return sorted(
        (one["id"], one["image_id"], names[one["category_id"]], one["bbox"]) for one in content["annotations"]
    )


def test_ids_names_other_keys_boxes_and_empty_photos_survive(photos, folder, content):
    content |= {"licenses": [{"id": 1, "name": "CC0"}], "info": {"year": 2020, "psob_version": 1}}
    content["categories"] += [{"id": 90, "name": "unused", "supercategory": "none"}, {"id": "x", "name": 7}]
    for image in content["images"]:
        image |= {"id": image["id"] + 100, "neg_category_ids": [90], "camera": {"iso": 100}}
    content["annotations"] = [
        one | {"id": 9 * one["id"], "image_id": one["image_id"] + 100} for one in content["annotations"][:6]
    ]
    content["annotations"][0] |= {"segmentation": [], "strokes": [], "bbox": [1.5, 2.25, 10, 20], "hard": True}
    assert not imported(photos, dump(folder / "data.json", content)).problems

    result = exported(photos, "--all")
    assert all(result[key] == content[key] for key in ("images", "categories", "licenses", "info"))
    assert essence(result) == essence(content)
    assert (result["annotations"][0]["segmentation"], result["annotations"][0]["hard"]) == ([], True)

    unused = next(row["id"] for row in photos.store.classes() if row["value"]["name"] == "unused")
    rewrite(photos, photos.store.objects(2)[0], class_id=unused)
    assert [image["neg_category_ids"] for image in exported(photos, "--all")["images"]] == [[90], [], [90], [90]]


@pytest.mark.parametrize("format", WRITTEN)
def test_our_export_adds_nothing_here_and_everything_elsewhere(photos, folder, segmenter, project, format):
    imported(photos, folder / "data.json")
    rewrite(photos, photos.store.objects(1)[0], segmentation=box_mask(1, 1, 9, 9))
    drawn = {"image_id": 2, "segmentation": box_mask(1, 40, 20, 58)}
    photos.store.apply(Change(id="v", objects=[{"id": "own", "value": drawn}]))
    before, output = exported(photos, "--all"), export(photos, "--all", "--format", format)

    report = imported(photos, output)
    assert (report.objects, report.corrected, report.known, report.problems) == (0, 0, 9, [])
    assert drop(api_client(photos, segmenter), output, "set/")["images"] == []
    assert essence(exported(photos, "--all")) == essence(before) and len(photos.listing()) == 4

    other = project()
    assert len(drop(api_client(other, segmenter), output, "set/")["images"]) == 4 == len(other.listing())
    again = exported(other, "--all")
    assert essence(again) == essence(before) and again["categories"] == before["categories"]


@pytest.mark.parametrize("format", ["yolo", "yolo-boxes", "labelme", "png-instances", "png-classes", "png-objects"])
def test_labels_alone_find_the_projects_photos(photos, folder, segmenter, project, format):
    clean = project(folder), project(folder)
    imported(photos, folder / "data.json")
    output = export(photos, "--all", "--format", format)
    (output / "haista-extras.jsonl").unlink()
    for photo in output.glob("images/**/*.png"):
        photo.unlink()
    assert (imported(photos, output).objects, imported(clean[0], output).objects) == (0, 8)
    drop(api_client(clean[1], segmenter), output)
    assert [row["objects"] for row in clean[1].listing()] == [2] * 4


def test_an_export_with_shared_names_and_converted_photos_comes_back(project):
    photos, rng, exif = project(), np.random.default_rng(0), Image.Exif()
    exif[0x0112] = 3
    for name, options in (("a/1.jpg", {}), ("b/1.jpg", {"exif": exif}), ("b/1.png", {})):
        (photos.folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (60, 80, 3), np.uint8)).save(photos.folder / name, **options)
    twin = project(photos.folder)
    values = [{"image_id": row["id"], "box": [row["id"], 1, 9, 9]} for row in photos.listing()]
    photos.store.apply(Change(id="v", objects=[{"id": str(n), "value": value} for n, value in enumerate(values)]))
    assert not imported(twin, export(photos, "--all")).problems
    assert [stored_objects(twin.store, key)[0]["box"][0] for key in (1, 2, 3)] == [1, 2, 3]


@pytest.mark.parametrize("name", ["data.json", "corrected.json"])
def test_a_corrected_file_corrects_only_what_nobody_touched(photos, folder, content, name):
    imported(photos, folder / "data.json")
    rewrite(photos, photos.store.objects(2)[0], segmentation=box_mask(6, 6, 34, 36))
    rewrite(photos, photos.store.objects(3)[0])
    for index in (0, 2, 4):
        content["annotations"][index] |= {"segmentation": [rectangle(5, 6, 25, 31)], "strokes": []}
    report = imported(photos, dump(folder / name, content))
    assert (report.objects, report.corrected, report.known) == (0, 1, 6) and "changed here too" in report.problems[0]
    assert stored_objects(photos.store, 1)[0]["segmentation"] == box_mask(5, 6, 25, 31)
    assert stored_objects(photos.store, 2)[0]["segmentation"] == box_mask(6, 6, 34, 36)
    assert len(stored_objects(photos.store, 3)) == 1


@pytest.mark.parametrize("change", [{"category_id": 17}, {"segmentation": [rectangle(5, 6, 15, 31)]}])
def test_a_photos_only_object_is_corrected_and_not_doubled(photos, folder, content, change):
    content["annotations"] = [entry | {"strokes": []} for entry in content["annotations"][::2]]
    imported(photos, dump(folder / "data.json", content))
    content["annotations"][0] |= change
    report = imported(photos, dump(folder / "data.json", content))
    assert (report.objects, report.corrected, report.known) == (0, 1, 3)


def test_distinct_objects_come_in_however_they_overlap(photos, folder, content):
    first = [box_object(1, 1, 3, 5, 5, 45, 45), box_object(2, 1, 3, 5, 5, 45, 45), box_object(3, 1, 17, 5, 5, 45, 45)]
    assert imported(photos, dump(folder / "data.json", content | {"annotations": first})).objects == 3
    content["categories"].append({"id": 5, "name": "collar"})
    others = [
        box_object(1, 1, 5, 5, 5, 45, 45),
        box_object(7, 1, 3, 10, 5, 50, 45),
        box_object(3, 1, 17, 50, 5, 70, 45),
    ]
    report = imported(photos, dump(folder / "more.json", content | {"annotations": others}))
    assert (report.objects, report.corrected) == (3, 0)
    ids = [entry["id"] for entry in exported(photos, "--all")["annotations"]]
    assert ids[:3] == [1, 2, 3] and len(set(ids)) == 6


def test_an_older_export_of_our_own_drawings_undoes_no_later_work(photos):
    values = [{"image_id": 1, "segmentation": box_mask(x, 5, x + 20, 45)} for x in (5, 30, 55)]
    photos.store.apply(Change(id="v", objects=[{"id": str(n), "value": value} for n, value in enumerate(values)]))
    output = export(photos, "--all", "--format", "coco")
    _, second, third = photos.store.objects(1)
    rewrite(photos, second, segmentation=box_mask(30, 5, 50, 15))
    rewrite(photos, third)
    assert imported(photos, output).objects == 0
    assert [item["segmentation"] for item in stored_objects(photos.store)] == [
        values[0]["segmentation"],
        box_mask(30, 5, 50, 15),
    ]


def test_what_version_1_imported_is_known(photos, folder, content):
    first = box_mask(5, 6, 34, 31)
    key = hashlib.sha256(json.dumps([1, "cat", first["counts"]]).encode()).hexdigest()[:32]
    photos.store.apply(
        Change(id="v", objects=[{"id": key, "value": {"image_id": 1, "segmentation": box_mask(1, 1, 3, 3)}}])
    )
    assert imported(photos, folder / "data.json").known == 1


def test_a_class_is_one_in_any_spelling_and_after_a_rename(photos, folder, content):
    content["categories"][0]["name"] = "café au lait"
    imported(photos, dump(folder / "data.json", content))
    dog = photos.store.classes()[1]
    renamed = {"id": dog["id"], "base": dog["version"], "value": dog["value"] | {"name": "hound"}}
    photos.store.apply(Change(id="v", classes=[renamed]))
    content["categories"][0]["name"] = "cafe\u0301\u00a0au lait"
    assert imported(photos, dump(folder / "other.json", content)).objects == 0
    assert exported(photos, "--all")["categories"] == [{"id": 3, "name": "café au lait"}, {"id": 17, "name": "hound"}]


def test_objects_follow_their_own_photo_and_not_its_name(photos, folder, project):
    other = project(folder)
    for name in ("1.png", "2.png"):
        Image.fromarray(255 - read_image(other.folder / name)).save(other.folder / name)
    shutil.copy(folder / "2.png", other.folder / "renamed.png")
    other.present(other.listing()[-1]["id"])
    (problem,) = imported(other, folder / "data.json").problems
    assert "1.png: is another photo" in problem
    assert {row["name"] for row in other.listing() if row["objects"]} == {"renamed.png", "3.png", "4.png"}


def test_a_dropped_photo_that_gets_another_name_takes_its_objects_along(client, photos, folder, content, tmp_path):
    (tmp_path / "drop").mkdir()
    shutil.copy(folder / "2.png", tmp_path / "drop/1.png")
    dump(
        tmp_path / "drop/a.json", content | {"images": content["images"][:1], "annotations": content["annotations"][:2]}
    )
    assert "it is now 1 (2).png" in drop(client, tmp_path / "drop")["notes"][0]
    assert [row["name"] for row in photos.listing() if row["objects"]] == ["1 (2).png"] and not list(folder.glob(".*"))


def test_a_save_goes_through_in_the_middle_of_an_import(photos, folder, client, monkeypatch):
    to_item, statuses = importing.to_item, []

    def save():
        statuses.append(client.post("/api/changes", json={"id": f"v{len(statuses)}"}).status_code)

    def with_a_save(*arguments):
        (thread := threading.Thread(target=save)).start()
        thread.join(10)
        assert not thread.is_alive()
        return to_item(*arguments)

    monkeypatch.setattr(importing, "to_item", with_a_save)
    monkeypatch.setattr(importing, "_BATCH", 3)
    assert imported(photos, folder / "data.json").objects == 8 and statuses == [204] * 8


def test_a_finished_photo_takes_nothing_new(photos, folder):
    mark(photos, 1)
    assert "1.png: is marked done" in imported(photos, folder / "data.json").problems[0]
    assert not stored_objects(photos.store)


def test_all_of_lvis_comes_in_and_goes_out(project):
    photos, coco = project(shared("lvis/val2017")), COCO(shared("lvis/lvis_v0.5_val.json"))
    report = imported(photos, shared("lvis/lvis_v0.5_val.json"))
    assert (report.objects, report.problems) == (271, [])
    result = exported(photos, "--all")
    assert result["categories"] == coco.dataset["categories"]
    assert {image["id"]: image | {"file_name": ""} for image in result["images"]} == {
        key: image | {"file_name": ""} for key, image in coco.imgs.items()
    }
    for entry in result["annotations"]:
        assert entry["category_id"] == coco.anns[entry["id"]]["category_id"]
        assert np.array_equal(rle_mask(entry["segmentation"]), coco.annToMask(coco.anns[entry["id"]]))
    assert imported(photos, shared("lvis/lvis_v0.5_val.json")).known == 271


@pytest.mark.parametrize(
    "case",
    ["cvat_brush", "via_flat_polygon", "photo_with_nothing", "labelme_copied", "labelme_hole", "labelme_quadrilateral"],
)
def test_odd_files_give_their_right_objects(project, segmenter, case):
    source, photos = shared(f"odd_files/{case}"), project()
    client = api_client(photos, segmenter)
    drop(client, source, pattern="[!r]*")
    right, found = json.loads((source / "right.json").read_text()), exported(photos, "--all")

    def objects(content):
        names = {key: {entry["id"]: entry for entry in content[key]} for key in ("images", "categories")}
        return sorted(
            (
                names["images"][entry["image_id"]]["file_name"],
                names["categories"][entry["category_id"]]["name"],
                entry.get("iscrowd", 0),
                entry["segmentation"]["counts"],
            )
            for entry in content["annotations"]
        )

    assert objects(found) == objects(right)
    assert [image["file_name"] for image in found["images"]] == [image["file_name"] for image in right["images"]]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("size_before_rotation", "--coordinates stored"),
        ("other_camera", "cam2/0001.jpg: is not in"),
        ("labelme_gbk", "UTF-8"),
    ],
)
def test_odd_files_that_cannot_be_right_say_why(project, segmenter, case, cause):
    photos = project()
    assert cause in " ".join(drop(api_client(photos, segmenter), shared(f"odd_files/{case}"))["notes"])
    assert [row["objects"] for row in photos.listing()] == [0]


def test_odd_photos_open_and_half_of_one_is_never_exported(project, segmenter, capsys):
    photos = project(shared("odd_files/images"))
    client = api_client(photos, segmenter)
    refused = [row["name"] for row in photos.listing() if not client.get(f"/api/images/{row['id']}").is_success]
    assert refused == ["half_missing.jpg"]
    mark(photos, *(row["id"] for row in photos.listing()))
    assert len(exported(photos, status=1)["images"]) == 7 and "half_missing.jpg" in capsys.readouterr().err


def test_yolos_own_split_keeps_the_side_that_a_photo_came_with(photos, folder, project):
    def validating(output):
        return {path.name for path in output.glob("images/val/*")}

    imported(photos, folder / "data.json")
    first, other = export(photos, "--all", "--format", "yolo", "--val", "0.99"), project(folder)
    imported(other, first)
    assert len(validating(first)) == 3
    assert validating(export(other, "--all", "--format", "yolo")) == validating(first)
