"""An augmented image with its targets, and Simple Copy-Paste (Ghiasi et al., 2021) between two of them."""

from dataclasses import dataclass

import numpy as np

from ..strokes import cut_strokes


@dataclass
class Target:
    mask: np.ndarray  # H×W bool
    label: int
    strokes: list[np.ndarray]


@dataclass
class Scene:
    image: np.ndarray  # H×W×3 uint8
    targets: list[Target]


def occlude(targets: list[Target], cover: np.ndarray) -> list[Target]:
    """What shows of the targets, and of their strokes, beside the H×W mask `cover`."""
    visible = ~cover
    cut = (Target(target.mask & visible, target.label, cut_strokes(target.strokes, visible)) for target in targets)
    return [target for target in cut if target.mask.any()]


def copy_paste(scene: Scene, donor: Scene, rng: np.random.Generator) -> Scene:
    """Pastes a random subset of the donor's targets onto the scene, where they lie in the donor."""
    if not donor.targets:
        return scene
    size = scene.image.shape[:2]
    chosen = rng.permutation(len(donor.targets))[: rng.integers(len(donor.targets)) + 1]
    pasted = [donor.targets[index] for index in chosen]
    if donor.image.shape[:2] != size:
        resized = [Target(_fit(target.mask, size), target.label, target.strokes) for target in pasted]
        pasted = occlude(resized, np.zeros(size, bool))
    cover = np.zeros(size, bool)
    for target in pasted:
        cover |= target.mask
    image = np.where(cover[..., None], _fit(donor.image, size), scene.image)
    return Scene(image, occlude(scene.targets, cover) + pasted)


def _fit(array: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Cropped or padded with zeros to (H, W), at the bottom and the right."""
    fitted = np.zeros(size + array.shape[2:], array.dtype)
    fitted[: array.shape[0], : array.shape[1]] = array[: size[0], : size[1]]
    return fitted
