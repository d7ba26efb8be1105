"""What the engine asks of a meta-architecture that is no R-CNN."""

from abc import ABC, abstractmethod

from torch import nn

from ..weights.files import Weights


class Standalone(nn.Module, ABC):
    """Takes RGB, and normalises it with ImageNet's mean and deviation."""

    @abstractmethod
    def input_size(self) -> dict[str, int]:
        """For the checkpoint's description."""

    @abstractmethod
    def load_weights(self, weights: Weights, whole: bool) -> None:
        """Starts from the weights. With `whole`, they must be a finished model's of this kind."""
