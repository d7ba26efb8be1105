"""Masks as PNG files: a map of classes, a map of instances with one of classes beside it, or a file an object."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import scipy  # Its parts load on first use, which keeps start-up short.
from tqdm import tqdm

from ..errors import HaistaError
from ..strokes.regions import parts
from ..structures import Patch
from ..structures.dataset import AnnotationFile, Entry
from . import masks
from .images import is_image_name, read_header, read_levels, require_size
from .legend import ANY_CLASS, CLASS_LISTS, VOID, Legend, read_legend
from .names import without_suffix
from .png_writing import (
    CLASS_FOLDER,
    INSTANCE_FOLDER,
    OBJECT_FOLDER,
    class_file_name,
    write_index,
    write_maps,
    write_objects,
)
from .protocol import Format, Size, join
from .source import Collector, Source, no_photo, photos_by_stem

# The second ones are VOC's, which CVAT and LabelMe also use.
_CLASS_FOLDERS = (CLASS_FOLDER, "segmentationclass")
_INSTANCE_FOLDERS = (INSTANCE_FOLDER, "segmentationobject")
_OBJECT_FOLDERS = (OBJECT_FOLDER,)
_MASK_FOLDERS = _CLASS_FOLDERS + _INSTANCE_FOLDERS + _OBJECT_FOLDERS
# DAVIS's Annotations and DUTS-TR-Mask. They count only where nothing else is found, and name no split.
_LIKELY_FOLDER = re.compile(r"(?i)(?:^|(?<=/))(?![^/]*(?:train|val|test))(?:[^/]*[-_ ])?(?:masks?|gt|annotations)/")
_MASK_ENDING = re.compile(r"(?i)[_-](mask|seg|gt|label)$")


def _within(source: Source, folders: tuple[str, ...]) -> dict[str, str]:
    """The PNG files in a folder of one of those names, each with its path less that folder and its suffix."""
    stems = {}
    for name in source.ending(".png") if source.is_folder else []:
        path = without_suffix(name).split("/")
        # The outermost decides, because a photo's own folder may have such a name.
        layout = ("images", *_MASK_FOLDERS)
        position = next((index for index, part in enumerate(path[:-1]) if part.lower() in layout), None)
        if position is not None and path[position].lower() in folders:
            stems[name] = join(*path[:position], *path[position + 1 :])
    return stems


def _beside(source: Source) -> dict[str, str]:
    """The PNG files such as a_mask.png beside a.jpg, as Roboflow writes them, each with its photo's stem."""
    photos = {without_suffix(name) for name in source.files if is_image_name(name.rpartition("/")[2])}
    stems = {name: name[: -len("_mask.png")] for name in source.ending("_mask.png")}
    return {name: stem for name, stem in stems.items() if stem in photos}


def mask_files(source: Source) -> set[str]:
    """The source's images that are labels, and no photos."""
    return set(_within(source, _MASK_FOLDERS) or _beside(source))


def _photos(source: Source, maps: Iterable[str] = ()) -> tuple[Path, list[str]]:
    labels = mask_files(source)
    is_apart = source.images and not labels
    labels.update(maps)
    return source.photos([] if is_apart else [name for name in source.files if name not in labels])


def _maps(source: Source) -> dict[str, str]:
    """With the photos in a folder that was named, all other PNG files of the source are maps."""
    if maps := _within(source, _CLASS_FOLDERS) or _beside(source):
        return maps
    if not source.images:
        return {name: stem for name in source.ending(".png") if (stem := _likely_stem(name))}
    folder, images = source.folder.resolve(), source.images.resolve()
    names = source.ending(".png")
    if images.is_relative_to(folder):
        names = [name for name in names if not (folder / name).is_relative_to(images)]
    return {name: without_suffix(name) for name in names}


def _likely_stem(name: str) -> str | None:
    """The path less such a folder and its suffix, if it has one."""
    if not (match := _LIKELY_FOLDER.search(name)):
        return None
    return name[: match.start()] + without_suffix(name[match.end() :])


