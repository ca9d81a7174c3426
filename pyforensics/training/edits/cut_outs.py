"""Objects of the training photos, cut out as an editor's tools would."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from pyforensics.evaluation.metrics import Confusion
from pyforensics.training.cameras import Jpeg, Rng, Sensor, log_uniform, random_method, resized
from pyforensics.training.edits.canvas import Sources
from pyforensics.training.edits.layers import MARGIN, Layer, anti_aliased, bounds, lassoed, selection
from pyforensics.training.retouching import regraded, saturated

USUAL_ENLARGEMENT = 1.7  # at most, since editors avoid a source that would look blurred
AUTOMATIC_SHARE = 0.25  # of the cut-outs keep the segmenter's outline, feathered, as "select subject" gives it
MARQUEE_SHARE, ROUND_MARQUEE_SHARE = 0.1, 0.5  # of the rest, and of round ones, are made with an ellipse
MIN_ROUNDNESS = 0.84  # an object's overlap with its ellipse
PEN_SHARE = 0.65  # of the others
ANTI_ALIASED_SHARE = 0.6  # of both kinds; without them, only drawn marks would have a perfectly smooth outline
VIVID_SHARE = 0.15  # of the cut-outs, or only drawn marks would have pure colours
USUAL_PROMINENCE = 0.35  # photos with less are often passed over
MIN_INSET_PIXELS = 2000  # a smaller object keeps its whole outline


class Subject(NamedTuple):
    """An object as its photo shows it, resized."""

    colours: np.ndarray
    field: np.ndarray  # the segmenter's logits, over 0 inside it
    scale: float
    centre: tuple[float, float]  # in its own photo, as shares down and across
    is_cut_off: bool  # by that photo's lower border, as people mostly are


class CutOut(NamedTuple):
    layer: Layer
    centre: tuple[float, float]
    is_cut_off: bool


def find_subject(
    sources: Sources, pixels: float, rng: Rng, like: int | None = None, max_enlargement: float = USUAL_ENLARGEMENT
) -> Subject | None:
    """An object that covers about that many pixels."""
    for _ in range(40):
        photo = sources.draw(rng, outlined=True, like=like)
        things = [one for one in map(_largest_part, sources.segments.of(photo)) if _is_thing(one > 0)]
        areas = np.array([(one > 0).mean() for one in things]) * sources.sizes[photo].prod()
        weights = (areas * max_enlargement**2 > pixels) * _prominence([one > 0 for one in things])
        if weights.max(initial=0) > rng.uniform(0, USUAL_PROMINENCE):
            chosen = rng.choice(len(things), p=weights**2 / (weights**2).sum())
            break
    else:
        return None
    whole, logits = sources.pool.upright(photo), things[chosen]
    scale = math.sqrt(pixels / areas[chosen])
    scale = 1.0 if 0.7 < scale < 1.4 and rng.random() < 0.5 else scale
    ratio = np.divide(whole.shape[:2], logits.shape)
    rows, columns = bounds(logits > 0, 1)
    margin = MARGIN / scale
    top, left = (max(0, int(part.start * step - margin)) for part, step in zip((rows, columns), ratio, strict=True))
    part = whole[top : int(rows.stop * ratio[0] + margin), left : int(columns.stop * ratio[1] + margin)]
    shape = max(4, round(part.shape[0] * scale)), max(4, round(part.shape[1] * scale))
    colours = resized(np.ascontiguousarray(part), *shape, random_method(rng))
    step_down, step_across = np.divide(part.shape[:2], shape) / ratio
    to_map = [
        [step_across, 0, left / ratio[1] + step_across / 2 - 0.5],
        [0, step_down, top / ratio[0] + step_down / 2 - 0.5],
    ]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    field = cv2.warpAffine(logits, np.array(to_map), shape[::-1], flags=flags, borderValue=-4)
    centre = (top + part.shape[0] / 2) / whole.shape[0], (left + part.shape[1] / 2) / whole.shape[1]
    is_cut_off = bool((logits[-2] > 0).sum() > 0.3 * math.sqrt((logits > 0).sum()))
    return Subject(colours, field, scale, centre, is_cut_off)


def cut_out(
    sources: Sources, pixels: float, rng: Rng, like: int | None = None, max_enlargement: float = USUAL_ENLARGEMENT
) -> CutOut | None:
    """A subject with another history, tone and pose, and an editor's outline."""
    subject = find_subject(sources, pixels, rng, like, max_enlargement)
    if subject is None:
        return None
    colours, field, scale, centre, is_cut_off = subject
    if scale < 0.8 and rng.random() < 0.35:  # as if found at this size
        colours = Sensor.random(rng)(colours, rng) if rng.random() < 0.3 else colours
        colours = Jpeg.random(rng, 60, 98)(colours)
    if rng.random() < 0.4:
        colours = regraded(colours, rng, strength=rng.uniform(0.4, 1.3))
    if rng.random() < VIVID_SHARE:
        colours = saturated(colours, log_uniform(rng, 1.5, 3.5))
    if rng.random() < 0.5:
        colours, field = cv2.flip(colours, 1), cv2.flip(field, 1)
    if rng.random() < 0.25 and not is_cut_off:
        colours, field = _turned(colours, field, rng.normal(0, 15))
    return CutOut(Layer(colours, _traced(field, colours, rng)), centre, is_cut_off)


