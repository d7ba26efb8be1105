"""The one video reader. Frames are as displayed, after the rotation that the file asks for."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from ..errors import HaistaError

_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm")
_MISSING = 0.1  # The frame count in a header is an estimate. Past this share and a second, frames are lost.


def is_video_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")


@dataclass(frozen=True)
class Frame:
    index: int
    seconds: float  # from the start. A phone's frames are not evenly spaced.
    image: np.ndarray  # H×W×3 uint8 RGB


class Video:
    """A video file that is read once, in order: `with Video(path) as video: for frame in video: ...`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        # FFmpeg and OpenCV would print their own accounts of a broken file.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        # An absolute path, so that no name is taken for a URL.
        self._capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise self._error("it is damaged, or of an unknown kind")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.frame_rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))  # 0 if the file does not say

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.release()

    def __iter__(self) -> Iterator[Frame]:
        """A file that was cut short raises an error after its last whole frame."""
        count, seconds = 0, 0.0
        while (pixels := self._capture.read()[1]) is not None:
            seconds = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(count, seconds, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
            count += 1
        if not count:
            raise self._error("no frame can be decoded")
        reached = max(count, seconds * self.frame_rate)
        is_short = self.frame_count - reached > max(_MISSING * self.frame_count, self.frame_rate)
        # A video that was trimmed without encoding it again still counts the frames that it hides.
        if is_short and not _is_whole_mp4(self.path):
            raise self._error(f"it ends after {count} of {self.frame_count} frames")

    def _error(self, cause: str) -> HaistaError:
        return HaistaError(f"{self.path}: cannot read this video ({cause}); copy it again, or take it out")


def _is_whole_mp4(path: Path) -> bool:
    """Whether the file is a row of MP4 or MOV boxes, the last of which ends where the file does."""
    position, end = 0, path.stat().st_size
    with path.open("rb") as file:
        while position < end:
            file.seek(position)
            header = file.read(16)
            size = int.from_bytes(header[:4])
            if size == 1:  # The size takes 64 bits, after the box's type.
                size = int.from_bytes(header[8:])
            if size < 8:
                return False
            position += size
    return position == end
