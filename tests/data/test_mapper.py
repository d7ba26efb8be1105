import copy

import detectron2.data.transforms as T
import numpy as np
import pytest
import torch
from detectron2.config import get_cfg
from detectron2.data import DatasetCatalog, DatasetMapper, MetadataCatalog
from detectron2.data import detection_utils as utils
from PIL import Image
from pycocotools.coco import COCO
from scipy.ndimage import binary_erosion, distance_transform_edt

from haista_d2.data import PSOBMapper, register_psob_instances
from haista_d2.data.scene import Scene, copy_paste
from haista_d2.formats import masks, read_psob
from haista_d2.formats.psob import get_strokes
from haista_d2.formats.sketch import sketch_file
from haista_d2.strokes import PRESETS, attention_map
from haista_d2.strokes.occlusion import Target
from haista_d2.structures import Patch
from helpers import as_lvis_v1, box_object, random_polygon, ring, save, small_file


def load(folder, content):
    name = f"set{len(DatasetCatalog)}"
    register_psob_instances(name, {}, save(folder, content), folder)
    return DatasetCatalog.get(name)


def jitter(low=0.3, high=2.0):
    return [T.RandomFlip(), T.ResizeScale(low, high, 96, 96), T.FixedSizeCrop((96, 96))]


def traced(content):
    """Gives every object one stroke, all around it."""
    for entry in content["annotations"]:
        polygon = entry["segmentation"][0]
        entry["strokes"] = [{"points": polygon + polygon[:2], "source": "human"}]
    return content


def as_rle(entry):
    entry["segmentation"] = masks.encode(masks.decode(entry["segmentation"], (60, 80)))


def test_registration_keeps_strokes_and_numbers_classes(tmp_path):
    register_psob_instances("pets", {"note": "mine"}, save(tmp_path, traced(small_file())), tmp_path)
    objects = DatasetCatalog.get("pets")[0]["annotations"]
    assert [(entry["category_id"], len(entry["strokes"])) for entry in objects] == [(0, 1), (1, 1)]
    metadata = MetadataCatalog.get("pets")
    assert (metadata.thing_classes, metadata.note) == (["cat", "dog"], "mine")
    assert metadata.thing_dataset_id_to_contiguous_id == {3: 0, 17: 1}


def test_lvis_v1_finds_photos_in_both_folders(tmp_path):
    records = load(tmp_path, as_lvis_v1(small_file(2)))
    assert [record["file_name"] for record in records] == [f"{tmp_path}/train2017/1.png", f"{tmp_path}/val2017/2.png"]


@pytest.mark.parametrize("image_format", ["RGB", "BGR"])
@pytest.mark.parametrize("seed", range(4))
def test_colours_equal_the_stock_mappers_and_the_map_has_two_values(tmp_path, seed, image_format):
    record = load(tmp_path, traced(small_file(1)))[0]
    options = {"augmentations": [*jitter(), T.RandomBrightness(0.5, 1.5)], "image_format": image_format}
    np.random.seed(seed)
    ours = PSOBMapper(False, **options)(record)["image"]
    np.random.seed(seed)
    assert torch.equal(ours[:3], DatasetMapper(False, **options)(record)["image"])
    assert ours[3].unique().tolist() == [10, 255]


@pytest.mark.parametrize("image_format", ["RGB", "BGR"])
@pytest.mark.parametrize("seed", range(8))
def test_training_colours_and_rle_masks_are_those_of_the_stock_transforms(tmp_path, seed, image_format):
    content = small_file(1)
    blocks = np.kron(np.random.default_rng(seed).random((6, 8)) < 0.5, np.ones((10, 10), np.uint8))
    content["annotations"] = [content["annotations"][0] | {"segmentation": masks.encode(blocks)}]
    record = load(tmp_path, content)[0]
    np.random.seed(seed)
    ours, twin = (PSOBMapper(True, augmentations=jitter(), image_format=image_format, use_strokes=s) for s in (1, 0))
    sample = ours(record)
    np.random.seed(seed)
    assert torch.equal(sample["image"][:3], twin(record)["image"])

    np.random.seed(seed)
    np.random.randint(2**31, size=2)  # The mapper seeds its strokes first.
    stock = T.AugInput(utils.read_image(record["file_name"], image_format))
    transforms = T.AugmentationList(jitter())(stock)
    assert np.abs(sample["image"][:3].permute(1, 2, 0).numpy().astype(int) - stock.image).max() <= 2
    expected = transforms.apply_segmentation(blocks * 7)
    # A pixel's centre can fall exactly between two of the source's.
    assert (sample["instances"].gt_masks.tensor[0].numpy() != (expected == 7)).mean() < 0.02


