"""Runs the fusion network, and reads the image's evidence off its map."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from pyforensics import _core
from pyforensics.grid import grown
from pyforensics.methods import comprint, sisl
from pyforensics.methods.scene import Finding, Network, Scene

EVIDENCE = {"sisl": sisl.EVIDENCE_CHANNELS, "comprint": comprint.EVIDENCE_CHANNELS}
CHANNELS = _core.CELL_STATISTICS + sum(count + 1 for count in EVIDENCE.values()) + 2
MULTIPLE = 16  # of the network's grid
STRONGEST_SHARE = 0.02  # of the cells; their mean log-odds of a seam is the image's evidence
UNASSESSED = -20.0
SEAM_REACH = 5  # cells from a seam within which the network marks it


def channels_of(method: str) -> slice:
    """Where a method's evidence stands in the network's input, followed by a flag that it ran. Zero if it did not."""
    names = list(EVIDENCE)
    first = _core.CELL_STATISTICS + sum(EVIDENCE[name] + 1 for name in names[: names.index(method)])
    return slice(first, first + EVIDENCE[method] + 1)


def network_input(scene: Scene, findings: Mapping[str, Finding]) -> np.ndarray:
    """(CHANNELS, rows, columns), with the last row and column repeated up to a multiple of MULTIPLE."""
    rows, columns = scene.grid.shape
    padded = np.zeros((CHANNELS, rows + -rows % MULTIPLE, columns + -columns % MULTIPLE), np.float32)
    inputs = padded[:, :rows, :columns]
    inputs[: _core.CELL_STATISTICS] = scene.statistics
    for method, finding in findings.items():
        part = inputs[channels_of(method)]
        part[:-1], part[-1] = finding.evidence, 1
    inputs[-2] = scene.assessed
    if scene.hidden.any() and scene.assessed.any():
        # Left blank, hidden cells would be a second source, and a cut-out would look pasted onto them.
        inputs[:, scene.hidden] = np.median(inputs[:, scene.assessed], axis=1)[:, None]
    inputs[-1] = math.log2(min(scene.grid.cell, 32)) - 3  # it was trained on cells of 4 to 32 pixels
    padded[:, rows:] = padded[:, rows - 1 : rows]
    padded[:, :, columns:] = padded[:, :, columns - 1 : columns]
    return padded


def log_odds(network: Network, scene: Scene, findings: Mapping[str, Finding], assessed: np.ndarray) -> np.ndarray:
    """(2, rows, columns): that a cell is pasted, supposing that some are; and that a seam runs near it."""
    rows, columns = scene.grid.shape
    output = scene.backend.download(network(scene.backend.upload(network_input(scene, findings)[None])))
    # The rim of a blank or burnt-out area looks like a seam, but there is nothing on its other side to compare.
    counted = np.stack([assessed, ~grown(~assessed, SEAM_REACH)])
    return np.where(counted, output[0, :, :rows, :columns], np.float32(UNASSESSED))


def strongest_count(cells: int) -> int:
    return math.ceil(STRONGEST_SHARE * cells)


def evidence(odds: np.ndarray) -> float:
    count = strongest_count(odds[1].size)
    return float(np.partition(odds[1], -count, axis=None)[-count:].mean())
