"""What the first release stored must open, whole, in every later one. Nothing under `1/` may ever be changed.

The checkpoint's tensors have their true names and shapes, and one value each, which keeps it small.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from haista_d2 import HaistaError, Predictor
from haista_d2.annotator.store import Store
from haista_d2.cli import main
from haista_d2.formats import read_psob
from helpers import dump, metrics, rle_mask, save, small_file
from synthgen.cli import main as synthgen
from synthgen.pool.index import read_pool
from synthgen.samples import write_backgrounds


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("1"), tmp_path / "stored"))
    return Path.cwd()


def newer(path, *keys, version=2):
    node = content = json.loads(path.read_bytes())
    for key in keys[:-1]:
        node = node[key]
    node[keys[-1]] = version
    dump(path, content)


def test_a_psob_file(stored):
    file = read_psob("psob.json")
    assert file.content == json.loads((stored / "psob.json").read_bytes())
    (entry,) = file.annotations
    assert (len(entry["strokes"]), entry["note"], rle_mask(entry["segmentation"]).sum()) == (4, "kept", entry["area"])
    newer(stored / "psob.json", "info", "psob_version", version=3)
    with pytest.raises(HaistaError, match=r"version 3.*upgrade"):
        read_psob("psob.json")


def test_an_annotators_database(stored):
    assert main(["export", "annotator", "-o", "out"]) == 0
    assert read_psob("out/annotations.json").content == read_psob("psob.json").content
    with closing(Store(stored / "annotator")) as store:
        assert [row["status"] for row in store.images()] == ["done", "skipped"]
        assert (len(store.objects(1, deleted=True)), store.trials()[0]["interaction_time"]) == (2, 3)
    with closing(sqlite3.connect(stored / "annotator/haista.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(HaistaError, match=r"version 3.*upgrade"):
        Store(stored / "annotator")


def test_a_run_predicts_and_is_scored_from_its_own_config(stored):
    predictor = Predictor("run")
    assert predictor.classes == [{"id": 3, "name": "cat"}, {"id": 17, "name": "dog"}]
    assert predictor.segment(np.zeros((60, 80, 3), np.uint8), [[(5, 5), (70, 50)]]).mask.shape == (60, 80)
    save(stored / "data", small_file())
    assert main(["train", "--config-file", "run/config.yaml", "--eval-only"]) == 0
    assert metrics(stored / "run")[-1]["iteration"] == 1
    content = torch.load("run/model_final.pth", weights_only=True)
    content["description"]["version"] = 2
    torch.save(content, "run/model_final.pth")
    with pytest.raises(HaistaError, match=r"version 2.*upgrade"):
        Predictor("run")


def test_a_pool(stored):
    entries = json.loads((stored / "pool/pool.json").read_bytes())["cutouts"]
    assert [vars(cutout) for cutout in read_pool(stored / "pool").cutouts.values()] == entries
    write_backgrounds(stored / "scenes", 1, (96, 96))
    assert synthgen(["compose", "pool", "--scenes", "scenes", "-n", "2", "--val", "0", "-o", "out"]) == 0
    assert {entry["name"] for entry in read_psob("out/train.json").categories.values()} == {"teapot"}
    newer(stored / "pool/pool.json", "version")
    with pytest.raises(HaistaError, match=r"version 2.*upgrade"):
        read_pool(stored / "pool")
