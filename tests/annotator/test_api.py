import base64
import io
import json
import mimetypes
import sqlite3
import tracemalloc

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from stand_in import StandIn, block

from haista_d2 import HaistaError, Predictor
from haista_d2.annotator.guard import MAX_BODY, MAX_UPLOAD
from haista_d2.annotator.models import draw_mask
from haista_d2.annotator.schema import Drawing
from haista_d2.annotator.server import create_app
from haista_d2.annotator.store import Store, class_names
from haista_d2.annotator.suggestions import Suggestions
from haista_d2.cli import main
from haista_d2.formats import read_image
from helpers import ROOT, api_client, dump, fill, mask_rle, ring, rle_mask, stored_objects

BOX = np.pad(np.ones((20, 30), bool), ((10, 30), (10, 40)))


def write(client, version, base=None, force=False, **value):
    change = {"id": version, "force": force, "objects": [{"id": "a", "base": base, "value": {"image_id": 1} | value}]}
    return client.post("/api/changes", json=change)


def tile(client, name, position="0/0/0"):
    key = next(image["id"] for image in client.get("/api/images").json() if image["name"] == name)
    return np.array(Image.open(io.BytesIO(client.get(f"/api/images/{key}/tiles/{position}").content)))


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def test_strokes_give_the_predictors_mask(client, folder, predictor):
    entry = json.loads((folder / "data.json").read_text())["annotations"][0]
    outcome = client.post("/api/images/1/mask", json={"strokes": entry["strokes"]}).json()
    expected = predictor.segment(read_image(folder / "1.png"), [ring(one["points"]) for one in entry["strokes"]])
    assert np.array_equal(rle_mask(outcome["segmentation"]), expected.mask) and outcome["score"] == expected.score


def test_a_photo_that_is_sent_along_gets_its_mask_and_is_not_kept(photos, folder):
    client, exif = api_client(photos, StandIn()), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (60, 80)).save(turned := io.BytesIO(), "JPEG", exif=exif)
    photo, before = base64.b64encode(turned.getvalue()).decode(), {path: path.read_bytes() for path in folder.iterdir()}
    box, click = {"kind": "box", "points": [70, 5, 10, 25]}, {"kind": "outside", "points": [20.5, 10.5]}

    def segment(headers=None, **body):
        return client.post("/api/segment", json={"photo": photo} | body, headers=headers)

    first = segment(strokes=[box]).json()["segmentation"]
    assert np.array_equal(rle_mask(first), block(10, 5, 70, 25))
    corrected = segment(base=first, strokes=[click]).json()["segmentation"]
    assert np.argwhere(rle_mask(first) != rle_mask(corrected)).tolist() == [[10, 20]]
    for body, cause in [
        ({"strokes": [click]}, "all strokes are outside"),
        ({"strokes": [box, box]}, "2 boxes"),
        ({"strokes": []}, "there are none"),
        ({"strokes": [box], "photo": "dGV4dA=="}, "photo: cannot read"),
    ]:
        assert cause in segment(**body).json()["detail"]
    assert segment({"Authorization": ""}, strokes=[box]).status_code == 401
    assert segment({"Content-Length": str(MAX_BODY + 1)}, strokes=[box]).status_code == 413
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_a_sweep_beside_the_photo_paints_what_its_brush_reaches(client):
    edits = [{"points": [-2.5, -20, -2.5, 90], "radius": 4}]
    outcome = client.post("/api/images/1/mask", json={"edits": edits}).json()
    assert np.array_equal(rle_mask(outcome["segmentation"]), block(0, 0, 2, 60))


def test_brush_and_eraser_change_exactly_their_pixels_in_order(client):
    edits = [
        {"points": [60.5, 40.5], "radius": 3},
        {"points": [60.2, 40.7], "radius": 0.5, "erase": True},
        {"points": [0, 15.5, 80, 15.5], "radius": 0.5, "erase": True},
    ]
    y, x = np.indices(BOX.shape)
    expected = (BOX | (np.hypot(x - 60, y - 40) <= 3)) & (y != 15) & ((x != 60) | (y != 40))
    outcome = client.post("/api/images/1/mask", json={"base": mask_rle(BOX), "edits": edits}).json()
    assert np.array_equal(rle_mask(outcome["segmentation"]), expected)


