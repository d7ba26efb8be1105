"""The zoom model's network: half a ResNet-18, attention over the whole crop, and a light U-Net decoder.

It has no batch norms. The ResNet's are folded into its filters, so any batch of any crop size trains alike.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..checkpoints import Description
from ..normalisation import PIXEL_MEAN, PIXEL_STD
from .semantics import GRID, SemanticNetwork
from .settings import Settings
from .transformer import Block
from .view import EDGE_CHANNELS, GESTURE_CHANNELS, NEUTRAL

_WAVES = 6  # frequencies that give each position in the crop its code
_SEMANTICS = (192, 96, 1)  # channels for the tokens, for the decoder, and for the logits


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2)


class _Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.conv2 = _conv(inputs, outputs, 3, stride), _conv(outputs, outputs, 3)
        self.shortcut = _conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(self.conv1(x).relu_()).add_(self.shortcut(x)).relu_()


class _Up(nn.Module):
    """Doubles the resolution, and adds the encoder's features."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = _conv(coarse, outputs, 1), _conv(fine, outputs, 1)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.fine(fine).add_(F.interpolate(self.coarse(coarse), scale_factor=2, mode="bilinear"))


class _GestureLayers(nn.Module):
    """They start out silent, so that they can be added to a trained network."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(GESTURE_CHANNELS - EDGE_CHANNELS, 64, 4, 4, bias=False)
        self.semantics = SemanticNetwork(sum(_SEMANTICS))
        self.predictor = nn.Linear(GESTURE_CHANNELS - 3 + _SEMANTICS[0], 64, bias=False)
        nn.init.zeros_(self.stem.weight)
        nn.init.zeros_(self.predictor.weight)


class ZoomNetwork(nn.Module):
    """Without `gestures` it takes edge strokes alone, and has no semantic network."""

    def __init__(self, gestures: bool) -> None:
        super().__init__()
        self.bottom_up = nn.ModuleDict(
            {
                "stem": nn.ModuleDict({"conv1": _conv(3, 64, 7, 2)}),
                "res2": nn.Sequential(_Residual(64, 64), _Residual(64, 64)),
                "res3": nn.Sequential(_Residual(64, 128, 2), _Residual(128, 128)),
                "res4": nn.Sequential(_Residual(128, 256, 2), _Residual(256, 256)),
            }
        )
        # The first layers see colours alone and stay as ImageNet left them, which spares their backward pass.
        self.bottom_up["stem"].requires_grad_(False)
        self.bottom_up["res2"].requires_grad_(False)
        self.guide_stem, self.guides4 = _conv(EDGE_CHANNELS, 32, 4, 2), _conv(32, 64, 3, 2)
        self.guides16 = nn.Conv2d(64, 192, 4, 4)
        self.tokens, self.places = _conv(256, 192, 1), nn.Linear(4 * _WAVES, 192)
        self.context = nn.Sequential(*(Block(192) for _ in range(3)), nn.LayerNorm(192))
        self.up8, self.merge8 = _Up(192, 128, 96), _Residual(96, 96)
        self.up4, self.merge4 = _Up(96, 64, 64), _Residual(64, 64)
        self.up2, self.merge2 = _Up(64, 64, 32), _conv(32, 32, 3)
        self.logits = nn.Linear(32, 2 * 2)
        self.iou_predictor = nn.Sequential(nn.Linear(192 + 2, 64), nn.ReLU(), nn.Linear(64, 1))
        self.gestures = _GestureLayers() if gestures else None
        guides = (GESTURE_CHANNELS if gestures else EDGE_CHANNELS) - 3
        self.mean: Tensor
        self.gain: Tensor
        self.register_buffer("mean", torch.tensor([*PIXEL_MEAN, 0, *[NEUTRAL] * (guides - 1)]), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor([*PIXEL_STD, *[64] * guides]), persistent=False)

    def forward(self, views: Tensor, semantic: Sequence[bool] = ()) -> tuple[Tensor, Tensor]:
        """From N×S×S×C uint8, the logits of the N×S×S masks and of N estimates of their IoU, as float32.

        `semantic` says which of the views also go through the semantic network.
        """
        x = self.normalised(views)
        return self.segment(x, self.semantics(x, semantic).contiguous(memory_format=torch.channels_last))

    def silence(self, count: int) -> Tensor:
        """What stands for the semantic network's output where that does not run."""
        return self.mean.new_zeros(count, sum(_SEMANTICS), GRID, GRID)

    def semantics(self, views: Tensor, wanted: Sequence[bool]) -> Tensor:
        output = self.silence(len(views))
        if self.gestures and any(wanted):
            chosen = torch.tensor(wanted, device=views.device)
            output[chosen] = self.gestures.semantics(views[chosen]).to(output.dtype)
        return output

    def normalised(self, views: Tensor) -> Tensor:
        channels = views.permute(0, 3, 1, 2).to(self.mean.dtype)
        return channels.sub_(self.mean[:, None, None]).mul_(self.gain[:, None, None])

    def segment(self, views: Tensor, semantics: Tensor) -> tuple[Tensor, Tensor]:
        """As `forward`, from normalised views and their `semantics`."""
        for_tokens, for_decoder, for_logits = semantics.split(_SEMANTICS, 1)
        colours2 = self.bottom_up["stem"]["conv1"](views[:, :3]).relu_()  # type: ignore[index]
        guides2 = self.guide_stem(views[:, :EDGE_CHANNELS]).relu_()
        guides4 = self.guides4(guides2)
        if self.gestures:
            guides4 = guides4 + self.gestures.stem(views[:, EDGE_CHANNELS:])
        features4 = self.bottom_up["res2"](F.max_pool2d(colours2, 3, 2, 1)) + guides4
        features8 = self.bottom_up["res3"](features4)
        grid = self.tokens(self.bottom_up["res4"](features8)) + self.guides16(guides4.relu())
        grid = self._with(grid, for_tokens)

        positions = self.places(_position_codes(grid.shape[-1]).to(grid)[None])
        tokens = self.context(grid.flatten(2).transpose(1, 2) + positions).to(grid.dtype)
        x = tokens.unflatten(1, grid.shape[2:]).permute(0, 3, 1, 2)
        x = self.merge8(self._with(self.up8(x, features8), for_decoder))
        x = self.merge4(self.up4(x, features4))
        x = self.merge2(self.up2(x, colours2).add_(guides2).relu_()).relu_()
        # Each position answers for its 2×2 pixels.
        blocks = self.logits(x.permute(0, 2, 3, 1)).float().permute(0, 3, 1, 2)
        logits = self._with(F.pixel_shuffle(blocks, 2), for_logits)[:, 0]
        return logits, self._score(logits.detach(), tokens.detach(), views, for_tokens.detach())

    def _with(self, features: Tensor, semantics: Tensor) -> Tensor:
        if not self.gestures:
            return features
        return features + F.interpolate(semantics, features.shape[2:], mode="bilinear").to(features.dtype)

    def _score(self, logits: Tensor, tokens: Tensor, views: Tensor, semantics: Tensor) -> Tensor:
        # How much of the mask the network is unsure of foretells its IoU better than any feature.
        probabilities = logits[:, ::2, ::2].sigmoid()
        area, doubt = probabilities.mean((1, 2)) + 1e-4, (probabilities * (1 - probabilities)).mean((1, 2)) + 1e-5
        summary = torch.cat([tokens.mean(1), torch.stack([area, doubt / area], 1).log().to(tokens)], 1)
        hidden = self.iou_predictor[0](summary[:, None])
        if self.gestures:
            # A mask with crisp edges can still be another object's, and more often after a click than after strokes.
            guides = views[:, 3:, ::4, ::4].amax((2, 3))
            hidden = hidden + self.gestures.predictor(torch.cat([guides, semantics.mean((2, 3))], 1)[:, None])
        return self.iou_predictor[2](hidden.relu())[:, 0, 0].float() - (3 * doubt / area).log()


class ZoomModel(nn.Module):
    """The network under the name that checkpoints have for it, with the settings that it was trained for."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings, self.network = settings, ZoomNetwork(settings.gestures)

    @staticmethod
    def described(description: Description) -> "ZoomModel":
        return ZoomModel(Settings.described(description))

    @property
    def device(self) -> torch.device:
        return self.network.mean.device


def _position_codes(side: int) -> Tensor:
    """side²×(4 × _WAVES) sines and cosines of each token's position, as a fraction of the crop whatever its size."""
    angles = ((torch.arange(side) + 0.5) / side * torch.pi)[:, None] * torch.arange(1, _WAVES + 1)
    waves = torch.cat([angles.sin(), angles.cos()], 1)
    rows, columns = waves[:, None].expand(-1, side, -1), waves[None].expand(side, -1, -1)
    return torch.cat([rows, columns], 2).flatten(0, 1)
