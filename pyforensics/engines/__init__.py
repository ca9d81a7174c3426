"""Where the work runs: a back end for the kernels, and an engine for the networks.

An engine is made from a bundle and a back end, and called with arrays in that back end's memory.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyforensics import _core
from pyforensics.backends import Network
from pyforensics.errors import DeviceError
from pyforensics.models import Bundle
from pyforensics.parallel import in_order

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when ONNX Runtime loads, which no engine has made it do yet

DEVICES = ("auto", "cpu", "cuda")
ENGINES = {  # for each device, in order of preference: module, class, and what to install
    "cuda": {
        "tensorrt": ("tensor_rt", "TensorRt", "pyforensics[tensorrt]"),
        "onnxruntime": ("onnx_runtime", "OnnxRuntimeCuda", "onnxruntime-gpu"),
        "torch": ("pytorch", "PyTorch", "torch"),
    },
    "cpu": {
        "onnxruntime": ("onnx_runtime", "OnnxRuntimeCpu", "onnxruntime"),
        "torch": ("pytorch", "PyTorch", "torch"),
    },
}
ENGINE_NAMES = ("auto", *ENGINES["cuda"])


@dataclass(frozen=True)
class Runtime:
    device: str
    engine: str
    version: str
    backend: _core.Backend
    networks: dict[str, Network]


def open_engine(bundles: Mapping[str, Bundle], backend: _core.Backend, engine: str, threads: int = 1) -> Runtime:
    """Loads every bundle, on that many threads. Only `devices.probe` shows that they work."""
    device = "cpu" if backend.on_host else "cuda"
    load = _engine(device, engine)
    slowest_first = sorted(bundles, key=lambda kind: (not bundles[kind].backbone, -len(bundles[kind].onnx)))
    loaded = in_order(lambda kind, _threads: load(bundles[kind], backend), slowest_first, threads)
    networks = dict(zip(slowest_first, loaded, strict=True))
    version = ", ".join(sorted({network.version for network in networks.values()}))
    return Runtime(device, engine, version, backend, networks)


def _engine(device: str, name: str) -> Any:
    if name not in ENGINES[device]:
        raise DeviceError(f"{name} does not run on the {device}")
    module, attribute, package = ENGINES[device][name]
    try:
        return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
    except (ImportError, OSError) as error:  # OSError: a shared library of its own is missing
        raise DeviceError(f"the {name} engine needs {package} ({error})") from error
