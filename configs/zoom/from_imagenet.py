"""The first stage of the bundled weights: from an ImageNet ResNet-18, on the widest range of hands."""

from detectron2.config import LazyCall as L
from fvcore.common.param_scheduler import LinearParamScheduler

from haista_d2.evaluation import IoUEvaluator
from haista_d2.modeling import HaistaZoom, ZoomMapper, object_records

from ..common.data import data, dataloader
from ..common.optim import cosine as lr_multiplier
from ..common.optim import muon as optimizer
from ..common.train import train

data.update(class_agnostic=True, stroke_width=2, background="zeros")

model = L(HaistaZoom)(
    # Crop sides in pixels: of the first pass, and the least and the most of the second.
    first_side=112,
    small_side=128,
    large_side=256,
    stroke_width="${data.stroke_width}",
    # In training, this share of a batch, its largest objects, gets these sides in turn.
    large_share=0.3,
    train_sides=[192, 224, 256],
    # The chance that the second pass corrects a given mask with one more stroke.
    corrections=0.25,
)

dataloader.train.dataset = L(object_records)(names="haista_train")
dataloader.train.mapper = L(ZoomMapper)(
    is_train=True,
    # How objects are sketched: any hand, a preset of the simulator, or None to train on stored strokes alone.
    style="any",
    # The chance that an object's stored strokes are used, if it has any.
    stored=0.5,
    # From 0 to 1: scales the chances of sparse, sloppy and dotted sketches, and of turned crops.
    unusual=1.0,
    # The shares of pasted samples that are moved objects, partly hidden ones and generated thin shapes.
    pasting=[0.4, 0.25, 0.35],
    # The least share of a partly hidden object that stays in view.
    visible=0.4,
    # Megabytes of decoded objects that each process keeps.
    cache=2000,
)
# Here a batch is objects, and copy_paste is the chance that one is pasted together.
dataloader.train.update(total_batch_size=26, copy_paste=0.35, num_workers=0)
# The style is used only if the file has no strokes at all.
dataloader.test.mapper = L(ZoomMapper)(is_train=False, style="test")
dataloader.evaluator = L(IoUEvaluator)(
    dataset_name="${..test.dataset.names}", output_dir="${train.output_dir}/inference", pictures=12
)

optimizer.lr = 1.3e-3
optimizer.params.resnet_factor = 0.12
# The second stage takes the rate on down to 0.
lr_multiplier.update(scheduler=L(LinearParamScheduler)(start_value=1.0, end_value=6 / 11), warmup_length=0.044)

train.update(init_checkpoint="timm/resnet18.tv_in1k", epochs=None, default_iter=5000, clip_gradients=2.0)
train.checkpointer.period = 500
train.output_dir = "output/zoom_from_imagenet"
