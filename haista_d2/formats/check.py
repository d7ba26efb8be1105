"""What is in an annotation file, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import shapely
from tqdm import tqdm

from ..errors import HaistaError
from ..strokes import assistance_level, curvature_level
from ..structures import STROKE_KINDS
from ..structures.dataset import AnnotationFile, Entry, Id, image_name, stroke_entries
from . import masks
from .classes import file_classes
from .images import read_header, read_image, require_size
from .json_files import read_json
from .labelme import is_labelme
from .matching import find_photos
from .psob import get_strokes, parse_psob
from .reading import read_dataset
from .traits import measure
from .validation import has_box


@dataclass
class Report:
    facts: dict[str, str]
    errors: list[str]  # what would stop a run
    warnings: dict[str, list[Id]]  # what would not, with the items concerned


def check_file(path: str | Path, images: Path | None = None) -> Report:
    path = Path(path)
    is_json = path.is_file() and path.suffix.lower() not in (".yaml", ".yml", ".xml")
    content = read_json(path) if is_json else None
    # A COCO file is checked as training reads it, without an export's side file.
    is_psob = is_json and not is_labelme(content)
    file = parse_psob(path, content) if is_psob else read_dataset(path, images)
    try:
        named = {entry["id"] for entry in file_classes(file)}
        for key in file.categories.keys() - named:
            file.warnings["categories without objects that repeat a name, which are left out"].append(key)
    except HaistaError as error:
        file.errors.append(str(error))
    for annotation in tqdm(file.annotations, "Checking objects", delay=1):
        for problem in _mask_problems(annotation, file.size(annotation["image_id"])):
            file.warnings[problem].append(annotation["id"])
    if images and is_psob:
        file.photos = find_photos(file, images)
    if images or path.is_dir():
        _check_images(file, images or path)
    facts = _facts(file)
    if not is_psob:
        del facts["format"]
    return Report(facts, file.errors, file.warnings)


def _mask_problems(annotation: Entry, size: tuple[int, int]) -> list[str]:
    if not (segmentation := masks.usable(annotation.get("segmentation"))):
        return []
    area, box = masks.area_and_box(segmentation, size)
    if not area:
        return ["annotations whose mask covers no pixel"]
    problems = []
    (corner, extent), (given_corner, given_extent) = np.reshape([box, annotation["bbox"]], (2, 2, 2))
    # Thin tips of a polygon cover no pixel, so a box is compared with the vertices too.
    candidates = [np.array([corner, corner + extent])]
    if isinstance(segmentation, list):
        polygons = [np.reshape(polygon, (-1, 2)).astype(float) for polygon in segmentation]
        candidates.append(np.quantile(np.concatenate(polygons), [0, 1], axis=0))
        if not all(shapely.is_valid(shapely.polygons(polygon)) for polygon in polygons):
            problems.append("annotations with a polygon that touches or crosses itself, filled as pycocotools does")
    given, slack = np.array([given_corner, given_corner + given_extent]), 2 + 0.05 * extent
    if all((np.abs(given - corners) > slack).any() for corners in candidates):
        problems.append("annotations whose box contradicts their mask (training takes the mask's)")
    margin = 10 + 0.25 * extent.max()
    for stroke in get_strokes(annotation):
        if not ((stroke > corner - margin) & (stroke < corner + extent + margin)).all(axis=1).any():
            return [*problems, "annotations with a stroke far from their mask"]
    return problems


def _check_images(file: AnnotationFile, folder: Path) -> None:
    for key, image in tqdm(file.images.items(), "Checking images", delay=1):
        if not (path := file.photos.get(key)):
            file.errors.append(f"image {key}: {image_name(image)} is not in {folder}; add it, or take it out")
            continue
        try:
            require_size(path, read_image(path).shape[:2], file.size(key))
            if read_header(path)[1]:
                file.warnings["images with an EXIF rotation, whose annotations must be as displayed"].append(key)
        except HaistaError as error:
            file.errors.append(str(error))


def _facts(file: AnnotationFile) -> dict[str, str]:
    annotations = file.annotations
    sketched = [entry for entry in annotations if stroke_entries(entry)]
    shown, used = ({entry[key] for entry in annotations} for key in ("image_id", "category_id"))
    facts = {
        "format": ("LVIS" if file.is_lvis else "COCO") + (" with strokes (PSOB)" if sketched else ""),
        "images": f"{len(file.images)} ({len(file.images) - len(shown)} without objects)",
        "categories": f"{len(file.categories)} ({len(file.categories) - len(used)} without objects)",
        "objects": f"{len(annotations)} ({sum(entry['iscrowd'] for entry in annotations)} crowds)",
        "sketched": str(len(sketched)),
    }
    if boxes := sum(has_box(entry) and not masks.usable(entry.get("segmentation")) for entry in annotations):
        facts["boxes alone"] = str(boxes)
    counts = {kind: sum(len(stroke_entries(entry, kind)) for entry in annotations) for kind in STROKE_KINDS[1:]}
    if any(counts.values()):
        facts["gestures"] = _tally(Counter(counts), *counts)
    if sketched:
        sources = Counter(stroke.get("source") or "unknown" for entry in sketched for stroke in stroke_entries(entry))
        kinds = ", ".join(f"{count} {source}" for source, count in sources.most_common())
        facts["strokes"] = f"{sources.total() / len(sketched):.1f} a sketched object ({kinds})"

    traits = [one for one in measure(file, sketched) if one.perimeter]
    shares, points = [one.coverage for one in traits], [one.curvature for one in traits]
    if shares:
        assistance = _tally(Counter(map(assistance_level, shares)), "minor", "medium", "major")
        curvature = _tally(Counter(map(curvature_level, points)), "low", "medium", "high")
        facts["assistance"] = f"{fmean(shares):.1%} of the perimeter ({assistance})"
        facts["curvature"] = f"{fmean(points):.1f} points a sketched object ({curvature})"
    return facts


def _tally(counts: Counter[str], *levels: str) -> str:
    return ", ".join(f"{counts[level]} {level}" for level in levels)
