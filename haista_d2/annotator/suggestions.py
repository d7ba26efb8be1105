"""What an RGB-only model finds in an image, offered for a person to accept, correct or dismiss."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ..errors import HaistaError
from ..formats import masks, read_psob
from ..inference.protocols import Detector
from .database import new_key
from .entries import to_item
from .locating import Locator
from .models import call_model, proposed_class
from .pairing import overlaps
from .photos import Photos
from .schema import Change, Item, Rle, Write
from .store import Row

_SAME = 0.5  # IoU above which a suggestion is an object that the image has already
_WITHDRAWN = "withdrawn-"  # begins the version of a suggestion that made way for others, and that no person deleted


class Suggestions:
    """`source` tells one model or file from another, and `find` gives an image's suggestions by its id."""

    def __init__(self, photos: Photos, source: str, find: Callable[[int], list[Item]]) -> None:
        self.store, self.source, self.find = photos.store, source, find

    @classmethod
    def from_model(cls, photos: Photos, path: Path, model: Detector, threshold: float) -> "Suggestions":
        def find(image_id: int) -> list[Item]:
            return [
                Item(
                    image_id=image_id,
                    segmentation=Rle(**masks.encode_patch(result.patch, result.size)),
                    score=result.score,
                    proposed=proposed_class(result.category),
                )
                for result in call_model(model.detect, photos.pixels(image_id), threshold)
                if result.patch.pixels.size
            ]

        return cls(photos, _source(path), find)

    @classmethod
    def from_file(cls, photos: Photos, path: Path) -> "Suggestions":
        file = read_psob(path)
        locator, found, problems = Locator(photos, file), {}, []
        for key, entries in file.by_image().items():
            try:
                found[locator.image(key)["id"]] = [one for one in entries if masks.usable(one.get("segmentation"))]
            except HaistaError as error:
                problems.append(error)
        if not found:
            raise HaistaError(f"{path}: fits none of the folder's images" + "".join(f"; {one}" for one in problems[:1]))

        def find(image_id: int) -> list[Item]:
            items = []
            for entry in found.get(image_id, []):
                items.append(to_item(entry, image_id, photos.size(image_id)))
                items[-1].proposed = proposed_class(str(file.categories[entry["category_id"]]["name"]))
            return items

        return cls(photos, _source(path), find)

    def offer(self, image_id: int) -> None:
        """Stores an unfinished image's suggestions, once. They replace only another source's untouched ones."""
        if not self._wanted(image_id):
            return
        items = _distinct(self.find(image_id))
        with self.store.transaction():
            if not self._wanted(image_id):
                return
            withdrawal, offer, settled = Change(id=_WITHDRAWN + new_key()), Change(id=new_key()), []
            for record in self.store.object_records(image_id):
                if record["value"]["state"] == "suggested" and not record["deleted"]:
                    withdrawal.objects.append(Write(id=record["id"], base=record["version"], value=None))
                else:
                    settled += _settled_shapes(record)
            for position in unmatched([item.model_dump() for item in items], settled):
                item = items[position].model_copy(update={"state": "suggested", "origin": "model"})
                offer.objects.append(Write(id=new_key(), value=item))
            self.store.apply(withdrawal)
            self.store.apply(offer)
            self.store.update_image(image_id, suggested_by=self.source)

    def _wanted(self, image_id: int) -> bool:
        return self.store.image(image_id)["suggested_by"] != self.source and not self.store.mark(image_id)["value"]


def unmatched(suggested: Sequence[Row], objects: Sequence[Row]) -> list[int]:
    """The positions of the suggestions that are none of the objects. Both are given by their values."""
    if not suggested or not objects:
        return list(range(len(suggested)))
    return np.flatnonzero(overlaps(suggested, objects).max(axis=1) < _SAME).tolist()


def _distinct(items: Sequence[Item]) -> list[Item]:
    """Of those that show one object, under any class, only the surest."""
    if not items:
        return []
    values = [item.model_dump(include={"segmentation", "box"}) for item in items]
    same = overlaps(values, values) >= _SAME
    kept: list[int] = []
    for position in sorted(range(len(items)), key=lambda position: -(items[position].score or 0)):
        if not same[position, kept].any():
            kept.append(position)
    return [items[position] for position in sorted(kept)]


def _settled_shapes(record: Row) -> list[Row]:
    """What is not to be suggested again: an object, and a model's mask that a person has deleted or corrected."""
    value = record["value"]
    from_model = value["origin"] == "model"
    if record["version"].startswith(_WITHDRAWN) or (record["deleted"] and not from_model):
        return []
    return [value, {"segmentation": value["base"]}] if from_model and value["base"] else [value]


def _source(path: Path) -> str:
    files = sorted(path.glob("*.pth")) if path.is_dir() else [path]
    return ", ".join(f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files)
