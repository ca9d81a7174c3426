"""Moves a doubtful candidate's logit by what the pixels along its outline show."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pyforensics.fusion.check import Check
from pyforensics.fusion.inference import Fused
from pyforensics.fusion.inputs import is_small
from pyforensics.methods.base import Candidate
from pyforensics.methods.scene import Scene
from pyforensics.outline.views import MIN_SITES, cell_input, outline_sites, views_at

# The fusion's logits over which the check fades in, and then out. Beyond them a verdict is clear without it.
DOUBTFUL = (-3.0, 0.0, 3.5, 7.0)
WEIGHT = 1.1  # of the check's logit
MAX_SHIFT = 3.0  # logits; no more than a fade is long, so that a stronger candidate stays the stronger
MAX_CHECKED = 2  # candidates


class OutlineCheck(Check):
    def revised(self, scene: Scene, fused: Fused) -> Fused:
        """The fusion has read a small picture's pixels itself, and the rim of a hidden part would look like a cut."""
        if is_small(scene.grid) or scene.hidden.any():
            return fused
        candidates = sorted(fused.candidates, key=lambda one: -one.logit)
        checked = [self._checked(scene, one) for one in candidates[:MAX_CHECKED]]
        return replace(fused, candidates=(*checked, *candidates[MAX_CHECKED:]))

    def _checked(self, scene: Scene, candidate: Candidate) -> Candidate:
        doubt = float(np.interp(candidate.logit, DOUBTFUL, (0, 1, 1, 0)))
        # Context finds well-made cuts that look natural close up, and the check would only take those back.
        if not doubt or candidate.logit_without_context is not None:
            return candidate
        with scene.timed("outline"):
            shift = float(np.clip(WEIGHT * self.logit(scene, candidate.fields[0]), -MAX_SHIFT, MAX_SHIFT))
        return replace(candidate, logit=candidate.logit + doubt * shift)

    def logit(self, scene: Scene, field: np.ndarray) -> float:
        """That the field's outline was cut by an editor; 0 if it has next to none."""
        sites = outline_sites(scene.host_pixels, field, scene.grid.cell)
        if len(sites.turns) < MIN_SITES:
            return 0.0
        views = views_at(scene.host_pixels, sites).astype(np.float32)
        (output,) = self._network(views, cell_input(scene.grid.cell, len(views)))
        return float(output.item())