@pytest.mark.parametrize("rle", [False, True])
def test_strokes_stay_on_their_objects_edge(tmp_path, rle):
    content = traced(small_file(1))
    if rle:
        as_rle(content["annotations"][0])
    record = load(tmp_path, content)[0]
    before = copy.deepcopy(record)
    mapper = PSOBMapper(True, augmentations=jitter(), sketch_all=1, stroke_width=1)
    np.random.seed(0)
    for _ in range(30):
        sample = mapper(record)
        drawn = sample["image"][3].numpy() == 255
        objects = sample["instances"].gt_masks.tensor.numpy()
        edges = np.any([mask & ~binary_erosion(mask) for mask in objects], axis=0)
        assert distance_transform_edt(~edges)[drawn].max() <= 2
        # Where the crop cuts an object, it has an edge without a stroke.
        assert distance_transform_edt(~drawn)[1:-1, 1:-1][edges[1:-1, 1:-1]].max() <= 2
    assert record == before


@pytest.mark.parametrize("seed", range(10))
def test_masks_equal_pycocotools(tmp_path, seed):
    rng, content = np.random.default_rng(seed), small_file(1)
    for entry in content["annotations"]:
        entry["segmentation"] = [random_polygon(rng, rng.uniform(5, 55, 2), 20).ravel().tolist() for _ in range(2)]
    found = PSOBMapper(True, use_strokes=False)(load(tmp_path, content)[0])["instances"]
    expected = [COCO(tmp_path / "data.json").annToMask(entry) for entry in content["annotations"]]
    assert np.array_equal(found.gt_masks.tensor, expected)
    assert torch.equal(found.gt_boxes.tensor, found.gt_masks.get_bounding_boxes().tensor)


def test_a_flip_mirrors_the_map_exactly(tmp_path):
    content = small_file(1)
    content["annotations"][0]["strokes"] = [{"points": [10.5, 20.5, 30.2, 8.9]}]
    record = load(tmp_path, content)[0]
    flipped = PSOBMapper(False, augmentations=[T.RandomFlip(1)])(record)["image"]
    assert torch.equal(flipped, PSOBMapper(False)(record)["image"].flip(2))


def test_padding_adds_nothing_to_masks_or_strokes(tmp_path):
    content = traced(small_file(1))
    as_rle(content["annotations"][0])
    # The crop cuts the dog, whose remainder would reach into the padding.
    augmentations = [T.CropTransform(0, 0, 50, 60), T.FixedSizeCrop((100, 100))]
    sample = PSOBMapper(True, augmentations=augmentations, sketch_all=1, stroke_width=1)(load(tmp_path, content)[0])
    assert sorted(sample["instances"].gt_masks.tensor.sum((1, 2)).tolist()) == [6 * 33, 29 * 25]
    assert (sample["image"][3, :, 50:] == 10).all()


def test_boxes_come_from_masks_even_crossed_ones(tmp_path):
    content = small_file(1)
    content["annotations"][0]["bbox"] = [60, 0, 5, 5]
    content["annotations"][1]["segmentation"] = [[44, 20, 70, 54, 70, 20, 44, 54]]
    mapper = PSOBMapper(True, augmentations=[T.FixedSizeCrop((60, 80))], use_strokes=False)
    sample = mapper(load(tmp_path, content)[0])
    assert sample["instances"].gt_boxes.tensor.numpy() == pytest.approx(
        np.array([[5, 6, 34, 31], [44, 20, 70, 54]]), abs=1
    )
    assert len(sample["image"]) == 3


def test_exif_rotation_applies_before_the_annotations(tmp_path):
    record = load(tmp_path, small_file(1))[0]
    expected = PSOBMapper(False)(record)["image"]
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.open(record["file_name"]).rotate(180).save(record["file_name"], exif=exif)
    assert torch.equal(PSOBMapper(False)(record)["image"], expected)


