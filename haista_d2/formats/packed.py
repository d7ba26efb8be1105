"""Reads a large file without ever holding all its coordinates as Python floats, which take five times the memory."""

import codecs
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from ..structures.dataset import AnnotationFile, Entry, stroke_entries
from . import masks
from .json_files import read_bytes, read_json
from .provenance import is_circular
from .psob import parse_psob
from .validation import read_annotation, require_sound

_STROKE_KEYS = ("points", "kind", "source", "duration")
_PIECE = 2**18  # bytes
_decode = msgspec.json.Decoder().decode


class _Content(TypedDict, total=False):
    info: Any
    images: Any
    categories: Any
    annotations: list[msgspec.Raw]  # undecoded views of the file's bytes


@contextmanager
def _without_collection() -> Iterator[None]:
    """JSON has no cycles, and looking for them among a million entries takes a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def read_packed(path: str | Path) -> AnnotationFile:
    """As `read_psob`, but an annotation has only its ids, `iscrowd`, `packed` and a stand-in for its `strokes`.

    `packed` is its JSON, or None if it has no mask. The stand-in is the first edge stroke, with its source alone.
    `gestures` says whether it has strokes of other kinds.
    Of the other keys at the top, `info` alone is kept.
    """
    content = read_bytes(path)
    try:
        file = parse_psob(Path(path), _with_raw_annotations(content), _packed)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # Only Python's own parser takes a BOM, UTF-16 and NaN.
        file = parse_psob(Path(path), read_json(path, content), _packed)
    return require_sound(file)


def unpack(packed: bytes) -> Entry:
    entry = _decode(packed)
    kept = {"id": entry["id"], "iscrowd": entry.get("iscrowd", 0), "bbox": entry["bbox"]}
    shapes = {"segmentation": masks.usable(entry["segmentation"]), "strokes": entry.get("strokes") or []}
    return kept | shapes | _circularity(entry)


def _with_raw_annotations(content: bytes) -> _Content:
    # msgspec does not check the text that it skips. In pieces, because all of it would double the memory.
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, len(content), _PIECE):
        decoder.decode(content[start : start + _PIECE])
    return msgspec.json.decode(content, type=_Content)


def _packed(given: Any, file: AnnotationFile) -> Entry:
    is_raw = type(given) is msgspec.Raw
    entry = _decode(given) if is_raw else given
    before = {"iscrowd": 0} | entry if is_raw and type(entry) is dict else None
    entry = read_annotation(entry, file)
    if not masks.usable(entry.get("segmentation")):
        packed = None
    else:
        packed = bytes(given) if entry == before else _encoded(entry)
    edge = stroke_entries(entry) if "strokes" in entry else None
    return {
        "id": entry["id"],
        "image_id": file.images[entry["image_id"]]["id"],  # one int for all the image's objects
        "category_id": entry["category_id"],
        "iscrowd": entry["iscrowd"],
        "strokes": _stand_in(edge[0].get("source") or "unknown") if edge else None,
        "gestures": edge is not None and len(edge) < len(entry["strokes"] or ()),
        "packed": packed,
    }


def _encoded(entry: Entry) -> bytes:
    """Without unknown keys, which may hold what strict JSON cannot."""
    shape = entry["segmentation"]
    if isinstance(shape, dict):
        shape = {"size": shape["size"], "counts": shape["counts"]}
    strokes = [{key: one[key] for key in _STROKE_KEYS if key in one} for one in entry.get("strokes") or []]
    fields = {key: entry[key] for key in ("id", "iscrowd", "bbox")}
    return msgspec.json.encode(fields | {"segmentation": shape, "strokes": strokes} | _circularity(entry))


def _circularity(entry: Entry) -> Entry:
    """All that `is_circular` needs of the keys that are dropped."""
    return {"mask_source": "model"} if is_circular(entry) else {}


@cache
def _stand_in(source: str) -> tuple[Entry]:
    return ({"source": source},)
