"""From run folders, PSOB files and studies to the report's sections."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ..annotator.store import DATABASE, Store
from ..errors import HaistaError
from ..formats.json_files import read_json
from ..formats.psob import parse_psob
from ..formats.validation import require_sound
from . import effort
from .comparison import comparison
from .factors import factor_analysis
from .gallery import gallery
from .page import Section
from .runs import is_run, read_runs


def build_report(inputs: Sequence[Path], samples: int) -> list[Section]:
    """An input is a run's folder, a PSOB file, an annotator's folder with a study, its `study.json`, or an export."""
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
        found = _json_files(path)
        if (path / DATABASE).is_file():
            with closing(Store(path, create=False)) as store:
                trials += (own := store.trials())
            if not own:
                raise HaistaError(f"{path}: holds no study; for its objects, give what `haista export` writes")
        elif not found:
            raise HaistaError(f"{path}: is no run, PSOB file, export or study; give a run's train.output_dir")
        for file in found:
            if isinstance(content := read_json(file), dict) and "trials" in content:
                trials += _checked_trials(file, content["trials"])
            else:
                files[file] = effort.sketched_objects(require_sound(parse_psob(file, content)))

    short = len({path.name for path in files}) == len(files)
    named = {path.name if short else str(path): rows for path, rows in files.items()}
    # A folder and its export hold the same trials.
    trials = list(
        {
            tuple(one.get(key) for key in ("participant", "reference", "object", "condition")): one for one in trials
        }.values()
    )
    evaluations = read_runs(runs)
    about_runs = [comparison(evaluations, samples), factor_analysis(evaluations)] if evaluations else []
    about_effort = [effort.data_sets(named), effort.interaction_time(named), effort.study(trials)]
    return about_runs + about_effort + ([gallery(evaluations)] if evaluations else [])


def _json_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = () if (path / DATABASE).is_file() else ("annotations", "train", "val", "study")
    return [file for name in names if (file := path / f"{name}.json").is_file()]


def _checked_trials(path: Path, trials: Any) -> list[effort.Row]:
    try:
        valid = all(
            math.isfinite(one["interaction_time"] + one["iou"])
            and all(isinstance(one[key], str) for key in ("participant", "reference", "object", "condition", "size"))
            for one in trials
        )
    except (KeyError, TypeError):
        valid = False
    if not valid:
        raise HaistaError(f"{path}: has a broken trial; export the study again")
    return trials
