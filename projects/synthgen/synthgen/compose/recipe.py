"""All that decides what the scenes look like."""

from dataclasses import dataclass, fields
from typing import Any

from haista_d2.errors import HaistaError

BLENDS = ("poisson", "alpha", "feathered", "none")
CONDITIONS = ("noise", "low_light", "occlusion")
VIEW_SPLITS = ("content", "names")
LEVELS = 4  # of each stress condition, beside 0

PRESETS: dict[str, dict[str, Any]] = {
    "bin": {
        "per_image": (20, 50),
        "distractors": 0,
        "scale": (0.14, 0.24),
        "rotation": 180,
        "max_hidden": 1,
        "region": (0.1, 0.1, 0.9, 0.9),
        "repeat": True,
        "shadow": 0.55,
        "blend": "alpha",
    }
}

# How many numbers each setting has (two are a range, for which one will do), their type and their limits.
_NUMBERS: dict[str, tuple[int, type, float, float]] = {
    "seed": (1, int, 0, 2**63),
    "val": (1, float, 0, 0.9),
    "width": (1, int, 32, 8192),
    "height": (1, int, 32, 8192),
    "per_image": (2, int, 1, 200),
    "distractors": (2, int, 0, 200),
    "scale": (2, float, 0.01, 2),
    "rotation": (1, float, 0, 180),
    "truncation": (1, float, 0, 0.9),
    "max_hidden": (1, float, 0, 1),
    "min_visible": (1, float, 0, 1),
    "region": (4, float, 0, 1),
    "shadow": (1, float, 0, 1),
} | dict.fromkeys(CONDITIONS, (2, int, 0, LEVELS))


@dataclass(frozen=True)
class Recipe:
    """A pair is a range, from which each image or object draws its own value."""

    pool_dir: str
    scenes_dir: str  # any folder of photos, at any depth
    objects: tuple[str, ...] = ()  # the classes; by default all of the pool's objects
    distractors_dir: str = ""  # a pool whose other objects are the distractors; by default they are generated
    seed: int = 0
    val: float = 0.2  # the share of images, scenes and views that is held back
    # What decides the held-back views. The command and the configs ask for "content"; stored runs and data sets that
    # lack this setting were split by "names".
    split: str = "names"
    width: int = 640
    height: int = 480
    per_image: tuple[int, int] = (2, 6)  # labelled objects an image
    distractors: tuple[int, int] = (0, 2)  # unlabelled ones
    scale: tuple[float, float] = (0.2, 0.65)  # an object's longer side, over the image's shorter one
    rotation: float = 30  # degrees, each way
    truncation: float = 0.3  # the most of an object that lies outside the image
    max_hidden: float = 0.4  # the most of an object that later ones cover
    min_visible: float = 0.15  # an object of which less shows gets no label
    blend: str = "mixed"  # or one of BLENDS
    region: tuple[float, ...] | None = None  # x0, y0, x1, y1 from 0 to 1: the part of each scene that holds objects
    repeat: bool = False  # all objects of an image have one class and one size
    shadow: float = 0  # how dark the objects' shadows are
    noise: tuple[int, int] = (0, 0)  # the levels of the stress conditions
    low_light: tuple[int, int] = (0, 0)
    occlusion: tuple[int, int] = (0, 0)

    def __post_init__(self) -> None:
        if not self.pool_dir or not self.scenes_dir:
            raise HaistaError("no pool or no scenes; set data.pool_dir=FOLDER and data.scenes_dir=FOLDER")
        if self.blend not in ("mixed", *BLENDS):
            raise HaistaError(f"blend is {self.blend!r}; choose from mixed, {', '.join(BLENDS)}")
        if self.split not in VIEW_SPLITS:
            raise HaistaError(f"split is {self.split!r}; choose from {', '.join(VIEW_SPLITS)}")
        names = [self.objects] if isinstance(self.objects, str) else self.objects
        object.__setattr__(self, "objects", tuple(dict.fromkeys(map(str, names))))
        for name in (field.name for field in fields(self) if field.name in _NUMBERS):
            if name != "region" or self.region is not None:
                object.__setattr__(self, name, _checked(name, getattr(self, name)))


def _checked(name: str, given: Any) -> Any:
    length, kind, least, most = _NUMBERS[name]
    values: list[Any] = list(given) if hasattr(given, "__iter__") else [given]
    if length == 2 and len(values) == 1:
        values *= 2
    are_valid = all(type(one) in (int, kind) and least <= one <= most for one in values)
    if len(values) != length or not are_valid:
        noun = "whole number" if kind is int else "number"
        wanted = {1: f"a {noun}", 2: f"one or two {noun}s", 4: f"four {noun}s"}[length]
        raise HaistaError(f"{name} is {given}; give {wanted} from {least} to {most}")
    starts, ends = values[: length // 2], values[length // 2 :]
    if any(start > end or (start == end and length == 4) for start, end in zip(starts, ends, strict=False)):
        raise HaistaError(f"{name} is {given}; give the smaller values first")
    return tuple(map(kind, values)) if length > 1 else kind(values[0])
