from ..common.variants import add_copy_paste
from .r152_fpn import data, dataloader, lr_multiplier, model, optimizer, train

add_copy_paste(dataloader, train)
train.output_dir = "output/haista_r152_fpn_scp"