def test_memory_does_not_grow_with_each_long_sweep(segmenter):
    image = np.zeros((1000, 1000, 3), np.uint8)

    def peak(count):
        edits = [{"points": [5, 5 + number, 995, 995 - number], "radius": 4} for number in range(count)]
        tracemalloc.start()
        draw_mask(segmenter, image, Drawing(edits=edits))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(22) < peak(2) + 1e6  # A sweep's own box is 1 MB.


def test_a_sweep_of_many_points_has_no_gaps(client):
    points = np.column_stack([np.linspace(0.5, 79.5, 300), np.full(300, 7.5)])
    points[1::2, 1] += 0.1
    edits = [{"points": points.ravel().tolist(), "radius": 0.5}, {"points": [-50, -50], "radius": 1}]
    mask = rle_mask(client.post("/api/images/1/mask", json={"edits": edits}).json()["segmentation"])
    assert mask[7].all() and mask.sum() == 80


def test_the_pages_types_do_not_depend_on_the_system(photos, segmenter):
    for suffix in (".css", ".svg", ".js", ".html"):
        mimetypes.add_type("text/plain", suffix)
    client = api_client(photos, segmenter)
    types = [client.get(path).headers["content-type"] for path in ("/style.css", "/icon.svg", "/main.js", "/")]
    assert [kind.partition(";")[0] for kind in types] == ["text/css", "image/svg+xml", "text/javascript", "text/html"]


def test_a_stale_writer_is_refused_and_a_repeat_does_nothing(client, photos):
    assert write(client, "v1", score=1).status_code == 204
    assert write(client, "v2", "v1", score=2).status_code == 204
    assert write(client, "v1", score=1).status_code == 204
    assert write(client, "v3", "v1", score=3).status_code == 409
    assert stored_objects(photos.store)[0]["score"] == 2
    assert write(client, "v3", "v1", force=True, score=3).status_code == 204
    assert stored_objects(Store(photos.folder))[0]["score"] == 3


def test_a_change_is_all_or_nothing(client):
    write(client, "v1")
    change = {"id": "v2", "marks": [{"id": "1", "value": {"status": "done"}}], "objects": [{"id": "a", "value": None}]}
    refusal = client.post("/api/changes", json=change)
    assert refusal.status_code == 409 and refusal.json()["rows"] == ["objects/a"]
    assert [image["status"] for image in client.get("/api/images").json()] == ["in progress", *["untouched"] * 3]


def test_classes_merged_into_each_other_get_one_name():
    rows = [{"id": key, "value": {"name": key.upper(), "merged_into": into}} for key, into in ("ab", "ba", "cb", "dx")]
    assert class_names(rows) == {"a": "A", "b": "A", "c": "A", "d": "D"}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"segmentation": {"size": [60, 80], "counts": "abc"}}, "do not add up"),
        ({"base": {"size": [6, 8], "counts": "`1"}}, "RLE size"),
        ({"strokes": [{"points": [1, 2, 3]}]}, "odd number"),
        ({"strokes": [{"points": [1, float("nan")]}]}, "finite"),
        ({"strokes": [{"points": [1, 1e9]}]}, "far outside"),
        ({"strokes": [{"points": [1, 2]}] * 201}, "at most 200"),
        ({"strokes": [{"points": [1, 2] * 12_501}] * 8, "pending": "strokes"}, "100008 points"),
        ({"strokes": [{"points": [120, 5]}], "pending": "strokes"}, "outside the 80×60 image"),
        ({"strokes": [{"points": [1, 1, 9, 9] * 300}], "pending": "strokes"}, "cross their own box"),
        ({"strokes": [{"points": [1, 2], "kind": "middle"}]}, "kind"),
        ({"strokes": [{"points": [1, 2], "kind": "outside"}], "pending": "strokes"}, "all strokes are outside"),
        ({"box": [1, 1, 0, 5]}, "box"),
        ({"edits": [{"points": [1, 2], "radius": 1e6}]}, "500"),
        ({"image_id": 99}, "no image 99"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_bad_objects_are_refused_by_name(client, photos, value, cause):
    body = json.dumps({"id": "v", "objects": [{"id": "a", "value": {"image_id": 1} | value}]})
    response = client.post("/api/changes", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (404, 422) and cause in response.json()["detail"]
    assert not stored_objects(photos.store)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "[::1]:8765", "Origin": "http://[::1]:8765"}, 200),
        ({"Authorization": ""}, 401),
        ({"Origin": "http://photos.example"}, 403),
        ({"Origin": "http://localhost:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"X-Project": "another"}, 412),
        ({"Content-Length": str(MAX_BODY + 1)}, 413),
    ],
)
def test_foreign_and_oversized_requests(client, headers, status):
    assert client.get("/api/images", headers=headers).status_code == status


