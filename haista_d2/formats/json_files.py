"""Between bytes and JSON or text."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import HaistaError
from .atomic import atomic_write

MAX_BYTES = 8e9


def read_bytes(path: str | Path) -> bytes:
    try:
        if (size := Path(path).stat().st_size) > MAX_BYTES:
            limit = f"{size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f} GB"
            raise HaistaError(f"{path}: has {limit}; split it by images")
        return Path(path).read_bytes()
    except OSError as error:
        raise HaistaError(f"{path}: {error.strerror}; give the path of an annotation file") from None


def read_json(path: str | Path, content: bytes | None = None) -> Any:
    """The JSON of a file, or of its `content` where that is at hand."""
    content = read_bytes(path) if content is None else content
    if not content:
        raise HaistaError(f"{path}: is empty; export it again")
    try:
        return json.loads(content)
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error) from None
    except json.JSONDecodeError as error:
        position = f"line {error.lineno}, column {error.colno}"
        raise HaistaError(f"{path}: not valid JSON at {position} ({error.msg}); correct it there") from None
    except (ValueError, RecursionError) as error:
        raise HaistaError(f"{path}: not valid JSON ({error}); export it again") from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error) from None


def read_names(path: Path) -> list[str]:
    """A list of classes, one a line."""
    if not (text := read_text(path).rstrip()):
        raise HaistaError(f"{path}: is empty; list the classes in it, one a line")
    return [line.strip() for line in text.splitlines()]


def _not_utf8(path: str | Path, error: UnicodeDecodeError) -> HaistaError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return HaistaError(f"{path}: is not UTF-8 (line {line}); open it in its own encoding, and save it as UTF-8")


def write_json(path: str | Path, content: dict[str, Any]) -> None:
    """Writes an object atomically. An iterator among its values becomes a list, and is never held whole."""
    encode = json.JSONEncoder(separators=(",", ":")).encode
    with atomic_write(path) as file:
        for position, (key, value) in enumerate(content.items()):
            file.write(f"{',' if position else '{'}{encode(key)}:".encode())
            if isinstance(value, Iterator):
                file.write(b"[")
                file.writelines(f"{',' if index else ''}{encode(item)}".encode() for index, item in enumerate(value))
                file.write(b"]")
            else:
                file.write(encode(value).encode())
        file.write(b"}")
