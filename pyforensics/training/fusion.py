"""Trains the fusion network, and with it the context method's adapters and head, on synthetic edits."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from pyforensics.architectures import build
from pyforensics.errors import ModelError
from pyforensics.evaluation import datasets
from pyforensics.evaluation.metrics import Confusion, area_under_roc
from pyforensics.fusion.inference import read_off
from pyforensics.fusion.inputs import MULTIPLE, NO_PIXELS, channel_names, method_channels
from pyforensics.fusion.network import FusionNetwork, Outputs
from pyforensics.grid import MAX_SIDE, MIN_CELL
from pyforensics.layers import INPUT_LIMIT
from pyforensics.methods.context import Context
from pyforensics.methods.context import method as context_method
from pyforensics.methods.context.network import BACKBONE, Adapters, Backbone, Head
from pyforensics.methods.registry import METHODS
from pyforensics.models import Bundle
from pyforensics.models.backbone import backbone_folder, checked_file
from pyforensics.models.bundle import Shape
from pyforensics.parallel import available_cores
from pyforensics.training import batches, edit_losses
from pyforensics.training.autoencoder import Autoencoder
from pyforensics.training.batches import Batch
from pyforensics.training.cameras import Rng
from pyforensics.training.checkpoints import Part
from pyforensics.training.edits.canvas import Sources
from pyforensics.training.examples import FORMATS, PERIOD, Example, ExampleStore, grid_of
from pyforensics.training.loop import Recipe, Task
from pyforensics.training.photos import PhotoPool, file_key
from pyforensics.training.segments import Segments
from pyforensics.training.warm_start import start_from

BENEATH = ("sisl", "comprint")
CONTEXT_DROPOUT = 0.15  # of the backbone's channels, so that the head cannot learn the photos by heart
CONTEXT_LOSS_WEIGHT = 0.4
SETTLING_SHARE = 0.2  # of the steps, the last, normalise as inference does, since a batch shows only some cell sizes


@dataclass(frozen=True, kw_only=True)
class FusionRecipe(Recipe):
    cells: int = 64 * 64 * 96  # a batch
    examples: int = 100_000  # 0.6 MB each on disk
    context: bool = True  # also trains the context method, which needs its backbone
    rank: int = 16  # of that backbone's adapters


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


@dataclass(frozen=True)
class Materials:
    """What a run may be given beside its photos."""

    models: Sequence[Path] = ()  # bundles in place of the shipped SISL or Comprint
    start_from: Path | None = None  # a fusion bundle, whose weights the run begins with
    segments: Path | None = None
    autoencoder: Path | None = None
    forgeries: Sequence[datasets.Example] = field(default=())
    backbone: Path | None = None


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
        materials: Materials | None = None,
    ) -> None:
        self.materials = materials or Materials()
        given = {bundle.kind: bundle for bundle in map(Bundle.load, self.materials.models)}
        if not given.keys() <= set(BENEATH):
            raise ModelError(f"a fusion is built on {' and '.join(BENEATH)} models, not on {', '.join(given)}")
        self.beneath = {kind: given.get(kind) or Bundle.shipped(kind) for kind in BENEATH}
        self.backbone = checked_file(BACKBONE, backbone_folder(self.materials.backbone)) if recipe.context else None
        super().__init__(recipe, photos, held_out, seed, device)

    @cached_property
    def _frozen_backbone(self) -> Backbone:
        """It is no part of the network, so that no checkpoint holds other people's weights."""
        assert self.backbone is not None
        backbone = Backbone().requires_grad_(False)
        backbone.load_state_dict(load_file(self.backbone), strict=False)  # the file also has the later blocks
        return backbone.to(self.device)

    @property
    def _channels(self) -> list[str]:
        return channel_names(METHODS[name] for name in BENEATH)

    @property
    def _description(self) -> dict[str, Any]:
        return self.recipe.network | {"context": len(method_channels(Context)) * self.recipe.context}

    def build_network(self) -> nn.Module:
        parts: dict[str, nn.Module] = {"fusion": build("fusion", self._description)}
        if self.recipe.context:
            parts |= {"head": Head(), "adapters": Adapters(self.recipe.rank)}
        if folder := self.materials.start_from:
            start_from(parts, folder)
        return nn.ModuleDict(parts)

    def store_for(self, pool: PhotoPool, seed: int, forgeries: Sequence[datasets.Example] = ()) -> ExampleStore:
        """Its folder is named after all that the examples depend on."""
        segments = Segments(self.materials.segments, pool)
        autoencoder = None
        if self.materials.autoencoder:
            autoencoder = Autoencoder(self.materials.autoencoder, pool.cache, self.precision)
        makings = {
            "formats": FORMATS,
            "seed": seed,
            "fields": Example._fields,
            "models": [bundle.sha256 for bundle in self.beneath.values()],
            "photos": [entry.sha256 for entry in pool.entries],
            "outlined": segments.outlined.tolist(),
            "autoencoder": autoencoder and str(autoencoder.folder.resolve()),
            "forgeries": [file_key(path) for one in forgeries for path in (one.image, one.mask) if path],
        }
        folder = pool.cache / f"examples-{hashlib.sha256(json.dumps(makings).encode()).hexdigest()[:16]}"
        sources = Sources(pool, segments, autoencoder)
        return ExampleStore(folder, sources, self.beneath, seed, forgeries)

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
        shapes = np.array([grid_of(number).shape for number in range(PERIOD)])[numbers % PERIOD]
        return [numbers[(shapes == shape).all(axis=1)] for shape in np.unique(shapes, axis=0)]

    def _batch(self, rng: Rng) -> Batch:
        cells = np.array([np.prod(grid_of(numbers[0]).shape) for numbers in self._numbers_by_shape])
        weights = cells * [len(numbers) for numbers in self._numbers_by_shape]
        chosen = rng.choice(len(cells), p=weights / weights.sum())
        numbers = rng.choice(self._numbers_by_shape[chosen], max(2, self.recipe.cells // cells[chosen]))
        examples = [self.examples.load(number) for number in numbers.tolist()]
        return Batch.of(examples, self.tensor, batches.CONTEXT_SHARE * self.recipe.context)

    def _context(self, pictures: Tensor) -> Tensor:
        """The head's features, then its logit."""
        features = self._frozen_backbone(context_method.as_tokens(pictures), self.network.get_submodule("adapters"))
        features = functional.dropout2d(features.permute(0, 3, 1, 2), CONTEXT_DROPOUT, self.network.training)
        return _as_maps(torch.cat(self.network.get_submodule("head")(features.permute(0, 2, 3, 1)), dim=-1))

    def _fuse(self, inputs: Tensor, pixels: Tensor, small: Tensor, context: Tensor | None) -> Outputs:
        """`context` is for the first examples, and `pixels` for those at the places in `small`."""
        fusion = self.network.get_submodule("fusion")
        assert isinstance(fusion, FusionNetwork)
        texture = None
        if len(small) and self.recipe.network.get("texture"):
            found = fusion.texture(pixels.float()).permute(0, 2, 3, 1)
            found = batches.sometimes_missing(found) if self.network.training else found
            texture = found.new_zeros(len(inputs), *found.shape[1:]).index_copy(0, small, found).permute(0, 3, 1, 2)
        if context is not None:
            half = functional.interpolate(context[:, :-1], [side // 2 for side in inputs.shape[2:]], mode="bilinear")
            context = functional.pad(half.permute(0, 2, 3, 1), (0, 1), value=1)  # the flag that the method ran
            context = functional.pad(context, (0, 0, 0, 0, 0, 0, 0, len(inputs) - len(context))).permute(0, 3, 1, 2)
        return fusion.outputs(inputs, context, texture)

    def _varied_inputs(self, batch: Batch) -> Tensor:
        inputs = batches.with_turned_colours(batch.inputs)
        for name in BENEATH:
            first, *_, last = map(self._channels.index, method_channels(METHODS[name]))
            inputs[:, first : last + 1] = batches.sometimes_missing(inputs[:, first : last + 1])
        return inputs

    def loss(self, step: int, rng: Rng) -> Tensor:
        torch.manual_seed(int(rng.integers(2**63)))  # so that a resumed run makes the same changes to its batches
        if step >= (1 - SETTLING_SHARE) * self.recipe.steps:
            self.settle()
        return self.loss_on(self._batch(rng), is_transposed=rng.random() < 0.5)

    def settle(self) -> None:
        for layer in self.network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()

    def loss_on(self, batch: Batch, is_transposed: bool) -> Tensor:
        """Examples are mirrored and turned at random, but the context network sees them upright, as it does in use."""
        upside_down = batches.at_random(batch.cells, 0.5)
        batch = batch.flipped(batches.at_random(batch.cells, 0.5), 2, with_reduced=True)
        batch = batch.flipped(upside_down, 1, with_reduced=False)

        def turned(maps: Tensor) -> Tensor:
            return (maps.transpose(2, 3) if is_transposed else maps).contiguous(memory_format=torch.channels_last)

        edited, context = turned(batch.edited), None
        inputs, pixels = turned(self._varied_inputs(batch)), turned(batch.pixels.permute(0, 3, 1, 2))
        with self.autocast():
            if len(batch.reduced):
                context = turned(batches.flipped(self._context(batches.regraded(batch.reduced)), upside_down, 2))
            outputs = self._fuse(inputs, pixels, batch.small, context)
        loss = edit_losses.fusion_loss(Outputs(*(part.float() for part in outputs)), edited)
        if context is None:
            return loss
        return loss + CONTEXT_LOSS_WEIGHT * edit_losses.context_loss(context[:, -1:].float(), edited[: len(context)])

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
            batch = Batch.of([example], self.tensor, share=with_context)
            with self.autocast():
                context = self._context(batch.reduced.float()) if with_context else None
                outputs = self._fuse(batch.inputs, batch.pixels.permute(0, 3, 1, 2), batch.small, context)
            pasted, seam = outputs.on_grid()[0].float().cpu().numpy()
            truth = batch.edited[0, 0].cpu().numpy() > 0.5
            strongest = max(read_off(pasted, seam, np.ones_like(truth)).candidates, key=lambda one: one.logit)
            peaks.append(strongest.logit)
            is_edited.append(bool(example.cells[..., -1].any()))
            if truth.any():
                overlaps.append(float(Confusion.of_mask(strongest.fields[0] > 0.5, truth).mcc))
        scores, flags = np.array(peaks), np.array(is_edited)
        found = float((scores[flags] > np.quantile(scores[~flags], 0.98)).mean())
        return {"mcc": float(np.mean(overlaps)), "auc": area_under_roc(scores, flags), "found_at_2_percent": found}

    def parts(self, settings: dict[str, Any]) -> list[Part]:
        channels = self._channels + method_channels(Context) * self.recipe.context
        inputs: dict[str, Shape] = {"cells": [1, len(channels), "rows", "columns"]}
        axes = {"rows": [MULTIPLE, 96, MAX_SIDE], "columns": [MULTIPLE, 128, MAX_SIDE]}
        if self.recipe.network.get("texture"):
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
            {"architecture": "dinov2", "rank": self.recipe.rank},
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
