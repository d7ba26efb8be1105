"""Times the zoom model beside SAM 2.1 tiny, and on a 26-megapixel photo beside a small one."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from haista_d2 import Predictor
from haista_d2.formats import write_psob
from haista_d2.formats.sketch import seeded
from haista_d2.inference.sam import Sam
from haista_d2.strokes.gestures import GESTURES
from timing import header, row, seconds
from zoom_accuracy import SAM, Target, parser, photos, stroke_box

HUGE = (4160, 6240)


def fastest_sam(image: np.ndarray) -> Sam:
    sams = [Sam(SAM, torch.device("cpu"), precision) for precision in (torch.float32, torch.bfloat16)]
    return min(sams, key=lambda sam: min(seconds(sam.encode, image) for _ in range(2)))


def peak_memory(image: np.ndarray, sketches: list[list[np.ndarray]], model: str | None) -> tuple[float, float]:
    """The seconds and the gigabytes of `haista segment` on one photo."""
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(image).save(Path(folder, "a.jpg"))
        content = {
            "images": [{"id": 1, "file_name": "a.jpg", "height": image.shape[0], "width": image.shape[1]}],
            "categories": [{"id": 1, "name": "object"}],
            "annotations": [
                {
                    "id": key,
                    "image_id": 1,
                    "category_id": 1,
                    "strokes": [{"points": s.ravel().tolist()} for s in sketch],
                }
                for key, sketch in enumerate(sketches)
            ],
        }
        write_psob(path := f"{folder}/a.json", content)
        # The process reports its own peak: one that is measured from here would inherit this one's.
        code = "import haista_d2.cli as cli; cli.main(); print(open('/proc/self/status').read())"
        command = [sys.executable, "-c", code, "segment", path, "--images", folder, "-o", path, "--overwrite"]
        start = time.perf_counter()
        report = subprocess.check_output([*command, *(["--model", model] if model else [])], text=True)
        return time.perf_counter() - start, int(report.split("VmHWM:")[1].split()[0]) / 1e6


def main() -> None:
    args = parser(__doc__).parse_args()
    predictor = Predictor(args.model)
    data = list(photos(args.file, args.images))
    sam = fastest_sam(data[0][0])
    print(f"{torch.get_num_threads()} threads; SAM in {sam.model.dtype}\n")

    def ours(image: np.ndarray, strokes: list[np.ndarray]) -> float:
        return seconds(lambda: predictor.segment(image, strokes).mask)

    def prompted(image: np.ndarray, target: Target) -> list[float]:
        sketches = (GESTURES[name](target.mask, seeded(0, target.id)) for name in ("box", "click"))
        return [seconds(lambda one: predictor.segment_all(image, [one])[0].mask, sketch) for sketch in sketches]

    def decode(target: Target) -> float:
        return seconds(lambda: sam.decode(stroke_box(target.strokes))[0] > 0)

    for image, targets in data:  # The first crop of each size prepares its kernels.
        predictor.segment(image, targets[0].strokes)
    first: tuple[list[float], list[float]] = [], []
    every: tuple[list[float], list[float]] = [], []
    others = []
    for image, targets in data:
        encoding = seconds(sam.encode, image)
        if (largest := max(targets, key=lambda target: target.mask.sum())).large:
            first[0].append(encoding + decode(largest))
            first[1].append(ours(image, largest.strokes))
            others.append(prompted(image, largest))
        every[0].extend(decode(target) for target in targets)
        every[1].extend(ours(image, target.strokes) for target in targets)
    header("ms", "SAM 2.1")
    row(f"First mask of a large object on a new photo, median of {len(first[0])}", *1000 * np.median(first, axis=1))
    for name, times in zip(("a box", "a click"), np.transpose(others), strict=True):
        row(f"The same from {name}", 1000 * np.median(first[0]), 1000 * np.median(times))
    row(f"Any object, SAM's embedding cached, median of {len(every[0])}", *1000 * np.median(every, axis=1))

    small = [(image, target) for image, targets in data for target in targets if target.mask.sum() < 32**2][:30]
    huge = np.array(Image.fromarray(data[0][0]).resize(HUGE[::-1]))
    times = []
    for image, target in small:
        huge[2000 : 2000 + image.shape[0], 3000 : 3000 + image.shape[1]] = image
        times.append(
            (ours(image, target.strokes), ours(huge, [stroke + 1000 * np.array([3, 2]) for stroke in target.strokes]))
        )
    print(
        "\nA small object: {:.1f} ms on its own photo, {:.1f} ms on 26 megapixels".format(*1000 * np.median(times, 0))
    )
    image, targets = max(data, key=lambda pair: max(target.mask.sum() for target in pair[1]))
    huge = np.array(Image.fromarray(image).resize(HUGE[::-1]))
    sketches = [[stroke * np.divide(HUGE, image.shape[:2])[::-1] for stroke in target.strokes] for target in targets]
    print(f"The largest object, enlarged to 26 megapixels: {1000 * max(ours(huge, one) for one in sketches):.0f} ms")
    print("`haista segment` on that photo: {:.1f} s and {:.2f} GB".format(*peak_memory(huge, sketches, args.model)))


if __name__ == "__main__":
    main()
