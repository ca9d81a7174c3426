"""Today's analysis against an earlier release's, and against the bare decode, from file to heatmap on two threads."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import simplejpeg
from tables import Table
from timing import COLUMBIA, DSO, EMBEDDED, FROM_A_FOLDER, Targets, Timing, output_of, photo, timed

import pyforensics

TODAY = Path(pyforensics.__file__).parents[1]
SPEED_UPS = {  # wanted against 0.1.0: with the embedded methods, and with all
    COLUMBIA: (0.75, 0.35),
    DSO: (1.2, 0.7),
    (4000, 3000): (2.5, 1.8),
    (8160, 6120): (3.5, 3),
}
ROUNDS, CALLS = 3, 7
TIME_A_PACKAGE = """
import timeit
path, calls, *methods = sys.argv[1:]
import pyforensics
chosen = {"methods": methods} if methods else {}
analyzer = pyforensics.Analyzer(device="cpu", threads=2, **chosen)
print(*timeit.repeat(lambda: analyzer.analyze(path).heatmap, number=1, repeat=1 + int(calls))[1:])
"""
RUN_A_RELEASE = FROM_A_FOLDER + "from pyforensics.cli import main; main()"


def in_turns(path: Path, rivals: Sequence[tuple[Path, list[str]]]) -> list[Timing]:
    """Times each package with those methods alike: in fresh processes that take turns, after one warm-up call."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(ROUNDS):
        for own, (folder, methods) in zip(times, rivals, strict=True):
            printed = output_of(sys.executable, "-c", FROM_A_FOLDER + TIME_A_PACKAGE, folder, path, CALLS, *methods)
            own += map(float, printed.split())
    return [Timing(*np.quantile(own, [0.5, 0.25, 0.75])) for own in times]


def against_release(work: Path, release: Path | None, sizes: Sequence[tuple[int, int]], targets: Targets) -> Table:
    choices = {"embedded methods": (TODAY, EMBEDDED), "all methods": (TODAY, [])}
    table = Table("JPEG file to heatmap on two threads, ms", ["size", "bare decode", *choices, "the release"])
    for size in sizes:
        path, name = photo(work, size), f"{size[0]}x{size[1]}"
        floor = timed(partial(simplejpeg.decode_jpeg, path.read_bytes()), 0.5)
        embedded, whole, *theirs = in_turns(path, [*choices.values(), *([(release, [])] if release else [])])
        table.add(name, floor, embedded, whole, theirs[0] if theirs else None)
        if theirs and size in SPEED_UPS:
            for choice, timing, wanted in zip(choices, (embedded, whole), SPEED_UPS[size], strict=True):
                speed_up = theirs[0].median / timing.median
                targets.check(f"{name}, {choice}: times faster than the release", speed_up, ">=", wanted)
    if release:
        words = "analyze", photo(work, DSO), "--device", "cpu", "--threads", 2
        now = timed(partial(output_of, sys.executable, "-m", "pyforensics", *words, "--methods", ",".join(EMBEDDED)), 3)
        before = timed(partial(output_of, sys.executable, "-c", RUN_A_RELEASE, release, *words), 3)
        table.add("the command at 2048x1536, start-up included", None, now, None, before)
        targets.check(
            "the command, embedded methods: times faster than the release", before.median / now.median, ">=", 1
        )
    return table
