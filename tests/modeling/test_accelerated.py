"""The accelerated layers give what Detectron2's own give."""

import copy

import numpy as np
import pytest
import torch
from detectron2.config import instantiate
from detectron2.layers import Conv2d, ShapeSpec, get_norm
from detectron2.modeling.poolers import ROIPooler
from detectron2.modeling.proposal_generator import StandardRPNHead
from detectron2.modeling.roi_heads import MaskRCNNConvUpsampleHead
from detectron2.structures import BitMasks, Boxes, Instances
from detectron2.utils.events import EventStorage

from haista_d2 import HaistaError, get_config
from haista_d2.data.patch_masks import PatchMasks
from haista_d2.engine.build import build_model
from haista_d2.modeling.accelerated import LAYERS, accelerate, fixed_weights
from haista_d2.modeling.accelerated.folded_conv import FoldedConv
from haista_d2.modeling.accelerated.mask_head import OwnClassMaskHead
from haista_d2.modeling.accelerated.pooler import GatherPooler
from haista_d2.modeling.accelerated.rpn_head import SparseRPNHead
from haista_d2.structures import Patch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def boxes(count, height, width):
    """From under a pixel to past the image, flat and tall, and one without area."""
    centres, sides = torch.rand(count, 2) * torch.tensor([width, height]), 700 ** torch.rand(count, 2) - 0.7
    sides[:1] = 0
    return torch.cat([centres - sides / 2, centres + sides / 2], dim=1)


def pyramid(channels=6):
    return [torch.randn(2, channels, 320 // stride, 448 // stride, requires_grad=True) for stride in (4, 8, 16, 32)]


@pytest.mark.parametrize(("size", "samples"), [(7, 0), (14, 0), (7, 2), (5, 1)])
@pytest.mark.parametrize("counts", [(150, 90), (0, 5), (0, 0)])
def test_the_pooler_and_its_gradient_equal_roi_align(size, samples, counts):
    stock = ROIPooler(size, [1 / 4, 1 / 8, 1 / 16, 1 / 32], samples, "ROIAlignV2", canonical_box_size=64)
    features, wanted = pyramid(), [Boxes(boxes(count, 320, 448)) for count in counts]
    expected, found = stock(features, wanted), GatherPooler(stock)(features, wanted)
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)
    weights = torch.randn_like(expected)
    gradients = [torch.autograd.grad(pooled, features, weights) for pooled in (found, expected)]
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=1e-4)


def test_bfloat16_features_do_not_move_the_boxes():
    stock = ROIPooler(7, [1 / 4], 0, "ROIAlignV2")
    features, wanted = torch.randn(1, 8, 16, 600).bfloat16(), [Boxes(torch.tensor([[2001.0, 3, 2042.5, 50]]))]
    with torch.autocast("cpu", torch.bfloat16):
        found = GatherPooler(stock)([features], wanted)
    torch.testing.assert_close(found.float(), stock([features.float()], wanted), atol=0.02, rtol=0)


