"""A run's config.yaml names what to call. One from someone else's folder may name only what cannot run their code."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from ..errors import HaistaError
from ..modeling.targets import find_target
from .config_files import config_names, read_config
from .nodes import leaves

_PACKAGES = ("haista_d2.", "synthgen.", "detectron2.", "fvcore.", "torch.")
_HARMLESS = r"(detectron2\.data\.transforms|fvcore\.common\.param_scheduler|torch\.optim)\.[A-Z]\w*"
# Any other interpolation could build a call that no key shows.
_REFERENCE = r"\$\{(oc\.select:[\w.]+,)?[\w.]+\}|(?<!\\)\\\$\{"


def require_harmless(path: Path, cfg: DictConfig) -> None:
    """Refuses all but what the packaged configs call, and the libraries' transforms, schedules and optimisers."""

    def refusal(key: str, value: Any) -> HaistaError:
        return HaistaError(
            f"{path}: {key} is {value!r}, which can run code; if you trust the file, add --trust-config "
            "(in Python, trusted=True)"
        )

    unknown = {}
    for key, value in leaves(cfg, branches=True):
        name = key.rpartition(".")[2]
        # Proposals are pickles.
        if name == "proposal_files" or (isinstance(value, str) and "${" in re.sub(_REFERENCE, "", value)):
            raise refusal(key, value)
        if name == "_target_" and not (isinstance(value, str) and value.startswith(_PACKAGES) and "$" not in value):
            raise refusal(key, value)
        if name == "_target_" and not re.fullmatch(_HARMLESS, value):
            unknown[id(find_target(value))] = key, value
    packaged = _packaged_targets()
    while unknown and (target := next(packaged, None)):
        unknown.pop(id(target), None)
    for key, value in unknown.values():
        raise refusal(key, value)


def _packaged_targets() -> Iterator[Any]:
    # The usual ones first, because loading takes time.
    for name in sorted(config_names(), key=lambda name: not name.endswith("r18_fpn_cpu")):
        yield from (find_target(value) for key, value in leaves(read_config(name)) if key.endswith("._target_"))
