"""Trains the fusion network on synthetic splices, as the two methods see them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyforensics import _core
from pyforensics.decision import fusion
from pyforensics.engines.onnx_runtime import OnnxRuntimeCpu
from pyforensics.evaluation.metrics import Confusion, area_under_roc, at_one_threshold, best_mcc
from pyforensics.grid import Grid
from pyforensics.methods.comprint import Comprint
from pyforensics.methods.scene import Scene
from pyforensics.methods.sisl import Sisl
from pyforensics.models import Bundle
from pyforensics.networks.fusion import FusionNetwork
from pyforensics.training.bank import Bank
from pyforensics.training.cameras import Rng
from pyforensics.training.loop import Recipe, Task
from pyforensics.training.photos import PhotoPool
from pyforensics.training.splices import synthesise

# (height, width, cell) in a cycle, each as often as it is to be seen. The large cells stand in for large photos.
FORMATS = (
    *[(256, 384, 4)] * 6,
    *[(512, 768, 8)] * 6,
    (384, 512, 4),
    *[(768, 1024, 8)] * 2,
    *[(768, 1024, 16)] * 2,
    (1024, 1536, 16),
    (768, 1152, 24),
    (1024, 1536, 32),
)
UNTOUCHED_SHARE = 0.33
MISSING_METHOD_SHARE = 0.12  # for each method, so that either also works alone
LEVELS_A_UNIT = 16  # examples are kept as int8


@dataclass(frozen=True, kw_only=True)
class FusionRecipe(Recipe):
    cells: int = 12 * 64 * 96  # a batch
    fresh_examples: float = 1.8  # a step
    first_examples: int = 2000
    examples: int = 22_000  # in all, 0.3 MB each


RECIPES = {
    "default": FusionRecipe(
        name="default",
        network={"architecture": "fusion"},
        steps=15_000,
        learning_rate=4e-3,
        orthogonal_updates=True,
        weight_decay=0.1,
        clipped_gradients=True,
        validations=8,
        validation_images=600,
    )
}


class FusionTask(Task):
    kind = "fusion"
    recipe: FusionRecipe
    network: FusionNetwork

    @cached_property
    def _methods(self) -> list[Sisl | Comprint]:
        bundles = {Sisl: Bundle.shipped("sisl"), Comprint: Bundle.shipped("comprint")}
        return [method(OnnxRuntimeCpu(one, _core.cpu_backend()), one.settings) for method, one in bundles.items()]

    def example(self, pool: PhotoPool, rng: Rng, number: int) -> np.ndarray:
        """(rows, columns, channels) of scaled inputs, with the pasted share of each cell as a last channel."""
        height, width, cell = FORMATS[number % len(FORMATS)]
        sample = synthesise(pool, (height, width), rng, spliced=rng.random() > UNTOUCHED_SHARE)
        scene = Scene(_core.cpu_backend(), sample.pixels, grid=Grid(height, width, cell))
        inputs = fusion.network_input(scene, {method.name: method.find(scene) for method in self._methods})
        scaled = FusionNetwork.scaled(torch.from_numpy(inputs[None]))[0].numpy()
        planes = np.concatenate([scaled, scene.grid.share(sample.mask)[None]])
        return np.clip(np.rint(planes * LEVELS_A_UNIT), -127, 127).astype(np.int8).transpose(1, 2, 0).copy()

    @cached_property
    def bank(self) -> Bank[np.ndarray]:
        recipe = self.recipe
        sizes = recipe.examples, recipe.fresh_examples, recipe.first_examples, recipe.examples
        return Bank(lambda rng, number: self.example(self.photos, rng, number), self.seed, *sizes)

    @cached_property
    def validation_set(self) -> list[np.ndarray]:
        count = max(self.recipe.validation_images, 12)  # enough to have both kinds
        return [self.example(self.held_out, np.random.default_rng(number), number) for number in range(count)]

    def _unpacked(self, examples: list[np.ndarray]) -> tuple[Tensor, Tensor]:
        batch = self.tensor(np.stack(examples))
        inputs, shares = (
            part.float().div_(LEVELS_A_UNIT).permute(0, 3, 1, 2) for part in (batch[..., :-1], batch[..., -1:])
        )
        return inputs, shares

    def _batch(self, step: int, rng: Rng) -> tuple[Tensor, Tensor]:
        """Examples of one grid shape but of every cell size that has it, so that batch statistics stay typical."""
        shapes = np.array([(height // cell, width // cell) for height, width, cell in FORMATS])
        cells = shapes.prod(axis=1)
        chosen = rng.choice(len(FORMATS), p=cells / cells.sum())
        numbers = np.array(self.bank.window(step))
        numbers = numbers[(shapes[numbers % len(FORMATS)] == shapes[chosen]).all(axis=1)]
        count = max(2, self.recipe.cells // cells[chosen])
        turned = rng.random() < 0.5
        examples = []
        for example in self.bank.take(step, rng.choice(numbers, count)):
            flipped = example[:: rng.choice((1, -1)), :: rng.choice((1, -1))]
            examples.append(flipped.swapaxes(0, 1) if turned else flipped)
        inputs, shares = self._unpacked(examples)

        # Colours are turned and shifted, so that the few scenes cannot be learnt by heart.
        mixing = np.zeros((count, 3, 3), np.float32)
        mixing[:, 0, 0] = rng.uniform(0.8, 1.25, count)
        mixing[:, 1:, 1:] = (np.eye(2) + rng.normal(0, 0.3, (count, 2, 2))) * rng.choice((1, -1), (count, 1, 1))
        shifts = rng.normal(0, 0.2, (count, 3, 1, 1)).astype(np.float32)
        inputs[:, :3] = torch.einsum("bij,bjhw->bihw", self.tensor(mixing), inputs[:, :3]) + self.tensor(shifts)
        for index, draw in enumerate(rng.random(count) / MISSING_METHOD_SHARE):
            if draw < len(fusion.EVIDENCE):
                inputs[index, fusion.channels_of(list(fusion.EVIDENCE)[int(draw)])] = 0
        return inputs, shares

    def loss(self, step: int, rng: Rng) -> Tensor:
        inputs, shares = self._batch(step, rng)
        looks = self.network.looks(inputs)
        spliced = (shares.amax(dim=(1, 2, 3)) > 0).float()
        where = _map_loss(looks.where, shares, spliced)
        where = where + 0.4 * _map_loss(looks.first_guess, functional.avg_pool2d(shares, 4), spliced)
        seams = [
            functional.binary_cross_entropy_with_logits(odds, _seams(shares, size), pos_weight=odds.new_tensor(2.0))
            for odds, size in ((looks.seam, 4), (looks.local_seam, 2))
        ]
        strongest = looks.seam.flatten(1).topk(fusion.strongest_count(looks.seam[0].numel())).values.mean(dim=1)
        return where + 2 * sum(seams) + 0.4 * functional.binary_cross_entropy_with_logits(strongest, spliced)

    def input_shapes(self) -> dict[str, list[int | str]]:
        return {"cells": [1, fusion.CHANNELS, "rows", "columns"]}

    @torch.no_grad()
    def validate(self) -> tuple[dict[str, float], dict[str, Any]]:
        maps, best, evidence, forged = [], [], [], []
        for example in self.validation_set:
            inputs, shares = self._unpacked([example])
            odds = self.network.looks(inputs).on_grid()[0].cpu()
            heat, truth = odds[0].sigmoid().numpy(), shares[0, 0].cpu().numpy() > 0.5
            evidence.append(fusion.evidence(odds.numpy()))
            forged.append(truth.any())
            if truth.any():
                maps.append(Confusion.of_map(heat, truth))
                best.append(best_mcc(heat, truth))
        scores, flags = np.array(evidence), np.array(forged)
        figures = {"mcc": at_one_threshold(maps)["mcc"], "best_mcc": float(np.mean(best))}
        figures["auc"] = area_under_roc(scores, flags)
        figures["found_at_2_percent"] = float((scores[flags] > np.quantile(scores[~flags], 0.98)).mean())
        return {"score": figures["mcc"] + figures["auc"]} | figures, {}


def _seams(shares: Tensor, size: int) -> Tensor:
    """Whether both sources occur in each square of that many cells, or in the cells that touch it."""
    most, least = (functional.max_pool2d(sign * shares, size + 2, size, 1) * sign for sign in (1, -1))
    return ((most > 0.5) & (least < 0.5)).float()


def _map_loss(odds: Tensor, shares: Tensor, spliced: Tensor) -> Tensor:
    """On the spliced images: cross-entropy, and Dice so that a small paste counts as much as a large one."""
    heat = odds.sigmoid()
    dice = 1 - 2 * (heat * shares).sum(dim=(1, 2, 3)) / ((heat + shares).sum(dim=(1, 2, 3)) + 1)
    entropy = functional.binary_cross_entropy_with_logits(odds, shares, reduction="none").mean(dim=(1, 2, 3))
    return ((2 * entropy + 0.7 * dice) * spliced).mean()
