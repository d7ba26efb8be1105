"""The zoom model's samples: one object each in training, and one image each in evaluation."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from detectron2.data import get_detection_dataset_dicts

from ...data.mapper import evaluation_sketches, read_record_image, require_choice
from ...data.register import Record
from ...formats import get_sketch, masks
from ...formats.sketch import can_sketch
from ...strokes import PRESETS, mask_outline, simulate_strokes
from ...strokes.styles import any_box, any_clicks, any_edge_strokes, any_scribbles
from ...structures import Sketch
from ...structures.dataset import Entry
from ...synthetic.colours import recoloured
from .scenes import PASTINGS, Cut, degraded

_LARGEST = 448  # pixels: larger objects are shrunk to this, which no crop can tell
_CONTEXT = (0.35, 1.1)  # of an object's extent: what is kept on each side of it, unless its size is to be found
_FULL_WEIGHT = 80  # pixels. Smaller objects are many and alike, so they are drawn less often.
_SMALL_PHOTO = 1e6  # pixels. Such a photo is kept whole, and of a larger one only each object's surroundings.
_GESTURES = {"box": any_box, "clicks": any_clicks, "scribbles": any_scribbles}


def object_records(names: str | Sequence[str]) -> list[Record]:
    """Registered data sets, with one record for each object."""
    records = get_detection_dataset_dicts(names, filter_empty=True, check_consistency=False)
    return [
        record | {"annotations": [entry]} for record in records for entry in record["annotations"] if can_sketch(entry)
    ]


class ZoomMapper:
    """A training sample has `image` (H×W×3 uint8 RGB), `mask`, `outline`, `sketch`, and a 2×2 `turn` for its crops.

    An evaluation sample has the whole `image`, and each sketched object's `sketches` and its id in `ids`.
    Its `strokes` are the edge strokes of those.

    Args:
        style: how objects are sketched: a preset of the simulator, `any` style, or None for stored strokes alone.
        stored: the probability that an object's stored strokes are used, where `style` could simulate others.
        unusual: from 0 to 1, scales the probabilities of sparse, sloppy and dotted sketches, and of turned crops.
        pasting: the shares of pasted samples that are moved objects, partly hidden ones, generated thin shapes,
            crowds of copies, and plain shapes seen from above.
        visible: the least share of a partly hidden object that stays in view.
        gestures: the shares of simulated sketches that are `edge` strokes, a `box`, `clicks` and `scribbles`.
        degraded: the probability that a sample is made grey, flat, blurred or noisy.
        any_gesture: use stored strokes of every kind, and not only those on the edge. Simulating others implies it.
        cache: megabytes of images that each process keeps decoded.
    """

    def __init__(
        self,
        is_train: bool,
        *,
        style: str | None = "any",
        stored: float = 0.5,
        unusual: float = 1.0,
        pasting: Sequence[float] = (0.4, 0.25, 0.35),
        visible: float = 0.4,
        gestures: Mapping[str, float] | None = None,
        degraded: float = 0.0,
        any_gesture: bool = False,
        cache: float = 2000,
    ) -> None:
        if style is not None:
            require_choice("style", style, [*PRESETS, "any"] if is_train else list(PRESETS))
        self.is_train, self.style, self.stored = is_train, style, stored
        self.unusual, self.pasting, self.visible = unusual, np.divide(pasting, sum(pasting)), visible
        self.gestures, self.degraded = dict(gestures or {"edge": 1}), degraded
        for gesture in self.gestures:
            require_choice("gesture", gesture, ["edge", *_GESTURES])
        self.any_gesture = any_gesture or set(self.gestures) != {"edge"}
        self._room = cache * 1e6
        self._cached: dict[Hashable, Cut] = {}

    def __call__(self, record: Record, donor: Record | None = None) -> dict[str, Any] | None:
        """With a `donor`, the sample is pasted together, so that its mask is exact."""
        if not self.is_train:
            return self._evaluation_sample(record)

        rng = np.random.default_rng(np.random.randint(2**31, size=2))
        if rng.random() > max(0.2, np.sqrt(np.prod(record["annotations"][0]["bbox"][2:])) / _FULL_WEIGHT):
            return None
        cut = self._cut(record)
        stored = cut.sketch if self.any_gesture else Sketch(cut.sketch.edge)
        is_stored = stored and (not self.style or rng.random() < self.stored)
        if not (is_stored or self.style):
            return None
        gesture = "stored" if is_stored else _any_of(self.gestures, rng)
        # A click on a pasted object would be too easy, and a click's object must be found in the whole photo.
        keeps_photo = gesture in ("clicks", "scribbles", "stored") and (
            donor is None or is_stored or rng.random() < 0.6
        )
        if not keeps_photo:
            cut = _trimmed(cut, rng)
            if donor is not None:
                cut = self._pasted(cut, _trimmed(self._cut(donor), rng), rng)
            elif rng.random() < 0.13:
                cut = cut.shrunk(8 * 6 ** rng.random())
        if np.count_nonzero(cut.mask) < 4:
            return None
        outline = cut.outline or (mask_outline(cut.mask) if gesture == "edge" else [])
        if not (sketch := stored if is_stored else self._simulated(gesture, cut.mask, outline, rng)).on_object:
            return None
        image = recoloured(degraded(cut.image, rng) if rng.random() < self.degraded else cut.image, rng)
        turn = _any_turn(rng, self.unusual) if sketch.edges_only else _any_quarter_turn(rng, self.unusual)
        return {"image": image, "mask": cut.mask, "outline": outline, "sketch": sketch, "turn": turn}

    def _evaluation_sample(self, record: Record) -> dict[str, Any]:
        image = read_record_image(record)
        if self.any_gesture and record.get("file_has_gestures"):
            stored = {entry["id"]: get_sketch(entry) for entry in record["annotations"]}
            sketches = {key: sketch for key, sketch in stored.items() if sketch.on_object}
        else:
            edges = evaluation_sketches(record, image.shape[:2], PRESETS[self.style] if self.style else None)
            sketches = {key: Sketch(strokes) for key, strokes in edges.items()}
        sample = {key: record[key] for key in ("file_name", "image_id", "height", "width")}
        strokes = [sketch.edge for sketch in sketches.values()]
        return sample | {"image": image, "ids": list(sketches), "sketches": list(sketches.values()), "strokes": strokes}

    def _simulated(self, gesture: str, mask: np.ndarray, outline: list[np.ndarray], rng: np.random.Generator) -> Sketch:
        if gesture != "edge":
            return _GESTURES[gesture](mask, rng)
        if self.style != "any":
            return Sketch(simulate_strokes(outline, mask.shape, PRESETS[str(self.style)], rng))
        sketch = Sketch(any_edge_strokes(outline, mask.shape, rng, self.unusual))
        if rng.random() < (0.25 if len(sketch.edge) < 3 else 0.05):
            other = _any_of(self.gestures, rng)
            return sketch if other == "edge" else sketch + _GESTURES[other](mask, rng)
        return sketch

    def _pasted(self, cut: Cut, donor: Cut, rng: np.random.Generator) -> Cut:
        pasting = PASTINGS[rng.choice(len(self.pasting), p=self.pasting)]
        pasted = pasting(cut, donor, rng)
        too_hidden = pasted.mask.shape == cut.mask.shape and pasted.mask.sum() < self.visible * cut.mask.sum()
        return cut if too_hidden else pasted

    def _cut(self, record: Record) -> Cut:
        entry, name = record["annotations"][0], record["file_name"]
        if record["height"] * record["width"] <= _SMALL_PHOTO:
            photo = self._kept(name, lambda: Cut(read_record_image(record), np.zeros((0, 0), bool)))
            return _whole_cut(photo.image, entry)
        return self._kept((name, entry["id"]), lambda: _surroundings(_whole_cut(read_record_image(record), entry)))

    def _kept(self, key: Hashable, read: Callable[[], Cut]) -> Cut:
        cut = self._cached.get(key) or read()
        if key not in self._cached and self._room > 0:
            self._cached[key] = cut
            self._room -= cut.image.nbytes + cut.mask.nbytes
        return cut


def _whole_cut(image: np.ndarray, entry: Entry) -> Cut:
    shape, size = entry["segmentation"], image.shape[:2]
    # A polygon's own outline is finer than its pixels'.
    outline = masks.outline(shape, size) if isinstance(shape, list) else []
    return Cut(image, masks.decode_patch(shape, size).full(size), outline, get_sketch(entry))


def _surroundings(cut: Cut) -> Cut:
    """As much of a large photo as any crop of the object shows."""
    room = max(_CONTEXT[1] * (32 + cut.extent), min(max(cut.mask.shape) / 4, _LARGEST))
    cut = cut.trimmed(np.full(4, room)).shrunk(_LARGEST)
    return replace(cut, image=cut.image.copy())


def _trimmed(cut: Cut, rng: np.random.Generator) -> Cut:
    # Uneven, because the cut's edge passes for the photo's, and must not give the object's position away.
    return cut.trimmed((32 + cut.extent) * rng.uniform(*_CONTEXT, 4))


def _any_of(shares: Mapping[str, float], rng: np.random.Generator) -> str:
    return str(rng.choice(list(shares), p=np.divide(list(shares.values()), sum(shares.values()))))


def _any_turn(rng: np.random.Generator, unusual: float) -> np.ndarray:
    probabilities = [1 - 0.6 * unusual, 0.45 * unusual, 0.15 * unusual]
    return _turn(rng.choice([0, rng.normal(0, 0.25), rng.uniform(0, 2 * np.pi)], p=probabilities), rng)


def _any_quarter_turn(rng: np.random.Generator, unusual: float) -> np.ndarray:
    """These keep a box, and the photo's border, along the crop's sides."""
    return _turn(np.pi / 2 * rng.integers(4) * (rng.random() < 0.2 * unusual), rng)


def _turn(angle: float, rng: np.random.Generator) -> np.ndarray:
    """A rotation, mirrored half of the time."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [rng.choice([-1, 1]), 1]
