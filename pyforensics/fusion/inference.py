"""Runs the fusion network, and reads candidates for pasted areas off its two maps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from pyforensics import _core
from pyforensics.backends import Array, Network
from pyforensics.errors import ModelError
from pyforensics.fusion.inputs import channel_names, methods_among, network_input, pixel_input, with_findings
from pyforensics.grid import dilate
from pyforensics.logits import logistic
from pyforensics.methods.base import Candidate, Finding
from pyforensics.methods.registry import METHODS
from pyforensics.methods.scene import Scene
from pyforensics.models import Bundle

MIN_LOGIT = -20.0  # stands for a probability of 0
STRONGEST_CELLS = 64  # their mean seam logit is an area's; so few that the outline of a small edit fills them
SEAM_REACH = 4  # cells from an area within which its seam is marked
CLEAR_PEAK = 1.5  # logits; the strongest cell is raised to this, so that there is always an area
MAX_CANDIDATES = 8
NEAR_HALF = 0.4, 0.6  # shares of the picture between which an area's size does not tell which side was pasted
MAX_BORDER_SHARE = 0.6  # of the picture's border that such an area holds; a replaced sky has about half
# Context suspects what is merely surprising, so the fusion's logits with it are blended with those without.
CONTEXT_WEIGHT = 0.7


@dataclass(frozen=True)
class Fused:
    pasted: np.ndarray  # the chance that a cell is pasted, supposing that some are; 0 where unassessed
    candidates: tuple[Candidate, ...]


@dataclass(frozen=True)
class Logits:
    """The network's maps, each (pasted, seam)."""

    from_traces: np.ndarray
    in_context: np.ndarray | None

    def fused(self, assessed: np.ndarray) -> Fused:
        if self.in_context is None:
            return read_off(self.from_traces[0], self.from_traces[1], assessed)
        # Each run's side is settled first, or two that marked opposite sides would cancel.
        traces, context = (np.stack([_oriented(pasted), seam]) for pasted, seam in (self.from_traces, self.in_context))
        pasted, seam = traces + CONTEXT_WEIGHT * (context - traces)
        return read_off(pasted, seam, assessed, seam_without_context=self.from_traces[1])


class Fusion:
    def __init__(self, bundle: Bundle, network: Network) -> None:
        self._network = network
        self._channels = bundle.channels["cells"]
        self._reads_pixels = "pixels" in bundle.inputs
        self._outputs = [bundle.channels["output"].index(name) for name in ("pasted", "seam")]
        if unknown := set(self._channels) - set(channel_names(METHODS.values())):
            raise ModelError(f"the fusion needs inputs that no method gives: {', '.join(sorted(unknown))}")
        self.methods = methods_among(self._channels)

    def logits(self, scene: Scene, findings: Mapping[str, Finding]) -> Logits:
        """Reads the context's finding only after the run without it, since that finding may still be under way."""
        late = [name for name in findings if METHODS[name].trained_with_fusion]
        traces = {name: findings[name] for name in findings if name not in late}
        with scene.timed("fusion"):
            inputs = network_input(scene, traces, self._channels)
            pixels = [scene.backend.upload(pixel_input(scene)[None])] if self._reads_pixels else []
            from_traces = self._queue(scene, inputs, pixels)
            if not late:
                return Logits(from_traces(), None)
        context = {name: findings[name] for name in late}
        with scene.timed("fusion"):
            in_context = self._queue(scene, with_findings(inputs, scene, context, self._channels), pixels)
            return Logits(from_traces(), in_context())

    def _queue(self, scene: Scene, inputs: np.ndarray, pixels: list[Array]) -> Callable[[], np.ndarray]:
        """On a GPU, both runs are queued before either is read, so that they share one wait."""
        rows, columns = scene.grid.shape
        (output,) = self._network(scene.backend.upload(inputs[None]), *pixels)
        arrive = scene.backend.queue_download(output)
        return lambda: arrive()[0, self._outputs, :rows, :columns]


def read_off(
    pasted: np.ndarray, seam: np.ndarray, assessed: np.ndarray, seam_without_context: np.ndarray | None = None
) -> Fused:
    """Each connected area that looks pasted is a candidate, as strong as the seam around it."""
    pasted = np.where(assessed, _oriented(pasted), np.float32(MIN_LOGIT))
    field = logistic(pasted - min(0.0, float(pasted.max()) - CLEAR_PEAK)) * assessed
    labels, count = _core.connected_components(field > 0.5)
    seam = np.where(dilate(assessed, 1), seam, np.float32(MIN_LOGIT))
    weights = np.bincount(labels.ravel(), (field * logistic(seam)).ravel(), count + 1)[1:]
    candidates: list[Candidate] = []
    for label in np.argsort(-weights, kind="stable")[:MAX_CANDIDATES] + 1:
        inside = labels == label
        near = dilate(inside, SEAM_REACH)
        logit = _strongest(seam[near])
        # A speck beside a large area shares that one's seam, and must be clear in itself.
        logit += min(0.0, float(pasted[inside].max()) - CLEAR_PEAK) * bool(candidates)
        own_field = np.where(inside | (labels == 0), field, np.float32(0))
        alone = None if seam_without_context is None else _strongest(seam_without_context[near])
        candidates.append(Candidate("pasted", logit, (own_field,), logit_without_context=alone))
    return Fused(logistic(pasted) * assessed, tuple(candidates))


def _oriented(pasted: np.ndarray) -> np.ndarray:
    """Of two like halves, the one that surrounds the other is the photo that was pasted into."""
    inside = pasted > 0
    border = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
    marks_the_host = NEAR_HALF[0] < inside.mean() < NEAR_HALF[1] and border.mean() > MAX_BORDER_SHARE
    return -pasted if marks_the_host else pasted


def _strongest(logits: np.ndarray) -> float:
    return float(np.sort(logits)[-STRONGEST_CELLS:].mean())
