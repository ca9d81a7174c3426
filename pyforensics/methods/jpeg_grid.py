"""Finds, from the pixels alone, the 8x8 grid on which a photo was compressed, and the steps that were used."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyforensics import _core
from pyforensics.grid import block_sites
from pyforensics.methods.scene import Scene

BLOCK = _core.BLOCK
SITES = 384
STEPS = np.arange(1, _core.COMB_SHAPE[0] + 1, dtype=np.float32)[:, None]
CORNER_PREFERENCE = 1.5  # another origin must beat the corner by this factor
LEAST_EVIDENCE = 1.0


@dataclass(frozen=True)
class JpegGrid:
    top: int
    left: int
    comb: np.ndarray  # (2, steps, coefficients): how strongly each step shows, and its weight in a block's agreement
    strength: float  # of the steps that only part of the image, or an earlier compression, shows


def find_grid(scene: Scene) -> JpegGrid:
    """Tries all 64 origins on a sample of blocks. A coarse grid outranks a fine one, so where a cropped JPEG was saved
    again at a higher quality, the first compression is found."""
    sites = block_sites(scene.grid.height, scene.grid.width, SITES)
    sums, counts = scene.backend.comb_sums(scene.pixels, sites).transpose(1, 0, 2, 3)

    means = sums / np.maximum(counts, 1)
    beyond_chance = np.maximum(means - 2.5 / np.sqrt(counts + 1), 0)
    evidence = (beyond_chance[..., 1:] * STEPS).max(axis=1).sum(axis=1)  # DC also repeats on flat areas, on any grid
    evidence[0] = max(evidence[0] * CORNER_PREFERENCE, LEAST_EVIDENCE)
    phase = int(evidence.argmax())

    # A step that every block shows tells no block from another; nor does one that none shows.
    weights = beyond_chance[phase] * np.minimum(1, 4 * (1 - means[phase]))
    strength = float(np.sqrt((weights**2).sum()))
    comb = np.stack([means[phase], weights / max(strength, 0.5)])
    return JpegGrid(*divmod(phase, BLOCK), comb.astype(np.float32), strength)
