"""The loader, a training step and inference, beside stock Detectron2, on the images of a COCO file.

Stock is DatasetMapper with bitmasks, and a 3-channel GeneralizedRCNN of the same size under SimpleTrainer in float32,
which is Detectron2's default. Ours is HAISTA as `train_net.py` runs it, simulated strokes included.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.data import DatasetMapper, build_detection_train_loader
from detectron2.engine import SimpleTrainer
from detectron2.modeling import GeneralizedRCNN
from detectron2.structures import BitMasks
from detectron2.utils.events import EventStorage
from omegaconf import DictConfig
from torch import nn

from haista_d2 import get_config
from haista_d2.data.register import Record
from haista_d2.engine.build import build_model, build_optimizer
from haista_d2.engine.datasets import open_data
from haista_d2.engine.derivation import derive_config
from haista_d2.engine.nodes import instantiate_with
from haista_d2.engine.trainer import Trainer
from haista_d2.inference.devices import autocast, choose_precision
from haista_d2.modeling import load_pretrained
from haista_d2.modeling.accelerated import fixed_weights
from timing import header, medians, row

CPU = torch.device("cpu")
# HAISTA's config, its RGB-only twin, the sides of training and test images, and the number of repeats.
CASES = {
    "R50": ("haista/r50_fpn", "baselines/mask_rcnn_r50_fpn", 512, 800, 3),
    "R18": ("haista/r18_fpn_cpu", "baselines/mask_rcnn_r18_fpn_cpu", 256, 320, 9),
}


def stock_loader(cfg: DictConfig, records: list[Record]) -> Iterator[Any]:
    mapper = DatasetMapper(
        True,
        augmentations=instantiate(cfg.dataloader.train.mapper.augmentations),
        image_format="RGB",
        use_instance_mask=True,
        instance_mask_format="bitmask",
        recompute_boxes=True,
    )
    size = cfg.dataloader.train.total_batch_size
    return iter(
        build_detection_train_loader(records, mapper=mapper, total_batch_size=size, aspect_ratio_grouping=False)
    )


def our_loader(cfg: DictConfig, records: list[Record], **options: Any) -> Iterator[Any]:
    return iter(instantiate_with(cfg.dataloader.train, dataset=records, num_workers=0, **options))


def optimizer(cfg: DictConfig, model: nn.Module) -> torch.optim.Optimizer:
    # The weights stay as they are, so that both sides keep the same amount of work.
    cfg.optimizer.lr = 0.0
    return build_optimizer(cfg, model)


def time_loaders(cfg: DictConfig, records: list[Record]) -> None:
    def take(loader: Iterator[Any]) -> Callable[[], int]:
        batches = 100 // cfg.dataloader.train.total_batch_size
        return lambda: sum(map(len, itertools.islice(loader, batches)))

    loaders = stock_loader(cfg, records), our_loader(cfg, records), our_loader(cfg, records, copy_paste=1.0)
    stock, ours, pasting = medians(list(map(take, loaders)), 5)
    row(f"Loader, 100 images of {cfg.data.train_size}²", stock, ours)
    row(f"… ours with copy-paste, which costs {pasting / ours:.2f} times as much", stock, pasting)


def rows(name: str, runs: list[Callable[[], object]], repeats: int) -> None:
    """The runs are stock and ours in float32, and then both in mixed precision."""
    stock_full, ours_full, stock_mixed, ours = medians(runs, repeats)
    row(f"{name}, both in float32", stock_full, ours_full)
    row("… both in our precision and channels-last", stock_mixed, ours)
    row("… each with its defaults", stock_full, ours)


def measure(name: str, overrides: list[str]) -> None:
    config, twin, train_size, test_size, repeats = CASES[name]
    cfg, rgb = (get_config(path, overrides) for path in (config, twin))
    data = open_data(cfg)
    assert data.train
    time_loaders(cfg, data.train)

    cfg.data.train_size = train_size
    cfg, rgb = derive_config(cfg, data), derive_config(rgb, data)
    for each in (cfg, rgb):
        # An untrained model then always returns this many masks.
        each.model.roi_heads.box_predictor.update(test_score_thresh=0.0, test_topk_per_image=20)
    rgb.model._target_ = GeneralizedRCNN
    models, steps, passes = [], [], []
    # Both sides learn the same objects. Stock gets them as whole bitmasks, and without the fourth channel.
    batch = next(our_loader(cfg, data.train))
    plain = [{"image": one["image"][:3], "instances": one["instances"][:]} for one in batch]
    for one in plain:
        one["instances"].gt_masks = BitMasks(one["instances"].gt_masks.tensor)
    cfg.data.train_size = test_size
    image = next(our_loader(cfg, data.train))[0]["image"]
    for precision in (torch.float32, choose_precision(CPU)):
        layout = torch.contiguous_format if precision == torch.float32 else torch.channels_last
        torch.manual_seed(cfg.train.seed)
        stock, ours = instantiate(rgb.model).to(memory_format=layout), build_model(cfg, CPU, data.classes, None)
        load_pretrained(ours, cfg.train.init_checkpoint)
        first = "backbone.bottom_up.stem.conv1.weight"
        stock.load_state_dict(ours.state_dict() | {first: ours.state_dict()[first][:, :3]})
        stock.forward = autocast(CPU, precision)(stock.forward)
        models += [stock, ours]
        steps += [
            SimpleTrainer(stock, itertools.repeat(plain), optimizer(rgb, stock)).run_step,
            Trainer(ours, itertools.repeat(batch), optimizer(cfg, ours), precision, cfg.train.clip_gradients).run_step,
        ]
        passes += [
            partial(stock, [{"image": image[:3]}]),
            autocast(CPU, precision)(partial(ours, [{"image": image}])),
        ]
    with EventStorage():
        rows(f"Training step, {name}, {len(batch)}×{train_size}²", steps, repeats)
    with torch.no_grad(), fixed_weights(nn.ModuleList(models).eval()):
        rows(f"Inference, {name}, {test_size}²", passes, repeats + 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json")
    parser.add_argument("images")
    args = parser.parse_args()
    print(f"{torch.get_num_threads()} threads; our layers compute in {choose_precision(CPU)}\n")
    header("s")
    for case in CASES:
        files = [f"data.{split}_{key}={value}" for split in ("train", "val") for key, value in vars(args).items()]
        measure(case, files)
