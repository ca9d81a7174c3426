"""A model bundle: a folder with `model.onnx`, and a `bundle.json` that says all that is needed to run it."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pyforensics.errors import ModelError
from pyforensics.models.migration import migrated_manifest, migrated_weights
from pyforensics.stored import read_versioned

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent
CHECK_KINDS = ("outline", "overlay")  # the networks that take a second look at the fusion's candidates
Shape = list[int | str]  # a name stands for an axis whose length is free
DESCRIBED = ("kind", "recipe", "network", "settings", "inputs", "outputs", "axes", "channels", "built_on", "backbone")
SCORE_CHANGING = ("kind", "network", "settings", "inputs", "outputs", "channels", "backbone")


@dataclass(frozen=True)
class Bundle:
    """One network, for any engine."""

    kind: str  # a method's name, "fusion", or one of CHECK_KINDS
    recipe: str
    network: dict[str, Any]  # the PyTorch `architecture` and its arguments
    settings: dict[str, Any]  # what the method needs beside the network
    inputs: dict[str, Shape]
    outputs: dict[str, Shape]
    axes: dict[str, list[int]]  # each free axis's least, usual and greatest length
    channels: dict[str, list[str]]  # for an input or output, the name of each of its channels
    built_on: dict[str, str]  # the hashes of the models whose output it was trained on
    backbone: dict[str, str] | None  # other people's weights that `onnx` refers to: repository, revision, file, sha256
    onnx: bytes = field(repr=False)
    is_shipped: bool = False
    backbone_bytes: np.ndarray | None = field(default=None, repr=False, compare=False)  # that file, mapped

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Bundle:
        """Raises `ModelError` if the bundle is incomplete, damaged, or from a newer release."""
        manifest = read_versioned(Path(folder, "bundle.json"), "model bundle", FORMAT_VERSION)
        try:
            manifest = migrated_manifest(manifest)
            onnx, expected = Path(folder, "model.onnx").read_bytes(), manifest["onnx_sha256"]
            described = {name: manifest[name] for name in DESCRIBED}
        except (OSError, KeyError) as error:
            raise ModelError(f"{folder}: incomplete model bundle ({error})") from error
        if hashlib.sha256(onnx).hexdigest() != expected:
            raise ModelError(f"{folder}: model.onnx is damaged, or is not the one that bundle.json describes")
        return cls(**described, onnx=onnx, is_shipped=Path(folder).parent == SHIPPED)

    @classmethod
    def shipped(cls, kind: str) -> Bundle:
        return cls.load(SHIPPED / kind)

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        """`training` is kept as a record of how the model was made."""
        manifest = {"format_version": FORMAT_VERSION} | {name: getattr(self, name) for name in DESCRIBED}
        manifest |= {"onnx_sha256": hashlib.sha256(self.onnx).hexdigest(), "training": training}
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in manifest.items()]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.onnx").write_bytes(self.onnx)
        (folder / "bundle.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

    @cached_property
    def sha256(self) -> str:
        """Covers the graph, its weights, and every part of the description that can change a score."""
        description = json.dumps({name: getattr(self, name) for name in SCORE_CHANGING}, sort_keys=True)
        return hashlib.sha256(description.encode() + self.onnx).hexdigest()

    def whole_model(self) -> Any:
        """The parsed ONNX model, with the backbone's weights read into it. Needs the `onnx` package."""
        import onnx

        model = onnx.load_from_string(self.onnx)
        for tensor in model.graph.initializer:
            if self.backbone_bytes is not None and tensor.data_location == tensor.EXTERNAL:
                place = onnx.external_data_helper.ExternalDataInfo(tensor)
                tensor.raw_data = self.backbone_bytes[place.offset :][: place.length].tobytes()
                tensor.data_location = tensor.DEFAULT
                del tensor.external_data[:]
        return model

    def weights(self) -> dict[str, np.ndarray]:
        """The network's tensors, by their PyTorch names."""
        import onnx

        tensors = [one for one in self.whole_model().graph.initializer if one.data_location != one.EXTERNAL]
        return migrated_weights({tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in tensors})

    def output_shapes(self, *input_shapes: tuple[int, ...]) -> dict[str, list[int]]:
        lengths: dict[int | str, int] = {}
        for axes, shape in zip(self.inputs.values(), input_shapes, strict=True):
            lengths.update(zip(axes, shape, strict=True))
        return {name: [lengths.get(axis) or int(axis) for axis in axes] for name, axes in self.outputs.items()}

    def summary(self) -> dict[str, Any]:
        return {"recipe": self.recipe, "sha256": self.sha256, "shipped": self.is_shipped}


def shipped_kinds() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/bundle.json"))
