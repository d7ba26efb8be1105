"""The second stage of the bundled weights: more of the usual hands, and more objects that are partly hidden."""

from .from_imagenet import data, dataloader, lr_multiplier, model, optimizer, train

model.corrections = 0.2
dataloader.train.copy_paste = 0.3
dataloader.train.mapper.update(unusual=0.6, pasting=[0.25, 0.5, 0.25])

optimizer.lr = 7e-4
lr_multiplier.scheduler.end_value = 0.0
lr_multiplier.warmup_length = 0.01

train.update(init_checkpoint="output/zoom_from_imagenet", default_iter=5300, seed=1)
train.output_dir = "output/zoom_second_stage"
