"""Which file each image of the database is. A photo is its content, and its name is only where it was last seen.

An image gets its digest when it is first used, so a folder opens without being read. From then on, the digest is
computed again only when the file system says that the file was touched. An image's `file` is:

    present   a file in the folder has its content
    changed   none has, and other content has its name. A person decides whether the work fits that.
    missing   none has
    dropped   none has, and a person has decided that its work does not fit what took its name
"""

import os
import threading
from collections import defaultdict
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from ..errors import HaistaError
from ..formats.images import list_images, read_header
from ..formats.photos import photo_digest
from .store import ConflictError, Row, Store

PROBLEMS = {
    "changed": "has changed since it was annotated; open it in the annotator, and keep or drop its objects",
    "missing": "is not in the folder; put it back, under any name",
    "dropped": "has been replaced; open the new photo",
}
_MISSING = {"file": "missing"}
_NAMED = ("present", "changed")  # A file has the name of such an image.


class Catalogue:
    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store = folder.resolve(), store
        self._digests: dict[str, tuple[str, str]] = {}  # a name's stamp, and its digest under that stamp
        self._lock = threading.RLock()  # Saves never wait for it, except on a photo that was never opened.

    def scan(self) -> list[Row]:
        """Looks through the folder, and brings all images up to date. Returns them."""
        with self._lock:
            # A name that is not valid in the system's encoding can be neither stored nor sent.
            names = [name for name in list_images(self.folder) if name.encode(errors="replace").decode() == name]
            rows, free = self.store.images(), dict.fromkeys(names)
            found = self._assign(rows, free)
            updates = {}
            for row in rows:
                columns = found.get(row["id"], {} if row["file"] == "dropped" else _MISSING)
                if columns and not columns.items() <= row.items():
                    updates[row["id"]] = columns
            if not updates and not free:
                return rows
            with self.store.transaction():
                for image_id, columns in updates.items():
                    self.store.update_image(image_id, **columns)
                self.store.add_images(free)
            return self.store.images()

    def current(self, image_id: int) -> Row:
        """An image's columns, true to the disk at this moment. If it is present, it has its digest and its size."""
        row = self.store.image(image_id)
        if not self._is_true(row):
            self.scan()
            row = self.store.image(image_id)
        if row["file"] == "present" and not (row["digest"] and row["height"]):
            with self._lock:
                self.store.update_image(image_id, **self.identity(row["name"]))
            row = self.store.image(image_id)
        return row

    def identity(self, name: str) -> Row:
        """The columns that tie an image to the file that has this name now."""
        height, width = read_header(self.path(name))[0]
        return self._content(name) | {"height": height, "width": width}

    def path(self, name: str) -> Path:
        path = (self.folder / name).resolve()
        if not path.is_relative_to(self.folder):
            raise HaistaError(f"{name}: is a link to a file outside the folder; copy the file in")
        if not path.is_file():
            raise HaistaError(f"{name}: {PROBLEMS['missing']}")
        return path

    def digest(self, name: str, known: Row | None = None) -> str | None:
        """That of the file which has this name now, or None if none can be read. `known` may spare reading it."""
        try:
            stamp = file_stamp(self._stat(name))
            if known and known["stamp"] == stamp:
                self._digests[name] = stamp, known["digest"]
            if self._digests.get(name, (None,))[0] != stamp:
                self._digests[name] = stamp, photo_digest(self.folder / name)
        except OSError:
            return None
        return self._digests[name][1]

    def register(self, name: str) -> Row:
        """The image of a file that has just been added, without a look at the rest of the folder."""
        with self._lock:
            digest = self.digest(name)
            namesakes = [row for row in self.store.images(name=name) if row["file"] in _NAMED]
            others = [row for row in namesakes if row["file"] == "changed" or row["digest"] not in (None, digest)]
            others += [row for row in self.store.images(digest=digest) if not self._is_in_place(row)]
            awaited = [row for row in self.store.images(name=name) if _has_work(row) and not row["digest"]]
            if others or awaited:
                self.scan()  # Another image has a claim to this file or to its name.
            self.store.add_images([name])
            return next(row for row in self.store.images(name=name) if row["file"] in _NAMED)

    def settle(self, image_id: int, digest: str, keep: bool) -> Row:
        """Keeps a changed photo's work on the content with this digest, or drops it. Returns that content's image.

        Work that is dropped stays with the old content, and is back if that is.
        """
        with self._lock:
            row = self.current(image_id)
            if row["file"] != "changed" or self.digest(row["name"]) != digest:
                raise ConflictError(f"{row['name']}: is no longer as it was shown; open it again")
            if not keep:
                self.store.update_image(image_id, file="dropped")
                return self.register(row["name"])
            identity = self.identity(row["name"])
            if not same_size(row, identity):
                raise HaistaError(f"{row['name']}: has another size now, so its objects cannot fit; drop them")
            self.store.update_image(image_id, file="present", **identity)
            return self.store.images(id=image_id)[0]

    def _is_true(self, row: Row) -> bool:
        """Whether the image's `file` still holds, as far as the file with its name tells."""
        if row["digest"]:
            gone = row["file"] == "changed" and not self.digest(row["name"])
            return not gone and self._holds(row) == (row["file"] == "present")
        if row["file"] != "present":
            return not (self.folder / row["name"]).exists()
        if row["height"] or not (self.folder / row["name"]).is_file():
            return False
        self.path(row["name"])
        # The file may be one that another image has lost.
        return all(map(self._is_in_place, self.store.images(digest=self.digest(row["name"]))))

    def _is_in_place(self, row: Row) -> bool:
        return row["file"] == "present" and self._holds(row)

    def _holds(self, row: Row) -> bool:
        """Whether the file with the image's name has the image's content."""
        return bool(row["digest"]) and self.digest(row["name"], row) == row["digest"]

    def _assign(self, rows: list[Row], free: dict[str, None]) -> dict[int, Row]:
        """The columns of each image that has a file. Those files' names are taken out of `free`."""
        found: dict[int, Row] = {}

        def claim(row: Row, name: str, **columns: object) -> None:
            del free[name]
            found[row["id"]] = {"name": name, "file": "present"} | columns

        def follow(group: list[Row]) -> None:
            for row in tqdm(group, "Checking", unit=" photos", delay=2):
                if row["name"] in free and self._holds(row):
                    claim(row, row["name"], stamp=self._digests[row["name"]][0])
            # One without work is looked for only once.
            lost = [row for row in group if row["id"] not in found and (_has_work(row) or row["file"] == "present")]
            copies = self._by_digest(free, {row["bytes"] for row in lost}, rows)
            for row in lost:
                if names := copies[row["digest"]]:
                    names.remove(name := _likeliest(names, row["name"]))
                    claim(row, name, stamp=self._digests[name][0])

        # Work comes first, so that it takes over an identical copy which has none.
        worked = [row for row in rows if row["status"] != "untouched"]
        others = [row for row in rows if row["status"] == "untouched"]
        follow([row for row in worked if row["digest"]])
        waiting = [row for row in worked if row["id"] not in found and row["file"] != "dropped"]
        for row in tqdm(sorted(waiting, key=lambda row: row["file"] == "missing"), "Reading", unit=" photos", delay=2):
            if row["name"] in free:
                claim(row, row["name"], **({"file": "changed"} if row["digest"] else self._first_identity(row)))
        follow([row for row in others if row["digest"]])
        for row in others:
            if row["digest"] or row["name"] not in free:
                continue
            if row["file"] == "present" and not row["height"] and row["name"] not in self._digests:
                del free[row["name"]]
                found[row["id"]] = {}  # Most of a large folder: there is nothing to know of it yet.
            else:
                # What was read while looking for another is kept, and not read again at the next start.
                content = self._content(row["name"]) if row["name"] in self._digests else {}
                claim(row, row["name"], height=None, width=None, **content)
        return found

    def _first_identity(self, row: Row) -> Row:
        """For work that has no digest yet, as in a database of version 1. Only its size can speak against the file."""
        try:
            identity = self.identity(row["name"])
        except HaistaError:
            return {}  # Opening it will say why.
        return identity if not row["height"] or same_size(row, identity) else {"file": "changed"}

    def _by_digest(self, names: dict[str, None], sizes: set[int], rows: list[Row]) -> dict[str | None, list[str]]:
        """The names of the files that have one of these sizes in bytes. The others are not read."""
        groups: dict[str | None, list[str]] = defaultdict(list)
        if not sizes:
            return groups
        known = {row["name"]: row for row in rows if row["file"] == "present"}
        for name in tqdm(names, "Looking for moved photos", unit=" photos", delay=2):
            try:
                if self._stat(name).st_size in sizes:
                    groups[self.digest(name, known.get(name))].append(name)
            except OSError:
                continue
        return groups

    def _content(self, name: str) -> Row:
        if not (digest := self.digest(name)):
            return {}
        return {"digest": digest, "bytes": self._stat(name).st_size, "stamp": self._digests[name][0]}

    def _stat(self, name: str) -> os.stat_result:
        return os.stat(f"{self.folder}/{name}")  # noqa: PTH116 (A Path costs more than the call.)


def same_size(first: Row, second: Row) -> bool:
    return (first["height"], first["width"]) == (second["height"], second["width"])


def _has_work(row: Row) -> bool:
    return row["status"] != "untouched"


def file_stamp(stat: os.stat_result) -> str:
    """A program can put back the time of the last write, but not the inode's."""
    return f"{stat.st_size:x}-{stat.st_mtime_ns:x}-{stat.st_ctime_ns:x}-{stat.st_ino:x}"


def _likeliest(copies: list[str], old_name: str) -> str:
    """Of identical files, the one that was moved and not renamed."""
    ending = f"/{PurePosixPath(old_name).name}"
    return next((name for name in copies if f"/{name}".endswith(ending)), copies[0])
