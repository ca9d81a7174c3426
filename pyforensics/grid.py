"""The grid of square cells on which every map is computed, in the orientation the pixels are stored in."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyforensics import _core
from pyforensics.backends import cpu_backend

MAX_CELLS = 16384  # bounds the time and memory of everything after the front ends
MAX_SIDE = 512  # cells
MIN_CELL = 4  # pixels; larger cells are whole numbers of JPEG blocks
GOLDEN_RATIO = 0.6180339887  # its multiples spread evenly, however many are taken


@dataclass(frozen=True)
class Grid:
    """Cell (row, column) covers `cell` x `cell` pixels from the top left; the last row and column may be cut short."""

    height: int
    width: int
    cell: int

    @classmethod
    def for_image(cls, height: int, width: int) -> Grid:
        """The finest grid within the limits."""
        grid = cls(height, width, MIN_CELL)
        while math.prod(grid.shape) > MAX_CELLS or max(grid.shape) > MAX_SIDE:
            grid = cls(height, width, (grid.cell // _core.BLOCK + 1) * _core.BLOCK)
        return grid

    @property
    def shape(self) -> tuple[int, int]:
        return math.ceil(self.height / self.cell), math.ceil(self.width / self.cell)

    def resample(self, values: np.ndarray, top: float, left: float, step: float) -> np.ndarray:
        """Moves a map onto this grid. Its first value lies at pixel position (top, left), the others `step` apart."""
        rows, columns = self.shape
        down = (self.cell / 2 - top) / step, self.cell / step, rows
        across = (self.cell / 2 - left) / step, self.cell / step, columns
        return cpu_backend().resample(np.asarray(values, np.float32), down, across)

    def stretch(self, values: np.ndarray) -> np.ndarray:
        """Moves a map that covers the whole image, in any number of equal parts, onto this grid."""
        samplings = []
        for length, side, cells in zip(values.shape, (self.height, self.width), self.shape, strict=True):
            step = self.cell * length / side
            samplings.append((step / 2 - 0.5, step, cells))
        return cpu_backend().resample(np.asarray(values, np.float32), samplings[0], samplings[1])

    def coverage(self, flags: np.ndarray) -> np.ndarray:
        """For each cell, the share of its pixels that are true in a full-size bool array."""
        starts = np.arange(0, self.width, self.cell)
        widths = np.diff(starts, append=self.width)
        bands = (flags[top : top + self.cell] for top in range(0, self.height, self.cell))
        return np.array([np.add.reduceat(band.mean(axis=0), starts) / widths for band in bands], np.float32)


def dilate(values: np.ndarray, radius: int) -> np.ndarray:
    """The largest value within `radius` cells, down and across."""
    return _over_square(np.maximum, values, radius)


def erode(values: np.ndarray, radius: int) -> np.ndarray:
    """The smallest value within `radius` cells, down and across."""
    return _over_square(np.minimum, values, radius)


def _over_square(pick: np.ufunc, values: np.ndarray, radius: int) -> np.ndarray:
    for _axis in range(2):
        source, values = values, values.copy()
        for shift in range(1, radius + 1):
            pick(values[shift:], source[:-shift], out=values[shift:])
            pick(values[:-shift], source[shift:], out=values[:-shift])
        values = values.T
    return values


def squares_at(pixels: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    """(corners, side, side, RGB), for corners at (top, left)."""
    tops, lefts = corners.T
    return np.lib.stride_tricks.sliding_window_view(pixels, (side, side, 3))[tops, lefts, 0]


def block_sites(height: int, width: int, limit: int) -> np.ndarray:
    """Corners of 8x8 blocks, spread evenly whatever the image's shape, with room to shift each by 7 pixels."""
    rows, columns = ((side - _core.BLOCK + 1) // _core.BLOCK for side in (height, width))
    order = np.arange(min(limit, rows * columns))
    down = order * rows // len(order)
    across = (order * GOLDEN_RATIO % 1 * columns).astype(int)
    return (np.stack([down, across], axis=1) * _core.BLOCK).astype(np.int32)
