"""The transformer block that the zoom model's networks share."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F


class Block(nn.Module):
    """Attention and a two-layer perceptron, on N×T×C tokens."""

    def __init__(
        self, width: int, head: int = 48, expansion: int = 2, activation: Callable[[Tensor], Tensor] = F.relu
    ) -> None:
        super().__init__()
        self.head, self.activation = head, activation
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand, self.reduce = nn.Linear(width, expansion * width), nn.Linear(expansion * width, width)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(x)).unflatten(2, (3, -1, self.head)).permute(2, 0, 3, 1, 4)
        # Written out, because on a CPU the fused kernel's backward pass is several times slower.
        weights = (query * self.head**-0.5 @ key.mT).softmax(-1)
        x = x + self.mix((weights @ value).transpose(1, 2).flatten(2))
        return x + self.reduce(self.activation(self.expand(self.norm2(x))))
