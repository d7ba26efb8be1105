"""The bundled model, on drawn objects whose masks are known."""

import json

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from haista_d2 import HaistaError
from haista_d2.cli import main
from haista_d2.inference.checkpoints import BUNDLED
from haista_d2.strokes import PRESETS, Style, mask_outline, simulate_strokes
from haista_d2.strokes.gestures import GESTURES
from helpers import fill, overlap, photo_of, random_polygon, rectangle, ring, shared

SIZE = (200, 240)
BLOB = random_polygon(np.random.default_rng(3), (120, 100))
MASK = fill([BLOB], SIZE)
PHOTO = photo_of(MASK)


def sketch(mask, style=PRESETS["test"], seed=0):
    return simulate_strokes(mask_outline(mask), mask.shape, style, np.random.default_rng(seed))


def boxes(*corners):
    return [ring(rectangle(*box)) for box in corners]


STYLES = {
    "six strokes": (sketch(MASK), 0.95),
    "twenty": (sketch(MASK, Style(20, 0.5, spread=0.01)), 0.95),
    "one": (sketch(MASK, Style(1, 0.15, spread=0.01)), 0.85),
    "dots": ([point[None] for point in BLOB[:: len(BLOB) // 6]], 0.95),
    "sloppy": (sketch(MASK, Style(6, 0.3, spread=0.01, offset=0.02)), 0.93),
    "one end only": ([stroke for stroke in sketch(MASK, Style(12, 0.4)) if stroke[:, 0].max() < 110], 0.9),
    "traced all round": ([np.vstack([BLOB, BLOB[:1]])], 0.96),
}
OBJECTS = {
    "thin": [ring([20, 20, 24, 17, 220, 176, 216, 180])],
    "two parts": boxes((20, 40, 90, 160), (150, 60, 220, 140)),
    "a hole": boxes((40, 30, 200, 170), (85, 70, 155, 130)),
    "cut by the border": [random_polygon(np.random.default_rng(1), (20, 180))],
    "8 pixels wide": boxes((100, 100, 108, 109)),
}


@pytest.mark.parametrize("style", STYLES)
def test_any_stroke_style(predictor, style):
    strokes, least = STYLES[style]
    result = predictor.segment(PHOTO, strokes)
    assert (result.mask.shape, result.mask.dtype) == (SIZE, bool)
    assert overlap(result.mask, MASK) > least


@pytest.mark.parametrize("name", OBJECTS)
def test_any_object(predictor, name):
    mask = fill(OBJECTS[name], SIZE)
    assert overlap(predictor.segment(photo_of(mask), sketch(mask)).mask, mask) > 0.85


def test_one_dot_on_the_edge_finds_an_object(predictor):
    mask = fill([random_polygon(np.random.default_rng(0), (120, 100), 30)], SIZE)
    assert overlap(predictor.segment(photo_of(mask), [mask_outline(mask)[0][:1]]).mask, mask) > 0.8


def test_an_object_4000_pixels_wide(predictor):
    photo = cv2.resize(PHOTO, None, fx=28, fy=20)
    result = predictor.segment(photo, [stroke * (28, 20) for stroke in sketch(MASK)])
    assert result.box[2] - result.box[0] > 3500
    assert overlap(result.mask[10::20, 14::28], MASK) > 0.95


def test_order_and_direction_do_not_matter(predictor):
    strokes = STYLES["sloppy"][0]
    first, second = (predictor.segment(PHOTO, one) for one in (strokes, [stroke[::-1] for stroke in strokes[::-1]]))
    assert np.array_equal(first.mask, second.mask) and first.score == second.score


def test_views_lists_and_read_only_arrays_give_the_same_mask(predictor):
    strokes = sketch(MASK)
    view = np.ascontiguousarray(PHOTO[..., ::-1])[..., ::-1]
    view.flags.writeable = False
    given = predictor.segment(view, [stroke.tolist() for stroke in strokes])
    assert np.array_equal(given.mask, predictor.segment(PHOTO, strokes).mask)


@pytest.mark.parametrize("zoom", [1, 8])
@pytest.mark.parametrize("wrong", ["missing", "extra"])
def test_one_stroke_corrects_a_mask_there_and_nowhere_else(predictor, wrong, zoom):
    truth = fill([zoom * ring(rectangle(50, 40, 190, 160))], np.multiply(SIZE, zoom))
    given = truth.copy()
    here, elsewhere = np.s_[80 * zoom : 120 * zoom, 165 * zoom : 215 * zoom], np.s_[:, : 140 * zoom]
    given[here] = wrong == "extra"
    given[70 * zoom : 110 * zoom, 30 * zoom : 50 * zoom] = True  # Another error, which no stroke is about.
    before = given.copy()
    result = predictor.segment(photo_of(truth), [zoom * ring([190, 88, 190, 112])], mask=given)
    assert (result.mask[here] == truth[here]).mean() > 0.93
    assert np.array_equal(result.mask[elsewhere], given[elsewhere])
    assert np.array_equal(given, before)


def gestures(name, mask, seed=0):
    sketch = GESTURES[name](mask, np.random.default_rng(seed))
    return {"inside": sketch.inside, "outside": sketch.outside, "box": sketch.box[0].ravel() if sketch.box else None}


@pytest.mark.parametrize("name", GESTURES)
@pytest.mark.parametrize("radius", [15, 40, 90])
def test_any_gesture_finds_its_own_object_at_any_size(predictor, name, radius):
    rng = np.random.default_rng(radius)
    mask, other = (fill([random_polygon(rng, (x, 150), radius)], (300, 480)) for x in (120, 350))
    assert overlap(predictor.segment(photo_of(mask | other), **gestures(name, mask)).mask, mask) > 0.9


def test_gestures_mix(predictor):
    given = gestures("scribbles", MASK) | {"box": gestures("box", MASK)["box"]}
    assert overlap(predictor.segment(PHOTO, sketch(MASK)[:2], **given).mask, MASK) > 0.95


@pytest.mark.parametrize(("kind", "click"), [("inside", [178, 100]), ("outside", [203, 100])])
def test_one_click_corrects_a_mask_there_and_nowhere_else(predictor, kind, click):
    truth = fill([ring(rectangle(50, 40, 190, 160))], SIZE)
    given, here, elsewhere = truth.copy(), np.s_[80:120, 165:215], np.s_[:, :140]
    given[here], given[70:110, 30:50] = kind == "outside", True
    result = predictor.segment(photo_of(truth), mask=given, **{kind: [[click]]})
    assert (result.mask[here] == truth[here]).mean() > 0.9
    assert np.array_equal(result.mask[elsewhere], given[elsewhere])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"outside": [[[5, 5]]]}, "all strokes are outside"),
        ({"inside": [[5, 5]]}, r"inside stroke 1 has shape \(2,\)"),
        ({"inside": [[[500, 5]]]}, "inside stroke 1 lies outside"),
        ({"box": (100, 100, 40, 30)}, "not a width and a height"),
        ({"box": (10, 10, 10, 50)}, "no area"),
        ({"box": (10, 10, 50)}, "not four numbers"),
        ({"box": (10, 10, np.nan, 50)}, "NaN"),
        ({"box": (300, 10, 400, 50)}, "the box lies outside"),
    ],
)
def test_a_bad_gesture_names_its_cause(predictor, given, cause):
    with pytest.raises(HaistaError, match=cause):
        predictor.segment(PHOTO, **given)