def _traced(field: np.ndarray, colours: np.ndarray, rng: Rng) -> np.ndarray:
    """The object's alpha, as a selection tool leaves it. Most give a cleaner outline than a segmenter does."""
    if rng.random() < AUTOMATIC_SHARE:
        return cv2.GaussianBlur((field > 0).astype(np.float32), (0, 0), log_uniform(rng, 0.9, 2.4))
    selected = tightened(field, colours, rng)
    ellipse = _fitted_ellipse(selected)
    is_round = Confusion.of_mask(ellipse > 0, selected).iou > MIN_ROUNDNESS
    if rng.random() < (ROUND_MARQUEE_SHARE if is_round else MARQUEE_SHARE):
        path = ellipse - rng.uniform(0, 0.06)
    elif rng.random() < PEN_SHARE:
        size = 2 * round(math.sqrt(selected.sum()) * log_uniform(rng, 0.01, 0.08)) + 3
        path = cv2.blur(cv2.blur(selected.astype(np.float32), (size, size)), (size, size)) - 0.55
    else:
        return selection(lassoed(selected, rng) if rng.random() < 0.45 else selected, rng)
    if rng.random() < ANTI_ALIASED_SHARE:
        return anti_aliased(path, width=rng.uniform(1, 1.8))
    return selection(path > 0, rng)


def _fitted_ellipse(selected: np.ndarray) -> np.ndarray:
    """From 1 at the centre of the ellipse with the selection's own moments, through 0 at its outline."""
    moments = cv2.moments(selected.view(np.uint8))
    area = max(moments["m00"], 1)
    spread = np.array([[moments["mu02"], moments["mu11"]], [moments["mu11"], moments["mu20"]]]) / area + np.eye(2)
    offsets = np.moveaxis(np.indices(selected.shape), 0, 2) - np.array([moments["m01"], moments["m10"]]) / area
    return 1 - np.sqrt((offsets @ np.linalg.inv(spread) * offsets).sum(axis=2), dtype=np.float32) / 2


def _largest_part(logits: np.ndarray) -> np.ndarray:
    count, labels, sizes, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if count <= 2:
        return logits
    return np.where((labels > 0) & (labels != 1 + sizes[1:, cv2.CC_STAT_AREA].argmax()), np.float32(-2), logits)


def _prominence(things: list[np.ndarray]) -> np.ndarray:
    """Editors cut out subjects: large, central and whole, and seldom a plain rectangle."""
    weights = []
    for inside in things:
        x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
        off_centre = math.hypot((y + height / 2) / inside.shape[0] - 0.5, (x + width / 2) / inside.shape[1] - 0.5)
        area = np.count_nonzero(inside)
        is_part = any(other is not inside and np.count_nonzero(other & inside) > 0.9 * area for other in things)
        is_rectangle = area > 0.85 * width * height
        weight = math.sqrt(area / inside.size) * math.exp(-((off_centre / 0.35) ** 2))
        weights.append(weight * (0.25 if is_part else 1) * (0.35 if is_rectangle else 1))
    return np.array(weights)


def _is_thing(inside: np.ndarray) -> bool:
    """Skies, walls and floors run along the photo's border; objects hardly touch it, except below."""
    above_and_beside, side = np.concatenate([inside[0], inside[:, 0], inside[:, -1]]).sum(), math.sqrt(inside.sum())
    return bool(above_and_beside < 0.5 * side and inside[-1].sum() < 1.2 * side)


def _turned(colours: np.ndarray, field: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    height, width = field.shape
    pad = round(abs(math.sin(math.radians(degrees))) * max(height, width) / 2)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    matrix[:, 2] += pad
    size = width + 2 * pad, height + 2 * pad
    turned = cv2.warpAffine(colours, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return turned, cv2.warpAffine(field, matrix, size, borderValue=-4)


def tightened(field: np.ndarray, colours: np.ndarray, rng: Rng) -> np.ndarray:
    """Moves the outline to the colours' own edge, and mostly a little inside it, so that no fringe gives it away."""
    selected = (field > 0).view(np.uint8)
    if rng.random() < 0.5:
        reach = np.ones((2 * max(1, round(math.sqrt(selected.sum()) / 60)) + 1,) * 2, np.uint8)
        markers = cv2.erode(selected, reach).astype(np.int32) + 2 * (cv2.dilate(selected, reach) == 0)
        selected = (cv2.watershed(colours, markers.astype(np.int32)) == 1).view(np.uint8)
    inset = rng.choice((0, 1, 2), p=(0.45, 0.4, 0.15)) if selected.sum() > MIN_INSET_PIXELS else 0
    return cv2.erode(selected, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), iterations=inset).view(bool)
