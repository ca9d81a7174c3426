"""Builds TensorRT engines from bundles, and keeps them in a cache."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import logging
import os
import re
from pathlib import Path
from typing import Any

from pyforensics import _core, stored
from pyforensics.errors import DeviceError
from pyforensics.models import Bundle

PRECISIONS = ("fp32", "fp16")
MIN_RTX_CAPABILITY = 80  # it has a target for 7.5 too, but no fp32 matrix product there


@functools.cache
def library() -> tuple[Any, Any]:
    """The TensorRT module, and the one logger that all its objects must share."""
    for name in ("tensorrt", "tensorrt_rtx"):
        if importlib.util.find_spec(name):
            trt = importlib.import_module(name)
            return trt, _logger(trt)
    raise DeviceError("TensorRT is missing: install pyforensics[tensorrt], or the smaller tensorrt-rtx")


def _logger(trt: Any) -> Any:
    """TensorRT's own prints to stdout, where it would spoil the rows of `--json`."""

    class Logger(trt.ILogger):
        def log(self, severity: Any, message: str) -> None:
            if severity in (trt.ILogger.INTERNAL_ERROR, trt.ILogger.ERROR):
                logging.getLogger("pyforensics").warning("TensorRT: %s", message)

    return Logger()


def cache_folder() -> Path:
    return Path(os.environ.get("PYFORENSICS_ENGINES") or stored.cache_folder() / "engines")


def engine_path(folder: Path, bundle: Bundle, gpu: _core.Backend | None, precision: str) -> Path:
    """An engine is valid for one model, one TensorRT and one target. Raises `DeviceError` if there is no target."""
    trt, _ = library()
    target = _rtx_target(trt, gpu) if trt.__name__ == "tensorrt_rtx" else _target(gpu)
    return folder / f"{bundle.kind}-{bundle.sha256[:16]}-{trt.__name__}{trt.__version__}-{target}-{precision}.engine"


def _target(gpu: _core.Backend | None) -> str:
    if gpu is None:
        raise DeviceError("tensorrt builds only on the GPU that will run the engine; tensorrt-rtx needs none")
    return re.sub(r"\W+", "_", gpu.name)


def _rtx_target(trt: Any, gpu: _core.Backend | None) -> str:
    """One engine serves all the GPUs that TensorRT-RTX supports."""
    if gpu:
        capability = gpu.compute_capability
        if capability < MIN_RTX_CAPABILITY or f"SM{capability}" not in trt.ComputeCapability.__members__:
            raise DeviceError(
                f"TensorRT-RTX does not support these networks on the {gpu.name} "
                f"(compute capability {capability / 10}): install pyforensics[tensorrt]"
            )
    return "any"


def build_engine(bundle: Bundle, folder: Path, gpu: _core.Backend | None, precision: str) -> Path:
    """Replaces any engine of the other precision, so that the one built last is the one that runs."""
    if bundle.kind == "fusion":
        precision = "fp32"  # its inputs are energies that overflow fp16
    trt, logger = library()
    path = engine_path(folder, bundle, gpu, precision)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    model = serialized_model(bundle, precision)  # TensorRT may read its weights until the engine is built
    if not parser.parse(model):
        problems = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise DeviceError(f"TensorRT cannot read the {bundle.kind} model: {problems}")
    engine = builder.build_serialized_network(network, builder_config(builder, bundle))
    if engine is None:
        raise DeviceError(f"TensorRT could not build the {bundle.kind} engine")

    folder.mkdir(parents=True, exist_ok=True)
    with stored.replacing(path) as partial:
        partial.write_bytes(engine)
        partial.chmod(0o644)  # a service may run as another user than the build
    for other in set(PRECISIONS) - {precision}:
        engine_path(folder, bundle, gpu, other).unlink(missing_ok=True)
    return path


def builder_config(builder: Any, bundle: Bundle) -> Any:
    trt, _ = library()
    profile = builder.create_optimization_profile()
    for name, axes in bundle.inputs.items():
        lengths = [bundle.axes[axis] if isinstance(axis, str) else [axis] * 3 for axis in axes]
        smallest, usual, largest = zip(*lengths, strict=True)
        profile.set_shape(name, smallest, usual, largest)
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    config.clear_flag(trt.BuilderFlag.TF32)  # on by default: it rounds fp32 to 10-bit mantissas
    return config


def serialized_model(bundle: Bundle, precision: str) -> bytes:
    """With the backbone's weights. A strongly typed network takes its precision from here; its ends stay float32."""
    model = bundle.whole_model()
    if precision == "fp16":
        from onnxruntime.transformers.float16 import convert_float_to_float16
        from onnxruntime.transformers.onnx_model import OnnxModel

        model = convert_float_to_float16(model, keep_io_types=True)
        OnnxModel.graph_topological_sort(model.graph)  # the converter appends its casts at the end
    return model.SerializeToString()
