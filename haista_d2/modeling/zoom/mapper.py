"""The zoom model's samples: one object each in training, and one image each in evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from detectron2.data import get_detection_dataset_dicts

from ...data.mapper import evaluation_sketches, read_record_image, require_choice
from ...data.register import Record
from ...formats import masks
from ...formats.psob import Id, get_strokes
from ...formats.sketch import can_sketch, seeded
from ...strokes import PRESETS, mask_outline, simulate_strokes
from ...strokes.hands import any_sketch
from ...structures import mask_box
from ...synthetic.colours import paste, recoloured, texture
from ...synthetic.shapes import thin_shape

_LARGEST = 320  # pixels: larger objects are shrunk to this, which no crop can tell
_CONTEXT = (0.35, 1.1)  # of an object's extent: what is kept on each side of it
_FULL_WEIGHT = 80  # pixels. Smaller objects are many and alike, so they are drawn less often.


def object_records(names: str | Sequence[str]) -> list[Record]:
    """Registered data sets, with one record for each object."""
    records = get_detection_dataset_dicts(names, filter_empty=True, check_consistency=False)
    return [
        record | {"annotations": [entry]} for record in records for entry in record["annotations"] if can_sketch(entry)
    ]


@dataclass(frozen=True)
class _Cut:
    """An object with its surroundings."""

    image: np.ndarray
    mask: np.ndarray
    outline: list[np.ndarray] = field(default_factory=list)  # empty: to be traced from the mask
    strokes: list[np.ndarray] = field(default_factory=list)  # those that the file stores


class ZoomMapper:
    """A training sample has `image` (H×W×3 uint8 RGB), `mask`, `outline`, `strokes`, and a 2×2 `turn` for its crops.

    An evaluation sample has the whole `image`, and each sketched object's `strokes` and its id in `ids`.

    Args:
        style: how objects are sketched: a preset of the simulator, `any` hand, or None for stored strokes alone.
        stored: the chance that an object's stored strokes are used, where `style` could simulate others.
        unusual: from 0 to 1, scales the chances of sparse, sloppy and dotted sketches, and of turned crops.
        pasting: the shares of pasted samples that are moved objects, partly hidden ones and generated thin shapes.
        visible: the least share of a partly hidden object that stays in view.
        cache: megabytes of objects that each process keeps decoded.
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
        cache: float = 2000,
    ) -> None:
        if style is not None:
            require_choice("style", style, [*PRESETS, "any"] if is_train else list(PRESETS))
        self.is_train, self.style, self.stored = is_train, style, stored
        self.unusual, self.pasting, self.visible = unusual, np.divide(pasting, sum(pasting)), visible
        self._room = cache * 1e6
        self._cuts: dict[tuple[str, Id], _Cut] = {}

    def __call__(self, record: Record, donor: Record | None = None) -> dict[str, Any] | None:
        """With a `donor`, the sample is pasted together, so that its mask is exact."""
        if not self.is_train:
            image = read_record_image(record)
            sketches = evaluation_sketches(record, image.shape[:2], PRESETS[self.style] if self.style else None)
            sample = {key: record[key] for key in ("file_name", "image_id", "height", "width")}
            return sample | {"image": image, "ids": list(sketches), "strokes": list(sketches.values())}

        rng = np.random.default_rng(np.random.randint(2**31, size=2))
        if rng.random() > max(0.2, np.sqrt(np.prod(record["annotations"][0]["bbox"][2:])) / _FULL_WEIGHT):
            return None
        cut = self._cut(record)
        strokes = cut.strokes
        if self.style and not (strokes and rng.random() < self.stored):
            if donor is not None:
                kind = str(rng.choice(["moved", "hidden", "shape"], p=self.pasting))
                cut = _pasted(cut, self._cut(donor), kind, self.visible, rng)
            elif rng.random() < 0.13:
                cut = _shrunk(cut, 8 * 6 ** rng.random())
            strokes = []
        if np.count_nonzero(cut.mask) < 4:
            return None
        outline = cut.outline or mask_outline(cut.mask)
        if self.style == "any":
            strokes = strokes or any_sketch(outline, cut.mask.shape, rng, self.unusual)
        elif self.style:
            strokes = strokes or simulate_strokes(outline, cut.mask.shape, PRESETS[self.style], rng)
        if not strokes:
            return None
        image, turn = recoloured(cut.image, rng), _any_turn(rng, self.unusual)
        return {"image": image, "mask": cut.mask, "outline": outline, "strokes": strokes, "turn": turn}

    def _cut(self, record: Record) -> _Cut:
        key = record["file_name"], record["annotations"][0]["id"]
        if key in self._cuts:
            return self._cuts[key]
        cut = _read_cut(record)
        if self._room > 0:
            self._cuts[key] = cut
            self._room -= cut.image.nbytes + cut.mask.nbytes
        return cut


