"""An augmented image with its targets, and Simple Copy-Paste (Ghiasi et al., 2021) between two of them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..strokes import cut_strokes
from ..strokes.occlusion import Target, occlude
from ..structures import Patch, shared_box


@dataclass
class Scene:
    image: np.ndarray  # H×W×3 uint8
    targets: list[Target]


def copy_paste(scene: Scene, donor: Scene) -> Scene:
    """Pastes the donor's targets onto the scene, where they lie in the donor."""
    size = scene.image.shape[:2]
    image, pasted = scene.image.copy(), []
    cover = Patch(np.zeros(size, bool))
    for target in donor.targets:
        if box := shared_box(target.mask.box, cover.box):
            mask = Patch(target.mask.within(box), *box[:2])
            window = np.s_[box[1] : box[3], box[0] : box[2]]
            cv2.copyTo(donor.image[window], mask.pixels.view(np.uint8), image[window])
            cover.pixels[window] |= mask.pixels
            pasted.append(Target(mask, target.label, target.strokes))
    if donor.image.shape != image.shape:
        pasted = [replace(target, strokes=cut_strokes(target.strokes, np.ones(size, bool))) for target in pasted]
    return Scene(image, [target for target in occlude(scene.targets, cover, size) + pasted if target.mask.area])
