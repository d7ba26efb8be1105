"""The one image reader. Pixels, sizes and coordinates all refer to the image as displayed, after EXIF rotation."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import pi_heif
import pillow_avif  # noqa: F401 (It registers its reader. Not every build of Pillow has one.)
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..errors import HaistaError
from .atomic import atomic_write
from .depth import eight_bit, has_deep_colour, read_deep_colour

pi_heif.register_heif_opener()
# Pillow warns from half its limit on, which today's cameras pass.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

PICTURE_SUFFIX = ".masks.jpg"  # of what --visualize draws
EXPORT_MARKER = ".haista-export"  # a file in a folder that holds an export
_SUFFIXES = (".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_PLAIN = {"JPEG": (".jpg", ".jpeg"), "MPO": (".jpg", ".jpeg"), "PNG": (".png",)}  # MPO: a JPEG with further images
_JPEG = ("JPEG", "MPO")
JPEG_END = b"\xff\xd9"
_SWAPPING = (5, 6, 7, 8)  # the EXIF orientations that exchange width and height


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        with _open(path) as image:
            yield image
    except HaistaError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError, RuntimeError, cv2.error) as error:
        cause = " ".join(str(error).split())
        raise HaistaError(f"{path}: cannot read this image ({cause}); replace it or take it out") from None


def _open(path: str | Path) -> Image.Image:
    try:
        return Image.open(path)
    except UnidentifiedImageError:
        if Path(path).suffix.lower() not in (".tif", ".tiff") or not Path(path).stat().st_size:
            raise
    # Pillow has no mode for colours of 32 bits, nor for floats of 64.
    return read_deep_colour(path)


def read_image(path: str | Path, annotated: tuple[int, int] | None = None, preview: int = 0) -> np.ndarray:
    """H×W×3 uint8 RGB. Transparent pixels show white.

    Args:
        annotated: the (H, W) that the image must have.
        preview: lets a JPEG come sooner and smaller, with sides of this many pixels at least.
    """
    with _displayed(path, preview) as image:
        require_size(path, image.size[::-1], annotated or image.size[::-1])
        image = eight_bit(image)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def read_rgba(path: str | Path) -> np.ndarray:
    """H×W×4 uint8. An image without transparency is opaque."""
    with _displayed(path) as image:
        return np.array(eight_bit(image).convert("RGBA"))


def read_levels(path: str | Path) -> np.ndarray:
    """H×W values of a picture of a mask, in any range: its opacity if that varies, and else its lightness."""
    with _displayed(path) as image:
        if image.mode in ("1", "L", "F") or image.mode.startswith("I"):
            return np.array(image)
        lightness, opacity = np.moveaxis(np.asarray(image.convert("RGBA").convert("LA")), 2, 0)
        return opacity if np.ptp(opacity) else lightness


def read_labels(path: str | Path) -> tuple[np.ndarray, bool]:
    """H×W numbers of a map of classes or objects, and whether they are colours, as 0xRRGGBB. Transparent is 0."""
    with _displayed(path) as image:
        if image.mode == "P" and _is_black_and_white(image) and (image.getpalette() or [])[:3] != [0, 0, 0]:
            image = image.convert("L")  # Optimisers order a palette as they like.
        if image.mode in ("L", "P") or image.mode.startswith("I"):
            return np.asarray(image).astype(np.int32), False
        red, green, blue, opacity = np.moveaxis(np.asarray(image.convert("RGBA")).astype(np.int32), 2, 0)
        is_colour = bool((red != green).any() or (red != blue).any())
        return np.where(opacity, red << 16 | green << 8 | blue if is_colour else red, 0), is_colour


def _is_black_and_white(image: Image.Image) -> bool:
    """Whether its palette has no other colour."""
    return set(map(tuple, np.reshape(image.getpalette() or [], (-1, 3)).tolist())) == {(0, 0, 0), (255, 255, 255)}


@contextmanager
def _displayed(path: str | Path, preview: int = 0) -> Iterator[Image.Image]:
    with _opened(path) as image:
        if has_deep_colour(image):
            image = read_deep_colour(path, image)
        elif image.format in _JPEG and not _has_end_marker(path):
            image = _unended_jpeg(path, preview)
        elif preview:
            image.draft(None, (preview, preview))
        ImageOps.exif_transpose(image, in_place=True)
        yield image


def _has_end_marker(path: str | Path) -> bool:
    with Path(path).open("rb") as file:
        file.seek(-len(JPEG_END), os.SEEK_END)
        return file.read() == JPEG_END


def _unended_jpeg(path: str | Path, preview: int) -> Image.Image:
    """A JPEG that has data after its end, or lacks only the marker. It is whole if what follows it changes no pixel."""

    def decoded(ending: bytes, preview: int = 0) -> Image.Image:
        image = Image.open(io.BytesIO(content + ending))
        if preview:
            image.draft(None, (preview, preview))
        image.load()
        return image

    content = Path(path).read_bytes()
    with suppress(OSError):
        return decoded(b"", preview)
    image = decoded(JPEG_END)
    if image.tobytes() != decoded(bytes(range(1, 255)) + JPEG_END).tobytes():
        raise OSError("the file is cut short")
    return decoded(JPEG_END, preview) if preview else image


def write_image(path: Path, pixels: np.ndarray, durable: bool = True) -> None:
    """Writes H×W, RGB or RGBA uint8 atomically, as the PNG or JPEG that the name asks for."""
    # Not with Pillow, which takes a short write to a full disk for success.
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    with atomic_write(path, durable) as file:
        file.write(cv2.imencode(path.suffix, pixels)[1].data)


def read_header(path: str | Path) -> tuple[tuple[int, int], bool]:
    """The displayed (H, W), and whether EXIF turns or mirrors the stored pixels."""
    (height, width), orientation = read_orientation(path)
    return ((width, height) if orientation in _SWAPPING else (height, width)), orientation in range(2, 9)


def read_orientation(path: str | Path) -> tuple[tuple[int, int], int]:
    """The stored (H, W), and the EXIF orientation."""
    with _opened(path) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        # Pillow reports a TIFF's size as displayed.
        is_swapped = orientation in _SWAPPING and image.format == "TIFF"
        return (image.size if is_swapped else image.size[::-1]), orientation


def is_plain(path: str | Path) -> bool:
    """Whether any program will read the same pixels from the file as `read_image` does."""
    with _opened(path) as image:
        simple = image.mode in ("RGB", "L") and not image.has_transparency_data and not has_deep_colour(image)
        named = Path(path).suffix.lower() in _PLAIN.get(image.format or "", ())
    return simple and named and not read_header(path)[1]


def require_size(path: str | Path, found: tuple[int, ...], annotated: tuple[int, int]) -> None:
    """Refuses an image whose (H, W) is not the one that its annotations were made on."""
    if found == annotated:
        return
    remedy = "use the image that was annotated, or correct its width and height"
    if found == annotated[::-1]:
        remedy = (
            "if it has an EXIF rotation, the coordinates may be those of the stored pixels or of the photo as "
            "displayed: say which to `haista convert`, with --coordinates stored or --coordinates displayed"
        )
    raise HaistaError(f"{path}: is {found[1]}×{found[0]} but annotated as {annotated[1]}×{annotated[0]}; {remedy}")


def is_image_name(name: str) -> bool:
    """Whether a file's name is that of a photo, and not of a hidden file or of a picture of masks."""
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".") and not name.endswith(PICTURE_SUFFIX)


def list_images(folder: Path) -> list[str]:
    """The sorted relative paths of the photos in a folder and below it. Hidden folders and exports are passed over."""
    names = []
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and not Path(root, name, EXPORT_MARKER).exists()]
        prefix = "".join(f"{part}/" for part in Path(root).relative_to(folder).parts)
        names += [prefix + name for name in files if is_image_name(name)]
    return sorted(names)
