"""The picture that is about to be edited, and the photos that it and its pasted parts come from."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from pyforensics.training.autoencoder import Autoencoder
from pyforensics.training.cameras import Jpeg, Rng, Sensor, log_uniform, random_method, resized
from pyforensics.training.photos import PhotoPool
from pyforensics.training.retouching import regraded, saturated
from pyforensics.training.segments import Segments

OUTLINED_SHARE = 0.45  # of the draws go evenly to the outlined photos, if enough of those are large enough
MIN_CHOICE = 8  # photos
LARGE_SIDE = 1100  # pixels; a larger picture is mostly a camera's own
MAX_ENLARGEMENT = 2.3  # of a web photo, to stand in for a phone's: large photos are few, and show few kinds of subject
MAX_PLAIN_CURVATURE = 3.5  # grey levels
MIN_REDUCTION, MAX_REDUCTION = 1.25, 4.0  # of a photo that is passed on
MCU = 16  # a crop at a multiple of this keeps the photo's JPEG grid


class Sources:
    """What edits are made from. Draws photos that are large enough for a job."""

    def __init__(self, pool: PhotoPool, segments: Segments, autoencoder: Autoencoder | None = None) -> None:
        self.pool, self.segments, self.autoencoder = pool, segments, autoencoder
        self.sizes = np.array([(entry.height, entry.width) for entry in pool.entries])
        self._folders = np.unique([str(path.parent) for path in pool.paths], return_inverse=True)[1]

    def draw(
        self, rng: Rng, shape: tuple[float, float] = (1, 1), outlined: bool = False, like: int | None = None
    ) -> int:
        """`like` asks for another photo of that one's folder, which mostly shows the same kind of scene."""
        wanted = np.ones(len(self.pool), bool)
        wishes = [(self.sizes >= shape).all(axis=1)]
        evenly = outlined or rng.random() < OUTLINED_SHARE
        if evenly:
            wishes.insert(0 if outlined else 1, self.segments.outlined)
        if like is not None:
            wishes.append((self._folders == self._folders[like]) & (np.arange(len(wanted)) != like))
        for wish in wishes:
            if (wanted & wish).sum() >= MIN_CHOICE:
                wanted &= wish
        weights = wanted * (1.0 if evenly and self.segments.outlined.any() else self.pool.weights**0.25)
        return int(rng.choice(len(weights), p=weights / weights.sum()))


@dataclass(frozen=True)
class Canvas:
    photo: int
    pixels: np.ndarray
    segments: list[np.ndarray]  # small maps of logits, stretched over `pixels`
    reduction: float = 1.0  # by which it stands for a larger picture, in which the edit was made

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def is_large(self) -> bool:
        return max(self.shape) > LARGE_SIDE

    def plain_places(self) -> np.ndarray:
        """A small map of where there is next to nothing to see, as in a sky."""
        small = cv2.resize(self.pixels[::2, ::2, 1], (48, 48), interpolation=cv2.INTER_AREA)
        return cv2.blur(np.abs(cv2.Laplacian(small, cv2.CV_32F)), (7, 7)) < MAX_PLAIN_CURVATURE

    def segment(self, rng: Rng, min_area: float, max_area: float) -> np.ndarray | None:
        """A full-size map of logits for a random segment with that share of the area, if there is one."""
        fitting = [one for one in self.segments if min_area < (one > 0).mean() < max_area]
        if not fitting:
            return None
        return cv2.resize(fitting[rng.integers(len(fitting))], self.shape[::-1], interpolation=cv2.INTER_CUBIC)


