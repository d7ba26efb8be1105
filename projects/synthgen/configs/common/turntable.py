"""What the centre and the outline regressors share: one object in each photo, and its rough mask."""

from detectron2.config import LazyCall as L

from haista_d2 import get_config
from synthgen.outline.files import write_rough_files
from synthgen.outline.mapper import OutlineMapper

_parent = get_config("haista/r18_fpn_cpu")
data, dataloader, train = _parent.data, _parent.dataloader, _parent.train
optimizer, lr_multiplier = _parent.optimizer, _parent.lr_multiplier

data.update(
    class_agnostic=True,
    # Turntable photos, as `synthgen pool` reads them. data.train_json and its kin work too.
    raw_dir="",
    # Names or patterns of the objects to validate on, and not to train on.
    val_objects=[],
    # Clean masks of those, as <object>/<stem>.png. By default the rough ones are used.
    val_masks_dir="",
)
data.generate = L(write_rough_files)(
    raw_dir="${data.raw_dir}", val_objects="${data.val_objects}", val_masks_dir="${data.val_masks_dir}"
)

dataloader.train.mapper = L(OutlineMapper)(is_train=True, side="${model.side}")
dataloader.train.total_batch_size = 16
dataloader.test.mapper = L(OutlineMapper)(is_train=False, side="${model.side}")
dataloader.test.dataset.filter_empty = True
del dataloader.evaluator.pick_by_strokes, dataloader.evaluator.redraw

train.update(clip_gradients=1.0, log_period=50)
train.checkpointer.update(period=100, max_to_keep=1)
