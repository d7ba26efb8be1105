"""Paste a pool's cut-outs onto scenes, and write the labelled images."""

import argparse
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from haista_d2.cli.options import positive, require_folders
from haista_d2.errors import HaistaError

from ..compose.recipe import BLENDS, CONDITIONS, LEVELS, PRESETS, VIEW_SPLITS, Recipe

_RANGE: dict[str, Any] = {"nargs": "+", "metavar": ("MIN", "MAX")}
_SHARE = {"type": float, "metavar": "SHARE"}
_DEFAULTS: dict[str, Any] = {"split": "content"}  # where they are not the recipe's
_SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "seed": ("", {"type": int, "metavar": "N"}),
    "blend": ("", {"choices": ("mixed", *BLENDS)}),
    "val": ("of the images, scenes and views to hold back", _SHARE),
    "split": ("what decides which views are held back", {"choices": VIEW_SPLITS}),
    "width": ("", {"type": int, "metavar": "PIXELS"}),
    "height": ("", {"type": int, "metavar": "PIXELS"}),
    "objects": ("the classes; all objects of the pool if none are named", {"nargs": "+", "metavar": "NAME"}),
    "per_image": ("labelled objects", _RANGE | {"type": int}),
    "distractors": ("unlabelled objects an image", _RANGE | {"type": int}),
    "distractors_dir": ("a pool whose other objects replace the generated distractors", {"metavar": "POOL_DIR"}),
    "scale": ("an object's longer side, over the image's shorter one", _RANGE | {"type": float}),
    "rotation": ("each way", {"type": float, "metavar": "DEGREES"}),
    "truncation": ("the most of an object that lies outside the image", _SHARE),
    "max_hidden": ("the most of an object that others cover", _SHARE),
    "min_visible": ("an object of which less shows gets no label", _SHARE),
    "region": ("where objects lie, from 0 to 1", {"type": float, "nargs": 4, "metavar": ("X0", "Y0", "X1", "Y1")}),
    "shadow": ("how dark shadows are", _SHARE),
    **{name: (f"the stress condition's level, up to {LEVELS}", _RANGE | {"type": int}) for name in CONDITIONS},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pool", type=Path, metavar="POOL_DIR", help="of `synthgen pool`, or RGBA cut-outs as OBJECT/*.png")
    add("--scenes", type=Path, required=True, metavar="DIR", help="photos to paste onto, at any depth")
    add("-n", "--count", type=positive, required=True, help="images")
    add("-o", "--output", type=Path, required=True, metavar="OUT_DIR", help="a new folder, or one to go on with")
    formats = "coco (the default) has exact masks as RLE, polygons is COCO with polygons, psob is coco with --strokes"
    add("--format", choices=("coco", "polygons", "psob", "yolo"), default="coco", help=formats)
    add("--strokes", action="store_true", help="add simulated strokes, for HAISTA")
    add("--preset", choices=list(PRESETS), help="bin: 20 to 50 repeated parts with shadows, piled within --region")
    add("--workers", type=positive, metavar="N", help="processes (default: one for each core)")
    defaults = {field.name: field.default for field in fields(Recipe)} | _DEFAULTS
    for name, (text, options) in _SETTINGS.items():
        default = defaults[name]
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
        if shown not in ("", None):
            text += f" (default: {shown})"
        add(f"--{name.replace('_', '-')}", help=text, **options)


def run(args: argparse.Namespace) -> int:
    given = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    settings = _DEFAULTS | PRESETS.get(args.preset, {}) | given
    recipe = Recipe(str(args.pool), str(args.scenes), **settings)
    require_folders(args.pool, args.scenes)
    if args.strokes and args.format == "yolo":
        raise HaistaError("--strokes: YOLO's files cannot hold strokes; choose another --format")
    from ..compose.compositor import Compositor
    from ..compose.dataset import Dataset
    from ..compose.workers import compose

    kind, strokes = ("coco", True) if args.format == "psob" else (args.format, args.strokes)
    dataset = Dataset(Compositor(recipe), args.output, args.count, kind, strokes)
    # torchrun sets these.
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    cores = os.process_cpu_count() or 1
    if missing := compose(dataset, args.workers or cores // neighbours, rank, ranks):
        print(f"{args.output}: rank {rank} is done; other ranks have {missing} images to go, and the last one finishes")
    else:
        print(f"{args.output}: images: {args.count}, classes: {len(dataset.compositor.classes)}; see preview.jpg")
    return 0
