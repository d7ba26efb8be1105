from ..common.variants import add_copy_paste
from .x101_fpn import data, dataloader, lr_multiplier, model, optimizer, train

add_copy_paste(dataloader, train)
train.output_dir = "output/haista_x101_fpn_scp"
