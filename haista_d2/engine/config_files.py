"""Finds and loads configs, by path or by the name of a packaged one."""

from __future__ import annotations

import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import HaistaError, nearest

if TYPE_CHECKING:
    from omegaconf import DictConfig

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package when installed, beside it in a checkout.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_PROJECTS = _PACKAGE.parent if CONFIGS.parent == _PACKAGE else _PACKAGE.parent / "projects"
_FOLDERS = {"": CONFIGS, "synthgen/": _PROJECTS / "synthgen" / "configs"}  # by the prefix of their configs' names


def config_names() -> list[str]:
    """The packaged configs that can be trained."""
    return sorted(name for name in _packaged() if "common/" not in name)


def _packaged() -> dict[str, Path]:
    return {
        prefix + path.relative_to(folder).with_suffix("").as_posix(): path
        for prefix, folder in _FOLDERS.items()
        for path in folder.rglob("*.py")
    }


def find_config(name: str | Path) -> Path:
    """A file of that path, or else the packaged config of that name, such as `haista/r50_fpn`."""
    short = str(name).removeprefix("projects/").replace("configs/", "", 1).removesuffix(".py")
    for path in (Path(name).expanduser(), _packaged().get(short)):
        if path and path.is_file() and path.suffix.lower() in (".py", ".yaml", ".yml"):
            return path
    if (inside := Path(name, "config.yaml")).is_file():
        raise HaistaError(f"{name}: is a run's folder; give {inside}")
    raise HaistaError(
        f"{name}: no such .py or .yaml config; the nearest packaged one is {nearest(short, config_names())}"
    )


def read_config(name: str | Path) -> DictConfig:
    """A LazyConfig exactly as its file has it. Needs Detectron2."""
    import yaml
    from detectron2.config import LazyConfig
    from detectron2.utils.file_io import PathManager
    from omegaconf import DictConfig

    # iopath's telemetry prints a traceback on the first file that it opens.
    PathManager.set_logging(False)
    path = find_config(name)
    try:
        if path.suffix == ".py":
            return LazyConfig.load(str(path))
        # Detectron2 would let the file's tags call anything.
        return DictConfig(yaml.safe_load(path.read_bytes()), flags={"allow_objects": True})
    except HaistaError:
        raise
    except Exception as error:  # A Python config can raise any.
        lines = [one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise HaistaError(f"{where}: {type(error).__name__}: {' '.join(str(error).split())}") from error


def split_override(override: str) -> tuple[str, str]:
    key, equals, text = override.partition("=")
    if key.isupper():
        raise HaistaError(f"{key}: is a yacs key; use LazyConfig's, such as train.max_iter=1000")
    if not equals:
        raise HaistaError(f"{override}: not an override; write KEY=VALUE, without spaces around the =")
    return key, text
