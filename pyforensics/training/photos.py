"""A folder of photos as a source of random crops."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from pyforensics.errors import ImageError
from pyforensics.image import find_images, load_image

log = logging.getLogger(__name__)

NATIVE_SIDE = 1536
SCENE_SIDE = 1280
SMALLEST_SIDE = 256
CACHED_PHOTOS = 2000  # about 9 MB each; further photos are decoded whenever they are drawn


class PhotoPool:
    """Draws photos, each in two views: `native`, the middle at the camera's own pixels, and `scene`, all of it reduced.

    Photos that share a folder and a size mostly share a camera and a subject, so each of them is drawn less often.
    """

    def __init__(self, paths: list[Path], cache: Path) -> None:
        cache.mkdir(parents=True, exist_ok=True)
        self._cache = cache
        self.paths: list[Path] = []
        self.view = lru_cache(maxsize=256)(self._view)
        kinds: list[tuple[Path, tuple]] = []
        for path in paths:
            self.paths.append(path)
            try:
                kinds.append((path.parent, tuple(sorted(self._view(len(kinds), "size")))))
            except ImageError as error:
                log.warning("skipped: %s", error)
                self.paths.pop()
        if not self.paths:
            raise ImageError(f"found no photo of {SMALLEST_SIDE} pixels a side or more to train on")
        in_folder, of_kind = Counter(folder for folder, _ in kinds), Counter(kinds)
        weights = np.array([(in_folder[kind[0]] * of_kind[kind]) ** -0.5 for kind in kinds])
        self._weights = weights / weights.sum()

    @classmethod
    def from_folder(cls, folder: Path, cache: Path) -> PhotoPool:
        return cls(list(find_images(folder)), cache)

    def __len__(self) -> int:
        return len(self.paths)

    def draw(self, rng: np.random.Generator) -> int:
        return int(rng.choice(len(self), p=self._weights))

    def _view(self, index: int, name: str) -> np.ndarray:
        path = self.paths[index]
        stat = path.stat()
        key = hashlib.sha256(f"{path.resolve()} {stat.st_size} {stat.st_mtime_ns}".encode()).hexdigest()[:20]
        stored = self._cache / f"{key}.{name}.npy"
        if stored.exists():
            return np.asarray(np.load(stored, mmap_mode="r"))
        views = _views(path)
        for view_name, view in views.items():
            if index < CACHED_PHOTOS or view_name == "size":
                partial = self._cache / f"{key}.partial.npy"
                np.save(partial, view)
                partial.replace(self._cache / f"{key}.{view_name}.npy")
        return views[name]


def _views(path: Path) -> dict[str, np.ndarray]:
    pixels = load_image(path).pixels
    height, width = pixels.shape[:2]
    if min(height, width) < SMALLEST_SIDE:
        raise ImageError(f"{path}: under {SMALLEST_SIDE} pixels a side")
    # Multiples of 16 keep the camera's JPEG grid at the corner.
    top, left = (max(0, side - NATIVE_SIDE) // 32 * 16 for side in (height, width))
    scale = min(1.0, max(SCENE_SIDE / max(height, width), SMALLEST_SIDE / min(height, width)))
    size = (round(width * scale), round(height * scale))
    scene = Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS, reducing_gap=2.0)
    return {
        "native": np.ascontiguousarray(pixels[top : top + NATIVE_SIDE, left : left + NATIVE_SIDE]),
        "scene": np.asarray(scene),
        "size": np.array([height, width]),
    }


def random_crop(pixels: np.ndarray, height: int, width: int, rng: np.random.Generator, align: int = 1) -> np.ndarray:
    """A crop of that size, or as much of it as the photo has."""
    top, left = (
        int(rng.integers(max(0, have - want) // align + 1)) * align
        for have, want in zip(pixels.shape, (height, width), strict=False)
    )
    return pixels[top : top + height, left : left + width]


def texture(pixels: np.ndarray) -> float:
    """Mean difference between neighbouring pixels, in grey levels."""
    green = (pixels[..., 1] if pixels.ndim == 3 else pixels).astype(np.int16)
    return float(np.abs(np.diff(green[::4], axis=1)).mean())
