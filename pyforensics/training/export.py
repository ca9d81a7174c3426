"""From a checkpoint to a model bundle."""

from __future__ import annotations

import hashlib
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx.inliner
import torch
from onnxscript import optimizer

from pyforensics import _core
from pyforensics.engines.onnx_runtime import OnnxRuntimeCpu
from pyforensics.errors import ModelError
from pyforensics.models import Bundle, write_manifest
from pyforensics.networks import build
from pyforensics.training.loop import load_checkpoint

EXAMPLE_LENGTHS = {"batch": 3, "rows": 32, "columns": 48}  # distinct, so that the output's axes can be told apart


def export(checkpoint: Path, folder: Path) -> Bundle:
    """Writes the bundle, and checks that ONNX Runtime agrees with PyTorch on an input of another size."""
    saved = load_checkpoint(checkpoint)
    if "settings" not in saved:
        raise ModelError(f"{checkpoint}: only a validated checkpoint, such as best.pt, can be exported")
    network = build(saved["recipe"]["network"]).eval()
    network.load_state_dict(saved["weights"])
    shapes = saved["inputs"]
    example = _random_inputs(shapes, 1)
    model, used = _to_onnx(network, example, shapes)

    other = _random_inputs(shapes, 2)
    with torch.no_grad():
        traced, expected = network(*example), network(*other).numpy()
    names = {length: name for name, length in EXAMPLE_LENGTHS.items()}
    tensors = {name: tensor.contiguous().numpy() for name, tensor in network.state_dict().items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model)
    manifest = {
        "kind": saved["kind"],
        "recipe": saved["recipe"]["name"],
        "network": saved["recipe"]["network"],
        "settings": saved["settings"],
        "inputs": shapes,
        "output": [a if a == b else names[a] for a, b in zip(traced.shape, expected.shape, strict=True)],
        "sha256": hashlib.sha256(model).hexdigest(),
        "training": {key: saved[key] for key in ("recipe", "seed", "photos", "step", "figures")},
        "tensors": {
            name: [model.index(tensor.tobytes()), tensor.shape] for name, tensor in tensors.items() if name in used
        },
    }
    write_manifest(folder, manifest)

    bundle = Bundle.load(folder)
    found = OnnxRuntimeCpu(bundle, _core.cpu_backend())(*(tensor.numpy() for tensor in other))
    if not np.allclose(found, expected, atol=1e-3 * max(1, np.abs(expected).max())):
        raise ModelError(f"{folder}: the exported model differs from the checkpoint")
    return bundle


def _random_inputs(shapes: dict[str, list[Any]], scale: int) -> tuple[torch.Tensor, ...]:
    generator = torch.Generator().manual_seed(0)
    return tuple(
        torch.rand(
            [EXAMPLE_LENGTHS[axis] * scale if axis in EXAMPLE_LENGTHS else axis for axis in shape], generator=generator
        )
        for shape in shapes.values()
    )


def _to_onnx(
    network: torch.nn.Module, example: tuple[torch.Tensor, ...], shapes: dict[str, list[Any]]
) -> tuple[bytes, set[str]]:
    """The file, and the names of the tensors in it: heads that only training uses are left out."""
    dynamic = torch.export.ShapesCollection()
    for tensor, shape in zip(example, shapes.values(), strict=True):
        dynamic[tensor] = {i: torch.export.Dim.DYNAMIC for i, axis in enumerate(shape) if isinstance(axis, str)}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Unoptimised, the file holds each tensor as PyTorch has it, so every engine can read the same bytes.
        program = torch.onnx.export(
            network,
            example,
            input_names=list(shapes),
            output_names=["output"],
            dynamic_shapes=dynamic.dynamic_shapes(network, example),
            optimize=False,
            verbose=False,
        )
    assert program is not None
    # TensorRT needs axes and shapes as constants. Nothing computed from a weight is folded.
    weights = set(program.model.graph.initializers.values())
    optimizer.fold_constants(program.model, should_fold=lambda node: False if weights & set(node.inputs) else None)
    optimizer.remove_unused_nodes(program.model)
    model = onnx.inliner.inline_local_functions(program.model_proto)
    graph = model.graph
    del graph.value_info[:]
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]  # holds local source paths
    return model.SerializeToString(), {tensor.name for tensor in graph.initializer if tensor.data_type == tensor.FLOAT}
