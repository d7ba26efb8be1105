"""What surrounds every training run and evaluation: its log, and errors from other processes in one line."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import detectron2
import torch
from detectron2.utils import comm
from omegaconf import DictConfig, OmegaConf

from ..errors import HaistaError
from .log import logging_to
from .origin import chosen_keys, config_file

logger = logging.getLogger(__name__)


@contextmanager
def running(cfg: DictConfig) -> Iterator[None]:
    # About calls inside Detectron2, which a user can do nothing about.
    warnings.filterwarnings("ignore", "torch.meshgrid|TypedStorage is deprecated")
    versions = f"Detectron2 {detectron2.__version__}, PyTorch {torch.__version__}"
    overrides = " ".join(f"{key}={OmegaConf.select(cfg, key)}" for key in sorted(chosen_keys(cfg)))
    with relayed_errors(), logging_to(Path(cfg.train.output_dir)):
        logger.info(f"{versions}, {comm.get_world_size()} rank(s): {config_file(cfg)} {overrides}")
        yield


@contextmanager
def relayed_errors() -> Iterator[None]:
    """From a loader's worker or another rank, a message arrives at the end of that process's traceback."""
    try:
        yield
    except (HaistaError, RuntimeError, torch.multiprocessing.ProcessRaisedException) as error:
        if relayed := re.findall(r"(?:HaistaError|OSError): (.*)", str(error)):
            raise HaistaError(relayed[-1]) from None
        if re.search("gloo.*(Connection (closed|reset)|Broken pipe)", str(error)):
            raise HaistaError("another rank has ended; see its own message, and --resume") from None
        raise
