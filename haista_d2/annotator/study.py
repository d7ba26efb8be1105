"""The user study of HAISTA-NET, section 4.5: the same objects drawn in three ways, timed and scored."""

import hashlib
import itertools
from collections import defaultdict
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from ..errors import HaistaError
from ..formats import masks, read_psob
from ..formats.provenance import is_circular
from ..formats.sketch import can_sketch, seeded
from ..inference.protocols import Segmenter
from ..strokes.regions import depth, size_name
from .locating import Locator
from .models import draw_mask
from .photos import Photos
from .schema import Drawing, Trial
from .store import NotFoundError, Row

CONDITIONS = ("fine", "rough", "strokes")
_ORDERS = list(itertools.permutations(CONDITIONS))


class Study:
    """Takes `count` objects of a reference file, the same ones every time, and as many of each size as it can."""

    def __init__(self, photos: Photos, model: Segmenter, path: Path, count: int) -> None:
        self.photos, self.model, self.store = photos, model, photos.store
        self.file = read_psob(path)
        locator = Locator(photos, self.file)
        self.reference = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        masked = list(filter(can_sketch, self.file.annotations))
        independent = [entry for entry in masked if not is_circular(entry)]
        self.circular = len(masked) - len(independent)  # objects whose masks are a model's own answer to strokes
        if masked and not independent:
            raise HaistaError(
                f"{path}: a model made all {len(masked)} masks from strokes, so strokes would be scored against "
                "themselves; give a file with masks that people drew"
            )
        by_size = defaultdict(list)
        for entry in sorted(independent, key=lambda one: seeded(0, one["id"]).random()):
            by_size[size_name(entry["area"])].append(entry)
        self.objects: dict[str, Row] = {}
        problem = "it has no masks"
        sizes_in_turn = itertools.chain(*itertools.zip_longest(*by_size.values()))
        for entry in filter(None, sizes_in_turn):
            try:
                if len(self.objects) < count:
                    self.objects[str(entry["id"])] = self._object(entry, locator.image(entry["image_id"])["id"])
            except HaistaError as error:
                problem = str(error)
        if not self.objects:
            raise HaistaError(f"{path}: has no object to draw in this folder; {problem}")

    def plan(self, participant: str) -> Row:
        """What a participant has still to draw. Participants take the six orders of the conditions in turn."""
        trials = self._trials()
        people = list(dict.fromkeys([*(trial["participant"] for trial in trials), participant]))
        own = [(trial["object"], trial["condition"]) for trial in trials if trial["participant"] == participant]
        started = tuple(dict.fromkeys(condition for _, condition in own))
        turn = people.index(participant) % len(_ORDERS)
        # Two people who began at the same moment had the same turn, and each keeps the order that they began with.
        order = next(one for one in _ORDERS[turn:] + _ORDERS[:turn] if one[: len(started)] == started)
        steps = [
            {"object": key, "condition": condition} | self.objects[key]["shown"]
            for condition in order
            for key in sorted(self.objects, key=lambda key: seeded(0, participant, condition, key).random())
        ]
        return {
            "total": len(steps),
            "steps": [step for step in steps if (step["object"], step["condition"]) not in own],
        }

    def record(self, trial: Trial) -> None:
        if trial.object not in self.objects:
            raise NotFoundError(f"the study has no object {trial.object!r}")
        target = self.objects[trial.object]
        image_id, drawing = target["shown"]["image_id"], Drawing(strokes=trial.strokes)
        image = self.photos.present(image_id)
        size = image["height"], image["width"]
        drawing.check(size)
        if trial.condition == "strokes":
            mask = draw_mask(self.model, self.photos.pixels(image_id), drawing).segmentation.model_dump()
        else:
            mask = _filled([stroke.points for stroke in trial.strokes], size)
        value = trial.model_dump(include={"strokes", "interaction_time"}, exclude_none=True) | {
            "image": image["name"],
            "area": target["area"],
            "size": size_name(target["area"]),
            "sketching_time": sum(stroke.duration or 0 for stroke in trial.strokes),
            "iou": float(coco_mask.iou([mask], [target["mask"]], [0])[0, 0]),
            "segmentation": mask,
        }
        self.store.add_trial((trial.participant, self.reference, trial.object, trial.condition), value)

    def results(self) -> list[Row]:
        """The mean time and IoU for each size and condition that has any trials."""
        groups = defaultdict(list)
        for trial in self._trials():
            groups[trial["size"], trial["condition"]].append((trial["interaction_time"], trial["iou"]))
        return [
            {"size": size, "condition": condition, "trials": len(values)}
            | dict(zip(("seconds", "iou"), np.mean(values, axis=0).tolist(), strict=True))
            for (size, condition), values in groups.items()
        ]

    def _trials(self) -> list[Row]:
        return [trial for trial in self.store.trials() if trial["reference"] == self.reference]

    def _object(self, entry: Row, image_id: int) -> Row:
        size = self.photos.pixels(image_id).shape[:2]  # Now, so that no participant meets a broken photo.
        patch = masks.decode_patch(masks.usable(entry["segmentation"]), size)
        if not patch.pixels.size:
            raise HaistaError(f"annotation {entry['id']} covers no pixel")
        # A loose, uneven box and one point inside say which object is meant, and not where its edge is.
        shares = seeded(0, "box", entry["id"]).uniform(0.1, 0.3, 4)
        room = (4 + max(patch.pixels.shape) * shares) * [-1, -1, 1, 1]
        y, x = np.unravel_index(depth(patch.pixels).argmax(), patch.pixels.shape)
        shown = {
            "image_id": image_id,
            "name": str(self.file.categories[entry["category_id"]]["name"]),
            "box": (patch.box + room).round(1).tolist(),
            "point": [patch.x + int(x) + 0.5, patch.y + int(y) + 0.5],
        }
        return {"shown": shown, "mask": masks.encode_patch(patch, size), "area": int(patch.pixels.sum())}


def _filled(rings: list[list[float]], size: tuple[int, int]) -> Row:
    """The pixels inside an odd number of the rings, so that a ring within another is a hole."""
    mask = np.zeros(size, bool)
    for ring in masks.usable(rings):
        mask ^= masks.decode([ring], size)  # type: ignore[list-item]
    return masks.encode(mask)
