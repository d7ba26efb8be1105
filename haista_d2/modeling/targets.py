"""The callables that a LazyConfig names."""

from collections.abc import Callable
from typing import Any

from detectron2.utils.registry import locate

from ..errors import HaistaError


def find_target(target: str | Callable[..., Any]) -> Callable[..., Any]:
    """What a LazyCall calls. A YAML config has its dotted name, and a Python config the thing itself."""
    try:
        return locate(target) if isinstance(target, str) else target
    except ImportError:
        raise HaistaError(f"{target}: cannot be imported; install its package, or correct the config") from None
