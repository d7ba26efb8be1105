"""A note of which model was used, from which that very model is opened later."""

import hashlib
import json
from pathlib import Path

from ..errors import HaistaError
from .checkpoints import find_checkpoint
from .opening import open_model
from .protocols import Segmenter

_BUNDLED = "bundled"


def model_record(source: Path | None) -> str:
    """Of a run's folder or a checkpoint, or else of the bundled model."""
    if source is None:
        return _BUNDLED
    path = find_checkpoint(source).resolve()
    return json.dumps({"path": str(path), "sha256": _digest(path)})


def open_recorded(record: str | None, device: str = "auto") -> Segmenter:
    """Refuses a model that is gone or has changed. Without a record it is the bundled one."""
    if record is None or record == _BUNDLED:
        return open_model(None, device).segmenter
    noted = json.loads(record)
    path = Path(noted["path"])
    if not path.is_file() or _digest(path) != noted["sha256"]:
        problem = "has changed" if path.is_file() else "is gone"
        raise HaistaError(
            f"{path}: this model has masks still to make, and {problem}; "
            "put it back, or name the one to use with `haista export --model`"
        )
    return open_model(path, device).segmenter


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
