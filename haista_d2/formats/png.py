"""Masks as PNG files: a map of classes, a map of instances with one of classes beside it, or a file an object."""

import colorsys
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import find_objects
from tqdm import tqdm

from ..errors import HaistaError
from ..strokes.regions import parts
from ..structures import Patch
from ..structures.dataset import AnnotationFile, Entry
from . import masks
from .atomic import atomic_write, write_text
from .images import read_header, read_labels, read_levels, require_size
from .json_files import read_names
from .names import class_key, without_suffix
from .protocol import Format, Sample, Size, join, numbered_classes
from .source import Collector, Source, no_photo, photos_by_stem

# The first of each is written. The others are VOC's, which CVAT and LabelMe also use.
_CLASS_FOLDERS = ("masks", "segmentationclass")
_INSTANCE_FOLDERS = ("instances", "segmentationobject")
_OBJECT_FOLDERS = ("objects",)
_CLASS_LISTS = ("classes.txt", "class_names.txt", "labelmap.txt")
_BACKGROUND = ("background", "_background_", "__background__")
_VOID = 255  # VOC's value for borders and for what is unlabelled
_ANY_CLASS = "object"


@dataclass
class _Legend:
    """What the values of a class map stand for."""

    names: dict[int, str]  # without the background
    colours: dict[int, int]  # the value of each colour, as 0xRRGGBB

    def values(self, path: Path, size: Size) -> np.ndarray:
        """H×W, with 0 for the background and for the void."""
        values, is_colour = _labels(path, size)
        if is_colour and self.colours:
            found, positions = np.unique(values, return_inverse=True)
            unknown = [colour for colour in found.tolist() if colour and colour not in self.colours]
            if unknown:
                raise HaistaError(f"{path}: has the colour #{unknown[0]:06x}, which labelmap.txt lacks; add it there")
            return np.array([self.colours.get(colour, 0) for colour in found.tolist()])[positions]
        if is_colour and self.names:
            raise HaistaError(f"{path}: has colours, and the list of classes has none; give them in a labelmap.txt")
        if is_colour:
            return values
        if len(self.names) == 1 and not np.isin(values, (0, _VOID), invert=True).any():
            return np.sign(values) * next(iter(self.names))  # black and white
        return values if not self.names or _VOID in self.names else np.where(values == _VOID, 0, values)

    def category(self, path: Path, value: int, collector: Collector) -> int:
        if not self.names:
            return collector.add_class(
                _ANY_CLASS if value == _VOID else str(value) if value < 2**16 else f"#{value:06x}"
            )
        if value not in self.names:
            raise HaistaError(f"{path}: has the value {value}, which the list of classes lacks; add a line for it")
        return value


def _legend(source: Source, collector: Collector) -> _Legend:
    """A line a value, from 0 if the first is the background and else from 1. In labelmap.txt it is `name:r,g,b::`."""
    name = next((name for name in source.files if name.lower() in _CLASS_LISTS), None)
    lines = read_names(source.folder / name) if name else []
    if name and name.lower() == "labelmap.txt":
        lines = [line for line in lines if line and not line.startswith("#")]
    coloured = [re.fullmatch(r"(.*):(\d+),\s*(\d+),\s*(\d+)(?::.*)?", line) for line in lines]
    labels = [match[1] if match else line for line, match in zip(lines, coloured, strict=True)]
    first = 0 if labels and labels[0].lower() in _BACKGROUND else 1
    legend = _Legend({value: label for value, label in enumerate(labels, first) if value and label}, {})
    for value, match in enumerate(coloured, first):
        if match:
            legend.colours[int(match[2]) << 16 | int(match[3]) << 8 | int(match[4])] = value
    for value, label in legend.names.items():
        collector.add_class(label, value)
    return legend


def _labels(path: Path, size: Size) -> tuple[np.ndarray, bool]:
    values, is_colour = read_labels(path)
    require_size(path, values.shape, size)
    return values, is_colour


def _within(source: Source, folders: tuple[str, ...]) -> dict[str, str]:
    """The PNG files in a folder of one of those names, each with its path less that folder and its suffix."""
    stems = {}
    for name in source.ending(".png") if source.is_folder else []:
        path = without_suffix(name).split("/")
        # The outermost decides, because a photo's own folder may have such a name.
        layout = ("images", *_CLASS_FOLDERS, *_INSTANCE_FOLDERS, *_OBJECT_FOLDERS)
        position = next((index for index, part in enumerate(path[:-1]) if part.lower() in layout), None)
        if position is not None and path[position].lower() in folders:
            stems[name] = join(*path[:position], *path[position + 1 :])
    return stems


def mask_files(source: Source) -> set[str]:
    """The source's images that are labels, and no photos."""
    return set(_within(source, _CLASS_FOLDERS + _INSTANCE_FOLDERS + _OBJECT_FOLDERS))


