"""The tables of `haista.sqlite`, and how the file is created and brought up to date."""

import sqlite3
import uuid
from contextlib import suppress
from pathlib import Path

from ..errors import HaistaError

DATABASE = "haista.sqlite"
SCHEMA_VERSION = 2
_PRIVATE = 0o600  # SQLite gives its journal the same mode.

# A row's value is JSON, as schema.py describes it. A deleted row keeps its last value.
_ROWS = (
    "number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, version TEXT NOT NULL, deleted INTEGER NOT NULL, value TEXT"
)
# Each step leads to the next version, and a new file takes them all.
_STEPS = [
    [
        "CREATE TABLE project (id TEXT NOT NULL)",
        "INSERT INTO project VALUES (new_key())",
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
    ],
    [
        "ALTER TABLE images RENAME TO old_images",
        """CREATE TABLE images (
            id INTEGER PRIMARY KEY,
            name TEXT NOT NULL,  -- where the photo was last seen
            height INTEGER,
            width INTEGER,
            suggested_by TEXT,
            digest TEXT,  -- of the file that the work belongs to; null until the photo is first used
            bytes INTEGER,
            stamp TEXT,  -- what the file system said of the file when it last had that digest
            file TEXT NOT NULL DEFAULT 'present',  -- or changed, missing, or dropped
            imported TEXT,  -- JSON: the id and the other keys that an imported file gave the image
            splits TEXT  -- JSON: its side in that file, and in the exports with each share
        )""",
        "INSERT INTO images (id, name, height, width, suggested_by) SELECT * FROM old_images",
        "DROP TABLE old_images",
        "CREATE INDEX images_by_name ON images (name)",
        "CREATE INDEX images_by_digest ON images (digest)",
        "ALTER TABLE objects ADD COLUMN model TEXT",  # the record of the model that owes the object its pending mask
        "ALTER TABLE project ADD COLUMN imported TEXT",  # JSON: imported files' other keys, such as licenses
        "CREATE TABLE studies (reference TEXT PRIMARY KEY, value TEXT NOT NULL)",  # JSON, as study.py describes it
    ],
]


def connect(path: Path) -> sqlite3.Connection:
    """The database in its latest version. A new one, and one from a release that left it open to all, is private."""
    with suppress(OSError):  # It exists, or SQLite will say what is wrong.
        path.touch(_PRIVATE, exist_ok=False)
    database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        database.row_factory = sqlite3.Row
        database.execute("PRAGMA synchronous = FULL")
        if _version(database) < SCHEMA_VERSION:
            _upgrade(database)
            with suppress(OSError):  # Only its owner may, and only on a disk that has modes.
                path.chmod(_PRIVATE)
        if (version := _version(database)) != SCHEMA_VERSION:
            raise HaistaError(f"{path}: has version {version}, and this release reads {SCHEMA_VERSION}; upgrade")
    except BaseException:
        database.close()
        raise
    return database


def new_key() -> str:
    return uuid.uuid4().hex


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def _upgrade(database: sqlite3.Connection) -> None:
    database.create_function("new_key", 0, new_key)
    database.execute("BEGIN IMMEDIATE")
    with database:
        # Another process may have come first.
        for version in range(_version(database), SCHEMA_VERSION):
            for statement in _STEPS[version]:
                database.execute(statement)
            database.execute(f"PRAGMA user_version = {version + 1}")
