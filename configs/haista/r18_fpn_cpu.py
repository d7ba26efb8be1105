"""HAISTA for a laptop: the paper's architecture at a small size, with a recipe for short runs."""

from ..common.optim import cosine as lr_multiplier
from ..common.optim import muon as optimizer
from .r50_fpn import data, dataloader, model, train

model.backbone.update(out_channels=64, norm="BN")
model.backbone.bottom_up.stem.update(norm="BN", fourth_filter="ink")
model.backbone.bottom_up.stages.update(depth=18, norm="BN")
model.proposal_generator.update(pre_nms_topk=[200, 300], post_nms_topk=[100, 150])
model.proposal_generator.anchor_generator.sizes = [[16], [32], [64], [128], [256]]
model.roi_heads.update(batch_size_per_image=48, positive_fraction=0.4)
model.roi_heads.box_pooler.sampling_ratio = 2
model.roi_heads.mask_pooler.sampling_ratio = 1
model.roi_heads.box_head.update(conv_dims=[64, 64], conv_norm="BN", fc_dims=[256])
model.roi_heads.mask_head.update(conv_dims=[64] * 5, conv_norm="BN")

data.update(train_size=256, test_size=320, test_max_size=448, stroke_width=2)
dataloader.train.update(total_batch_size=4, num_workers=0)
dataloader.train.mapper.style = "varied"
dataloader.train.mapper.augmentations[1].update(min_scale=1.0, max_scale=1.9)

train.update(init_checkpoint="timm/resnet18.tv_in1k", epochs=None, default_iter=6000, clip_gradients=5.0)
train.checkpointer.period = 500
train.output_dir = "output/haista_r18_fpn_cpu"
