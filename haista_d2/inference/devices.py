"""Which device a model uses, and at what precision."""

import logging
import re
from functools import cache
from pathlib import Path

import torch

from ..errors import HaistaError

logger = logging.getLogger(__name__)


def choose_device(name: str, option: str = "train.device") -> torch.device:
    """`auto` is CUDA where this PyTorch can run on a GPU, and else the CPU. `option` is where the name was given."""
    if not re.fullmatch(r"auto|(cpu|cuda)(:\d+)?", name):
        raise HaistaError(f"{option} is {name!r}; choose auto, cpu or cuda")
    device = torch.device("cuda" if name == "auto" else name)
    if device.type == "cpu" or not (obstacle := _cuda_obstacle(device)):
        return device
    if name != "auto":
        raise HaistaError(f"{option} is {name!r}, but {obstacle}; set it to cpu")
    if torch.cuda.is_available():
        logger.warning(f"The CPU is used, because {obstacle}")
    return torch.device("cpu")


def _cuda_obstacle(device: torch.device) -> str | None:
    if not torch.cuda.is_available():
        return "PyTorch finds no GPU"
    if device.index and device.index >= torch.cuda.device_count():
        return f"PyTorch finds only {torch.cuda.device_count()} GPU(s)"
    # AMD's builds name their targets otherwise, and are not checked.
    targets = re.findall(r"\b(sm|compute)_(\d+)(\d)([a-z]?)", " ".join(torch.cuda.get_arch_list()))
    major, minor = capability = torch.cuda.get_device_capability(device)
    if targets and not any(_runs_on(capability, *target) for target in targets):
        return f"this build of PyTorch has no kernels for a GPU of compute capability {major}.{minor}"
    return None


def _runs_on(capability: tuple[int, int], kind: str, major: str, minor: str, suffix: str) -> bool:
    """CUDA's rules: a binary (sm) runs on later cards of its generation, and PTX (compute) on all later cards."""
    built_for = int(major), int(minor)
    if suffix == "a":  # for that one architecture
        return built_for == capability
    is_portable = kind == "compute" and not suffix
    return built_for <= capability and (is_portable or built_for[0] == capability[0])


def choose_precision(device: torch.device, mixed: bool = True) -> torch.dtype:
    """The type that layers compute in. Where bfloat16 would be emulated, it is slower than float32."""
    if not mixed:
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if _cpu_has_bfloat16() else torch.float32


@cache
def _cpu_has_bfloat16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    # Detectron2's builds come with a PyTorch that has no public way to ask.
    flags = Path("/proc/cpuinfo")
    return flags.is_file() and "avx512_bf16" in flags.read_text("utf-8").split()


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    mixed = precision != torch.float32
    return torch.autocast(device.type, precision if mixed else None, enabled=mixed)
