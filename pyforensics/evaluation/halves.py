"""Comprint's two-halves test: the left half at one JPEG quality, the right half ten higher."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from pyforensics.evaluation.metrics import best_mcc

SIDE = 1000


def saved_as_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=quality)
    return np.asarray(Image.open(stream))


def grey_square(pixels: np.ndarray, side: int = SIDE) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).convert("L").resize((side, side), Image.Resampling.LANCZOS))


def two_halves(grey: np.ndarray, quality: int, again: int | None = None) -> np.ndarray:
    """The composite, as RGB; recompressed at `again` if that is given."""
    middle = grey.shape[1] // 2
    joined = np.hstack([saved_as_jpeg(grey, quality)[:, :middle], saved_as_jpeg(grey, quality + 10)[:, middle:]])
    return np.dstack([saved_as_jpeg(joined, again) if again else joined] * 3)


def halves_mcc(values: np.ndarray, assessed: np.ndarray) -> float:
    """Best MCC over the assessed part of a map. Neither half is the forged one, so either polarity counts."""
    right = np.broadcast_to(np.arange(values.shape[1]) >= values.shape[1] // 2, values.shape)
    return best_mcc(values[assessed], right[assessed], either_polarity=True)