def _photos(source: Source) -> tuple[Path, list[str]]:
    labels = mask_files(source)
    return source.photos(name for name in source.files if name not in labels)


def _maps(source: Source, folders: tuple[str, ...]) -> dict[str, str]:
    """With the photos in another folder, all PNG files of the source are maps."""
    everything = {name: without_suffix(name) for name in source.ending(".png")} if source.images else {}
    return _within(source, folders) or everything


def _collect(
    source: Source, collector: Collector, stems: dict[str, str], objects: Callable[[str, Size], Iterator[Entry]]
) -> AnnotationFile:
    """`objects` reads those of one label, which is a file or a folder."""
    is_apart = not _within(source, _CLASS_FOLDERS + _INSTANCE_FOLDERS + _OBJECT_FOLDERS) and source.images
    folder, photos = source.photos([]) if is_apart else _photos(source)
    photo_of = photos_by_stem(stems, photos, folder)
    rest = {label: re.sub(r"(?i)[_-](mask|seg|gt|label)$", "", stems[label]) for label in stems.keys() - photo_of}
    photo_of |= photos_by_stem(rest, set(photos) - set(photo_of.values()), folder)
    for label in tqdm(stems, "Reading", unit=" images", delay=2):
        try:
            if label not in photo_of:
                raise HaistaError(no_photo(source.folder / label))
            photo = folder / photo_of[label]
            size = read_header(photo)[0]
            name = re.sub(r"^(images|JPEGImages)/", "", photo_of[label])
            image = {"file_name": name, "height": size[0], "width": size[1]}
            collector.add_image(image, list(objects(label, size)), photo)
        except HaistaError as error:
            collector.errors.append(str(error))
    return collector.dataset()


def _regions(values: np.ndarray) -> Iterator[tuple[int, Patch]]:
    """Each value but 0, with its pixels."""
    found = np.arange(values.max() + 1)
    if len(found) > 2**16:
        found = np.union1d(values, [0])
        values = np.searchsorted(found, values)
    for number, window in enumerate(find_objects(values), 1):
        if window:
            yield int(found[number]), Patch(values[window] == number, window[1].start, window[0].start)


def _annotation(category_id: int, mask: Patch, size: Size) -> Entry:
    return {"category_id": category_id, "segmentation": masks.encode_patch(mask, size)}


def read_classes(source: Source) -> AnnotationFile:
    """Each connected part of a class is an object."""
    collector = Collector(source.path)
    legend = _legend(source, collector)

    def objects(label: str, size: Size) -> Iterator[Entry]:
        path = source.folder / label
        for value, region in _regions(legend.values(path, size)):
            category_id = legend.category(path, value, collector)
            for _, part in _regions(parts(region.pixels)[0]):
                yield _annotation(category_id, Patch(part.pixels, region.x + part.x, region.y + part.y), size)

    return _collect(source, collector, _maps(source, _CLASS_FOLDERS), objects)


def read_instances(source: Source) -> AnnotationFile:
    """An object has the class that most of its pixels have in the class map, if there is one."""
    collector = Collector(source.path)
    legend, stems = _legend(source, collector), _within(source, _INSTANCE_FOLDERS)
    class_maps = {stem: name for name, stem in _within(source, _CLASS_FOLDERS).items()} if stems else {}
    stems = stems or _maps(source, _CLASS_FOLDERS)

    def objects(label: str, size: Size) -> Iterator[Entry]:
        instances, _ = _labels(source.folder / label, size)
        if class_maps and stems[label] not in class_maps:
            raise HaistaError(f"{source.folder / label}: has no class map of its name; add one")
        path = source.folder / class_maps[stems[label]] if class_maps else None
        classes = legend.values(path, size) if path else None
        regions = dict(_regions(instances))
        for value, region in regions.items():
            # VOC's borders, unless the objects are so many that one has that number.
            if value == _VOID and len(regions) > 1 and _VOID - 1 not in regions and 1 in regions:
                continue
            if path is None or classes is None:
                only = next(iter(legend.names.values())) if len(legend.names) == 1 else _ANY_CLASS
                yield _annotation(collector.add_class(only), region, size)
                continue
            found, counts = np.unique(Patch(classes).window(region.box)[region.pixels], return_counts=True)
            if found.any():
                commonest = int(found[np.argmax(counts * (found > 0))])
                yield _annotation(legend.category(path, commonest, collector), region, size)

    return _collect(source, collector, stems, objects)


