"""The zoom model for every gesture, from an ImageNet ResNet-18 and DINOv2."""

from detectron2.config import LazyCall as L
from fvcore.common.param_scheduler import CompositeParamScheduler, ConstantParamScheduler, LinearParamScheduler

from haista_d2.evaluation import IoUEvaluator
from haista_d2.modeling import HaistaZoom, ZoomMapper, object_records

from ..common.data import data, dataloader
from ..common.optim import cosine as lr_multiplier
from ..common.optim import muon as optimizer
from ..common.train import train

data.update(class_agnostic=True, stroke_width=2, background="zeros")

model = L(HaistaZoom)(
    # Crop sides in pixels: of the first pass, and the least and the most of the second.
    first_side=96,
    small_side=128,
    large_side=256,
    stroke_width="${data.stroke_width}",
    # In training, this share of a batch, its largest objects, gets these sides in turn.
    large_share=0.24,
    train_sides=[176, 192, 208, 256],
    # The probability that the second pass corrects a given mask with one more stroke.
    corrections=0.2,
    # Boxes, clicks and scribbles too. Their first pass reads frozen DINOv2 features.
    gestures=True,
    dino_checkpoint="timm/vit_small_patch14_dinov2.lvd142m",
)

dataloader.train.dataset = L(object_records)(names="haista_train")
dataloader.train.mapper = L(ZoomMapper)(
    is_train=True,
    # How objects are sketched: any style, a preset of the simulator, or None to train on stored strokes alone.
    style="any",
    # The probability that an object's stored strokes are used, if it has any.
    stored=0.5,
    # From 0 to 1: scales the probabilities of sparse, sloppy and dotted sketches, and of turned crops.
    unusual=0.65,
    # The shares of pasted samples that are moved, partly hidden, generated and thin, in a crowd, and seen from above.
    pasting=[0.1, 0.36, 0.14, 0.22, 0.18],
    # The least share of a partly hidden object that stays in view.
    visible=0.25,
    # The shares of the simulated sketches.
    gestures=dict(edge=0.38, box=0.22, clicks=0.27, scribbles=0.13),
    # The probability that a sample is made grey, flat, blurred or noisy.
    degraded=0.1,
    # Megabytes of decoded images that each process keeps.
    cache=3000,
)
# Here a batch is objects, and copy_paste is the probability that one is pasted together.
dataloader.train.update(total_batch_size=32, copy_paste=0.25, num_workers=0)
# The style is used only if the file has no strokes at all.
dataloader.test.mapper = L(ZoomMapper)(is_train=False, style="test", any_gesture=True)
dataloader.evaluator = L(IoUEvaluator)(
    dataset_name="${..test.dataset.names}", output_dir="${train.output_dir}/inference", pictures=12
)

optimizer.lr = 8e-4
optimizer.params.resnet_factor = 0.15
# The rate stays level at first, so that a run can still be made longer then.
lr_multiplier.scheduler = L(CompositeParamScheduler)(
    schedulers=[L(ConstantParamScheduler)(value=1.0), L(LinearParamScheduler)(start_value=1.0, end_value=0.0)],
    lengths=[0.4, 0.6],
    interval_scaling=["rescaled", "rescaled"],
)
lr_multiplier.warmup_length = 0.01

train.update(init_checkpoint="timm/resnet18.tv_in1k", epochs=None, default_iter=40_000, clip_gradients=2.0)
# A batch without a vague gesture does not use the semantic network.
train.ddp.find_unused_parameters = True
train.checkpointer.period = 250
train.output_dir = "output/zoom_bundled"
