"""One step of gpu_check.py: an engine's answers and times beside the CPU's, or the kernels' times beside PyTorch's.

Figures are saved as they come, and judged afterwards.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import DSO, EMBEDDED, EXAMPLE, Targets, photo, timed

from pyforensics import Analyzer, DeviceError, Failure, _core
from pyforensics.backends import cpu_backend
from pyforensics.devices.agreement import MAX_OUTPUT_DIFFERENCE, disagreements, mask_overlap, network_difference
from pyforensics.devices.probe import random_inputs
from pyforensics.engines import ENGINES, open_engine, tensor_rt_build
from pyforensics.image import load_image
from pyforensics.models import PROBE, Bundle
from pyforensics.models.backbone import backbone_folder, is_installed

THREADS = 4
PHOTOS = (EXAMPLE, EXAMPLE.with_name("untouched.jpg"), PROBE)


class Record:
    """Saved at each change, so that a crash or a timeout loses nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._content: dict[str, Any] = {"problems": []}

    @property
    def problems(self) -> list[str]:
        return self._content["problems"]

    def add(self, name: str, figures: Any) -> None:
        self._content[name] = figures
        self._path.write_text(json.dumps(self._content))

    def fail(self, *problems: str) -> None:
        self.add("problems", [*self.problems, *problems])


def why_skipped(engine: str, gpu: _core.Backend) -> str | None:
    """Only an engine that is absent, or not made for this GPU, is skipped. One that is broken fails."""
    try:
        if engine == "tensorrt":
            tensor_rt_build.engine_path(Path(), Bundle.shipped("sisl"), gpu, "fp32")
        elif engine == "onnxruntime":
            from pyforensics.engines.onnx_runtime import CUDA_PROVIDER, onnxruntime

            if CUDA_PROVIDER not in onnxruntime.get_available_providers():
                return "onnxruntime-gpu is not installed"
        else:
            import torch

            if not torch.version.cuda:
                return "this PyTorch is a CPU build"
    except (DeviceError, ModuleNotFoundError) as error:
        return str(error)
    return None


def compare(tried: Analyzer, cpu: Analyzer, photos: list[Path], record: Record) -> None:
    """Each photo twice, so that all the threads are at work together."""
    expected = [cpu.analyze(path) for path in photos]
    if not any(result.verdict == "spliced" for result in expected):
        record.fail("the CPU flags no photo, so no masks were compared")
    rows = []
    for found, wanted in zip(tried.analyze_many(photos * 2), expected * 2, strict=True):
        name = Path(str(wanted.file)).name
        if isinstance(found, Failure):
            record.fail(f"{name}: {found.error}")
            continue
        figures = {"score": found.score, "cpu_score": wanted.score, "overlap": mask_overlap(found.mask, wanted.mask)}
        rows.append({"photo": name, "verdict": found.verdict, **figures})
        record.add("photos", rows)
        record.fail(*(f"{name}: {problem}" for problem in disagreements(found, wanted)))


def time_analysis(tried: Analyzer, cpu: Analyzer, path: Path, record: Record, seconds: float) -> None:
    pixels = load_image(path).pixels
    own, on_cpu = (timed(partial(one.analyze, pixels), seconds).median for one in (tried, cpu))
    batch = [pixels] * (2 * THREADS)
    in_batch = timed(lambda: list(tried.analyze_many(batch)), seconds, least=1, warm=False).median / len(batch)
    stages = {stage: 1e3 * time for stage, time in tried.analyze(pixels).timings.items()}
    record.add("ms", {"one_photo": 1e3 * own, "on_cpu": 1e3 * on_cpu, "in_batch": 1e3 * in_batch, "stages": stages})
    if tried.device == "cuda" and own > on_cpu:
        record.fail(f"a photo takes {1e3 * own:.0f} ms, and only {1e3 * on_cpu:.0f} ms on the CPU")


