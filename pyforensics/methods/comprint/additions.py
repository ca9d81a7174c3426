"""From the macroblocks that lack the first save's colour steps to candidates, leaving out harmless marks."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyforensics import _core
from pyforensics.grid import dilate
from pyforensics.logits import logistic
from pyforensics.methods.base import Candidate
from pyforensics.methods.comprint import mark_check
from pyforensics.methods.comprint.colour_steps import MACROBLOCK, squares_around
from pyforensics.methods.comprint.double_jpeg import evidence_map
from pyforensics.methods.scene import Scene
from pyforensics.methods.weights import read_weights


@dataclass(frozen=True)
class Tuning:
    """Chosen on synthetic edits and marks of the training photos. Evidence is in nats."""

    window: int = 5  # macroblocks a side, whose evidence is added up
    usual_quantile: float = 0.9  # of those sums: what this photo gives with no edit,
    usual_weight: float = 3  # which is taken off so many times
    min_excess: float = 40  # of a window, to be part of an area
    even_excess: float = 160  # at which the logit is 0; no threshold photo has as much
    steepness: float = 3  # logits for e times as much
    max_logit: float = 8
    max_areas: int = 8
    max_extent: float = 0.9  # of a side; a longer area is a caption's band, or large enough for the fusion
    checked: int = 32  # macroblocks of an area that the mark check sees
    even_photo_logit: float = 2.2  # their mean, at which the logit is at most 0
    outline_evidence: float = 2  # for each macroblock, at the outline


TUNING = Tuning()


def find_additions(scene: Scene) -> tuple[Candidate, ...]:
    evidence = evidence_map(scene)
    if evidence is None:
        return ()
    sums = _window_sums(evidence, TUNING.window)
    excess = sums - TUNING.usual_weight * max(0.0, float(np.quantile(sums, TUNING.usual_quantile)))
    labels, count = _core.connected_components(dilate(excess > TUNING.min_excess, 1))
    peaks = np.zeros(count + 1, np.float32)
    np.maximum.at(peaks, labels, excess)
    outline = logistic(_window_sums(evidence, 3) / 9 - TUNING.outline_evidence)
    candidates = []
    for label in np.argsort(-peaks[1:])[: TUNING.max_areas] + 1:
        inside = labels == label
        if max(inside.any(axis=0).mean(), inside.any(axis=1).mean()) > TUNING.max_extent:
            continue
        strength = TUNING.steepness * math.log(peaks[label] / TUNING.even_excess)
        logit = min(strength, _photo_logit(scene, evidence * inside), TUNING.max_logit)
        field = scene.grid.resample(outline * inside, MACROBLOCK / 2, MACROBLOCK / 2, MACROBLOCK)
        candidates.append(Candidate("pasted", logit, (field,)))
    return tuple(candidates)


def _window_sums(values: np.ndarray, size: int) -> np.ndarray:
    for _axis in range(2):
        padded = np.pad(values, ((size // 2, size // 2), (0, 0)))
        values = np.add.reduce([padded[shift:][: len(values)] for shift in range(size)]).T
    return values


def _photo_logit(scene: Scene, evidence: np.ndarray) -> float:
    """That the area is photographic, from macroblocks that are drawn evenly by their evidence."""
    weights = np.maximum(evidence, 0).cumsum()
    drawn = np.searchsorted(weights, (np.arange(TUNING.checked) + 0.5) / TUNING.checked * weights[-1])
    places = np.clip(np.column_stack(np.unravel_index(drawn, evidence.shape)), 2, np.subtract(evidence.shape, 3))
    planes = mark_check.planes_of(squares_around(scene.host_pixels, places, mark_check.MARGIN))
    logits = mark_check.photo_logits(read_weights(mark_check.WEIGHTS_FILE), planes)
    return TUNING.steepness * (float(logits.mean()) - TUNING.even_photo_logit)