def read_objects(source: Source) -> AnnotationFile:
    """A photo's objects lie in a folder with its stem. A file's name, less its number, is the class."""
    collector = Collector(source.path)
    legend, files = _legend(source, collector), defaultdict(list)
    for name, stem in (_within(source, _OBJECT_FOLDERS) or _maps(source, _CLASS_FOLDERS)).items():
        files[stem.rpartition("/")[0]].append(name)
    ids = {_file_name(name): value for value, name in legend.names.items()}
    # An empty folder does not survive every copy, so a photo without one has nothing in it.
    _, photos = _photos(source)
    empty = [re.sub(r"^images/", "", without_suffix(name)) for name in photos if name.startswith("images/")]
    taken = photos_by_stem({stem: stem for stem in files}, photos, source.folder).values()
    empty = sorted(set(empty) - {without_suffix(name).removeprefix("images/") for name in taken})

    def objects(label: str, size: Size) -> Iterator[Entry]:
        for name in files[label]:
            levels = read_levels(source.folder / name)
            require_size(source.folder / name, levels.shape, size)
            stem = Path(name).stem
            given = stem.partition("_")[2] if re.match(r"\d+_", stem) else re.sub(r"[-_ ]*\d+$", "", stem)
            category_id = ids.get(given) or collector.add_class(given or _ANY_CLASS)
            yield _annotation(category_id, Patch(levels > levels.max() / 2).trimmed(), size)

    return _collect(source, collector, {stem: stem for stem in sorted([*files, *empty])}, objects)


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
    maps = _maps(source, _CLASS_FOLDERS) if source.is_folder else {}
    if maps and not any(name.lower() in _CLASS_LISTS for name in source.files):
        for name in maps:
            if len(np.unique(read_labels(source.folder / name)[0])) > 2:
                raise HaistaError(
                    f"{source.folder / name}: its values may be classes or objects; list the classes in classes.txt, "
                    "or say which with `haista convert --from png-classes` or `--from png-instances`"
                )
    return bool(maps)


def write_maps(folder: Path, sample: Sample, instances: bool) -> None:
    """A pixel has one value, so where objects overlap the smaller one lies on top."""
    patches = [masks.decode_patch(masks.usable(entry["segmentation"]), sample.size) for entry in sample.annotations]
    numbers = np.zeros(sample.size, np.int32)
    for number, patch in sorted(enumerate(patches, 1), key=lambda pair: -pair[1].area):
        Patch(numbers).window(patch.box)[patch.pixels] = number
    shown = np.bincount(numbers.ravel(), minlength=len(patches) + 1)[1:]
    if covered := sum(patch.area > count for patch, count in zip(patches, shown, strict=True)):
        sample.notes["objects that a smaller one covers in the map"] += int(covered)
    values = np.array([0, *(sample.classes[entry["category_id"]][0] + 1 for entry in sample.annotations)])
    _write_map(folder / _CLASS_FOLDERS[0] / f"{_stem(sample)}.png", values[numbers])
    if instances:
        _write_map(folder / _INSTANCE_FOLDERS[0] / f"{_stem(sample)}.png", numbers)


def write_objects(folder: Path, sample: Sample) -> None:
    (own := folder / _OBJECT_FOLDERS[0] / _stem(sample)).mkdir(parents=True, exist_ok=True)
    for number, entry in enumerate(sample.annotations, 1):
        mask = masks.decode(masks.usable(entry["segmentation"]), sample.size)
        _, name = sample.classes[entry["category_id"]]
        _write_png(own / f"{number:04d}_{_file_name(name)}.png", Image.fromarray(mask * np.uint8(255)))


def write_index(folder: Path, splits: Mapping[str, Entry]) -> None:
    names = [class_key(name) for _, name in numbered_classes(next(iter(splits.values()))["categories"]).values()]
    text = "".join(f"{name}\n" for name in (_BACKGROUND[0], *names))
    write_text(folder / _CLASS_LISTS[0], text.encode(errors="replace").decode())


def _stem(sample: Sample) -> str:
    return without_suffix(sample.photo.removeprefix("images/"))


def _file_name(name: str) -> str:
    """A class's name as every system takes it in a file's name."""
    return re.sub(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]', "_", class_key(name))[:60].rstrip(". ")


def _write_map(path: Path, values: np.ndarray) -> None:
    """With a palette, or in 16-bit grey if that has too few colours."""
    if values.max() >= 2**16:
        raise HaistaError(f"{path.name}: would need values above 65,535; export it as png-objects")
    if values.max() >= _VOID:
        return _write_png(path, Image.fromarray(values.astype(np.uint16)))
    image = Image.fromarray(values.astype(np.uint8))
    image.putpalette(_PALETTE)
    _write_png(path, image)


def _write_png(path: Path, image: Image.Image) -> None:
    # Through memory, because Pillow takes a short write to a full disk for success.
    image.save(buffer := io.BytesIO(), "PNG")
    with atomic_write(path, durable=False) as file:
        file.write(buffer.getbuffer())


_HUES = (colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.85, 1) for number in range(255))
_PALETTE = [0, 0, 0, *(round(255 * channel) for colour in _HUES for channel in colour)]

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