def test_an_empty_mask_is_no_mask(predictor):
    strokes = sketch(MASK)
    given = predictor.segment(PHOTO, strokes, np.zeros(SIZE, np.uint8))
    assert np.array_equal(given.mask, predictor.segment(PHOTO, strokes).mask)


def test_the_score_is_lower_where_the_photo_does_not_show_the_object(predictor):
    strokes = sketch(MASK, Style(3, 0.1))
    blank = predictor.segment(photo_of(np.zeros(SIZE, bool)), strokes)
    assert 0 < blank.score < predictor.segment(PHOTO, strokes).score - 0.1 < 0.9


STROKES = [[[50, 50], [60, 60]]]


@pytest.mark.parametrize(
    ("image", "strokes", "mask", "cause"),
    [
        (PHOTO, [], None, "no strokes"),
        (PHOTO, None, None, "no strokes"),
        (PHOTO, [np.zeros((0, 2))], None, r"stroke 1 has shape \(0, 2\)"),
        (PHOTO, np.array(STROKES[0]), None, "a list of N×2 arrays"),
        (PHOTO, [*STROKES, [[300, 20], [320, 30]]], None, "stroke 2 lies outside the 240×200 image"),
        (PHOTO, [[[5, np.nan]]], None, "NaN"),
        (PHOTO, [[[5, 5], [6]]], None, "not an array of numbers"),
        (PHOTO, [np.full((100_001, 2), 5)], None, "the limit is 100000"),
        (PHOTO, [np.tile([[0, 0], [200, 200]], (400, 1))], None, "cross their own box"),
        (PHOTO / 255, STROKES, None, "float"),
        (PHOTO.transpose(2, 0, 1), STROKES, None, "channel-first"),
        (PHOTO[..., 0], STROKES, None, r"shape \(200, 240\)"),
        (PHOTO.astype(np.uint16), STROKES, None, "uint16"),
        ("photo.jpg", STROKES, None, "is a str"),
        (PHOTO, STROKES, MASK.T, r"mask has shape \(240, 200\)"),
        (PHOTO, STROKES, MASK * 0.7, "give booleans"),
    ],
)
def test_bad_input_names_its_cause(predictor, image, strokes, mask, cause):
    with pytest.raises(HaistaError, match=cause):
        predictor.segment(image, strokes, mask)


def test_the_weights_fit_the_package():
    assert BUNDLED.stat().st_size <= 35e6


@pytest.mark.parametrize(
    ("name", "least"), [("strokes/lvis_val", 0.857), ("gestures/lvis_val_box", 0.75), ("gestures/lvis_val_click", 0.42)]
)
def test_real_photos(tmp_path, name, least):
    path, output = shared(f"{name}.json"), tmp_path / "out.json"
    assert main(["segment", str(path), "--images", str(shared("lvis/val2017")), "-o", str(output)]) == 0
    rows = []
    for truth, made in zip(*(json.loads(one.read_text())["annotations"] for one in (path, output)), strict=True):
        if truth.get("strokes"):
            wanted = coco_mask.merge(coco_mask.frPyObjects(truth["segmentation"], *made["segmentation"]["size"]))
            rows.append((coco_mask.iou([made["segmentation"]], [wanted], [0]).item(), made["score"]))
    assert np.mean(rows, axis=0)[0] > least
    if "click" not in name:  # The model card has a click's score among the weak spots.
        assert np.corrcoef(np.transpose(rows))[0, 1] > 0.5
