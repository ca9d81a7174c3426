"""Parts of other photos, pasted in. Each function returns a layer, or None if the photos offer nothing fitting."""

from __future__ import annotations

import math
from dataclasses import replace

import cv2
import numpy as np

from pyforensics.training.cameras import Rng, log_uniform
from pyforensics.training.edits.canvas import Canvas, Sources, make_canvas
from pyforensics.training.edits.cut_outs import USUAL_ENLARGEMENT, CutOut, cut_out, tightened
from pyforensics.training.edits.layers import Layer, bounds, matched, selection
from pyforensics.training.shapes import outline

MAX_ENLARGEMENT = 7.0  # of a picture from the web in a camera's photo, where the blur shows only close up
MIN_PIXELS = 200
MAX_TRACED_PIXELS = 200_000  # of a cut-out before it is reduced, which bounds its time
MIN_PLAIN_SHARE, ON_PLAIN_SHARE = 0.15, 0.7  # with that much sky or wall, so many objects are put in it
CORNER_SHARE = 0.12  # of the objects go where logos do, or anything there would pass for one


def random_area(canvas: Canvas, rng: Rng) -> float:
    """A share of the picture: mostly the size of a subject, and sometimes only a few cells."""
    smallest = max(0.001, MIN_PIXELS / math.prod(canvas.shape))
    is_small = rng.random() < (0.45 if canvas.is_large else 0.25)
    return log_uniform(rng, smallest, 0.03) if is_small else log_uniform(rng, 0.02, 0.32)


def pasted_object(sources: Sources, canvas: Canvas, rng: Rng) -> Layer | None:
    """An object from another photo, perhaps in place of one of the picture's, or partly behind one."""
    replaced = canvas.segment(rng, 0.003, 0.15) if rng.random() < 0.22 else None
    area = random_area(canvas, rng) if replaced is None else (replaced > 0).mean() * rng.uniform(1, 1.4)
    like = canvas.photo if rng.random() < 0.35 else None
    enlargement = MAX_ENLARGEMENT if rng.random() < (0.6 if canvas.is_large else 0.12) else USUAL_ENLARGEMENT
    pixels = area * math.prod(canvas.shape)
    reduction = max(1.0, min(canvas.reduction, math.sqrt(MAX_TRACED_PIXELS / pixels)))
    found = cut_out(sources, pixels * reduction**2, rng, like, enlargement * reduction)
    if found is None:
        return None
    found = found._replace(layer=found.layer.reduced(reduction))
    layer = matched(_placed(found, canvas, replaced, rng), canvas.pixels, rng)
    if replaced is None and rng.random() < 0.2 and (front := canvas.segment(rng, 0.01, 0.4)) is not None:
        behind = layer.alpha * (1 - selection(np.ascontiguousarray(front[layer.slices] > 0), rng, 1.5))
        layer = replace(layer, alpha=behind) if behind.sum() > 0.4 * layer.alpha.sum() else layer
    return layer


def _placed(found: CutOut, canvas: Canvas, replaced: np.ndarray | None, rng: Rng) -> Layer:
    """Over the replaced object, in a corner, on a plain area, anywhere, or where it stood in its own photo."""
    layer, (down, across), is_cut_off = found
    height, width = canvas.shape
    if replaced is not None:
        rows, columns = bounds(replaced > 0, 0)
        down, across = (rows.start + rows.stop) / 2 / height, (columns.start + columns.stop) / 2 / width
    elif rng.random() < CORNER_SHARE:
        inset = np.divide(layer.alpha.shape, canvas.shape) / 2 + rng.uniform(-0.02, 0.07, 2)
        down, across = np.where(rng.random(2) < 0.5, inset, 1 - inset)
    elif (plain := canvas.plain_places()).mean() > MIN_PLAIN_SHARE and rng.random() < ON_PLAIN_SHARE:
        down, across = (rng.choice(np.argwhere(plain)) + 0.5) / plain.shape
    elif rng.random() < 0.6:
        down, across = rng.beta(2.6, 2.2), rng.beta(1.7, 1.7)
    top, left = round(down * height - layer.alpha.shape[0] / 2), round(across * width - layer.alpha.shape[1] / 2)
    if is_cut_off and rng.random() < 0.9:  # the picture's own border hides the straight cut
        top = height + 3 - bounds(layer.alpha > 0.5, 0)[0].stop
    return replace(layer, top=min(top, height - 1), left=left).within(canvas.shape)


def replaced_area(sources: Sources, canvas: Canvas, rng: Rng) -> Layer | None:
    """A sky, wall, screen or sign of the picture, showing the same part of another photo."""
    segment = canvas.segment(rng, *((0.1, 0.5) if rng.random() < 0.55 else (0.004, 0.2)))
    if segment is None:
        return None
    part = bounds(segment > 0)
    below = np.ascontiguousarray(canvas.pixels[part])
    selected = tightened(-segment[part], below, rng)
    donor = make_canvas(sources, canvas.shape, rng).pixels[part]
    layer = Layer(np.ascontiguousarray(donor), 1 - selection(selected, rng), part[0].start, part[1].start)
    # The picture's own border, which the tightening drops, is no part of the new area.
    layer.alpha[cv2.dilate((segment[part] > 0).view(np.uint8), np.ones((11, 11), np.uint8)) == 0] = 0
    return matched(layer, canvas.pixels, rng)


def pasted_shape(sources: Sources, canvas: Canvas, rng: Rng) -> Layer | None:
    """Whatever another photo shows within a drawn outline."""
    top, left = rng.integers(8, size=2)
    like = canvas.photo if rng.random() < 0.4 else None
    donor = make_canvas(sources, (canvas.shape[0] + top, canvas.shape[1] + left), rng, like).pixels[top:, left:]
    area = random_area(canvas, rng) if rng.random() < 0.4 else rng.uniform(0.1, 0.5)
    selected = outline(donor, area, rng, follow_edges=rng.random() < 0.5) > 0.5
    if not selected.any():
        return None
    part = bounds(selected)
    layer = Layer(np.ascontiguousarray(donor[part]), selected[part].astype(np.float32), part[0].start, part[1].start)
    if rng.random() < 0.45:  # with no care at all
        return layer
    return matched(replace(layer, alpha=selection(selected[part], rng, 6)), canvas.pixels, rng)
