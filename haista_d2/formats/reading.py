"""Reads a data set of any format."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile
from . import png, voc
from .coco import export_folder
from .extras import with_extras
from .matching import find_photos
from .protocol import Format
from .source import Source
from .table import FORMATS, named_format

# What an export's side file speaks of. Another file in its folder, such as predictions, has nothing to do with it.
_OWN_FILE = re.compile(r"(instances_\w+|annotations|train|val|test)\.json|data\.yaml")
_SUPPORTED = (
    "a COCO, LVIS or PSOB file, a folder of LabelMe or Pascal VOC files, a YOLO folder or its data.yaml, "
    "or a folder of PNG masks (in masks/ beside images/, or with --images)"
)


def read_dataset(
    path: str | Path, images: str | Path | None = None, format: str | None = None, content: bytes | None = None
) -> AnnotationFile:
    """Reads a file or a folder. Broken entries are left out, and listed in the result's `errors`.

    Args:
        images: the folder of the photos. Without it they are looked for where the format keeps them.
        format: a name in `FORMATS`. By default it is recognised.
        content: the bytes of a JSON or XML file that is not on the disk, such as an upload.
    """
    source = Source(Path(path), Path(images) if images else None, content)
    if content is None and not source.path.exists():
        raise HaistaError(f"{path}: does not exist; check the path")
    reader = named_format(format) if format else _recognised(source)
    dataset = reader.read(source)
    if source.is_folder and not format and (others := _other_formats(source, reader)):
        dataset.warnings["other formats in the folder, which are read only with --from"] += others
    if not dataset.images and (format or dataset.errors):
        raise HaistaError(dataset.errors[0] if dataset.errors else f"{path}: holds nothing of the format {format}")
    if source.is_folder or (content is None and _OWN_FILE.fullmatch(source.path.name)):
        dataset = with_extras(dataset, source.path if source.is_folder else export_folder(source.path), reader.has_ids)
    if source.images:
        folder = source.images.resolve()
        within = {key: photo for key, photo in dataset.photos.items() if photo.resolve().is_relative_to(folder)}
        dataset.photos = within if len(within) == len(dataset.images) else find_photos(dataset, source.images) | within
    return dataset


def _other_formats(source: Source, reader: Format) -> list[str]:
    others = {name: FORMATS[name] for name in ("coco", "yolo") if FORMATS[name].read is not reader.read}
    return [name for name, format in others.items() if format.recognises(source)]


def _recognised(source: Source) -> Format:
    # In VOC itself the boxes are those of the masks, and in CVAT's export they are further objects.
    if voc.recognises(source) and png.mask_files(source):
        if voc.has_objects(source):
            raise HaistaError(
                f"{source.path}: holds both boxes and PNG masks; say which to read with `haista convert --from voc`, "
                "`--from png-instances` or `--from png-classes`"
            )
        return png.INSTANCES if png.has_instances(source) else png.CLASSES
    for format in FORMATS.values():
        if format.recognises(source):
            return format
    if source.unreadable:
        raise HaistaError(source.unreadable[0])
    raise HaistaError(f"{source.path}: {_described(source)}, which is no format that is read; give {_SUPPORTED}")


def _described(source: Source) -> str:
    if source.is_folder:
        suffixes = Counter(PurePosixPath(name).suffix.lower() or "other" for name in source.files)
        return f"holds {', '.join(f'{count} {suffix}' for suffix, count in suffixes.most_common(4)) or 'no'} files"
    if not source.documents:
        return f"is a {source.path.suffix} file on its own"
    (content,) = source.documents.values()
    if isinstance(content, dict):
        return f"is JSON with the keys {', '.join(map(ascii, list(content)[:5])) or 'none'}"
    return "is a JSON list" if isinstance(content, list) else "is a single JSON value"
