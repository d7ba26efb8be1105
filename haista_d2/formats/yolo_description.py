"""A YOLO data set's YAML file: its classes, and where its splits lie."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ..errors import HaistaError, some
from .json_files import read_bytes, read_text
from .names import SPLITS, split_named
from .source import Source

YAML = (".yaml", ".yml")


@dataclass
class Description:
    root: Path
    names: dict[int, str] = field(default_factory=dict)
    splits: dict[Path, str] = field(default_factory=dict)  # of each folder or photo that is listed, and is there
    is_pose: bool = False
    errors: list[str] = field(default_factory=list)

    def split(self, photo: Path) -> str | None:
        return next(filter(None, map(self.splits.get, (photo, *photo.parents))), None)


def description_files(source: Source) -> list[str]:
    """Those at the top, or else further down, as in an archive that was unpacked into a folder of its own."""
    files = source.ending(*YAML)
    top = [name for name in files if "/" not in name]
    top = [name for name in top if name.lower() == "data.yaml" or b"names" in read_bytes(source.folder / name)]
    return top or [name for name in files if name.lower().endswith(("/data.yaml", "/dataset.yaml"))]


def read_description(source: Source) -> Description:
    """It is empty if the source has none."""
    files = description_files(source) if source.is_folder else source.files
    if len(files) > 1:
        raise HaistaError(f"{source.path}: holds several descriptions ({some(files)}); name one of them")
    if not files:
        return Description(source.folder)
    path = source.folder / files[0]
    try:
        # This loader leaves all values as text: a class called `no` or `007` keeps its name.
        content = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise HaistaError(f"{path}: not valid YAML ({' '.join(str(error).split())}); correct it there") from None
    names = _names(path, content)

    items = [(split, item) for split in SPLITS for item in _items(content.get(split))]
    named = _normal(path.parent / str(content.get("path") or "."))
    root = _root(path.parent, named, [item for _, item in items])
    description = Description(root, names, is_pose="kpt_shape" in content)
    for split, item in items:
        if found := _below(root, item):
            for listed in _listed_photos(root, found) if found.suffix.lower() == ".txt" else [found]:
                description.splits.setdefault(listed, split)  # What is listed twice trains.
        elif os.path.exists(named / item):  # noqa: PTH110 (It takes any name.)
            description.errors.append(f"{path}: {split} lies outside {root}; move it there, or convert it on its own")
    return description


def _names(path: Path, content: Any) -> dict[int, str]:
    names = content.get("names") if isinstance(content, dict) else None
    if names is None and isinstance(content, dict) and str(content.get("nc")).isdecimal():
        return {}  # Ultralytics is content with their number.
    if not isinstance(names, list | dict):
        raise HaistaError(f"{path}: has no list of names, so it describes no YOLO data set; add `names`")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    try:
        return {int(number): str(name) or str(number) for number, name in pairs}
    except ValueError:
        raise HaistaError(f"{path}: its names are not listed by number; write them as `0: cat`") from None


def _items(given: Any) -> list[str]:
    items = given if isinstance(given, list) else [given]
    return [str(item).replace("\\", "/") for item in items if item]


def _root(own: Path, named: Path, items: list[str]) -> Path:
    """The description's own folder comes first, because a copied data set still names the place that it came from."""
    candidates = [own, named, *(_data_folder(_normal(named / item)) for item in items[:1])]
    for folder in candidates:
        if any(_below(folder, item) for item in items):
            return folder
    return named if named.is_dir() and not any(own.glob("labels")) and not any(own.glob("*/labels")) else own


def _data_folder(listed: Path) -> Path:
    """`set` for set/images/train, set/train/images and set/train.txt."""
    images = next((path for path in (listed, listed.parent) if path.name.lower() == "images"), listed)
    return images.parent.parent if split_named(images.parent.name) else images.parent


def _below(root: Path, item: str) -> Path | None:
    """The longest end of the path that is there. Roboflow writes ../train/images, and Colab /content/set/train."""
    item = item.removeprefix(f"{root.absolute().as_posix()}/")
    parts = [part for part in item.split("/") if part not in ("", ".", "..")]
    # It keeps the folder that names its split, or it would find another's.
    last = max((index for index, part in enumerate(parts) if split_named(part)), default=len(parts) - 1)
    ends = (root.joinpath(*parts[start:]) for start in range(max(last, 0) + 1))
    return next(filter(os.path.exists, ends), None)


def _listed_photos(root: Path, file: Path) -> list[Path]:
    lines = [line.strip().replace("\\", "/") for line in read_text(file).splitlines() if line.strip()]
    return [photo for line in lines if (photo := _below(file.parent, line) or _below(root, line))]


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
