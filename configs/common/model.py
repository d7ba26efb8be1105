"""HAISTA on Detectron2's standard Mask R-CNN R50-FPN, under the same keys."""

from detectron2.config import LazyCall as L
from detectron2.layers import ShapeSpec
from detectron2.modeling import FPN, ResNet, roi_heads
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.poolers import ROIPooler
from detectron2.modeling.proposal_generator import RPN, StandardRPNHead

from haista_d2.modeling import HaistaRCNN, HaistaStem, resnet_stages

_strides = [4, 8, 16, 32, 64]
_levels = ["p2", "p3", "p4", "p5", "p6"]


def _pooler(size):
    scales = [1 / stride for stride in _strides[:4]]
    return L(ROIPooler)(output_size=size, scales=scales, sampling_ratio=0, pooler_type="ROIAlignV2")


def _pooled(pooler):
    side = "${..." + pooler + ".output_size}"
    return L(ShapeSpec)(channels="${....backbone.out_channels}", height=side, width=side)


_resnet = L(ResNet)(
    stem=L(HaistaStem)(norm="FrozenBN", fourth_filter="paper"),
    # stride_in_1x1 follows the initial weights.
    stages=L(resnet_stages)(depth=50, norm="FrozenBN", stride_in_1x1=False, num_groups=1, width_per_group=64),
    out_features=["res2", "res3", "res4", "res5"],
    # HaistaStem's filters learn whatever this is.
    freeze_at=0,
)

_rpn = L(RPN)(
    in_features=_levels,
    anchor_generator=L(DefaultAnchorGenerator)(
        strides=_strides, sizes=[[8 * stride] for stride in _strides], aspect_ratios=[0.5, 1.0, 2.0], offset=0.0
    ),
    head=L(StandardRPNHead)(in_channels="${...backbone.out_channels}", num_anchors=3),
    box2box_transform=L(Box2BoxTransform)(weights=[1.0, 1.0, 1.0, 1.0]),
    anchor_matcher=L(Matcher)(thresholds=[0.3, 0.7], labels=[0, -1, 1], allow_low_quality_matches=True),
    batch_size_per_image=256,
    positive_fraction=0.5,
    # In training, and in evaluation.
    pre_nms_topk=[2000, 1000],
    post_nms_topk=[1000, 1000],
    nms_thresh=0.7,
)

_heads = L(roi_heads.StandardROIHeads)(
    # Follows the training file.
    num_classes=80,
    proposal_matcher=L(Matcher)(thresholds=[0.5], labels=[0, 1], allow_low_quality_matches=False),
    batch_size_per_image=512,
    positive_fraction=0.25,
    box_in_features=_levels[:4],
    box_pooler=_pooler(7),
    box_head=L(roi_heads.FastRCNNConvFCHead)(
        input_shape=_pooled("box_pooler"), conv_dims=[], conv_norm="", fc_dims=[1024, 1024]
    ),
    box_predictor=L(roi_heads.FastRCNNOutputLayers)(
        input_shape=L(ShapeSpec)(channels="${...box_head.fc_dims.0}"),
        num_classes="${..num_classes}",
        box2box_transform=L(Box2BoxTransform)(weights=[10.0, 10.0, 5.0, 5.0]),
        # COCO's or LVIS's, whichever the validation file is.
        test_score_thresh="${oc.select:benchmark.score_threshold,0.05}",
        test_topk_per_image="${oc.select:benchmark.max_detections,100}",
    ),
    mask_in_features=_levels[:4],
    mask_pooler=_pooler(14),
    mask_head=L(roi_heads.MaskRCNNConvUpsampleHead)(
        input_shape=_pooled("mask_pooler"), num_classes="${..num_classes}", conv_dims=[256] * 5, conv_norm=""
    ),
)

model = L(HaistaRCNN)(
    backbone=L(FPN)(
        bottom_up=_resnet,
        in_features="${.bottom_up.out_features}",
        out_channels=256,
        norm="",
        top_block=L(LastLevelMaxPool)(),
    ),
    proposal_generator=_rpn,
    roi_heads=_heads,
    # Section 3.4, times 255.
    input_format="RGB",
    pixel_mean=[123.675, 116.28, 103.53, 127.5],
    pixel_std=[58.395, 57.12, 57.375, 51.0],
    background="${oc.select:data.background,constant}",
)
