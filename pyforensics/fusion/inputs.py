"""Lays out the fusion's input, by the channel names that its bundle lists."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pyforensics.grid import MIN_CELL, Grid
from pyforensics.methods.base import Finding, Method
from pyforensics.methods.scene import Scene
from pyforensics.methods.statistics import STATISTICS

Planes = dict[str, np.ndarray | float]  # by channel
MULTIPLE = 16  # of the grid's sides, since the network halves them four times
MAX_TRAINED_CELL = 32  # pixels
NO_PIXELS = np.zeros((3, 16, 16), np.float32)


def method_channels(method: type[Method]) -> list[str]:
    """Its features, then a flag that it ran. All are 0 if it did not."""
    return [f"{method.name}.{name}" for name in (*method.feature_names, "ran")]


def channel_names(methods: Iterable[type[Method]]) -> list[str]:
    names = [f"cell.{name}" for name in STATISTICS]
    names += [name for method in methods for name in method_channels(method)]
    return [*names, "cell.assessed", "cell.log_size"]


def methods_among(channels: Iterable[str]) -> set[str]:
    return {name.partition(".")[0] for name in channels} - {"cell"}


def network_input(scene: Scene, findings: Mapping[str, Finding], channels: Sequence[str]) -> np.ndarray:
    """(channels, rows, columns), with the last row and column repeated up to a multiple of MULTIPLE."""
    planes: Planes = {f"cell.{name}": scene.statistic(name) for name in STATISTICS}
    planes["cell.assessed"] = scene.assessed
    planes["cell.log_size"] = math.log2(min(scene.grid.cell, MAX_TRAINED_CELL)) - 3
    shape = (side + -side % MULTIPLE for side in scene.grid.shape)
    return _fill(np.zeros((len(channels), *shape), np.float32), scene, planes | _planes_of(findings), channels)


def is_small(grid: Grid) -> bool:
    """Only a small picture's pixels are read, since the cost follows their number."""
    return grid.cell == MIN_CELL


def pixel_input(scene: Scene) -> np.ndarray:
    """(3, height, width), mirrored outwards to cover the padded grid. There are none where some are hidden, since the
    step to those would look like a cut."""
    if not is_small(scene.grid) or scene.hidden.any():
        return NO_PIXELS
    padding = [(0, -side % (MULTIPLE * MIN_CELL)) for side in scene.host_pixels.shape[:2]]
    return np.pad(scene.host_pixels.transpose(2, 0, 1), [(0, 0), *padding], "symmetric").astype(np.float32, order="C")


def with_findings(
    inputs: np.ndarray, scene: Scene, findings: Mapping[str, Finding], channels: Sequence[str]
) -> np.ndarray:
    """A copy of the network's input, with further methods' channels filled in."""
    return _fill(inputs.copy(), scene, _planes_of(findings), channels)


def _planes_of(findings: Mapping[str, Finding]) -> Planes:
    planes: Planes = {f"{method}.ran": 1.0 for method in findings}
    for method, finding in findings.items():
        planes |= {f"{method}.{name}": plane for name, plane in finding.features.items()}
    return planes


def _fill(padded: np.ndarray, scene: Scene, planes: Planes, channels: Sequence[str]) -> np.ndarray:
    rows, columns = scene.grid.shape
    hidden = scene.hidden if scene.hidden.any() and scene.assessed.any() else None
    for name, plane in zip(channels, padded[:, :rows, :columns], strict=True):
        if name not in planes:
            continue
        plane[:] = planes[name]
        if hidden is not None:
            # Left blank, hidden cells would be a second source, and a cut-out would look pasted onto them.
            plane[hidden] = np.median(plane[scene.assessed])
    padded[:, rows:] = padded[:, rows - 1 : rows]
    padded[:, :, columns:] = padded[:, :, columns - 1 : columns]
    return padded
