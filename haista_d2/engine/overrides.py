"""KEY=VALUE overrides that refuse mistakes and leave paths alone."""

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ..errors import HaistaError, nearest
from .config_files import split_override

_PATH_ENDINGS = ("_json", "_images", "_dir", "_checkpoint")


def apply_overrides(cfg: DictConfig, overrides: Sequence[str]) -> set[str]:
    """Applies `key=value`, and `+key=value` for a key that the config leaves out. Returns the keys."""
    keys = set()
    for override in overrides:
        key, text = split_override(override)
        adding, key = key.startswith("+"), key.lstrip("+").replace("[", ".").replace("]", "")
        known = dict(leaves(cfg, branches=True))
        parent = key.rpartition(".")[0]
        if key not in known and not (adding and (not parent or isinstance(known.get(parent), dict))):
            raise HaistaError(
                f"{key}: not in the config; the nearest key is {nearest(key, known)} (+KEY=VALUE adds a new one)"
            )
        current = OmegaConf.select(cfg, key, throw_on_resolution_failure=False)
        OmegaConf.update(cfg, key, _parse(key, text, current), merge=True)
        keys.add(key)
    return keys


def leaves(node: Any, branches: bool = False, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key with its unresolved value."""
    if isinstance(node, DictConfig | ListConfig):
        node = OmegaConf.to_container(node)
    for name, value in node.items() if isinstance(node, dict) else enumerate(node):
        nested = isinstance(value, dict | list)
        if branches or not nested:
            yield f"{prefix}{name}", value
        if nested:
            yield from leaves(value, branches, f"{prefix}{name}.")


def literal(text: str) -> str:
    """Text that OmegaConf will not take for an interpolation."""
    return text.replace("${", r"\${")


def _parse(key: str, text: str, current: Any) -> Any:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    bare = text[1:-1] if quoted else text
    if key.endswith(_PATH_ENDINGS):
        if text in ("None", "null"):
            return ""
        return literal(str(Path(bare).expanduser()) if bare.startswith(("~/", "~\\")) or bare == "~" else bare)
    is_text = isinstance(current, str)
    if quoted or (is_text and not text.startswith(("[", "(")) and text not in ("None", "null")):
        return bare
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        try:
            value = next(leaves(OmegaConf.from_dotlist([f"value={text}"]), branches=True))[1]
        except (YAMLError, OmegaConfBaseException):
            raise HaistaError(f"{key}: cannot read {text!r}; write it as in Python, or in quotes") from None
    if value is None or "${" in text:
        return value
    if isinstance(current, bool) and value not in (True, False):
        raise HaistaError(f"{key}: {text!r} is not a truth value; write True or False")
    if type(current) in (int, float) and not isinstance(value, int | float | list | tuple):
        raise HaistaError(f"{key}: {text!r} is not a number; give one such as {current}")
    return value
