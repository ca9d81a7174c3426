"""Generative fills with a real model's texture: a tile of the picture is changed, and then encoded and decoded."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from pyforensics.training.autoencoder import LATENT
from pyforensics.training.cameras import Rng, log_uniform, resized, sharpened
from pyforensics.training.edits.canvas import Canvas, Sources
from pyforensics.training.edits.cut_outs import cut_out
from pyforensics.training.edits.fills import removed_object, widened
from pyforensics.training.edits.layers import Layer, bounds, matched, selection
from pyforensics.training.shapes import outline

TILE_SIDES = 128, 320  # pixels that the model sees; its time follows their area
ENLARGED_SHARE, MAX_ZOOM = 0.45, 3.0  # in a large photo, where tools work at a lower resolution
RIM = 3  # pixels of a tile that are left for the feather
ADDED_SHARE, REMOVED_SHARE = 0.4, 0.25  # of the tiles; the rest keep their content
HARD_SHARE = 0.3  # of the fills, beyond `selection`'s own hard edges: scripts lay a fill on through its plain mask


def generative_fill(sources: Sources, canvas: Canvas, tile_rng: Rng, rng: Rng) -> Layer:
    """The tile depends on `tile_rng` alone, so that several examples can each select their own part of it."""
    assert sources.autoencoder is not None
    zoom = log_uniform(tile_rng, 1.1, MAX_ZOOM) if canvas.is_large and tile_rng.random() < ENLARGED_SHARE else 1.0
    wanted = log_uniform(tile_rng, *TILE_SIDES) * log_uniform(tile_rng, 0.8, 1.25) ** np.array([1, -1])
    rows, columns = (np.minimum(wanted, np.divide(canvas.shape, zoom)) // LATENT * LATENT).astype(int).tolist()
    height, width = int(rows * zoom), int(columns * zoom)
    top, left = tile_rng.integers(np.subtract(canvas.shape, (height, width)) + 1).tolist()
    tile = canvas.pixels[top : top + height, left : left + width].copy()

    changed = np.zeros((height, width), bool)
    if layer := _new_content(sources, Canvas(canvas.photo, tile, []), tile_rng):
        layer.lay_on(tile)
        changed[layer.slices] = layer.alpha > 0.3
    decoded = resized(sources.autoencoder(resized(tile, rows, columns, 2)), height, width, 1)
    selected = _selected(tile, changed, rng)
    alpha = selected.astype(np.float32) if rng.random() < HARD_SHARE else selection(selected, rng, 5)
    return Layer(like_another_model(decoded, tile, rng), alpha, top, left)


def like_another_model(decoded: np.ndarray, tile: np.ndarray, rng: Rng) -> np.ndarray:
    """Other decoders are more faithful than this one, sharper, or matched to the tone around them."""
    if rng.random() < 0.25:
        share = rng.uniform(0.55, 0.9)
        decoded = cv2.addWeighted(decoded, share, tile, 1 - share, 0)
    if rng.random() < 0.2:
        decoded = sharpened(decoded, rng.uniform(0.6, 1.2), rng.uniform(0.1, 0.6))
    if rng.random() < 0.5:
        lost_tone = cv2.GaussianBlur(tile.astype(np.float32) - decoded, (0, 0), rng.uniform(3, 10))
        decoded = cv2.add(decoded, lost_tone, dtype=cv2.CV_8U)
    return decoded


def _new_content(sources: Sources, tile: Canvas, rng: Rng) -> Layer | None:
    kind = rng.random()
    if kind < REMOVED_SHARE:
        return removed_object(sources, tile, rng)
    if kind > REMOVED_SHARE + ADDED_SHARE:
        return None
    found = cut_out(sources, tile.pixels[..., 0].size * rng.uniform(0.1, 0.3), rng)
    if found is None:
        return None
    top, left = (np.subtract(tile.shape, found.layer.alpha.shape) // 2).tolist()
    return matched(replace(found.layer, top=top, left=left).within(tile.shape), tile.pixels, rng)


def _selected(tile: np.ndarray, changed: np.ndarray, rng: Rng) -> np.ndarray:
    """What the user brushed, boxed or lassoed: all that was changed, and some room."""
    tool = rng.random()
    if changed.any() and tool < 0.45:
        selected = widened(changed, rng)
    elif changed.any() and tool < 0.7:
        selected = np.zeros_like(changed)
        selected[bounds(changed, int(rng.integers(2, min(changed.shape) // 5)))] = True
    else:
        selected = changed | (outline(tile, rng.uniform(0.25, 0.6), rng, follow_edges=False) > 0.5)
    return np.pad(selected[RIM:-RIM, RIM:-RIM], RIM)
