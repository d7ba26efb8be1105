"""The paths in a config. A run saves them absolute, and finds them again after it was moved."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from ..inference.checkpoints import checkpoints_in
from .nodes import leaves, literal

PATH_ENDINGS = ("_json", "_images", "_dir", "_checkpoint", ".redraw")
_MODEL_ENDINGS = ("_checkpoint", ".redraw")  # These also take names, such as timm/resnet18.tv_in1k.
_OUTPUT = "train.output_dir"


def absolute_paths(cfg: DictConfig) -> dict[str, str]:
    """Each path of the config by its key, as the working directory makes it."""
    return {
        key: literal(_absolute(path))
        for key, path in _paths(cfg)
        if not key.endswith(_MODEL_ENDINGS) or os.path.exists(path)  # noqa: PTH110 (A URL can be too long for Path.)
    }


def relocated_paths(cfg: DictConfig, folder: Path) -> dict[str, str]:
    """Where the paths of the config.yaml in a run's folder lead today, by key."""
    paths, folder = dict(_paths(cfg)), _absolute(folder)
    saved_folder = paths.pop(_OUTPUT, folder)
    found = {}
    for key, path in paths.items():
        existing = filter(os.path.exists, _candidates(path, saved_folder, folder))
        if location := next(existing, None):
            found[key] = literal(_absolute(location))
    # Without checkpoints, the file may be a copy that was taken out of its run.
    if checkpoints_in(folder) or _start_folder(saved_folder, folder):
        found[_OUTPUT] = literal(folder)
    return found


def _paths(cfg: DictConfig) -> Iterator[tuple[str, Path]]:
    for key, value in leaves(cfg):
        is_path_key = key.endswith(PATH_ENDINGS) and not key.startswith("checksums.")
        if not is_path_key or not isinstance(value, str | Path) or value in ("", "bundled"):
            continue
        refers_to_another_key = re.search(r"(?<!\\)\$\{", str(value))
        if not refers_to_another_key and "://" not in str(value):
            yield key, Path(OmegaConf.select(cfg, key)).expanduser()


def _candidates(path: Path, saved_folder: Path, folder: Path) -> list[Path]:
    """Where a saved path may be, likeliest first. The run was saved as `saved_folder`, and is now `folder`."""
    if not path.is_absolute():
        start = _start_folder(saved_folder, folder)
        roots = [start, Path.cwd(), folder, *folder.parents]
        return [root / path for root in roots if root]
    if not saved_folder.is_absolute() or path.anchor != saved_folder.anchor:
        return [path]
    moved_with_the_run = folder / os.path.relpath(path, saved_folder)
    return [path, moved_with_the_run]


def _start_folder(saved_folder: Path, folder: Path) -> Path | None:
    """The working directory of a run that saved a relative `train.output_dir`, if it still lies under that name."""
    depth = len(saved_folder.parts)
    if saved_folder.is_absolute() or (depth and folder.parts[-depth:] != saved_folder.parts):
        return None
    return folder.parents[depth - 1] if depth else folder


def _absolute(path: Path) -> Path:
    """Links keep their names, except where `..` would otherwise lead somewhere else."""
    return path.resolve() if ".." in path.parts else path.absolute()
