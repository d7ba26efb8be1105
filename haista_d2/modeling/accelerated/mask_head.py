"""A mask head that draws each object in its own class alone. All of LVIS's would take a gigabyte an image."""

from typing import Any

import torch
from detectron2.modeling.roi_heads import MaskRCNNConvUpsampleHead
from detectron2.modeling.roi_heads.mask_head import mask_rcnn_inference, mask_rcnn_loss
from detectron2.structures import Instances
from torch import nn


class OwnClassMaskHead(MaskRCNNConvUpsampleHead):
    """Shares a stock head's layers, and has its losses and masks."""

    def __init__(self, stock: MaskRCNNConvUpsampleHead) -> None:
        nn.Sequential.__init__(self)
        for name, layer in stock.named_children():
            self.add_module(name, layer)
        self.loss_weight, self.vis_period = stock.loss_weight, stock.vis_period

    @staticmethod
    def fits(module: Any) -> bool:
        return type(module) is MaskRCNNConvUpsampleHead and module.predictor.out_channels > 1

    def forward(self, x: torch.Tensor, instances: list[Instances]) -> dict[str, torch.Tensor] | list[Instances]:
        *layers, predictor = self.children()
        for layer in layers:
            x = layer(x)
        classes = torch.cat([one.gt_classes if self.training else one.pred_classes for one in instances])
        # Unlike `flatten`, this gives the gradient the weight's own layout, which DistributedDataParallel wants.
        filters = predictor.weight.as_strided(predictor.weight.shape[:2], predictor.weight.stride()[:2])
        weight, bias = (values.index_select(0, classes) for values in (filters, predictor.bias))
        pixels = x.permute(0, 2, 3, 1).flatten(1, 2)
        logits = torch.baddbmm(bias[:, None, None], pixels, weight[..., None])
        # Detectron2 takes a single channel for that of any class.
        logits = logits.float().view(len(x), 1, *x.shape[2:])
        if self.training:
            return {"loss_mask": mask_rcnn_loss(logits, instances, self.vis_period) * self.loss_weight}
        mask_rcnn_inference(logits, instances)
        return instances
