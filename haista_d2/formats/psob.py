"""One JSON file of COCO, LVIS, or PSOB, which is either of them with strokes."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import HaistaError
from ..structures import STROKE_KINDS, Sketch
from ..structures.dataset import AnnotationFile, Entry, Id, stroke_entries
from .json_files import read_json, write_json
from .validation import as_id, as_number, require_sound, validated

PSOB_VERSION = 2  # the newest that is read. Version 1 has edge strokes alone.


def get_strokes(annotation: Entry, kind: str = "edge") -> list[np.ndarray]:
    """An annotation's strokes of one kind, as N×2 arrays. A box is its two opposite corners."""
    return [np.reshape(stroke["points"], (-1, 2)).astype(float) for stroke in stroke_entries(annotation, kind)]


def get_sketch(annotation: Entry) -> Sketch:
    """An annotation's strokes of all kinds."""
    return Sketch(*(get_strokes(annotation, kind) for kind in STROKE_KINDS))


def read_psob(path: str | Path, strict: bool = True) -> AnnotationFile:
    """Reads a COCO, LVIS or PSOB file. A broken entry is an error, or with `strict` off is listed and left out."""
    file = parse_psob(Path(path), read_json(path))
    return require_sound(file) if strict else file


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("images"), list)


def parse_psob(
    path: Path, content: Any, read_object: Callable[[Any, AnnotationFile], Entry] | None = None
) -> AnnotationFile:
    """The JSON of the file at `path`, through `validated`."""
    if not is_coco(content):
        raise HaistaError(
            f"{path}: has no list of images, so it is not a COCO or LVIS file; make one of it with `haista convert`"
        )
    info = content.get("info") or {}
    if not isinstance(info, dict):
        content["info"] = info = {"description": info}
    version: Id | None = as_id(as_number(info.get("psob_version", 1)))
    if version not in range(1, PSOB_VERSION + 1):
        found = info["psob_version"]
        raise HaistaError(
            f"{path}: has PSOB version {found!r}, and this release reads up to {PSOB_VERSION}; upgrade it"
        )
    return validated(path, content, read_object)


def write_psob(path: str | Path, content: Entry) -> None:
    """Writes a file's JSON atomically, marked with the oldest version that holds it. It takes iterators for lists."""
    info = (content.get("info") or {}) | {"psob_version": 1}

    def watched(annotations: Iterable[Entry]) -> Iterator[Entry]:
        for annotation in annotations:
            if len(stroke_entries(annotation)) < len(annotation.get("strokes") or []):
                info["psob_version"] = 2
            yield annotation

    # The version is known only after the last annotation, so the info comes last.
    parts = {key: watched(value) if key == "annotations" else value for key, value in content.items() if key != "info"}
    write_json(path, parts | {"info": info})
