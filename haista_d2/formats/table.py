"""The formats by name."""

from ..errors import HaistaError
from . import coco, labelme, lvis, png, voc, yolo
from .protocol import Format

# An input is of the first format that recognises it.
FORMATS: dict[str, Format] = {
    "labelme": labelme.LABELME,
    "psob": coco.PSOB,
    "coco": coco.POLYGONS,
    "coco-rle": coco.RLE,
    "coco-boxes": coco.BOXES,
    "lvis": lvis.LVIS,
    "png-objects": png.OBJECTS,
    "png-instances": png.INSTANCES,
    "yolo": yolo.POLYGONS,
    "yolo-boxes": yolo.BOXES,
    "voc": voc.VOC,
    "png-classes": png.CLASSES,
}
WRITTEN = tuple(sorted(name for name, format in FORMATS.items() if format.is_written))


def named_format(name: str, choices: tuple[str, ...] = tuple(sorted(FORMATS))) -> Format:
    if name not in choices:
        problem = "is only read" if name in FORMATS else "is no format"
        raise HaistaError(f"{name}: {problem}; choose one of {', '.join(choices)}")
    return FORMATS[name]
