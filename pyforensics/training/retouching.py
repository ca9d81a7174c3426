"""Changes of tone, sharpness and grain."""

from __future__ import annotations

import cv2
import numpy as np

from pyforensics.training.cameras import Rng, log_uniform, sharpened, white_noise


def _saturation(factor: float) -> np.ndarray:
    return factor * np.eye(3) + (1 - factor) / 3


def saturated(pixels: np.ndarray, factor: float) -> np.ndarray:
    return cv2.transform(pixels, _saturation(factor))


def regraded(pixels: np.ndarray, rng: Rng, strength: float) -> np.ndarray:
    vividness, contrast = log_uniform(rng, 0.7, 1.7) ** strength, log_uniform(rng, 0.75, 1.4) ** strength
    colours = _saturation(vividness) + rng.normal(0, 0.03 * strength, (3, 3))
    offset = (1 - contrast) * rng.uniform(0, 110)
    return cv2.transform(pixels, np.column_stack([colours * contrast, [offset] * 3]))


def dulled(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    """As dusk, haze or a soft lens leave a scene."""
    contrast = log_uniform(rng, 0.3, 0.85)
    colours = _saturation(log_uniform(rng, 0.4, 1.1)) * contrast * rng.normal(1, 0.05, (3, 1))
    haze = (1 - contrast) * 200 * rng.random() ** 2
    pixels = cv2.transform(pixels, np.column_stack([colours, [haze] * 3]))
    if rng.random() < 0.4:
        pixels = cv2.GaussianBlur(pixels, (0, 0), log_uniform(rng, 0.5, 1.5))
    return grained(pixels, rng) if rng.random() < 0.4 else pixels


def grained(pixels: np.ndarray, rng: Rng, strongest: float = 3) -> np.ndarray:
    grain = white_noise(pixels.shape[0], pixels.shape[1], rng) * log_uniform(rng, 0.7, strongest)
    return cv2.add(pixels, cv2.merge([grain] * 3), dtype=cv2.CV_8U)


def retouched(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    """A change to the whole picture, which says nothing about its scene."""
    kind = rng.random()
    if kind < 0.3:
        return sharpened(pixels, rng.uniform(0.6, 2), rng.uniform(0.2, 1.2))
    if kind < 0.65:
        return regraded(pixels, rng, strength=0.8)
    if kind < 0.8:
        return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return grained(pixels, rng, strongest=5)
