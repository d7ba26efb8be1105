from ..common.variants import remove_strokes
from ..haista.r18_fpn_cpu import data, dataloader, lr_multiplier, model, optimizer, train

remove_strokes(model, dataloader)
train.output_dir = "output/mask_rcnn_r18_fpn_cpu"
