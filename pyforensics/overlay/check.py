"""Lowers the logit of a candidate that is a caption, a logo, a sticker or a privacy blur."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pyforensics.fusion.check import Check
from pyforensics.fusion.inference import Fused
from pyforensics.methods.base import Candidate
from pyforensics.methods.scene import Scene
from pyforensics.overlay.view import area_view

LOWEST = -2.0  # logits; a weaker candidate is far from being flagged, so none is checked or lowered below this
FADE = 7.0, 13.0  # the fusion's logits over which the check fades out: overlays seldom reach them
WEIGHT = 2.0  # of the check's logit, since the fusion can be very sure of a see-through symbol
MAX_SHIFT = 6.0  # logits; no more than the fade is long, so that a stronger candidate stays the stronger


class OverlayCheck(Check):
    def revised(self, scene: Scene, fused: Fused) -> Fused:
        return replace(fused, candidates=tuple(self._checked(scene, one) for one in fused.candidates))

    def _checked(self, scene: Scene, candidate: Candidate) -> Candidate:
        if not LOWEST < candidate.logit < FADE[1]:
            return candidate
        with scene.timed("overlay"):
            shift = np.clip(WEIGHT * self.logit(scene, candidate.fields[0]), 0, MAX_SHIFT)
        doubt = np.interp(candidate.logit, FADE, (1, 0))
        return replace(candidate, logit=max(LOWEST, float(candidate.logit - doubt * shift)))

    def logit(self, scene: Scene, field: np.ndarray) -> float:
        """That the field's area is an overlay."""
        (output,) = self._network(area_view(scene.host_pixels, field > 0.5, scene.grid.cell)[None].astype(np.float32))
        return float(output.item())
