import json
import shutil
import subprocess
import sys
import tracemalloc
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from haista_d2.formats import read_psob, require_photos
from helpers import dump, fill, kill_while_writing, overlap, rle_mask
from synthgen.cli import main
from synthgen.compose import workers
from synthgen.compose.compositor import Compositor
from synthgen.compose.conditions import degraded
from synthgen.compose.dataset import Dataset, read_recipe
from synthgen.compose.recipe import PRESETS, Recipe
from synthgen.pool.index import read_pool

SIZE = (120, 160)
CHANNELS = {"red": 0, "green": 1, "blue": 2}


def compositor(sources, **settings):
    return Compositor(Recipe(*map(str, sources), **{"width": 160, "height": 120, "distractors": 0} | settings))


def arguments(sources, output, *flags, count=10):
    words = ["compose", sources[0], "--scenes", sources[1], "-n", count, "-o", output, "--width", 160, "--height", 120]
    return list(map(str, [*words, "--workers", 1, *flags]))


def contents(folder):
    files = [*folder.glob("images/*/*.jpg"), folder / "train.json", folder / "val.json"]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_labels_are_exactly_the_pixels_that_show(sources):
    make = compositor(sources, blend="none", per_image=8, max_hidden=1, min_visible=0, truncation=0.6)
    dropped = cut = 0
    for position in range(30):
        composite = make("train", position)
        masks = [target.mask.full(SIZE) for target in composite.targets]
        assert np.sum(masks, axis=0).max() == 1
        for label, name in enumerate(make.classes):
            shown = composite.image[..., CHANNELS[name]] > composite.image.sum(axis=2) * 0.6
            own = [mask for mask, target in zip(masks, composite.targets, strict=True) if target.label == label]
            labelled = np.any([np.zeros(SIZE), *own], axis=0)
            # What is left of a hidden object has under 8 pixels.
            assert not (labelled & ~shown).any() and (shown & ~labelled).sum() < 8
        dropped += 8 - len(masks)
        cut += sum(mask[0].any() or mask[:, -1].any() for mask in masks)
    assert dropped and cut > 10


def test_occlusion_and_truncation_keep_to_their_limits(sources):
    make = compositor(sources, max_hidden=0.25, truncation=0, distractors=3)
    composites = [make("train", position) for position in range(30)]
    assert 0.75 <= min(share for composite in composites for share in composite.visible) < 0.85
    for target in (target for composite in composites for target in composite.targets):
        mask = target.mask.full(SIZE)
        assert not (mask[[0, -1]].any() or mask[:, [0, -1]].any())


def test_an_object_of_which_too_little_shows_gets_no_label(sources):
    def shares(least):
        make = compositor(sources, per_image=8, max_hidden=1, min_visible=least)
        return [share for position in range(5) for share in make("train", position).visible]

    everything = shares(0)
    assert min(everything) < 0.5 and shares(0.5) == [share for share in everything if share >= 0.5]


def test_objects_turn_both_ways_up_to_the_limit(sources, tmp_path):
    (tmp_path / "rod").mkdir()
    Image.fromarray(np.pad(np.full((4, 60, 4), 255, np.uint8), ((1, 1), (1, 1), (0, 0)))).save(tmp_path / "rod/a.png")
    make = compositor((tmp_path, sources[1]), val=0, per_image=1, scale=0.6, truncation=0, rotation=30)
    masks = [make("train", position).targets[0].mask.pixels for position in range(30)]
    slopes = [np.polyfit(*np.nonzero(mask)[::-1], 1)[0] for mask in masks]
    degrees = np.degrees(np.arctan(slopes))
    assert -31 < degrees.min() < -20 and 20 < degrees.max() < 31


def test_a_cutout_that_is_not_used_is_in_no_scene(sources, tmp_path):
    pool = read_pool(shutil.copytree(sources[0], tmp_path / "pool"))
    for cutout in pool.cutouts.values():
        cutout.used = cutout.key == "red/cam1_90"
    pool.save()
    make = compositor((pool.folder, sources[1]), val=0)
    assert {view for position in range(5) for view in make("train", position).views} == {"red/cam1_90"}


def test_low_light_has_shot_noise():
    dim = degraded(np.full((200, 200, 3), 160, np.uint8), 0, 2, np.random.default_rng(0))
    assert (dim.mean(), dim.var()) == pytest.approx((40, 10), rel=0.03)


def test_classes_are_balanced(sources):
    make = compositor(sources, per_image=2, scale=0.2)
    assert set(Counter(target.label for k in range(30) for target in make("train", k).targets).values()) == {20}


def test_an_object_is_never_put_where_it_would_not_be_seen(sources, tmp_path):
    scene = np.full((*SIZE, 3), 128, np.uint8)
    scene[:, :80] = 225, 20, 20
    Image.fromarray(scene).save(tmp_path / "half red.png")
    make = compositor((sources[0], tmp_path), objects="red", val=0, region=(0, 0, 1, 1), scale=0.2, blend="poisson")
    for composite in (make("train", position) for position in range(20)):
        for target in composite.targets:
            assert np.abs(composite.image - 1.0 * scene)[target.mask.full(SIZE)].mean(axis=0).max() > 5


