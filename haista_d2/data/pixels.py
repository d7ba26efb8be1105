"""Applies Detectron2's commonest transforms to an image, several times faster than they do."""

import cv2
import numpy as np
import torch
from detectron2.data import transforms as T
from PIL import Image
from torch.nn import functional


class QuickInput(T.AugInput):
    """Holds an image alone. A resized pixel is within two levels of Pillow's."""

    image: np.ndarray

    def transform(self, tfm: T.Transform) -> None:
        for one in tfm.transforms if isinstance(tfm, T.TransformList) else [tfm]:
            self.image = _applied(one, self.image)


def _applied(transform: T.Transform, image: np.ndarray) -> np.ndarray:
    kind = type(transform) if image.dtype == np.uint8 and image.ndim == 3 else None
    if kind is T.HFlipTransform:
        return cv2.flip(image, 1)
    if kind is T.PadTransform:
        margins = transform.y0, transform.y1, transform.x0, transform.x1
        return cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=[int(transform.pad_value)] * 4)
    if kind is T.ResizeTransform and transform.interp == Image.Resampling.BILINEAR:
        size = int(transform.new_h), int(transform.new_w)
        if size[0] >= image.shape[0] and size[1] >= image.shape[1]:
            return cv2.resize(image, size[::-1], interpolation=cv2.INTER_LINEAR)
        batch = torch.from_numpy(np.require(image, requirements=["C", "W"]))[None].permute(0, 3, 1, 2)
        resized = functional.interpolate(batch, size, mode="bilinear", antialias=True)
        return resized[0].permute(1, 2, 0).numpy()
    return transform.apply_image(image)
