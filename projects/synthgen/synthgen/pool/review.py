"""The annotator's folder inside a pool: cut-outs go there to be looked at, and corrections come back."""

from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from haista_d2.annotator.database import DATABASE, new_key
from haista_d2.annotator.models import finish_mask
from haista_d2.annotator.photos import Photos
from haista_d2.annotator.schema import Change, Class, Item, Rle, Write
from haista_d2.annotator.store import Store, class_names
from haista_d2.errors import HaistaError
from haista_d2.formats import masks
from haista_d2.formats.atomic import atomic_write
from haista_d2.formats.images import list_images, read_levels
from haista_d2.inference.records import open_recorded

from ..raw import Shot, file_digest
from .copies import Copies, copy_name
from .index import REVIEW, Cutout, Pool


def offer(pool: Pool, cutouts: Iterable[Cutout]) -> Path:
    """Puts the cut-outs' photos and masks in the review folder, and returns it. What a person changed there stays."""
    folder = pool.folder / REVIEW
    folder.mkdir(exist_ok=True)
    earlier = Copies(folder, list_images(folder))
    copies = {}
    for cutout in cutouts:
        photo = Path(cutout.photo)
        copy = earlier.find(cutout.key, cutout.digest, photo)
        name = copy.name if copy and copy.is_upright else copy_name(cutout.key, cutout.digest, photo)
        copies[name] = cutout
        if not (folder / name).is_file():
            if not photo.is_file() or file_digest(photo) != cutout.digest:
                raise HaistaError(f"{photo}: has changed or moved since it was cut out; run `synthgen pool` first")
            with atomic_write(folder / name) as file:
                file.write(photo.read_bytes())
    with closing(Store(folder)) as store, store.transaction():
        photos, change = Photos(folder, store), Change(id=new_key(), force=True)
        classes = {name: key for key, name in class_names(store.classes()).items()}
        for row in photos.listing():
            if row["name"] not in copies or _is_changed(store, row):
                continue
            cutout = copies[row["name"]]
            if cutout.object not in classes:
                classes[cutout.object] = new_key()
                change.classes.append(Write(id=classes[cutout.object], value=Class(name=cutout.object[:200])))
            photos.size(row["id"])
            if (mask := read_levels(pool.folder / cutout.mask_file) > 0).any():
                shape = Rle(**masks.encode(mask))
                item = Item(image_id=row["id"], class_id=classes[cutout.object], segmentation=shape, origin="model")
                change.objects.append(Write(id=_offered_id(row), value=item))
        store.apply(change)
    return folder


def corrections(pool: Pool, shots: Iterable[Shot]) -> dict[str, dict[str, Any] | None]:
    """By key, the mask of each photo that was changed or marked done; None if it was skipped or its objects deleted."""
    folder = pool.folder / REVIEW
    if not (folder / DATABASE).is_file():
        return {}
    found: dict[str, dict[str, Any] | None] = {}
    with closing(Store(folder)) as store:
        photos, models = Photos(folder, store), cache(open_recorded)
        changed = {row["name"]: row for row in store.images() if _is_changed(store, row)}
        copies = Copies(folder, changed)
        for shot in shots:
            if copy := copies.find(shot.key, shot.digest, shot.photo):
                row = changed[copy.name]
                records = [] if row["status"] == "skipped" else store.object_records(row["id"])
                items = [finish_mask(record, photos, models) for record in records if not record["deleted"]]
                shapes = [
                    masks.decode(item["segmentation"], photos.size(row["id"])) for item in items if item["segmentation"]
                ]
                found[shot.key] = masks.encode(copy.turned(np.any(shapes, axis=0))) if np.any(shapes) else None
    return found


def _offered_id(image: dict[str, Any]) -> str:
    return f"pool-{image['id']}"


def _is_changed(store: Store, image: dict[str, Any]) -> bool:
    if image["status"] in ("done", "skipped"):
        return True
    items = {row["id"]: row["value"] for row in store.objects(image["id"], deleted=True)}
    if _offered_id(image) in items:
        offered = items.pop(_offered_id(image))
        if not offered or offered["strokes"] or offered["edits"]:
            return True
    return any(items.values())
