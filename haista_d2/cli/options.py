"""Checks of a command line that several subcommands make, before they import anything slow."""

import argparse
import re
from pathlib import Path

from ..errors import HaistaError

# `formats.WRITTEN`, for a help text that comes at once.
WRITTEN_FORMATS = (
    "coco",
    "coco-boxes",
    "coco-rle",
    "labelme",
    "lvis",
    "png-classes",
    "png-instances",
    "png-objects",
    "psob",
    "yolo",
    "yolo-boxes",
)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is no share; give a number from 0 to below 1, such as 0.2")
    return float(text)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an output that is there already")


def add_device(parser: argparse.ArgumentParser) -> None:
    def device(text: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", text):
            raise argparse.ArgumentTypeError(f"{text} is no device; choose auto, cpu or cuda")
        return text

    parser.add_argument("--device", type=device, default="auto", help="auto (the default), cpu or cuda")


def require_existing(*paths: Path | None) -> None:
    for path in paths:
        if path and not path.expanduser().exists():
            raise HaistaError(f"{path}: does not exist; check the path")


def require_folders(*paths: Path | None) -> None:
    for path in paths:
        if path and not path.is_dir():
            raise HaistaError(f"{path}: is not a folder; check the path")


def require_output_file(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise HaistaError(f"{path}: is a folder; name the file to write")
    require_new(path, overwrite)


def require_new(path: Path, overwrite: bool) -> None:
    """An empty file holds no result: `mktemp` makes one."""
    if path.exists() and not overwrite and (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
        raise HaistaError(f"{path}: is there already; name another output, or replace it with --overwrite")