def test_only_sketched_objects_are_targets_from_one_to_twenty(tmp_path):
    content = small_file(1)
    content["images"][0].update(width=200, height=160)
    corners = [(40 * (n % 5) + 10, 40 * (n // 5) + 10) for n in range(20)]
    content["annotations"] = [box_object(n, 1, 3, x, y, x + 20, y + 20) for n, (x, y) in enumerate(corners)]
    record, counts, maps = load(tmp_path, content)[0], set(), set()
    np.random.seed(0)
    for _ in range(40):
        sample = PSOBMapper(True)(record)
        drawn = {(x // 40, y // 40) for y, x in (sample["image"][3] == 255).nonzero().tolist()}
        assert drawn == {(x // 40, y // 40) for x, y in sample["instances"].gt_boxes.get_centers().tolist()}
        counts.add(len(drawn))
        maps.add(sample["image"][3].numpy().tobytes())
    assert {1, 20} < counts
    assert len(maps) == 40
    assert len(PSOBMapper(True, use_strokes=False)(record)["instances"]) == 20


def test_stored_strokes_come_first_and_crowds_never(tmp_path):
    content = small_file(1)
    content["annotations"][1]["strokes"] = [{"points": [44, 21, 60, 21]}]
    content["annotations"].append(box_object(9, 1, 3, 0, 40, 20, 60, iscrowd=1))
    record = load(tmp_path, content)[0]
    np.random.seed(0)
    assert {tuple(PSOBMapper(True)(record)["instances"].gt_classes.tolist()) for _ in range(20)} == {(1,), (1, 0)}
    only_stored = PSOBMapper(True, style=None)(record)
    assert np.array_equal(only_stored["image"][3], attention_map([ring([44, 21, 60, 21])], (60, 80)))


def test_evaluation_sees_the_strokes_and_no_truth(tmp_path):
    content = small_file(2)
    content["annotations"][0]["strokes"] = [{"points": [5, 6, 20, 6]}]
    sketched, unsketched = load(tmp_path, content)
    sample = PSOBMapper(False)(sketched)
    assert set(sample) == {"image", "image_id", "file_name", "height", "width", "strokes", "ids"}
    assert np.array_equal(sample["image"][3], attention_map([ring([5, 6, 20, 6])], (60, 80)))
    assert (PSOBMapper(False)(unsketched)["image"][3] == 10).all()
    assert (PSOBMapper(False, blank=True)(sketched)["image"][3] == 10).all()


def test_a_file_without_strokes_gets_those_of_haista_simulate(tmp_path):
    record = load(tmp_path, small_file(1))[0]
    file = read_psob(tmp_path / "data.json")
    sketch_file(file, PRESETS["test"], seed=0)
    strokes = [stroke for entry in file.annotations for stroke in get_strokes(entry)]
    assert np.array_equal(PSOBMapper(False)(record)["image"][3], attention_map(strokes, (60, 80)))


@pytest.mark.parametrize("donor_size", [(40, 60), (50, 34)])
def test_copy_paste_cuts_masks_and_strokes_alike(donor_size):
    def target(size, x0, x1, label, stroke):
        mask = np.zeros(size, bool)
        mask[10:30, x0:x1] = True
        return Target(Patch(mask), label, [ring(stroke)])

    wide, hidden = target((40, 60), 5, 50, 0, [5, 15, 49, 15]), target((40, 60), 22, 28, 1, [22, 20, 27, 20])
    scene = Scene(np.zeros((40, 60, 3), np.uint8), [wide, hidden])
    donor = Scene(np.full((*donor_size, 3), 200, np.uint8), [target(donor_size, 20, 30, 2, [20, 10, 29, 10])])
    result = copy_paste(scene, donor)
    cut, pasted = result.targets
    assert (cut.label, cut.mask.area, pasted.label, pasted.mask.area) == (0, 20 * 35, 2, 20 * 10)
    assert [(stroke[0, 0], stroke[-1, 0]) for stroke in cut.strokes] == [(5, 19), (30, 49)]
    assert pasted.strokes[0].tolist() == [[20, 10], [29, 10]]
    assert np.array_equal(result.image[..., 0] == 200, pasted.mask.full((40, 60)))


@pytest.mark.parametrize("is_train", [True, False])
def test_a_yacs_config_gives_the_stock_mappers_image(tmp_path, is_train):
    cfg, record = get_cfg(), load(tmp_path, small_file())[0]
    cfg.INPUT.update(MIN_SIZE_TRAIN=(90, 120), MIN_SIZE_TEST=75)
    cfg.INPUT.CROP.ENABLED = True
    samples = []
    for mapper in (DatasetMapper(cfg, is_train), PSOBMapper(cfg, is_train, sketch_all=1.0)):
        # The mapper draws one seed before its augmentations do.
        np.random.seed(0)
        np.random.randint(2**31, size=2 * isinstance(mapper, DatasetMapper))
        samples.append(mapper(record))
    stock, ours = samples
    assert (ours["image"][:3].int() - stock["image"].int()).abs().max() <= 2 * is_train
    assert ours["image"][3].max() == 255 and ("instances" in ours) == is_train
