"""SISL: patch spectra, a signature for each patch, and each signature's distance from the photo's main mode."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyforensics import _core
from pyforensics.grid import Grid, grown
from pyforensics.methods import groups
from pyforensics.methods.scene import Array, Finding, Network, Scene

PATCH = _core.PATCH
WIDEST_STRIDE = 64
WANTED_PATCHES = 400  # a small image gets a finer stride, up to this many patches
HOST_BATCH, DEVICE_BATCH = 48, 1024
EVIDENCE_CHANNELS = 3
SPILL, SMOOTHING = 20, 200  # pixels
HOST_QUANTILE = 0.3


@dataclass(frozen=True)
class PatchLayout:
    """Patches on a lattice that is centred on the image."""

    top: int
    left: int
    stride: int
    shape: tuple[int, int]

    @classmethod
    def for_model(cls, height: int, width: int, settings: dict[str, Any]) -> PatchLayout:
        for step in range(WIDEST_STRIDE if settings["paper_response"] else 16, WIDEST_STRIDE + 1, 8):
            (rows, spare_height), (columns, spare_width) = divmod(height - PATCH, step), divmod(width - PATCH, step)
            if (rows + 1) * (columns + 1) <= WANTED_PATCHES:
                break
        return cls(spare_height // 2, spare_width // 2, step, (rows + 1, columns + 1))

    @property
    def corners(self) -> np.ndarray:
        return (np.indices(self.shape).reshape(2, -1).T * self.stride + (self.top, self.left)).astype(np.int32)


class Sisl:
    name = "sisl"

    def __init__(self, network: Network, settings: dict[str, Any]) -> None:
        self._network = network
        self._settings = settings

    def layout(self, scene: Scene) -> PatchLayout:
        return PatchLayout.for_model(scene.grid.height, scene.grid.width, self._settings)

    def embed(self, scene: Scene, corners: np.ndarray) -> Array:
        """The unit signature of the patch at each corner."""
        size = HOST_BATCH if scene.backend.on_host else DEVICE_BATCH
        batches = scene.through_network(
            self.name,
            [corners[first : first + size] for first in range(0, len(corners), size)],
            lambda backend, batch: [
                backend.patch_inputs(scene.pixels, batch, kind) for kind in self._settings["inputs"]
            ],
            lambda _backend, _batch, inputs: self._network(*inputs),
        )
        return scene.backend.concatenate(batches)

    @staticmethod
    def nothing(grid: Grid) -> Finding:
        return Finding.empty(grid, EVIDENCE_CHANNELS, ("sp_avg", "pct_area"))

    def find(self, scene: Scene) -> Finding:
        layout = self.layout(scene)
        corners = layout.corners
        judged = (_share(scene, scene.assessed, corners) >= 0.5) & (_share(scene, scene.hidden, corners) == 0)
        if not judged.any():
            return self.nothing(scene.grid)

        backend = scene.backend
        signatures = self.embed(scene, corners[judged])
        with scene.timed("sisl.clustering"):
            from_mode = 1 - backend.download(backend.mean_shift(signatures))
        with scene.timed("sisl.map"):

            def on_grid(values: np.ndarray | float) -> np.ndarray:
                lattice = np.zeros(layout.shape, np.float32)
                lattice.flat[judged] = values
                return scene.grid.resample(lattice, layout.top + PATCH / 2, layout.left + PATCH / 2, layout.stride)

            covered = on_grid(1.0)
            scale = scene.assessed / np.maximum(covered, 1e-6)
            from_host, towards_odd = _two_sources(backend.download(signatures), from_mode, judged.reshape(layout.shape))
            response = np.clip(on_grid(from_mode) * scale, 0, 1)
            if self._settings["paper_response"]:
                shown = 1 - response if response.mean() > 0.5 else response
            else:
                shown = _outlined(scene, on_grid((from_host + towards_odd / 2) / 1.5) * scale, covered)
            shown = np.clip(shown, 0, 1) * scene.assessed
            scores = {
                "sp_avg": float(shown.mean()),
                "pct_area": float((shown > self._settings["area_threshold"]).mean()),
            }
            evidence = np.stack([shown, response, on_grid(towards_odd) * scale])
        return Finding(shown, evidence, scene.assessed, scores, {"stride": layout.stride, "patches": len(from_mode)})


def _outlined(scene: Scene, response: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Patches that straddle a cut respond too, so the response is shrunk, spread within the photo's own edges, and
    measured from the level at which the host differs from itself."""
    shrunk = -grown(-np.where(scene.assessed, response, 1), round(SPILL / scene.grid.cell))
    spread = scene.smoothed(shrunk, covered * scene.assessed, SMOOTHING)
    return spread - float(np.quantile(spread[scene.assessed], HOST_QUANTILE))


def _share(scene: Scene, flags: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """For each patch, the share of the cells under it that are flagged."""
    table = np.pad(flags.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    (top, left), (bottom, right) = (corners // scene.grid.cell).T, ((corners + PATCH - 1) // scene.grid.cell + 1).T
    inside = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
    return inside / ((bottom - top) * (right - left))


def _two_sources(signatures: np.ndarray, from_mode: np.ndarray, judged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each signature's cosine distance from the host's, and its position on the line from the host's to the other's.

    The densest mode is often a plain pasted area, so it only starts a split in two; the layout says which is the host.
    """
    centres = groups.host_first(*groups.two_means(signatures.T, from_mode > from_mode.mean()), judged)
    host = centres[0] / max(np.linalg.norm(centres[0]), 1e-6)
    return 1 - np.einsum("nd,d->n", signatures, host), groups.position(signatures.T, centres)
