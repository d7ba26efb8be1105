"""Each object's strokes, joined into a polygon without seeing the image. Run it with --eval-only."""

from detectron2.config import LazyCall as L

from haista_d2.modeling import JoinedStrokes

from .zoom import data, dataloader, lr_multiplier, optimizer, train

model = L(JoinedStrokes)()
train.update(init_checkpoint="", output_dir="output/joined_strokes")
