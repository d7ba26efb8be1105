from .r50_fpn import data, dataloader, lr_multiplier, model, optimizer, train

model.backbone.bottom_up.stages.depth = 101
train.init_checkpoint = "timm/resnet101.tv_in1k"
train.output_dir = "output/haista_r101_fpn"
