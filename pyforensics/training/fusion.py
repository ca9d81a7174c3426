"""Trains the fusion network, and with it the context method's head, on synthetic edits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyforensics.architectures import build
from pyforensics.errors import ModelError
from pyforensics.evaluation import datasets
from pyforensics.evaluation.metrics import Confusion, area_under_roc
from pyforensics.fusion.inference import read_off
from pyforensics.fusion.inputs import MULTIPLE, NO_PIXELS, method_channels
from pyforensics.fusion.network import FusionNetwork, Outputs
from pyforensics.grid import MAX_SIDE, MIN_CELL
from pyforensics.layers import INPUT_LIMIT, LEVELS_A_UNIT
from pyforensics.methods.context import Context
from pyforensics.methods.context import method as context_method
from pyforensics.methods.context.network import BACKBONE, BACKBONE_FEATURES, Head
from pyforensics.methods.registry import METHODS
from pyforensics.models import Bundle
from pyforensics.models.backbone import backbone_folder, checked_file
from pyforensics.models.bundle import Shape
from pyforensics.parallel import available_cores
from pyforensics.training import edit_losses
from pyforensics.training.autoencoder import Autoencoder
from pyforensics.training.cameras import Rng
from pyforensics.training.checkpoints import Part
from pyforensics.training.edits.canvas import Sources
from pyforensics.training.examples import FORMATS, Example, ExampleStore, grid_shape
from pyforensics.training.loop import Recipe, Task
from pyforensics.training.materials import NO_MATERIALS, Materials
from pyforensics.training.photos import PhotoPool, file_key
from pyforensics.training.segments import Segments
from pyforensics.training.store import folder_for
from pyforensics.training.warm_start import start_from

BENEATH = ("sisl", "comprint")
MISSING_METHOD_SHARE = 0.07  # for each of those, so that any choice of methods works; and for the pixels
CONTEXT_SHARE = 0.4  # of a batch; with more, the head learns the photos by heart before the fusion learns the traces
CONTEXT_DROPOUT = 0.3  # of the backbone's channels, so that the head cannot learn the photos by heart
CONTEXT_LOSS_WEIGHT = 0.4
GENERATED_LOSS_WEIGHT = 2.0


@dataclass(frozen=True, kw_only=True)
class FusionRecipe(Recipe):
    cells: int = 24 * 64 * 96  # a batch
    examples: int = 40_000  # 0.7 MB each on disk, or 0.4 without context
    context: bool = True  # also trains the context method's head, which needs its backbone


RECIPES = {
    "default": FusionRecipe(
        name="default",
        network={
            "architecture": "fusion",
            "limit": INPUT_LIMIT,
            "fine": 32,
            "widths": [48, 48, 64, 96],
            "local_blocks": 1,
            "texture": 32,
            "fill_blocks": 3,
        },
        steps=40_000,
        learning_rate=1.5e-3,
        orthogonal_updates=True,
        weight_decay=0.1,
        clipped_gradients=True,
        validations=8,
        validation_images=950,
    )
}


class FusionTask(Task):
    kind = "fusion"
    recipe: FusionRecipe

    def __init__(
        self,
        recipe: FusionRecipe,
        photos: PhotoPool,
        held_out: PhotoPool,
        seed: int,
        device: str,
        materials: Materials = NO_MATERIALS,
    ) -> None:
        given = {bundle.kind: bundle for bundle in map(Bundle.load, materials.models)}
        if not given.keys() <= set(BENEATH):
            raise ModelError(f"a fusion is built on {' and '.join(BENEATH)} models, not on {', '.join(given)}")
        self.beneath = {kind: given.get(kind) or Bundle.shipped(kind) for kind in BENEATH}
        self.backbone = checked_file(BACKBONE, backbone_folder(materials.backbone)) if recipe.context else None
        super().__init__(recipe, photos, held_out, seed, device, materials)

    @property
    def _description(self) -> dict[str, Any]:
        return self.recipe.network | {"context": len(method_channels(Context)) * self.recipe.context}

    def build_network(self) -> nn.Module:
        parts: dict[str, nn.Module] = {"fusion": build("fusion", self._description)}
        if self.recipe.context:
            parts["head"] = Head()
        if folder := self.materials.start_from:
            start_from(parts, folder)
        return nn.ModuleDict(parts)

    def store_for(self, pool: PhotoPool, seed: int, forgeries: Sequence[datasets.Example] = ()) -> ExampleStore:
        segments = Segments(self.materials.segments, pool)
        autoencoder = None
        if self.materials.autoencoder:
            autoencoder = Autoencoder(self.materials.autoencoder, pool.cache, self.precision)
        makings = {
            "formats": FORMATS,
            "fields": Example._fields,
            "seed": seed,
            "context": self.recipe.context,
            "models": [bundle.sha256 for bundle in self.beneath.values()],
            "photos": [entry.sha256 for entry in pool.entries],
            "outlined": segments.outlined.tolist(),
            "autoencoder": autoencoder and str(autoencoder.folder.resolve()),
            "forgeries": [file_key(path) for one in forgeries for path in (one.image, one.mask) if path],
        }
        folder = folder_for(pool.cache, "examples", makings)
        sources = Sources(pool, segments, autoencoder)
        return ExampleStore(folder, sources, seed, self.beneath, self.backbone, self.recipe.bfloat16, forgeries)

    @cached_property
    def examples(self) -> ExampleStore:
        store = self.store_for(self.photos, self.seed, self.materials.forgeries)
        store.make_missing(range(self.recipe.examples), available_cores())
        return store

    @cached_property
    def validation_examples(self) -> ExampleStore:
        store = self.store_for(self.held_out, self.seed + 1)
        store.make_missing(self._validation_numbers, available_cores())
        return store

    @property
    def _validation_numbers(self) -> range:
        return range(max(self.recipe.validation_images, 16))  # enough to have both kinds

    @cached_property
    def _numbers_by_shape(self) -> list[np.ndarray]:
        """A batch has one grid shape, but every cell size that has it, so that its statistics stay typical."""
        numbers = np.arange(self.recipe.examples)
        shapes = np.array([grid_shape(number) for number in range(len(FORMATS))])[numbers % len(FORMATS)]
        return [numbers[(shapes == shape).all(axis=1)] for shape in np.unique(shapes, axis=0)]

    def _unpacked(self, arrays: Sequence[np.ndarray]) -> Tensor:
        return self.tensor(np.stack(arrays)).to(self.precision).mul_(1 / LEVELS_A_UNIT)

    def _batch(self, rng: Rng) -> list[Example]:
        """Mirrored at random, perhaps all transposed, and now and then without their pixels."""
        cells = np.array([np.prod(grid_shape(numbers[0])) for numbers in self._numbers_by_shape])
        weights = cells * [len(numbers) for numbers in self._numbers_by_shape]
        chosen = rng.choice(len(cells), p=weights / weights.sum())
        numbers = rng.choice(self._numbers_by_shape[chosen], max(2, self.recipe.cells // cells[chosen]))
        axes = (1, 0, 2) if rng.random() < 0.5 else (0, 1, 2)
        batch = []
        for example in map(self.examples.load, numbers.tolist()):
            if rng.random() < MISSING_METHOD_SHARE:
                example = example._replace(pixels=example.pixels[:0])
            down, across = rng.choice((1, -1), 2)
            batch.append(Example(*(array[::down, ::across].transpose(axes) for array in example)))
        return batch

    def _augment(self, inputs: Tensor, rng: Rng) -> None:
        """Turns and shifts the colours, so that scenes cannot be learnt by heart, and drops methods."""
        count = len(inputs)
        mixing = np.zeros((count, 3, 3), np.float32)
        mixing[:, 0, 0] = rng.uniform(0.8, 1.25, count)
        mixing[:, 1:, 1:] = (np.eye(2) + rng.normal(0, 0.3, (count, 2, 2))) * rng.choice((1, -1), (count, 1, 1))
        shifts = rng.normal(0, 0.2, (count, 1, 3)).astype(np.float32)
        colours = inputs[..., :3].flatten(1, 2).float() @ self.tensor(mixing) + self.tensor(shifts)
        inputs[..., :3] = colours.unflatten(1, inputs.shape[1:3])
        for name in BENEATH:
            first, *_, last = map(self.examples.channels.index, method_channels(METHODS[name]))
            for index in np.flatnonzero(rng.random(count) < MISSING_METHOD_SHARE):
                inputs[index, ..., first : last + 1] = 0

    @property
    def _fusion(self) -> FusionNetwork:
        fusion = self.network.get_submodule("fusion")
        assert isinstance(fusion, FusionNetwork)
        return fusion

    def _texture(self, batch: Sequence[Example]) -> tuple[Tensor | None, Tensor | float]:
        """The texture branch's features, which are 0 for an example without pixels; and its own loss."""
        places = [place for place, example in enumerate(batch) if example.pixels.size]
        if not places or not self.recipe.network["texture"]:
            return None, 0.0
        small = [batch[place] for place in places]
        pixels = self.tensor(np.stack([example.pixels for example in small]))
        found, logits = self._fusion.texture(pixels.permute(0, 3, 1, 2).float())
        features = found.new_zeros(len(batch), *found.shape[1:]).index_copy(0, self.tensor(np.array(places)), found)
        if logits is None:
            return features, 0.0
        generated = self._unpacked([example.generated[None, ..., 0] for example in small]).float()
        return features, edit_losses.generated_loss(logits.float(), generated, self._edited(small))

    def _edited(self, batch: Sequence[Example]) -> Tensor:
        return self._unpacked([example.cells[None, ..., -1] for example in batch]).float()

    def forward(
        self, inputs: Tensor, backbone_features: Tensor | None, texture: Tensor | None
    ) -> tuple[Outputs, Tensor | None]:
        """The fusion's outputs, and the head's logits for the first examples: those that have backbone features."""
        inputs = inputs.permute(0, 3, 1, 2)
        if backbone_features is None:
            return self._fusion.outputs(inputs, None, texture), None
        features, logits = map(_as_maps, self.network.get_submodule("head")(backbone_features))
        half = functional.interpolate(features, [side // 2 for side in inputs.shape[2:]], mode="bilinear")
        context = functional.pad(half.permute(0, 2, 3, 1), (0, 1), value=1)  # the flag that the method ran
        context = functional.pad(context, (0, 0, 0, 0, 0, 0, 0, len(inputs) - len(context)))
        return self._fusion.outputs(inputs, context.permute(0, 3, 1, 2), texture), logits

    def loss(self, step: int, rng: Rng) -> Tensor:
        batch = self._batch(rng)
        inputs = self._unpacked([example.cells[..., :-1] for example in batch])
        edited = self._edited(batch)
        self._augment(inputs, rng)
        backbone_features = None
        if self.recipe.context:
            count = math.ceil(CONTEXT_SHARE * len(batch))
            kept = (rng.random((count, 1, 1, BACKBONE_FEATURES)) > CONTEXT_DROPOUT) / np.float32(1 - CONTEXT_DROPOUT)
            backbone_features = self._unpacked([example.backbone for example in batch[:count]])
            backbone_features *= self.tensor(kept).to(self.precision)
        with self.autocast():
            texture, generated_loss = self._texture(batch)
            outputs, context_logits = self.forward(inputs, backbone_features, texture)
        loss = edit_losses.fusion_loss(Outputs(*(part.float() for part in outputs)), edited)
        loss = loss + GENERATED_LOSS_WEIGHT * generated_loss
        if context_logits is None:
            return loss
        return loss + CONTEXT_LOSS_WEIGHT * edit_losses.context_loss(
            context_logits.float(), edited[: len(context_logits)]
        )

    @torch.no_grad()
    def validate(self) -> tuple[dict[str, float], dict[str, Any]]:
        figures: dict[str, float] = {}
        for name in ("embedded", "with_context")[: 1 + self.recipe.context]:
            found = self._figures(with_context=name == "with_context")
            figures |= {f"{name}_{key}": value for key, value in found.items()}
        return {"score": float(np.mean(list(figures.values())))} | figures, {}

    def _figures(self, with_context: bool) -> dict[str, float]:
        peaks, is_edited, overlaps = [], [], []
        for example in map(self.validation_examples.load, self._validation_numbers):
            features = self._unpacked([example.backbone]) if with_context else None
            with self.autocast():
                texture, _ = self._texture([example])
                outputs, _ = self.forward(self._unpacked([example.cells[..., :-1]]), features, texture)
            pasted, seam = outputs.on_grid()[0].float().cpu().numpy()
            truth = example.cells[..., -1] > LEVELS_A_UNIT / 2
            strongest = max(read_off(pasted, seam, np.ones_like(truth)).candidates, key=lambda one: one.logit)
            peaks.append(strongest.logit)
            is_edited.append(bool(example.cells[..., -1].any()))
            if truth.any():
                overlaps.append(float(Confusion.of_mask(strongest.fields[0] > 0.5, truth).mcc))
        scores, flags = np.array(peaks), np.array(is_edited)
        found = float((scores[flags] > np.quantile(scores[~flags], 0.98)).mean())
        return {"mcc": float(np.mean(overlaps)), "auc": area_under_roc(scores, flags), "found_at_2_percent": found}

    def parts(self, settings: dict[str, Any]) -> list[Part]:
        channels = self.examples.channels + method_channels(Context) * self.recipe.context
        inputs: dict[str, Shape] = {"cells": [1, len(channels), "rows", "columns"]}
        axes = {"rows": [MULTIPLE, 96, MAX_SIDE], "columns": [MULTIPLE, 128, MAX_SIDE]}
        if self.recipe.network["texture"]:
            inputs["pixels"] = [1, 3, "height", "width"]
            axes |= {name: [NO_PIXELS.shape[1], 256, MAX_SIDE * MIN_CELL] for name in ("height", "width")}
        fusion = Part(
            "fusion",
            self._description,
            settings,
            inputs=inputs,
            axes=axes,
            channels={"cells": channels, "output": ["pasted", "seam"]},
            built_on={kind: bundle.sha256 for kind, bundle in self.beneath.items()},
            prefix="fusion.",
        )
        least, most = context_method.MIN_SIDE, context_method.MAX_SIDE
        context = Part(
            "context",
            {"architecture": "dinov2"},
            {},
            inputs={"tokens": [1, "rows", "columns", 3 * context_method.TOKEN**2]},
            axes={"rows": [least, 17, most], "columns": [least, 23, most]},
            output_names=["features", "logits"],
            channels={"features": list(Context.feature_names), "logits": ["edited"]},
            backbone=BACKBONE,
        )
        return [fusion, context] if self.recipe.context else [fusion]


def _as_maps(output: Tensor) -> Tensor:
    """From the head's four values a token to (batch, channels, rows, columns)."""
    return output.transpose(2, 3).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
