"""The error that users are meant to read."""

import difflib
from collections.abc import Iterable, Sequence
from importlib.util import find_spec


class HaistaError(ValueError):
    """Bad input. The message is one line that names the file, the item and the remedy."""


class Stopped(KeyboardInterrupt):
    """A signal ended the work at a point from which it can go on."""

    def __init__(self, signal: int) -> None:
        self.status = 128 + signal  # as a shell reports it


def exit_status(stop: KeyboardInterrupt) -> int:
    return stop.status if isinstance(stop, Stopped) else 130


def nearest(word: str, words: Iterable[str]) -> str:
    """What a mistyped word most likely stands for, for a message."""
    return next(iter(difflib.get_close_matches(word, list(words), n=1, cutoff=0)), "none")


def some(items: Sequence[object], limit: int = 5) -> str:
    """The first few items, for a message."""
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + rest


def require_packages(extra: str, *names: str) -> None:
    if "detectron2" in names and not find_spec("detectron2"):
        raise HaistaError(
            "this needs Detectron2, which pip cannot supply; use ./run in a checkout, or run "
            f"`conda install -c conda-forge detectron2` and there `pip install '.[{extra}]'` in a checkout"
        )
    if missing := [name for name in names if not find_spec(name)]:
        raise HaistaError(f"this needs {', '.join(missing)}; add the `{extra}` extra, as in `pip install '.[{extra}]'`")
