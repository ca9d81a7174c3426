"""Whether a device's answer is the CPU's."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pyforensics import _core
from pyforensics.backends import Network
from pyforensics.result import Result

MAX_OUTPUT_DIFFERENCE = 0.03  # of a kernel or a network; leaves room for fp16
MAX_MAP_DIFFERENCE = 0.2  # clustering can turn a rounding error into another label for a few cells
MAX_SCORE_DIFFERENCE = 0.01
MIN_MASK_OVERLAP = 0.9  # intersection over union
MIN_MAGNITUDE = 1e-4  # so that rounding noise on an empty map is no difference


def difference(found: np.ndarray, expected: np.ndarray) -> float:
    """The mean error over the mean magnitude: 1 for a map of zeros, however faint the right one is."""
    if found.shape != expected.shape or not np.isfinite(found).all():
        return math.inf
    return float(np.abs(found - expected).mean() / max(np.abs(expected).mean(), MIN_MAGNITUDE))


def network_difference(
    network: Network, backend: _core.Backend, inputs: Sequence[np.ndarray], expected: Sequence[np.ndarray]
) -> float:
    """That of the output which differs most."""
    outputs = network(*map(backend.upload, inputs))
    return max(difference(backend.download(found), wanted) for found, wanted in zip(outputs, expected, strict=True))


def map_disagreements(found: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray]) -> list[str]:
    differences = {name: difference(found[name], wanted) for name, wanted in expected.items()}
    return [f"the {name} map is {gap:.0%} off" for name, gap in differences.items() if gap > MAX_MAP_DIFFERENCE]


def mask_overlap(found: np.ndarray, expected: np.ndarray) -> float:
    """Unlike in an accuracy score, two empty masks agree."""
    union = np.count_nonzero(found | expected)
    return np.count_nonzero(found & expected) / union if union else 1.0


def disagreements(found: Result, expected: Result) -> list[str]:
    """A line for each way in which two results for one photo differ."""
    problems = map_disagreements(_maps(found), _maps(expected))
    if found.verdict != expected.verdict:
        problems.append(f"the verdict is {found.verdict}, not {expected.verdict}")
    if not abs(found.score - expected.score) <= MAX_SCORE_DIFFERENCE:
        problems.append(f"the score is {found.score:.3f}, not {expected.score:.3f}")
    if (overlap := mask_overlap(found.mask, expected.mask)) < MIN_MASK_OVERLAP:
        problems.append(f"the masks overlap by {overlap:.0%}")
    return problems


def _maps(result: Result) -> dict[str, np.ndarray]:
    return {"heat": result.cells.heat, **result.cells.methods}
