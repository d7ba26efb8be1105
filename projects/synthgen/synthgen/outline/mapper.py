"""Both models' samples, from a record whose masks together are one object."""

from operator import attrgetter

import cv2
import numpy as np
from cachetools import LRUCache

from haista_d2.data.register import Record
from haista_d2.formats import masks, read_image
from haista_d2.synthetic.colours import recoloured

from .base import Sample
from .centre import CentreRegressor
from .rays import directions, extent, mass_centre, ray_lengths
from .square import shrunk, square, to_square, warped
from .trained import Trained

_ANCHORS = 3  # for each training image
_CACHE = 1e9  # bytes of shrunken photos


def record_mask(record: Record) -> np.ndarray:
    size = record["height"], record["width"]
    return np.any([masks.decode(entry["segmentation"], size) for entry in record["annotations"]], axis=0)


class OutlineMapper:
    """A sample has the square `image`, and K×2 `anchors`. Positions and lengths are over the square's side.

    In training it also has the `mask`, its `centre`, and K×rays `lengths` from anchors that are shifted at random. In
    evaluation the first anchor is the centre, and four more lie `shift` away from it.

    Args:
        shift: of an anchor, over the object's extent. In training this is the standard deviation.
        centre_dir: in evaluation, a centre regressor's run. Without one, the anchor is the true mask's centre.
    """

    def __init__(self, is_train: bool, *, side: int, rays: int = 16, shift: float = 0.1, centre_dir: str = "") -> None:
        self.is_train, self.side, self.rays, self.shift = is_train, side, rays, shift
        self._centre = Trained(centre_dir, CentreRegressor, "cpu") if centre_dir else None
        self._cache: LRUCache[str, np.ndarray] = LRUCache(_CACHE, attrgetter("nbytes"))

    def __call__(self, record: Record) -> Sample | None:
        return self._training_sample(record) if self.is_train else self._evaluation_sample(record)

    def _evaluation_sample(self, record: Record) -> Sample:
        image, mask = read_image(record["file_name"]), record_mask(record)
        centre = self._centre(image)["centre"] if self._centre else to_square(mask.shape) @ [*mass_centre(mask), 1]
        offsets = np.vstack([[0, 0], directions(4)])
        anchors = centre + offsets * self.shift * extent(mask) / max(mask.shape)
        return {"image_id": record["image_id"], "image": square(image, self.side), "anchors": anchors}

    def _training_sample(self, record: Record) -> Sample | None:
        if (pixels := self._cache.get(record["file_name"])) is None:
            small = shrunk(read_image(record["file_name"], preview=self.side), self.side)
            mask = cv2.resize(record_mask(record) * np.uint8(255), small.shape[1::-1], interpolation=cv2.INTER_AREA)
            pixels = self._cache[record["file_name"]] = np.dstack([small, mask])

        rng = np.random.default_rng(np.random.randint(2**31, size=2))
        angle, zoom = rng.normal(0, 0.15), rng.lognormal(0, 0.12)
        turn = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        flip = [rng.choice([-1, 1]), 1]
        matrix = to_square(pixels.shape, turn * flip, rng.normal(0, 0.05, 2))
        levels = warped(pixels[..., 3], matrix, self.side, cv2.BORDER_CONSTANT)
        if not (mask := levels > 127).any():
            return None
        centre = mass_centre(mask)
        anchors = centre + rng.normal(0, self.shift * extent(mask), (_ANCHORS, 2))
        positions = {
            "centre": centre,
            "anchors": anchors,
            "lengths": np.stack([ray_lengths(mask, anchor, self.rays) for anchor in anchors]),
        }
        image = recoloured(warped(pixels[..., :3], matrix, self.side), rng)
        return {"image": image, "mask": levels} | {key: value / self.side for key, value in positions.items()}