def time_from_device_pixels(engine: str, device: str, path: Path, record: Record, seconds: float) -> None:
    """Recorded and not judged, since the target of 10 ms is for an H100 alone."""
    import torch

    if device == "cpu" or torch.cuda.is_available():
        analyzer = Analyzer(EMBEDDED, device, engine=engine)
        pixels = torch.tensor(load_image(path).pixels, device=device)
        record.add("embedded_from_device_pixels_ms", 1e3 * timed(partial(analyzer.analyze, pixels), seconds).median)


def with_random_backbone(bundle: Bundle) -> Bundle:
    """The graph reads its backbone by offsets into a file, so any file of floats that is long enough serves."""
    import onnx

    tensors = onnx.load_from_string(bundle.onnx).graph.initializer
    places = [onnx.external_data_helper.ExternalDataInfo(tensor) for tensor in tensors if tensor.external_data]
    size = max(int(place.offset or 0) + int(place.length or 0) for place in places)
    weights = np.random.default_rng(0).standard_normal(size // 4, np.float32) / 20
    # Another hash, or TensorRT's cache would take this engine for the real one.
    return replace(bundle, backbone_bytes=weights.view(np.uint8), settings=bundle.settings | {"backbone": "random"})


def time_random_context(engine: str, backend: _core.Backend, record: Record, seconds: float) -> None:
    bundle = with_random_backbone(Bundle.shipped("context"))
    network = open_engine({"context": bundle}, backend, engine).networks["context"]
    inputs = random_inputs(bundle)
    stored = [backend.upload(values) for values in inputs]
    timing = timed(lambda: backend.download(network(*stored)[0]), seconds)
    expected = open_engine({"context": bundle}, cpu_backend(), "onnxruntime").networks["context"](*inputs)
    difference = network_difference(network, backend, inputs, expected)
    record.add("context_on_random_weights", {"ms": 1e3 * timing.median, "difference": difference})
    if difference > MAX_OUTPUT_DIFFERENCE:
        record.fail(f"the context network is {difference:.0%} off")


def check_engine(engine: str, backend: _core.Backend, large: Path, record: Record, seconds: float) -> None:
    tried = Analyzer(device="cpu" if backend.on_host else "cuda", threads=THREADS, engine=engine)
    cpu = Analyzer(device="cpu")
    record.add("setup", {"methods": tried.methods, "version": tried.runner.current.runtime.version})
    compare(tried, cpu, [*PHOTOS, large], record)
    time_analysis(tried, cpu, large, record, seconds)
    time_from_device_pixels(engine, tried.device, large, record, seconds)
    if not is_installed(Bundle.shipped("context"), backbone_folder()):
        time_random_context(engine, backend, record, seconds)


def check_kernels(backend: _core.Backend, large: Path, record: Record) -> None:
    import speed_kernels

    targets = Targets()
    table = speed_kernels.kernels(backend, load_image(large).pixels, targets)
    record.add("ms", [dict(zip(table.heads, map(str, row), strict=True)) for row in table.rows])
    record.fail(*(f"{what}: {value}, not {target}" for what, value, target, met in targets.rows if met != "yes"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=[*ENGINES["cuda"], "kernels"])
    parser.add_argument("out", type=Path, help="the JSON file to write")
    parser.add_argument("--tiny", action="store_true", help="tries this script on the CPU, with a small photo")
    args = parser.parse_args()
    record = Record(args.out)
    backend = cpu_backend() if args.tiny else _core.cuda_backend()
    record.add("device", backend.name)
    engine = "torch" if args.subject == "kernels" else args.subject
    if not args.tiny and (reason := why_skipped(engine, backend)):
        record.add("skipped", reason)
        return
    with tempfile.TemporaryDirectory() as work:
        large = photo(Path(work), (200, 150) if args.tiny and args.subject != "kernels" else DSO)
        try:
            if args.subject == "kernels":
                check_kernels(backend, large, record)
            else:
                check_engine(engine, backend, large, record, seconds=0 if args.tiny else 1.5)
        except DeviceError as error:
            record.fail(str(error))
    sys.exit("\n".join(record.problems) or None)


if __name__ == "__main__":
    main()
