from .r50_fpn import data, dataloader, lr_multiplier, model, optimizer, train

model.backbone.bottom_up.stages.depth = 152
train.init_checkpoint = "timm/resnet152.tv_in1k"
train.output_dir = "output/haista_r152_fpn"
