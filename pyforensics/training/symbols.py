"""Symbols in flat ink, as channels and agencies lay over their photos: shapes within shapes, and often a name."""

from __future__ import annotations

import cv2
import numpy as np

from pyforensics.training.cameras import Rng, log_uniform
from pyforensics.training.clones.decoys import lettering, word
from pyforensics.training.edits.layers import Layer
from pyforensics.training.marks import any_colour

SHEET = 160  # pixels a side, on which a symbol is drawn
Polygons = list[np.ndarray]  # points (x, y), within about 1 of the origin


def with_symbol(pixels: np.ndarray, rng: Rng) -> np.ndarray:
    """A copy with one, which is mostly see-through."""
    sheet = _symbol(rng)
    if rng.random() < 0.5:
        sheet = _named(sheet, rng)
    largest = 0.9 * np.divide(pixels.shape[:2], sheet.shape).min()
    scale = min(largest, min(pixels.shape[:2]) * log_uniform(rng, 0.08, 0.4) / SHEET)
    ink = cv2.resize(sheet, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    colour = (255, 255, 255) if rng.random() < 0.25 else any_colour(rng)
    opacity = min(1, rng.uniform(0.3, 1.1))
    marked = pixels.copy()
    layer = Layer(np.full((*ink.shape, 3), colour, np.uint8), ink * np.float32(opacity / 255))
    layer.anywhere_in(pixels.shape[:2], rng).lay_on(marked)
    return marked


def _symbol(rng: Rng) -> np.ndarray:
    """How much ink each pixel has. Each shape is smaller than the last, and most are cut out of it."""
    sheet = np.zeros((SHEET, SHEET), np.uint8)
    radius, ink = 0.48 * SHEET, 255
    for part in range(rng.choice((1, 2, 3, 4), p=(0.3, 0.35, 0.25, 0.1))):
        shape = SHAPES[rng.integers(len(SHAPES))]
        centre = SHEET / 2 + rng.uniform(-0.4, 0.4, 2) * radius * (part > 0 and rng.random() < 0.3)
        for polygon in shape(rng):
            cv2.fillPoly(sheet, [np.round(polygon * radius + centre).astype(np.int32)], (ink,))
        radius *= rng.uniform(0.4, 0.95)
        ink = 255 - ink if rng.random() < 0.8 else ink
    return sheet


def _named(symbol: np.ndarray, rng: Rng) -> np.ndarray:
    """With a word to its right or below it."""
    name = np.asarray(lettering(word(rng)[:6], round(SHEET * rng.uniform(0.2, 0.6)), rng).getchannel("A"))
    axis = int(rng.random() < 0.7)
    breadth = max(part.shape[1 - axis] for part in (symbol, name))
    centred = []
    for part in (symbol, name):
        spare = breadth - part.shape[1 - axis]
        centred.append(np.pad(part, np.roll([(0, 0), (spare // 2, spare - spare // 2)], axis, 0)))
    return np.concatenate(centred, axis)


def _around(radii: np.ndarray) -> np.ndarray:
    """Points at even angles, from the top."""
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return np.column_stack([np.sin(angles), -np.cos(angles)]) * radii[:, None]


def _turned_copies(polygon: np.ndarray, count: int) -> Polygons:
    return [polygon @ np.array([[-y, x], [-x, -y]]) for x, y in _around(np.ones(count))]


def _rounded(polygon: np.ndarray, rng: Rng) -> np.ndarray:
    """By Chaikin's corner cutting. A few corners stay sharp."""
    points = np.repeat(polygon, rng.choice((1, 3), len(polygon), p=(0.75, 0.25)), axis=0)
    for _ in range(3):
        step = np.roll(points, -1, axis=0) - points
        points = np.stack([points + step / 4, points + step * 3 / 4], axis=1).reshape(-1, 2)
    return points


def _disc(_rng: Rng) -> Polygons:
    return [_around(np.ones(48))]


def _regular_polygon(rng: Rng) -> Polygons:
    return [_around(np.ones(rng.choice((3, 4, 4, 5, 6, 8))))]


def _star(rng: Rng) -> Polygons:
    points = _around(np.resize([1, rng.uniform(0.3, 0.8)], 2 * rng.choice((3, 4, 5, 5, 6, 8, 12, 16))))
    return [_rounded(points, rng) if rng.random() < 0.2 else points]


def _rosette(rng: Rng) -> Polygons:
    """Petals, rays or tiles around a middle."""
    length = rng.uniform(0.15, 0.5)
    petal = _around(np.ones(rng.choice((3, 4, 24, 24)))) * (length * min(1, log_uniform(rng, 0.15, 2.5)), length)
    middle = [_around(np.full(24, rng.uniform(0.1, 0.65)))] if rng.random() < 0.6 else []
    return _turned_copies(petal + np.array([0, length - 1]), int(rng.choice((2, 3, 3, 4, 5, 6, 8, 12)))) + middle


def _crest(rng: Rng) -> Polygons:
    """The same left and right, like a shield, a crown or a heart."""
    half = rng.uniform(rng.uniform(0.15, 0.7), 1.15, rng.integers(3, 11))
    points = _around(np.concatenate([half, half[-2:0:-1]]))
    return [_rounded(points, rng) if rng.random() < 0.65 else points]


def _swirl(rng: Rng) -> Polygons:
    """One free shape, or a few of it in a ring."""
    blade = _rounded(_around(rng.uniform(0.2, 1.15, rng.integers(4, 14))), rng)
    if rng.random() < 0.4:
        return [blade]
    return _turned_copies(blade * (rng.uniform(0.25, 0.6), 0.55) + rng.uniform(0.15, 0.4, 2), int(rng.integers(2, 6)))


def _stripes(rng: Rng) -> Polygons:
    count, slant = int(rng.integers(1, 5)), rng.uniform(-0.5, 0.5) * (rng.random() < 0.5)
    bar = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (0.8, rng.uniform(0.25, 0.7) / count)
    bars = [bar + np.array([0, (2 * number + 1 - count) * 0.8 / count]) for number in range(count)]
    turn = np.roll([[1, slant], [0, 1]], rng.integers(2), axis=1)
    return [one @ turn for one in bars]


SHAPES = (_disc, _disc, _regular_polygon, _star, _rosette, _rosette, _crest, _crest, _swirl, _stripes)
