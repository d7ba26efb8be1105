"""Steps in the annotator that several tests take."""

import json

from haista_d2.annotator.database import new_key
from haista_d2.annotator.importing import Importer
from haista_d2.annotator.schema import Change
from haista_d2.cli import main


def imported(photos, path):
    importer = Importer(photos)
    importer.add_path(path)
    return importer.report


def mark(photos, *keys, status="done"):
    marks = [{"id": str(key), "value": status and {"status": status}} for key in keys]
    photos.store.apply(Change(id=new_key(), force=True, marks=marks))


def rewrite(photos, row, **changes):
    """Changes a stored object as a person would. Without changes it is deleted."""
    value = row["value"] | changes if changes else None
    photos.store.apply(Change(id=new_key(), objects=[{"id": row["id"], "base": row["version"], "value": value}]))


def export(photos, *options, status=0):
    output = photos.folder.parent / new_key()
    assert main(["export", str(photos.folder), "-o", str(output), *map(str, options)]) == status
    return output


def exported(photos, *options, status=0):
    """The content of a PSOB export without a split."""
    return json.loads((export(photos, *options, status=status) / "annotations.json").read_bytes())
