from ..common.variants import add_copy_paste
from .r50_fpn import data, dataloader, lr_multiplier, model, optimizer, train

add_copy_paste(dataloader, train)
train.output_dir = "output/haista_r50_fpn_scp"
