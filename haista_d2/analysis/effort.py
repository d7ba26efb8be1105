"""What strokes cost: the paper's Table 3, the regression of section 4.4, and the study's Tables 4 and 5."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from ..formats import AnnotationFile
from ..formats.provenance import is_circular
from ..formats.traits import measure
from ..structures.dataset import Entry, stroke_entries
from .matches import FACTORS
from .page import Missing, Precise, Section, Table
from .statistics import regression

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
    """Each sketched object with a mask. Times are kept only where no stroke is simulated."""
    entries = [entry for entry in file.annotations if stroke_entries(entry)]
    return [
        {"curvature": traits.curvature, "perimeter": traits.perimeter, "coverage": 100 * traits.coverage}
        | {"strokes": traits.strokes, "length": traits.stroke_length, "circular": is_circular(entry)}
        | _source_and_times(entry)
        for entry, traits in zip(entries, measure(file, entries), strict=True)
        if traits.perimeter
    ]


def _source_and_times(entry: Entry) -> Row:
    sources = {stroke.get("source") for stroke in stroke_entries(entry)}
    if "simulated" in sources:
        return {"source": "simulated"}
    row: Row = {"source": "human" if "human" in sources else "unknown"}
    time = entry.get("interaction_time")
    durations = [stroke.get("duration") for stroke in stroke_entries(entry)]
    if isinstance(time, int | float) and 0 < time < math.inf:
        row["time"] = time
    return row if None in durations else row | {"sketching": sum(filter(None, durations))}


def _mean(values: Iterable[float], why: str, factor: float = 1) -> float | Missing:
    return factor * fmean(known) if (known := list(values)) else Missing(why)


def data_sets(files: dict[str, list[Row]]) -> Section:
    section = Section("The data sets")
    if not files:
        section.parts.append("No PSOB file was given.")
        return section
    rows: list[list[Any]] = [["Sketched objects", *map(len, files.values())]]
    for source, name in (("human", "drawn by people"), ("simulated", "simulated"), ("unknown", "of unknown source")):
        rows.append(
            [f"with strokes {name}", *(sum(row["source"] == source for row in file) for file in files.values())]
        )
    circular = [sum(row["circular"] for row in file) for file in files.values()]
    rows.append(["with a mask that a model made from them, which is never scored", *circular])
    for key, name in _MEANS.items():
        rows.append([name, *(_mean((row[key] for row in file if key in row), "none") for file in files.values())])
    note = "Means over sketched objects with a mask. Lengths are in pixels. LS/PP is stroke length over perimeter."
    section.parts.append(Table("Statistics (Table 3)", ["", *files], rows, note))
    return section


def interaction_time(files: dict[str, list[Row]]) -> Section:
    section = Section("Interaction time")
    timed = [row for rows in files.values() for row in rows if "time" in row]
    if not timed:
        section.parts.append("No file has a person's times. Sketch with haista annotate, and give its export.")
    elif (fit := regression(timed, list(_PREDICTORS), "time")) is None:
        section.parts.append(f"The {len(timed)} timed objects are too few or too alike for a regression.")
    else:
        rows = [
            [name, *(Precise(float(column[key])) for column in (fit.params, fit.bse, fit.tvalues, fit.pvalues))]
            for key, name in ({"Intercept": "Intercept"} | _PREDICTORS).items()
        ]
        note = f"{len(timed):,} objects: R² = {100 * fit.rsquared:.1f}%, F = {fit.fvalue:.1f}, p = {fit.f_pvalue:.3g}."
        headers = ["Predictor", "Seconds for each", "Standard error", "t", "p"]
        section.parts.append(Table("Regression of interaction time (section 4.4)", headers, rows, note))
    return section


def study(trials: Sequence[Row]) -> Section:
    section = Section("The user study")
    if not trials:
        section.parts.append("No person's trials were given. Run haista annotate --study, and give its folder.")
        return section
    people = len({trial["participant"] for trial in trials})
    section.parts.append(f"{len(trials):,} drawings by {people} participant(s).")
    for title, key, factor in (
        ("Mean seconds (Table 4)", "interaction_time", 1),
        ("Mean IoU in percent (Table 5)", "iou", 100),
    ):
        rows = []
        for size in FACTORS["size"]:
            groups = [
                [one[key] for one in trials if (one["size"], one["condition"]) == (size, name)] for name in _CONDITIONS
            ]
            rows.append([size, sum(map(len, groups)), *(_mean(values, "no trials", factor) for values in groups)])
        section.parts.append(Table(title, ["Size", "Drawings", *_CONDITIONS.values()], rows))
    return section
