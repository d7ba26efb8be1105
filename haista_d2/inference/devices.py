"""Which device a model uses, and at what precision."""

import torch

from ..errors import HaistaError


def choose_device(name: str, option: str = "train.device") -> torch.device:
    """`auto` is CUDA where there is a GPU, and else the CPU. `option` is where the name was given."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.partition(":")[0] not in ("cpu", "cuda"):
        raise HaistaError(f"{option} is {name!r}; choose auto, cpu or cuda")
    if name != "cpu" and not torch.cuda.is_available():
        raise HaistaError(f"{option} is {name!r}, but PyTorch finds no GPU; set it to cpu")
    return torch.device(name)


def choose_precision(device: torch.device, mixed: bool = True) -> torch.dtype:
    """The type that layers compute in. Where bfloat16 would be emulated, it is slower than float32."""
    if not mixed:
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    mixed = precision != torch.float32
    return torch.autocast(device.type, precision if mixed else None, enabled=mixed)
