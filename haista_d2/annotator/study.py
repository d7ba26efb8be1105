"""The user study of HAISTA-NET, section 4.5: the same objects drawn in three ways, timed and scored."""

import hashlib
import itertools
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import shapely
from pycocotools import mask as coco_mask

from ..analysis.trials import CONDITIONS, is_complete, sittings
from ..formats import class_key, masks
from ..formats.sketch import seeded
from ..inference.protocols import Segmenter
from ..strokes.regions import size_name
from .models import draw_mask
from .photos import Photos
from .schema import Drawing, Trial
from .store import NotFoundError, Row
from .study_objects import Reference

_ORDERS = list(itertools.permutations(CONDITIONS))


class Study:
    """The folder's study with these settings whose objects the file has, or else a new one.

    A stored study has its `settings`, `objects` and `practice` object, and each participant's order, by its number.
    """

    def __init__(self, photos: Photos, model: Segmenter, path: Path, count: int, min_area: int = 1) -> None:
        self.photos, self.model, self.store = photos, model, photos.store
        file, settings = Reference(photos, path), {"count": count, "min_area": min_area}
        self.circular = file.circular
        self.reference = self._stored(file, settings) or self._create(file, settings)
        stored = self.store.studies()[self.reference]
        self.objects: dict[str, Row] = stored["objects"]
        self.practice: Row = stored["practice"]
        for target in (*self.objects.values(), self.practice):
            photos.present(target["shown"]["image_id"])

    def __str__(self) -> str:
        begun = len(self._names(self.store.studies()[self.reference]))
        return f"A study of {len(self.objects)} objects. Participants so far: {begun}."

    def enrol(self, name: str) -> Row:
        """Adds a participant, unless the name is taken. Then it says whether that one has started or finished."""
        with self.store.transaction():
            names = self._names(self.store.studies()[self.reference])
            namesakes = [other for other in names if class_key(other).casefold() == class_key(name).casefold()]
            if namesakes and name not in namesakes:
                name = namesakes[0]
            steps = self.plan(name)["steps"]
        return {"participant": name, "status": "new" if not namesakes else "started" if steps else "finished"}

    def plan(self, participant: str) -> Row:
        """What a participant has still to draw, and the object to practise on."""
        drawn = {(one["object"], one["condition"]) for one in self._trials() if one["participant"] == participant}
        steps = [
            {"object": key, "condition": condition} | self.objects[key]["shown"]
            for condition in self._order(participant)
            for key in sorted(self.objects, key=lambda key: seeded(0, participant, condition, key).random())
        ]
        return {
            "total": len(steps),
            "steps": [step for step in steps if (step["object"], step["condition"]) not in drawn],
            "practice": self.practice["shown"],
        }

    def record(self, trial: Trial) -> None:
        if trial.reference not in (None, self.reference):
            raise NotFoundError("this drawing belongs to another study; start that one again to store it")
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
            fill = _polygons if trial.condition == "fine" else _enclosed
            mask = masks.encode(fill([stroke.points for stroke in trial.strokes if len(stroke.points) >= 6], size))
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
        """The mean time and IoU for each size and condition, over the participants who have finished."""
        groups = defaultdict(list)
        finished = [sitting for sitting in sittings(self._trials()) if is_complete(sitting)]
        for trial in itertools.chain.from_iterable(finished):
            groups[trial["size"], trial["condition"]].append((trial["interaction_time"], trial["iou"]))
        return [
            {"size": size, "condition": condition, "trials": len(values)}
            | dict(zip(("seconds", "iou"), np.mean(values, axis=0).tolist(), strict=True))
            for (size, condition), values in groups.items()
        ]

    def _stored(self, file: Reference, settings: Row) -> str | None:
        for reference, stored in reversed(self.store.studies().items()):
            if stored["settings"] == settings and all(map(file.has, stored["objects"].values())):
                return reference
        return None

    def _create(self, file: Reference, settings: Row) -> str:
        reference, begun = self._begun_in_version_1(file)
        objects, practice = file.choose(settings["count"], settings["min_area"], begun)
        content = json.dumps([settings, objects], sort_keys=True).encode()
        reference = reference or hashlib.sha256(content).hexdigest()[:16]
        self.store.set_study(reference, {"settings": settings, "objects": objects, "practice": practice, "orders": {}})
        return reference

    def _begun_in_version_1(self, file: Reference) -> tuple[str | None, dict[str, Row]]:
        """A database of that version has only a study's trials. The latest such study of the file, and its objects."""
        trials, stored = self.store.trials(), self.store.studies()
        for reference in dict.fromkeys(trial["reference"] for trial in reversed(trials)):
            own = [trial for trial in trials if trial["reference"] == reference]
            if reference not in stored and (targets := file.targets_of(own)):
                return reference, targets
        return None, {}

    def _order(self, participant: str) -> tuple[str, ...]:
        """A participant's order of the conditions, which is stored when it is first asked for."""
        with self.store.transaction():
            stored = self.store.studies()[self.reference]
            orders = stored["orders"]
            if participant not in orders:
                trials = {sitting[0]["participant"]: sitting for sitting in sittings(self._trials())}
                for name in (*trials, participant):
                    orders.setdefault(name, _next_order(orders, trials, name))
                self.store.set_study(self.reference, stored)
            return _ORDERS[orders[participant]]

    def _names(self, stored: Row) -> list[str]:
        return list(dict.fromkeys([*stored["orders"], *(trial["participant"] for trial in self._trials())]))

    def _trials(self) -> list[Row]:
        return [trial for trial in self.store.trials() if trial["reference"] == self.reference]


def _next_order(orders: dict[str, int], trials: dict[str, list[Row]], participant: str) -> int:
    """The order that was given out least, and of those the one finished least. It fits what is drawn already."""
    given = Counter(orders.values())
    finished = Counter(order for name, order in orders.items() if is_complete(trials.get(name, [])))
    started = tuple(dict.fromkeys(trial["condition"] for trial in trials.get(participant, [])))
    fitting = [number for number, order in enumerate(_ORDERS) if order[: len(started)] == started]
    return min(fitting, key=lambda number: (given[number], finished[number]))


def _polygons(rings: list[list[float]], size: tuple[int, int]) -> np.ndarray:
    """The pixels of all rings together, but a ring that lies wholly within a larger one is a hole."""
    mask = np.zeros(size, bool)
    patches = [masks.decode_patch([ring], size) for ring in rings]
    for patch in sorted(patches, key=lambda patch: -patch.pixels.sum()):
        x0, y0, x1, y1 = patch.box
        window = mask[y0:y1, x0:x1]
        window[patch.pixels] = not window[patch.pixels].all()
    return mask


def _enclosed(outlines: list[list[float]], size: tuple[int, int]) -> np.ndarray:
    """The pixels that any outline goes around, once or more often."""
    rings = []
    for points in outlines:
        closed = shapely.LineString(np.reshape(points + points[:2], (-1, 2)))
        faces = shapely.polygonize([shapely.union_all(closed)])  # The union splits the line where it crosses itself.
        rings += [np.ravel(part.exterior.coords).tolist() for part in shapely.get_parts(shapely.union_all(faces))]
    return masks.decode(rings, size) if rings else np.zeros(size, bool)
