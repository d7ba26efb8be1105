"""A composed data set's folder.

Images are made in chunks. A chunk's labels are written after its images, and mark it as done. The annotation files are
streamed together from the chunks, so no step holds more than one of them.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from haista_d2.errors import HaistaError, some
from haista_d2.formats import FORMATS, get_strokes, write_psob
from haista_d2.formats.atomic import remove_partial, write_text
from haista_d2.formats.images import EXPORT_MARKER, write_image
from haista_d2.formats.json_files import read_json
from haista_d2.formats.pictures import side_by_side
from haista_d2.formats.polygons import flat_polygons
from haista_d2.formats.protocol import Format, Sample, numbered_classes
from haista_d2.structures.dataset import Entry

from ..sheet import save_sheet
from . import entries
from .compositor import Compositor
from .recipe import Recipe
from .split import SPLITS, image_position

RECORD = "compose.json"
_VERSION = 1
_FORMATS = {"coco": "psob", "polygons": "psob", "yolo": "yolo"}  # whose layout each kind has
_CHUNK = 50  # images
_PREVIEW, _PREVIEWS = "preview.jpg", 8


@dataclass(frozen=True)
class Dataset:
    """
    Args:
        kind: coco (exact masks, as RLE), polygons (COCO with polygons) or yolo.
        strokes: add simulated strokes, which makes the files PSOB.
    """

    compositor: Compositor
    folder: Path
    count: int
    kind: str = "coco"
    strokes: bool = False

    def open(self) -> None:
        """Starts the folder, or makes sure that what it holds is the beginning of this very data set."""
        # The listing comes first, because another rank may write the record, and then images, at any moment.
        taken = self.folder.is_file() or any(self.folder.glob("[!.]*"))
        if (self.folder / RECORD).is_file():
            changed, before = self.changes(), read_record(self.folder)["images"]
            was_finished = (self.folder / _PREVIEW).exists()
            if changed and (was_finished or any(self.folder.glob(".chunks/*.json"))):
                raise HaistaError(f"{self.folder}: was composed with other {some(changed)}; name a new folder")
            if before > self.count and was_finished:
                raise HaistaError(f"{self.folder}: is finished, for {before} images; ask for that many or more")
            # What an abandoned start left behind must not pass for part of this data set.
            if changed or before > self.count:
                self._remove_from(0 if changed else self.count)
        elif taken:
            raise HaistaError(f"{self.folder}: is there already, and was not composed; name a new folder")
        for pattern in (".chunks/", "images/*/", "labels/*/"):
            for inner in self.folder.glob(pattern):
                remove_partial(inner)
        write_text(self.folder / RECORD, json.dumps(self._record, indent=1))
        write_text(self.folder / EXPORT_MARKER, "")

    def _remove_from(self, first: int) -> None:
        """Deletes the images and labels from that index on."""
        for folder in ("images", "labels"):
            for path in self.folder.glob(f"{folder}/*/{'[0-9]' * 7}.*"):
                if int(path.name[:7]) >= first:
                    path.unlink(missing_ok=True)

    def changes(self) -> list[str]:
        """What the folder's data set has otherwise. Folders may lie elsewhere on another machine, and do not count."""
        before = read_record(self.folder)
        compared = (key for key in self._record if key != "images" and not key.endswith("_dir"))
        return [key for key in compared if self._record[key] != before.get(key)]

    def chunks(self) -> list[range]:
        return [range(start, min(start + _CHUNK, self.count)) for start in range(0, self.count, _CHUNK)]

    def is_done(self, chunk: range) -> bool:
        return self._part(chunk).is_file() and all(self._image(index).is_file() for index in chunk)

    def write(self, chunk: range) -> None:
        content: dict[str, Entry] = {split: {"images": [], "annotations": []} for split in SPLITS}
        recipe, labelled = self.compositor.recipe, 0
        size, classes = (recipe.height, recipe.width), numbered_classes(entries.categories(self.compositor))
        for index in chunk:
            split, position = image_position(index, recipe.val)
            composite, path = self.compositor(split, position), self._image(index)
            write_image(path, composite.image, durable=False)
            labelled += len(composite.targets)
            objects = entries.annotations(composite, index + 1, recipe.seed if self.strokes else None)
            if self._format.write_sample:
                photo = path.relative_to(self.folder).as_posix()
                self._format.write_sample(self.folder, Sample(photo, size, objects, classes))
                continue
            image = {"id": index + 1, "file_name": f"{split}/{path.name}", "height": size[0], "width": size[1]}
            if self.kind == "polygons":
                objects = [entry | {"segmentation": flat_polygons(entry["segmentation"], size)} for entry in objects]
            content[split]["images"].append(image | {"scene": composite.scene})
            content[split]["annotations"] += objects
        # One short last chunk may be empty by chance.
        if not labelled and not chunk.start:
            raise HaistaError(f"no object shows in images {chunk[0]} to {chunk[-1]}; change the scale or the region")
        write_text(self._part(chunk), json.dumps(content))

    def finish(self) -> None:
        """Writes what needs all the chunks."""
        has_val = self.count * self.compositor.recipe.val > 1 - 1e-9
        splits = SPLITS if has_val else SPLITS[:1]
        categories = {"categories": entries.categories(self.compositor)}
        contents = {
            name: {key: self._entries(name, key) for key in ("images", "annotations")} | categories for name in splits
        }
        self._format.write_index(self.folder, contents)
        if self.kind != "yolo" and (photos := entries.held_back_photos(self.compositor))["images"]:
            write_psob(self.folder / "photos.json", photos)
        self._preview()

    @property
    def _format(self) -> Format:
        return FORMATS[_FORMATS[self.kind]]

    def _entries(self, split: str, key: str) -> Iterator[Entry]:
        for chunk in self.chunks():
            yield from read_json(self._part(chunk))[split][key]

    def _preview(self) -> None:
        cells, recipe = [], self.compositor.recipe
        for index in range(min(self.count, _PREVIEWS)):
            composite = self.compositor(*image_position(index, recipe.val))
            objects = entries.annotations(composite, index + 1, recipe.seed if self.strokes else None)
            picture = side_by_side(
                composite.image,
                [stroke for entry in objects for stroke in get_strokes(entry)],
                (target.mask.full(composite.image.shape) for target in composite.targets),
                ["" if recipe.repeat else self.compositor.classes[target.label] for target in composite.targets],
            )
            cells.append((picture, self._image(index).relative_to(self.folder).as_posix()))
        save_sheet(self.folder / _PREVIEW, cells, cells[0][0].size, 2)

    def _image(self, index: int) -> Path:
        split, _ = image_position(index, self.compositor.recipe.val)
        return self.folder / "images" / split / f"{index:07d}.jpg"

    def _part(self, chunk: range) -> Path:
        return self.folder / ".chunks" / f"{chunk.start}-{chunk.stop}.json"

    @cached_property
    def _record(self) -> dict[str, Any]:
        settings = asdict(self.compositor.recipe)
        folders = {key: str(Path(value).absolute()) for key, value in settings.items() if "_dir" in key and value}
        output = {"version": _VERSION, "images": self.count, "format": self.kind, "strokes": self.strokes}
        return json.loads(json.dumps(output | settings | folders | self.compositor.digests()))


def read_record(folder: Path) -> dict[str, Any]:
    record = read_json(folder / RECORD)
    if not isinstance(record, dict) or record.get("version") != _VERSION:
        raise HaistaError(f"{folder / RECORD}: is not of version {_VERSION}; upgrade, or compose in a new folder")
    return {"split": Recipe.split} | record


def read_recipe(folder: Path) -> Recipe:
    """The recipe of a composed data set, whose cut-outs and scenes must be what they were."""
    record = read_record(folder)
    recipe = Recipe(**{key: record[key] for key in record.keys() & Recipe.__dataclass_fields__.keys()})
    if changed := [key for key, digest in Compositor(recipe).digests().items() if digest != record[key]]:
        raise HaistaError(
            f"{folder}: its {' and '.join(changed)} have changed, so what is held back now may have been trained on; "
            "to go ahead, compose a few images anew and give them with --like"
        )
    return recipe
