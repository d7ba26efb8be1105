"""The paper's model. Importing this package enters it in Detectron2's registries."""

from .backbone import HaistaStem, build_haista_resnet_fpn_backbone, resnet_stages
from .rcnn import HaistaRCNN, MaskRCNN
from .weights import load_pretrained

__all__ = [
    "HaistaRCNN",
    "HaistaStem",
    "MaskRCNN",
    "build_haista_resnet_fpn_backbone",
    "load_pretrained",
    "resnet_stages",
]
