"""Photos as files: their digest, and copies of them that tell nothing but their pixels."""

import hashlib
import re
import struct
from pathlib import Path

from .images import JPEG_END, is_plain, read_image, write_image

_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # The others occur within a scan's data.
_JFIF, _COMMENT = 0xE0, 0xFE
_JPEG_COLOUR = {0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}  # the application segments that say what the values mean
_PNG_PIXELS = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT", b"pHYs"}


def photo_digest(photo: Path | bytes) -> str:
    """What a photo is known by, whatever its name: the SHA-256 of its file, in hexadecimal."""
    if isinstance(photo, bytes):
        return hashlib.sha256(photo).hexdigest()
    with photo.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copy_photo(source: Path, target: Path) -> None:
    """Copies the pixels without the metadata. A photo that is not plain needs a target that ends in .png."""
    if not is_plain(source):
        return write_image(target, read_image(source), durable=False)
    # Only decoding shows that a part is missing.
    read_image(source, preview=1)
    content = source.read_bytes()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(_bare_png(content) if content.startswith(b"\x89PNG") else _bare_jpeg(content))


def _bare_jpeg(content: bytes) -> bytes:
    """Without comments, application data and thumbnails, and without the images or videos after its end."""
    kept, position = [content[:2]], 2
    while (marker := _JPEG_MARKER.search(content, position)) and marker[0] != JPEG_END:
        kept.append(content[position : marker.start()])
        code, start = marker[0][1], marker.end()
        position = start + int.from_bytes(content[start : start + 2])
        body = content[start + 2 : position]
        if code == _JFIF and body.startswith(b"JFIF\0"):
            kept.append(marker[0] + (16).to_bytes(2) + body[:12] + b"\0\0")  # a thumbnail of 0×0
        elif not (_JFIF <= code <= _COMMENT) or (code in _JPEG_COLOUR and body.startswith(_JPEG_COLOUR[code])):
            kept.append(content[marker.start() : position])
    return b"".join([*kept, content[position : marker.start() if marker else None], JPEG_END])


def _bare_png(content: bytes) -> bytes:
    kept, position, kind = [content[:8]], 8, b""
    while kind != b"IEND" and position + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, position)
        end = position + 12 + length
        if kind in _PNG_PIXELS:
            kept.append(content[position:end])
        position = end
    return b"".join(kept)
