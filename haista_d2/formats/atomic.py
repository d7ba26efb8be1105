"""Writing files and folders so that a kill or a full disk leaves the old one whole, and nothing behind for long.

What is being written has a hidden name beside its target. Writers hold a shared lock on that folder, which the system
releases when they die. So whoever gets the lock alone knows that this machine's partial files there are abandoned.
"""

import os
import platform
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_ABANDONED = 24 * 3600  # seconds without a change, after which a partial file needs no lock to count as abandoned
_swept: set[Path] = set()


@contextmanager
def atomic_write(path: str | Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` once it is complete. Without `durable`, a power cut can still lose it."""
    path = Path(path).resolve()
    try:
        with partial_path(path) as partial:
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        # A full disk's error names no file.
        error.filename = error.filename or str(path)
        raise


@contextmanager
def atomic_folder(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """A folder that becomes `path` once it is complete. Without `overwrite`, that must be absent or empty by then."""
    path = Path(path).resolve()
    _swept.discard(path.parent)
    with partial_path(path) as partial, partial_path(path) as replaced:
        partial.mkdir()
        yield partial
        if path.exists():
            path.rename(replaced) if overwrite else path.rmdir()
        partial.rename(path)


def remove_partial(folder: Path) -> None:
    """Deletes what killed writers left in a folder. What is still being written stays."""
    with _locked(folder, alone=True) as idle:
        for path in folder.glob(f".*.{'[0-9a-f]' * 8}*.partial"):
            with suppress(OSError):
                tag = path.suffixes[-2][1:]
                # A lock does not reach the other machines that share a disk.
                is_local = len(tag) == 8 or tag.startswith(_HOST)
                if (idle and is_local) or time.time() - path.stat().st_mtime > _ABANDONED:
                    _remove(path)


def write_text(path: str | Path, text: str, durable: bool = True) -> None:
    with atomic_write(path, durable) as file:
        file.write(text.encode())


@contextmanager
def partial_path(path: Path) -> Iterator[Path]:
    """A free hidden name beside the path. Whatever has it at the end is deleted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Once, because a folder may get a million files.
    if path.parent not in _swept:
        _swept.add(path.parent)
        remove_partial(path.parent)
    partial = path.with_name(f".{path.name[:50]}.{_HOST}{secrets.token_hex(4)}.partial")
    with _locked(path.parent, alone=False):
        try:
            yield partial
        finally:
            _remove(partial)


@contextmanager
def _locked(folder: Path, alone: bool) -> Iterator[bool]:
    """Whether the lock is held. Windows and some network disks have none for folders."""
    with ExitStack() as stack:
        held = False
        if sys.platform != "win32":
            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
                held = True
        yield held


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
