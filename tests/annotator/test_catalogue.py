"""A photo is its content."""

import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from annotating import export, exported, imported, mark
from haista_d2.annotator import catalogue
from haista_d2.annotator.photos import Photos
from haista_d2.annotator.store import Store
from haista_d2.formats import read_image, read_psob
from helpers import ROOT


@pytest.fixture(autouse=True)
def annotated(photos, folder):
    """On n.png the first object starts at x = 4 + n. All are done."""
    imported(photos, folder / "data.json")
    mark(photos, 1, 2, 3, 4)


@pytest.fixture
def reads(monkeypatch):
    """The names of the files whose digests are computed."""
    names, digest = [], catalogue.photo_digest
    monkeypatch.setattr(catalogue, "photo_digest", lambda path: names.append(path.name) or digest(path))
    return names


def work_by_name(photos, status=0):
    """For each exported photo, the number of the one whose objects it has."""
    content = exported(photos, status=status)
    names = {image["id"]: image["file_name"] for image in content["images"]}
    return {names[one["image_id"]]: one["bbox"][0] - 4 for one in content["annotations"] if one["category_id"] == 3}


def listed(client):
    return {row["name"]: (row["file"], row["status"]) for row in client.get("/api/images").json()}


def turn(path):
    Image.fromarray(read_image(path)[::-1, ::-1]).save(path)


def test_work_follows_swaps_renames_and_moves(photos, folder, client):
    (folder / "1.png").rename(folder / "spare")
    (folder / "2.png").rename(folder / "1.png")
    (folder / "spare").rename(folder / "2.png")
    (folder / "sub").mkdir()
    (folder / "3.png").rename(folder / "sub/other.png")
    assert client.get("/api/images/1").json()["name"] == "2.png"  # Nobody has listed the folder since.
    assert work_by_name(photos) == {"1.png": 2, "2.png": 1, "sub/other.png": 3, "4.png": 4}
    assert len(listed(client)) == 4


def test_a_swap_with_a_photo_that_was_never_opened(photos, folder, client):
    Image.fromarray(np.zeros((60, 80, 3), np.uint8)).save(folder / "5.png")
    fresh = client.get("/api/images").json()[4]["id"]
    (folder / "1.png").rename(folder / "spare")
    (folder / "5.png").rename(folder / "1.png")
    (folder / "spare").rename(folder / "5.png")
    assert client.get(f"/api/images/{fresh}").status_code == 410
    assert work_by_name(photos) == {"5.png": 1, "2.png": 2, "3.png": 3, "4.png": 4}
    assert listed(client)["1.png"] == ("present", "untouched")


def test_a_changed_photo_waits_for_a_choice(photos, folder, client, capsys):
    original = (folder / "2.png").read_bytes()
    for name in ("1.png", "2.png"):
        turn(folder / name)
    Image.fromarray(np.zeros((9, 9, 3), np.uint8)).save(folder / "3.png")
    assert work_by_name(photos, status=1) == {"4.png": 4}
    assert "1.png: has changed since it was annotated" in capsys.readouterr().err
    assert client.post("/api/images/1/mask", json={}).status_code == 422

    images = [client.get(f"/api/images/{key}").json() for key in (1, 2, 3)]
    assert [image["changed"] for image in images] == [{"fits": True}, {"fits": True}, {"fits": False}]

    def settle(image, keep, **other):
        return client.post(
            f"/api/images/{image['id']}/settlement", params={"digest": image["digest"], "keep": keep} | other
        )

    assert settle(images[0], True, digest="not what was shown").status_code == 409
    assert "another size" in settle(images[2], True).json()["detail"]
    assert settle(images[0], True).json()["objects"] == 2
    assert [settle(image, False).json()["status"] for image in images[1:]] == ["untouched"] * 2
    assert work_by_name(photos) == {"1.png": 1, "4.png": 4} and len(listed(client)) == 4
    (folder / "old.png").write_bytes(original)
    assert work_by_name(photos) == {"1.png": 1, "old.png": 2, "4.png": 4}


