"""Timers, test photos, and the list of targets."""

from __future__ import annotations

import operator
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from tables import Table

EXAMPLE = Path(__file__).parents[1] / "tests" / "data" / "spliced.jpg"
COLUMBIA, DSO = (1152, 768), (2048, 1536)
EMBEDDED = ["sisl", "comprint", "copy_move"]  # the methods that need no download
# Begins a script whose first argument is the folder to import pyforensics from. An editable install has a finder of
# its own, which would win over the path, and today's code would then be timed as the release.
FROM_A_FOLDER = """
import importlib.machinery, sys
sys.meta_path.insert(0, importlib.machinery.PathFinder)
sys.path.insert(0, sys.argv.pop(1))
"""


@dataclass(frozen=True)
class Timing:
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        digits = 2 if self.median < 0.01 else 1 if self.median < 0.1 else 0
        spread = f" ({self.low * 1e3:.{digits}f} to {self.high * 1e3:.{digits}f})" if self.low < self.high else ""
        return f"{self.median * 1e3:.{digits}f}{spread}"


def timed(work: Callable[[], object], seconds: float = 1.5, least: int = 3, warm: bool = True) -> Timing:
    """The median and quartiles of as many runs as fit in that time."""
    if warm:
        work()
    times: list[float] = []
    while len(times) < least or (sum(times) < seconds and len(times) < 100):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return Timing(*np.quantile(times, [0.5, 0.25, 0.75]).tolist())


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def photo(folder: Path, size: tuple[int, int], suffix: str = "jpg") -> Path:
    """The example at that size, with a camera's grain, so that it decodes as slowly as a real photo."""
    path = folder / f"{size[0]}x{size[1]}.{suffix}"
    if not path.exists():
        pixels = np.array(Image.open(EXAMPLE).resize(size, Image.Resampling.BICUBIC))
        grain = np.random.default_rng(0).normal(0, 4, (509, size[0], 1)).round().astype(np.int16)
        for top in range(0, size[1], len(grain)):
            band = pixels[top : top + len(grain)]
            band[:] = np.clip(band + grain[: len(band)], 0, 255)
        Image.fromarray(pixels).save(path, quality=92, compress_level=3)
    return path


class Targets(Table):
    def __init__(self) -> None:
        super().__init__("Targets", ["what", "measured", "target", "met"])

    def check(self, what: str, value: float, relation: str, target: float) -> None:
        met = {">=": operator.ge, "<=": operator.le}[relation](value, target)
        self.add(
            what, f"{value:.3g}" if value < 1000 else f"{value:.0f}", f"{relation} {target:g}", "yes" if met else "NO"
        )
