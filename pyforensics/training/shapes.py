"""Outlines for synthetic splices."""

from __future__ import annotations

import cv2
import numpy as np

from pyforensics.training.cameras import Rng, log_uniform

DRAFT_SIDE = 256  # outlines are drawn small and enlarged smoothly


def outline(donor: np.ndarray, area: float, rng: Rng, follow_edges: bool) -> np.ndarray:
    """A float32 field of the donor's size that is over 0.5 on about that share of it, and smooth at the crossing."""
    height, width = donor.shape[:2]
    scale = DRAFT_SIDE / max(height, width)
    shape = round(height * scale), round(width * scale)
    draw = (_blob, _polygon, _figure, _side, _box)[rng.choice(5, p=(0.34, 0.25, 0.26, 0.08, 0.07))]
    draft = draw(shape, area * shape[0] * shape[1], rng)
    if follow_edges:
        draft = _snapped(draft, cv2.resize(donor, shape[::-1], interpolation=cv2.INTER_AREA))
    field = cv2.GaussianBlur(draft.astype(np.float32), (0, 0), log_uniform(rng, 0.7, 3.5))
    return cv2.resize(field, (width, height), interpolation=cv2.INTER_LINEAR)


def _placed(shape: tuple[int, int], polygons: list[np.ndarray], pixels: float, rng: Rng) -> np.ndarray:
    """Polygons around the origin, turned, stretched, scaled to that area and put somewhere on a canvas."""
    angle, stretch = rng.uniform(0, np.pi) * (rng.random() < 0.6), log_uniform(rng, 0.65, 1.5)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (stretch, 1 / stretch)
    scale = np.sqrt(pixels / max(sum(cv2.contourArea(p.astype(np.float32)) for p in polygons), 1e-3))
    centre = rng.beta(2, 2, 2) * shape[::-1]
    canvas = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(canvas, [np.round(polygon @ turn.T * scale + centre).astype(np.int32)], 1)
    return canvas


def _wobbly_ring(rng: Rng, roughness: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    waves = np.arange(2, 14)[:, None]
    radii = np.exp(
        (rng.normal(size=(12, 1)) * roughness / waves * np.cos(waves * angles + rng.random((12, 1)) * 7)).sum(0)
    )
    return np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None]


def _blob(shape: tuple[int, int], pixels: float, rng: Rng) -> np.ndarray:
    return _placed(shape, [_wobbly_ring(rng, log_uniform(rng, 0.03, 0.7))], pixels, rng)


def _polygon(shape: tuple[int, int], pixels: float, rng: Rng) -> np.ndarray:
    corners = np.sort(rng.choice(96, rng.integers(5, 18), replace=False))
    return _placed(shape, [_wobbly_ring(rng, rng.uniform(0.2, 0.7))[corners]], pixels, rng)


def _figure(shape: tuple[int, int], pixels: float, rng: Rng) -> np.ndarray:
    """A body with limbs."""
    parts = [_wobbly_ring(rng, 0.25) * (1, rng.uniform(1, 1.8))]
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(1, 6)):
        limb = _wobbly_ring(rng, 0.2) * (rng.uniform(0.6, 1.3), rng.uniform(0.15, 0.5)) + (rng.uniform(0.9, 1.5), 0)
        parts.append(limb @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]))
    return _placed(shape, parts, pixels * 1.15, rng)


def _box(shape: tuple[int, int], pixels: float, rng: Rng) -> np.ndarray:
    return _placed(shape, [np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])], pixels, rng)


def _side(shape: tuple[int, int], pixels: float, rng: Rng) -> np.ndarray:
    """Everything beyond a wavy line, as when a sky is replaced."""
    angle = rng.uniform(0, 2 * np.pi)
    waves = cv2.resize(rng.normal(size=(6, 6)), shape[::-1], interpolation=cv2.INTER_CUBIC) * rng.uniform(2, 25)
    rows, columns = np.indices(shape)
    height = rows * np.cos(angle) + columns * np.sin(angle) + waves
    return (height < np.quantile(height, pixels / height.size)).astype(np.uint8)


def _snapped(draft: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Moves the outline to the picture's strongest edges nearby, as someone cutting out an object would."""
    inside = cv2.distanceTransform(draft, cv2.DIST_L2, 3)
    outside = cv2.distanceTransform(1 - draft, cv2.DIST_L2, 3)
    reach = 0.55 * inside.max()
    markers = np.pad((inside > reach) + 2 * (outside > reach), 1, mode="edge").astype(np.int32)
    cv2.watershed(np.pad(cv2.GaussianBlur(picture, (0, 0), 0.8), ((1, 1), (1, 1), (0, 0)), mode="edge"), markers)
    return (markers[1:-1, 1:-1] != 2).astype(np.uint8)
