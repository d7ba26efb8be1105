"""The multiple factor analysis of section 4.2, and the plots of Figure 5."""

import io
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .comparison import ATTRIBUTED, FEW, TASKS
from .matches import CELLS, FACTORS
from .page import Group, Missing, Picture, Precise, Section, Table
from .runs import Evaluation
from .statistics import anova

Cell = dict[str, Any]  # its three levels, its number of `objects`, and each task's attributed and plain AP


def factor_analysis(evaluations: Sequence[Evaluation]) -> Section:
    groups = defaultdict(list)
    for one in evaluations:
        if one.facts["strokes"] and "segm" in one.tasks:
            groups[one.name, one.facts["objects"]].append(one)
    section = Section("Size, curvature and assistance")
    if not groups:
        return section
    section.parts.append(
        f"Each of the 27 cells gives one attributed AP. {ATTRIBUTED} "
        f"Cells of under {FEW} objects are left out of the ANOVA and the plots, and "
        "nothing is filled in. Where a model was scored on the same objects with several sketches, a cell comes from "
        "the evaluation that has most objects in it. Cells then share objects, so take the p-values as a guide."
    )
    analysed = [(group, cells_of(group)) for group in groups.values()]
    for group, cells in sorted(analysed, key=lambda pair: -sum(cell["objects"] >= FEW for cell in pair[1])):
        full = [cell for cell in cells if cell["objects"] >= FEW]
        parts: list[Any] = ["; ".join(one.strokes for one in group).capitalize() + "."]
        parts += (
            [_anova_table(full), _plots(full)] if len(full) > 1 else ["Too few cells have enough objects to compare."]
        )
        title = f"{group[0].name}, on {group[0].data} ({len(full)} of 27 cells)"
        section.parts.append(Group(title, [*parts, _cell_table(cells)], len(section.parts) == 1))
    return section


def cells_of(group: Sequence[Evaluation]) -> list[Cell]:
    cells = []
    for part in CELLS:
        tasks = max((one.tasks for one in group), key=lambda tasks: tasks["segm"].count(part))
        figures = {"objects": tasks["segm"].count(part)} | {task: tasks[task].attributed().ap(part) for task in TASKS}
        figures |= {f"plain_{task}": tasks[task].ap(part) for task in TASKS}
        cells.append(dict(zip(FACTORS, part, strict=True)) | figures)
    return cells


def _cell_table(cells: Sequence[Cell]) -> Table:
    columns = {
        "segm": "Mask AP",
        "bbox": "Box AP",
        "plain_segm": "Mask AP, as logged",
        "plain_bbox": "Box AP, as logged",
    }
    rows = []
    for cell in cells:
        why = Missing("too few" if cell["objects"] else "no objects")
        figures = [cell[key] if cell["objects"] >= FEW else why for key in columns]
        rows.append([*(cell[key] for key in (*FACTORS, "objects")), *figures])
    return Table("The cells", [*map(str.capitalize, FACTORS), "Objects", *columns.values()], rows)


def _anova_table(cells: Sequence[Cell]) -> Table:
    (masks, left), (boxes, _) = (anova(cells, list(FACTORS), task) for task in TASKS)
    rows = [
        [" × ".join(pair[0].factors), pair[0].freedom, left]
        + [
            Missing("cannot tell") if value is None else Precise(value)
            for effect in pair
            for value in (effect.f, effect.p)
        ]
        for pair in zip(masks, boxes, strict=True)
    ]
    headers = ["Effect", "df", "Residual df", "Mask AP, F", "Mask AP, p", "Box AP, F", "Box AP, p"]
    return Table("Factorial ANOVA (section 4.2)", headers, rows, "Type II sums of squares.")


def _plots(cells: Sequence[Cell]) -> Picture:
    def means(task: str, factor: str, **fixed: str) -> list[float]:
        chosen = [cell for cell in cells if fixed.items() <= cell.items()]
        groups = ([cell[task] for cell in chosen if cell[factor] == level] for level in FACTORS[factor])
        return [float(np.mean(values)) if values else np.nan for values in groups]

    figure = Figure((12.5, 4.8), layout="constrained")
    panels = [(factor, "") for factor in FACTORS] + list(itertools.combinations(FACTORS, 2))
    for (task, name), row in zip(TASKS.items(), figure.subplots(2, len(panels), sharey="row"), strict=True):
        row[0].set_ylabel(f"{name} AP")
        for axes, (factor, other) in zip(row, panels, strict=True):
            if other:
                for level, marker in zip(FACTORS[other], "os^", strict=True):
                    axes.plot(means(task, factor, **{other: level}), marker=marker, label=level)
                axes.legend(title=other, fontsize=7, title_fontsize=7)
            else:
                axes.plot(means(task, factor), "ko-")
            axes.set(xticks=range(3), xticklabels=FACTORS[factor], xlabel=factor, xlim=(-0.3, 2.3))
            axes.grid(alpha=0.3)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=95)
    return Picture(
        buffer.getvalue(), "png", "Main effects and interactions (Figure 5): means over the cells with enough objects."
    )
