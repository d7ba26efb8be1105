"""Mean IoU of the zoom model beside SAM 2.1 and the joined strokes, for careful, sparse and sloppy stroke styles."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from tqdm import tqdm

from haista_d2 import Predictor
from haista_d2.formats import get_sketch, masks, read_image, read_psob, require_photos
from haista_d2.formats.sketch import seeded
from haista_d2.inference.devices import choose_device, choose_precision
from haista_d2.inference.sam import Sam
from haista_d2.strokes import Style, simulate_strokes
from haista_d2.strokes.joining import join
from haista_d2.strokes.regions import depth, iou
from haista_d2.structures import Sketch, Strokes

SAM = "facebook/sam2.1-hiera-tiny"
STYLES = {"sparse": Style(strokes=3, coverage=0.12), "sloppy": Style(strokes=6, coverage=0.312, offset=0.02)}


@dataclass
class Target:
    id: int
    sketch: Sketch
    outline: list[np.ndarray]
    mask: np.ndarray
    scored: np.ndarray  # false on a band along the edge that the file leaves out of the score

    def iou(self, mask: np.ndarray) -> float:
        return 100 * iou(self.mask, mask & self.scored)

    @property
    def strokes(self) -> Strokes:
        return self.sketch.edge

    @property
    def large(self) -> bool:
        return self.mask.sum() >= 96**2

    @property
    def intricate(self) -> bool:
        """Large, and filling under three quarters of its convex hull."""
        return (
            self.large and self.mask.sum() < 0.75 * shapely.multipoints(np.concatenate(self.outline)).convex_hull.area
        )


def parser(description: str, model: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", help="a PSOB file with masks and strokes")
    parser.add_argument("images")
    if model:
        parser.add_argument("--model", help="a run (default: the bundled model)")
    return parser


def photos(path: str, folder: str) -> Iterator[tuple[np.ndarray, list[Target]]]:
    """Each photo that has sketched objects, with them."""
    file = read_psob(path)
    paths = require_photos(file, folder)
    for key, group in tqdm(file.by_image().items(), unit=" photos", leave=False, disable=None):
        size, targets = file.size(key), []
        for entry in group:
            if sketch := get_sketch(entry):
                shape = masks.usable(entry["segmentation"])
                scored = ~masks.decode(entry["unscored"], size) if entry.get("unscored") else np.ones(size, bool)
                targets.append(
                    Target(entry["id"], sketch, masks.outline(shape, size), masks.decode(shape, size), scored)
                )
        if targets:
            yield read_image(paths[key]), targets


def joined(strokes: list[np.ndarray], size: tuple[int, int]) -> np.ndarray:
    polygon = join(strokes)
    return masks.decode([polygon.ravel().tolist()], size) if len(polygon) >= 3 else np.zeros(size, bool)


def stroke_box(strokes: list[np.ndarray]) -> np.ndarray:
    points = np.concatenate(strokes)
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def sam_masks(sam: Sam, strokes: list[np.ndarray], polygon: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """SAM's mask for each way of prompting it from the strokes."""
    box = stroke_box(strokes)
    centre = np.array([np.unravel_index(depth(polygon).argmax(), polygon.shape)[::-1]]) + 0.5
    yield "box", sam.decode(box)[0][0] > 0
    logits, scores = sam.decode(box, centre if polygon.any() else None, several=True)
    yield "box and centre", logits[scores.argmax()] > 0
    yield "box and centre, nearest the joined strokes", max(logits > 0, key=lambda mask: iou(mask, polygon))


def main() -> None:
    args = parser(__doc__).parse_args()
    predictor = Predictor(args.model)
    sam = Sam(SAM, device := choose_device("auto"), choose_precision(device))
    rows = defaultdict(lambda: defaultdict(list))
    for image, targets in photos(args.file, args.images):
        sam.encode(image)
        for target in targets:
            styles = {"the file's": target.strokes} | {
                name: simulate_strokes(target.outline, image.shape[:2], style, seeded(0, target.id))
                for name, style in STYLES.items()
            }
            for style, strokes in styles.items():
                polygon = joined(strokes, image.shape[:2])
                found = {"joined": polygon, "ours": predictor.segment(image, strokes).mask}
                for method, mask in (found | dict(sam_masks(sam, strokes, polygon))).items():
                    for subset in ["all"] + ["large, intricate"] * int(target.intricate):
                        rows[subset, style][method].append(target.iou(mask))

    print("| Objects | Strokes | Joined | SAM 2.1 | Ours | SAM's best prompt |\n" + "| --- " * 6 + "|")
    for (subset, style), methods in sorted(rows.items(), key=lambda row: row[0][0]):
        means = {method: np.mean(values) for method, values in methods.items()}
        plain, ours, best = means.pop("joined"), means.pop("ours"), max(means, key=means.get)
        print(
            f"| {subset} ({len(methods['ours'])}) | {style} | {plain:.1f} | {means[best]:.1f} | {ours:.1f} | {best} |"
        )


if __name__ == "__main__":
    main()
