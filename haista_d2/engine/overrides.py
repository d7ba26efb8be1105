"""KEY=VALUE overrides that refuse mistakes and leave paths alone."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ..errors import HaistaError, nearest
from .config_files import split_override
from .nodes import leaves, literal
from .paths import PATH_ENDINGS


def apply_overrides(cfg: DictConfig, overrides: Sequence[str]) -> set[str]:
    """Applies `key=value`, and `+key=value` for a key that the config leaves out. Returns the keys."""
    keys = set()
    for override in overrides:
        key, text = split_override(override)
        adding = key.startswith("+")
        key = key.lstrip("+").replace("[", ".").replace("]", "")
        known = dict(leaves(cfg, branches=True))
        parent = key.rpartition(".")[0]
        can_be_added = not parent or isinstance(known.get(parent), dict)
        if key not in known and not (adding and can_be_added):
            raise HaistaError(
                f"{key}: not in the config; the nearest key is {nearest(key, known)} (+KEY=VALUE adds a new one)"
            )
        current = OmegaConf.select(cfg, key, throw_on_resolution_failure=False)
        OmegaConf.update(cfg, key, _parse(key, text, current), merge=True)
        keys.add(key)
    return keys


def _parse(key: str, text: str, current: Any) -> Any:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    bare = text[1:-1] if quoted else text
    if key.endswith(PATH_ENDINGS):
        if text in ("None", "null"):
            return ""
        in_home = bare.startswith(("~/", "~\\")) or bare == "~"
        return literal(Path(bare).expanduser() if in_home else bare)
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
