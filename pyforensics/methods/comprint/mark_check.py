"""Tells a drawn mark or a privacy blur from photographic content. `pyforensics.training.mark_check` trains it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyforensics.colour import LUMA_WEIGHTS

WEIGHTS_FILE = Path(__file__).with_name("mark_check.npz")
MARGIN = 17  # pixels around a macroblock; the outermost only serve the differences
CHANNELS = 7
LAYERS = ((4, 32), (2, 64), (3, 64))  # each joins so many places a side into one, with so many channels


def planes_of(squares: np.ndarray) -> np.ndarray:
    """From uint8 (squares, 50, 50, RGB) to (squares, 48, 48, CHANNELS). Ink is flat and pure, and has sudden edges."""
    levels = squares.astype(np.float32)
    luma = levels @ LUMA_WEIGHTS
    red, blue = levels[..., 0] - luma, levels[..., 2] - luma

    def step(plane: np.ndarray) -> np.ndarray:
        own = plane[:, 1:-1, 1:-1]
        return np.abs(plane[:, 2:, 1:-1] - own) + np.abs(plane[:, 1:-1, 2:] - own)

    around = luma[:, 2:, 1:-1] + luma[:, :-2, 1:-1] + luma[:, 1:-1, 2:] + luma[:, 1:-1, :-2]
    luma_steps, colour_steps = step(luma), step(red) + step(blue)
    luma, red, blue = (plane[:, 1:-1, 1:-1] for plane in (luma, red, blue))
    detail = (np.log1p(plane) - 1.5 for plane in (luma_steps, colour_steps, np.abs(around - 4 * luma)))
    local = np.tanh((luma - around / 4) / 8)
    return np.stack([luma / 64 - 2, red / 48, blue / 48, *detail, local], axis=-1)


def photo_logits(weights: Mapping[str, Any], planes: Any) -> Any:
    """That each square's middle shows no mark. The arrays may be NumPy's or PyTorch's."""
    hidden = planes
    for index, (size, _) in enumerate(LAYERS):
        count, side = len(hidden), hidden.shape[1] // size
        joined = hidden.reshape(count, side, size, side, -1).swapaxes(2, 3).reshape(count, side, side, -1)
        hidden = (joined @ weights[f"weight_{index}"] + weights[f"bias_{index}"]).clip(min=0)
    return hidden.mean(axis=(1, 2)) @ weights["weight_out"] + weights["bias_out"]
