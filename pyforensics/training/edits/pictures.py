"""Whole pictures: edited or not, perhaps marked, and then passed on."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from pyforensics.training.cameras import Jpeg, Rng, log_uniform, random_method, resized
from pyforensics.training.edits import fills, pastes
from pyforensics.training.edits.canvas import Canvas, Sources, make_canvas, reduced_canvas
from pyforensics.training.edits.generative import generative_fill
from pyforensics.training.edits.layers import Layer
from pyforensics.training.marks import Spot, with_marks
from pyforensics.training.retouching import dulled, retouched
from pyforensics.training.splices import Sample

EDITS = {
    pastes.pasted_object: 0.62,
    pastes.replaced_area: 0.06,
    pastes.pasted_shape: 0.19,
    fills.removed_object: 0.09,
    fills.regenerated_area: 0.04,
}
# "web" is resized a little, and saved once or twice; "messaged" is much reduced, and saved once.
AFTERWARDS = {"lossless": 0.15, "jpeg": 0.35, "web": 0.2, "messaged": 0.3}
AFTER_A_FILL = {"lossless": 0.35, "jpeg": 0.55, "web": 0.1}  # little of its texture survives the web
REDUCED_FOR_A_FILL = 0.5  # of the scenes, since many tools first reduce a photo to their model's size
DULL_SHARE = 0.15  # of the scenes, or a vivid object in a dull photo is often missed
MARKED_SHARE = 0.38  # of edited and untouched pictures alike, or a mark would speak for one of them
POINTERS = ("circle", "circle", "box", "arrow")
PATCHES = ("logo", "logo", "graphic", "privacy_blur")  # the marks that are most like a paste
MAX_WORKING_SIDE = 2000  # pixels before a picture is reduced, which bounds an example's time
MIN_EDITED_PIXELS, MAX_EDITED_SHARE = 120, 0.55


def make_picture(
    sources: Sources, shape: tuple[int, int], rng: Rng, edited: bool, fill_rng: Rng | None = None
) -> Sample:
    """With `fill_rng`, the scene depends on that alone, and its edit is a generative fill."""
    scene_rng, shares = (fill_rng, AFTER_A_FILL) if fill_rng else (rng, AFTERWARDS)
    afterwards = str(scene_rng.choice(list(shares), p=list(shares.values())))
    enlargement = 1.0
    if afterwards == "web":
        enlargement = min(log_uniform(scene_rng, 0.9, 2.5), MAX_WORKING_SIDE / max(shape))
    working_shape = round(shape[0] * enlargement), round(shape[1] * enlargement)
    is_reduced = scene_rng.random() < REDUCED_FOR_A_FILL if fill_rng else afterwards == "messaged"
    canvas = (reduced_canvas if is_reduced else make_canvas)(sources, working_shape, scene_rng)
    if scene_rng.random() < DULL_SHARE:
        canvas = replace(canvas, pixels=dulled(canvas.pixels, scene_rng))
    if scene_rng.random() < 0.08:
        canvas = _with_blank_area(canvas, scene_rng)
    pixels, mask = canvas.pixels, np.zeros(canvas.shape, bool)
    if edited and fill_rng:
        pixels = pixels.copy()
        mask |= generative_fill(sources, canvas, fill_rng, rng).paste_into(pixels)
    elif edited:
        pixels, mask = with_edits(sources, canvas, rng)

    if rng.random() < 0.2:
        pixels = retouched(pixels, rng)
    if rng.random() < MARKED_SHARE:
        family = rng.random()
        kind = str(rng.choice(POINTERS if family < 0.2 else PATCHES)) if family < 0.45 else None
        marked = with_marks(pixels, rng, _spot(canvas, mask, rng), kind)
        uncovered = mask & (marked[..., 1] == pixels[..., 1])
        if uncovered.sum() >= 0.7 * mask.sum():
            pixels = marked
    if afterwards == "web":
        pixels = Jpeg.random(rng, 78, 98)(pixels) if rng.random() < 0.45 else pixels
        pixels = resized(pixels, *shape, random_method(rng))
        mask = cv2.resize(mask.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
    is_screenshot = afterwards in ("web", "messaged") and rng.random() < 0.1
    if afterwards == "jpeg" and rng.random() < 0.3:
        pixels = Jpeg.of_an_editor(rng)(pixels)
    elif afterwards != "lossless" and not is_screenshot:
        quality = rng.random()
        lowest, highest = (35, 65) if quality < 0.05 else (65, 86) if quality < 0.48 else (85, 99)
        pixels = Jpeg.random(rng, lowest, highest)(pixels)
    return Sample(np.ascontiguousarray(pixels), mask)


def with_edits(sources: Sources, canvas: Canvas, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """The picture after one to three edits, and their mask."""
    while True:
        pixels, mask = canvas.pixels.copy(), np.zeros(canvas.shape, bool)
        for _ in range(rng.choice((1, 2, 3), p=(0.82, 0.13, 0.05))):
            edit = list(EDITS)[rng.choice(len(EDITS), p=list(EDITS.values()))]
            if layer := edit(sources, canvas, rng):
                if edit is pastes.pasted_object and rng.random() < 0.15:
                    _cast_shadow(layer, pixels, rng)
                mask |= layer.paste_into(pixels)
        if MIN_EDITED_PIXELS < np.count_nonzero(mask) < MAX_EDITED_SHARE * mask.size:
            return pixels, mask


def _cast_shadow(layer: Layer, pixels: np.ndarray, rng: Rng) -> None:
    reach = max(3, round(max(layer.alpha.shape) * rng.uniform(0.03, 0.12)))
    soft = cv2.blur(np.pad(layer.alpha, reach), (reach, reach)) * np.float32(rng.uniform(0.2, 0.6))
    top, left = layer.top - reach + int(rng.integers(reach)), layer.left - reach + int(rng.integers(-reach, reach))
    Layer(np.zeros((*soft.shape, 3), np.uint8), soft, top, left).within(pixels.shape[:2]).lay_on(pixels)


def _with_blank_area(canvas: Canvas, rng: Rng) -> Canvas:
    """A burnt-out or featureless sky. Its rim is no seam, but an object on it has one."""
    segment = canvas.segment(rng, 0.1, 0.7) if rng.random() < 0.6 else None
    if segment is None:
        segment = np.full(canvas.shape, -9, np.float32)
        segment[: int(canvas.shape[0] * rng.uniform(0.25, 0.6))] = 9
    sky = (255, 255, 255) if rng.random() < 0.4 else np.sort(rng.integers(90, 256, 3))
    pixels = canvas.pixels.copy()
    Layer(np.full_like(pixels, sky), np.clip(segment / 2 + 0.5, 0, 1)).lay_on(pixels)
    return replace(canvas, pixels=pixels)


def _spot(canvas: Canvas, mask: np.ndarray, rng: Rng) -> Spot | None:
    """People circle the edit, or some real object."""
    target = mask if mask.any() and rng.random() < 0.7 else canvas.segment(rng, 0.003, 0.25)
    if target is None:
        return None
    x, y, width, height = cv2.boundingRect((target > 0).view(np.uint8))
    return (x, y, width, height) if width else None
