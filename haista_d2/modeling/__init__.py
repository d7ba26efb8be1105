"""The paper's model and the zoom model. Importing this package enters them in Detectron2's registries."""

from .backbone import HaistaStem, build_haista_resnet_fpn_backbone, resnet_stages
from .rcnn import HaistaRCNN, MaskRCNN
from .weights import load_pretrained
from .zoom import HaistaZoom

__all__ = [
    "HaistaRCNN",
    "HaistaStem",
    "HaistaZoom",
    "MaskRCNN",
    "build_haista_resnet_fpn_backbone",
    "load_pretrained",
    "resnet_stages",
]
