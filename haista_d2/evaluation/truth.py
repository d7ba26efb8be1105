"""A validation file as the matcher needs it."""

import numpy as np

from ..formats import masks
from ..formats.classes import ANY_OBJECT
from ..formats.provenance import is_circular
from ..structures.dataset import AnnotationFile, id_order, stroke_entries


class Truth:
    """The objects that have a mask, in order of image, with an array for each of their properties.

    Images and categories are numbered from 0, in the order of their ids. An ignored object may be found or missed.

    Args:
        use_strokes: whether the model saw the strokes. Then objects whose masks were made from those are ignored.
    """

    def __init__(self, file: AnnotationFile, class_agnostic: bool = False, use_strokes: bool = True) -> None:
        self.file, self.is_lvis, self.class_agnostic = file, file.is_lvis, class_agnostic
        own_categories = [file.categories[key] for key in sorted(file.categories, key=id_order)]
        self.categories = ANY_OBJECT if class_agnostic else own_categories
        self.category_numbers = {entry["id"]: number for number, entry in enumerate(self.categories)}
        self.image_ids = sorted(file.images, key=id_order)
        self.image_numbers = {key: number for number, key in enumerate(self.image_ids)}
        self._labels = dict.fromkeys(file.categories, 0) if class_agnostic else self.category_numbers

        objects = [entry for entry in file.annotations if masks.usable(entry.get("segmentation"))]
        if self.is_lvis:  # Its rules leave out objects without area, and know no crowds.
            objects = [entry for entry in objects if entry["area"]]
        self.objects = sorted(objects, key=lambda entry: self.image_numbers[entry["image_id"]])
        self.image = np.array([self.image_numbers[entry["image_id"]] for entry in self.objects], int)
        self.category = np.array([self._labels[entry["category_id"]] for entry in self.objects], int)
        self.area = np.array([entry["area"] for entry in self.objects], float)
        self.crowd = np.array([entry["iscrowd"] and not self.is_lvis for entry in self.objects], bool)

        sketched = np.array([bool(stroke_entries(entry)) for entry in self.objects], bool)
        self.unsketched = ~sketched & file.has_strokes
        self.circular = sketched & np.array([use_strokes and is_circular(entry) for entry in self.objects], bool)
        self.ignored = self.unsketched | self.circular
        self.scored = ~self.ignored & ~self.crowd

    def group(self, image: np.ndarray | int, category: np.ndarray | int) -> np.ndarray:
        """One number for each pair of an image and a category."""
        return np.asarray(image * len(self.categories) + category)

    def listed_groups(self, key: str) -> np.ndarray:
        """The groups that LVIS's images list under `neg_category_ids` or `not_exhaustive_category_ids`."""
        pairs = [
            (number, self._labels[category_id])
            for image_id, number in self.image_numbers.items()
            for category_id in self.file.images[image_id].get(key, [])
            if category_id in self._labels
        ]
        return self.group(*np.array(pairs, int).reshape(-1, 2).T)

    def frequencies(self) -> np.ndarray:
        """Each category's group in LVIS: r, c or f, for rare, common and frequent."""
        count = len(self.categories)
        shown_in = np.bincount(np.unique(self.group(self.image, self.category)) % count, minlength=count)
        rows = zip(self.categories, shown_in, strict=True)
        return np.array([entry.get("frequency") or _frequency(entry.get("image_count") or n) for entry, n in rows])


def _frequency(images: int) -> str:
    return "r" if images <= 10 else "c" if images <= 100 else "f"
