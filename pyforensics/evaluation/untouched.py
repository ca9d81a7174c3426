"""The evidence that untouched photos give, as they are and as the copies that people pass on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from pyforensics.analyzer import Analyzer
from pyforensics.decision.calibration import Calibration
from pyforensics.errors import ImageError
from pyforensics.evaluation.halves import saved_as_jpeg
from pyforensics.image import ImageSource, Photo, load_image
from pyforensics.parallel import in_order


@dataclass(frozen=True)
class Surveyed:
    path: Path
    sha256: str = ""
    evidence: dict[str, dict[str, float]] = field(default_factory=dict)  # by condition, then by choice of methods
    error: str | None = None


def within(pixels: np.ndarray, longest_side: int) -> np.ndarray:
    picture = Image.fromarray(pixels)
    picture.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    return np.asarray(picture)


def _copies(photo: Photo) -> Iterator[tuple[str, ImageSource]]:
    rng = np.random.default_rng(int(photo.sha256[:8], 16))
    reduced = within(photo.pixels, 1600)
    yield "messaged", saved_as_jpeg(reduced, 75)
    yield "small", saved_as_jpeg(within(reduced, int(rng.integers(384, 900))), int(rng.integers(75, 96)))
    height, width = photo.pixels.shape[:2]
    sides = min(height * 7 // 8, int(rng.integers(500, 1100))), min(width * 7 // 8, int(rng.integers(700, 1400)))
    top, left = (int(rng.integers(whole - part + 1)) for whole, part in zip((height, width), sides, strict=True))
    crop = photo.pixels[top : top + max(sides[0], 1), left : left + max(sides[1], 1)]
    yield "cropped", saved_as_jpeg(crop, int(rng.integers(80, 99))) if rng.random() < 0.5 else crop


def survey(analyzer: Analyzer, paths: Sequence[Path], copies: bool) -> list[Surveyed]:
    def one(path: Path, _threads: int) -> Surveyed:
        try:
            photo = load_image(path)
        except ImageError as error:
            return Surveyed(path, error=str(error))
        evidence = {"as_given": analyzer.evidence(photo)}
        if copies:
            evidence |= {condition: analyzer.evidence(copy) for condition, copy in _copies(photo)}
        return Surveyed(path, photo.sha256, evidence)

    return list(tqdm(in_order(one, paths, analyzer.threads), total=len(paths), unit="photo", disable=None, leave=False))


def fit(analyzer: Analyzer, surveyed: Sequence[Surveyed]) -> Calibration:
    """Identical files count once."""
    distinct = {one.sha256: one for one in surveyed if one.evidence.get("as_given")}
    if not distinct:
        raise ImageError("found no photo that can be judged")
    evidence: dict[str, dict[str, list[float]]] = {}
    for one in distinct.values():
        for condition, found in one.evidence.items():
            for methods, value in found.items():
                evidence.setdefault(methods, {}).setdefault(condition, []).append(round(value, 3))
    return Calibration({kind: bundle.sha256 for kind, bundle in analyzer.bundles.items()}, len(distinct), evidence)
