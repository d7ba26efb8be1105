"""Tells which object a vague gesture means, from frozen DINOv2 features (Oquab et al., 2024) of the crop."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .transformer import Block
from .view import GESTURE_CHANNELS, HULL, INSIDE, OUTSIDE, PREVIOUS

GRID, PATCH = 12, 14  # tokens along a side, and a token's pixels
_FEATURES, _WIDTH = 384, 192
TAPS = (4, 7, 10)  # The blocks of DINOv2 whose output is read. The later ones are left out.
_PROMPTS = [INSIDE, OUTSIDE, HULL, PREVIOUS]
_DETAIL = 4  # cells of the guides along a token's side


class Dino(nn.Module):
    """ViT-S/14. Its layer scales are folded into the layers before them."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, _FEATURES, PATCH, PATCH)
        self.class_token = nn.Parameter(torch.zeros(_FEATURES))
        self.positions = nn.Parameter(torch.zeros(GRID**2, _FEATURES))
        self.blocks = nn.ModuleList(Block(_FEATURES, 64, 4, F.gelu) for _ in range(TAPS[-1]))
        for module in self.modules():
            if isinstance(module, nn.LayerNorm):
                module.eps = 1e-6

    def forward(self, colours: Tensor) -> list[Tensor]:
        """From N×3×S×S normalised colours, N×GRID²×C features of each tap."""
        patches = self.patches(F.interpolate(colours, (GRID * PATCH,) * 2, mode="bilinear")).flatten(2).mT
        x = torch.cat([self.class_token.expand(patches.shape[0], 1, -1), patches + self.positions], 1)
        taps = []
        for number, block in enumerate(self.blocks, 1):
            x = block(x)
            if number in TAPS:
                taps.append(F.layer_norm(x[:, 1:], (_FEATURES,)))
        return taps


class SemanticNetwork(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.dino = Dino().requires_grad_(False)
        self.features = nn.Linear(len(TAPS) * _FEATURES, _WIDTH)
        self.similarity_stem = nn.Linear(len(TAPS) * len(_PROMPTS), _WIDTH)
        self.guide_stem = nn.Conv2d(GESTURE_CHANNELS - 3, _WIDTH, _DETAIL, _DETAIL)
        self.position_stem = nn.Embedding(GRID**2, _WIDTH)
        self.blocks = nn.Sequential(*(Block(_WIDTH) for _ in range(3)), nn.LayerNorm(_WIDTH))
        self.predictor = nn.Linear(_WIDTH, outputs)
        nn.init.normal_(self.position_stem.weight, std=0.1)
        # It starts out silent, so that it can be added to a trained network.
        nn.init.zeros_(self.predictor.weight)
        nn.init.zeros_(self.predictor.bias)

    def forward(self, x: Tensor) -> Tensor:
        """From N×C×S×S normalised views, N×outputs×GRID×GRID."""
        taps = self.dino(x[:, :3])
        cells = F.interpolate(x, (GRID * _DETAIL,) * 2, mode="bilinear")
        # The high power picks the tokens that lie right under a stroke.
        weights = F.avg_pool2d(cells[:, _PROMPTS].relu().square().square().square(), _DETAIL).flatten(2)
        similarities = torch.cat([_similarities(tap, weights) for tap in taps], 2)
        tokens = self.features(torch.cat(taps, 2)) + self.similarity_stem(3 * similarities)
        tokens = tokens + self.guide_stem(cells[:, 3:]).flatten(2).mT + self.position_stem.weight
        return self.predictor(self.blocks(tokens)).mT.unflatten(2, (GRID, GRID))


def _similarities(features: Tensor, weights: Tensor) -> Tensor:
    """N×T×K cosines between each of N×T×C features and each of their means under N×K×T weights."""
    directions = F.normalize(features - features.mean(1, keepdim=True), dim=2, eps=1e-3)
    return directions @ F.normalize(weights @ directions, dim=2, eps=1e-3).mT
