"""COCO's segmentations: polygons, RLE and compressed RLE."""

import math
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
from pycocotools import mask as coco_mask

from ..strokes import patch_outline, perimeter, polygon_outline
from ..structures import Patch

Segmentation = list[list[float]] | dict[str, Any]

# Of one object's polygons, and of its strokes.
MAX_POINTS, MAX_LENGTH = 1_000_000, 10_000_000


def validate_points(values: Any, size: tuple[int, int]) -> None:
    """Raises ValueError unless these are x, y pairs on or near an image of (H, W)."""
    _count_points([values], size)


def _count_points(lines: list[Any], size: tuple[int, int]) -> int:
    """The same for several lists at once. Returns how many points they have."""
    try:
        msgspec.convert((lines,), _lines_type(max(size)))
    except msgspec.ValidationError:
        if all(isinstance(line, list) and all(map(_is_finite, line)) for line in lines):
            raise ValueError(
                f"lies far outside its {size[1]}×{size[0]} image; give coordinates in that image's pixels"
            ) from None
        raise ValueError("is not a flat list of finite numbers; write it as [x1, y1, x2, y2, ...]") from None
    count = 0
    for line in lines:
        count += len(line)
        if count % 2:
            raise ValueError(f"has an odd number of coordinates ({len(line)}); complete or remove the last pair")
    return count // 2


@lru_cache(8192)
def _lines_type(side: int) -> type:
    """msgspec checks the type and the range of each number in one pass, several times faster than `min` and `max`."""
    coordinate: Any = Annotated[float, msgspec.Meta(ge=-2 * side, le=3 * side)]
    return msgspec.defstruct("Lines", [("lines", list[list[coordinate]])], array_like=True, gc=False)


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < math.inf


def validate_length(lines: list[list[float]], size: tuple[int, int], count: int | None = None) -> None:
    """Raises ValueError for valid polygons or strokes that would take gigabytes to trace. They have `count` points."""
    count = count or sum(map(len, lines)) // 2
    if count > MAX_POINTS:
        raise ValueError(f"has {count:,} points, and the limit is {MAX_POINTS:,}; simplify it")
    # No step is longer than 8 sides.
    if 8 * count * max(size) > MAX_LENGTH and perimeter([np.reshape(line, (-1, 2)) for line in lines]) > MAX_LENGTH:
        raise ValueError(f"is over {MAX_LENGTH:,} pixels long, which is the limit; give a mask as RLE")


def validate(segmentation: Any, size: tuple[int, int]) -> None:
    """Raises ValueError for what would crash or mislead pycocotools, which checks nothing."""
    if isinstance(segmentation, list):
        validate_length(segmentation, size, _count_points(segmentation, size))
        return
    if not isinstance(segmentation, dict) or not isinstance(segmentation.get("counts"), list | str):
        raise ValueError("is neither a list of polygons nor an RLE with size and counts; export the mask again")
    if segmentation.get("size") != list(size) or not all(type(side) is int for side in segmentation["size"]):
        raise ValueError(f"has RLE size {segmentation.get('size')}; make it the image's [height, width], {list(size)}")
    runs = segmentation["counts"]
    runs = _decompress(runs) if isinstance(runs, str) else runs
    if not all(isinstance(run, int) and run >= 0 for run in runs) or sum(runs) != size[0] * size[1]:
        raise ValueError("has RLE counts that do not add up to the image; export the mask again")


def _decompress(text: str) -> list[int]:
    """Run lengths from COCO's string, or none if it is malformed.

    A character holds five bits of a signed number, low bits first, and a sixth that says that more follow.
    From the fourth on, a number is the difference from the run two before.
    """
    codes = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8).astype(np.int64) - ord("0")
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return []
    last = np.flatnonzero(codes & 32 == 0)
    first = np.append(0, last[:-1] + 1)
    digits = last - first + 1
    if digits.max() > 7:
        return []
    place = np.arange(len(codes)) - np.repeat(first, digits)
    runs = np.add.reduceat((codes & 31) << 5 * place, first) - ((codes[last] >> 4) << 5 * digits)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs.tolist()


