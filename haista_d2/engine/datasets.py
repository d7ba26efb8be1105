"""Opens the data that a config names."""

import gc
import hashlib
import io
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from detectron2.config import instantiate
from detectron2.data import DatasetCatalog, MetadataCatalog, get_detection_dataset_dicts
from detectron2.utils import comm
from omegaconf import DictConfig, OmegaConf
from tqdm import tqdm

from ..data.catalog import registered_content, registered_file
from ..data.register import Record, register_psob_instances
from ..errors import HaistaError
from ..evaluation.circular import require_scorable
from ..formats import write_psob
from ..formats.classes import Classes
from ..formats.images import read_header, require_size
from ..modeling.targets import find_target
from .nodes import instantiate_with, literal, updated
from .ranks import waiting_for_all

logger = logging.getLogger(__name__)

_LOADERS = {"train": "train", "val": "test"}


@dataclass
class Data:
    classes: Classes
    train: list[Record] | None = None
    val: list[Record] | None = None
    train_checksum: str | None = None  # of the training file
    rules: str | None = None  # of the validation file: coco or lvis


def with_registered_files(cfg: DictConfig, train: bool = True) -> DictConfig:
    """The config with files in place of names from DatasetCatalog, so that it runs without the code behind those."""
    for split in _splits(train):
        names_key = f"dataloader.{_LOADERS[split]}.dataset.names"
        names, own_name = OmegaConf.select(cfg, names_key), f"haista_{split}"
        if names == own_name:
            continue
        if cfg.data[f"{split}_json"]:
            raise HaistaError(
                f"data.{split}_json and {names_key} are both set; "
                f"to use the name, add data.{split}_json= with nothing after it"
            )
        names = [names] if isinstance(names, str) else list(names)
        json_file, images = registered_file(names) or _save_registered(names, Path(cfg.train.output_dir))
        paths = {f"data.{split}_json": json_file, f"data.{split}_images": images}
        cfg = updated(cfg, {key: literal(Path(path).absolute()) for key, path in paths.items()} | {names_key: own_name})
    return cfg


def open_data(cfg: DictConfig, classes: Classes | None = None, train: bool = True, afresh: bool = False) -> Data:
    """Registers and loads the files. The classes are those given, or the training file's, or the validation file's.

    With `afresh`, generated data replaces an earlier run's.
    """
    files = _files(cfg, train, afresh)
    if train and not files["val"][0]:
        logger.warning("data.val_json is not set, so this run will not be evaluated")
        del files["val"]
    records = {}
    with waiting_for_all():
        for split, (json_file, images) in files.items():
            records[split] = _load(cfg, split, json_file, images, classes)
            classes = MetadataCatalog.get(f"haista_{split}").classes
    assert classes
    data = Data(classes, records.get("train"), records.get("val"))
    if train:
        _log_training_strokes(cfg)
        with Path(files["train"][0]).open("rb") as file:
            data.train_checksum = _checksum(file)
    if data.val is not None:
        data.rules = MetadataCatalog.get("haista_val").evaluator_type
        if scores_with_strokes(cfg):
            require_scorable(files["val"][0], (entry for record in data.val for entry in record["annotations"]))
        _log_validation_strokes(cfg)
    return data


def scores_with_strokes(cfg: DictConfig) -> bool:
    """Whether the validation strokes reach the model, or a control after it."""
    mapper = cfg.dataloader.test.mapper
    controls = [OmegaConf.select(cfg, f"dataloader.evaluator.{name}") for name in ("pick_by_strokes", "redraw")]
    return bool(mapper.get("use_strokes", "style" in mapper)) or any(controls)


def _splits(train: bool) -> list[str]:
    return ["train", "val"] if train else ["val"]


def _save_registered(names: list[str], folder: Path) -> tuple[str, str]:
    with waiting_for_all():
        content = registered_content(names)
        # Named after its content, so that it can replace no other file.
        digest = _checksum(io.BytesIO(repr(content).encode()))
        path = folder / f"registered_{digest}.json"
        if comm.is_main_process():
            write_psob(path, content)
    return str(path), "/"


def _files(cfg: DictConfig, train: bool, afresh: bool) -> dict[str, tuple[str, str]]:
    """Each split's annotation file and image folder. The config's `data.generate` makes those that it does not name."""
    files = {split: (cfg.data[f"{split}_json"], cfg.data[f"{split}_images"]) for split in _splits(train)}
    lacks_data = not cfg.data.train_json and (train or not cfg.data.val_json)
    if not (cfg.data.generate and lacks_data):
        return files
    folder = Path(cfg.train.output_dir, "generated_data")
    with waiting_for_all():
        if comm.is_main_process():
            if afresh and folder.exists():
                shutil.rmtree(folder)
            instantiate_with(cfg.data.generate, folder=folder)
    for split, (named, _) in files.items():
        if not named and (generated := folder / f"{split}.json").is_file():
            files[split] = str(generated), str(folder / "images")
    return files


def _load(cfg: DictConfig, split: str, json_file: str, images: str, classes: Classes | None) -> list[Record]:
    if not json_file or not images:
        raise HaistaError(f"no {split} data; set data.{split}_json=FILE.json and data.{split}_images=FOLDER")
    if not Path(json_file).exists():
        raise HaistaError(f"data.{split}_json: there is no {json_file}; set it to where the file is now")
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
        size = read_header(record["file_name"])[0]
        require_size(record["file_name"], size, (record["height"], record["width"]))
    return records


def _checksum(file: io.BufferedReader | io.BytesIO) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _stored_strokes(split: str, mapper: DictConfig) -> str:
    counts = MetadataCatalog.get(f"haista_{split}").sketches
    kinds = {"human": "human", "simulated": "stored simulated", "unknown": "stored, of unknown source,"}
    found = {kind: counts[source] for source, kind in kinds.items()}
    if mapper.get("any_gesture") or mapper.get("gestures"):
        found["stored boxes, clicks or scribbles"] = MetadataCatalog.get(f"haista_{split}").gestures
    return "; ".join(f"{kind} on {count} objects" for kind, count in found.items() if count)


def _log_validation_strokes(cfg: DictConfig) -> None:
    mapper = cfg.dataloader.test.mapper
    if "style" in mapper:
        simulated = f"all simulated, with a fixed seed (style: {mapper.style})"
        logger.info(f"Validation strokes: {_stored_strokes('val', mapper) or simulated}")


def _log_training_strokes(cfg: DictConfig) -> None:
    mapper = cfg.dataloader.train.mapper
    if "style" not in mapper:
        return
    if not mapper.get("use_strokes", True):
        logger.info("Training strokes: none; this model sees colours alone, and all objects are targets")
        return
    kinds = [stored] if (stored := _stored_strokes("train", mapper)) else []
    style = mapper.style
    if (unsketched := MetadataCatalog.get("haista_train").sketches[None]) and style:
        kinds.append(f"simulated afresh at every step on {unsketched} objects (style: {style})")
    if not kinds:
        raise HaistaError("the training file has no strokes; set dataloader.train.mapper.style to simulate them")
    logger.info(f"Training strokes: {'; '.join(kinds)}")
