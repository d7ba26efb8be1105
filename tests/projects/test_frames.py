import cv2
import numpy as np
from PIL import Image

from helpers import write_video
from synthgen.pool.frames import video_shots
from synthgen.raw import read_shoot
from synthgen.samples import toy_photo


def test_frames_are_sharp_and_differ(tmp_path):
    rng = np.random.default_rng(0)
    views = {degrees: toy_photo("dog", degrees, 96, rng)[0] for degrees in range(0, 360, 15)}
    shaken = {degrees: cv2.blur(view, (9, 1)) for degrees, view in views.items()}
    # A pause, and then a turn in which one frame of each angle is sharp, but none from 90° to 120°.
    film = [(0, True)] * 60
    film += [(degrees, step == 2 and not 90 <= degrees <= 120) for degrees in views for step in range(4)]
    images = [(views if is_sharp else shaken)[degrees] for degrees, is_sharp in film]
    video = write_video(tmp_path / "dog/turn.mp4", images, frame_rate=10)
    shots, errors = video_shots([video], tmp_path / "frames")
    taken = [film[int(shot.photo.stem[-8:]) // 100] for shot in shots]
    assert not errors and {shot.object for shot in shots} == {"dog"}
    assert sorted(taken) == sorted({frame for frame in film if frame[1]})


def test_the_video_of_a_live_photo_is_passed_over(tmp_path):
    (tmp_path / "cup").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "cup/IMG_1.JPG")
    for name in ("IMG_1.MOV", "IMG_2.MOV", "._IMG_2.MOV"):
        (tmp_path / "cup" / name).touch()
    assert read_shoot(tmp_path).videos == [tmp_path / "cup/IMG_2.MOV"]