def test_nothing_is_served_without_the_token(photos, segmenter):
    client = TestClient(create_app(photos, segmenter, token="long-secret"), base_url="http://127.0.0.1:8765")
    for path in ("/", "/main.js", "/api/images", "/api/images/1/thumbnail", "/?token=wrong"):
        assert client.get(path).status_code == 401
    assert client.get("/api/images", headers={"Authorization": "Bearer long-secret"}).status_code == 200
    assert client.get("/?token=long-secret").url.query == b""
    assert client.get("/api/images").status_code == 200


def test_nothing_outside_the_folder_is_served(client, folder, tmp_path):
    (tmp_path / "private.png").write_bytes((folder / "1.png").read_bytes())
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    (folder / "linked").symlink_to(tmp_path)
    images = {image["name"]: image["id"] for image in client.get("/api/images").json()}
    assert sorted(images) == ["1.png", "2.png", "3.png", "4.png", "link.png"]
    for tail in ("", "/thumbnail", "/tiles/0/0/0"):
        assert "outside the folder" in client.get(f"/api/images/{images['link.png']}{tail}").json()["detail"]
    for path in ("/%2e%2e/store.py", "/haista.sqlite", "/1.png"):
        assert client.get(path).status_code == 404


def test_uploads_replace_nothing_and_stay_in_the_folder(client, folder):
    original, other = (folder / "1.png").read_bytes(), png(np.zeros((9, 9, 3), np.uint8))

    def upload(name, content, **headers):
        return client.post("/api/uploads", params={"name": name}, content=content, headers=headers).json()

    assert [upload("1.png", body)["name"] for body in (original, other, other)] == ["1.png", "1 (2).png", "1 (2).png"]
    assert [upload(name, other)["name"] for name in ("../up.png", "..\\back.png")] == ["up.png", "back.png"]
    assert upload("/camera a/1.png", other)["name"] == "camera a/1.png"
    (folder / "link").symlink_to(folder.parent)
    assert "leads out" in upload("link/1.png", other)["detail"]
    assert "not the name of a photo" in upload("haista.sqlite", other)["detail"]
    for name in ("haista.sqlite-journal/x.png", "HAISTA.sqlite-wal./x.png", "a/haista.sqlite/x.png"):
        assert "the database needs" in upload(name, other)["detail"]
    assert upload(name := "Screenshot at 9.41.00\u202fAM.png", other)["name"] == name
    assert "every system takes" in upload("a\nb.png", other)["detail"]
    assert upload("text.png", b"text")["detail"].startswith("text.png: cannot read")
    assert "256 MB" in upload("big.png", other, **{"Content-Length": str(MAX_UPLOAD + 1)})["detail"]
    assert (
        (folder / "1.png").read_bytes() == original
        and len(client.get("/api/images").json()) == 9
        and not list(folder.glob(".*"))
    )


