"""Trains the outline check on the fusion's candidates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyforensics.errors import ModelError
from pyforensics.evaluation.metrics import area_under_roc
from pyforensics.models import Bundle
from pyforensics.outline.network import OutlineNetwork
from pyforensics.outline.views import MIN_SITES, REDUCTIONS, SIDE, SITES, cell_input
from pyforensics.parallel import available_cores
from pyforensics.training.cameras import Rng
from pyforensics.training.checkpoints import Part
from pyforensics.training.loop import Recipe, Task
from pyforensics.training.outline_examples import Outline, OutlineStore
from pyforensics.training.photos import PhotoPool

WHOLE_LOSS_WEIGHT = 0.7  # against the sites' own


@dataclass(frozen=True, kw_only=True)
class OutlineRecipe(Recipe):
    outlines: int = 40  # a batch, half of them cuts
    sites: int = 4  # of each
    examples: int = 25_000  # pictures; their outlines take 0.2 MB each, on disk and in memory


RECIPES = {
    "default": OutlineRecipe(
        name="default",
        network={"architecture": "outline"},
        steps=35_000,
        learning_rate=2.2e-3,
        orthogonal_updates=True,
        weight_decay=0.1,
        clipped_gradients=True,
        validation_images=1000,
    )
}


class OutlineTask(Task):
    kind = "outline"
    recipe: OutlineRecipe
    network: OutlineNetwork

    def _outlines_of(self, pool: PhotoPool, seed: int, pictures: int) -> list[Outline]:
        store = OutlineStore.in_cache("outlines", pool, self.materials.segments, seed, Bundle.shipped("fusion").sha256)
        store.make_missing(range(pictures), available_cores())
        outlines = [outline for number in range(pictures) for outline in store.load(number)]
        if len({one.is_cut for one in outlines}) < 2:
            raise ModelError(f"{pictures} pictures did not give both cuts and natural outlines: ask for more")
        return outlines

    @cached_property
    def examples(self) -> list[Outline]:
        return self._outlines_of(self.photos, self.seed, self.recipe.examples)

    @cached_property
    def validation_examples(self) -> list[Outline]:
        pictures = max(self.recipe.validation_images, 16)  # enough to have both kinds
        return self._outlines_of(self.held_out, self.seed + 1, pictures)

    @cached_property
    def _chances(self) -> list[np.ndarray]:
        """For a natural outline and for a cut. Those that the fusion gets wrong are drawn more often."""
        logits = np.array([one.logit for one in self.examples])
        is_cut = np.array([one.is_cut for one in self.examples])
        weights = np.where(is_cut, np.where(logits > 6, 0.5, 1), np.clip(np.exp(0.4 * logits), 0.2, 1.5))
        return [weights * kind / weights[kind].sum() for kind in (~is_cut, is_cut)]

    def _augmented(self, views: np.ndarray, rng: Rng) -> Tensor:
        """Mirrored along the outline, and in other colours, so that objects cannot be learnt by heart."""
        views = views[:, :, ::-1] if rng.random() < 0.5 else views
        mixing = np.eye(3)[rng.permutation(3) if rng.random() < 0.4 else np.arange(3)] * rng.uniform(0.8, 1.2)
        return self.tensor(views.astype(np.float32)) @ self.tensor(mixing.astype(np.float32))

    def loss(self, step: int, rng: Rng) -> Tensor:
        drawn = [rng.choice(len(chances), self.recipe.outlines // 2, p=chances) for chances in self._chances]
        views, on_seam, cells, is_cut = [], [], [], []
        for outline in (self.examples[index] for index in np.concatenate(drawn)):
            sites = np.resize(rng.permutation(len(outline.on_seam)), self.recipe.sites)
            views.append(self._augmented(outline.views[sites], rng))
            on_seam.append(outline.on_seam[sites])
            cells.append(cell_input(int(outline.cell), len(sites)))
            is_cut.append(outline.is_cut)
        with self.autocast():
            features = self.network.site_features(torch.cat(views), self.tensor(np.concatenate(cells)))
            site_logits = self.network.site_logit(features)
            logits = self.network.outline_logits(features.unflatten(0, (len(views), -1)))
        return self._entropy(site_logits, on_seam) + WHOLE_LOSS_WEIGHT * self._entropy(logits, is_cut)

    def _entropy(self, logits: Tensor, flags: Sequence[Any]) -> Tensor:
        truth = self.tensor(np.array(flags, np.float32))
        return functional.binary_cross_entropy_with_logits(logits.float().ravel(), truth.ravel())

    def validate(self) -> tuple[dict[str, float], dict[str, Any]]:
        run, outlines = self.as_network(), self.validation_examples
        logits = [run(one.views.astype(np.float32), cell_input(int(one.cell), len(one.views))) for one in outlines]
        is_cut = np.array([one.is_cut for one in outlines])
        return {"score": area_under_roc(np.ravel(logits), is_cut)}, {}

    def parts(self, settings: dict[str, Any]) -> list[Part]:
        return [
            Part(
                "outline",
                self.recipe.network,
                settings,
                inputs={"views": ["batch", len(REDUCTIONS), SIDE, SIDE, 3], "log_cell": ["batch", 1]},
                axes={"batch": [MIN_SITES, SITES, SITES]},
            )
        ]
