"""From run folders, PSOB files and studies to the report's sections."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import HaistaError
from ..formats.json_files import MAX_BYTES, read_json
from ..formats.psob import parse_psob
from ..formats.validation import require_sound
from . import effort
from .comparison import comparison
from .factors import factor_analysis
from .gallery import gallery
from .page import Section
from .runs import Evaluation, circular_scored, is_run, read_runs
from .trials import distinct_sittings

_TRIAL_KEY = ("participant", "reference", "object", "condition")
_EXPORTED = ("annotations.json", "train.json", "val.json", "study.json")


def build_report(
    inputs: Sequence[Path], samples: int, stored_trials: Callable[[Path], list[effort.Row] | None]
) -> list[Section]:
    """An input is a run's folder, a PSOB file, an annotator's folder with a study, its `study.json`, or an export.

    `stored_trials` gives those of an annotator's folder, and None for any other path.
    """
    runs, studies = [], []
    files: dict[Path, list[effort.Row]] = {}
    for path in dict.fromkeys(path.resolve() for path in inputs):
        if is_run(path):
            runs.append(path)
            continue
        if path.is_file() and (
            path.suffix.lower() in (".pth", ".yaml") or path.name.endswith("instances_results.json")
        ):
            raise HaistaError(f"{path}: is only a part of a run; give the run's folder")
        if (stored := stored_trials(path)) is not None:
            if not stored:
                raise HaistaError(f"{path}: holds no study; for its objects, give what `haista export` writes")
            studies.append(stored)
            continue
        for file, content in _contents(path):
            if isinstance(content, dict) and "trials" in content:
                studies.append(_checked_trials(file, content["trials"]))
            elif objects := effort.sketched_objects(require_sound(parse_psob(file, content))):
                files[file] = objects

    short = len({path.name for path in files}) == len(files)
    named = {path.name if short else str(path): rows for path, rows in files.items()}
    evaluations, left_out = _scorable(read_runs(runs))
    about_runs = [comparison(evaluations, samples), factor_analysis(evaluations)] if evaluations else []
    if left_out:
        about_runs[0].parts[1:1] = [f"Left out: {reason}." for reason in left_out]
    about_effort = [*effort.sketch_sections(named), effort.study(distinct_sittings(studies))]
    sections = [section for section in (*about_runs, *about_effort, gallery(evaluations)) if section.parts]
    if not sections:
        raise HaistaError(f"{inputs[0]}: has no sketched object with a mask, and no trial; give a PSOB export or a run")
    return sections


def _scorable(evaluations: list[Evaluation]) -> tuple[list[Evaluation], list[str]]:
    """Those that scored no model against its own answers, and what is wrong with each of the others."""
    kept, reasons = [], []
    for one in evaluations:
        if count := circular_scored(one):
            reasons.append(
                f"{one.run}: was scored on {count} objects of {one.facts['file']} whose masks a model made from their "
                "own strokes; evaluate it again"
            )
        else:
            kept.append(one)
    if reasons and not kept:
        raise HaistaError(reasons[0])
    return kept, reasons


def _contents(path: Path) -> Iterator[tuple[Path, Any]]:
    """The JSON of a file, or of each file of an export, which may be a folder or a zip file."""
    if path.suffix.lower() == ".csv":
        raise HaistaError(f"{path}: is for spreadsheets; give the export's folder, or its study.json")
    if path.is_dir():
        if not (files := [path / name for name in _EXPORTED if (path / name).is_file()]):
            raise HaistaError(f"{path}: is no run, PSOB file, export or study; give a run's train.output_dir")
        yield from ((file, read_json(file)) for file in files)
    elif path.suffix.lower() == ".zip":
        yield from _zipped(path)
    else:
        yield path, read_json(path)


def _zipped(path: Path) -> Iterator[tuple[Path, Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if Path(member.filename).name in _EXPORTED]
            if not members:
                raise HaistaError(f"{path}: holds no PSOB export or study; if it holds a run, unpack it first")
            for member in members:
                file = path / member.filename
                if member.file_size > MAX_BYTES:
                    raise HaistaError(f"{file}: is over the limit of {MAX_BYTES / 1e9:.0f} GB; split it by images")
                yield file, read_json(file, archive.read(member))
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:  # The last is for passwords and rare compressions.
        raise HaistaError(f"{path}: cannot be unpacked ({error}); download it again, or give its folder") from None


def _checked_trials(path: Path, trials: Any) -> list[effort.Row]:
    try:
        valid = all(
            math.isfinite(one["interaction_time"] + one["iou"])
            and all(isinstance(one[key], str) for key in (*_TRIAL_KEY, "size"))
            for one in trials
        )
    except (KeyError, TypeError):
        valid = False
    if not valid:
        raise HaistaError(f"{path}: has a broken trial; export the study again")
    return trials
