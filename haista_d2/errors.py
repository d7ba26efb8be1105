"""The error that users are meant to read."""

from collections.abc import Sequence


class HaistaError(ValueError):
    """Bad input. The message is one line that names the file, the item and the remedy."""


def some(items: Sequence[object], limit: int = 5) -> str:
    """The first few items, for a message."""
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + rest