@pytest.mark.parametrize("sampled", [0.0, 0.01, 1.0])
def test_the_rpn_head_has_the_stock_gradients(sampled):
    stock, features = StandardRPNHead(in_channels=6, num_anchors=3), pyramid()
    expected, found = ([*logits, *deltas] for logits, deltas in (stock(features), SparseRPNHead(stock)(features)))
    torch.testing.assert_close(found, expected)
    weights = [torch.randn_like(one) * (torch.rand_like(one) < sampled) for one in expected]
    gradients = [torch.autograd.grad(one, [*features, *stock.parameters()], weights) for one in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("norm", ["FrozenBN", "BN"])
def test_a_folded_layer_follows_the_stock_one_through_training_and_evaluation(norm):
    stock = Conv2d(4, 5, 3, stride=2, padding=1, norm=get_norm(norm, 5), activation=torch.relu)
    for value in (stock.norm.weight, stock.norm.bias, stock.norm.running_mean, stock.norm.running_var):
        value.data.uniform_(0.5, 2)
    folded, x = FoldedConv(copy.deepcopy(stock)), torch.randn(2, 4, 9, 9)
    assert folded.state_dict().keys() == stock.state_dict().keys()
    for training in (False, False, True, False):
        for layer in (stock, folded):
            if layer.training != training:
                layer.train(training)
            layer(x).square().mean().backward()
            torch.optim.SGD(layer.parameters(), 0.1).step()
        torch.testing.assert_close(folded.weight.grad, stock.weight.grad)
        with torch.no_grad():
            torch.testing.assert_close(folded(x), stock(x))


@pytest.mark.parametrize("counts", [(3, 2), (0, 0)])
def test_the_mask_head_has_the_stock_loss_gradients_and_masks(counts):
    stock = MaskRCNNConvUpsampleHead(ShapeSpec(6, 7, 7), num_classes=5, conv_dims=[8, 8])
    torch.nn.init.normal_(stock.predictor.weight), torch.nn.init.normal_(stock.predictor.bias)
    x, results = torch.randn(sum(counts), 6, 7, 7), []
    objects = [
        Instances(
            (20, 20),
            proposal_boxes=Boxes(boxes(count, 20, 20)),
            gt_masks=BitMasks(torch.rand(count, 20, 20) > 0.5),
            gt_classes=torch.randint(5, (count,)),
            pred_classes=torch.randint(5, (count,)),
        )
        for count in counts
    ]
    for head in (stock, OwnClassMaskHead(stock)):
        with EventStorage():
            loss = head.train()(x, objects)["loss_mask"]
        gradients = torch.autograd.grad(loss, list(stock.parameters()))
        results.append([loss, *gradients, *(one.pred_masks for one in head.eval()(x, objects))])
    torch.testing.assert_close(*results)


def test_patch_masks_act_as_bitmasks():
    whole = np.zeros((4, 90, 120), bool)
    whole[0, :40, :50], whole[1, 30:, 100:], whole[2, 20:70, 30:80] = True, True, torch.rand(50, 50) > 0.4
    ours, stock = PatchMasks.of(list(map(Patch, whole)), (90, 120)), BitMasks(whole)
    assert torch.equal(ours.get_bounding_boxes().tensor, stock.get_bounding_boxes().tensor)
    assert torch.equal(ours.nonempty(), stock.nonempty())
    for item in (2, slice(1, 3), torch.tensor([True, False, True, False]), torch.tensor([1]), [3, 0, 0]):
        assert torch.equal(copy.copy(ours)[item].to("cpu").tensor, stock[item].tensor)
    assert type(ours.to("meta")) is BitMasks and type(ours[[0]].to("cpu")) is PatchMasks
    picks, wanted = torch.randint(4, (300,)), boxes(300, 90, 120)
    with torch.autocast("cpu", torch.bfloat16):
        found = ours[picks].crop_and_resize(wanted, 28)
    expected = stock[picks].crop_and_resize(wanted, 28)
    # Only a mean of one half, to within rounding, may fall on the other side.
    assert (found != expected).sum() <= 0.001 * expected.sum()


@pytest.mark.parametrize(
    "write", ["tensor = other", "tensor[:] = other", "tensor.copy_(other)", "[:].tensor[:] = other"]
)
def test_a_write_to_patch_masks_is_kept(write):
    masks = PatchMasks.of([Patch(np.ones((4, 4), bool))] * 2, (20, 20))
    other = torch.zeros(2, 20, 20, dtype=torch.bool)
    other[0, 10:, 12:] = True
    exec(f"masks{'' if write[0] == '[' else '.'}{write}", {"masks": masks, "other": other})
    assert torch.equal(masks.to("cpu")[torch.tensor([0, 1])].tensor, other)
    assert masks.get_bounding_boxes().tensor[0].tolist() == [12, 10, 20, 20]
    assert masks.nonempty().tolist() == [True, False]
    crops = masks.crop_and_resize(torch.tensor([[12.0, 10, 20, 20], [0, 0, 4, 4]]), 4)
    assert crops[0].all() and not crops[1].any()


@torch.no_grad()
def test_a_folded_layer_sees_writes_that_leave_no_trace():
    stock = Conv2d(4, 5, 3, norm=get_norm("BN", 5)).eval()
    folded, x = FoldedConv(stock).eval(), torch.randn(2, 4, 9, 9)
    for tensor in (stock.weight, stock.norm.weight, stock.norm.running_var):
        with fixed_weights(folded):
            torch.testing.assert_close(folded(x), stock(x))
        folded(x)
        tensor.data.mul_(2)
        torch.testing.assert_close(folded(x), stock(x))


def test_the_config_chooses_the_layers_and_only_a_cpu_has_any_by_default():
    def layers(model):
        return {type(module).__name__ for module in model.modules()} & LAYERS.keys()

    def built(*overrides):
        return build_model(get_config("quickstart", overrides), torch.device("cpu"), [], None)

    assert layers(built()) == LAYERS.keys() and not get_config("quickstart").train.accelerated.cuda
    assert layers(built("train.accelerated.cpu=[GatherPooler]")) == {"GatherPooler"}
    model = instantiate(get_config("quickstart").model)
    with pytest.raises(HaistaError, match="Pooler: is no accelerated layer"):
        accelerate(model, ["Pooler"])
    elsewhere = copy.deepcopy(model).to("meta")
    accelerate(elsewhere), accelerate(model)
    assert (layers(elsewhere), layers(model)) == (set(), LAYERS.keys())
