"""The images that cannot be judged, and why."""

from __future__ import annotations

import numpy as np

from pyforensics import _core
from pyforensics.decision.fusion import UNASSESSED
from pyforensics.grid import Grid, block_sites

SMALLEST_SIDE = _core.PATCH
LEAST_ASSESSED_SHARE = 0.1
LEAST_ASSESSED_PIXELS = SMALLEST_SIDE**2 // 2
ROUNDING, COARSEST_STEP = 4, 22  # the lowest frequencies' steps pass 22 below JPEG quality 25

_SAMPLES = np.arange(_core.BLOCK) + 0.5
_WAVES = np.cos(np.pi / _core.BLOCK * np.outer(np.arange(3), _SAMPLES)) * [[8**-0.5], [0.5], [0.5]]


def too_small(height: int, width: int) -> str | None:
    if min(height, width) >= SMALLEST_SIDE:
        return None
    return f"too small: each side must be {SMALLEST_SIDE} pixels or more"


def too_flat(grid: Grid, odds: np.ndarray) -> str | None:
    """Counts the cells in which a seam was looked for: assessed, and clear of any that is not."""
    share = float((odds[1] != UNASSESSED).mean())
    if share >= LEAST_ASSESSED_SHARE and share * grid.height * grid.width >= LEAST_ASSESSED_PIXELS:
        return None
    return f"too flat: only {share:.0%} of it can be judged; the rest is blank, saturated, transparent or missing"


def too_compressed(pixels: np.ndarray) -> str | None:
    """Coarse quantisation leaves the low frequencies at zero or at a whole step, with nothing between."""
    sites = block_sites(pixels.shape[0], pixels.shape[1], 512)
    rows, columns = (corner[:, None] + np.arange(_core.BLOCK) for corner in sites.T)
    luma = np.einsum("nyxc,c->nyx", pixels[rows[:, :, None], columns[:, None, :]], [0.299, 0.587, 0.114])
    sizes = np.abs(_WAVES @ luma @ _WAVES.T).reshape(len(luma), -1)[:, 1:]
    zero, between, whole = np.histogram(sizes, [0, ROUNDING, COARSEST_STEP - 1, np.inf])[0]
    if between >= 0.15 * min(zero, whole):
        return None
    return "too compressed: below about JPEG quality 25, no trace of the camera or of editing is left"
