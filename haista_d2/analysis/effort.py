"""What strokes cost: the paper's Table 3, the regression of section 4.4, and the study's Tables 4 and 5."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from ..formats.provenance import is_circular
from ..formats.traits import measure
from ..structures.dataset import AnnotationFile, Entry, stroke_entries
from .matches import FACTORS
from .page import Missing, Precise, Section, Table
from .statistics import regression
from .trials import is_complete

Row = dict[str, Any]
_PREDICTORS = {
    "curvature": "Curvature points",
    "perimeter": "Perimeter",
    "strokes": "Strokes",
    "length": "Stroke length",
}
_MEANS = {"time": "Interaction time, s", "sketching": "Sketching time, s", "coverage": "LS/PP, %"} | _PREDICTORS
_CONDITIONS = {"fine": "Fine outline", "rough": "Rough outline", "strokes": "Strokes"}


def sketched_objects(file: AnnotationFile) -> list[Row]:
    """Each object with edge strokes and a mask. Times are kept only where no stroke is simulated."""
    entries = [entry for entry in file.annotations if stroke_entries(entry)]
    return [
        {"curvature": traits.curvature, "perimeter": traits.perimeter, "coverage": 100 * traits.coverage}
        | {"strokes": traits.strokes, "length": traits.stroke_length, "circular": is_circular(entry)}
        | {"correction": _is_correction(entry)}
        | _source_and_times(entry)
        for entry, traits in zip(entries, measure(file, entries), strict=True)
        if traits.perimeter
    ]


def _is_correction(entry: Entry) -> bool:
    """Whether more than the edge strokes went into the mask and its time: another mask, a brush or other gestures."""
    edited = is_circular(entry) and str(entry["mask_source"]).strip().lower() == "edited"
    return edited or len(stroke_entries(entry)) < len(entry["strokes"])


def _source_and_times(entry: Entry) -> Row:
    sources = {stroke.get("source") for stroke in stroke_entries(entry)}
    if "simulated" in sources:
        return {"source": "simulated"}
    row: Row = {"source": "human" if "human" in sources else "unknown"}
    time = entry.get("interaction_time")
    durations = [stroke.get("duration") for stroke in stroke_entries(entry)]
    if isinstance(time, int | float) and 0 < time < math.inf:
        row |= {"time": time, "first_stroke": tuple(stroke_entries(entry)[0]["points"])}
    return row if None in durations else row | {"sketching": sum(filter(None, durations))}


def _mean(values: Iterable[float], why: str, factor: float = 1) -> float | Missing:
    return factor * fmean(known) if (known := list(values)) else Missing(why)


def _data_sets(files: dict[str, list[Row]]) -> Section:
    section = Section("The data sets")
    if not files:
        return section
    sketches = [[row for row in file if not row["correction"]] for file in files.values()]
    rows: list[list[Any]] = [["Sketched objects", *map(len, sketches)]]
    for source, name in (("human", "drawn by people"), ("simulated", "simulated"), ("unknown", "of unknown source")):
        rows.append([f"with strokes {name}", *(sum(row["source"] == source for row in file) for file in sketches)])
    circular = [sum(row["circular"] for row in file) for file in sketches]
    rows.append(["with a mask that a model made from them, which is never scored", *circular])
    corrections = [sum(row["correction"] for row in file) for file in files.values()]
    rows.append(["Corrected objects, which are left out", *corrections])
    for key, name in _MEANS.items():
        rows.append([name, *(_mean((row[key] for row in file if key in row), "none") for file in sketches)])
    note = "Means over sketched objects with a mask. Lengths are in pixels. LS/PP is stroke length over perimeter."
    section.parts.append(Table("Statistics (Table 3)", ["", *files], rows, note))
    return section


def sketch_sections(files: dict[str, list[Row]]) -> list[Section]:
    """The data sets, and the regression of interaction time if there can be one."""
    statistics, timed = _data_sets(files), _timed(files.values())
    if (fit := regression(timed, list(_PREDICTORS), "time")) is None:
        if timed:
            statistics.parts.append(f"The {len(timed)} timed objects are too few or too alike for a regression.")
        return [statistics]
    rows = [
        [name, *(Precise(float(column[key])) for column in (fit.params, fit.bse, fit.tvalues, fit.pvalues))]
        for key, name in ({"Intercept": "Intercept"} | _PREDICTORS).items()
    ]
    note = f"{len(timed):,} objects: R² = {100 * fit.rsquared:.1f}%, F = {fit.fvalue:.1f}, p = {fit.f_pvalue:.3g}."
    headers = ["Predictor", "Seconds for each", "Standard error", "t", "p"]
    table = Table("Regression of interaction time (section 4.4)", headers, rows, note)
    return [statistics, Section("Interaction time", [table])]


def _timed(files: Iterable[list[Row]]) -> list[Row]:
    """The timed sketches. One that is in several files, as in two exports of a folder, counts once, at its latest."""
    latest: dict[tuple[tuple[float, ...], int], Row] = {}
    for rows in files:
        seen = Counter[tuple[float, ...]]()
        for row in rows:
            if "time" in row:
                seen[row["first_stroke"]] += 1
                key = row["first_stroke"], seen[row["first_stroke"]]
                latest[key] = max(latest.get(key, row), row, key=lambda one: one["time"])
    return [row for row in latest.values() if not row["correction"]]


def study(sittings: Sequence[Sequence[Row]]) -> Section:
    section = Section("The user study")
    if not sittings:
        return section
    finished = list(filter(is_complete, sittings))
    trials = [trial for sitting in finished for trial in sitting]
    summary = f"{len(trials):,} drawings by {len(finished)} participant(s) who finished."
    if unfinished := len(sittings) - len(finished):
        summary += f" {unfinished} did not finish, and count in no mean."
    section.parts.append(summary)
    if trials:
        section.parts.append(_means("Mean seconds (Table 4)", trials, "interaction_time", 1))
        section.parts.append(_means("Mean IoU in percent (Table 5)", trials, "iou", 100))
    rows = []
    for sitting in sittings:
        order = ", ".join(dict.fromkeys(trial["condition"] for trial in sitting))
        rows.append([sitting[0]["participant"], order, len(sitting), "yes" if is_complete(sitting) else "no"])
    section.parts.append(Table("Participants", ["Participant", "Order", "Drawings", "Finished"], rows))
    return section


def _means(title: str, trials: Sequence[Row], key: str, factor: float) -> Table:
    rows = []
    for size in FACTORS["size"]:
        of_size = [trial for trial in trials if trial["size"] == size]
        groups = ([trial[key] for trial in of_size if trial["condition"] == name] for name in _CONDITIONS)
        rows.append([size, len(of_size), *(_mean(values, "no trials", factor) for values in groups)])
    return Table(title, ["Size", "Drawings", *_CONDITIONS.values()], rows)
