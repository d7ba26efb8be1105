"""Pascal VOC's boxes: an XML file for each photo. It is only read."""

import posixpath
from pathlib import Path
from xml.etree import ElementTree

from tqdm import tqdm

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile, Entry
from .images import is_image_name, read_header
from .json_files import read_bytes
from .protocol import Format
from .source import Collector, Source, label_stem, list_files, photos_by_stem
from .validation import as_number

_FLAGS = ("pose", "truncated", "difficult", "occluded")
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")


def recognises(source: Source) -> bool:
    return any(b"<annotation>" in _head(source, name).replace(b" ", b">") for name in source.ending(".xml"))


def has_objects(source: Source) -> bool:
    """CVAT also writes files without any, beside its masks."""
    return any(b"<bndbox" in _content(source, name).replace(b"\0", b"") for name in source.ending(".xml"))


def _content(source: Source, name: str) -> bytes:
    return read_bytes(source.folder / name) if source.content is None else source.content


def _head(source: Source, name: str) -> bytes:
    """With the zeros of UTF-16 taken out."""
    return _content(source, name)[:2000].replace(b"\0", b"")


def read(source: Source) -> AnnotationFile:
    """A file belongs to the photo with its own stem: `filename` often names the one that it was copied from."""
    labels = source.ending(".xml")
    own = source.files if source.is_folder else [path.name for path in source.folder.glob("[!.]*")]
    own = [name for name in own if not set(name.split("/")) & set(_MASK_FOLDERS)]
    folder, photos = source.photos(own)
    if not photos and (source.folder / "../JPEGImages").is_dir():
        folder = source.folder.resolve().parent / "JPEGImages"
        photos = [name for name in list_files(folder) if is_image_name(name)]
    stems = {label: label_stem(label) for label in labels}
    photo_of = photos_by_stem(stems, photos, folder)

    collector = Collector(source.path)
    if source.is_folder:
        collector.note_unlabelled(photos, photo_of.values())
    for label in tqdm(labels, "Reading", unit=" files", delay=2):
        path, photo = source.folder / label, photo_of.get(label)
        try:
            root = ElementTree.fromstring(_content(source, label))
            if root.tag != "annotation":
                continue
            name = photo or stems[label] + (posixpath.splitext(root.findtext("filename") or "")[1].strip() or ".jpg")
            image = {"file_name": name.removeprefix("JPEGImages/")} | _size(
                path, root, folder / photo if photo else None
            )
        except (ElementTree.ParseError, LookupError) as error:
            collector.errors.append(f"{path}: not valid XML ({error}); correct it there, and save it as UTF-8")
            continue
        except ValueError as error:
            collector.errors.append(
                f"{error}" if isinstance(error, HaistaError) else f"{path}: {error}; save it as UTF-8"
            )
            continue
        objects = []
        for number, element in enumerate(root.iterfind("object"), 1):
            try:
                objects.append(_object(element, collector))
            except ValueError as error:
                collector.errors.append(f"{path}: object {number} {error}")
        collector.add_image(image, objects, folder / photo if photo else None, source.image_sets.get(stems[label]))
    return collector.dataset()


def _size(path: Path, root: ElementTree.Element, photo: Path | None) -> Entry:
    """LabelImg writes zeros for a photo whose size it could not read."""
    height, width = (as_number(root.findtext(f"size/{side}")) for side in ("height", "width"))
    if not (height and width):
        if not photo:
            raise HaistaError(f"{path}: has no size, and no photo of its name; name their folder with --images")
        height, width = read_header(photo)[0]
    return {"height": height, "width": width}


def _object(element: ElementTree.Element, collector: Collector) -> Entry:
    """The corners are taken as they stand, as LabelImg and CVAT write them."""
    name = (element.findtext("name") or "").strip()
    found = (as_number(element.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax"))
    corners = [value for value in found if value is not None]
    if not name or len(corners) < 4:
        raise ValueError("lacks a name, or a bndbox with four numbers; add it")
    (x0, x1), (y0, y1) = sorted(corners[::2]), sorted(corners[1::2])
    texts = {key: text.strip() for key in _FLAGS if (text := element.findtext(key))}
    flags = {key: int(text) if text.isdecimal() else text for key, text in texts.items()}
    return flags | {"category_id": collector.add_class(name), "bbox": [x0, y0, x1 - x0, y1 - y0], "segmentation": []}


VOC = Format("Pascal VOC boxes", recognises, read, holds=("boxes",))
