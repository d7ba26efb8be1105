import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from haista_d2.strokes.gestures import GESTURES, largest_error, simulate_box, simulate_click
from haista_d2.strokes.polyline import densify, length
from haista_d2.strokes.styles import any_clicks, any_correction, any_scribbles
from haista_d2.synthetic.shapes import thin_shape


def under(mask, stroke):
    x, y = np.clip(densify(stroke), 0, np.array(mask.shape[::-1]) - 1).astype(int).T
    return mask[y, x]


@pytest.mark.parametrize("draw", [GESTURES["click"], GESTURES["scribbles"], any_clicks, any_scribbles])
def test_clicks_and_scribbles_stay_on_their_own_side_of_thin_shapes(draw):
    rng, right = np.random.default_rng(0), []
    for _ in range(40):
        mask = thin_shape(120, rng)
        sketch = draw(mask, rng)
        assert sketch.inside and not sketch.edge
        right += [under(mask, stroke).mean() for stroke in sketch.inside]
        right += [under(~mask, stroke).mean() for stroke in sketch.outside]
    assert min(right) > 0.9 and np.mean(right) > 0.995


def test_a_scribble_spans_much_of_a_plain_object():
    mask, rng = np.pad(np.ones((60, 100), bool), 20), np.random.default_rng(0)
    assert 50 < np.median([length(GESTURES["scribbles"](mask, rng).inside[0]) for _ in range(20)]) < 85


def test_a_boxs_sides_are_off_by_3_percent_of_its_size():
    mask, rng = np.pad(np.ones((50, 200), bool), 40), np.random.default_rng(0)
    errors = np.array([simulate_box(mask, rng) for _ in range(500)]) - [[40, 40], [240, 90]]
    assert errors.std(axis=(0, 1)) == pytest.approx([6, 1.5], rel=0.1) and np.abs(errors.mean(axis=0)).max() < 0.8


def test_an_object_of_one_pixel_gets_every_gesture():
    mask, rng = np.zeros((4, 5), bool), np.random.default_rng(0)
    mask[0, 4] = True
    assert simulate_click(mask, rng).tolist() == [[4.5, 0.5]]
    assert all(draw(mask, rng).on_object for draw in GESTURES.values())


@pytest.mark.parametrize("seed", range(5))
def test_the_largest_error_is_the_deepest_one(seed):
    rng = np.random.default_rng(seed)
    truth, mask = thin_shape(150, rng), thin_shape(150, rng)
    depths = distance_transform_edt(truth & ~mask) + distance_transform_edt(mask & ~truth)
    kind, click, region = largest_error(truth, mask)
    assert under(depths, click)[0] >= 0.97 * depths.max()
    assert (kind == "inside") == under(truth, click)[0] and under(region, click)[0]
    assert not any_correction(truth, truth, rng)