def _read_cut(record: Record) -> _Cut:
    entry, image = record["annotations"][0], read_record_image(record)
    mask = masks.decode(entry["segmentation"], image.shape[:2])
    box = np.array(mask_box(mask))
    # Uneven, because the cut's edge passes for the photo's, and must not give the object's place away.
    room = (32 + (box[2:] - box[:2]).max()) * seeded(0, entry["id"]).uniform(*_CONTEXT, 4)
    x0, y0, x1, y1 = np.clip(box + room * np.array([-1, -1, 1, 1]), 0, mask.shape[::-1] * 2).astype(int)
    # A polygon's own outline is finer than its pixels'.
    rings = masks.outline(entry["segmentation"], mask.shape) if isinstance(entry["segmentation"], list) else []
    outline, strokes = ([line - (x0, y0) for line in lines] for lines in (rings, get_strokes(entry)))
    mask = mask[y0:y1, x0:x1].copy()
    return _shrunk(_Cut(image[y0:y1, x0:x1].copy(), mask, outline or mask_outline(mask), strokes), _LARGEST)


def _shrunk(cut: _Cut, extent: float) -> _Cut:
    """The same, at a scale at which the object is no longer than `extent`."""
    x0, y0, x1, y1 = mask_box(cut.mask)
    if (longest := max(x1 - x0, y1 - y0)) <= extent:
        return cut
    size = np.ceil(np.array(cut.mask.shape[::-1]) * extent / longest).astype(int)
    image, mask = (cv2.resize(one, size, interpolation=cv2.INTER_AREA) for one in (cut.image, cut.mask * np.uint8(255)))
    scale = size / cut.mask.shape[::-1]
    return _Cut(image, mask > 127, [ring * scale for ring in cut.outline], [stroke * scale for stroke in cut.strokes])


def _pasted(cut: _Cut, donor: _Cut, kind: str, visible: float, rng: np.random.Generator) -> _Cut:
    size = cut.mask.shape
    if kind == "moved":
        backdrop = texture(donor.image, size, rng, 0.7)
        return _Cut(paste(backdrop, cut.image, cut.mask, rng), cut.mask, cut.outline)
    if kind == "hidden":
        scale = rng.uniform(0.4, 1) * max(size) / max(donor.mask.shape)
        shift = rng.uniform(0.2, 0.8, 2) * size[::-1] - scale * np.array(donor.mask.shape[::-1]) / 2
        matrix = np.column_stack([scale * np.eye(2), shift])
        cover, hidden = (cv2.warpAffine(one, matrix, size[::-1]) for one in (donor.image, donor.mask * np.uint8(255)))
        left = cut.mask & (hidden < 128)
        if np.count_nonzero(left) < visible * np.count_nonzero(cut.mask):
            return cut
        return _Cut(paste(cut.image, cover, hidden > 127, rng), left)
    side = int(rng.integers(160, 320))
    image = texture(cut.image, (side, side), rng, 0.6)
    for _ in range(rng.integers(1, 3)):  # The last shape is the object. One before it is a neighbour.
        mask = thin_shape(side, rng)
        image = paste(image, recoloured(texture(donor.image, mask.shape, rng, 0.1), rng), mask, rng)
    return _Cut(image, mask)


def _any_turn(rng: np.random.Generator, unusual: float) -> np.ndarray:
    chances = [1 - 0.6 * unusual, 0.45 * unusual, 0.15 * unusual]
    angle = rng.choice([0, rng.normal(0, 0.25), rng.uniform(0, 2 * np.pi)], p=chances)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [rng.choice([-1, 1]), 1]
