from .r101_fpn import data, dataloader, lr_multiplier, model, optimizer, train

model.backbone.bottom_up.stages.update(num_groups=32, width_per_group=8)
train.init_checkpoint = "timm/resnext101_32x8d.tv_in1k"
train.output_dir = "output/haista_x101_fpn"
