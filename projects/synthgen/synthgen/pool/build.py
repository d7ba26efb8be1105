"""Makes a pool, or brings one up to date with its photos, settings and corrections."""

import hashlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import torch
from tqdm import tqdm

from haista_d2 import HaistaError, Predictor
from haista_d2.formats import masks, read_image
from haista_d2.formats.atomic import remove_partial
from haista_d2.formats.images import write_image
from haista_d2.inference.checkpoints import last_checkpoint

from ..outline.files import rough_mask
from ..outline.trained import Outliner
from ..raw import POOL_INDEX, Shoot, Shot, file_digest
from .contact_sheet import save_contact_sheet
from .cutting import Matte, mask_matte, plain_matte, refined_matte
from .frames import remove_old_frames, video_shots
from .index import FRAMES, HOPELESS, MODELS, REVIEW, Cutout, Pool, read_pool
from .review import corrections
from .training import Models

_SAVE_PERIOD = 3  # seconds
_THREADS = 8  # More only wait for the interpreter.


def build_pool(
    shoot: Shoot, folder: Path, models: Models, refine: bool = True, device: str = "auto", command: str = ""
) -> tuple[Pool, list[str]]:
    """The pool, and why any photo or video could not be read. What came from other folders stays as it is."""
    _require_apart(shoot, folder)
    if not (folder / POOL_INDEX).is_file():
        if folder.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
            raise HaistaError(f"{folder}: is there already, and is no pool; name a new folder")
        Pool(folder, {}).save()
    try:
        with filelock.FileLock(folder / ".lock", timeout=0):
            pool = replace(read_pool(folder), command=command)
            for inner in [folder, *folder.rglob("*/")]:
                remove_partial(inner)
            frames, video_errors = video_shots(shoot.videos, folder / FRAMES)
            remove_old_frames(folder / FRAMES, shoot.folder, frames)
            return pool, video_errors + _update(pool, shoot.shots + frames, models, refine, device)
    except filelock.Timeout:
        raise HaistaError(f"{folder}: another run is making this pool; wait for it") from None


def _require_apart(shoot: Shoot, folder: Path) -> None:
    """Refuses a shoot whose files the pool would overwrite, or whose objects would overwrite the pool's."""
    objects = {shot.object for shot in shoot.shots} | {video.parent.name for video in shoot.videos}
    if reserved := objects & {FRAMES, MODELS, REVIEW}:
        raise HaistaError(f"{reserved.pop()}: a pool uses this name itself; rename the object's folder")
    if not (folder / POOL_INDEX).is_file():
        return
    written = {(folder / name / kind).resolve() for name in objects for kind in ("masks", "cutouts")}
    read = {path.parent for shot in shoot.shots for path in (shot.photo, shot.mask) if path}
    if both := written & {path.resolve() for path in read}:
        raise HaistaError(f"{min(both)}: the pool would overwrite these files; give it a folder of its own")


def _update(pool: Pool, shots: Sequence[Shot], models: Models, refine: bool, device: str) -> list[str]:
    corrected = corrections(pool, shots)
    settings = [refine, models.rays, models.steps, models.vgg, *map(_run_stamp, (models.centre, models.outline))]
    stamps = {
        shot.key: _digest(shot.digest, shot.mask and file_digest(shot.mask), corrected.get(shot.key, settings))
        for shot in shots
    }
    outdated, objects = _outdated(pool, shots, stamps), {shot.object for shot in shots}
    current = pool.cutouts.keys() - {cutout.key for cutout in outdated}
    todo = [shot for shot in shots if shot.key not in current]
    for shot in shots:
        if shot.key in current:
            pool.cutouts[shot.key].photo = str(shot.photo.absolute())
    if any(shot.key not in corrected for shot in todo):
        outliner = Outliner(*models.runs(shots, pool.folder / MODELS, device), device)
        predictor = Predictor(device=device)

    def cut(shot: Shot) -> Cutout:
        image = read_image(shot.photo)
        if shot.key in corrected:
            shape, size = corrected[shot.key], image.shape[:2]
            mask = masks.decode(shape, size) if shape else np.zeros(size, bool)
            matte = mask_matte(image, mask, 1.0, exact=True)
        elif refine:
            matte = refined_matte(predictor, image, outliner(image), rough_mask(shot, image))
        else:
            matte = plain_matte(image, outliner(image))
        return _save(pool, shot, image.shape[:2], matte, corrected=shot.key in corrected, stamp=stamps[shot.key])

    pool.cutouts = {key: pool.cutouts[key] for key in current}
    pool.unfinished = sorted({*pool.unfinished, *(shot.object for shot in todo)})
    pool.save()
    for cutout in outdated:
        for name in (cutout.file, cutout.mask_file):
            (pool.folder / name).unlink(missing_ok=True)
    errors = _cut_all(pool, todo, cut)
    pool.unfinished = sorted(set(pool.unfinished) - objects)
    pool.save()
    save_contact_sheet(pool)
    return errors


