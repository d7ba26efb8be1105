import numpy as np
import pytest
import shapely

from haista_d2.formats import masks
from haista_d2.strokes import (
    assistance_level,
    coverage,
    curvature_count,
    curvature_level,
    curvature_points,
    mask_outline,
    perimeter,
    polygon_outline,
)
from helpers import random_polygon, rectangle, ring


def star(tips, inner=0.4):
    angles = np.arange(2 * tips) * np.pi / tips
    return 100 + 80 * np.stack([np.cos(angles), np.sin(angles)], 1) * np.tile([1, inner], tips)[:, None]


def as_set(points):
    return set(map(tuple, points.tolist()))


@pytest.mark.parametrize(
    ("polygon", "count"),
    [(ring([0, 0, 90, 0, 30, 70]), 3), (ring(rectangle(5, 5, 95, 60)), 4), (star(5), 10), (star(6), 12)],
)
def test_corners_are_counted_however_finely_the_ring_is_sampled(polygon, count):
    fine = shapely.get_coordinates(shapely.segmentize(shapely.linearrings(polygon), 3))[:-1]
    assert curvature_count([polygon]) == curvature_count([fine]) == count


@pytest.mark.parametrize(("height", "count"), [(9.0, 4), (9.8, 5)])
def test_epsilon_is_three_percent_of_the_perimeter(height, count):
    # A roof on a 100×60 box, whose ends are the two most distant points' neighbours. Epsilon is 9.66.
    assert curvature_count([ring([0, 0, 100, 0, 100, 60, 50, 60 + height, 0, 60])]) == count


@pytest.mark.parametrize("seed", range(25))
def test_start_direction_and_scale_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    polygon = random_polygon(rng).round()  # Whole pixels make ties.
    expected = as_set(curvature_points(polygon))
    for start in range(len(polygon)):
        rolled = np.roll(polygon, start, axis=0)
        assert as_set(curvature_points(rolled)) == as_set(curvature_points(rolled[::-1])) == expected
    assert as_set(curvature_points(polygon * 16) / 16) == expected
    kept = shapely.linearrings(curvature_points(polygon))
    assert shapely.distance(shapely.points(polygon), kept).max() <= 0.03 * perimeter([polygon])


def test_parts_and_holes_count_and_specks_do_not():
    mask = np.zeros((200, 300), bool)
    mask[20:180, 20:180] = mask[50:120, 200:280] = mask[190, 290] = True
    mask[60:140, 60:140] = False
    outline = masks.outline(masks.encode(mask), mask.shape)
    assert len(outline) == 4
    assert curvature_count(outline) == 12


def test_a_polygon_and_its_rle_agree():
    polygon = star(5)
    outline = mask_outline(masks.decode([polygon.ravel().tolist()], (200, 200)))
    assert curvature_count(outline) == 10
    assert perimeter(outline) == pytest.approx(perimeter([polygon]), rel=0.06)


def test_a_masks_outline_runs_along_the_pixels_edges():
    mask = np.zeros((40, 50), bool)
    mask[0:30, 10:50] = True
    assert shapely.polygons(mask_outline(mask)[0]).bounds == (10, 0, 50, 30)
    assert mask_outline(np.zeros((4, 4), bool)) == []


def test_overlapping_and_crossing_polygons_have_an_outline():
    assert perimeter(polygon_outline([ring(rectangle(0, 0, 20, 10)), ring(rectangle(10, 0, 30, 10))])) == 80
    assert len(polygon_outline([ring([0, 0, 10, 10, 10, 0, 0, 10])])) == 2
    assert polygon_outline([ring([0, 0, 5, 5, 10, 10])]) == []


def test_the_papers_levels():
    assert [curvature_level(count) for count in (5, 6, 10, 11)] == ["low", "medium", "medium", "high"]
    assert [assistance_level(share) for share in (0.249, 0.25, 0.5, 0.501)] == ["minor", "medium", "medium", "major"]
    assert coverage([ring([0, 0, 10, 0]), ring([3, 3])], [ring(rectangle(0, 0, 10, 10))]) == 0.25
