"""Finds checkpoints, and checks their descriptions."""

from pathlib import Path
from typing import Any

from ..errors import HaistaError

type Description = dict[str, Any]

CHECKPOINT_VERSION = 1
FINAL = "model_final.pth"
BUNDLED = Path(__file__).with_name("zoom") / "bundled.onnx"

_DESCRIBED = {
    "architecture": dict,
    "classes": list,
    "class_agnostic": bool,
    "normalisation": dict,
    "input_size": dict,
    "stroke_width": int | float,
    "background": str,
}


def checkpoints_in(folder: Path) -> list[Path]:
    """A run's checkpoints, oldest first."""
    return [*sorted(folder.glob("model_[0-9]*.pth")), *folder.glob(FINAL)]


def last_checkpoint(folder: Path) -> Path | None:
    pointer = folder / "last_checkpoint"
    if pointer.is_file() and (path := folder / pointer.read_text("utf-8").strip()).is_file():
        return path
    return next(reversed(checkpoints_in(folder)), None)


def find_checkpoint(source: str | Path) -> Path:
    """The file that a run's folder, a file's path or `bundled` stands for."""
    path = BUNDLED if source == "bundled" else Path(source).expanduser()
    if not path.exists():
        raise HaistaError(f"{path}: does not exist; give a run's folder, or a .pth, .safetensors or .onnx file")
    if (file := last_checkpoint(path) if path.is_dir() else path) is None:
        raise HaistaError(f"{path}: has no checkpoint; give the train.output_dir of a run that has saved one")
    return file


def check_description(path: Path, description: Any) -> None:
    if isinstance(description, dict) and (version := description.get("version")) != CHECKPOINT_VERSION:
        raise HaistaError(f"{path}: has version {version}, and this release reads {CHECKPOINT_VERSION}; upgrade it")
    if not isinstance(description, dict) or not _is_complete(description):
        raise HaistaError(f"{path}: lacks part of its description; fetch it again")


def _is_complete(description: Description) -> bool:
    if not all(isinstance(description.get(key), kind) for key, kind in _DESCRIBED.items()):
        return False
    classes_named = all(isinstance(entry, dict) and {"id", "name"} <= entry.keys() for entry in description["classes"])
    return classes_named and isinstance(description["architecture"].get("part"), str)
