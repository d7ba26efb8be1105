"""The callables that a LazyConfig names."""

import sys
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


def target_name(target: Callable[..., Any]) -> str:
    """The shortest dotted name of a callable, which is the one least likely to change."""
    packages = target.__module__.split(".")
    for depth in range(1, len(packages)):
        package = ".".join(packages[:depth])
        if getattr(sys.modules.get(package), target.__qualname__, None) is target:
            return f"{package}.{target.__qualname__}"
    return f"{target.__module__}.{target.__qualname__}"
