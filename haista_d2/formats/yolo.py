"""YOLO's segmentation format: a text file for each image, and `data.yaml`."""

import json
from collections.abc import Iterable
from pathlib import Path

from ..structures import Patch
from .atomic import write_text
from .polygons import mask_polygons


def label_line(number: int, mask: Patch, size: tuple[int, int]) -> str:
    """One object of class `number`, in an image of (H, W)."""
    (polygon,) = mask_polygons(mask, joined=True)
    return f"{number} {' '.join(f'{value:.7f}' for value in (polygon / size[::-1]).flat)}\n"


def write_description(folder: Path, classes: Iterable[str], split: bool) -> None:
    """Without `split`, the training images also serve for validation."""
    # A JSON string is a YAML string, whatever is in it.
    names = "".join(f"  {number}: {json.dumps(name, ensure_ascii=False)}\n" for number, name in enumerate(classes))
    write_text(folder / "data.yaml", f"train: images/train\nval: images/{'val' if split else 'train'}\nnames:\n{names}")
