"""The objects that a study takes from its reference file, and whether a file still has them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from ..errors import HaistaError
from ..formats import masks, read_psob
from ..formats.provenance import is_circular
from ..formats.sketch import can_sketch, seeded
from ..strokes.regions import depth, size_name
from ..structures.dataset import Entry, image_name
from .locating import Locator
from .photos import Photos
from .store import Row

_UNCHANGED = 0.95  # IoU that a mask keeps when another tool saves it


class Reference:
    """A file of true masks. A target is one of its objects: its `mask` and `area`, and what is `shown` of it."""

    def __init__(self, photos: Photos, path: Path) -> None:
        self.photos, self.file = photos, read_psob(path)
        self.locator = Locator(photos, self.file)
        masked = list(filter(can_sketch, self.file.annotations))
        self.entries = {str(entry["id"]): entry for entry in masked if not is_circular(entry)}
        self.circular = len(masked) - len(self.entries)  # objects whose masks are a model's own answer to strokes
        if masked and not self.entries:
            raise HaistaError(
                f"{path}: a model made all {len(masked)} masks from strokes, so strokes would be scored against "
                "themselves; give a file with masks that people drew"
            )

    def choose(self, count: int, min_area: int, begun: dict[str, Row]) -> tuple[dict[str, Row], Row]:
        """`count` targets by their ids, those `begun` among them, and one to practise on: another, if there is one."""
        targets, problem = dict(begun), f"none has a mask of {min_area} pixels or more (--study-min-area)"
        for key in self._sizes_in_turn(min_area):
            if key in targets:
                continue
            try:
                target = self._target(self.entries[key])
            except HaistaError as error:
                problem = str(error)
                continue
            if target["area"] < min_area:
                continue
            if len(targets) >= count:
                return targets, target
            targets[key] = target
        if not targets:
            raise HaistaError(f"{self.file.path}: has no object to draw in this folder; {problem}")
        return targets, max(targets.values(), key=lambda target: target["area"])

    def has(self, target: Row) -> bool:
        """Whether the target is one of the file's objects, under any id and in any encoding."""
        names = {target["image"], self.photos.store.image(target["shown"]["image_id"])["name"]}
        size = tuple(target["mask"]["size"])
        images = self.file.images.items()
        keys = {key for key, image in images if (self.locator.names.get(key) or image_name(image)) in names}
        shapes = [
            masks.to_rle(masks.usable(entry["segmentation"]), size)
            for entry in self.entries.values()
            if entry["image_id"] in keys and self.file.size(entry["image_id"]) == size
        ]
        return bool(shapes) and coco_mask.iou(shapes, [target["mask"]], [0]).max() >= _UNCHANGED

    def targets_of(self, trials: Sequence[Row]) -> dict[str, Row]:
        """What these trials were scored against. Empty unless the file has it all, with the same ids and areas."""
        with suppress(KeyError, HaistaError):
            targets = {key: self._target(self.entries[key]) for key in {trial["object"]: None for trial in trials}}
            if all(targets[trial["object"]]["area"] == trial["area"] for trial in trials):
                return targets
        return {}

    def _sizes_in_turn(self, min_area: int) -> Iterator[str]:
        by_size = defaultdict(list)
        for key in sorted(self.entries, key=lambda key: seeded(0, key).random()):
            if (area := self.entries[key]["area"]) >= min_area:
                by_size[size_name(area)].append(key)
        rounds = itertools.zip_longest(*by_size.values())
        return (key for key in itertools.chain.from_iterable(rounds) if key is not None)

    def _target(self, entry: Entry) -> Row:
        image = self.locator.image(entry["image_id"])
        size = self.photos.pixels(image["id"]).shape[:2]  # Now, so that no participant meets a broken photo.
        patch = masks.decode_patch(masks.usable(entry["segmentation"]), size)
        if not patch.pixels.size:
            raise HaistaError(f"annotation {entry['id']} covers no pixel")
        # A loose, uneven box and one point inside say which object is meant, and not where its edge is.
        shares = seeded(0, "box", entry["id"]).uniform(0.1, 0.3, 4)
        room = (4 + max(patch.pixels.shape) * shares) * [-1, -1, 1, 1]
        y, x = np.unravel_index(depth(patch.pixels).argmax(), patch.pixels.shape)
        shown = {
            "image_id": image["id"],
            "name": str(self.file.categories[entry["category_id"]]["name"]),
            "box": (patch.box + room).round(1).tolist(),
            "point": [patch.x + int(x) + 0.5, patch.y + int(y) + 0.5],
        }
        return {
            "shown": shown,
            "image": image_name(self.file.images[entry["image_id"]]),
            "mask": masks.encode_patch(patch, size),
            "area": int(patch.pixels.sum()),
        }
