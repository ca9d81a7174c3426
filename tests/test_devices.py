"""Choosing a device, and the whole pipeline on device memory: on a GPU, or on the shim."""

import importlib.util
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pyforensics import Analyzer, DeviceError, _core, engines
from pyforensics.engines.onnx_runtime import CUDA_PROVIDER, OnnxRuntimeCpu, OnnxRuntimeCuda, onnxruntime
from pyforensics.engines.tensor_rt_build import _as_fp16
from pyforensics.models import KINDS, Bundle
from tests.conftest import cuda_problem

TO_TRT = Path(__file__).parents[1] / "export" / "to_trt.py"


def through_the_host(bundle, backend):
    """The shim has no engine of its own, so its arrays make a round trip."""
    network = OnnxRuntimeCpu(bundle, backend)

    def run(*inputs):
        return backend.upload(network(*map(backend.download, inputs)))

    run.version = network.version
    return run


@pytest.fixture
def on_device(monkeypatch, cuda):
    if cuda.name == "shim":
        real = engines._engine
        monkeypatch.setattr(
            engines, "_engine", lambda place, name: through_the_host if place == "cuda" else real(place, name)
        )
    return lambda **options: Analyzer(device="cuda", **options)


def test_without_a_gpu():
    if not cuda_problem():
        pytest.skip("there is a GPU")
    assert Analyzer().device == "cpu"
    with pytest.raises(DeviceError, match=r"driver|nvcc"):
        Analyzer(device="cuda")
    with pytest.raises(DeviceError, match="tensorrt does not run on the cpu"):
        Analyzer(engine="tensorrt")


def test_an_onnx_runtime_without_cuda_is_not_used_silently():
    if CUDA_PROVIDER in onnxruntime.get_available_providers():
        pytest.skip("this one has CUDA")
    with pytest.raises(DeviceError, match="onnxruntime-gpu"):
        OnnxRuntimeCuda(Bundle.shipped("sisl"), _core.cpu_backend())


def test_pytorch_reads_the_same_weights(result, spliced):
    found = Analyzer(device="cpu", engine="torch").analyze(spliced)
    assert found.provenance["engine"] == "torch" and abs(found.heatmap - result.heatmap).max() < 0.01


@pytest.mark.parametrize("features", ["means", "cooccurrences"])
def test_the_device_agrees_with_the_cpu(on_device, cuda, spliced_pixels, features):
    pixels = spliced_pixels[:150, 320:470] if cuda.name == "shim" else np.tile(spliced_pixels, (4, 3, 1))
    if cuda.name == "shim" and features == "cooccurrences":
        pytest.skip("a thousand EM steps take minutes on host threads")
    expected = Analyzer(device="cpu", comprint_features=features).analyze(pixels)
    found = on_device(comprint_features=features).analyze(pixels)
    assert found.provenance["device"] == "cuda" and found.verdict == expected.verdict
    assert abs(found.heatmap - expected.heatmap).mean() < 0.02
    assert all(abs(found.maps[name] - expected.maps[name]).mean() < 0.02 for name in found.maps)


def test_the_analyzer_works_after_running_out_of_memory(monkeypatch, on_device, spliced_pixels):
    real = _core.cuda_backend
    monkeypatch.setattr(_core, "cuda_backend", lambda: real(memory_limit=3_000_000))
    analyzer = on_device(methods=["sisl"])
    with pytest.raises(DeviceError, match="out of memory"):
        analyzer.analyze(spliced_pixels)
    assert analyzer.analyze(spliced_pixels[300:428, :128][[0, *range(127)]]).assessed.any()


def test_device_arrays_are_checked(cuda):
    rows = cuda.upload(np.ones((4, 6), np.float32))
    assert rows.reshape(2, 12).__cuda_array_interface__["data"] == (rows.pointer, False)
    for wrong in (lambda: rows.reshape(5, 5), lambda: _core.cuda_backend().mean_shift(rows)):
        with pytest.raises(ValueError):
            wrong()
    with pytest.raises(TypeError, match="uploaded"):
        cuda.mean_shift(np.ones((4, 6), np.float32))


@pytest.mark.skipif(not any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx"))), reason="needs TensorRT")
def test_to_trt_builds_engines_into_the_cache(tmp_path):
    for options, halved in (([], 0), (["--precision", "fp16"], 2)):
        subprocess.run(
            [sys.executable, TO_TRT, *options], check=True, env=os.environ | {"PYFORENSICS_ENGINES": str(tmp_path)}
        )
        built = {path.name.split("-")[0]: path for path in tmp_path.iterdir()}
        assert len(list(tmp_path.iterdir())) == 3 and len(list(tmp_path.glob("*-fp16.engine"))) == halved
        for kind in KINDS:
            assert built[kind].stat().st_size > len(Bundle.shipped(kind).onnx) / 4


def test_to_trt_says_what_to_install():
    script = "import runpy, sys; sys.modules.update(tensorrt=None, tensorrt_rtx=None);"
    script += f"runpy.run_path({str(TO_TRT)!r}, run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1 and "pyforensics[tensorrt]" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("kind", ["sisl", "comprint"])
def test_the_fp16_model_computes_the_same(kind, rng):
    bundle = Bundle.shipped(kind)
    (axes,) = bundle.inputs.values()
    values = rng.random([5 if isinstance(axis, str) else axis for axis in axes], np.float32)
    full, half = (OnnxRuntimeCpu(replace(bundle, onnx=m), None)(values) for m in (bundle.onnx, _as_fp16(bundle.onnx)))
    assert 0 < abs(full - half).max() < 0.02 * abs(full).max()
