"""Every way in which users call the product."""

from __future__ import annotations

import os
import shutil
import sys
from collections import deque
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from tables import Table
from timing import COLUMBIA, DSO, EXAMPLE, Targets, Timing, output_of, photo, timed

from pyforensics import Analyzer
from pyforensics.models import CHECK_KINDS

MIXED = [((384, 256), "jpg"), ((800, 600), "png"), (COLUMBIA, "jpg"), ((1600, 1200), "jpg"), (DSO, "jpg")]
FOLDER_FILES = 100
CLI = sys.executable, "-m", "pyforensics"


def once(*command: object) -> Timing:
    return timed(partial(output_of, *command), 0, 1, warm=False)


def interfaces(work: Path, targets: Targets, full: bool) -> Table:
    table = Table("Interfaces on two threads, ms; 2048x1536 JPEG unless stated", ["interface", "time"])
    path, analyzer = photo(work, DSO), Analyzer(device="cpu", threads=2)
    options = "--device", "cpu", "--threads", 2

    def python(code: str) -> Timing:
        return timed(partial(output_of, sys.executable, "-c", code), 2.5)

    libraries, warm = python("import numpy, onnxruntime, PIL.Image"), timed(lambda: analyzer.analyze(path).heatmap)
    command = timed(partial(output_of, *CLI, "analyze", path, *options), 2.5)
    table.add("Python importing NumPy, ONNX Runtime and Pillow", libraries)
    table.add("Python importing pyforensics", python("import pyforensics"))
    table.add(
        "Python, import and first call", python(f"import pyforensics; pyforensics.analyze({str(path)!r}).heatmap")
    )
    table.add("warm call", warm)
    table.add("CLI", command)
    table.add("CLI with --out", timed(partial(output_of, *CLI, "analyze", path, *options, "--out", work / "out")))
    targets.check(
        "CLI beyond the warm call, in imports of the libraries",
        (command.median - warm.median) / libraries.median,
        "<=",
        3,
    )
    result = analyzer.analyze(path)
    table.add("overlay", timed(result.overlay, 0.5))
    table.add("report", timed(partial(result.save_report, work / "report.html"), 0.5))

    folder = work / "mixed"
    folder.mkdir()
    for index in range(FOLDER_FILES):
        (folder / str(index)).symlink_to(photo(work, *MIXED[index % len(MIXED)]))
    files = sorted(folder.iterdir())
    loop = timed(lambda: deque(map(analyzer.analyze, files), 0), 0, 1, warm=False)
    two, one = (
        timed(
            partial(lambda a: deque(a.analyze_many(files), 0), Analyzer(device="cpu", threads=threads)),
            0,
            1,
            warm=False,
        )
        for threads in (2, 1)
    )
    name = f"{FOLDER_FILES} mixed photos, 0.1 to 3 MP"
    table.add(f"{name}: a loop of warm calls", loop)
    table.add(f"{name}: analyze_many", two)
    table.add(f"{name}: analyze_many, one thread", one)
    table.add(f"{name}: CLI", once(*CLI, "analyze", folder, *options))
    targets.check("a folder: two cores against one", one.median / two.median, ">=", 1.8)
    targets.check("a folder: against a loop of warm calls", loop.median / two.median, ">=", 1)

    for part in ("forged", "masks", "authentic"):
        (work / "set" / part).mkdir(parents=True)
    Image.open(EXAMPLE.with_name("mask.png")).resize(COLUMBIA).save(work / "mask.png")
    for index in range(10):
        for part in ("forged", "masks", "authentic"):
            shutil.copy(
                work / "mask.png" if part == "masks" else photo(work, COLUMBIA), work / "set" / part / f"{index}.x"
            )
    table.add("CLI evaluate, 20 photos of 1152x768", once(*CLI, "evaluate", work / "set", *options))
    if full:
        table.rows += _training_steps(work)
    return table


def _training_steps(work: Path) -> list[list]:
    from pyforensics.training.photos import PhotoPool
    from pyforensics.training.run import RECIPES, TASKS, recipe_for

    pool, rows = PhotoPool([photo(work, *kind) for kind in MIXED], work / "cache"), []
    for kind in RECIPES:
        changes = {"examples": 40} if kind in ("fusion", *CHECK_KINDS) else {}
        task = TASKS[kind](recipe_for(kind, "default", changes), pool, pool, 0, "cpu")
        step = partial(lambda task: task.loss(0, np.random.default_rng(0)).backward(), task)
        rows.append([f"a training step of {kind}, making all its examples", timed(step, 0, 1, warm=False)])
        rows.append([f"a training step of {kind}, reusing them", timed(step, 1)])
    return rows


def peak_memory(path: Path) -> float:
    """GiB, of a process that analyses the photo and reads its heatmap."""
    # A child inherits its parent's peak, so the measured one is started by a small one.
    inner = (
        f"import pyforensics; pyforensics.Analyzer(device='cpu', threads=2).analyze({os.fspath(path)!r}).heatmap.max()"
    )
    outer = (
        f"import resource, subprocess, sys; subprocess.run([sys.executable, '-c', {inner!r}], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(output_of(sys.executable, "-c", outer)) / (2**30 if sys.platform == "darwin" else 2**20)
