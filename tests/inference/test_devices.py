import pytest
import torch

from haista_d2 import HaistaError
from haista_d2.inference.devices import choose_device, choose_precision


@pytest.mark.parametrize(
    ("built_for", "card", "works"),
    [
        ("sm_75 sm_80 sm_90", (8, 6), True),
        ("sm_75 sm_80 sm_90", (6, 1), False),
        ("sm_75 sm_80 sm_90", (12, 0), False),
        ("sm_75 sm_80 compute_90", (12, 0), True),
        ("sm_86 compute_90", (8, 0), False),
        ("sm_100 sm_120", (12, 1), True),
        ("sm_100a compute_90a", (10, 3), False),
        ("sm_90a", (9, 0), True),
        ("gfx90a gfx942", (9, 4), True),
    ],
)
def test_auto_is_cuda_only_where_pytorch_has_kernels_for_the_card(monkeypatch, built_for, card, works):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built_for.split)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: card)
    assert choose_device("auto").type == ("cuda" if works else "cpu")
    if not works:
        with pytest.raises(HaistaError, match=r"no kernels .* capability \d+\.\d; set it to cpu"):
            choose_device("cuda")


@pytest.mark.parametrize(("name", "cause"), [("cuda", "finds no GPU"), ("gpu", "choose"), ("cuda:x", "choose")])
def test_a_device_that_is_not_there(monkeypatch, name, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(HaistaError, match=cause):
        choose_device(name)


def test_a_cpu_computes_in_bfloat16_where_pytorchs_own_probe_finds_it():
    expected = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    assert choose_precision(torch.device("cpu")) == expected
    assert choose_precision(torch.device("cpu"), mixed=False) == torch.float32
