"""Model bundles: a folder with `model.onnx` and `bundle.json`. The shipped ones lie beside this file."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pyforensics.errors import ModelError
from pyforensics.stored import read_versioned

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent
KINDS = ("sisl", "comprint", "fusion")


@dataclass(frozen=True)
class Bundle:
    kind: str
    recipe: str
    network: dict[str, Any]  # what `networks.build` takes
    settings: dict[str, Any]  # what the method needs beside the network
    inputs: dict[str, list[int | str]]  # a name in a shape stands for an axis of any length
    output: list[int | str]
    tensors: dict[str, tuple[int, list[int]]] = field(repr=False)  # each float32 tensor's offset in `onnx`, and shape
    sha256: str
    onnx: bytes = field(repr=False)
    is_shipped: bool

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Bundle:
        manifest = read_versioned(Path(folder, "bundle.json"), "model bundle", FORMAT_VERSION)
        try:
            onnx = Path(folder, "model.onnx").read_bytes()
            known: dict[str, Any] = manifest | {"onnx": onnx, "is_shipped": Path(folder).parent == SHIPPED}
            bundle = cls(**{name: known[name] for name in cls.__dataclass_fields__})
        except (OSError, KeyError) as error:
            raise ModelError(f"{folder}: incomplete model bundle ({error})") from error
        if hashlib.sha256(onnx).hexdigest() != bundle.sha256:
            raise ModelError(f"{folder}: model.onnx is damaged, or is not the one that bundle.json describes")
        return bundle

    @classmethod
    def shipped(cls, kind: str) -> Bundle:
        return cls.load(SHIPPED / kind)

    def weights(self) -> dict[str, np.ndarray]:
        """The network's tensors by their PyTorch names, read from the ONNX file without parsing it."""
        return {
            name: np.frombuffer(self.onnx, "<f4", int(np.prod(shape)), offset).reshape(shape).copy()
            for name, (offset, shape) in self.tensors.items()
        }

    def output_shape(self, *input_shapes: tuple[int, ...]) -> list[int]:
        lengths = {
            axis: length
            for axes, shape in zip(self.inputs.values(), input_shapes, strict=True)
            for axis, length in zip(axes, shape, strict=True)
        }
        return [lengths[axis] if isinstance(axis, str) else axis for axis in self.output]

    def summary(self) -> dict[str, Any]:
        return {"recipe": self.recipe, "sha256": self.sha256, "shipped": self.is_shipped}


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in manifest.items())
    (folder / "bundle.json").write_text(f'{{\n "format_version": {FORMAT_VERSION},\n' + ",\n".join(lines) + "\n}\n")
