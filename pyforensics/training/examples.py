"""The fusion's examples: pictures as the pipeline sees them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.torch import load_file

from pyforensics.backends import cpu_backend
from pyforensics.engines.onnx_runtime import OnnxRuntimeCpu
from pyforensics.evaluation import datasets
from pyforensics.fusion.inputs import channel_names, is_small, network_input
from pyforensics.fusion.network import FusionNetwork
from pyforensics.grid import Grid
from pyforensics.image import load_image
from pyforensics.layers import LEVELS_A_UNIT
from pyforensics.methods import context
from pyforensics.methods.base import Model
from pyforensics.methods.context.network import Backbone
from pyforensics.methods.registry import METHODS
from pyforensics.models import Bundle
from pyforensics.pipeline import Pipeline
from pyforensics.training.cameras import Rng
from pyforensics.training.edits.forgeries import crop_of_forgery
from pyforensics.training.edits.pictures import make_picture
from pyforensics.training.store import Store
from pyforensics.view import View

# (height, width, cell) in a cycle, each as often as it is to be seen. Large cells on a part of a photo stand in for
# large photos.
FORMATS = (
    *[(256, 384, 4)] * 4,
    (384, 512, 4),
    *[(512, 768, 8)] * 3,
    (768, 1024, 8),
    *[(1024, 1536, 16)] * 3,
    *[(768, 1024, 16)] * 3,
    (1152, 1536, 24),
    *[(1536, 2048, 32)] * 3,
)
EDITED_SHARE = 0.6
PORTRAIT_SHARE = 0.25
FILL_SHARE = 0.18  # of the examples, where there is an autoencoder
CYCLES_A_FILL = 36  # of FORMATS, in which a format's fills share one scene, and so one pass through the autoencoder
FORGERIES_SHARE = 0.5  # of the examples, where the user gave forgeries of their own


class Example(NamedTuple):
    """Each is (rows, columns, channels). A portrait picture's are transposed."""

    cells: np.ndarray  # int8 in LEVELS_A_UNIT: the fusion's scaled inputs, then each cell's edited share
    backbone: np.ndarray  # likewise, the context backbone's features; empty without one
    pixels: np.ndarray  # uint8; empty unless the picture is small
    generated: np.ndarray  # int8 in LEVELS_A_UNIT: each cell's share that came from the autoencoder


def grid_shape(number: int) -> tuple[int, int]:
    height, width, cell = FORMATS[number % len(FORMATS)]
    return height // cell, width // cell


@dataclass
class ExampleStore(Store):
    bundles: Mapping[str, Bundle]  # of the methods that feed the fusion from below
    backbone: Path | None  # the context method's
    bfloat16: bool = False
    forgeries: Sequence[datasets.Example] = ()

    @property
    def channels(self) -> list[str]:
        return channel_names(METHODS[name] for name in self.bundles)

    def load(self, number: int) -> Example:
        return Example(*self._read(number))

    @cached_property
    def _pipeline(self) -> Pipeline:
        cv2.setNumThreads(0)  # the workers fill the cores
        backend = cpu_backend()
        models = {name: Model(OnnxRuntimeCpu(one, backend), one.settings) for name, one in self.bundles.items()}
        return Pipeline(backend, {name: METHODS[name](model) for name, model in models.items()}, None)

    @cached_property
    def _backbone(self) -> torch.nn.Module:
        assert self.backbone is not None
        network = Backbone().requires_grad_(False)
        network.load_state_dict(load_file(self.backbone), strict=False)  # the file also has the later blocks
        for layer in network.modules():
            if self.bfloat16 and isinstance(layer, torch.nn.Linear):
                layer.bfloat16()  # once, where autocast would do it for each picture
        return network

    def _make(self, number: int, rng: Rng) -> Example:
        height, width, cell = FORMATS[number % len(FORMATS)]
        fill_rng = None
        if self.sources.autoencoder and rng.random() < FILL_SHARE:
            cycle, place = divmod(number, len(FORMATS))
            fill_rng = np.random.default_rng([self.seed, 2, place, cycle // CYCLES_A_FILL])
        is_portrait = (fill_rng or rng).random() < PORTRAIT_SHARE
        shape = (width, height) if is_portrait else (height, width)
        is_forgery = bool(self.forgeries) and rng.random() < FORGERIES_SHARE
        if is_forgery:
            sample = crop_of_forgery(self.forgeries[int(rng.integers(len(self.forgeries)))], shape, rng)
        else:
            sample = make_picture(self.sources, shape, rng, rng.random() < EDITED_SHARE, fill_rng)
        scene = self._pipeline.scene(View.whole(load_image(sample.pixels)), 1, Grid(*shape, cell))
        inputs = network_input(scene, self._pipeline.findings(scene), self.channels)
        scaled = FusionNetwork.scaled(torch.from_numpy(inputs[None]))[0].numpy()
        cells = np.concatenate([scaled, scene.grid.coverage(sample.mask)[None]]).transpose(1, 2, 0)
        features = np.empty((0, 0, 0))
        if self.backbone:
            with torch.autocast("cpu", enabled=self.bfloat16):
                features = self._backbone(torch.from_numpy(context.network_input(scene)))[0].float().numpy()
        pixels = sample.pixels if is_small(scene.grid) else sample.pixels[:0]
        generated = cells[..., -1:] * (fill_rng is not None and not is_forgery)
        arrays = _packed(cells), _packed(features), pixels, _packed(generated)
        return Example(*(np.ascontiguousarray(array.swapaxes(0, 1) if is_portrait else array) for array in arrays))


def _packed(values: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(values * LEVELS_A_UNIT), -127, 127).astype(np.int8)