def _outdated(pool: Pool, shots: Sequence[Shot], stamps: dict[str, str]) -> list[Cutout]:
    """The cut-outs whose inputs changed, whose files are gone, or whose photos or videos were deleted or renamed."""
    for shot in shots:
        old = pool.cutouts.get(shot.key)
        if old and old.digest != shot.digest and Path(old.photo).is_file() and not shot.photo.samefile(old.photo):
            raise HaistaError(f"{shot.photo}: the pool has another photo of this name, {old.photo}; rename one")
    folders, digests = {shot.photo.absolute().parent for shot in shots}, {shot.digest for shot in shots}

    def is_current(cutout: Cutout) -> bool:
        if cutout.key in stamps:
            return stamps[cutout.key] == cutout.stamp
        photo = Path(cutout.photo)
        if photo.is_relative_to((pool.folder / FRAMES).absolute()) and not photo.exists():
            return False
        return photo.parent not in folders and cutout.digest not in digests

    return [cutout for cutout in pool.cutouts.values() if not (is_current(cutout) and _is_whole(pool, cutout))]


def _cut_all(pool: Pool, shots: Sequence[Shot], cut: Callable[[Shot], Cutout]) -> list[str]:
    """Threads that each work on a photo of their own are faster than threads that share one."""
    errors, saved, threads = [], time.monotonic(), torch.get_num_threads()
    executor = ThreadPoolExecutor(min(threads, _THREADS), initializer=torch.set_num_threads, initargs=(1,))
    try:
        futures = [executor.submit(cut, shot) for shot in shots]
        for future in tqdm(futures, "Cutting out", unit=" photos", delay=1):
            try:
                cutout = future.result()
                pool.cutouts[cutout.key] = cutout
            except HaistaError as error:
                errors.append(str(error))
            if time.monotonic() - saved > _SAVE_PERIOD:
                pool.save()
                saved = time.monotonic()
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
    return errors


def _save(pool: Pool, shot: Shot, size: tuple[int, ...], matte: Matte, **fields: Any) -> Cutout:
    stem, quality = shot.photo.stem, round(matte.quality, 4)
    cutout = Cutout(
        shot.object,
        stem,
        file=f"{shot.object}/cutouts/{stem}.png",
        photo=str(shot.photo.absolute()),
        digest=shot.digest,
        size=[size[1], size[0]],
        offset=[matte.x, matte.y],
        quality=quality,
        used=quality >= HOPELESS,
        **fields,
    )
    write_image(pool.folder / cutout.mask_file, matte.mask.full(size) * np.uint8(255))
    if matte.rgba.size:
        write_image(pool.folder / cutout.file, matte.rgba)
    return cutout


def _is_whole(pool: Pool, cutout: Cutout) -> bool:
    files = [cutout.mask_file, cutout.file] if cutout.used else [cutout.mask_file]
    return all((pool.folder / name).is_file() for name in files)


def _run_stamp(run: Path | None) -> int | None:
    file = last_checkpoint(run) if run and run.is_dir() else run
    return file.stat().st_mtime_ns if file and file.exists() else None


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
