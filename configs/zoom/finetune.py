"""Fine-tunes the bundled zoom model on your own files."""

from .bundled import data, dataloader, lr_multiplier, model, optimizer, train

dataloader.train.update(total_batch_size=12, copy_paste=0.15)
dataloader.train.mapper.update(pasting=[0.2, 0.45, 0.15, 0.2, 0.0], degraded=0.0)
optimizer.lr = 2e-4
lr_multiplier.warmup_length = 0.1

train.update(init_checkpoint="bundled", default_iter=500, output_dir="output/zoom_finetune")
train.checkpointer.period = 100
