"""From a checkpoint to model bundles."""

from __future__ import annotations

import json
import logging
import struct
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import torch
from onnxscript import optimizer
from safetensors.torch import load_file

from pyforensics.architectures import build, run
from pyforensics.backends import cpu_backend
from pyforensics.engines.onnx_runtime import OnnxRuntimeCpu
from pyforensics.errors import ModelError
from pyforensics.models import Bundle
from pyforensics.models.backbone import backbone_folder, checked_file, with_backbone
from pyforensics.models.bundle import Shape
from pyforensics.training.checkpoints import Part, load_checkpoint

# Distinct, so that the outputs' axes can be told apart.
EXAMPLE_LENGTHS = {"batch": 3, "rows": 32, "columns": 48, "height": 128, "width": 192}
BACKBONE_PREFIX = "backbone."


def export(checkpoint: Path, folder: Path, backbone: Path | None = None) -> Bundle:
    """Writes the run's bundle into `folder`, and any that was trained together with it into a subfolder."""
    saved = load_checkpoint(checkpoint)
    if "parts" not in saved:
        raise ModelError(f"{checkpoint}: only a validated checkpoint, such as best.pt, can be exported")
    main, *beneath = (Part(**part) for part in saved["parts"])
    hashes = {part.kind: _export_part(saved, part, folder / part.kind, backbone).sha256 for part in beneath}
    return _export_part(saved, replace(main, built_on=main.built_on | hashes), folder, backbone)


def _export_part(saved: dict[str, Any], part: Part, folder: Path, backbone: Path | None) -> Bundle:
    """Also checks that ONNX Runtime agrees with PyTorch on an input of another size."""
    network = build(part.kind, part.network).eval()
    weights = {name.removeprefix(part.prefix): tensor for name, tensor in saved["weights"].items()}
    published = checked_file(part.backbone, backbone_folder(backbone)) if part.backbone else None
    if published:
        weights |= {BACKBONE_PREFIX + name: tensor for name, tensor in load_file(published).items()}
    network.load_state_dict({name: weights[name] for name in network.state_dict()})

    example, other = _random_inputs(part.inputs, 1), _random_inputs(part.inputs, 2)
    model = _to_onnx(network, example, part)
    if published:
        _refer_to_file(model, published)
    with torch.no_grad():
        traced, expected = run(network, example), run(network, other)
    outputs = dict(zip(part.output_names, map(_free_shape, traced, expected), strict=True))
    described = {name: getattr(part, name) for name in ("network", "settings", "inputs", "axes", "channels")}
    bundle = Bundle(
        kind=part.kind,
        recipe=saved["recipe"]["name"],
        outputs=outputs,
        built_on=part.built_on,
        backbone=part.backbone,
        onnx=model.SerializeToString(),
        **described,
    )
    engine = OnnxRuntimeCpu(with_backbone(bundle, backbone_folder(backbone)), cpu_backend())
    for found, wanted in zip(engine(*(tensor.numpy() for tensor in other)), expected, strict=True):
        if not np.allclose(found, wanted.numpy(), atol=1e-3 * max(1, float(wanted.abs().max()))):
            raise ModelError(f"{folder}: the exported model differs from the checkpoint")
    bundle.save(folder, {key: saved[key] for key in ("recipe", "seed", "photos", "step", "figures")})
    return Bundle.load(folder)


def _free_shape(traced: torch.Tensor, other: torch.Tensor) -> Shape:
    names = {length: name for name, length in EXAMPLE_LENGTHS.items()}
    return [side if side == again else names[side] for side, again in zip(traced.shape, other.shape, strict=True)]


def _random_inputs(shapes: dict[str, Shape], scale: int) -> tuple[torch.Tensor, ...]:
    generator = torch.Generator().manual_seed(0)
    sizes = [
        [EXAMPLE_LENGTHS[axis] * scale if isinstance(axis, str) else axis for axis in shape]
        for shape in shapes.values()
    ]
    return tuple(torch.rand(size, generator=generator) for size in sizes)


def _to_onnx(network: torch.nn.Module, example: tuple[torch.Tensor, ...], part: Part) -> onnx.ModelProto:
    dynamic = torch.export.ShapesCollection()
    for tensor, shape in zip(example, part.inputs.values(), strict=True):
        dynamic[tensor] = {i: torch.export.Dim.DYNAMIC for i, axis in enumerate(shape) if isinstance(axis, str)}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Unoptimised, the file holds each tensor as PyTorch has it, so every engine can read the same bytes.
        program = torch.onnx.export(
            network,
            example,
            input_names=list(part.inputs),
            output_names=part.output_names,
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
    holders: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for holder in holders:
        del holder.metadata_props[:]  # holds local source paths
    return model


def _refer_to_file(model: onnx.ModelProto, published: Path) -> None:
    """Replaces the backbone's tensors by their places in its safetensors file, as ONNX's external data."""
    with published.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        header, data_start = json.loads(file.read(header_size)), file.tell()
    for tensor in model.graph.initializer:
        if tensor.name.startswith(BACKBONE_PREFIX):
            begin, end = header[tensor.name.removeprefix(BACKBONE_PREFIX)]["data_offsets"]
            onnx.external_data_helper.set_external_data(tensor, published.name, data_start + begin, end - begin)
            tensor.ClearField("raw_data")
