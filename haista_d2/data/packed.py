"""An image's objects, kept as the bytes that the file had for them."""

from collections.abc import Iterator, Sequence
from typing import Any

from detectron2.structures import BoxMode

from ..formats.packed import unpack
from ..structures.dataset import Entry


class PackedObjects(Sequence[Entry]):
    """Reads as a record's `annotations`, and is a plain list again after a copy or a pickle."""

    def __init__(self, packed: list[bytes], labels: list[int]) -> None:
        self.packed, self.labels = packed, labels

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __iter__(self) -> Iterator[Entry]:
        for packed, label in zip(self.packed, self.labels, strict=True):
            yield unpack(packed) | {"category_id": label, "bbox_mode": BoxMode.XYWH_ABS}

    def __reduce__(self) -> tuple[Any, ...]:
        return _as_list, (self.packed, self.labels)


def _as_list(packed: list[bytes], labels: list[int]) -> list[Entry]:
    return list(PackedObjects(packed, labels))
