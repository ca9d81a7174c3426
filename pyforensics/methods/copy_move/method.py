"""Copy-move: areas of one photo that share not only their look but their noise."""

from __future__ import annotations

import math

import numpy as np

from pyforensics.logits import logistic
from pyforensics.methods.base import Candidate, Finding, Method
from pyforensics.methods.copy_move.features import fine_energy, match_features, tile_features
from pyforensics.methods.copy_move.networks import WEIGHTS_FILE, check_logit, shipped_weights
from pyforensics.methods.copy_move.outline import Outline
from pyforensics.methods.copy_move.seam import pasted_index
from pyforensics.methods.copy_move.search import AreaMatch, Plane, mapped
from pyforensics.methods.copy_move.settings import SETTINGS
from pyforensics.methods.scene import Scene
from pyforensics.methods.weights import identity_with


class CopyMove(Method):
    name = "copy_move"
    caption = "Copy-move: areas that repeat, down to their noise"
    version = 2
    gives_candidates = True
    score_names = ("peak",)
    relative_cost = 2

    @classmethod
    def identity(cls) -> str:
        return identity_with(cls.version, WEIGHTS_FILE)

    def find(self, scene: Scene) -> Finding:
        with scene.timed("copy_move.search"):
            on_device = Plane.of(scene.backend, scene.pixels)
            if on_device is None:
                return self.nothing(scene.grid)
            values = scene.backend.queue_download(on_device.values)  # they come with the search's first wait
            groups = on_device.groups(scene.pixels)
            plane = Plane(scene.host_backend, values(), on_device.factor)
            matches = plane.matches(scene.host_pixels, scene.jpeg_grid, groups)
        with scene.timed("copy_move.check"):
            matches = [match for match in matches if not _could_be_chance(match)]
            logits = [_logit(match, plane) for match in matches]
        if not scene.assessed.any():  # asked only now, so that the search does not wait for the statistics
            return self.nothing(scene.grid)
        with scene.timed("copy_move.outline"):
            candidates = _candidates(sorted(zip(logits, matches, strict=True), key=lambda pair: -pair[0]), plane, scene)
        shown = np.zeros(scene.grid.shape, np.float32)
        for candidate in candidates:
            np.maximum(shown, np.maximum(*candidate.fields) * logistic(np.float32(candidate.logit)), out=shown)
        return Finding(shown, scene.assessed, {"peak": float(shown.max())}, candidates=tuple(candidates))


def _could_be_chance(match: AreaMatch) -> bool:
    return len(match.members) < SETTINGS.min_smooth_tiles and fine_energy(match) < SETTINGS.min_fine_energy


def _logit(match: AreaMatch, plane: Plane) -> float:
    logit = check_logit(shipped_weights(), tile_features(match), match_features(match, plane.factor))
    return SETTINGS.max_logit * math.tanh(logit / SETTINGS.max_logit) if logit > 0 else logit


def _candidates(ranked: list[tuple[float, AreaMatch]], plane: Plane, scene: Scene) -> list[Candidate]:
    candidates: list[Candidate] = []
    claimed = np.zeros(scene.grid.shape, bool)
    for logit, match in ranked:
        if logit < (SETTINGS.min_further_logit if candidates else SETTINGS.min_logit):
            break
        outline = Outline.of(match, plane, shipped_weights())
        fields = tuple(field * ~scene.hidden for field in outline.fields(match, plane, scene.grid))
        copies = [field > 0.5 for field in fields]
        if not all((copy & scene.assessed).any() for copy in copies):
            continue
        # Of three copies, two pairs say it all.
        if all(claimed[copy].mean() > SETTINGS.max_claimed for copy in copies):
            continue
        claimed |= copies[0] | copies[1]
        transform = _from_corners(match.photo_transform)
        candidates.append(Candidate("cloned", logit, fields, transform, pasted_index(outline)))
    return candidates


def _from_corners(transform: np.ndarray) -> np.ndarray:
    """The search counts a pixel's centre as a whole number, and a candidate its corner."""
    return np.column_stack([transform[:, :2], mapped(transform, np.full(2, -0.5)) + 0.5])
