import numpy as np
import pytest
import shapely

from haista_d2.formats import masks, read_psob
from haista_d2.strokes import PRESETS, curvature_points, mask_outline, simulate_strokes
from helpers import random_polygon, rectangle, ring, shared

TABLE_3 = [("train", 6.5, 0.199), ("validation", 6.2, 0.312), ("test", 6.0, 0.312)]


def statistics(outlines, preset):
    rng = np.random.default_rng(0)
    rows = []
    for outline, size in outlines:
        strokes = simulate_strokes(outline, size, PRESETS[preset], rng)
        drawn = sum(shapely.linestrings(stroke).length for stroke in strokes)
        rows.append((len(strokes), drawn / sum(shapely.linearrings(part).length for part in outline)))
    return np.mean(rows, axis=0)


@pytest.mark.parametrize(("preset", "count", "share"), TABLE_3)
def test_presets_reproduce_table_3(preset, count, share):
    rng = np.random.default_rng(1)
    outlines = [([random_polygon(rng, radius=rng.uniform(8, 95))], (200, 200)) for _ in range(300)]
    assert statistics(outlines, preset) == pytest.approx([count, share], rel=0.1)


@pytest.mark.parametrize(("preset", "count", "share"), TABLE_3)
def test_presets_reproduce_table_3_on_real_objects(preset, count, share):
    file = read_psob(shared("coco/instances_train.json"))
    shapes = [(entry["segmentation"], file.size(entry["image_id"])) for entry in file.annotations[::12]]
    outlines = [(outline, size) for shape, size in shapes if shape and (outline := masks.outline(shape, size))]
    assert statistics(outlines, preset) == pytest.approx([count, share], rel=0.1)


def test_strokes_sit_mostly_on_corners_and_a_little_off_the_edge():
    rng = np.random.default_rng(0)
    on_corner, misses = [], []
    for _ in range(100):
        polygon = random_polygon(rng)
        corners = shapely.multipoints(curvature_points(polygon))
        for stroke in simulate_strokes([polygon], (200, 200), PRESETS["train"], rng):
            on_corner.append(shapely.linestrings(stroke).distance(corners) < 2.5)
            misses += list(shapely.distance(shapely.points(stroke), shapely.linearrings(polygon)))
    # Strokes at random places would meet a corner 3 times in 10.
    assert np.mean(on_corner) > 0.7
    assert 0.3 < np.mean(misses) < 2
    assert max(misses) < 8


def test_every_large_part_gets_strokes():
    parts = [ring(rectangle(0, 0, 50, 50)), ring(rectangle(150, 0, 200, 50))]
    for seed in range(20):
        strokes = simulate_strokes(parts, (50, 200), PRESETS["test"], np.random.default_rng(seed))
        assert {stroke[0, 0] > 100 for stroke in strokes} == {False, True}


@pytest.mark.parametrize("seed", range(30))
def test_any_mask_gets_strokes_inside_its_image(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 12, 2)) < rng.random()
    strokes = simulate_strokes(mask_outline(mask), mask.shape, PRESETS["varied"], rng)
    assert bool(strokes) == mask.any()
    assert all(((stroke >= 0) & (stroke <= mask.shape[::-1])).all() for stroke in strokes)