Objects = Callable[[str], tuple[Size | None, Iterable[Entry]]]  # a label's own size, if it has one, and its objects


def _collect(source: Source, collector: Collector, stems: dict[str, str], read: Objects) -> AnnotationFile:
    """A label is a file or a folder. An image gets its size, which whoever uses the photo holds against that."""
    folder, photos = _photos(source, stems)
    photo_of = photos_by_stem(stems, photos, folder)
    rest = {label: _MASK_ENDING.sub("", stems[label]) for label in stems.keys() - photo_of}
    photo_of |= photos_by_stem(rest, set(photos) - set(photo_of.values()), folder)
    collector.note_unlabelled(photos, photo_of.values())
    for label in tqdm(stems, "Reading", unit=" images", delay=2):
        try:
            if label not in photo_of:
                raise HaistaError(no_photo(source.folder / label))
            photo = folder / photo_of[label]
            size, objects = read(label)
            height, width = size or read_header(photo)[0]
            name = re.sub(r"^(images|JPEGImages)/", "", photo_of[label])
            image = {"file_name": name, "height": height, "width": width}
            collector.add_image(image, list(objects), photo, source.image_sets.get(stems[label]))
        except HaistaError as error:
            collector.errors.append(str(error))
    return collector.dataset()


def _regions(values: np.ndarray) -> Iterator[tuple[int, Patch]]:
    """Each value but 0, with its pixels."""
    if values.max() < 2**16:
        found = np.arange(values.max() + 1)
    else:
        found = np.union1d(values, [0])
        values = np.searchsorted(found, values)
    for number, window in enumerate(scipy.ndimage.find_objects(values), 1):
        if window:
            yield int(found[number]), Patch(values[window] == number, window[1].start, window[0].start)


def _annotation(category_id: int, mask: Patch, size: Size) -> Entry:
    return {"category_id": category_id, "segmentation": masks.encode_patch(mask, size)}


def read_classes(source: Source) -> AnnotationFile:
    """Each connected part of a class is an object."""
    collector = Collector(source.path)
    legend = read_legend(source, collector)

    def read(label: str) -> tuple[Size, list[Entry]]:
        classes, objects = legend.categories(source.folder / label), []
        for key, region in _regions(classes):
            category_id = legend.category_id(key, collector)
            for _, part in _regions(parts(region.pixels)[0]):
                mask = Patch(part.pixels, region.x + part.x, region.y + part.y)
                objects.append(_annotation(category_id, mask, classes.shape))
        return classes.shape, objects

    return legend.require_certain(_collect(source, collector, _maps(source), read))


def read_instances(source: Source) -> AnnotationFile:
    """An object has the class that most of its pixels have in the class map, if there is one."""
    collector = Collector(source.path)
    legend, stems = read_legend(source, collector), _within(source, _INSTANCE_FOLDERS)
    class_maps = {stem: name for name, stem in _within(source, _CLASS_FOLDERS).items()} if stems else {}
    stems = stems or _maps(source)
    only_class = next(iter(legend.names.values())) if len(legend.names) == 1 else ANY_CLASS

    def read(label: str) -> tuple[Size, list[Entry]]:
        instances, _ = legend.read(source.folder / label)
        size, regions = instances.shape, dict(_regions(instances))
        # VOC's borders, unless the objects are so many that one has that number.
        if 1 in regions and VOID - 1 not in regions:
            regions.pop(VOID, None)
        if not class_maps:
            return size, [_annotation(collector.add_class(only_class), region, size) for region in regions.values()]
        if stems[label] not in class_maps:
            raise HaistaError(f"{source.folder / label}: has no class map of its name; add one")
        class_map = source.folder / class_maps[stems[label]]
        classes, objects = legend.categories(class_map), []
        require_size(class_map, classes.shape, size)
        for region in regions.values():
            if key := _commonest(Patch(classes).window(region.box)[region.pixels]):
                objects.append(_annotation(legend.category_id(key, collector), region, size))
        return size, objects

    dataset = _collect(source, collector, stems, read)
    return legend.require_certain(dataset) if class_maps else dataset


