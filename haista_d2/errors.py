"""The error that users are meant to read."""

import difflib
from collections.abc import Iterable, Sequence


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
