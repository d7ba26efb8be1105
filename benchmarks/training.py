"""The loader, a training step and inference, beside stock Detectron2, on the images of a COCO file.

Stock is DatasetMapper with bitmasks, and a 3-channel GeneralizedRCNN of the same size under SimpleTrainer in float32,
which is Detectron2's default. Ours is HAISTA as `train_net.py` runs it, simulated strokes included.
"""

import argparse
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.data import DatasetMapper, build_detection_train_loader
from detectron2.engine import SimpleTrainer
from detectron2.modeling import GeneralizedRCNN
from detectron2.utils.events import EventStorage
from omegaconf import DictConfig
from torch import nn

from haista_d2.data.register import Record
from haista_d2.devices import autocast, choose_precision
from haista_d2.engine.build import build_model, build_optimizer, fit_config
from haista_d2.engine.config import instantiate_with, load_config
from haista_d2.engine.datasets import open_data
from haista_d2.engine.trainer import Trainer
from haista_d2.modeling import load_pretrained
from timing import compare, header

CPU = torch.device("cpu")
# HAISTA's config, its RGB-only twin, the sides of training and test images, and the number of repeats.
CASES = {
    "R18": ("haista/r18_fpn_cpu", "baselines/mask_rcnn_r18_fpn_cpu", 256, 320, 15),
    "R50": ("haista/r50_fpn", "baselines/mask_rcnn_r50_fpn", 512, 800, 3),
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


def loaders(cfg: DictConfig, records: list[Record]) -> tuple[Iterator[Any], Iterator[Any]]:
    return stock_loader(cfg, records), iter(instantiate_with(cfg.dataloader.train, dataset=records, num_workers=0))


def optimizer(cfg: DictConfig, model: nn.Module) -> torch.optim.Optimizer:
    # The weights stay as they are, so that both sides keep the same amount of work.
    cfg.optimizer.lr = 0.0
    return build_optimizer(cfg, model)


def measure(name: str, overrides: list[str]) -> None:
    config, twin, train_size, test_size, repeats = CASES[name]
    cfg, rgb = (load_config(path, overrides)[0] for path in (config, twin))
    data = open_data(cfg)
    assert data.train
    batch = cfg.dataloader.train.total_batch_size
    stock_batches, our_batches = loaders(cfg, data.train)
    compare(
        f"Loader, 40 images of {cfg.data.train_size}²",
        lambda: list(itertools.islice(stock_batches, 40 // batch)),
        lambda: list(itertools.islice(our_batches, 40 // batch)),
        repeats=5,
    )

    cfg.data.train_size = train_size
    for each in (cfg, rgb):
        fit_config(each, data.classes, None, set())
        # An untrained model then always returns this many masks.
        each.model.roi_heads.box_predictor.update(test_score_thresh=0.0, test_topk_per_image=20)
    rgb.model._target_ = GeneralizedRCNN
    stock, ours = instantiate(rgb.model), build_model(cfg, CPU, data.classes, None)
    for model in (stock, ours):
        load_pretrained(model, cfg.train.init_checkpoint)
    stock_batches, our_batches = (itertools.cycle(list(itertools.islice(it, 4))) for it in loaders(cfg, data.train))
    precision = choose_precision(CPU)
    with EventStorage():
        compare(
            f"Training step, {name}, {batch}×{train_size}²",
            SimpleTrainer(stock, stock_batches, optimizer(rgb, stock)).run_step,
            Trainer(ours, our_batches, optimizer(cfg, ours), precision, cfg.train.clip_gradients).run_step,
            repeats,
        )

    cfg.data.train_size = test_size
    image = next(loaders(cfg, data.train)[1])[0]["image"]
    stock.eval(), ours.eval()
    with torch.no_grad():
        compare(
            f"Inference, {name}, {test_size}²",
            lambda: stock([{"image": image[:3]}]),
            autocast(CPU, precision)(lambda: ours([{"image": image}])),
            repeats,
        )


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
