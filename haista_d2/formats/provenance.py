"""Whether an object's mask is independent of its strokes, so that a stroke model can be scored against it."""

import zlib
from collections.abc import Mapping
from typing import Any

import msgspec

# An edit mends the errors that someone saw. The rest of the outline is still the model's own answer.
_FROM_A_MODEL = ("model", "edited")


def is_circular(annotation: Mapping[str, Any]) -> bool:
    """Whether a model made the annotation's mask from the annotation's strokes.

    Strokes that were simulated from this very mask came after it, and did not make it.
    """
    if not annotation.get("strokes") or not _from_a_model(annotation):
        return False
    return "traced_from" not in annotation or annotation["traced_from"] != _mask_checksum(annotation)


def traced_fields(annotation: Mapping[str, Any]) -> dict[str, str]:
    """What to add to an annotation whose strokes have just been simulated from its mask.

    It is the mask's checksum, so it lapses by itself when a model replaces the mask.
    """
    return {"traced_from": _mask_checksum(annotation)} if _from_a_model(annotation) else {}


def _from_a_model(annotation: Mapping[str, Any]) -> bool:
    return str(annotation.get("mask_source")).strip().lower() in _FROM_A_MODEL


def _mask_checksum(annotation: Mapping[str, Any]) -> str:
    encoded = msgspec.json.encode(annotation.get("segmentation"), order="sorted")
    return f"{zlib.crc32(encoded):08x}"
