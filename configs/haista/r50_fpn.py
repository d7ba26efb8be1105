"""The paper's model and recipe."""

from ..common.data import data, dataloader
from ..common.model import model
from ..common.optim import sgd as optimizer
from ..common.optim import steps as lr_multiplier
from ..common.train import train

train.init_checkpoint = "timm/resnet50.tv_in1k"
train.output_dir = "output/haista_r50_fpn"
