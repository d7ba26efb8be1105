"""Sharp frames of videos that differ from each other, kept in the pool as the videos' photos."""

import hashlib
import json
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from haista_d2.errors import HaistaError
from haista_d2.formats.atomic import atomic_folder, write_text
from haista_d2.formats.images import write_image
from haista_d2.formats.video import Frame, Video

from ..raw import Shot, file_digest

_SOURCE = "source.json"  # names the video that a folder of frames is from
_SPANS = 90  # A video is cut into this many spans, each of which gives a frame at most.
_JUDGED_SIDE, _THUMBNAIL_SIDE = 640, 96  # pixels
_BLURRED = 0.5  # of the median sharpness
_CHANGE, _CHANGED_SHARE = 16, 0.003  # Frames differ if this share of their thumbnails does, by so many levels.


@dataclass(frozen=True)
class _Candidate:
    file: Path
    sharpness: float
    thumbnail: np.ndarray


def video_shots(videos: Sequence[Path], folder: Path) -> tuple[list[Shot], list[str]]:
    """The frames of `<object>/<video>` files, which are kept under `folder`, and why any video could not be read."""
    shots, errors = [], []
    for video in videos:
        name = video.parent.name
        identity = hashlib.sha256(f"{video.name}/{file_digest(video)}".encode(errors="replace"))
        frames = folder / name / identity.hexdigest()[:12]
        try:
            if not frames.is_dir():
                with atomic_folder(frames) as partial:
                    _extract(video, partial)
        except HaistaError as error:
            errors.append(str(error))
            continue
        write_text(frames / _SOURCE, json.dumps(str(video.absolute())))
        shots += [Shot(name, photo, None) for photo in sorted(frames.glob("*.jpg"))]
    return shots, errors


def remove_old_frames(folder: Path, raw: Path, shots: Sequence[Shot]) -> None:
    """Deletes the frames of those videos under `raw` that have changed or gone. Other shoots keep theirs."""
    current = {shot.photo.parent for shot in shots}
    for source in list(folder.glob(f"*/*/{_SOURCE}")):
        video = Path(json.loads(source.read_bytes()))
        if source.parent not in current and video.parents[1] == raw.absolute():
            shutil.rmtree(source.parent)


def _extract(path: Path, folder: Path) -> None:
    """Each span's sharpest frame is written, so that no more than two frames are ever in memory."""
    candidates = []
    with Video(path) as video:
        span = math.ceil(video.frame_count / _SPANS) or 10  # frames
        progress = tqdm(video, f"Reading {path.parent.name}/{path.name}", video.frame_count, unit=" frames", delay=1)
        for _, frames in groupby(progress, lambda frame: frame.index // span):
            best = max(frames, key=_sharpness)
            # The time orders the views, for the split.
            file = folder / f"{path.stem}_{path.suffix[1:].lower()}_{round(1000 * best.seconds):08d}.jpg"
            write_image(file, best.image)
            thumbnail = _shrunk(best.image, _THUMBNAIL_SIDE)
            candidates.append(_Candidate(file, _sharpness(best), thumbnail))
    kept = {candidate.file for candidate in _sharp_and_distinct(candidates)}
    for file in {candidate.file for candidate in candidates} - kept:
        file.unlink()


def _sharp_and_distinct(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Of frames that look alike, the sharpest."""
    least = _BLURRED * np.median([candidate.sharpness for candidate in candidates])
    kept: list[_Candidate] = []
    for candidate in sorted(candidates, key=lambda one: one.sharpness, reverse=True):
        if candidate.sharpness >= least and all(_differ(candidate.thumbnail, one.thumbnail) for one in kept):
            kept.append(candidate)
    return kept


def _sharpness(frame: Frame) -> float:
    """How abrupt the strongest edges are, along the axis on which they are softer, because motion blurs only one."""
    small = _shrunk(frame.image, _JUDGED_SIDE)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    curvatures = (cv2.Sobel(grey, cv2.CV_32F, *order) for order in ((2, 0), (0, 2)))
    # The fourth power leaves the edges, and not the noise.
    return min(float(np.square(np.square(curvature)).mean()) ** 0.25 for curvature in curvatures)


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    changed = cv2.absdiff(first, second).max(axis=2) > _CHANGE
    return changed.mean() > _CHANGED_SHARE


def _shrunk(image: np.ndarray, longest: int) -> np.ndarray:
    scale = min(1, longest / max(image.shape[:2]))
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
