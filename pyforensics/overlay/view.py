"""What the overlay check sees of an area."""

from __future__ import annotations

import numpy as np
from PIL import Image

SIDE = 64  # pixels of a view
MARGIN = 0.2  # of the area's height and width, shown beyond each side
MAX_STRETCH = 2.5  # of one axis against the other; a line of text stays legible
MIN_EXTENT = 48  # pixels of the photo
MAX_SAMPLES = 4  # pixels read along each axis for one of the view's, which bounds the time


def area_view(pixels: np.ndarray, area: np.ndarray, cell: int) -> np.ndarray:
    """uint8 (SIDE, SIDE, 4): the colours in and around the area, which is a flag for each cell, and then the area."""
    cells = np.argwhere(area)
    first, last = cells.min(axis=0) * cell, (cells.max(axis=0) + 1) * cell
    extent = (last - first) * (1 + 2 * MARGIN)
    extent = np.maximum(extent, max(extent.max() / MAX_STRETCH, MIN_EXTENT))
    extent = np.minimum(extent, pixels.shape[:2]).astype(int)
    corner = np.clip((first + last - extent) // 2, 0, pixels.shape[:2] - extent)
    steps = np.maximum(extent // (MAX_SAMPLES * SIDE), 1)
    rows, columns = (np.arange(*axis) for axis in zip(corner, corner + extent, steps, strict=True))
    colours = pixels[rows[0] : rows[-1] + 1 : steps[0], columns[0] : columns[-1] + 1 : steps[1]]
    inside = area.take(rows // cell, axis=0, mode="clip").take(columns // cell, axis=1, mode="clip")
    return np.dstack([_resized(colours), _resized(inside * np.uint8(255))])


def _resized(values: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize((SIDE, SIDE), Image.Resampling.HAMMING))
