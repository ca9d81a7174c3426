"""`make gpu-check`, as far as it runs with no GPU."""

import importlib
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pyforensics import Analyzer
from pyforensics.backends import cpu_backend
from pyforensics.models import PROBE, Bundle

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
SKIP = "import sys; open(sys.argv[1], 'w').write('{\"skipped\": \"not installed\"}')"
FAIL = 'import sys; open(sys.argv[1], \'w\').write(\'{"ms": 12, "problems": ["too slow"]}\'); sys.exit(1)'


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.fixture
def check(script, monkeypatch, tmp_path):
    """Runs the real list of steps, with a line of Python in place of each command."""
    gpu_check = script("gpu_check")
    real_steps = gpu_check.steps

    def run(**lines):
        def steps(work):
            for step in real_steps(work):
                command = [sys.executable, "-c", lines.get(step.name, "pass"), work / f"{step.name}.json"]
                yield replace(step, command=command)

        monkeypatch.setattr(gpu_check, "steps", lambda work: list(steps(work)))
        monkeypatch.setattr(sys, "argv", ["gpu_check.py", "--out", str(tmp_path)])
        gpu_check.main()

    return run


def test_it_names_what_it_skips_and_writes_few_files(check, tmp_path, capsys):
    check(tensorrt=SKIP)
    assert "tensorrt: skipped\n  not installed" in capsys.readouterr().out
    assert 1 < len(list(tmp_path.rglob("*"))) <= 8


def test_a_failure_keeps_its_timings_and_stops_no_other_step(check, tmp_path):
    with pytest.raises(SystemExit, match=r"Failed: torch$"):
        check(torch=FAIL)
    steps = json.loads((tmp_path / "gpu-check.json").read_text())["steps"]
    assert steps["torch"]["ms"] == 12 and steps["initcheck"]["outcome"] == "passed"


def test_it_fails_if_every_engine_is_skipped(check):
    with pytest.raises(SystemExit, match="no engine"):
        check(tensorrt=SKIP, onnxruntime=SKIP, torch=SKIP)


def test_an_engine_is_compared_and_timed_with_no_backbone(script, monkeypatch, tmp_path):
    monkeypatch.setenv("PYFORENSICS_BACKBONE", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["gpu_engines.py", "torch", str(tmp_path / "torch.json"), "--tiny"])
    with pytest.raises(SystemExit) as stopped:
        script("gpu_engines").main()
    assert stopped.value.code is None
    found = json.loads((tmp_path / "torch.json").read_text())
    assert len(found["photos"]) == 8 and found["ms"]["one_photo"] > 0 and found["embedded_from_device_pixels_ms"] > 0
    assert found["context_on_random_weights"]["ms"] > 0


def test_an_engine_that_gives_zeros_fails(script, monkeypatch, tmp_path):
    gpu_engines = script("gpu_engines")
    tried, cpu = Analyzer(["sisl"], "cpu"), Analyzer(["sisl"], "cpu")
    network = tried.pipeline.fusion._network
    monkeypatch.setattr(tried.pipeline.fusion, "_network", lambda *inputs: [np.zeros_like(network(*inputs)[0])])
    record = gpu_engines.Record(tmp_path / "record.json")
    gpu_engines.compare(tried, cpu, [PROBE], record)
    assert any("the heat map" in problem for problem in record.problems)


def test_random_weights_are_not_taken_for_the_real_ones(script, tmp_path):
    bundle = Bundle.shipped("context")
    assert script("gpu_engines").with_random_backbone(bundle).sha256 != bundle.sha256


def test_a_cpu_build_of_pytorch_is_skipped(script, monkeypatch):
    why_skipped = script("gpu_engines").why_skipped
    monkeypatch.setattr("torch.version.cuda", None)
    assert "CPU build" in why_skipped("torch", cpu_backend())
    monkeypatch.setattr("torch.version.cuda", "13.0")
    assert why_skipped("torch", cpu_backend()) is None
