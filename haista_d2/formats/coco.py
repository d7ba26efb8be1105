"""COCO, and PSOB, which is COCO with strokes: a JSON file for each split, and a folder of photos."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from ..errors import HaistaError, some
from ..structures.dataset import AnnotationFile, Entry, Id
from . import masks
from .images import EXPORT_MARKER
from .matching import find_photos
from .names import SPLITS, class_key, split_of, split_of_file
from .polygons import flat_polygons
from .protocol import Format, Size, join
from .psob import is_coco, parse_psob, write_psob
from .source import Source
from .validation import renumber_categories

DRAWING_KEYS = ("strokes", "interaction_time", "annotator")  # PSOB's record of who drew what
_SUBSETS = {
    "": ("default", "all"),
    "train": ("train", "training"),
    "val": ("val", "valid"),
    "test": ("test", "testing"),
}
# What COCO and CVAT keep beside their instances.
_OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_")
Shape = Callable[[masks.Segmentation, Size], masks.Segmentation]


def recognises(source: Source) -> bool:
    return any(map(is_coco, source.documents.values()))


def read(source: Source) -> AnnotationFile:
    """One file, or a folder's files of different splits as one data set."""
    parts = {}
    files = _split_files(source)
    for split, name in files.items():
        parts[split] = part = parse_psob(source.folder / name, source.documents[name])
        if not source.images and source.content is None:
            part.photos = _own_photos(part)
    if len(parts) > 1:
        whole = _merged(source.path, parts)
    else:
        (whole,) = parts.values()
    # A split whose file is broken must not go missing in silence.
    whole.errors[:0] = source.unreadable
    unread = [name for name in _instance_files(source) if name not in files.values()]
    whole.errors += [f"{source.folder / name}: belongs to no split; convert it on its own" for name in unread]
    return whole


def export_folder(file: Path) -> Path:
    """The folder of the data set that an annotation file belongs to."""
    folder = file.absolute().parent
    return folder.parent if folder.name.lower() == "annotations" else folder


def _subset(file: str | Path) -> str:
    """`val2017` for instances_val2017.json."""
    return re.split(r"[_.-]", PurePosixPath(Path(file).name).stem)[-1]


def _instance_files(source: Source) -> list[str]:
    names = [name for name, content in source.documents.items() if is_coco(content)]
    return [name for name in names if not PurePosixPath(name).name.startswith(_OTHER_TASKS)] or names


def _split_files(source: Source) -> dict[str, str]:
    names = _instance_files(source)
    if len(names) == 1:
        return {"": names[0]}
    splits = [(split, name) for name in names if (split := split_of_file(name) or split_of(name))]
    if not splits or len(dict(splits)) < len(splits):
        raise HaistaError(f"{source.path}: holds several COCO files ({some(names)}); name one of them")
    return dict(sorted(splits, key=lambda pair: SPLITS.index(pair[0])))


def _own_photos(part: AnnotationFile) -> dict[Id, Path]:
    """From the first of the usual folders that holds them all, or else from the one that holds most."""
    root, subset = export_folder(part.path), _subset(part.path)
    folders = [root / "images" / subset, root / subset, root / "images", root]
    if part.path.absolute().parent == root:
        folders = [root / "images" if (root / EXPORT_MARKER).exists() else root, *folders[:2]]
    best: dict[Id, Path] = {}
    for folder in filter(Path.is_dir, folders):
        best = max(best, find_photos(part, folder), key=len)
        if len(best) == len(part.images):
            break
    return best


def _merged(path: Path, parts: dict[str, AnnotationFile]) -> AnnotationFile:
    """Entries keep their ids, unless an earlier split has those for others."""
    whole = AnnotationFile(path, {"images": [], "categories": [], "annotations": []})
    for split, part in parts.items():
        _adopt_categories(whole.content["categories"], part)
        image_ids = _free_ids(whole.content["images"], part.content["images"])
        _free_ids(whole.annotations, part.annotations)
        for annotation in part.annotations:
            annotation["image_id"] = image_ids[annotation["image_id"]]
        whole.content = part.content | whole.content
        whole.content["images"] += part.content["images"]
        whole.content["annotations"] += part.annotations
        whole.photos |= {image_ids[key]: photo for key, photo in part.photos.items()}
        whole.splits |= dict.fromkeys(image_ids.values(), split)
        whole.errors += [f"{part.path.name}: {error}" for error in part.errors]
        for problem, ids in part.warnings.items():
            whole.warnings[problem] += ids
    return whole


def _adopt_categories(known: list[Entry], part: AnnotationFile) -> None:
    """Gives the part's classes the ids that they have among the known ones, and adds the new ones to those."""
    names = {category["id"]: class_key(category["name"]) for category in known}
    ids = {name: key for key, name in names.items()}
    own = {key: class_key(category["name"]) for key, category in part.categories.items()}
    moved = {key: ids[name] for key, name in own.items() if name in ids and names.get(key) != name}
    new = [category for key, category in part.categories.items() if own[key] not in ids]
    renumber_categories(part.content, moved | _free_ids(known, new))
    known += new


def _free_ids(known: list[Entry], entries: list[Entry]) -> dict[Id, Id]:
    """Renumbers, in place, the entries whose ids the known ones have. Returns each entry's id by its former one."""
    taken = {entry["id"] for entry in known}
    numbers = [entry["id"] for entry in known + entries if isinstance(entry["id"], int)]
    fresh = itertools.count(max(numbers, default=0) + 1)
    ids = {entry["id"]: next(fresh) if entry["id"] in taken else entry["id"] for entry in entries}
    for entry in entries:
        entry["id"] = ids[entry["id"]]
    return ids


def write_flat(folder: Path, splits: Mapping[str, Entry]) -> None:
    for split, content in splits.items():
        write_psob(folder / f"{split or 'annotations'}.json", content)


def flat_photo_path(split: str, name: str) -> str:
    return join("images", name)


def plain_annotations(content: Entry, shape: Shape) -> Iterator[Entry]:
    """Without PSOB's keys, and with their masks in one form."""
    sizes = {image["id"]: (image["height"], image["width"]) for image in content["images"]}
    for annotation in content["annotations"]:
        mask = masks.usable(annotation.get("segmentation"))
        plain = {key: value for key, value in annotation.items() if key not in DRAWING_KEYS}
        yield plain | {"segmentation": shape(mask, sizes[annotation["image_id"]]) if mask else []}


def _write_instances(shape: Shape, folder: Path, splits: Mapping[str, Entry]) -> None:
    for split, content in splits.items():
        content = content | {"images": list(content["images"])}
        # Datumaro takes names to start in images/<subset>, if there is such a folder.
        subset = next((name for name in _SUBSETS[split] if not (folder / "images" / name).exists()), f"{split}0")
        path = folder / "annotations" / f"instances_{subset}.json"
        write_psob(path, content | {"annotations": plain_annotations(content, shape)})


PSOB = Format(
    "COCO with strokes, times and exact masks",
    recognises,
    read,
    write_index=write_flat,
    photo_path=flat_photo_path,
    holds=("masks", "boxes", "crowds"),
    has_ids=True,
    is_exact=True,
)
POLYGONS = Format(
    "COCO with polygons",
    recognises,
    read,
    write_index=partial(_write_instances, flat_polygons),
    photo_path=flat_photo_path,
    holds=("masks", "boxes", "crowds"),
    has_ids=True,
)
RLE = replace(POLYGONS, summary="COCO with exact masks, as RLE", write_index=partial(_write_instances, masks.as_rle))
BOXES = replace(POLYGONS, summary="COCO with boxes alone", holds=("boxes", "crowds"))