def test_distractors_get_no_labels(sources):
    make = compositor(sources, objects=["red"], distractors=2, distractors_dir=str(sources[0]), blend="none")
    for composite in (make("train", position) for position in range(5)):
        others = composite.image[..., 1:].max(axis=2) > 170
        assert others.any() and not any((target.mask.full(SIZE) & others).any() for target in composite.targets)


def test_a_bin_is_a_pile_of_one_part_with_shadows_inside_its_region(sources):
    make = compositor(sources, **PRESETS["bin"] | {"region": (0.5, 0.25, 1, 1), "min_visible": 0})
    composite = make("train", 0)
    assert len(composite.targets) >= 15 and len({target.label for target in composite.targets}) == 1
    assert all(target.mask.x >= 80 and target.mask.y >= 30 for target in composite.targets)
    grey = np.ptp(composite.image, axis=2) == 0
    assert composite.image[grey].min() < 0.8 * composite.image[0, 0, 0]


def test_conditions_change_a_scene_by_their_level(sources):
    calm = compositor(sources, per_image=1)("val", 0)
    for level, deviation in ((1, 8), (3, 28)):
        noisy = compositor(sources, per_image=1, noise=level)("val", 0)
        assert np.std(noisy.image - 1.0 * calm.image) == pytest.approx(deviation, rel=0.05)
    dim = compositor(sources, per_image=1, low_light=2, noise=1)("val", 0)
    assert dim.image.mean() == pytest.approx(calm.image.mean() / 4, rel=0.05)
    assert np.array_equal(dim.targets[0].mask.pixels, calm.targets[0].mask.pixels)
    for level in (1, 4):
        make = compositor(sources, per_image=1, occlusion=level)
        shares = [share for position in range(10) for share in make("val", position).visible]
        assert len(shares) == 10 and np.mean(shares) == pytest.approx(1 - 0.15 * level, abs=0.04)


def test_a_finished_set_without_its_hidden_files_is_not_replaced(sources, tmp_path, capsys):
    main(arguments(sources, tmp_path, count=5))
    before = contents(tmp_path)
    shutil.rmtree(tmp_path / ".chunks")
    assert main(arguments(sources, tmp_path, "--seed", 1, count=5)) == 1
    assert "other seed" in capsys.readouterr().err and contents(tmp_path) == before


def test_the_next_run_removes_what_a_killed_one_was_writing(sources, tmp_path):
    main(arguments(sources, tmp_path, count=5))
    kill_while_writing(tmp_path / "images/val/0000004.jpg")
    assert main(arguments(sources, tmp_path, count=5)) == 0
    assert not list(tmp_path.rglob("*.partial"))


def test_a_set_whose_record_names_no_split_was_split_by_names(sources, tmp_path):
    main(arguments(sources, tmp_path, "--split", "names", count=5))
    record = json.loads((tmp_path / "compose.json").read_text())
    del record["split"]
    dump(tmp_path / "compose.json", record)
    assert read_recipe(tmp_path).split == "names"
    assert main(arguments(sources, tmp_path, count=10)) == 1
    assert main(arguments(sources, tmp_path, "--split", "names", count=10)) == 0


def test_an_abandoned_start_can_be_cut_short_and_an_empty_region_is_refused(sources, tmp_path, capsys):
    assert main(arguments(sources, tmp_path, "--region", 0.5, 0.5, 0.51, 0.51, count=20)) == 1
    assert "no object shows" in capsys.readouterr().err
    dataset = Dataset(compositor(sources, distractors=(0, 2), split="content"), tmp_path, 50_000)
    dataset.open()
    dataset.write(range(50))
    assert main(arguments(sources, tmp_path, count=10)) == 0
    assert len(list(tmp_path.glob("images/*/*.jpg"))) == 10


def test_the_files_are_coco_and_no_scene_or_view_is_on_both_sides(sources, tmp_path):
    assert main(arguments(sources, tmp_path, "--strokes", count=60)) == 0
    train, val = (COCO(tmp_path / f"{split}.json") for split in ("train", "val"))
    assert (len(train.imgs), len(val.imgs)) == (48, 12)
    for table, key in (("imgs", "scene"), ("anns", "cutout")):
        first, second = ({entry[key] for entry in getattr(side, table).values()} for side in (train, val))
        assert len(second) > 1 and not first & second
    for entry in train.anns.values():
        rle = entry["segmentation"]
        assert (entry["bbox"], entry["area"]) == (coco_mask.toBbox(rle).tolist(), coco_mask.area(rle))
        assert entry["strokes"][0]["source"] == "simulated"
    assert require_photos(read_psob(tmp_path / "train.json"), tmp_path / "images")
    assert (tmp_path / "preview.jpg").is_file()


