"""A Segmenter whose answers can be worked out by hand."""

import numpy as np

from haista_d2 import HaistaError
from haista_d2.structures import Patch, Result


def block(x0, y0, x1, y1, size=(60, 80)):
    mask = np.zeros(size, bool)
    mask[y0:y1, x0:x1] = True
    return mask


class StandIn:
    """Adds the box around all points on the object, and takes away the pixel of each point outside it."""

    def __init__(self, edges_only=False):
        self.edges_only, self.calls = edges_only, []

    def segment(self, image, sketches):
        return [self.correct(image, sketch, None) for sketch in sketches]

    def correct(self, image, sketch, mask):
        if self.edges_only and not sketch.edges_only:
            raise HaistaError("this model takes edge strokes alone")
        self.calls.append((sketch, mask))
        size, points = image.shape[:2], sketch.points.round().astype(int)
        pixels = np.zeros(size, bool) if mask is None else mask.full(size)
        if len(points):
            pixels = pixels | block(*points.min(axis=0), *points.max(axis=0), size)
        for stroke in sketch.outside:
            pixels[stroke[:, 1].astype(int), stroke[:, 0].astype(int)] = False
        return Result(Patch(pixels).trimmed(), size, 0.5)
