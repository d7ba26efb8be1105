"""The annotator's database: one SQLite file in the folder of the images."""

import json
import sqlite3
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import HaistaError
from .schema import Change

DATABASE = "haista.sqlite"
SCHEMA_VERSION = 1
Row = dict[str, Any]

# A row's value is JSON, as schema.py describes it. A deleted row keeps its last value.
_ROWS = (
    "number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, version TEXT NOT NULL, deleted INTEGER NOT NULL, value TEXT"
)
_SCHEMA = [
    "CREATE TABLE project (id TEXT NOT NULL)",
    """CREATE TABLE images (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, height INTEGER, width INTEGER,
        suggested_by TEXT)""",
    f"CREATE TABLE classes ({_ROWS})",
    f"CREATE TABLE marks ({_ROWS})",
    f"CREATE TABLE objects ({_ROWS}, image_id INTEGER, class_id TEXT, state TEXT)",
    "CREATE INDEX objects_by_image ON objects (image_id, deleted, state)",
    "CREATE INDEX objects_by_class ON objects (class_id, deleted)",
    "CREATE TABLE changes (id TEXT PRIMARY KEY) WITHOUT ROWID",
    """CREATE TABLE trials (participant TEXT, reference TEXT, object TEXT, condition TEXT, value TEXT NOT NULL,
        PRIMARY KEY (participant, reference, object, condition))""",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
]
_INDEXED = ("image_id", "class_id", "state")


class ConflictError(HaistaError):
    """A row has changed since the writer saw it."""


class NotFoundError(HaistaError):
    pass


class Store:
    """A write is on the disk when its method returns. The journal is SQLite's default, so the file alone is whole."""

    def __init__(self, folder: Path, create: bool = True) -> None:
        self.path = folder / DATABASE
        if not create and not self.path.is_file():
            raise HaistaError(f"{folder}: has no {DATABASE}; name a folder that `haista annotate` has opened")
        self._lock = threading.RLock()
        try:
            self._db = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            self._db.execute("PRAGMA synchronous = FULL")
            if not self._version():
                self._create()
            if (version := self._version()) != SCHEMA_VERSION:
                raise HaistaError(
                    f"{self.path}: has version {version}, and this release reads {SCHEMA_VERSION}; upgrade"
                )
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

    def add_images(self, names: Iterable[str]) -> None:
        with self.transaction():
            known = {row["name"] for row in self._query("SELECT name FROM images")}
            self._db.executemany(
                "INSERT INTO images (name) VALUES (?)", [(name,) for name in names if name not in known]
            )

    def images(self) -> list[Row]:
        """Each image's id, name, height, width, number of objects and status."""
        query = """SELECT images.id, name, height, width, marks.value AS mark,
            (SELECT count(*) FROM objects WHERE image_id = images.id AND deleted = 0 AND state != 'suggested')
            AS objects
            FROM images LEFT JOIN marks ON marks.id = CAST(images.id AS TEXT) AND NOT marks.deleted"""
        rows = self._query(query)
        for row in rows:
            mark = row.pop("mark")
            row["status"] = json.loads(mark)["status"] if mark else "in progress" if row["objects"] else "untouched"
        return rows

    def image(self, image_id: int) -> Row:
        if not (rows := self._query("SELECT * FROM images WHERE id = ?", image_id)):
            raise NotFoundError(f"there is no image {image_id}; take an id from /api/images")
        return rows[0]

    def set_size(self, image_id: int, size: tuple[int, int]) -> None:
        self._query("UPDATE images SET height = ?, width = ? WHERE id = ?", *size, image_id)

    def set_suggested_by(self, image_id: int, source: str) -> None:
        self._query("UPDATE images SET suggested_by = ? WHERE id = ?", source, image_id)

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

    def apply(self, change: Change) -> None:
        with self.transaction():
            if self._query("SELECT 1 FROM changes WHERE id = ?", change.id):
                return
            self._query("INSERT INTO changes VALUES (?)", change.id)
            for table in ("classes", "marks", "objects"):
                for write in getattr(change, table):
                    current = self._query(f"SELECT version FROM {table} WHERE id = ?", write.id)
                    if current and current[0]["version"] != write.base and not change.force:
                        raise ConflictError(f"{table}/{write.id} was changed elsewhere; load it again, or set force")
                    self._write(table, write.id, change.id, write.value)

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
            columns |= {name: getattr(value, name) for name in _INDEXED if table == "objects"}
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

    def _version(self) -> int:
        return self._query("PRAGMA user_version")[0]["user_version"]

    def _create(self) -> None:
        with self.transaction():
            if not self._version():  # Another process may have come first.
                for statement in _SCHEMA:
                    self._query(statement)
                self._query("INSERT INTO project VALUES (?)", new_key())


def new_key() -> str:
    return uuid.uuid4().hex


def class_names(rows: Iterable[Row]) -> dict[str, str]:
    """Each class id's name, after merges."""
    classes = {row["id"]: row["value"] for row in rows if row["value"]}
    names = {}
    for key in classes:
        path = [key]
        # Two tabs can merge two classes into each other.
        while (into := classes[path[-1]]["merged_into"]) in classes and into not in path:
            path.append(into)
        names[key] = classes[min(path[path.index(into) :]) if into in path else path[-1]]["name"]
    return names