def _commonest(values: np.ndarray) -> int:
    """It is 0 only if all are."""
    found, counts = np.unique(values, return_counts=True)
    return int(found[np.argmax(counts * (found > 0))])


def read_objects(source: Source) -> AnnotationFile:
    """A photo's objects lie in a folder with its stem."""
    collector = Collector(source.path)
    legend, files = read_legend(source, collector), defaultdict(list)
    for name, stem in (_within(source, _OBJECT_FOLDERS) or _maps(source)).items():
        files[stem.rpartition("/")[0]].append(name)
    ids = {class_file_name(name): category_id for category_id, name in legend.names.items()}
    # An empty folder does not survive every copy, so a photo without one has nothing in it.
    _, photos = _photos(source)
    taken = set(photos_by_stem({stem: stem for stem in files}, photos, source.folder).values())
    others = [name for name in photos if name.startswith("images/") and name not in taken]
    empty = [without_suffix(name).removeprefix("images/") for name in others]

    def read(label: str) -> tuple[Size | None, list[Entry]]:
        size, objects = None, []
        for name in files[label]:
            levels = read_levels(source.folder / name)
            size = size or levels.shape
            require_size(source.folder / name, levels.shape, size)
            given = _class_named(Path(name).stem, label.rpartition("/")[2])
            category_id = ids.get(given) or collector.add_class(given)
            objects.append(_annotation(category_id, Patch(levels > levels.max() / 2).trimmed(), size))
        return size, objects

    return _collect(source, collector, {stem: stem for stem in sorted([*files, *empty])}, read)


def _class_named(stem: str, photo: str) -> str:
    """A file's name less its number. The photo's own name, or a hash, is no class."""
    if re.fullmatch(rf"{re.escape(photo)}[-_ ]+\d+|[0-9a-f]{{32,}}", stem):
        return ANY_CLASS
    name = stem.partition("_")[2] if re.match(r"\d+_", stem) else re.sub(r"[-_ ]*\d+$", "", stem)
    return name or ANY_CLASS


def has_objects(source: Source) -> bool:
    """Also if the folders within `masks` are named for photos."""
    if _within(source, _OBJECT_FOLDERS) or (source.is_folder and (source.path / _OBJECT_FOLDERS[0]).is_dir()):
        return True
    owners = {stem.rpartition("/")[0] for stem in _within(source, _CLASS_FOLDERS).values()} - {""}
    if not owners:
        return False
    folder, photos = _photos(source)
    return len(photos_by_stem({stem: stem for stem in owners}, photos, folder)) > len(owners) / 2


def has_instances(source: Source) -> bool:
    return bool(_within(source, _INSTANCE_FOLDERS))


def has_classes(source: Source) -> bool:
    """Without a list of classes, only maps in black and white say what they are."""
    maps = _maps(source) if source.is_folder else {}
    if maps and not source.class_list(CLASS_LISTS):
        for name in tqdm(maps, "Looking at the maps", unit=" maps", delay=2):
            if _count_values(source.folder / name) > 2:
                raise HaistaError(
                    f"{source.folder / name}: its values may be classes or objects; list the classes in classes.txt, "
                    "or say which with `haista convert --from png-classes` or `--from png-instances`"
                )
    return bool(maps)


def _count_values(path: Path) -> int:
    with suppress(HaistaError):  # The reader names it, and reads the others.
        return len(np.unique(Legend().read(path)[0]))
    return 0


OBJECTS = Format("a black and white PNG for each object", has_objects, read_objects, write_objects, write_index)
INSTANCES = Format(
    "a PNG map of objects and one of classes for each photo",
    has_instances,
    read_instances,
    partial(write_maps, instances=True),
    write_index,
)
CLASSES = Format(
    "a PNG map of classes for each photo", has_classes, read_classes, partial(write_maps, instances=False), write_index
)