def usable(segmentation: Segmentation | None) -> Segmentation:
    """The segmentation without polygons of under three points. Empty if there is no mask."""
    if isinstance(segmentation, dict):
        return segmentation or []
    if segmentation and len(segmentation) == 1 and len(segmentation[0]) >= 6:
        return segmentation  # Most are so.
    return [polygon for polygon in segmentation or [] if len(polygon) >= 6]


def to_rle(segmentation: Segmentation, size: tuple[int, int]) -> dict[str, Any]:
    """A usable, non-empty segmentation as compressed RLE."""
    if isinstance(segmentation, list):
        return coco_mask.merge(coco_mask.frPyObjects(segmentation, *size))
    if isinstance(segmentation["counts"], list):
        return coco_mask.frPyObjects(segmentation, *size)
    return segmentation


def as_rle(segmentation: Segmentation, size: tuple[int, int]) -> dict[str, Any]:
    """The same, ready for JSON."""
    counts = to_rle(segmentation, size)["counts"]
    return {"size": list(size), "counts": counts if isinstance(counts, str) else counts.decode()}


def decode(segmentation: Segmentation, size: tuple[int, int]) -> np.ndarray:
    """H×W bool."""
    return coco_mask.decode(to_rle(segmentation, size)).view(bool)


def decode_patch(segmentation: Segmentation, size: tuple[int, int]) -> Patch:
    """The same as a patch, at a cost that follows the object's size."""
    rle = to_rle(segmentation, size)
    x, y, width, height = coco_mask.toBbox(rle).astype(int).tolist()
    counts = rle["counts"]
    edges = np.cumsum(_decompress(counts if isinstance(counts, str) else counts.decode()))
    # A run that passes from one column to the next makes the box as high as the image, so runs stay whole.
    columns, rows = np.divmod(edges[: len(edges) // 2 * 2], size[0])
    places = ((columns - x) * height + np.maximum(rows - y, 0)).clip(0, width * height)
    lengths = np.diff(places, prepend=0, append=width * height)
    return Patch(np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(width, height).T, x, y)


def encode(mask: np.ndarray) -> dict[str, Any]:
    """An H×W mask as compressed RLE, ready for JSON."""
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def encode_patch(patch: Patch, size: tuple[int, int]) -> dict[str, Any]:
    """The same for a patch of an image of (H, W), at a cost that follows the patch's size."""
    pixels, width = patch.pixels, max(1, patch.pixels.shape[1])
    top, inner, foot = map(np.flatnonzero, (pixels[:1], pixels[1:] != pixels[:-1], pixels[-1:]))
    rows, columns = np.divmod(np.concatenate([top, inner + width, foot + pixels.size]), width)
    # A run that ends at the foot of a column and one that starts at the head of the next are one run.
    places, times = np.unique((columns + patch.x) * size[0] + rows + patch.y, return_counts=True)
    places = places[(times == 1) & (places < size[0] * size[1])]
    counts = np.diff(places, prepend=0, append=size[0] * size[1]).tolist()
    return as_rle({"size": list(size), "counts": counts}, size)


def area_and_box(segmentation: Segmentation, size: tuple[int, int]) -> tuple[float, list[float]]:
    """The mask's number of pixels, and its [x, y, width, height]."""
    rle = to_rle(segmentation, size)
    return float(coco_mask.area(rle)), coco_mask.toBbox(rle).tolist()


def model_fields(patch: Patch, size: tuple[int, int]) -> dict[str, Any]:
    """What an annotation holds of a mask that a model made, in an image of (H, W)."""
    rle = encode_patch(patch, size)
    area, box = area_and_box(rle, size)
    return {"segmentation": rle, "area": area, "bbox": box, "mask_source": "model"}


def outline(segmentation: Segmentation, size: tuple[int, int]) -> list[np.ndarray]:
    if isinstance(segmentation, list):
        return polygon_outline([np.reshape(polygon, (-1, 2)).astype(float) for polygon in segmentation])
    return patch_outline(decode_patch(segmentation, size))
