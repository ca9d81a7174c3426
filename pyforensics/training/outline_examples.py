"""The outline check's examples: the fusion's candidates in synthetic pictures, and in whole untouched photos."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from pyforensics.backends import cpu_backend
from pyforensics.engines.onnx_runtime import OnnxRuntimeCpu
from pyforensics.evaluation.untouched import within
from pyforensics.fusion.inference import Fusion
from pyforensics.grid import MIN_CELL, Grid, squares_at
from pyforensics.methods.scene import Scene
from pyforensics.models import Bundle
from pyforensics.outline.views import MIN_SITES, Sites, outline_sites, views_at
from pyforensics.training.cameras import Jpeg, Rng
from pyforensics.training.edits.pictures import make_picture
from pyforensics.training.examples import FORMATS
from pyforensics.training.marks import with_marks
from pyforensics.training.store import Store

LARGER_FORMATS = [(height, width, cell) for height, width, cell in FORMATS if cell > MIN_CELL]
WHOLE_PHOTO_SHARE = 0.25  # of the pictures; the fusion suspects a photo's subject far more often than a random part
EDITED_SHARE = 0.7  # of the others
MAX_WHOLE_SIDE = 1700  # pixels; most larger photos are reduced, as a messaging app would
SEAM_SQUARE = 20  # pixels around a site, within which a seam counts
MIN_SEAM_SHARE = 0.3  # of a cut's sites
MAX_NATURAL = 2  # outlines from one picture


class Outline(NamedTuple):
    views: np.ndarray
    on_seam: np.ndarray  # bool, for each site; all false for a natural outline
    logit: np.ndarray  # the fusion's
    cell: np.ndarray

    @property
    def is_cut(self) -> bool:
        return bool(self.on_seam.any())


class OutlineStore(Store):
    def load(self, number: int) -> list[Outline]:
        arrays, fields = self._read(number), len(Outline._fields)
        return [Outline(*arrays[start : start + fields]) for start in range(0, len(arrays), fields)]

    @cached_property
    def _fusion(self) -> Fusion:
        cv2.setNumThreads(0)  # the workers fill the cores
        bundle = Bundle.shipped("fusion")
        return Fusion(bundle, OnnxRuntimeCpu(bundle, cpu_backend()))

    def _make(self, number: int, rng: Rng) -> list[np.ndarray]:
        if rng.random() < WHOLE_PHOTO_SHARE:
            pixels = self._whole_photo(rng)
            mask, grid = np.zeros(pixels.shape[:2], bool), Grid.for_image(*pixels.shape[:2])
        else:
            grid = Grid(*LARGER_FORMATS[number % len(LARGER_FORMATS)])
            sample = make_picture(self.sources, (grid.height, grid.width), rng, rng.random() < EDITED_SHARE)
            pixels, mask = sample.pixels, sample.mask
        return [array for outline in self._outlines(pixels, mask, grid) for array in outline]

    def _whole_photo(self, rng: Rng) -> np.ndarray:
        pixels = np.ascontiguousarray(self.sources.pool.upright(self.sources.draw(rng)))
        if max(pixels.shape) > MAX_WHOLE_SIDE and rng.random() < 0.6:
            pixels = Jpeg.random(rng, 70, 90)(within(pixels, int(rng.integers(1000, 2000))))
        return Jpeg.random(rng, 75, 98)(with_marks(pixels, rng)) if rng.random() < 0.2 else pixels

    def _outlines(self, pixels: np.ndarray, mask: np.ndarray, grid: Grid) -> Iterator[Outline]:
        """Candidates that touch an edit without following its seam are left out."""
        scene = Scene(cpu_backend(), pixels, grid=grid)
        # The cell statistics alone give much the same candidates as with the methods, and sooner.
        candidates = self._fusion.logits(scene, {}).fused(scene.assessed).candidates
        edited, natural = grid.coverage(mask) > 0, 0
        for candidate in sorted(candidates, key=lambda one: -one.logit):
            sites = outline_sites(pixels, candidate.fields[0], grid.cell)
            if len(sites.turns) < MIN_SITES:
                continue
            on_seam = seam_at(mask, sites)
            is_natural = not on_seam.any() and not edited[candidate.fields[0] > 0.5].any()
            natural += is_natural
            if on_seam.mean() >= MIN_SEAM_SHARE or (is_natural and natural <= MAX_NATURAL):
                yield Outline(views_at(pixels, sites), on_seam, np.array(candidate.logit), np.array(grid.cell))


def seam_at(mask: np.ndarray, sites: Sites) -> np.ndarray:
    corners = np.clip(sites.centres - SEAM_SQUARE // 2, 0, np.subtract(mask.shape, SEAM_SQUARE))
    shares = squares_at(np.broadcast_to(mask[..., None], (*mask.shape, 3)), corners, SEAM_SQUARE).mean(axis=(1, 2, 3))
    return (shares > 0.03) & (shares < 0.97)
