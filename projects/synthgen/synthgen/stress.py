"""A trained model's AP on held-back scenes, at each level of each stress condition."""

import itertools
from dataclasses import replace
from pathlib import Path

import yaml
from matplotlib.figure import Figure
from tqdm import tqdm

from haista_d2 import HaistaError, Predictor
from haista_d2.errors import some
from haista_d2.evaluation.matcher import match
from haista_d2.evaluation.truth import Truth
from haista_d2.formats import masks
from haista_d2.formats.atomic import atomic_write
from haista_d2.formats.classes import ANY_OBJECT
from haista_d2.formats.psob import get_strokes
from haista_d2.structures.dataset import AnnotationFile

from .compose import entries
from .compose.compositor import Compositor
from .compose.dataset import RECORD
from .compose.recipe import CONDITIONS, LEVELS, Recipe

COMBINATIONS = [group for size in (1, 2, 3) for group in itertools.combinations(CONDITIONS, size)]
Curves = dict[str, list[float]]  # the mask AP at each level, by the names of the conditions


def data_folder(run: Path) -> Path:
    """The composed data set that a run was validated or trained on."""
    config = run / "config.yaml"
    data = yaml.safe_load(config.read_bytes()).get("data", {}) if config.is_file() else {}
    folders = [Path(data[key]).parent for key in ("val_json", "train_json") if data.get(key)]
    for folder in (*folders, run / "generated_data"):
        if (folder / RECORD).is_file():
            return folder
    raise HaistaError(f"{run}: names no composed data set; give one of `synthgen compose` with --like")


def stress_curves(predictor: Predictor, recipe: Recipe, count: int) -> Curves:
    """All levels show the same `count` scenes. Combined conditions rise together."""
    if not recipe.val:
        raise HaistaError("the data set holds nothing back to test on; give one with a split, with --like")
    calm = replace(recipe, noise=(0, 0), low_light=(0, 0), occlusion=(0, 0))
    compositor = Compositor(calm)
    known = {entry["name"] for entry in predictor.classes}
    if predictor.classes != ANY_OBJECT and (unknown := sorted(set(compositor.classes) - known)):
        raise HaistaError(f"{predictor.source}: has no class for {some(unknown)}; give its own data set with --like")
    scores = {}
    stressed = itertools.product(COMBINATIONS, range(1, LEVELS + 1))
    for group, level in tqdm([((), 0), *stressed], "Stressing"):
        compositor.recipe = replace(calm, **dict.fromkeys(group, (level, level)))  # type: ignore[arg-type]
        scores[group, level] = mask_ap(predictor, compositor, count)
    return {
        " + ".join(group).replace("_", " "): [scores[group if level else (), level] for level in range(LEVELS + 1)]
        for group in COMBINATIONS
    }


def mask_ap(predictor: Predictor, compositor: Compositor, count: int) -> float:
    """A model that needs strokes gets simulated ones, and answers each sketch with one mask."""
    agnostic, recipe = predictor.classes == ANY_OBJECT, compositor.recipe
    ids = {entry["name"]: entry["id"] for entry in entries.categories(compositor)}
    images, objects, found = [], [], []
    for key in range(1, count + 1):
        composite = compositor("val", key - 1)
        images.append({"id": key, "height": recipe.height, "width": recipe.width})
        own = entries.annotations(composite, key, recipe.seed if predictor.needs_strokes else None)
        objects += own
        if predictor.needs_strokes:
            sketches = [strokes for entry in own if (strokes := get_strokes(entry))]
            results = predictor.segment_all(composite.image, sketches)
        else:
            results = predictor.detect(composite.image, 0.05)
        for result in results:
            category = 1 if agnostic else ids.get(result.category)
            if result.patch.area and category:
                shape = masks.encode_patch(result.patch, result.size)
                found.append({"image_id": key, "category_id": category, "score": result.score, "segmentation": shape})
    content = {"images": images, "annotations": objects, "categories": entries.categories(compositor)}
    truth = Truth(AnnotationFile(Path(recipe.pool_dir), content), agnostic)
    matches, _ = match(truth, found, "segm", 100)
    return matches.ap() or 0.0


def save_plot(path: Path, curves: Curves, count: int) -> None:
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, values in curves.items():
        axes.plot(values, ["o-", "s--", "^:"][name.count("+")], label=name)
    axes.set(xlabel="Level", ylabel="Mask AP", xticks=range(LEVELS + 1), ylim=(0, None))
    axes.set_title(f"{count} held-back synthetic scenes at each point")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", fontsize="small", frameon=False)
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=120)
