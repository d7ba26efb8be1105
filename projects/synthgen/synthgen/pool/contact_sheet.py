"""A pool's cut-outs beside their photos, the most doubtful first."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from haista_d2.formats.images import read_image, read_rgba

from ..sheet import save_sheet
from .index import SHEET, Cutout, Pool

_SIDE = 128  # pixels
_SHOWN, _COLUMNS = 120, 6
_IS_LIGHT = np.sum(np.indices((_SIDE, _SIDE)) // 8, axis=0) % 2  # a chessboard with squares of 8 pixels
_CHECKS = np.where(_IS_LIGHT[..., None], (255, 150, 230), (215, 90, 190))


def save_contact_sheet(pool: Pool) -> None:
    worst = sorted(pool.cutouts.values(), key=lambda cutout: (cutout.used, cutout.quality, cutout.key))[:_SHOWN]
    cells = [(_cell(pool, cutout), f"{cutout.quality:.2f} {cutout.verdict}: {cutout.key}") for cutout in worst]
    save_sheet(pool.folder / SHEET, cells, (2 * _SIDE, _SIDE), _COLUMNS)


def _cell(pool: Pool, cutout: Cutout) -> Image.Image:
    cell, square = Image.new("RGB", (2 * _SIDE, _SIDE), "white"), (_SIDE, _SIDE)
    cell.paste(Image.fromarray(_CHECKS.astype(np.uint8)), (_SIDE, 0))
    if Path(cutout.photo).is_file():
        photo = Image.fromarray(read_image(cutout.photo, preview=_SIDE))
        cell.paste(ImageOps.pad(photo, square, color="white"))
    if (pool.folder / cutout.file).is_file():
        picture = Image.fromarray(read_rgba(pool.folder / cutout.file))
        picture = ImageOps.pad(ImageOps.expand(picture, 4), square)
        cell.paste(picture, (_SIDE, 0), picture)
    return cell