def test_a_change_that_keeps_the_size_and_the_time_is_seen(photos, folder, client):
    Image.fromarray(read_image(folder / "1.png")).save(path := folder / "a.bmp")
    key = client.get("/api/images").json()[4]["id"]
    client.post("/api/changes", json={"id": "v", "marks": [{"id": str(key), "value": {"status": "done"}}]})
    before = path.stat()
    turn(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size and listed(client)["a.bmp"] == ("changed", "done")


def test_work_that_arrives_late_belongs_to_the_photo_that_was_shown(photos, folder, client):
    shutil.copy(ROOT / "tests/released/1/annotator/1.png", path := folder / "5.png")
    turn(path)
    shown = client.get(f"/api/images/{client.get('/api/images').json()[4]['id']}").json()
    turn(path)
    assert listed(client)["5.png"] == ("present", "untouched")
    assert client.get(f"/api/images/{shown['id']}/tiles/0/0/0?digest={shown['digest']}").status_code == 422
    late = {"id": "v", "objects": [{"id": "a", "value": {"image_id": shown["id"], "box": [1, 1, 5, 5]}}]}
    assert client.post("/api/changes", json=late).status_code == 204
    assert listed(client)["5.png"] == ("changed", "in progress")


def test_a_missing_photo_counts_nowhere_and_is_the_same_when_put_back(photos, folder, client, capsys):
    content = (folder / "2.png").read_bytes()
    (folder / "2.png").unlink()
    output = export(photos, "--val", "0.5")
    printed = capsys.readouterr().out
    assert "images: 3 (" in printed and "Left out: nothing" in printed and "not in the folder: 2.png" in printed
    assert sum(len(read_psob(output / f"{side}.json").images) for side in ("train", "val")) == 3
    other = client.post("/api/uploads?name=2.png", content=(folder / "3.png").read_bytes()).json()
    assert (other["name"], other["status"]) == ("2 (2).png", "untouched")
    back = client.post("/api/uploads?name=2.png", content=content).json()
    assert (back["id"], back["name"], back["status"]) == (2, "2.png", "done")


def test_an_identical_copy_doubles_nothing_and_inherits_the_work(photos, folder, client):
    shutil.copy(folder / "1.png", folder / "0.png")
    copy = client.get("/api/images").json()[0]
    assert copy["status"] == "untouched" and client.get(f"/api/images/{copy['id']}").json()["copy_of"] == "1.png"
    assert list(work_by_name(photos)) == ["1.png", "2.png", "3.png", "4.png"]
    (folder / "1.png").unlink()
    assert work_by_name(photos)["0.png"] == 1 and len(listed(client)) == 4


def test_only_photos_that_are_used_or_touched_are_read(folder, reads, client, monkeypatch):
    for number in range(30):
        Image.fromarray(np.full((9, 9 + number, 3), number, np.uint8)).save(folder / f"new{number}.bmp")
    (folder / "1.png").rename(folder / "moved.png")
    for expected in ({"moved.png"}, set()):
        reads.clear()
        with closing(Store(folder)) as store:
            assert len(Photos(folder, store).listing()) == 34
        assert set(reads) == expected

    monkeypatch.setattr(catalogue, "list_images", lambda folder: pytest.fail("the whole folder was listed"))
    added = client.post("/api/uploads?name=one.bmp", content=(folder / "new3.bmp").read_bytes()).json()
    assert client.get(f"/api/images/{added['id']}").json()["width"] == 12 and reads == ["one.bmp"]


def test_a_photo_stays_on_its_side_as_the_project_grows(photos, folder):
    def validating():
        return {image["file_name"] for image in read_psob(export(photos, "--val", "0.01") / "val.json").images.values()}

    first = validating()
    for number in range(20):
        Image.fromarray(np.full((9, 9, 3), number, np.uint8)).save(folder / f"new{number}.png")
    mark(photos, *(row["id"] for row in photos.listing()))
    assert len(first) == 1 and {name for name in validating() if "new" not in name} == first


def dump_of(path):
    with closing(sqlite3.connect(path)) as database:
        columns = {"objects": "number, id, version, deleted, value, image_id, class_id, state", "project": "id"}
        columns |= {"images": "id, name, height, width, suggested_by"}
        tables = ("project", "images", "classes", "marks", "objects", "changes", "trials")
        return {
            table: database.execute(f"SELECT {columns.get(table, '*')} FROM {table}").fetchall() for table in tables
        }


def test_a_database_of_version_1_migrates_whole_and_then_knows_its_photos(tmp_path):
    folder = shutil.copytree(ROOT / "tests/released/1/annotator", tmp_path / "old")
    before = dump_of(folder / "haista.sqlite")
    (folder / "2.png").rename(tmp_path / "away.png")
    with closing(Store(folder)) as store:
        photos = Photos(folder, store)
        assert [row["file"] for row in photos.listing()] == ["present", "missing"]
        assert dump_of(store.path) == before and store.path.stat().st_mode & 0o077 == 0
        (folder / "1.png").rename(folder / "renamed.png")
        Image.fromarray(np.zeros((9, 9, 3), np.uint8)).save(folder / "2.png")
        assert [(row["id"], row["file"]) for row in photos.listing()] == [(2, "changed"), (1, "present")]
        (tmp_path / "away.png").replace(folder / "2.png")
        assert [row["file"] for row in photos.listing()] == ["present", "present"]
