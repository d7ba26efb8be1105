from ..common.variants import remove_strokes
from ..haista.r50_fpn import data, dataloader, lr_multiplier, model, optimizer, train

remove_strokes(model, dataloader)
train.output_dir = "output/mask_rcnn_r50_fpn"
