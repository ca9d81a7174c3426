"""Numbered training examples, made in data-loader workers and kept on disk."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from pyforensics.stored import replacing
from pyforensics.training.cameras import Rng
from pyforensics.training.edits.canvas import Sources
from pyforensics.training.photos import PhotoPool
from pyforensics.training.segments import Segments


def folder_for(cache: Path, name: str, makings: object) -> Path:
    """Named after all that its examples depend on."""
    return cache / f"{name}-{hashlib.sha256(json.dumps(makings).encode()).hexdigest()[:16]}"


@dataclass
class Store(Dataset[int], ABC):
    """An example depends only on its number and the seed, so a stopped run makes just the missing ones."""

    folder: Path
    sources: Sources
    seed: int

    @classmethod
    def in_cache(cls, name: str, pool: PhotoPool, segments: Path | None, seed: int, *model_hashes: str) -> Self:
        """For examples that depend only on the photos, their segments, the seed and those models."""
        found = Segments(segments, pool)
        makings = [seed, *model_hashes, [one.sha256 for one in pool.entries], found.outlined.tolist()]
        return cls(folder_for(pool.cache, name, makings), Sources(pool, found), seed)

    def make_missing(self, numbers: Sequence[int], workers: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        missing = [number for number in numbers if not self._path(number).exists()]
        if missing:
            loader = DataLoader(self, batch_size=None, sampler=missing, num_workers=workers)
            for _ in tqdm(loader, total=len(missing), desc="examples", unit="example", disable=None):
                pass

    def __getitem__(self, number: int) -> int:
        """Runs in a worker."""
        arrays = self._make(number, np.random.default_rng([self.seed, 1, number]))
        with replacing(self._path(number)) as partial, partial.open("wb") as file:
            for array in arrays:
                np.save(file, array)
        return number

    def _read(self, number: int) -> list[np.ndarray]:
        arrays = []
        with self._path(number).open("rb") as file:
            while file.peek(1):
                arrays.append(np.load(file))
        return arrays

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:07}.example"

    @abstractmethod
    def _make(self, number: int, rng: Rng) -> Iterable[np.ndarray]: ...
