"""How unlike each other an object's cut-outs look."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from tqdm import tqdm

from haista_d2.formats.images import read_rgba

_SIDE = 12  # of a thumbnail, in pixels: so coarse that neighbouring views are alike
_THREADS = 8  # More only wait for the interpreter.


def view_distances(files: Sequence[Path]) -> np.ndarray:
    """N×N distances between the cut-outs' thumbnails. A file that is missing counts as a clear one."""
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _THREADS)) as executor:
        reading = executor.map(_thumbnail, files)
        thumbnails = list(tqdm(reading, "Comparing views", len(files), leave=False, unit=" views", delay=1))
    return cdist(thumbnails, thumbnails)


def _thumbnail(file: Path) -> np.ndarray:
    return _read_thumbnail(file, file.stat().st_mtime_ns) if file.is_file() else np.zeros(4 * _SIDE**2)


@lru_cache(20_000)
def _read_thumbnail(file: Path, modified: int) -> np.ndarray:
    """Stretched to a square, so that the camera's distance and height matter little."""
    premultiplied = cv2.cvtColor(read_rgba(file), cv2.COLOR_RGBA2mRGBA)
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(premultiplied[..., 3]))
    crop = premultiplied[y : y + height, x : x + width] if width else premultiplied
    return cv2.resize(crop, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).ravel()
