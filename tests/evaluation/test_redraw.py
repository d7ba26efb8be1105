import shutil

import numpy as np

from haista_d2 import evaluate, get_config
from haista_d2.evaluation.controls import open_redrawer, redrawn
from haista_d2.strokes import PRESETS, mask_outline, simulate_strokes
from helpers import ROOT, data_overrides, fill, overlap, photo_of, random_polygon
from scoring import instances


def test_each_detection_is_redrawn_from_the_strokes_on_it_whoever_they_are_said_to_belong_to():
    rng, size = np.random.default_rng(0), (200, 400)
    truths = [fill([random_polygon(rng, (x, 100), 70)], size) for x in (90, 240)]
    strokes = [one for truth in truths for one in simulate_strokes(mask_outline(truth), size, PRESETS["test"], rng)]
    stray = np.zeros(size, bool)
    stray[10:40, 350:390] = True
    coarse = [np.roll(truth, (4, -4), (0, 1)) for truth in truths]
    found = instances(size, [(stray, 0, 0.95), (coarse[0], 0, 0.9), (coarse[1], 1, 0.8), (coarse[0], 0, 0.3)])
    result = redrawn(found, photo_of(truths[0] | truths[1]), [strokes], open_redrawer("bundled"))
    masks = result.pred_masks.numpy()
    assert result.pred_classes.tolist() == [0, 0, 1]
    assert np.array_equal(masks[0], stray) and result.scores.argmin() == 0
    for before, after, truth in zip(coarse, masks[1:], truths, strict=True):
        assert overlap(before, truth) < 0.87 and overlap(after, truth) > 0.96


def test_it_runs_on_the_runs_device_also_from_a_released_config(coco, tmp_path, monkeypatch):
    devices = []
    monkeypatch.setattr("haista_d2.evaluation.evaluators.open_redrawer", lambda source, device: devices.append(device))
    run = shutil.copytree(ROOT / "tests/released/1/run", tmp_path / "run")
    overrides = [*data_overrides(coco), "dataloader.evaluator.redraw=bundled", "train.device=cpu"]
    evaluate(get_config(run / "config.yaml", overrides))
    assert devices == ["cpu"]