def make_canvas(sources: Sources, shape: tuple[int, int], rng: Rng, like: int | None = None) -> Canvas:
    """A part of a photo at its own pixels; or most of one, resized, perhaps through another camera, and saved."""
    is_large = max(shape) > LARGE_SIDE
    is_native = rng.random() < (0.58 if is_large else 0.4 if max(shape) > 600 else 0.12)
    slack = 1.0 if is_native else 0.8  # a little enlargement lets small photos take part
    if is_large and not is_native:
        slack = 1 / MAX_ENLARGEMENT if rng.random() < 0.6 else 1.0
    photo = sources.draw(rng, (shape[0] * slack, shape[1] * slack), like=like)
    whole = sources.pool.upright(photo)
    largest_zoom = _largest_zoom(whole, shape)
    is_native &= largest_zoom >= 1
    closer = largest_zoom * (1 - 0.6 * rng.random() ** 2)  # varied views, so that no photo is learnt by heart
    zoom = 1.0 if is_native else max(closer, min(largest_zoom, 1.1))
    step = MCU if is_native and rng.random() < 0.8 else 1
    pixels, segments = _part_of(whole, sources.segments.of(photo), np.multiply(shape, zoom), step, rng)
    if is_native:
        return Canvas(photo, Jpeg.random(rng, 60, 98)(pixels) if rng.random() < 0.15 else pixels, segments)

    canvas = Canvas(photo, resized(pixels, *shape, random_method(rng)), segments)
    if rng.random() < 0.5:
        canvas = Canvas(photo, cv2.flip(canvas.pixels, 1), [cv2.flip(one, 1) for one in segments])
    pixels = _restaged(canvas, rng)
    if rng.random() < (0.7 if zoom < 0.8 else 0.15):
        pixels = Sensor.random(rng)(pixels, rng)
    return Canvas(photo, Jpeg.random(rng, 60, 99)(pixels) if rng.random() < 0.7 else pixels, canvas.segments)


def reduced_canvas(sources: Sources, shape: tuple[int, int], rng: Rng) -> Canvas:
    """Much of a photo, reduced as a messaging app does. That erases its history, and makes every edge as sharp as a
    cut. Editing it as it is costs a fraction of editing the photo and reducing the result."""
    photo = sources.draw(rng, (shape[0] * MIN_REDUCTION, shape[1] * MIN_REDUCTION))
    whole = sources.pool.upright(photo)
    zoom = min(_largest_zoom(whole, shape), rng.uniform(MIN_REDUCTION, MAX_REDUCTION))
    pixels, segments = _part_of(whole, sources.segments.of(photo), np.multiply(shape, zoom), 1, rng)
    canvas = Canvas(photo, resized(pixels, *shape, random_method(rng)), segments)
    return Canvas(photo, _restaged(canvas, rng), segments, max(zoom, 1.0))


def _largest_zoom(whole: np.ndarray, shape: tuple[int, int]) -> float:
    return min(whole.shape[0] / shape[0], whole.shape[1] / shape[1])


def _part_of(
    whole: np.ndarray, segments: list[np.ndarray], size: np.ndarray, step: int, rng: Rng
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A crop, mostly near the middle, whose corner is at a multiple of `step`; and the segments over it."""
    height, width = size.astype(int).tolist()
    top, left = (int(rng.beta(2, 2) * room) // step * step for room in np.subtract(whole.shape[:2], (height, width)))
    pixels = np.ascontiguousarray(whole[top : top + height, left : left + width])
    return pixels, [_cut(one, whole.shape, top, left, height, width) for one in segments]


def _cut(logits: np.ndarray, whole: tuple[int, ...], top: int, left: int, height: int, width: int) -> np.ndarray:
    """The part of a segment's map that lies over a crop of the photo, at the map's own size."""
    rows, columns = logits.shape
    down, across = height / whole[0], width / whole[1]
    to_source = [
        [across, 0, left / whole[1] * columns + (across - 1) / 2],
        [0, down, top / whole[0] * rows + (down - 1) / 2],
    ]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(logits, np.array(to_source), (columns, rows), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _restaged(canvas: Canvas, rng: Rng) -> np.ndarray:
    """What makes real photos surprising: vivid colours, burnt highlights, and a subject that stands out in focus,
    light or colour."""
    pixels = canvas.pixels
    if rng.random() < 0.5:
        pixels = regraded(pixels, rng, strength=1.0)
    if rng.random() < 0.05:
        pixels = saturated(pixels, log_uniform(rng, 1.5, 2.5))
    if rng.random() < 0.16 and (subject := canvas.segment(rng, 0.02, 0.45)) is not None:
        if rng.random() < 0.55:
            rest = cv2.GaussianBlur(pixels, (0, 0), log_uniform(rng, 0.7, 4))
        else:
            rest = regraded(pixels, rng, strength=1.5)
        near = cv2.blur(np.clip(subject / 3 + 0.6, 0, 1), (int(log_uniform(rng, 3, 30)),) * 2)
        pixels = cv2.blendLinear(pixels, rest, near, 1 - near)
    return pixels
