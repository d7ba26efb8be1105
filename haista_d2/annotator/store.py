"""Reads and writes the annotator's database: one SQLite file in the folder of the images."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import HaistaError
from ..formats.classes import ANY_OBJECT
from .database import DATABASE, connect
from .schema import Change, Item

Row = dict[str, Any]

_INDEXED = ("image_id", "class_id", "state")


class ConflictError(HaistaError):
    """Something has changed since the writer saw it. `rows` are those of a change, each as `table/id`."""

    def __init__(self, message: str, rows: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.rows = rows


class GoneError(HaistaError):
    """No file in the folder is the photo."""


class NotFoundError(HaistaError):
    pass


class Store:
    """A write is on the disk when its method returns. The journal is SQLite's default, so the file alone is whole.

    `model` is the record of the model in use. It is kept with each object that is written while its mask is pending.
    `gesture_refusal` is what that model says to all but edge strokes, if it takes no others.
    """

    def __init__(
        self, folder: Path, create: bool = True, model: str | None = None, gesture_refusal: str | None = None
    ) -> None:
        self.path, self.model, self.gesture_refusal = folder / DATABASE, model, gesture_refusal
        if not create and not self.path.is_file():
            raise HaistaError(f"{folder}: has no {DATABASE}; name a folder that `haista annotate` has opened")
        self._lock = threading.RLock()
        try:
            self._db = connect(self.path)
            self.id = self._query("SELECT id FROM project")[0]["id"]
        except sqlite3.Error as error:
            raise HaistaError(
                f"{self.path}: {error}; use a folder that you can write to, or restore the file"
            ) from None

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is read and written inside is one step, also for other processes."""
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def images(self, **equal: Any) -> list[Row]:
        """All images, or those with these values: their columns, their number of `objects`, and their `status`."""
        condition = " AND ".join(f"images.{column} = ?" for column in equal) or "1"
        query = f"""SELECT images.id, name, height, width, digest, bytes, stamp, file, marks.value AS mark,
            imported IS NOT NULL AS imported,
            (SELECT count(*) FROM objects WHERE image_id = images.id AND deleted = 0 AND state != 'suggested')
            AS objects
            FROM images LEFT JOIN marks ON marks.id = CAST(images.id AS TEXT) AND NOT marks.deleted
            WHERE {condition} ORDER BY images.id"""
        rows = self._query(query, *equal.values())
        for row in rows:
            if mark := row.pop("mark"):
                row["status"] = json.loads(mark)["status"]
            else:
                row["status"] = "in progress" if row["objects"] or row["imported"] else "untouched"
        return rows

    def image(self, image_id: int) -> Row:
        """The image's columns alone."""
        if not (rows := self._query("SELECT * FROM images WHERE id = ?", image_id)):
            raise NotFoundError(f"there is no image {image_id}; take an id from /api/images")
        return rows[0] | {column: json.loads(rows[0][column] or "{}") for column in ("imported", "splits")}

    def add_images(self, names: Iterable[str]) -> None:
        """Passes over a name that is taken, because another process may have seen the same file."""
        insert = """INSERT INTO images (name) SELECT ?1
            WHERE NOT EXISTS (SELECT 1 FROM images WHERE name = ?1 AND file IN ('present', 'changed'))"""
        with self.transaction():
            self._db.executemany(insert, [(name,) for name in names])

    def update_image(self, image_id: int, **columns: Any) -> None:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        values = [json.dumps(value) if isinstance(value, dict) else value for value in columns.values()]
        self._query(f"UPDATE images SET {assignments} WHERE id = ?", *values, image_id)

    def imported_keys(self) -> Row:
        """What imported files held beside their images, categories and annotations."""
        return json.loads(self._query("SELECT imported FROM project")[0]["imported"] or "{}")

    def set_imported_keys(self, keys: Row) -> None:
        self._query("UPDATE project SET imported = ?", json.dumps(keys))

    def classes(self) -> list[Row]:
        """A deleted class counts as long as an object has it."""
        used = "EXISTS (SELECT 1 FROM objects WHERE class_id = classes.id AND objects.deleted = 0)"
        return self._rows("classes", f"NOT deleted OR {used}", alive=True)

    def mark(self, image_id: int) -> Row:
        rows = self._rows("marks", "id = ?", str(image_id))
        return rows[0] if rows else {"id": str(image_id), "version": None, "value": None}

    def objects(self, image_id: int, deleted: bool = False) -> list[Row]:
        """An image's objects. With `deleted`, those too, with a value of None."""
        return self._rows("objects", "image_id = ? AND deleted <= ?", image_id, deleted)

    def object_records(self, image_id: int) -> list[Row]:
        """All that is stored of an image's objects, with the last value of those that are `deleted`."""
        query = "SELECT number, id, version, deleted, model, value FROM objects WHERE image_id = ? ORDER BY number"
        return [row | {"value": json.loads(row["value"])} for row in self._query(query, image_id)]

    def require_drawable(self, item: Item) -> None:
        """Refuses an object whose mask the model in use would owe, and could not make."""
        if self.gesture_refusal and item.awaits_gestures:
            raise HaistaError(self.gesture_refusal)

    def apply(self, change: Change) -> None:
        with self.transaction():
            if self._query("SELECT 1 FROM changes WHERE id = ?", change.id):
                return
            self._query("INSERT INTO changes VALUES (?)", change.id)
            conflicts = []
            for table in ("classes", "marks", "objects"):
                for write in getattr(change, table):
                    current = self._query(f"SELECT version FROM {table} WHERE id = ?", write.id)
                    if current and current[0]["version"] != write.base and not change.force:
                        conflicts.append(f"{table}/{write.id}")
                    else:
                        self._write(table, write.id, change.id, write.value)
            if conflicts:
                raise ConflictError(f"{conflicts[0]} was changed elsewhere; load it again, or set force", conflicts)

    def studies(self) -> dict[str, Row]:
        """By their references, the oldest first."""
        rows = self._query("SELECT * FROM studies ORDER BY rowid")
        return {row["reference"]: json.loads(row["value"]) for row in rows}

    def set_study(self, reference: str, value: Row) -> None:
        upsert = "INSERT INTO studies VALUES (?, ?) ON CONFLICT (reference) DO UPDATE SET value = excluded.value"
        self._query(upsert, reference, json.dumps(value))

    def add_trial(self, key: tuple[str, str, str, str], value: Row) -> None:
        """The key is participant, reference, object and condition. Only the first drawing counts."""
        self._query("INSERT OR IGNORE INTO trials VALUES (?, ?, ?, ?, ?)", *key, json.dumps(value))

    def trials(self) -> list[Row]:
        rows = self._query("SELECT * FROM trials ORDER BY rowid")
        return [json.loads(row.pop("value")) | row for row in rows]

    def _write(self, table: str, key: str, version: str, value: Any) -> None:
        columns = {"version": version, "deleted": value is None}
        if value is not None:
            columns["value"] = value.model_dump_json()
        if value is not None and table == "objects":
            columns |= {name: getattr(value, name) for name in _INDEXED}
            columns["model"] = self.model if value.pending else None
        updates = ", ".join(f"{name} = excluded.{name}" for name in columns)
        insert = f"INSERT INTO {table} (id, {', '.join(columns)}) VALUES (?{', ?' * len(columns)})"
        self._query(f"{insert} ON CONFLICT (id) DO UPDATE SET {updates}", key, *columns.values())

    def _rows(self, table: str, condition: str, *values: Any, alive: bool = False) -> list[Row]:
        rows = self._query(
            f"SELECT id, version, deleted, value FROM {table} WHERE {condition} ORDER BY number", *values
        )
        for row in rows:
            row["value"] = None if row.pop("deleted") and not alive else json.loads(row["value"] or "null")
        return rows

    def _query(self, query: str, *values: Any) -> list[Row]:
        with self._lock:
            return [dict(row) for row in self._db.execute(query, values)]


def merged_classes(rows: Iterable[Row]) -> dict[str, str]:
    """Each class's id after merges."""
    targets = {row["id"]: row["value"]["merged_into"] for row in rows if row["value"]}
    merged = {}
    for key in targets:
        path = [key]
        while (into := targets[path[-1]]) in targets and into not in path:
            path.append(into)
        # Two tabs can merge two classes into each other.
        merged[key] = min(path[path.index(into) :]) if into in path else path[-1]
    return merged


def class_names(rows: Sequence[Row]) -> dict[str, str]:
    """Each class id's name, after merges."""
    values = {row["id"]: row["value"] for row in rows}
    return {key: values[target]["name"] for key, target in merged_classes(rows).items()}


def label_of(value: Row, names: Mapping[str, str]) -> str:
    """The name of an object's class, given `class_names`."""
    return names.get(value["class_id"]) or value["proposed"] or ANY_OBJECT[0]["name"]
