"""On a machine with a GPU and no network: builds, runs the parity tests, compute-sanitizer and the benchmark.

Needs nvcc, CMake, torch, scikit-build-core, pybind11, the base dependencies, pytest, hypothesis, SciPy, Matplotlib and
threadpoolctl, already installed. Writes gpu-check.json, and a log for each step.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "build" / "gpu-check"
SECONDS = 470  # for all steps together


def steps(out: Path) -> dict[str, list[str]]:
    python = [sys.executable, "-m"]
    pytest = [*python, "pytest", "-q", "-p", "no:cacheprovider"]
    build = [
        *python,
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--upgrade",
        f"--target={SITE}",
    ]
    build += [f"--config-settings=cmake.define.PYFORENSICS_{option}" for option in ("CUDA=ON", "GPUS=native")]
    sanitized = {
        tool: [
            "compute-sanitizer",
            f"--tool={tool}",
            "--error-exitcode=1",
            *pytest,
            "tests/test_kernels.py",
            "-k",
            "cuda",
        ]
        for tool in ("memcheck", "racecheck", "initcheck")
    }
    return {
        "build": [*build, str(ROOT)],
        "parity": [*pytest, "tests/test_kernels.py", "tests/test_devices.py", "-k", "not to_trt"],
        "benchmark": [sys.executable, "benchmarks/speed.py", "--only", "gpu", "--check", f"--out={out}"],
        **sanitized,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=ROOT / "out" / "gpu-check")
    out = parser.parse_args().out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    (out / "speed.json").unlink(missing_ok=True)
    variables = os.environ | {"PYTHONPATH": str(SITE), "PYFORENSICS_TEST_NEEDS_CUDA": "1"}
    deadline, found = time.monotonic() + SECONDS, {}
    for name, command in steps(out).items():
        start = time.monotonic()
        with (out / f"{name}.log").open("w") as log:
            try:
                done = subprocess.run(
                    command, cwd=ROOT, env=variables, stdout=log, stderr=log, timeout=deadline - start
                )
                outcome = "failed" if done.returncode else "passed"
            except (subprocess.TimeoutExpired, FileNotFoundError) as error:
                outcome = f"not finished: {error}"
        found[name] = {"outcome": outcome, "seconds": round(time.monotonic() - start, 1)}
        print(name, found[name], flush=True)
        if name == "build" and outcome != "passed":
            break
    speed = json.loads((out / "speed.json").read_text()) if (out / "speed.json").exists() else None
    (out / "gpu-check.json").write_text(json.dumps({"steps": found, "speed": speed}, indent=1))
    print(f"Wrote {out / 'gpu-check.json'}")
    sys.exit(any(step["outcome"] != "passed" for step in found.values()))


if __name__ == "__main__":
    main()
