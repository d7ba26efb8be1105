"""Refuses validation data on which a stroke model could be scored only against its own answers."""

from collections.abc import Iterable
from pathlib import Path

from ..errors import HaistaError
from ..formats.provenance import is_circular
from ..formats.sketch import can_sketch
from ..structures.dataset import Entry, stroke_entries


def require_scorable(source: str | Path, annotations: Iterable[Entry], any_gesture: bool = False) -> None:
    """Unless an object with strokes has a mask that no model made from them, or no object has strokes.

    Without `any_gesture`, only edge strokes count.
    """
    circular = 0
    for annotation in annotations:
        strokes = annotation.get("strokes") if any_gesture else stroke_entries(annotation)
        if strokes and can_sketch(annotation):
            if not is_circular(annotation):
                return
            circular += 1
    if circular:
        raise HaistaError(
            f"{source}: nothing is left to score, because a model made the masks of all {circular} sketched objects "
            "from their own strokes; validate on masks that were drawn another way, or drop data.val_json"
        )


def circular_note(count: int) -> str:
    return f"{count} objects are not scored, because a model made their masks from their own strokes"
