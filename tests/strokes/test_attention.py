import numpy as np
import pytest
import shapely

from haista_d2.strokes import attention_map, cut_strokes, length
from helpers import ring


@pytest.mark.parametrize("seed", range(20))
def test_a_stroke_covers_the_pixels_within_half_its_width(seed):
    rng = np.random.default_rng(seed)
    stroke, width = rng.uniform(-10, 60, (rng.integers(2, 6), 2)), rng.choice([2, 3, 4.5, 8])
    y, x = np.mgrid[:40, :50] + 0.5
    near = shapely.distance(shapely.points(x, y), shapely.linestrings(stroke)) <= width / 2
    assert np.array_equal(attention_map([stroke], (40, 50), width), np.where(near, 255, 10))


def test_one_point_is_a_stroke():
    assert np.argwhere(attention_map([ring([2.5, 0.5])], (3, 4), 1) == 255).tolist() == [[0, 2]]
    assert (attention_map([ring([2, 2])], (4, 4), 1) == 255).sum() == 1


def test_backgrounds():
    assert (attention_map([], (8, 8)) == 10).all()
    assert not attention_map([], (8, 8), background="zeros").any()
    noise = attention_map([], (64, 64), background="random", rng=np.random.default_rng(1))
    assert (noise.min(), noise.max()) == (0, 20)
    assert not np.array_equal(noise, attention_map([], (64, 64), background="random", rng=np.random.default_rng(2)))
    with pytest.raises(ValueError, match="constant, zeros, random"):
        attention_map([], (8, 8), background="grey")


def test_a_covered_stroke_falls_into_pieces():
    visible = np.ones((10, 40), bool)
    visible[:, 10:20] = False
    left, right = cut_strokes([ring([0, 5, 60, 5])], visible)
    assert (length(left), length(right)) == (9, 20)
    assert cut_strokes([ring([15, 5])], visible) == []
