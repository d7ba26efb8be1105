import pytest
import torch

from haista_d2.engine.muon import MuonAdamW, orthogonalise


@pytest.mark.parametrize("shape", [(16, 144), (200, 30)])
def test_orthogonalising_comes_near_the_exact_answer(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * torch.linspace(0.1, 3, shape[1]) * 1e-4
    u, _, v = torch.linalg.svd(matrix, full_matrices=False)
    result = orthogonalise(matrix).float()
    assert torch.linalg.svdvals(result).sub(0.95).abs().max() < 0.3
    assert torch.cosine_similarity(result.flatten(), (u @ v).flatten(), 0) > 0.97


def test_steps_match_pytorchs_muon_and_adamw():
    torch.manual_seed(0)
    start = [torch.randn(16, 8, 3, 3).to(memory_format=torch.channels_last), torch.randn(16)]
    ours = [value.clone().requires_grad_() for value in start]
    theirs = [start[0].flatten(1).clone().requires_grad_(), start[1].clone().requires_grad_()]
    optimizers = [
        MuonAdamW([{"params": ours[:1], "muon": True}, {"params": ours[1:]}], lr=0.01, weight_decay=0.1),
        # PyTorch's updates are half the size.
        torch.optim.Muon(theirs[:1], lr=0.02, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[1:], lr=0.01, weight_decay=0.1),
    ]
    for _ in range(4):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.reshape(other.shape).clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours[0].flatten(1) - theirs[0]).norm() < 0.05 * (ours[0] - start[0]).norm()
    assert torch.allclose(ours[1], theirs[1], atol=1e-6)
