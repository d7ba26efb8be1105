import struct

import numpy as np
import pytest

from haista_d2 import HaistaError
from haista_d2.formats.video import Video
from helpers import write_video


def marked(level=0):
    """A wide grey picture with a red top left corner."""
    image = np.full((48, 80, 3), level, np.uint8)
    image[:16, :16] = 255, 0, 0
    return image


def frames_of(path):
    with Video(path) as video:
        return list(video)


def test_frames_come_in_order_as_rgb_with_their_times(tmp_path):
    images = [marked(20 * index) for index in range(8)]
    frames = frames_of(write_video(tmp_path / "café: 1.mp4", images, frame_rate=4))
    assert [(frame.index, frame.seconds) for frame in frames] == [(index, index / 4) for index in range(8)]
    assert all(np.abs(frame.image - 1.0 * image).mean() < 6 for frame, image in zip(frames, images, strict=True))


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
@pytest.mark.parametrize(("cosine", "sine", "clockwise"), [(0, 1, 1), (-1, 0, 2), (0, -1, 3)])
def test_a_phones_rotation_is_applied(tmp_path, suffix, cosine, sine, clockwise):
    path = write_video(tmp_path / f"a{suffix}", [marked()] * 2)
    content = bytearray(path.read_bytes())
    # The track header's matrix, in 16.16 fixed point (ISO/IEC 14496-12).
    matrix = [value << 16 for value in (cosine, sine, 0, -sine, cosine)]
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, *matrix)
    path.write_bytes(content)
    assert np.abs(frames_of(path)[0].image - 1.0 * np.rot90(marked(), -clockwise)).mean() < 6


@pytest.mark.parametrize(("name", "cause"), [("a.mp4", "it is damaged"), ("a.avi", r"it ends after \d+ of 60 frames")])
def test_a_file_that_was_cut_short_is_named(tmp_path, name, cause):
    noise = np.random.default_rng(0).integers(0, 256, (60, 48, 80, 3), np.uint8)
    path = write_video(tmp_path / name, noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(HaistaError, match=f"{name}: cannot read this video .{cause}"):
        frames_of(path)


def test_a_video_that_was_trimmed_by_its_edit_list_is_whole(tmp_path):
    path = write_video(tmp_path / "a.mp4", [marked()] * 60)
    content = bytearray(path.read_bytes())
    struct.pack_into(">I", content, content.index(b"elst") + 12, 2000)  # milliseconds to show
    path.write_bytes(content)
    assert len(frames_of(path)) == 20
