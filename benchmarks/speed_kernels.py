"""Each kernel beside its best vectorised baseline, and each network beside the machine's matrix-product rate."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import vectorised
from paper_pipelines import dense_mean_shift
from tables import Table
from timing import Targets, timed
from torch.utils.flop_counter import FlopCounterMode

from pyforensics import _core
from pyforensics.architectures import build
from pyforensics.engines.onnx_runtime import OnnxRuntimeCpu
from pyforensics.methods.base import Model
from pyforensics.methods.scene import Scene
from pyforensics.methods.sisl import Sisl
from pyforensics.methods.sisl.method import CPU_BATCH
from pyforensics.models import Bundle

USUAL_LENGTHS = {
    "sisl": {"batch": CPU_BATCH},
    "comprint": {"rows": 36, "columns": 256},
    "fusion": {"rows": 96, "columns": 128, "height": 16, "width": 16},
}


def kernels(backend: _core.Backend, pixels: np.ndarray, targets: Targets) -> Table:
    device, rng, host = "cpu" if backend.on_host else "cuda", np.random.default_rng(0), _core.cpu_backend(2)
    bundle, scene = Bundle.shipped("sisl"), Scene(host, pixels)
    method = Sisl(Model(OnnxRuntimeCpu(bundle, host), bundle.settings))
    corners = method.layout(scene.grid).corners
    signatures = method.embed(scene, corners)
    blocks = rng.standard_normal((192, 256, 64), np.float32)
    ones, windows = backend.upload(np.ones(blocks.shape[:2], np.float32)), ((0, 2, 2, 96), (0, 2, 2, 128))

    def em(dims: int, count: int, restarts: int) -> tuple:
        """Six iterations on points so skewed that no restart converges sooner."""
        points, chosen = rng.exponential(size=(dims, count)).astype(np.float32) - 1, np.arange(count, dtype=np.int32)
        fit_on = backend.upload(chosen)
        return (
            points,
            lambda x: backend.mixture(x, fit_on, False, restarts, 6)[1],
            lambda x: vectorised.mixture(x, restarts, 6),
        )

    cases: dict[str, tuple[np.ndarray, Callable, Callable]] = {
        "patch RFFT, 713 patches": (
            pixels,
            lambda x: backend.patch_inputs(x, corners, "coarse_log_power"),
            vectorised.coarse_log_power,
        ),
        "mean-shift, 713 patches": (signatures, backend.mean_shift, vectorised.mean_shift),
        "co-occurrences, 3 MP": (
            blocks,
            lambda x: backend.cooccurrences(x, ones, *windows, 0, 0.67)[0],
            lambda x: vectorised.cooccurrences(x, 0.67, 2),
        ),
        "EM, 3 dimensions, 2048 windows, 4 restarts": em(3, 2048, 4),
        "EM, 32 dimensions, 4096 windows, 10 restarts": em(32, 4096, 10),
    }

    def finished(work: Callable, data: Any) -> None:
        work(data)
        if device == "cuda":
            torch.cuda.synchronize()

    table = Table(
        f"Kernels on the {device}, ms", ["kernel", "ours", "vectorised PyTorch", "ratio", "difference in result"]
    )
    for name, (data, ours, theirs) in cases.items():
        stored, tensor = backend.upload(data), torch.tensor(data, device=device)
        difference = np.abs(backend.download(ours(stored)) - theirs(tensor).cpu().numpy()).mean()
        own, baseline = timed(partial(finished, ours, stored), 1), timed(partial(finished, theirs, tensor), 1)
        table.add(name, own, baseline, f"{baseline.median / own.median:.1f}x", f"{difference:.0e}")
        if device == "cpu" or not name.startswith("co-"):
            targets.check(
                f"{name}, on the {device}: times faster than PyTorch",
                baseline.median / own.median,
                ">=",
                3 if device == "cpu" else 2,
            )
        if device == "cpu" and name.startswith("mean-shift"):
            dense = timed(lambda: dense_mean_shift(signatures @ signatures.T), 0, 1, warm=False)
            targets.check("mean-shift: times faster than dense SciPy", dense.median / own.median, ">=", 200)
    return table


def networks() -> Table:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    square, product = torch.rand(768, 768), torch.empty(768, 768)
    peak = 2 * 768**3 / timed(lambda: torch.mm(square, square, out=product), 0.5).low
    torch.set_num_threads(threads)
    title = f"Networks on one thread, against a matrix product's {peak / 1e9:.0f} GFLOP/s"
    table = Table(title, ["network", "input", "ms", "GFLOP/s", "share"])
    for bundle in map(Bundle.shipped, USUAL_LENGTHS):
        lengths = USUAL_LENGTHS[bundle.kind]
        shapes = [
            [lengths[axis] if isinstance(axis, str) else axis for axis in axes] for axes in bundle.inputs.values()
        ]
        inputs = [torch.rand(shape) for shape in shapes]
        with FlopCounterMode(display=False) as counter:
            build(bundle.kind, bundle.network).eval()(*inputs)
        timing = timed(partial(OnnxRuntimeCpu(bundle, _core.cpu_backend()), *(one.numpy() for one in inputs)), 0.5)
        rate = counter.get_total_flops() / timing.median
        table.add(bundle.kind, " x ".join(map(str, shapes[0])), timing, f"{rate / 1e9:.0f}", f"{rate / peak:.0%}")
    return table
