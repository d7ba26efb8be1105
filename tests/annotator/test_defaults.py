"""What holds without any option: the token, the model for pending masks, and nothing left behind."""

import json
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.request import url2pathname

import numpy as np
import onnx
import pytest
import uvicorn
from fastapi.testclient import TestClient
from PIL import Image
from stand_in import StandIn, block

from annotating import export, exported, mark
from haista_d2 import HaistaError, Predictor
from haista_d2.annotator import access
from haista_d2.annotator.schema import Change
from haista_d2.annotator.study import Study
from haista_d2.annotator.suggestions import Suggestions
from haista_d2.cli import main
from haista_d2.formats import read_image
from haista_d2.inference.checkpoints import BUNDLED
from haista_d2.inference.protocols import Model
from helpers import ROOT, api_client, dump, mask_rle, ring, stored_objects


@pytest.fixture
def annotate(folder, monkeypatch, capsys):
    """Runs the command up to where it would serve. Returns a client that has followed its link, and what it printed."""
    apps = []
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, sockets: apps.append(server.config.app))
    monkeypatch.delenv("HAISTA_TOKEN", raising=False)

    def run(*options):
        assert main(["annotate", str(folder), "--port", "0", *map(str, options)]) == 0
        printed = capsys.readouterr().out
        token = printed.partition("?token=")[2].split()[0]
        client = TestClient(apps[-1])
        assert client.get("/api/images").status_code == 401
        client.get(f"/?token={token}")
        return SimpleNamespace(client=client, token=token, printed=printed)

    return run


def test_the_token_is_private_outlives_a_restart_and_stays_out_of_the_browsers_command(
    annotate, photos, monkeypatch, tmp_path
):
    opened, called = [], threading.Event()
    monkeypatch.setenv("DISPLAY", ":none")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr("webbrowser.open", lambda address: (opened.append(address), called.set()))
    first, second = annotate(), annotate("--no-browser")
    assert first.token == second.token and second.client.get("/api/images").status_code == 200
    assert called.wait(10) and first.token not in opened[0]
    assert first.token in Path(url2pathname(opened[0].removeprefix("file://"))).read_text()
    for path in (photos.store.path, *(tmp_path / "state").rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    mark(photos, 1)
    shared = [*photos.folder.iterdir(), *export(photos).rglob("*.*")]
    assert not any(first.token.encode() in path.read_bytes() for path in shared)


def test_the_link_for_all_addresses_names_one_that_other_machines_reach(monkeypatch):
    interfaces = {"lo": "127.0.0.1", "off": "192.0.2.9", "cable": "169.254.0.7", "eth0": "192.0.2.7"}
    addresses = {name: [SimpleNamespace(family=socket.AF_INET, address=one)] for name, one in interfaces.items()}
    monkeypatch.setattr(access.psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(
        access.psutil, "net_if_stats", lambda: {name: SimpleNamespace(isup=name != "off") for name in addresses}
    )
    assert access.links("0.0.0.0", 80, "t") == ["http://192.0.2.7:80/?token=t", "http://127.0.0.1:80/?token=t"]
    assert access.links("::", 80, "t") == [f"http://{socket.gethostname()}:80/?token=t", "http://[::1]:80/?token=t"]
    assert access.links("127.0.0.1", 80, "t") == ["http://127.0.0.1:80/?token=t"]


def test_pending_masks_are_made_by_the_model_that_was_in_use(annotate, photos, folder, predictor, tmp_path, capsys):
    model = onnx.load(BUNDLED)
    for bias in (one for one in model.graph.initializer if one.name == "network.iou_predictor.2.bias"):
        bias.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(bias) - 1, bias.name))
    onnx.save(model, own := tmp_path / "own.onnx")
    strokes = json.loads((folder / "data.json").read_text())["annotations"][0]["strokes"]
    arguments = read_image(folder / "1.png"), [ring(stroke["points"]) for stroke in strokes]
    scores = [model.segment(*arguments).score for model in (Predictor(own), predictor)]
    assert scores[0] != scores[1]

    change = {"id": "v", "objects": [{"id": "a", "value": {"image_id": 1, "strokes": strokes, "pending": "strokes"}}]}
    assert annotate("--model", own, "--no-browser").client.post("/api/changes", json=change).status_code == 204
    later = annotate("--no-browser").client
    assert exported(photos, "--all")["annotations"][0]["score"] == scores[0]

    shutil.copy(BUNDLED, own)
    assert not export(photos, "--all", status=1).exists() and "has changed" in capsys.readouterr().err
    own.unlink()
    assert "own.onnx: this model has masks still to make, and is gone" in later.post("/api/exports?all=true").text
    assert exported(photos, "--all", "--model", BUNDLED)["annotations"][0]["score"] == scores[1]


