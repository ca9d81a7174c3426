"""Finds, from the pixels alone, the 8x8 grid on which a photo was compressed, and the steps that were used."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyforensics import _core
from pyforensics.backends import Array
from pyforensics.grid import block_sites

BLOCK = _core.BLOCK
COSINES = np.cos(np.pi / BLOCK * np.outer(np.arange(BLOCK), np.arange(BLOCK) + 0.5)) / 2  # JPEG's DCT
COSINES[0] /= 2**0.5
SITES = 384
STEPS = np.arange(1, _core.COMB_SHAPE[0] + 1, dtype=np.float32)[:, None]
CHANCE_DEVIATIONS = 2.5  # a comb's mean must top chance by this much
CORNER_PREFERENCE = 1.5  # another origin must beat the corner by this factor
MIN_SUPPORT = 1.0  # that an origin needs to be preferred to the corner
FAINT_COMB, CLEAR_COMB = 0.25, 0.3  # strengths from which a step counts as seen
LOWEST_FREQUENCIES = slice(1, 6)  # in zigzag order


@dataclass(frozen=True)
class JpegGrid:
    top: int
    left: int
    comb: np.ndarray  # (2, steps, coefficients): how strongly each step shows, and its weight in a block's agreement
    strength: float  # of the steps that only part of the image, or an earlier compression, shows
    step: float  # the coarsest that the lowest frequencies clearly show: 6 at quality 75, 2 at 92, and 0 if none
    steps: list[int]  # for each coefficient, the coarsest that shows at all


def find_grid(backend: _core.Backend, pixels: Array) -> JpegGrid:
    """Tries all 64 origins on a sample of blocks. A coarse grid outranks a fine one, so where a cropped JPEG was saved
    again at a higher quality, the first compression is found."""
    sites = block_sites(pixels.shape[0], pixels.shape[1], SITES)
    sums, counts = backend.download(backend.comb_sums(pixels, sites)).transpose(1, 0, 2, 3)

    means = sums / np.maximum(counts, 1)
    beyond_chance = np.maximum(means - CHANCE_DEVIATIONS / np.sqrt(counts + 1), 0)
    support = (beyond_chance[..., 1:] * STEPS).max(axis=1).sum(axis=1)  # DC also repeats on flat areas, on any grid
    support[0] = max(support[0] * CORNER_PREFERENCE, MIN_SUPPORT)
    phase = int(support.argmax())

    # A step that every block shows tells no block from another; nor does one that none shows.
    weights = beyond_chance[phase] * np.minimum(1, 4 * (1 - means[phase]))
    strength = float(np.sqrt((weights**2).sum()))
    comb = np.stack([means[phase], weights / max(strength, 0.5)])
    top, left = divmod(phase, BLOCK)
    steps = ((beyond_chance[phase] > FAINT_COMB) * STEPS).max(axis=0).astype(int).tolist()
    return JpegGrid(top, left, comb.astype(np.float32), strength, _coarsest_step(beyond_chance[phase]), steps)


def _coarsest_step(strengths: np.ndarray) -> float:
    """A step's divisors and near neighbours show too, so the strongest wins, with a bias to the larger."""
    clear = np.where(strengths > CLEAR_COMB, strengths * STEPS**0.3, 0)[:, LOWEST_FREQUENCIES]
    steps = (clear.argmax(axis=0) + 1) * clear.any(axis=0)
    return float(np.median(steps))
