"""The evaluations that a run's folder holds, and what each one is. Nothing in the folder is executed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ..errors import HaistaError
from ..formats import read_psob
from ..formats.provenance import is_circular
from .matches import MATCHES, Matches, read_evaluation

HAISTA, REDRAWN, BLANK = "HAISTA", "HAISTA, redrawn by the zoom model", "HAISTA with a blank map"
RGB, PICKED, MASK2FORMER = "Mask R-CNN", "Mask R-CNN, picked by the strokes", "Mask2Former"
ZOOM, JOINED = "Zoom model", "Joined strokes"
_KINDS = {"HaistaRCNN": HAISTA, "MaskRCNN": RGB, "HaistaZoom": ZOOM, "JoinedStrokes": JOINED}
# What each kind has to beat.
CONTROLS = {
    HAISTA: (RGB, PICKED, JOINED, MASK2FORMER, BLANK),
    REDRAWN: (HAISTA, JOINED),
    ZOOM: (JOINED,),
    PICKED: (RGB,),
    MASK2FORMER: (RGB,),
}


@dataclass(frozen=True)
class Evaluation:
    run: str
    kind: str
    backbone: str
    copy_paste: bool
    style: str  # of the simulated strokes; empty for stored ones
    facts: dict[str, Any]
    tasks: dict[str, Matches]

    @property
    def model(self) -> str:
        details = ", ".join(filter(None, (self.backbone, "copy-paste" if self.copy_paste else "")))
        return f"{self.kind} ({details})" if details else self.kind

    @property
    def name(self) -> str:
        return f"{self.model}: {self.run}"

    @property
    def knows_groups(self) -> bool:
        """Whether it is told which strokes belong together."""
        return self.kind in (ZOOM, JOINED) or "picked" in self.kind

    @property
    def data(self) -> str:
        classes = f"{count} classes" if (count := self.facts["classes"]) > 1 else "one class"
        return f"{Path(self.facts['file']).name}, {classes}"

    @property
    def strokes(self) -> str:
        kinds = " and ".join(f"{source} strokes on {count} objects" for source, count in self.facts["strokes"].items())
        kinds = kinds.replace("unknown strokes", "strokes of unknown source")
        return f"{kinds} ({self.style})" if self.style and kinds else kinds


def is_run(path: Path) -> bool:
    return (path / "config.yaml").is_file()


def read_runs(folders: Iterable[Path]) -> list[Evaluation]:
    """Of repeated evaluations, only the last."""
    paths = list(dict.fromkeys(folder.resolve() for folder in folders))
    found = {}
    for path in paths:
        # As much of the path as tells the runs apart.
        depth = 1
        while any(other != path and other.parts[-depth:] == path.parts[-depth:] for other in paths):
            depth += 1
        inner = [path] if (path / MATCHES).is_file() else [file.parent for file in path.glob(f"inference*/{MATCHES}")]
        if not inner:
            raise HaistaError(
                f"{path}: holds no evaluation by AP; leave it out, or run `haista train --config-file "
                f"{path / 'config.yaml'} --eval-only data.val_json=FILE data.val_images=FOLDER`"
            )
        for folder in sorted(inner, key=lambda folder: (folder / MATCHES).stat().st_mtime_ns):
            one = _read("/".join(path.parts[-depth:]), folder if is_run(folder) else path, folder)
            for example in one.facts["examples"]:
                # Data that the run made has moved with it.
                _, generated, rest = example["photo"].partition("generated_data")
                if generated and (path / generated).is_dir():
                    example["photo"] = str(path / generated) + rest
            found[one.name, one.facts["benchmark"]] = one
    return list(found.values())


def circular_scored(evaluation: Evaluation) -> int:
    """How many objects it scored against masks that a model made from their own strokes.

    Only one that does not say how many it left out can have done so, and only its file tells, if that is still there.
    """
    facts = evaluation.facts
    if "circular" in facts or not (facts["stored_strokes"] and facts["strokes"] and Path(facts["file"]).is_file()):
        return 0
    return sum(map(is_circular, read_psob(facts["file"], strict=False).annotations))


def _read(run: str, configured: Path, folder: Path) -> Evaluation:
    facts, tasks = read_evaluation(folder)
    try:
        config = yaml.safe_load((configured / "config.yaml").read_bytes())
        model, loaders = config["model"], config["dataloader"]
        name = model["_target_"].rpartition(".")[2]
        mapper, evaluator = loaders["test"]["mapper"], loaders["evaluator"]
    except (yaml.YAMLError, KeyError, TypeError):
        raise HaistaError(f"{configured / 'config.yaml'}: is not a run's config; restore it") from None
    variants = {
        " with a blank map": mapper.get("blank"),
        ", picked by the strokes": evaluator.get("pick_by_strokes"),
        ", redrawn by the zoom model": evaluator.get("redraw"),
    }
    kind = _KINDS.get(name, name) + "".join(words for words, applies in variants.items() if applies)
    stages = model.get("backbone", {}).get("bottom_up", {}).get("stages", {})
    family = "X" if stages.get("num_groups", 1) > 1 else "R"
    backbone = f"{family}{stages['depth']}" if "depth" in stages else ""
    copy_paste = bool(backbone and loaders["train"].get("copy_paste"))
    style = "" if facts["stored_strokes"] else re.sub(r"^\{.*", "own style", str(mapper.get("style") or ""))
    return Evaluation(run, kind, backbone, copy_paste, style, facts, tasks)
