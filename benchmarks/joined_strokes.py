"""Mask AP of a control that never looks at the image: each object's strokes, joined into one polygon."""

import argparse

import numpy as np

from haista_d2.evaluation.matcher import Truth
from haista_d2.formats import masks, read_psob
from haista_d2.formats.psob import get_strokes


def join(strokes: list[np.ndarray]) -> np.ndarray:
    """A short closed tour through the strokes, by 2-opt. Reversing a run of one stroke turns that stroke round."""
    centre = np.concatenate(strokes).mean(axis=0)
    tour = sorted(strokes, key=lambda stroke: np.arctan2(*(stroke.mean(axis=0) - centre)))
    improved = True
    while improved:
        improved = False
        for first, last in zip(*np.triu_indices(len(tour) - 1), strict=True):
            before, start, end, after = tour[first - 1][-1], tour[first][0], tour[last][-1], tour[last + 1][0]
            now, turned = np.linalg.norm([[before - start, end - after], [before - end, start - after]], axis=2).sum(1)
            if turned < now - 1e-6:
                tour[first : last + 1] = [stroke[::-1] for stroke in reversed(tour[first : last + 1])]
                improved = True
    return np.concatenate(tour)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a PSOB file")
    file = read_psob(parser.parse_args().file)
    detections = []
    for entry in file.annotations:
        if (strokes := get_strokes(entry)) and len(polygon := join(strokes)) >= 3:
            mask = masks.decode([polygon.ravel().tolist()], file.size(entry["image_id"]))
            found = {"segmentation": masks.encode(mask), "score": 1.0}
            detections.append({"image_id": entry["image_id"], "category_id": 1} | found)
    truth = Truth(file, class_agnostic=True)
    summary, _ = truth.average_precisions(truth.match(detections, "segm", 300))
    print(", ".join(f"{name} {value:.1f}" for name, value in summary.items() if value is not None))