def test_nothing_waits_for_gestures_that_the_model_does_not_take(annotate, photos, folder, monkeypatch):
    monkeypatch.setattr("haista_d2.inference.opening.open_model", lambda *_: Model([], StandIn(edges_only=True)))
    content, strokes = json.loads((folder / "data.json").read_text()), [{"points": [20, 20], "kind": "inside"}]
    content["annotations"] = [{"id": 1, "image_id": 1, "category_id": 3, "strokes": strokes}]
    client = annotate("--no-browser").client
    (problem,) = client.post("/api/imports", json=content).json()["problems"]
    value = {"image_id": 1, "strokes": strokes, "pending": "strokes"}
    refusal = client.post("/api/changes", json={"id": "v", "objects": [{"id": "a", "value": value}]}).json()["detail"]
    assert "edge strokes alone" in refusal and problem.endswith(refusal) and not stored_objects(photos.store)


def test_an_object_that_was_erased_without_a_server_is_not_exported(photos):
    value = {"image_id": 1, "strokes": [{"points": [5, 5]}], "segmentation": mask_rle(block(4, 4, 7, 7))}
    erased = value | {"edits": [{"points": [5, 5], "radius": 9, "erase": True}], "pending": "edits"}
    photos.store.apply(Change(id="v", objects=[{"id": "a", "value": value}, {"id": "b", "value": erased}]))
    assert [entry["area"] for entry in exported(photos, "--all")["annotations"]] == [9]


def test_the_summary_counts_done_photos_with_open_suggestions(photos, folder, capsys):
    suggestions = Suggestions.from_file(photos, folder / "data.json")
    for key in (1, 2):
        suggestions.offer(key)
    drawn = [
        {"id": f"o{n}", "value": item | {"state": "accepted"}} for n, item in enumerate(stored_objects(photos.store, 2))
    ]
    photos.store.apply(Change(id="v", objects=drawn))
    mark(photos, 1, 2, 3)
    assert len(exported(photos)["annotations"]) == 2
    assert "Images with open suggestions, which are no objects: 1." in capsys.readouterr().out


def test_the_study_scores_against_no_mask_that_a_model_made_from_strokes(annotate, photos, folder, segmenter):
    content = json.loads((folder / "data.json").read_text())
    for entry in content["annotations"][:5]:
        entry["mask_source"] = "model"
    path = dump(folder / "reference.json", content)
    assert sorted(Study(photos, segmenter, path, 12).objects) == ["6", "7", "8"]
    assert "5 objects are left out" in annotate("--study", path, "--no-browser").printed
    with pytest.raises(HaistaError, match="a model made all 5 masks"):
        Study(photos, segmenter, dump(path, content | {"annotations": content["annotations"][:5]}), 12)


KILLED = """
import os, signal, sys
from contextlib import ExitStack
from pathlib import Path
from haista_d2.annotator import export, photos, store, uploads
from haista_d2.formats import writing
folder = Path(sys.argv[1])
project = photos.Photos(folder, store.Store(folder))
(waiting := uploads.Uploads(project)).receive("d", "a.png", b"a photo")
writing._write_labels = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)
export.export(project, None, folder.parent / "out")
"""


@pytest.mark.parametrize("server", [True, False])
def test_a_kill_leaves_no_hidden_copies_after_the_next_run(photos, folder, segmenter, tmp_path, server):
    mark(photos, 1)
    assert subprocess.run([sys.executable, "-c", KILLED, folder], cwd=ROOT).returncode == -signal.SIGKILL
    assert len(list(tmp_path.rglob("*.partial"))) == 2
    if server:
        api_client(photos, segmenter)
        assert not list(folder.glob(".*"))
    else:
        export(photos)
        assert not list(tmp_path.rglob("*.partial"))


def test_an_export_has_the_pixels_and_not_the_position(photos, folder):
    exif = Image.Exif()
    exif[0x013B], exif[0x8825] = "An Owner", {1: "N", 2: (52.0, 1.0, 2.0)}
    Image.fromarray(read_image(folder / "1.png")).save(folder / "a.jpg", exif=exif)
    mark(photos, photos.listing()[-1]["id"])
    copy = export(photos) / "images/a.jpg"
    with closing(Image.open(copy)) as image:
        assert not image.getexif() and np.array_equal(image, read_image(folder / "a.jpg"))
