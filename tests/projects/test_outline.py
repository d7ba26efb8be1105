import numpy as np
import pytest
import shapely
import timm
import torch
from detectron2.modeling import META_ARCH_REGISTRY
from safetensors.torch import save_file
from torch.nn import functional as F

from haista_d2 import HaistaError, Predictor
from haista_d2.cli import main
from haista_d2.formats import read_psob
from haista_d2.modeling.weights.files import read_weights
from helpers import fill, metrics, overlap, random_polygon
from synthgen.outline.centre import CentreRegressor
from synthgen.outline.files import write_rough_files
from synthgen.outline.mapper import OutlineMapper
from synthgen.outline.rays import directions, mass_centre, polygon_mask, ray_lengths
from synthgen.outline.regressor import translate
from synthgen.outline.square import from_square, square
from synthgen.outline.trained import Outliner
from synthgen.samples import toy_photo


@pytest.mark.parametrize("seed", range(5))
def test_rays_and_centres_equal_shapelys(seed):
    rng = np.random.default_rng(seed)
    corners = random_polygon(rng)
    mask, polygon, anchor = fill([corners], (200, 200)), shapely.Polygon(corners), rng.uniform(80, 120, 2)
    crossings = (shapely.LineString([anchor, anchor + 300 * way]) & polygon for way in directions(16))
    farthest = [np.hypot(*(shapely.get_coordinates(line) - anchor).T).max() for line in crossings]
    assert np.median(np.abs(ray_lengths(mask, anchor, 16) - farthest)) < 0.5
    assert mass_centre(mask) == pytest.approx(polygon.centroid.coords[0], abs=0.2)


def test_a_ray_ends_at_the_far_side_of_a_gap_and_is_0_where_it_misses():
    mask = np.zeros((20, 40), bool)
    mask[8:12, 12:15] = mask[8:12, 25:30] = True
    assert ray_lengths(mask, np.array([5.0, 10.0]), 4).tolist() == [25, 0, 0, 0]


def test_the_translation_layer_is_a_convolution_with_one_tap():
    features = torch.rand(1, 3, 8, 8)
    kernel = torch.zeros(3, 1, 7, 7)
    kernel[:, :, 3 - 1, 3 + 2] = 1
    moved = translate(features, torch.tensor([[0.5 + 2 / 8, 0.5 - 1 / 8]]), 8)
    assert torch.allclose(moved, F.conv2d(features, kernel, padding=3, groups=3))


@pytest.mark.parametrize("size", [(90, 300), (300, 90), (20, 20)])
def test_points_come_back_from_the_square(size):
    image = np.zeros((*size, 3), np.uint8)
    image[size[0] // 5 : size[0] // 2, size[1] // 2 : size[1] * 4 // 5] = 255
    centre = from_square(mass_centre(square(image, 64)[..., 0] > 127) / 64, size)
    assert centre == pytest.approx(mass_centre(image[..., 0] > 0), abs=max(size) / 100)


def test_training_shifts_the_anchor_and_recomputes_the_rays(made_pool, tmp_path):
    write_rough_files(tmp_path, made_pool[0])
    file = read_psob(tmp_path / "train.json")
    record = file.images[1] | {"annotations": file.annotations[:1]}
    np.random.seed(0)
    samples = [OutlineMapper(True, side=64)(record) for _ in range(30)]
    assert 0.04 < np.std([sample["anchors"] - sample["centre"] for sample in samples]) < 0.1
    for sample in samples:
        tips = 64 * (sample["anchors"][:, None] + sample["lengths"][..., None] * directions(16))
        mask = shapely.MultiPoint(np.argwhere(sample["mask"] > 127)[:, ::-1] + 0.5)
        assert shapely.distance(shapely.points(tips[sample["lengths"] > 0]), mask).max() < 1


def test_vgg_features_equal_timms(tmp_path):
    theirs = timm.models.vgg.VGG(timm.models.vgg.cfgs["vgg16"], mlp_ratio=0.01).features
    save_file({f"features.{key}": value for key, value in theirs.state_dict().items()}, tmp_path / "vgg.safetensors")
    model, images = CentreRegressor(side=32), torch.randn(1, 3, 32, 32)
    model.load_weights(read_weights(tmp_path / "vgg.safetensors", "torchvision"), whole=False)
    assert torch.allclose(model.bottom_up(images), theirs(images), atol=1e-6)
    with pytest.raises(HaistaError, match="does not fit"):
        model.load_weights(read_weights("bundled"), whole=False)


@pytest.mark.parametrize(
    ("name", "key", "smaller"),
    [
        ("centre_vgg16", "centre/error", ["model.side=32"]),
        ("outline_hourglass", "outline/IoU-shifted", ["model.side=64", "model.stacks=2", "model.rays=12"]),
    ],
)
def test_the_papers_configs_train_and_evaluate(made_pool, tmp_path, name, key, smaller):
    data = [f"data.raw_dir={made_pool[0]}", "data.val_objects=['tea*']", f"train.output_dir={tmp_path}"]
    small = [*smaller, "train.max_iter=2", "dataloader.train.total_batch_size=2", "train.init_checkpoint="]
    assert main(["train", "--config-file", f"projects/synthgen/configs/{name}.py", *data, *small]) == 0
    assert main(["train", "--config-file", str(tmp_path / "config.yaml"), "--eval-only"]) == 0
    first, again = metrics(tmp_path)[-2:]
    assert first[key] == again[key]
    assert "teapot" not in (tmp_path / "generated_data/train.json").read_text()
    assert (tmp_path / "inference/pictures/0001.jpg").is_file()
    assert {"CentreRegressor", "OutlineRegressor"} <= dict(META_ARCH_REGISTRY).keys()
    with pytest.raises(HaistaError, match="makes no masks"):
        Predictor(tmp_path)


def test_trained_models_outline_a_new_view_from_the_photo_alone(made_pool):
    (runs,) = (made_pool[1] / "_models").glob("*/")
    photo, truth = toy_photo("mushroom", 25, 200, np.random.default_rng(0))
    outline = Outliner(runs / "centre", runs / "outline")(photo)
    assert overlap(polygon_mask(outline.tips, truth.shape), truth) > 0.7
    assert overlap(outline.probabilities > 100, truth) > 0.8
    with pytest.raises(HaistaError, match="is no CentreRegressor"):
        Outliner(runs / "outline", runs / "centre")
