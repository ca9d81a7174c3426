"""The outlines of the objects in each photo, from which cut-outs are made."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pyforensics.stored import replacing
from pyforensics.training.photos import PhotoPool

LEVELS_A_LOGIT = 8


class Segments:
    """A folder with one file for each outlined photo, named by the photo's SHA-256."""

    def __init__(self, folder: Path | None, pool: PhotoPool) -> None:
        self._pool = pool
        self._paths = [folder / f"{entry.sha256}.npy" for entry in pool.entries] if folder else []
        self.outlined = np.zeros(len(pool), bool)
        self.outlined[: len(self._paths)] = [path.exists() for path in self._paths]

    def of(self, photo: int) -> list[np.ndarray]:
        """Small float32 maps of logits, each stretched over the whole upright photo, and over 0 in one segment."""
        if not self.outlined[photo]:
            return []
        return list(np.load(self._paths[photo]).astype(np.float32) / LEVELS_A_LOGIT)

    def make_missing(self, segmenter: Callable[[np.ndarray], np.ndarray]) -> None:
        for photo in tqdm(np.flatnonzero(~self.outlined).tolist(), unit="photo", disable=None):
            path = self._paths[photo]
            path.parent.mkdir(parents=True, exist_ok=True)
            outlines = segmenter(np.ascontiguousarray(self._pool.upright(photo)))
            with replacing(path) as partial, partial.open("wb") as file:
                np.save(file, outlines)
            self.outlined[photo] = True
