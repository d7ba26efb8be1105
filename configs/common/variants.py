"""Changes that several configs make to their parents."""

from detectron2.config import LazyCall as L
from detectron2.modeling.backbone import BasicStem

from haista_d2.modeling import MaskRCNN


def remove_strokes(model, dataloader):
    """Makes HAISTA its RGB-only control, which trains on all objects."""
    model._target_ = MaskRCNN
    model.pixel_mean, model.pixel_std = model.pixel_mean[:3], model.pixel_std[:3]
    del model.background
    resnet = model.backbone.bottom_up
    resnet.stem = L(BasicStem)(in_channels=3, norm=resnet.stem.norm)
    dataloader.train.mapper.use_strokes = False


def add_copy_paste(dataloader, train):
    """Simple Copy-Paste on every sample, for the 50 epochs of Table 1."""
    dataloader.train.copy_paste = 1.0
    train.epochs = 50
