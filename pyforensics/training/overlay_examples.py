"""The overlay check's examples: views of overlays, edits and untouched parts, as roughly outlined as candidates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pyforensics.overlay.view import SIDE, area_view
from pyforensics.training.cameras import Jpeg, Rng, log_uniform
from pyforensics.training.clones import decoys
from pyforensics.training.edits.canvas import Canvas, make_canvas
from pyforensics.training.edits.cut_outs import cut_out
from pyforensics.training.edits.pictures import POINTERS, with_edits
from pyforensics.training.marks import with_marks
from pyforensics.training.store import Store
from pyforensics.training.symbols import with_symbol

FORMATS = ((256, 384, 4), (384, 512, 4), (384, 512, 4), (480, 640, 8), (512, 768, 8))  # height, width, cell
# With how often each is drawn. Rings and boxes are left out: what they hold may be an edit.
OVERLAYS = {
    "logo": 0.17,
    "symbol": 0.3,
    "caption": 0.17,
    "privacy_blur": 0.16,
    "stamp": 0.1,
    "graphic": 0.06,
    "blurred_fill": 0.04,
}
OVERLAYS_A_SCENE, EDITS_A_SCENE, PLAIN_PASTES_A_SCENE = 4, 2, 1
FAINT_SHARE = 0.3  # of the logos and captions, since see-through ones mislead the fusion most
TWIN_SHARE = 0.35  # of the overlays get a twin that is none, or a box or an ellipse would speak for one
MIN_CELLS = 6
MIN_CHANGE = 3  # grey levels, for a pixel to be part of an overlay


@dataclass
class OverlayStore(Store):
    def load(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The views of one scene, and whether each shows an overlay."""
        views, is_overlay = self._read(number)
        return views, is_overlay

    def _make(self, number: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
        height, width, cell = FORMATS[number % len(FORMATS)]
        canvas = make_canvas(self.sources, (height, width), rng)
        views, flags = [], []
        for pixels, mask, is_overlay in self._pictures(canvas, rng):
            area = rough_area(mask, cell, rng)
            if area.sum() >= MIN_CELLS:
                views.append(area_view(Jpeg.random(rng, 60, 98)(pixels) if rng.random() < 0.7 else pixels, area, cell))
                flags.append(is_overlay)
        return np.array(views, np.uint8).reshape(-1, SIDE, SIDE, 4), np.array(flags, bool)

    def _pictures(self, canvas: Canvas, rng: Rng) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
        for _ in range(OVERLAYS_A_SCENE):
            pixels, mask = with_overlay(canvas.pixels, rng)
            yield pixels, mask, True
            if rng.random() < TWIN_SHARE:
                yield _photo_within(mask, canvas.pixels, rng), mask, False
        for _ in range(EDITS_A_SCENE):
            pixels, mask = with_edits(self.sources, canvas, rng)
            yield pixels, mask, False
            if rng.random() < 0.5:
                yield *_marked_edit(pixels, mask, rng), False
        for _ in range(PLAIN_PASTES_A_SCENE):  # unmatched in colour, or a compact object would pass for a sticker
            if found := cut_out(self.sources, canvas.pixels[..., 0].size * log_uniform(rng, 0.01, 0.15), rng):
                pixels = canvas.pixels.copy()
                yield pixels, found.layer.anywhere_in(canvas.shape, rng).paste_into(pixels), False
        subject = canvas.segment(rng, 0.002, 0.4)
        yield canvas.pixels, _any_patch(canvas.shape, rng) if subject is None else subject > 0, False


def with_overlay(pixels: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """The picture with one, and where it lies."""
    kind = str(rng.choice(list(OVERLAYS), p=list(OVERLAYS.values())))
    if kind == "symbol":
        marked = with_symbol(pixels, rng)
    elif kind == "stamp":
        marked = (decoys.marked if rng.random() < 0.7 else decoys.captioned)(pixels, rng)
    else:
        marked = with_marks(pixels, rng, kind=kind)
    where = _changed(pixels, marked)
    if kind == "symbol" and rng.random() < 0.6:
        where = _with_holes_filled(where)
    if kind in ("logo", "caption", "stamp") and rng.random() < FAINT_SHARE:
        opacity = rng.uniform(0.35, 0.75)
        marked = cv2.addWeighted(marked, opacity, pixels, 1 - opacity, 0)
    return marked, where


def _with_holes_filled(mask: np.ndarray) -> np.ndarray:
    """Unless they are most of it: a thin ring may have an edit inside."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, (1,), cv2.FILLED) > 0
    return filled if filled.sum() < 2 * mask.sum() else mask


def _changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """With the gaps between letters closed."""
    changed = cv2.transform(cv2.absdiff(before, after), np.ones((1, 3))) >= MIN_CHANGE
    return cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, np.ones((13, 13), np.uint8)) > 0


def _photo_within(mask: np.ndarray, pixels: np.ndarray, rng: Rng) -> np.ndarray:
    """The photo as it is, or with another part of it pasted there."""
    if rng.random() < 0.4:
        return pixels
    other = np.roll(pixels, tuple(rng.integers(pixels.shape[:2])), (0, 1))
    return cv2.copyTo(other, mask.view(np.uint8), pixels.copy())


def _marked_edit(pixels: np.ndarray, mask: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """An edit stays one under a ring or a caption, also where the fusion's area takes in both."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    marked = with_marks(pixels, rng, (x, y, width, height), str(rng.choice([*POINTERS, "caption", "caption", "logo"])))
    changed = _changed(pixels, marked)
    if (mask & changed).sum() > 0.5 * mask.sum():
        return pixels, mask
    joined = cv2.connectedComponents((mask | changed).view(np.uint8))[1]
    both = np.isin(joined, np.unique(joined[mask]))
    return marked, both if rng.random() < 0.5 and both.sum() < 3 * mask.sum() else mask


def _any_patch(shape: tuple[int, int], rng: Rng) -> np.ndarray:
    centre = rng.random(2) * shape[::-1]
    axes = min(shape) * log_uniform(rng, 0.06, 0.6) * rng.uniform(0.5, 1.5, 2)
    box = tuple(centre), tuple(axes), rng.uniform(0, 180)
    return cv2.ellipse(np.zeros(shape, np.uint8), box, (1,), cv2.FILLED) > 0


def rough_area(mask: np.ndarray, cell: int, rng: Rng) -> np.ndarray:
    """One connected part of the mask, in cells, with a wavering rim. Often only a piece of it is left."""
    size = mask.shape[1] // cell, mask.shape[0] // cell
    shares = cv2.resize(mask.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA) / np.float32(255)
    noise = cv2.resize(rng.normal(size=(size[1] // 5, size[0] // 5)).astype(np.float32), size)
    soft = cv2.GaussianBlur(shares, (0, 0), log_uniform(rng, 0.5, 2))
    area = soft * (1 + noise * rng.uniform(0, 0.4)) > rng.uniform(0.2, 0.6)
    if area.any() and rng.random() < 0.35:
        cells = np.argwhere(area)
        distances = np.linalg.norm(cells - cells[rng.integers(len(cells))], axis=1) + noise[area]
        area[area] = distances <= np.quantile(distances, rng.uniform(0.15, 0.8))
    count, labels = cv2.connectedComponents(area.view(np.uint8))
    return labels == rng.choice(labels[area]) if count > 1 else area
