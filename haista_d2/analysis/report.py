"""From run folders, PSOB files and studies to the report's sections."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..errors import HaistaError
from ..formats.json_files import read_json
from ..formats.psob import parse_psob
from ..formats.validation import require_sound
from . import effort
from .comparison import comparison
from .factors import factor_analysis
from .gallery import gallery
from .page import Section
from .runs import Evaluation, circular_scored, is_run, read_runs

_TRIAL_KEY = ("participant", "reference", "object", "condition")


def build_report(
    inputs: Sequence[Path], samples: int, stored_trials: Callable[[Path], list[effort.Row] | None]
) -> list[Section]:
    """An input is a run's folder, a PSOB file, an annotator's folder with a study, its `study.json`, or an export.

    `stored_trials` gives those of an annotator's folder, and None for any other path.
    """
    runs, trials = [], []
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
            trials += stored
            continue
        if not (found := _json_files(path)):
            raise HaistaError(f"{path}: is no run, PSOB file, export or study; give a run's train.output_dir")
        for file in found:
            if isinstance(content := read_json(file), dict) and "trials" in content:
                trials += _checked_trials(file, content["trials"])
            else:
                files[file] = effort.sketched_objects(require_sound(parse_psob(file, content)))

    short = len({path.name for path in files}) == len(files)
    named = {path.name if short else str(path): rows for path, rows in files.items()}
    # A folder and its export hold the same trials.
    trials = list({tuple(trial[key] for key in _TRIAL_KEY): trial for trial in trials}.values())
    evaluations, left_out = _scorable(read_runs(runs))
    about_runs = [comparison(evaluations, samples), factor_analysis(evaluations)] if evaluations else []
    if left_out:
        about_runs[0].parts[1:1] = [f"Left out: {reason}." for reason in left_out]
    about_effort = [effort.data_sets(named), effort.interaction_time(named), effort.study(trials)]
    return about_runs + about_effort + ([gallery(evaluations)] if evaluations else [])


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


def _json_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = ("annotations", "train", "val", "study")
    return [file for name in names if (file := path / f"{name}.json").is_file()]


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
