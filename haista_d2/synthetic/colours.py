"""Textures, recolouring and soft pasting of uint8 RGB images."""

import cv2
import numpy as np


def paste(image: np.ndarray, cover: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The image with `cover` over it wherever the mask is true, with an edge as soft as a photo's."""
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (5, 5), rng.uniform(0.4, 1.1))
    return cv2.blendLinear(cover, image, alpha, 1 - alpha)


def texture(image: np.ndarray, size: tuple[int, ...], rng: np.random.Generator, smallest: float) -> np.ndarray:
    """A random part of an image, from `smallest` times its sides to all of it, stretched to (H, W)."""
    part = np.ceil(np.array(image.shape[:2]) * smallest ** rng.random()).astype(int)
    y, x = rng.integers(0, image.shape[:2] - part + 1)
    return cv2.resize(image[y : y + part[0], x : x + part[1]], (size[1], size[0]))


def recoloured(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another saturation, white balance, contrast and brightness; now and then grey, or with its channels swapped."""
    saturation = 0 if rng.random() < 0.05 else rng.uniform(0.6, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    mix = mix[rng.permutation(3)] if rng.random() < 0.15 else mix
    contrast = rng.uniform(0.65, 1.25)
    gains = contrast * rng.normal(1, 0.05, (3, 1))
    return cv2.transform(image, np.column_stack([gains * mix, np.full(3, (1 - contrast) * 110 + rng.normal(0, 14))]))
