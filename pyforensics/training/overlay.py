"""Trains the overlay check."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from pyforensics.evaluation.metrics import area_under_roc
from pyforensics.overlay.view import SIDE
from pyforensics.parallel import available_cores
from pyforensics.training.cameras import Rng
from pyforensics.training.checkpoints import Part
from pyforensics.training.loop import Recipe, Task
from pyforensics.training.overlay_examples import OverlayStore
from pyforensics.training.photos import PhotoPool

Examples = tuple[np.ndarray, np.ndarray]  # views, and whether each shows an overlay
MIN_SCENES = 4  # enough to have both kinds


@dataclass(frozen=True, kw_only=True)
class OverlayRecipe(Recipe):
    areas: int = 64  # a batch
    examples: int = 20_000  # scenes; their views take 0.1 MB each, on disk and in memory


RECIPES = {
    "default": OverlayRecipe(
        name="default",
        network={"architecture": "overlay"},
        steps=14_000,
        learning_rate=3e-3,
        orthogonal_updates=True,
        weight_decay=0.1,
        clipped_gradients=True,
        validation_images=300,
    )
}


class OverlayTask(Task):
    kind = "overlay"
    recipe: OverlayRecipe

    def _examples_of(self, pool: PhotoPool, seed: int, scenes: int) -> Examples:
        store = OverlayStore.in_cache("overlays", pool, self.materials.segments, seed)
        numbers = range(max(scenes, MIN_SCENES))
        store.make_missing(numbers, available_cores())
        views, is_overlay = zip(*map(store.load, numbers), strict=True)
        return np.concatenate(views), np.concatenate(is_overlay)

    @cached_property
    def examples(self) -> Examples:
        return self._examples_of(self.photos, self.seed, self.recipe.examples)

    @cached_property
    def validation_examples(self) -> Examples:
        return self._examples_of(self.held_out, self.seed + 1, self.recipe.validation_images)

    def loss(self, step: int, rng: Rng) -> Tensor:
        views, is_overlay = self.examples
        drawn = rng.integers(len(views), size=self.recipe.areas)
        logits = self.run_network(self.tensor(np.array([_augmented(views[i], rng) for i in drawn], np.float32)))
        return functional.binary_cross_entropy_with_logits(logits[:, 0], self.tensor(is_overlay[drawn]).float())

    def validate(self) -> tuple[dict[str, float], dict[str, Any]]:
        run, (views, is_overlay) = self.as_network(), self.validation_examples
        logits = [run(view[None].astype(np.float32)) for view in views]
        return {"score": area_under_roc(np.ravel(logits), is_overlay)}, {}

    def parts(self, settings: dict[str, Any]) -> list[Part]:
        inputs: dict[str, list[Any]] = {"views": ["batch", SIDE, SIDE, 4]}
        return [Part("overlay", self.recipe.network, settings, inputs=inputs, axes={"batch": [1, 2, 8]})]


def _augmented(view: np.ndarray, rng: Rng) -> np.ndarray:
    """In any orientation, as a photo may be stored; often in other colours, so that none is learnt by heart."""
    down, across = rng.choice((1, -1), 2)
    channels = [*rng.permutation(3), 3] if rng.random() < 0.3 else slice(None)
    return view[::down, ::across, channels].swapaxes(0, rng.integers(2))
