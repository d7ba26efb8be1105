"""Opens the data that a config names, and fills in what follows from it."""

import gc
import hashlib
import io
import logging
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

from detectron2.config import instantiate
from detectron2.data import DatasetCatalog, MetadataCatalog, get_detection_dataset_dicts
from detectron2.utils import comm
from omegaconf import DictConfig
from tqdm import tqdm

from ..data.catalog import registered_content, registered_file
from ..data.register import Record, register_psob_instances
from ..errors import HaistaError
from ..evaluation.evaluators import EVALUATORS
from ..formats import write_psob
from ..formats.classes import Classes
from ..formats.images import read_header, require_size
from ..modeling.targets import find_target
from .config import instantiate_with
from .overrides import literal
from .scaling import batch_size, growth

logger = logging.getLogger(__name__)

_LOADERS = {"train": "train", "val": "test"}


@dataclass
class Data:
    classes: Classes
    train: list[Record] | None
    val: list[Record] | None


def open_data(cfg: DictConfig, classes: Classes | None = None, train: bool = True, afresh: bool = False) -> Data:
    """Registers and loads the data. The classes are those given, or the training file's, or the validation file's.

    With `afresh`, generated data replaces an earlier run's.
    """
    splits = ["train", "val"] if train else ["val"]
    for split in splits:
        _adopt_registered(cfg, split)
    files = {split: (cfg.data[f"{split}_json"], cfg.data[f"{split}_images"]) for split in splits}
    if cfg.data.generate and not cfg.data.train_json and (train or not cfg.data.val_json):
        folder = Path(cfg.train.output_dir, "generated_data")
        if comm.is_main_process():
            if afresh and folder.exists():
                shutil.rmtree(folder)
            instantiate_with(cfg.data.generate, folder=folder)
        comm.synchronize()
        for split in splits:
            if not files[split][0] and (folder / f"{split}.json").is_file():
                files[split] = str(folder / f"{split}.json"), str(folder / "images")
    if train and not files["val"][0]:
        logger.warning("data.val_json is not set, so this run will not be evaluated")
        splits.remove("val")

    records = {}
    for split in splits:
        records[split] = _load(cfg, split, *files[split], classes)
        classes = MetadataCatalog.get(f"haista_{split}").classes
    if train:
        if "style" in cfg.dataloader.train.mapper:
            _log_training_strokes(cfg)
        with Path(files["train"][0]).open("rb") as file:
            cfg.checksums = {"train_json": _checksum(file)}
        if cfg.train.max_iter is None and cfg.train.epochs is None:
            cfg.train.max_iter = math.ceil(cfg.train.default_iter / growth(cfg))
        elif cfg.train.max_iter is None:
            samples = cfg.train.epochs * len(records["train"])
            cfg.train.max_iter = math.ceil(samples / batch_size(cfg))
        else:
            cfg.train.epochs = None
    if "val" in records:
        evaluator = EVALUATORS[MetadataCatalog.get("haista_val").evaluator_type]
        cfg.benchmark = {"score_threshold": evaluator.score_threshold, "max_detections": evaluator.max_detections}
        simulated = f"all simulated, with a fixed seed (style: {cfg.dataloader.test.mapper.get('style')})"
        if "style" in cfg.dataloader.test.mapper:
            logger.info(f"Validation strokes: {_stored_strokes('val') or simulated}")
    assert classes
    return Data(classes, records.get("train"), records.get("val"))


def _adopt_registered(cfg: DictConfig, split: str) -> None:
    """Turns names from DatasetCatalog into files, so that config.yaml runs without the code that registered them."""
    dataset, default = cfg.dataloader[_LOADERS[split]].dataset, f"haista_{split}"
    if dataset.names == default:
        return
    if cfg.data[f"{split}_json"]:
        raise HaistaError(
            f"data.{split}_json and dataloader.{_LOADERS[split]}.dataset.names are both set; "
            f"to use the name, add data.{split}_json= with nothing after it"
        )
    names = [dataset.names] if isinstance(dataset.names, str) else list(dataset.names)
    if not (paths := registered_file(names)):
        # Named after its content, so that it can replace no other file.
        content = registered_content(names)
        digest = _checksum(io.BytesIO(repr(content).encode()))
        paths = str(Path(cfg.train.output_dir, f"registered_{digest}.json")), "/"
        if comm.is_main_process():
            write_psob(paths[0], content)
        comm.synchronize()
    cfg.data[f"{split}_json"], cfg.data[f"{split}_images"] = map(literal, paths)
    dataset.names = default


def _load(cfg: DictConfig, split: str, json_file: str, images: str, classes: Classes | None) -> list[Record]:
    if not json_file or not images:
        raise HaistaError(f"no {split} data; set data.{split}_json=FILE.json and data.{split}_images=FOLDER")
    if not Path(json_file).exists():
        start = "" if Path(json_file).is_absolute() else f" in {Path.cwd()}"
        raise HaistaError(f"data.{split}_json: there is no {json_file}{start}; start where the run did, or set it anew")
    name = f"haista_{split}"
    for catalog in (DatasetCatalog, MetadataCatalog):
        if name in catalog:
            catalog.remove(name)
    more = [] if classes else list(instantiate(cfg.data.more_classes) or [])
    options = {"classes": classes, "more_classes": more, "class_agnostic": cfg.data.class_agnostic}
    dataset = cfg.dataloader[_LOADERS[split]].dataset
    # A function of the user's own may want to change the objects.
    packed = find_target(dataset._target_) is get_detection_dataset_dicts
    register_psob_instances(name, {}, json_file, images, packed=packed, **options)
    # The collector would walk millions of new objects again and again, and none of them is garbage.
    gc.disable()
    try:
        records = instantiate(dataset)
    finally:
        gc.enable()
    # Now, and not hours into the run.
    for record in tqdm(records, f"Checking {split} images", delay=2, disable=not comm.is_main_process()):
        require_size(record["file_name"], read_header(record["file_name"])[0], (record["height"], record["width"]))
    return records


def _checksum(file: io.BufferedReader | io.BytesIO) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _stored_strokes(split: str) -> str:
    counts = MetadataCatalog.get(f"haista_{split}").sketches
    kinds = {"human": "human", "simulated": "stored simulated", "unknown": "stored, of unknown source,"}
    return "; ".join(f"{kind} on {counts[source]} objects" for source, kind in kinds.items() if counts[source])


def _log_training_strokes(cfg: DictConfig) -> None:
    mapper = cfg.dataloader.train.mapper
    if not mapper.get("use_strokes", True):
        logger.info("Training strokes: none; this model sees colours alone, and all objects are targets")
        return
    kinds = [stored] if (stored := _stored_strokes("train")) else []
    style = mapper.style
    if (unsketched := MetadataCatalog.get("haista_train").sketches[None]) and style:
        kinds.append(f"simulated afresh at every step on {unsketched} objects (style: {style})")
    if not kinds:
        raise HaistaError("the training file has no strokes; set dataloader.train.mapper.style to simulate them")
    logger.info(f"Training strokes: {'; '.join(kinds)}")
