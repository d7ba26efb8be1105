"""Every command and the Python API, on generated inputs of a usual size and of ten times that. Linux only.

Times include start-up. Memory is the peak of the largest process.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from timing import medians

TRAIN = (
    "haista_d2 train --config-file quickstart data.train_json=set/train.json data.train_images=set/images "
    "data.val_json=set/val.json data.val_images=set/images train.output_dir=run"
)
SAMPLES = """
from pathlib import Path; from synthgen import samples
samples.write_backgrounds(Path("scenes"), 20, (640, 480))
samples.write_shapes(Path("shapes"), 20)
for size in (1, 10):
    samples.write_turntable(Path(str(size), "raw"), 6 * size)
"""
ANNOTATE = """
import sys; from pathlib import Path
from haista_d2.annotator import importing, photos, store
folder = Path("set/images").absolute()
importing.Importer(photos.Photos(folder, store.Store(folder))).add_path(Path(sys.argv[1]))
"""
API = """
import sys; import numpy as np; from haista_d2 import Predictor
side, predictor = int(sys.argv[1]), Predictor()
image = np.pad(np.full((side, side, 3), 200, np.uint8), ((side // 2,) * 2,) * 2 + ((0, 0),))
strokes = list(side * np.array([[[0.5, 0.5]], [[1.5, 0.5]], [[1.5, 1.5]], [[0.5, 1.5]]]))
for _ in range(10):
    predictor.segment(image, strokes[:1], predictor.segment(image, strokes).mask).mask
"""


def jobs(size: int) -> dict[str, list[str]]:
    """Later ones read what earlier ones wrote."""
    compose = f"synthgen compose pool --scenes ../scenes -n {150 * size}"
    lines = {
        "`synthgen pool`, 18 photos, trained models": "synthgen pool raw -o pool --centre ../mid --outline ../rays",
        "`synthgen compose`, 150 images with strokes": f"{compose} -o set --strokes",
        "`synthgen compose`, 150 images as polygons": f"{compose} -o plain --format polygons",
        "`haista check`, 120 images": "haista_d2 check set/train.json --images set/images",
        "`haista simulate`, 120 images": "haista_d2 simulate plain/train.json -o sketched.json",
        "`haista segment`, 30 images": "haista_d2 segment set/val.json --images set/images -o masks.json",
        "`haista train`, 10 steps and 30 images scored": f"{TRAIN} train.max_iter={10 * size}",
        "`haista report`, that run and 120 images": "haista_d2 report run sketched.json -o report.html",
        "`haista predict`, 30 images": "haista_d2 predict ../rgb set/images/val -o found.json",
        "`synthgen stress`, 1 scene a level": f"synthgen stress ../rgb --like set -n {size} -o stress",
    }
    export = "haista_d2 export set/images -o out --all --format yolo"
    commands = {name: ["-m", *line.split()] for name, line in lines.items()}
    return commands | {
        "The annotator's import, 120 images": ["-c", ANNOTATE, "sketched.json"],
        "`haista export`, 120 images": ["-m", *export.split()],
        "`Predictor`, 10 masks and corrections on 2.5 megapixels": ["-c", API, str(round(790 * size**0.5))],
    }


def measure(words: list[str], folder: Path) -> str:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        log.seek(0)
        if process.returncode:
            sys.exit(log.read().decode())
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def prepare(folder: Path) -> None:
    """In processes of their own, because a child's peak memory starts from its parent's."""
    measure(["-c", SAMPLES], folder)
    train = "haista_d2 train --config-file {} train.output_dir={} train.max_iter={} train.init_checkpoint= {}".format
    seed = "data.train_json=seed/train.json data.train_images=seed/images data.class_agnostic=True"
    for line in (
        train("synthgen/centre_cpu", "mid", 30, "data.raw_dir=1/raw"),
        train("synthgen/outline_cpu", "rays", 80, "data.raw_dir=1/raw"),
        "synthgen compose shapes --scenes scenes -n 9 -o seed",
        train("baselines/mask_rcnn_r18_fpn_cpu", "rgb", 10, seed),
    ):
        measure(["-m", *line.split()], folder)


if __name__ == "__main__":
    print("| Help and mistakes | Median, s |\n| --- | --- |")
    for line in ("haista_d2 --help", "haista_d2 segment x --images . -o y", "synthgen --help", "synthgen pool x -o y"):
        command = [sys.executable, "-m", *line.split()]
        (taken,) = medians([partial(subprocess.run, command, capture_output=True)], 5)
        print(f"| `{line.replace('_d2', '')}` | {taken:.2f} |")
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch))
        print("\n| Job | That size | Ten times that |\n| --- | --- | --- |")
        for name in jobs(1):
            cells = [measure(jobs(size)[name], Path(scratch, str(size))) for size in (1, 10)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
