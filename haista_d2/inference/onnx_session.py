"""Opens an ONNX file of `haista pack` in ONNX Runtime."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import onnxruntime

from ..errors import HaistaError
from .checkpoints import Description, check_description

_MOST_THREADS = 8  # The crops are too small to keep more busy.


@dataclass(frozen=True)
class Session:
    path: Path
    description: Description
    runtime: onnxruntime.InferenceSession


def open_session(path: Path) -> Session:
    try:
        # From bytes, so that the file cannot name other files to be read.
        runtime = start_runtime(path.read_bytes())
        description = json.loads(runtime.get_modelmeta().custom_metadata_map.get("description", "null"))
    except OSError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common class.
        raise HaistaError(f"{path}: is damaged, or no ONNX model ({type(error).__name__}); fetch it again") from None
    if description is None:
        raise HaistaError(f"{path}: does not describe its model; give a file that `haista pack` wrote")
    check_description(path, description)
    return Session(path, description, runtime)


def start_runtime(model: bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(asked) if asked.isdecimal() else min(os.process_cpu_count() or 1, _MOST_THREADS)
    # Between calls the cores belong to the caller.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4  # Errors are raised anyway.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
