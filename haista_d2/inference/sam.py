"""SAM 2.1 (Ravi et al., 2024) through `transformers`: the zoom model's teacher, and its peer in the benchmarks."""

import numpy as np
import torch
from torch.nn.functional import interpolate
from transformers import Sam2Model

from ..errors import HaistaError
from .normalisation import PIXEL_MEAN, PIXEL_STD

_SIDE = 1024  # pixels: SAM stretches every photo to this square


class Sam:
    def __init__(self, name: str, device: torch.device, precision: torch.dtype) -> None:
        try:
            self.model = Sam2Model.from_pretrained(name, dtype=precision).eval()
        except OSError:
            raise HaistaError(
                f"{name}: could not fetch this model; check the network, or name a folder with it"
            ) from None
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-arg]

    @torch.inference_mode()
    def encode(self, image: np.ndarray) -> None:
        """Makes an H×W×3 uint8 RGB image the one that prompts refer to."""
        self.size = image.shape[:2]
        pixels = torch.from_numpy(image).to(self.model.device).permute(2, 0, 1)[None].float()
        pixels = interpolate(pixels, _SIDE, mode="bilinear", antialias=max(self.size) > _SIDE)
        pixels = (pixels - pixels.new_tensor(PIXEL_MEAN)[:, None, None]) / pixels.new_tensor(PIXEL_STD)[:, None, None]
        self.embeddings = self.model.get_image_embeddings(pixels.to(self.model.dtype))

    @torch.inference_mode()
    def decode(
        self, box: np.ndarray | None = None, points: np.ndarray | None = None, several: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """K×H×W logits and K estimates of their IoU, for a box (x0, y0, x1, y1) and N×2 points inside the object.

        K is 3 with `several`, and else 1.
        """
        scale, device = _SIDE / np.array(self.size[::-1]), self.model.device
        prompts = {}
        if box is not None:
            prompts["input_boxes"] = torch.tensor(box * np.tile(scale, 2), device=device).float()[None, None]
        if points is not None:
            prompts["input_points"] = torch.tensor(points * scale, device=device).float()[None, None]
        output = self.model(image_embeddings=self.embeddings, multimask_output=several, **prompts)
        logits = interpolate(output.pred_masks[0].float(), self.size, mode="bilinear")[0]
        return logits.cpu().numpy(), output.iou_scores[0, 0].float().cpu().numpy()
