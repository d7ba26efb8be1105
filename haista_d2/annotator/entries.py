"""From a data set's annotation to an object of the annotator, and back."""

from ..errors import HaistaError
from ..formats import has_box, masks
from ..structures.dataset import Entry
from .schema import Item
from .store import Row

# What an export works out anew, or takes from a field of the object.
_DERIVED = {"id", "image_id", "category_id", "segmentation", "bbox", "area", "iscrowd", "mask_source"}
_MEASURES = ("score", "interaction_time", "annotator")
_FIELDS = ("strokes", *_MEASURES)


def to_item(entry: Entry, image_id: int, size: tuple[int, int]) -> Item:
    """An annotation on an image of (H, W) as an object, without its class."""
    fields = {key: entry[key] for key in _FIELDS if entry.get(key) is not None}
    fields["extra"] = {key: value for key, value in entry.items() if key not in _DERIVED and key not in _FIELDS}
    if "annotator" in fields and not _is_name(fields["annotator"]):
        fields["extra"]["annotator"] = fields.pop("annotator")
    if shape := masks.usable(entry.get("segmentation")):
        fields["segmentation"] = masks.encode_patch(masks.decode_patch(shape, size), size)
        fields["origin"] = entry["mask_source"] if entry.get("mask_source") in ("model", "edited") else "imported"
        fields["base_strokes"] = len(fields.get("strokes", []))
    elif fields.get("strokes"):
        fields["pending"] = "strokes"
    elif not has_box(entry):
        raise HaistaError("has no mask, box or strokes; give it one")
    # A polygon can be too thin to cover a pixel.
    if has_box(entry) and not (shape and masks.area_and_box(fields["segmentation"], size)[0]):
        fields["box"] = entry["bbox"]
    item = Item(image_id=image_id, iscrowd=bool(entry["iscrowd"]), **fields)
    if item.pending:
        item.check(size)
    return item


def to_entry(value: Row, size: tuple[int, int]) -> Entry | None:
    """An object's stored value as an annotation, without its ids. None if nothing says where the object is."""
    entry = value["extra"] | {"iscrowd": int(value["iscrowd"]), "strokes": list(map(_present, value["strokes"]))}
    entry |= _present({key: value[key] for key in _MEASURES})
    area, box = masks.area_and_box(value["segmentation"], size) if value["segmentation"] else (0, [])
    if area:
        return entry | {"segmentation": value["segmentation"], "area": area, "bbox": box} | _provenance(value)
    if value["edits"] and value["edits"][-1]["erase"]:
        return None
    if bare := value.get("box"):
        return entry | {"segmentation": [], "area": bare[2] * bare[3], "bbox": bare}
    return entry if value["strokes"] else None


def first_problem(error: Exception) -> str:
    """One line for an error of ours, of pydantic's or of FastAPI's."""
    if not hasattr(error, "errors"):
        return str(error)
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"


def _provenance(value: Row) -> Entry:
    corrected = value["origin"] and len(value["strokes"]) > value["base_strokes"]
    return {"mask_source": "edited" if value["edits"] or corrected else value["origin"] or "model"}


def _is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 200 and value == value.strip()


def _present(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if value is not None}