def test_the_page_gets_the_pixels_that_the_model_gets(client, folder):
    pixels = np.random.default_rng(0).integers(0, 256, (1100, 2100, 3), np.uint8)
    small, exif = pixels[:30, :50], Image.Exif()
    exif[0x0112] = 6
    (folder / "sub").mkdir()
    Image.fromarray(np.rot90(small)).save(folder / "sub/turned.png", exif=exif)
    Image.fromarray(small[..., 0].astype(np.uint16) * 257).save(folder / "deep.tif")
    Image.fromarray(pixels).save(folder / "large.bmp")
    (folder / "phone.HEIC").write_bytes((ROOT / "tests/formats/turned.heic").read_bytes())
    assert np.array_equal(tile(client, "sub/turned.png"), small)
    assert np.array_equal(tile(client, "deep.tif"), small[..., [0, 0, 0]])
    assert np.array_equal(tile(client, "phone.HEIC"), read_image(folder / "phone.HEIC"))
    assert np.array_equal(tile(client, "large.bmp", "0/2/1"), pixels[1024:, 2048:])
    assert tile(client, "large.bmp", "2/0/0") == pytest.approx(pixels.reshape(275, 4, 525, 4, 3).mean((1, 3)), abs=1)


def test_a_broken_image_is_marked_until_it_can_be_read(client, folder):
    whole = (folder / "3.png").read_bytes()
    (folder / "3.png").write_bytes(whole[:200])
    assert client.get("/api/images/3").status_code == 422
    assert "cannot read" in client.get("/api/images").json()[2]["error"]
    (folder / "3.png").write_bytes(whole)
    mended = client.get("/api/images").json()[2]
    assert mended["error"] is None and client.get(f"/api/images/{mended['id']}").status_code == 200


def test_a_newer_or_foreign_database_is_refused(folder, photos, tmp_path):
    sqlite3.connect(photos.store.path).execute("PRAGMA user_version = 3").connection.close()
    with pytest.raises(HaistaError, match="has version 3"):
        Store(folder)
    (tmp_path / "haista.sqlite").write_text("not a database, " * 20)
    with pytest.raises(HaistaError, match="not a database"):
        Store(tmp_path)


def test_suggestions_come_once_and_leave_finished_work_alone(photos, segmenter, folder):
    truth = json.loads((folder / "data.json").read_text())
    suggestions = Suggestions.from_file(photos, dump(folder / "found.json", truth))
    client = api_client(photos, segmenter, suggestions=suggestions)

    def offered(key, suggest=True):
        rows = client.get(f"/api/images/{key}", params={"suggest": suggest}).json()["objects"]
        return [row for row in rows if row["value"] and row["value"]["state"] == "suggested"]

    write(client, "v1", segmentation=mask_rle(fill([ring(truth["annotations"][0]["segmentation"][0])], (60, 80))))
    client.post("/api/changes", json={"id": "v2", "marks": [{"id": "2", "value": {"status": "done"}}]})
    assert not offered(3, suggest=False) and not offered(2)
    assert [row["value"]["proposed"] for row in offered(1)] == ["dog"]
    first, _ = offered(3)
    client.post(
        "/api/changes", json={"id": "v3", "objects": [{"id": first["id"], "base": first["version"], "value": None}]}
    )
    assert len(offered(3)) == 1 and client.get("/api/images").json()[2]["status"] == "untouched"


def test_a_run_and_its_predicted_file_suggest_the_same(photos, folder, rgb_run, tmp_path):
    assert main(["predict", str(rgb_run), str(folder), "-o", str(tmp_path / "found.json"), "--threshold", "0"]) == 0

    sources = (
        Suggestions.from_file(photos, tmp_path / "found.json"),
        Suggestions.from_model(photos, rgb_run, Predictor(rgb_run).model.detector, 0),
    )
    from_file, from_model = ([(item.proposed, item.segmentation) for item in source.find(2)] for source in sources)
    assert from_file and from_file == from_model


def test_a_full_haista_model_proposes_the_class(photos, folder, finished_run):
    client = api_client(photos, Predictor(finished_run[1]).model.segmenter)
    outcome = client.post("/api/images/1/mask", json={"strokes": [{"points": [2, 2, 78, 58]}]}).json()
    assert outcome["proposed"] in ("cat", "dog")


def test_the_api_describes_itself(client):
    paths = client.get("/api/openapi.json").json()["paths"]
    assert "/api/changes" in paths and all(call["description"] for path in paths.values() for call in path.values())
    manual = (ROOT / "docs/annotator-api.md").read_text()
    assert all(path.replace("{image_id}", "ID") in manual for path in paths)
