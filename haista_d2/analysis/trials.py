"""A study's trials: whose they are, and who has finished. A sitting is one participant's trials in one study."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

type Trial = dict[str, Any]

CONDITIONS = ("fine", "rough", "strokes")


def sittings(trials: Iterable[Trial]) -> list[list[Trial]]:
    """Those of one folder or one export."""
    groups = defaultdict(list)
    for trial in trials:
        groups[trial["participant"], trial["reference"]].append(trial)
    return list(groups.values())


def is_complete(sitting: Sequence[Trial]) -> bool:
    """Whether the same objects were drawn in all three ways, which holds only at the end of the last."""
    first, *others = ({one["object"] for one in sitting if one["condition"] == name} for name in CONDITIONS)
    return bool(first) and all(objects == first for objects in others)


def distinct_sittings(sources: Iterable[Sequence[Trial]]) -> list[list[Trial]]:
    """Those of several folders and exports, each once.

    Names repeat between folders, and a folder may be a copy of another. So two sittings are one only if they have a
    trial in common, down to its time.
    """
    namesakes: dict[tuple[str, str], list[dict[tuple[str, str], Trial]]] = defaultdict(list)
    for trials in sources:
        for sitting in sittings(trials):
            steps = {(trial["object"], trial["condition"]): trial for trial in sitting}
            known = namesakes[sitting[0]["participant"], sitting[0]["reference"]]
            same = [other for other in known if any(other.get(step) == trial for step, trial in steps.items())]
            if same:
                same[0].update(steps)
            else:
                known.append(steps)
    return [list(steps.values()) for known in namesakes.values() for steps in known]
