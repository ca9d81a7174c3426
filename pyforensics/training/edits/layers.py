"""A layer as an editor has it: pixels with a soft selection, matched to the picture below and laid on it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pyforensics.training.cameras import Rng, log_uniform, sharpened
from pyforensics.training.retouching import grained

MARGIN = 14  # pixels around a selection, for its feather


@dataclass(frozen=True)
class Layer:
    pixels: np.ndarray
    alpha: np.ndarray  # float32
    top: int = 0
    left: int = 0

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.alpha.shape[0]), slice(self.left, self.left + self.alpha.shape[1])

    def within(self, shape: tuple[int, int]) -> Layer:
        """Without what lies outside a picture of that shape."""
        top, left = max(0, self.top), max(0, self.left)
        part = np.s_[top - self.top : shape[0] - self.top, left - self.left : shape[1] - self.left]
        return Layer(np.ascontiguousarray(self.pixels[part]), np.ascontiguousarray(self.alpha[part]), top, left)

    def reduced(self, factor: float) -> Layer:
        size = [max(1, round(side / factor)) for side in self.alpha.shape[::-1]]
        pixels, alpha = (cv2.resize(part, size, interpolation=cv2.INTER_AREA) for part in (self.pixels, self.alpha))
        return Layer(pixels, alpha, round(self.top / factor), round(self.left / factor))

    def lay_on(self, picture: np.ndarray) -> None:
        below = np.ascontiguousarray(picture[self.slices])
        picture[self.slices] = cv2.blendLinear(np.ascontiguousarray(self.pixels), below, self.alpha, 1 - self.alpha)

    def paste_into(self, picture: np.ndarray) -> np.ndarray:
        """Lays on the picture what fits it, and returns where."""
        layer, mask = self.within(picture.shape[:2]), np.zeros(picture.shape[:2], bool)
        layer.lay_on(picture)
        mask[layer.slices] = layer.alpha > 0.5
        return mask

    def anywhere_in(self, shape: tuple[int, int], rng: Rng) -> Layer:
        top, left = rng.integers(np.maximum(1, np.subtract(shape, self.alpha.shape))).tolist()
        return replace(self, top=top, left=left)


def bounds(selected: np.ndarray, margin: int = MARGIN) -> tuple[slice, slice]:
    x, y, width, height = cv2.boundingRect(selected.view(np.uint8))
    return slice(max(0, y - margin), y + height + margin), slice(max(0, x - margin), x + width + margin)


def selection(selected: np.ndarray, rng: Rng, max_feather: float = 4) -> np.ndarray:
    """The alpha of a selection as tools leave it: hard, anti-aliased or feathered."""
    alpha, edge = selected.astype(np.float32), rng.random()
    if edge < 0.2:
        return alpha
    return cv2.GaussianBlur(
        alpha, (0, 0), rng.uniform(0.35, 0.8) if edge < 0.62 else log_uniform(rng, 0.8, max_feather)
    )


def anti_aliased(path: np.ndarray, width: float) -> np.ndarray:
    """The alpha of a smooth outline, which fades over `width` pixels. `path` is over 0 inside it."""
    return np.clip(0.5 + path / (width * np.hypot(*np.gradient(path)) + 1e-6), 0, 1).astype(np.float32)


def lassoed(selected: np.ndarray, rng: Rng) -> np.ndarray:
    """The outline as a hand would click it: straight pieces that cut corners."""
    contours, _ = cv2.findContours(selected.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    tolerance = log_uniform(rng, 0.7, 3)
    drawn = np.zeros(selected.shape, np.uint8)
    cv2.fillPoly(drawn, [cv2.approxPolyDP(contour, tolerance, True) for contour in contours], 1)
    return drawn.view(bool)


def matched(layer: Layer, picture: np.ndarray, rng: Rng) -> Layer:
    """Brought nearer to what it will lie on, in colour and in sharpness or grain, as a careful editor would."""
    below, inside = picture[layer.slices], (layer.alpha > 0.5).view(np.uint8)
    pixels = layer.pixels
    if rng.random() < 0.45 and inside.any():
        own_mean, own_spread = (part.ravel() for part in cv2.meanStdDev(pixels, mask=inside))
        mean, spread = (part.ravel() for part in cv2.meanStdDev(below if rng.random() < 0.6 else picture[::8, ::8]))
        strength = rng.uniform(0.15, 0.9)
        gain = np.clip((spread.mean() + 8) / (own_spread.mean() + 8), 0.65, 1.3) ** strength
        offset = own_mean + strength * (mean - own_mean) - gain * own_mean
        pixels = cv2.transform(pixels, np.column_stack([np.eye(3) * gain, offset]))
    if rng.random() < 0.4:
        ratio = _fine_detail(pixels) / _fine_detail(np.ascontiguousarray(below))
        if ratio > 1.3:
            pixels = cv2.GaussianBlur(pixels, (0, 0), min(0.3 * ratio**0.6 + rng.uniform(0, 0.2), 1.4))
        elif ratio < 0.8:
            pixels = sharpened(pixels, 1.0, rng.uniform(0.2, 0.9)) if rng.random() < 0.5 else grained(pixels, rng)
    return replace(layer, pixels=pixels)


def _fine_detail(pixels: np.ndarray) -> float:
    return float(np.abs(cv2.Laplacian(pixels[..., 1], cv2.CV_16S)).mean()) + 0.5
