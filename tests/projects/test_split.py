import hashlib
import json
from functools import cache

import numpy as np
import pytest
from PIL import Image

from helpers import shared
from synthgen.cli import main
from synthgen.compose.appearance import view_distances
from synthgen.compose.split import split_views
from synthgen.samples import toy_photo


@cache
def toy_cutout(name, degrees):
    photo, mask = toy_photo(name, degrees, 40, np.random.default_rng(0))
    return Image.fromarray(np.dstack([photo, mask * np.uint8(255)]))


def gaps(first, second):
    """In degrees, from each of the first angles to the nearest of the second."""
    return np.abs((np.subtract.outer(first, second) + 180) % 360 - 180).min(axis=1)


@pytest.mark.parametrize("name", ["cup", "dog", "box", "can"])
def test_the_held_back_views_are_one_arc_with_a_gap_on_each_side(name):
    stems = [f"N{camera}_{degrees}" for camera in (1, 2, 3) for degrees in range(0, 360, 6)]
    train, val = ([int(stem[3:]) for stem in side] for side in split_views(name, stems, 0.2).values())
    assert len(val) == 36 and len(train) > 125
    assert np.abs((np.subtract.outer(train, val) + 180) % 360 - 180).min() > 12
    assert np.abs((np.subtract.outer(val, val) + 180) % 360 - 180).max() == 66


@pytest.mark.parametrize(
    "naming", ["{}_cam1", "IMG_{}", "2024-05-01 12.{1:02d}.{2:02d}", "PXL_20240501_12{1:02d}{2:02d}000"]
)
def test_the_arc_follows_the_turn_however_views_are_named_and_survives_a_deletion(naming):
    stems = [naming.format(10 * step, *divmod(13 * step, 60)) for step in range(36)]
    for name in map(str, range(30)):
        before, after = split_views(name, stems, 0.2), split_views(name, stems[:-1], 0.2)
        held = np.isin(stems, before["val"])
        assert (held.sum(), (held != np.roll(held, 1)).sum()) == (7, 2)
        assert not set(after["val"]) & set(before["train"])


def test_turns_that_are_numbered_on_share_no_angle_between_the_sides(sources, tmp_path):
    (tmp_path / "pool/dog").mkdir(parents=True)
    for number in range(120):
        toy_cutout("dog", 9 * number % 360).save(tmp_path / f"pool/dog/IMG_{number + 1:04d}.png")
    words = ["compose", tmp_path / "pool", "--scenes", sources[1], "-n", 50, "-o", tmp_path / "out", "--workers", 1]
    assert main(list(map(str, [*words, "--width", 96, "--height", 96]))) == 0
    files = (json.loads((tmp_path / f"out/{split}.json").read_text()) for split in ("train", "val"))
    train, val = ([9 * (int(entry["cutout"][-4:]) - 1) for entry in file["annotations"]] for file in files)
    assert gaps(val, train).min() >= 18


@pytest.mark.parametrize("name", ["dog", "teapot"])
@pytest.mark.parametrize("naming", ["counted", "random"])
def test_uneven_turns_and_random_names_are_split_by_what_they_show(tmp_path, name, naming):
    angles = np.concatenate([np.arange(0, 360, step) for step in (12, 8, 18)])
    stems = [f"IMG_{n}" if naming == "counted" else hashlib.md5(bytes([n])).hexdigest() for n in range(len(angles))]
    files = [tmp_path / f"{stem}.png" for stem in stems]
    for file, degrees in zip(files, angles, strict=True):
        toy_cutout(name, degrees).save(file)

    def shared_angles(compare):
        train, val = (angles[np.isin(stems, side)] for side in split_views(name, stems, 0.2, compare).values())
        assert len(val) >= 15 and len(train) > 60
        return (gaps(val, train) < 6).sum()

    # Views from opposite sides can look alike, and a few such join the cluster without their neighbours.
    assert shared_angles(None) > 10 and shared_angles(lambda: view_distances(files)) <= 3


@pytest.mark.parametrize("name", ["ape", "can", "cat", "driller", "duck", "eggbox", "glue", "holepuncher"])
def test_scanned_objects_from_four_heights_share_no_angle_between_the_sides(name):
    files = sorted(shared(f"clutter/cutouts/{name}").glob("*.png"))
    angles = {f"IMG_{number:04d}": int(file.stem[-3:]) for number, file in enumerate(files, 1)}
    sides = split_views(name, list(angles), 0.2, lambda: view_distances(files))
    train, val = ([angles[stem] for stem in side] for side in sides.values())
    assert len(val) == 16 and gaps(val, train).min() == 40
