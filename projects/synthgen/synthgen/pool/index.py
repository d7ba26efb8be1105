"""A pool's folder and its `pool.json`. Reading one needs no PyTorch."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from haista_d2.errors import HaistaError
from haista_d2.formats.atomic import write_text
from haista_d2.formats.images import is_image_name

from ..raw import POOL_INDEX, object_folders

POOL_VERSION = 1
FRAMES, MODELS, REVIEW = "_frames", "_models", "_review"  # the folders beside the objects'
SHEET = "contact_sheet.jpg"
DOUBTFUL, HOPELESS = 0.8, 0.5  # A cut-out of less quality is worth a review, or is left out.


@dataclass
class Cutout:
    object: str
    stem: str
    file: str  # the RGBA picture, relative to the pool
    photo: str = ""  # its source
    digest: str = ""  # of the photo's bytes
    size: list[int] = field(default_factory=list)  # the photo's [width, height]
    offset: list[int] = field(default_factory=list)  # the picture's [x, y] in the photo
    quality: float = 1.0  # from 0 to 1
    used: bool = True
    corrected: bool = False  # in the annotator
    stamp: str = ""  # of all that it was made from

    @property
    def key(self) -> str:
        return f"{self.object}/{self.stem}"

    @property
    def mask_file(self) -> str:
        return f"{self.object}/masks/{self.stem}.png"

    @property
    def verdict(self) -> str:
        if not self.used:
            return "left out"
        return "doubtful" if self.quality < DOUBTFUL else "good"


@dataclass
class Pool:
    folder: Path
    cutouts: dict[str, Cutout]  # by their keys
    unfinished: list[str] = field(default_factory=list)  # objects whose run was interrupted
    command: str = ""  # that brings the pool up to date

    def save(self) -> None:
        entries = [asdict(self.cutouts[key]) for key in sorted(self.cutouts)]
        content = {"version": POOL_VERSION, "command": self.command, "unfinished": self.unfinished, "cutouts": entries}
        write_text(self.folder / POOL_INDEX, json.dumps(content, indent=1))


def read_pool(folder: Path) -> Pool:
    """A pool that `synthgen pool` made, or a folder of ready cut-outs, as `<object>/*.png`."""
    path = folder / POOL_INDEX
    if not path.is_file():
        return Pool(folder, {cutout.key: cutout for cutout in _ready_cutouts(folder)})
    try:
        content = json.loads(path.read_bytes())
        if content["version"] == POOL_VERSION:
            known = {entry.name for entry in fields(Cutout)}
            cutouts = [Cutout(**{key: entry[key] for key in known & entry.keys()}) for entry in content["cutouts"]]
            for cutout in cutouts:
                _check(cutout)
            by_key = {cutout.key: cutout for cutout in cutouts}
            return Pool(folder, by_key, list(content["unfinished"]), content["command"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise HaistaError(f"{path}: is damaged ({error!r}); restore it, or make the pool in a new folder") from None
    raise HaistaError(f"{path}: has version {content['version']!r}, and this release reads {POOL_VERSION}; upgrade it")


def _check(cutout: Cutout) -> None:
    if not isinstance(cutout.object, str) or not isinstance(cutout.stem, str):
        raise ValueError(f"{cutout.file}: its object or stem is not text")
    if not isinstance(cutout.used, bool) or not 0 <= cutout.quality <= 1:
        raise ValueError(f"{cutout.key}: used is not true or false, or quality is not from 0 to 1")
    # These files get replaced and deleted.
    if any(path.is_absolute() or ".." in path.parts for path in map(Path, (cutout.file, cutout.mask_file))):
        raise ValueError(f"{cutout.key}: names a file outside the pool")


def _ready_cutouts(folder: Path) -> list[Cutout]:
    cutouts = [
        Cutout(inner.name, path.stem, f"{inner.name}/{path.name}")
        for inner in object_folders(folder)
        for path in sorted(inner.iterdir())
        if is_image_name(path.name) and path.suffix.lower() in (".png", ".webp", ".tif", ".tiff")
    ]
    if not cutouts:
        raise HaistaError(f"{folder}: has no {POOL_INDEX} and no OBJECT/*.png; make a pool with `synthgen pool`")
    return cutouts
