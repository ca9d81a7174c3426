"""Comprint: a compression fingerprint, features of its windows, and a test of one source against two."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pyforensics import _core
from pyforensics.grid import Grid, evenly
from pyforensics.methods import groups
from pyforensics.methods.jpeg_grid import BLOCK, JpegGrid, find_grid
from pyforensics.methods.scene import Array, Finding, Network, Scene

Features = Literal["means", "cooccurrences"]
HOST_BAND, DEVICE_BAND = 8192, 131072  # blocks through the network at once
TALLEST_BAND = 256
EVIDENCE_CHANNELS = 6
LEAST_WINDOWS = 32
USABLE_SHARE = 0.4  # of a window's blocks
FITTED_WINDOWS = 2048
MEAN_DIMS, COOCCURRENCE_DIMS = 3, 32
SMOOTHING = 96  # pixels
FAINTEST = 0.1  # the most that the map shows when the two groups are too alike to be two sources


@dataclass(frozen=True)
class Band:
    """Block rows [first, first + count), read together with the neighbours that the network needs."""

    first: int
    count: int
    above: int
    below: int


@dataclass(frozen=True)
class Cells:
    """The comprint, pooled over squares of blocks."""

    means: Array  # (rows, columns, 64)
    usable: Array  # (rows, columns): the share of blocks that can carry a trace
    agreement: Array  # (rows, columns, 1), with the image's own quantisation steps
    histograms: Array | None


class Comprint:
    name = "comprint"

    def __init__(self, network: Network, settings: dict[str, Any], features: Features = "means") -> None:
        self._network = network
        self._settings = settings
        self._features = features

    def fingerprint(self, scene: Scene) -> np.ndarray:
        """The comprint at full size, in deviations. Pixels outside the whole blocks of the grid are 0."""
        origin = find_grid(scene)
        full = np.zeros((scene.grid.height, scene.grid.width), np.float32)

        def place(backend: _core.Backend, band: Band, blocks: Array, _usable: Array, _agreement: Array) -> None:
            rows = backend.download(blocks)[band.above : band.above + band.count]
            pixels = rows.reshape(band.count, -1, BLOCK, BLOCK).swapaxes(1, 2).reshape(band.count * BLOCK, -1)
            target = full[origin.top + band.first * BLOCK :, origin.left :][: len(pixels), : pixels.shape[1]]
            target[:] = (pixels - self._settings["centre"]) / self._settings["deviation"]

        self._bands(scene, origin, 1, place)
        return full

    @staticmethod
    def nothing(grid: Grid) -> Finding:
        return Finding.empty(grid, EVIDENCE_CHANNELS, ("separation", "share"))

    def find(self, scene: Scene) -> Finding:
        with scene.timed("comprint.grid"):
            origin = find_grid(scene)
        pool = max(1, scene.grid.cell // BLOCK)
        cells = self._cells(scene, origin, pool)
        with scene.timed("comprint.clustering"):
            return self._finding(scene, origin, pool, cells)

    def _bands(self, scene: Scene, origin: JpegGrid, pool: int, use: Callable[..., Any]) -> list[Any]:
        rows, columns = (scene.grid.height - origin.top) // BLOCK, (scene.grid.width - origin.left) // BLOCK
        halo = self._settings["halo"] + (self._features == "cooccurrences")  # runs reach into the next block
        most = (HOST_BAND if scene.backend.on_host else DEVICE_BAND) // self._settings["cost"]
        count = math.ceil(rows / min(max(most // columns, 8 * halo), TALLEST_BAND))
        count += count % 2 * scene.backend.on_host  # an even number shares out better
        height = math.ceil(rows / count / pool) * pool
        bands = []
        for first in range(0, rows, height):
            own = min(height, rows - first)
            bands.append(Band(first, own, min(halo, first), min(halo, rows - first - own)))
        comb = scene.backend.upload(origin.comb)

        def front_end(backend: _core.Backend, band: Band) -> tuple[Array, Array, Array]:
            top, read = origin.top + (band.first - band.above) * BLOCK, band.above + band.count + band.below
            return backend.block_inputs(scene.pixels, top, origin.left, read, columns, self._settings["input"], comb)

        def network(backend: _core.Backend, band: Band, inputs: tuple[Array, Array, Array]) -> Any:
            blocks = self._network(inputs[0].reshape(1, *inputs[0].shape))
            return use(backend, band, blocks.reshape(*blocks.shape[1:]), *inputs[1:])

        return scene.through_network(self.name, bands, front_end, network)

    def _cells(self, scene: Scene, origin: JpegGrid, pool: int) -> Cells:
        def pooled(backend: _core.Backend, band: Band, blocks: Array, usable: Array, agreement: Array) -> list[Array]:
            axes = (band.above, pool, pool, -(-band.count // pool)), (0, pool, pool, -(-blocks.shape[1] // pool))
            parts = [*backend.window_means(blocks, usable, *axes)]
            parts.append(backend.window_means(agreement.reshape(*agreement.shape, 1), usable, *axes)[0])
            if self._features == "cooccurrences":
                quartile = 0.6745 * self._settings["deviation"]  # makes the four levels about equally common
                parts.append(backend.cooccurrences(blocks, usable, *axes, self._settings["centre"], quartile)[0])
            return parts

        parts = zip(*self._bands(scene, origin, pool, pooled), strict=True)
        means, usable, agreement, *histograms = (scene.backend.concatenate(list(part)) for part in parts)
        return Cells(means, usable, agreement, histograms[0] if histograms else None)

    def _finding(self, scene: Scene, origin: JpegGrid, pool: int, cells: Cells) -> Finding:
        backend, shape = scene.backend, cells.usable.shape
        step = pool * BLOCK

        def on_grid(values: np.ndarray) -> np.ndarray:
            return scene.grid.resample(values.reshape(shape), origin.top + step / 2, origin.left + step / 2, step)

        size = 7 if scene.grid.cell == BLOCK else 5 if scene.grid.cell <= 2 * BLOCK else 3
        windows, shares = _window_means(backend, cells.means, cells.usable, size)
        usable = backend.download(cells.usable).ravel()
        judged = backend.download(shares).ravel() >= USABLE_SHARE * _coverage(shape, size)
        judged &= _at_cell_centres(scene, origin, step, shape).ravel()
        details = {"grid_origin": [origin.top, origin.left], "features": self._features}
        if judged.sum() < LEAST_WINDOWS:
            return self.nothing(scene.grid)

        # Windows and single cells go through one PCA: the first decide, the second draw the outline.
        count, fit_on = judged.size, evenly(np.flatnonzero(judged), FITTED_WINDOWS)
        both = backend.concatenate([part.reshape(count, BLOCK * BLOCK) for part in (windows, cells.means)])
        points, deviations = backend.whiten(both, fit_on, MEAN_DIMS)
        places = backend.download(points) * deviations.astype(np.float32)[:, None]
        coarse, fine = places[:, :count], places[:, count:]
        distance = np.linalg.norm(coarse - np.median(coarse[:, fit_on], axis=1)[:, None], axis=0)
        first, second = backend.download(backend.mixture(points, fit_on, restarts=4, iterations=20)[0])[:, :count]
        centres = _best_split(coarse[:, fit_on], (second > first)[fit_on], distance[fit_on])
        centres = groups.host_first(centres, groups.nearer_second(coarse, centres)[judged], judged.reshape(shape))
        odd = groups.nearer_second(coarse, centres) & judged
        separation, along = groups.separation(centres), groups.position(fine, centres)

        # Training makes distances log-odds of "another history", so one threshold serves every image.
        needed = self._settings["separation"]
        assessed = (on_grid(judged) > 0.5) & scene.assessed
        ceiling = np.float32(FAINTEST + (1 - FAINTEST) * groups.logistic(12 * (separation / needed - 1))) * assessed
        trusted = (usable * judged).reshape(shape)
        trusted[[0, -1]] *= 0.05  # the network saw padding there
        trusted[:, [0, -1]] *= 0.05
        weights = on_grid(trusted)
        reached = scene.smoothed(on_grid(along * trusted.ravel()) / np.maximum(weights, 1e-6), weights, SMOOTHING)
        shown = ceiling * groups.logistic(8 * (reached / max(separation, needed) - 0.5))

        evidence = [shown, on_grid(along * usable), on_grid(distance * judged)]
        evidence += [on_grid(backend.download(cells.agreement)), on_grid(usable), np.full_like(shown, origin.strength)]
        if cells.histograms is not None:  # only the map changes, so the fusion's calibration still holds
            shown = ceiling * on_grid(_by_cooccurrences(backend, cells, size + 2, judged, odd))
        scores = {"separation": separation, "share": float(odd.sum() / judged.sum())}
        return Finding(shown, np.stack(evidence), assessed, scores, details)


def _best_split(points: np.ndarray, by_mixture: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """EM follows the bulk of the windows and can miss a small paste, so the farthest windows start a second split."""
    starts = by_mixture, distance > np.quantile(distance, 0.99)
    splits = [groups.two_means(points, start) for start in starts]
    return max(splits, key=lambda s: groups.separation(s[0]) * (s[1].mean() * (1 - s[1].mean())) ** 0.25)[0]


def _window_means(backend: _core.Backend, values: Array, weights: Array, size: int, root: bool = False) -> tuple:
    rows, columns = weights.shape
    values, weights = backend.window_means(values, weights, (-(size // 2), size, 1, rows), (0, 1, 1, columns))
    return backend.window_means(values, weights, (0, 1, 1, rows), (-(size // 2), size, 1, columns), root)


def _coverage(shape: tuple[int, int], size: int) -> np.ndarray:
    """The share of each window that lies on the image."""
    ends = (np.clip(np.arange(length)[:, None] + (-(size // 2), size - size // 2), 0, length) for length in shape)
    return np.outer(*(np.diff(pair)[:, 0] / size for pair in ends)).ravel()


def _at_cell_centres(scene: Scene, origin: JpegGrid, step: int, shape: tuple[int, int]) -> np.ndarray:
    rows, columns = (
        np.minimum((first + step // 2 + step * np.arange(count)) // scene.grid.cell, last - 1)
        for first, count, last in zip((origin.top, origin.left), shape, scene.grid.shape, strict=True)
    )
    return scene.assessed[rows][:, columns]


def _by_cooccurrences(
    backend: _core.Backend, cells: Cells, size: int, judged: np.ndarray, odd: np.ndarray
) -> np.ndarray:
    """The paper's route: root histograms, whitening to 32 dimensions, and a Gaussian against a uniform."""
    features, _ = _window_means(backend, cells.histograms, cells.usable, size, root=True)
    fit_on = evenly(np.flatnonzero(judged), 2 * FITTED_WINDOWS)
    points, _ = backend.whiten(features.reshape(judged.size, features.shape[2]), fit_on, COOCCURRENCE_DIMS)
    gaussian = backend.download(backend.mixture(points, fit_on, uniform_outliers=True)[0])[0]
    squared_distance = 2 * (gaussian.max() - gaussian)
    outside = squared_distance / (squared_distance + 2 * COOCCURRENCE_DIMS)
    # The Gaussian may have settled on either source.
    return outside if not odd.any() or outside[odd].mean() > outside[judged].mean() else 1 - outside
