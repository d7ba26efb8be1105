import numpy as np
import pytest
from pycocotools import mask as coco_mask

from haista_d2.formats import masks
from haista_d2.inference.zoom.frame import Frame
from haista_d2.inference.zoom.touched import without_strays
from haista_d2.inference.zoom.view import Answer, View
from haista_d2.structures import Patch, Sketch
from helpers import fill, overlap, photo_of, random_polygon


def any_turn(rng):
    angle = rng.uniform(0, 7)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [rng.choice([-1, 1]), 1]


@pytest.mark.parametrize("seed", range(12))
def test_pixels_and_points_land_in_the_same_place_at_any_zoom(seed):
    rng = np.random.default_rng(seed)
    radius = [12, 40, 150, 500][seed % 4]
    polygon = random_polygon(rng, rng.uniform(1.1, 1.5, 2) * radius, radius)
    mask = fill([polygon], (3 * radius, 3 * radius))
    frame = Frame.around(polygon, 0.2, 128, any_turn(rng))
    crop = frame.crop_mask(Patch(mask).trimmed()).astype(float)
    centre = (np.indices(crop.shape)[::-1] * crop).sum(axis=(1, 2)) / crop.sum() + 0.5
    assert centre == pytest.approx(frame.points(np.argwhere(mask).mean(axis=0)[None, ::-1] + 0.5)[0], abs=0.06)
    assert overlap(frame.paste(crop / 32 - 4, mask.shape).full(mask.shape), mask) > 0.99


def test_a_crop_past_the_border_knows_where_the_photo_ends():
    frame = Frame(np.array([[2.0, 0, 20], [0, 2, -8], [0, 0, 1]]), 64)
    rows, columns = np.nonzero(frame.on_photo((24, 100)))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == pytest.approx((0, 39, 20, 63), abs=1)
    assert frame.paste(np.ones((64, 64)), (24, 100)).box == (0, 4, 22, 24)


def test_only_small_islands_far_from_the_strokes_are_dropped():
    logits = np.full((64, 64), -3, np.float32)
    logits[5:40, 5:40] = logits[50:60, 5:20] = logits[50:52, 50:52] = logits[5:7, 50:52] = 3
    answer = Answer(Frame(np.eye(3), 64), logits, 1.0)
    dropped = (without_strays(answer, Sketch([np.array([[52.0, 52.0]])])) > 0) != (logits > 0)
    assert dropped.sum() == dropped[5:7, 50:52].sum() == 4
    mirrored = Answer(answer.frame.mirrored(), logits[:, ::-1].copy(), 0.5)
    assert np.array_equal(answer.averaged(mirrored).logits, logits)


def test_a_guess_is_carried_from_frame_to_frame():
    polygon = random_polygon(np.random.default_rng(0))
    mask = fill([polygon], (200, 200))
    wide, close = Frame.around(polygon, 0.5, 112), Frame.around(polygon, 0.1, 160)
    guess = Answer(wide, wide.crop_mask(Patch(mask)).astype(np.float32) / 16 - 8, 1.0)
    rendered = View(photo_of(mask), Sketch([polygon[:3]]), close, guess).render(2, False)
    truth = close.crop_mask(Patch(mask)) > 127
    assert overlap(rendered[..., 6] > 128, truth) > 0.97
    assert overlap(rendered[..., 7] > 128, truth) > 0.97  # The object's colours are told from the ground's.


@pytest.mark.parametrize("seed", range(40))
def test_a_patch_encodes_as_pycocotools_encodes_the_whole_mask(seed):
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(1, 7, 2).tolist())
    height, width = rng.integers(0, np.add(size, 1)) if seed % 2 else size
    y, x = rng.integers(0, np.subtract(size, (height, width)) + 1).tolist()
    patch = Patch(rng.random((height, width)) < rng.choice([0.3, 0.9, 1]), x, y)
    expected = coco_mask.encode(np.asfortranarray(patch.full(size), np.uint8))
    assert masks.encode_patch(patch, size) == {"size": list(size), "counts": expected["counts"].decode()}
