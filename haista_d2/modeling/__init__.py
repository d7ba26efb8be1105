"""The paper's model, the zoom model and the baselines. Importing this enters them in Detectron2's registries."""

from .accelerated import accelerate
from .backbone.resnet import HaistaStem, build_haista_resnet_fpn_backbone, resnet_stages
from .instances import to_instances
from .meta_arch.joined import JoinedStrokes
from .meta_arch.mask2former import BareBackbone, Mask2Former
from .meta_arch.rcnn import HaistaRCNN, MaskRCNN
from .predictor import HaistaPredictor
from .weights.loading import load_pretrained
from .zoom.mapper import ZoomMapper, object_records
from .zoom.meta_arch import HaistaZoom

__all__ = [
    "BareBackbone",
    "HaistaPredictor",
    "HaistaRCNN",
    "HaistaStem",
    "HaistaZoom",
    "JoinedStrokes",
    "Mask2Former",
    "MaskRCNN",
    "ZoomMapper",
    "accelerate",
    "build_haista_resnet_fpn_backbone",
    "load_pretrained",
    "object_records",
    "resnet_stages",
    "to_instances",
]
