"""What can be seen of a copy's quality, and the images that cannot be judged."""

from __future__ import annotations

import numpy as np

from pyforensics import _core
from pyforensics.colour import LUMA_WEIGHTS
from pyforensics.grid import Grid, block_sites, squares_at
from pyforensics.methods.jpeg_grid import COSINES
from pyforensics.methods.scene import Scene
from pyforensics.notes import Note

MIN_SIDE = _core.PATCH
MIN_ASSESSED_SHARE = 0.1
MIN_ASSESSED_PIXELS = MIN_SIDE**2 // 2
ROUNDING, MAX_STEP = 6, 22  # what a later save may add; the lowest frequencies' steps pass 22 below quality 25
MIN_BETWEEN_STEPS = 0.15  # coefficients between zero and a whole step, for each one at either
MIN_COLOURS = 17  # a 4-bit picture has 16
SAMPLED_BLOCKS = 512
COMPRESSED_STEP = 4  # from JPEG quality 85 down
DEGRADED_STEP = 6  # from quality 75 down
SIZES = {4: "small", 8: "medium"}  # by the cell's side: up to 0.26 megapixels, and up to 1

_LOWEST_COSINES = COSINES[:3]


def condition_of(scene: Scene) -> str:
    """The class of copies that share a threshold: by size, and by the strongest compression that shows."""
    compression = "compressed" if scene.jpeg_grid.step >= COMPRESSED_STEP else "fine"
    return f"{SIZES.get(scene.grid.cell, 'large')}_{compression}"


def degradation_notes(scene: Scene) -> tuple[Note, ...]:
    if scene.jpeg_grid.step < DEGRADED_STEP:
        return ()
    text = (  # the shares are the cut-outs' in docs/accuracy.md
        "This copy is strongly compressed, which erases traces. In tests on such copies, about 5 pasted objects in 10 "
        "were found by traces alone, and 8 in 10 with the context method. Seek the original."
    )
    return (Note("degraded_copy", text),)


def too_small(grid: Grid) -> str | None:
    if min(grid.height, grid.width) >= MIN_SIDE:
        return None
    return f"too small: each side must be {MIN_SIDE} pixels or more"


def too_flat(grid: Grid, assessed: np.ndarray) -> str | None:
    share = float(assessed.mean())
    if share >= MIN_ASSESSED_SHARE and share * grid.height * grid.width >= MIN_ASSESSED_PIXELS:
        return None
    return f"too flat: only {share:.0%} of it can be judged; the rest is blank, saturated, transparent or missing"


def too_compressed(scene: Scene) -> str | None:
    """Coarse quantisation leaves the low frequencies at zero or at a whole step, with nothing between."""
    for origin in {(0, 0), _blockiest_origin(scene.host_pixels)}:
        luma = np.einsum("nyxc,c->nyx", _sampled_blocks(scene.host_pixels, origin), LUMA_WEIGHTS)
        sizes = np.abs(_LOWEST_COSINES @ luma @ _LOWEST_COSINES.T).reshape(len(luma), -1)[:, 1:]
        zero, between, whole = np.histogram(sizes, [0, ROUNDING, MAX_STEP - 1, np.inf])[0]
        if between < MIN_BETWEEN_STEPS * min(zero, whole):
            return "too compressed: below about JPEG quality 25, no trace of the camera or of editing is left"
    return None


def too_few_colours(scene: Scene) -> str | None:
    colours = _sampled_blocks(scene.host_pixels, (0, 0)).reshape(-1, 3).astype(np.int32)
    packed = np.sort(colours[:, 0] << 16 | colours[:, 1] << 8 | colours[:, 2])
    count = 1 + np.count_nonzero(np.diff(packed))
    return None if count >= MIN_COLOURS else f"too few colours: with about {count}, no trace of a camera is left"


def _blockiest_origin(pixels: np.ndarray) -> tuple[int, int]:
    """Where the picture steps most, down and across. Unlike the JPEG grid's search, this sees steps of any size."""
    green = _sampled_blocks(pixels, (0, 0), _core.BLOCK + 1)[..., 1].astype(np.int16)
    down = np.sqrt(np.abs(np.diff(green, axis=1))).sum(axis=(0, 2))
    across = np.sqrt(np.abs(np.diff(green, axis=2))).sum(axis=(0, 1))
    return (int(down.argmax()) + 1) % _core.BLOCK, (int(across.argmax()) + 1) % _core.BLOCK


def _sampled_blocks(pixels: np.ndarray, origin: tuple[int, int], side: int = _core.BLOCK) -> np.ndarray:
    return squares_at(pixels, block_sites(pixels.shape[0], pixels.shape[1], SAMPLED_BLOCKS) + origin, side)
