"""Runs side by side: the paper's Tables 1 and 2, with intervals and gains."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from .matches import EVERYTHING, FACTORS, Slice, only
from .page import Group, Missing, Section, Table
from .runs import CONTROLS, Evaluation
from .statistics import bootstrap, estimate

TASKS = {"segm": "Mask", "bbox": "Box"}
FEW = 10  # objects: an AP of fewer says little
ATTRIBUTED = (
    "In attributed AP a false detection counts only at the level of the object that it overlaps most, so that a level "
    "does not look worse for being rare."
)
_GROUPED = "† is told which strokes belong together, which the paper's model is not."


def benchmarks(evaluations: Sequence[Evaluation]) -> list[list[Evaluation]]:
    """Those on the same objects and strokes, the largest group first."""
    groups = defaultdict(list)
    for evaluation in evaluations:
        groups[evaluation.facts["benchmark"]].append(evaluation)
    return sorted(groups.values(), key=len, reverse=True)


def comparison(evaluations: Sequence[Evaluation], samples: int) -> Section:
    values = {
        (id(one), task): bootstrap(matches, one.facts["images"], samples)
        for one in tqdm(evaluations, "Resampling", unit=" evaluations", delay=1)
        for task, matches in one.tasks.items()
    }
    section = Section("Runs side by side")
    section.parts.append(
        f"AP in percent. Intervals hold 95% of {samples:,} bootstrap samples of the images. They do not cover what "
        "another training seed would change."
    )
    for group in benchmarks(evaluations):
        first = group[0]
        parts = [f"{first.facts['images']:,} images, scored by {first.facts['rules']}'s rules."]
        if "simulated" in first.facts["strokes"]:
            parts[0] += " Simulated strokes are traced from the true outline, and give much of the answer away."
        if circular := first.facts.get("circular"):
            parts[0] += (
                f" {circular:,} objects are not scored, because a model made their masks from their own strokes."
            )
        tables = [*_main_tables(group, values), *_gains(group, values), *_level_tables(group)]
        section.parts.append(
            Group(f"{first.data}: {first.strokes or 'no strokes'}", [*parts, *tables], len(section.parts) == 1)
        )
    return section


def cell_ap(one: Evaluation, task: str, part: Slice, thresholds: slice = slice(None)) -> Any:
    if task not in one.tasks:
        return Missing("no masks")
    return Missing("no objects") if (ap := one.tasks[task].ap(part, thresholds)) is None else ap


def _label(one: Evaluation) -> str:
    return f"{one.model} †" if one.knows_groups else one.model


def _note(group: Sequence[Evaluation]) -> str:
    return _GROUPED if any(one.knows_groups for one in group) else ""


def _main_tables(group: Sequence[Evaluation], values: dict[tuple[int, str], np.ndarray]) -> Iterator[Table]:
    for task, name in TASKS.items():
        rows = [
            [_label(one), one.run, estimate(values[id(one), task]) or Missing("no objects")]
            + [cell_ap(one, task, EVERYTHING, slice(start, start + 1)) for start in (0, 5)]
            + [cell_ap(one, task, only("size", level)) for level in FACTORS["size"]]
            for one in group
            if task in one.tasks
        ]
        yield Table(
            f"{name} AP (Table 1)", ["Model", "Run", "AP", "AP50", "AP75", "APs", "APm", "APl"], rows, _note(group)
        )


def _gains(group: Sequence[Evaluation], values: dict[tuple[int, str], np.ndarray]) -> Iterator[Table]:
    def gain(one: Evaluation, control: Evaluation, task: str) -> Any:
        both = task in one.tasks and task in control.tasks
        return (both and estimate(values[id(one), task] - values[id(control), task])) or Missing("none")

    rows = []
    for one in group:
        for kind in (*CONTROLS.get(one.kind, ()), *[one.kind] * one.copy_paste):
            rivals = [other for other in group if other.kind == kind and not (kind == one.kind and other.copy_paste)]
            if rivals:
                # The most alike, and of those the best.
                control = max(
                    rivals,
                    key=lambda other: (
                        *(getattr(other, key) == getattr(one, key) for key in ("run", "backbone", "copy_paste")),
                        values[id(other), "bbox"][0],
                    ),
                )
                rows.append(
                    [_label(one), one.run, _label(control), control.run, *(gain(one, control, task) for task in TASKS)]
                )
    if rows:
        headers = ["Model", "Run", "Control", "Its run", "Mask AP gain", "Box AP gain"]
        yield Table("Gains over the controls", headers, rows, "Both sides get the same samples of the images.")


def _level_tables(group: Sequence[Evaluation]) -> Iterator[Table]:
    attributed = [replace(one, tasks={task: one.tasks[task].attributed() for task in one.tasks}) for one in group]
    for factor, title in (("curvature", "AP by curvature (Table 2)"), ("assistance", "AP by assistance")):
        counts = {level: group[0].tasks["bbox"].count(only(factor, level)) for level in FACTORS[factor]}
        if not any(counts.values()):
            continue
        headers = ["Model", "Run", *(f"{name}, {level}" for name in TASKS.values() for level in counts)]
        shown = ", ".join(f"{n:,} {level}" + " (too few to trust)" * (0 < n < FEW) for level, n in counts.items())
        for name, models, note in (
            (title, group, f"Objects: {shown}. As logged: a false detection counts at every level. Compare models."),
            (f"Attributed AP by {factor}", attributed, f"{ATTRIBUTED} Compare levels."),
        ):
            cells = ([cell_ap(one, task, only(factor, level)) for task in TASKS for level in counts] for one in models)
            yield Table(
                name, headers, [[_label(one), one.run, *row] for one, row in zip(models, cells, strict=True)], note
            )
