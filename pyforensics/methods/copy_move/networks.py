"""The small networks, in NumPy. `pyforensics.training.clones` trains them."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pyforensics.logits import logistic
from pyforensics.methods.weights import Weights, read_weights

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
CHECK_MEMBERS = 2  # trained apart, they seldom take the same look-alike for a clone
DILATIONS = (1, 2, 4, 8, 1)  # of the outline's 3x3 layers


def shipped_weights() -> Weights:
    return read_weights(WEIGHTS_FILE)


def _standardised(weights: Weights, name: str, values: np.ndarray) -> np.ndarray:
    return (values - weights[f"{name}.mean"]) / weights[f"{name}.deviation"]


def _linear(weights: Weights, name: str, values: np.ndarray) -> np.ndarray:
    return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def _layer(weights: Weights, name: str, values: np.ndarray) -> np.ndarray:
    return np.maximum(_linear(weights, name, values), 0)


def _member_logit(weights: Weights, name: str, tiles: np.ndarray, whole: np.ndarray) -> float:
    """A network on each tile, pooled over the tiles (Zaheer et al.'s Deep Sets)."""
    whole = _standardised(weights, f"{name}.whole_scale", whole)
    hidden = _linear(weights, f"{name}.tile", _standardised(weights, f"{name}.tile_scale", tiles))
    hidden = np.maximum(hidden + _linear(weights, f"{name}.context", whole), 0)
    hidden = _layer(weights, f"{name}.deeper", hidden)
    # The gate picks the tiles that tell, since a copy may be a small part of a larger likeness.
    gates = logistic(_linear(weights, f"{name}.gate", hidden))
    gated = (gates * hidden).sum(axis=0) / (gates.sum() + 1)
    pooled = np.concatenate([hidden.mean(axis=0), gated, np.log1p(gates.sum(axis=0)), whole])
    return float(_linear(weights, f"{name}.out", _layer(weights, f"{name}.head", pooled))[0])


def check_logit(weights: Weights, tiles: np.ndarray, whole: np.ndarray) -> float:
    """Whether a match is a clone. The members are stored so scaled that their logits add up."""
    return sum(_member_logit(weights, f"check.{index}", tiles, whole) for index in range(CHECK_MEMBERS))


def _convolved(weights: Weights, name: str, values: np.ndarray, dilation: int) -> np.ndarray:
    rows, columns, channels = values.shape
    padded = np.zeros((rows + 2 * dilation, columns + 2 * dilation, channels), np.float32)
    padded[dilation:-dilation, dilation:-dilation] = values
    taps = np.ascontiguousarray(weights[f"{name}.weight"].transpose(2, 3, 1, 0))
    total = weights[f"{name}.bias"]
    for down, across in np.ndindex(3, 3):
        total = total + padded[down * dilation :, across * dilation :][:rows, :columns] @ taps[down, across]
    return total


def outline_logits(weights: Weights, features: np.ndarray) -> np.ndarray:
    """For each tile of a lattice, whether its centre lies in the copy."""
    hidden = _layer(weights, "outline.tile", _standardised(weights, "outline.scale", features))
    hidden = _layer(weights, "outline.narrow", hidden)
    for index, dilation in enumerate(DILATIONS):
        hidden += np.maximum(_convolved(weights, f"outline.spread.{index}", hidden, dilation), 0)
    return _linear(weights, "outline.out", hidden)[..., 0]
