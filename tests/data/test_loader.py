import copy
import itertools

import detectron2.data.transforms as T
import numpy as np
import pytest
from detectron2.data import DatasetCatalog

from haista_d2 import HaistaError
from haista_d2.data import PSOBMapper, build_train_loader, register_psob_instances
from haista_d2.data import loader as loader_module
from haista_d2.modeling.zoom.mapper import ZoomMapper

MAPPER = PSOBMapper(True, augmentations=[T.RandomFlip(), T.ResizeScale(0.5, 2, 64, 64), T.FixedSizeCrop((64, 64))])


@pytest.fixture
def records(coco):
    register_psob_instances("pets", {}, coco, coco.parent)
    return DatasetCatalog.get("pets")


def samples(records, steps, **options):
    loader = build_train_loader(records, **{"mapper": MAPPER, "total_batch_size": 2, "copy_paste": 0.5} | options)
    return [sample["image"].numpy().tobytes() for batch in itertools.islice(loader, steps) for sample in batch]


def test_every_sample_differs_and_the_seed_alone_decides(records):
    expected = samples(records, 6)
    assert len(set(expected)) == 12
    assert samples(records, 6, num_workers=2) == expected
    assert samples(records, 3, start_iter=3) == expected[6:]
    assert not set(samples(records, 6, seed=1)) & set(expected)


def test_ranks_share_the_samples_of_one_process(records, monkeypatch):
    expected = samples(records, 4)
    monkeypatch.setattr(loader_module.comm, "get_world_size", lambda: 2)
    for rank in (0, 1):
        monkeypatch.setattr(loader_module.comm, "get_rank", lambda rank=rank: rank)
        assert samples(records, 4) == expected[rank::2]


def test_copy_paste_brings_more_objects(records):
    def most_targets(chance):
        loader = build_train_loader(records, mapper=MAPPER, total_batch_size=30, copy_paste=chance)
        return max(len(sample["instances"]) for sample in next(iter(loader)))

    assert most_targets(0) == 2 < most_targets(1)


def test_a_mapper_may_return_none(records):
    def picky(record):
        return record if record["image_id"] == 2 else None

    assert {
        sample["image_id"] for sample in next(iter(build_train_loader(records, mapper=picky, total_batch_size=8)))
    } == {2}
    with pytest.raises(HaistaError, match="returned None"):
        next(iter(build_train_loader(records[:1], mapper=picky, total_batch_size=1)))


def test_rare_classes_are_repeated():
    records = [{"id": n, "annotations": [{"category_id": int(n == 0)}]} for n in range(100)]
    loader = build_train_loader(records, mapper=dict, total_batch_size=104, repeat_threshold=0.25)
    # The square root of 0.25 over 0.01.
    assert sorted(record["id"] for record in next(iter(loader))) == [0] * 5 + list(range(1, 100))


@pytest.mark.parametrize("mapper", [MAPPER, ZoomMapper(True)], ids=["rcnn", "zoom"])
def test_workers_start_under_spawn_as_on_windows_and_macos(records, mapper):
    alone, spawned = (build_train_loader(records, mapper=mapper, total_batch_size=2, num_workers=n) for n in (0, 1))
    spawned.multiprocessing_context = "spawn"
    for ours, theirs in zip(next(iter(alone)), next(iter(spawned)), strict=True):
        assert np.array_equal(ours["image"], theirs["image"])
        assert "instances" not in ours or np.array_equal(*(one["instances"].gt_masks.tensor for one in (ours, theirs)))


def test_packed_records_reach_the_mapper_as_plain_ones(coco):
    for name in ("plain", "packed"):
        register_psob_instances(name, {}, coco, coco.parent, packed=name == "packed")
    plain, packed = (DatasetCatalog.get(name) for name in ("plain", "packed"))
    served = next(iter(build_train_loader(packed, mapper=dict, total_batch_size=4, sampler=range(4))))
    assert served == copy.deepcopy(packed) == plain and plain[0]["annotations"][0]["segmentation"][0][:2] == [5, 6]
