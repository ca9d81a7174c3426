"""A folder of photos as a source of random crops."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from pyforensics.errors import ImageError
from pyforensics.image import find_images, load_image
from pyforensics.stored import replacing

log = logging.getLogger(__name__)

NATIVE_SIDE = 1536
SCENE_SIDE = 1280
MIN_SIDE = 256
CACHED_PHOTOS = 2000  # about 9 MB each; further photos are decoded whenever they are drawn


@dataclass(frozen=True)
class Entry:
    sha256: str
    height: int  # as displayed
    width: int


class PhotoPool:
    """Draws photos, whole or in two cached views: `native`, the middle at the camera's own pixels, and `scene`, all of
    it reduced.

    Photos that share a folder and a size mostly share a camera and a subject, so each of them is drawn less often.
    """

    def __init__(self, paths: list[Path], cache: Path) -> None:
        cache.mkdir(parents=True, exist_ok=True)
        self.cache = cache
        self.paths: list[Path] = []
        self.entries: list[Entry] = []
        for path in paths:
            try:
                self.entries.append(self._entry(path))
                self.paths.append(path)
            except ImageError as error:
                log.warning("skipped: %s", error)
        if not self.paths:
            raise ImageError(f"found no photo of {MIN_SIDE} pixels a side or more to train on", "invalid_input")
        folders = [path.parent for path in self.paths]
        kinds = list(zip(folders, (frozenset((one.height, one.width)) for one in self.entries), strict=True))
        in_folder, of_kind = Counter(folders), Counter(kinds)
        weights = np.array([(in_folder[kind[0]] * of_kind[kind]) ** -0.5 for kind in kinds])
        self.weights = weights / weights.sum()

    @classmethod
    def from_folder(cls, folder: Path, cache: Path) -> PhotoPool:
        return cls(list(find_images(folder)), cache)

    def __len__(self) -> int:
        return len(self.paths)

    def draw(self, rng: np.random.Generator) -> int:
        return int(rng.choice(len(self), p=self.weights))

    def upright(self, index: int) -> np.ndarray:
        """The whole photo as displayed, decoded anew."""
        photo = load_image(self.paths[index])
        return photo.display.apply(photo.pixels)

    def view(self, index: int, name: str) -> np.ndarray:
        stored = self.cache / f"{self.entries[index].sha256[:20]}.{name}.npy"
        if stored.exists():
            return np.asarray(np.load(stored, mmap_mode="r"))
        view = _view(load_image(self.paths[index]).pixels, name)
        if index < CACHED_PHOTOS:
            with replacing(stored) as partial, partial.open("wb") as file:
                np.save(file, view)
        return view

    def _entry(self, path: Path) -> Entry:
        stored = self.cache / f"{file_key(path)}.json"
        if stored.exists():
            entry = Entry(**json.loads(stored.read_text()))
        else:
            photo = load_image(path)
            entry = Entry(photo.sha256, *photo.displayed_shape)
            with replacing(stored) as partial:
                partial.write_text(json.dumps(asdict(entry)))
        if min(entry.height, entry.width) < MIN_SIDE:
            raise ImageError(f"{path}: under {MIN_SIDE} pixels a side", "too_small")
        return entry


def file_key(path: Path) -> str:
    """Changes when the file does."""
    try:
        stat = path.stat()
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}", "unreadable") from error
    return hashlib.sha256(os.fsencode(f"{path.resolve()} {stat.st_size} {stat.st_mtime_ns}")).hexdigest()[:20]


def _view(pixels: np.ndarray, name: str) -> np.ndarray:
    height, width = pixels.shape[:2]
    if name == "native":
        # Multiples of 16 keep the camera's JPEG grid at the corner.
        top, left = (max(0, side - NATIVE_SIDE) // 32 * 16 for side in (height, width))
        return np.ascontiguousarray(pixels[top : top + NATIVE_SIDE, left : left + NATIVE_SIDE])
    scale = min(1.0, max(SCENE_SIDE / max(height, width), MIN_SIDE / min(height, width)))
    size = (round(width * scale), round(height * scale))
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS, reducing_gap=2.0))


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