def test_polygons_and_yolo_hold_the_same_masks(sources, tmp_path):
    for kind in ("coco", "polygons", "yolo"):
        assert main(arguments(sources, tmp_path / kind, "--format", kind, count=1)) == 0
    exact, polygons = (COCO(tmp_path / kind / "train.json") for kind in ("coco", "polygons"))
    lines = (tmp_path / "yolo/labels/train/0000000.txt").read_text().splitlines()
    names = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["names"]
    assert lines and (tmp_path / "yolo/images/train/0000000.jpg").is_file()
    for line, (key, entry) in zip(lines, exact.anns.items(), strict=True):
        number, *points = line.split()
        mask = rle_mask(entry["segmentation"])
        assert names[int(number)] == exact.cats[entry["category_id"]]["name"]
        assert overlap(fill([np.array(points, float).reshape(-1, 2) * (160, 120)], SIZE), mask) > 0.98
        assert overlap(polygons.annToMask(polygons.anns[key]) > 0, mask) > 0.98


def test_workers_ranks_and_interruptions_change_nothing(sources, tmp_path, monkeypatch):
    main(arguments(sources, tmp_path / "one", count=110))
    expected = contents(tmp_path / "one")
    main(arguments(sources, tmp_path / "two", "--workers", 2, count=110))
    assert contents(tmp_path / "two") == expected

    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*launcher, "--nproc-per-node", "2", "-m", "synthgen", *arguments(sources, tmp_path / "ranks", count=110)]
    subprocess.run(command, check=True, capture_output=True)
    assert contents(tmp_path / "ranks") == expected

    made, make = [], Compositor.__call__

    def failing(self, *place):
        made.append(place)
        if len(made) == 70:
            raise KeyboardInterrupt
        return make(self, *place)

    monkeypatch.setattr(Compositor, "__call__", failing)
    assert main(arguments(sources, tmp_path / "cut", count=80)) == 130
    assert main(arguments(sources, tmp_path / "cut", count=110)) == 0
    # The first chunk is kept, and 8 are for the preview.
    assert contents(tmp_path / "cut") == expected and len(made) == 70 + 60 + 8

    main(arguments(sources, tmp_path / "other", "--seed", 1, count=110))
    assert not set(contents(tmp_path / "other").values()) & set(expected.values())


def test_windows_gets_no_more_workers_than_it_can_wait_for(sources, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(workers, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(workers, "_written", lambda dataset, chunks, count: asked.append(count) or [])
    workers.compose(Dataset(compositor(sources), tmp_path, 5000), workers=96)
    assert asked == [61]


def test_the_annotation_files_are_streamed(sources, tmp_path):
    def peak(count):
        dataset = Dataset(compositor(sources), tmp_path, count)
        for chunk in dataset.chunks()[1:]:
            dataset._part(chunk).write_bytes(dataset._part(range(50)).read_bytes())
        tracemalloc.start()
        dataset.finish()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    Dataset(compositor(sources), tmp_path, 50).write(range(50))
    assert peak(5000) < 1.1 * peak(100)
    assert len(json.loads((tmp_path / "val.json").read_text())["images"]) == 20


def test_held_back_photos_come_with_the_pools_masks(made_pool, sources, tmp_path):
    assert main(arguments((made_pool[1], sources[1]), tmp_path)) == 0
    photos, train = read_psob(tmp_path / "photos.json"), read_psob(tmp_path / "train.json")
    assert len(require_photos(photos, tmp_path / "images")) >= 2
    for entry in photos.annotations:
        name, stem = entry["cutout"].split("/")
        assert np.array_equal(
            rle_mask(entry["segmentation"]), np.array(Image.open(made_pool[1] / name / f"masks/{stem}.png")) > 0
        )
    assert not {entry["cutout"] for entry in train.annotations} & {
        "dog/blank",
        *(entry["cutout"] for entry in photos.annotations),
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--seed", 5], "was composed with other seed"),
        (["-n", 1], "is finished, for 5 images"),
        (["--objects", "rde"], "the nearest is red"),
        (["--scale", 0.5, 0.2], "smaller values first"),
        (["--region", 10, 10, 300, 200], "from 0 to 1"),
        (["--noise", 9], "from 0 to 4"),
        (["--format", "yolo", "--strokes"], "cannot hold strokes"),
    ],
)
def test_refusals_leave_the_folder_as_it_was(sources, tmp_path, capsys, flags, cause):
    main(arguments(sources, tmp_path, count=5))
    before = contents(tmp_path)
    assert main(arguments(sources, tmp_path, *flags, count=5)) == 1
    assert cause in capsys.readouterr().err and contents(tmp_path) == before


def test_sources_that_cannot_serve_are_named(sources, tmp_path, capsys):
    (tmp_path / "pool/cup").mkdir(parents=True)
    Image.new("RGB", (20, 20)).save(tmp_path / "pool/cup/a.png")
    for given, flags, cause in (
        ((tmp_path / "pool", sources[1]), [], "no object has a view to hold back"),
        ((tmp_path / "pool", sources[1]), ["--val", 0], "a.png: is all clear or all opaque"),
        ((sources[0], tmp_path / "pool"), [], "one scene cannot be on both sides"),
        ((sources[1], sources[1]), [], "has no pool.json"),
    ):
        assert main(arguments(given, tmp_path / "out", *flags)) == 1
        assert cause in capsys.readouterr().err
    assert main(arguments(sources, tmp_path)) == 1
    assert "was not composed" in capsys.readouterr().err
