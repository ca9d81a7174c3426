"""From the compression fingerprint's windows to a test of one source against two."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pyforensics import _core
from pyforensics.backends import Array, downloaded
from pyforensics.logits import logistic
from pyforensics.methods import two_sources
from pyforensics.methods.base import Finding, Method, Option
from pyforensics.methods.comprint import fingerprint, mark_check
from pyforensics.methods.comprint.additions import find_additions
from pyforensics.methods.comprint.fingerprint import Blocks
from pyforensics.methods.jpeg_grid import BLOCK
from pyforensics.methods.scene import Scene
from pyforensics.methods.weights import identity_with


@dataclass(frozen=True)
class Tuning:
    """Release 0.1.0's values, which the shipped fusion was trained with. The stride was set for speed."""

    stride: float = 0.75  # cells between the blocks that are read, so that the cost follows the grid
    min_windows: int = 32  # to fit two groups to
    min_usable: float = 0.4  # of a window's blocks
    fitted_windows: int = 2048  # bounds the time of PCA and EM
    mean_dims: int = 3
    cooccurrence_dims: int = 32  # the paper's
    smoothing: float = 96  # pixels
    faintest: float = 0.1  # the most that the map shows when the groups are too alike to be two sources
    ceiling_steepness: float = 12  # logits for a separation of twice the needed one
    map_steepness: float = 8  # logits from one group's centre to the other's
    border_trust: float = 0.05  # in the outermost blocks, where the network saw padding


TUNING = Tuning()


@dataclass(frozen=True)
class Places:
    """What the device finds out about the lattice's places, flattened."""

    usable: np.ndarray  # the share of its blocks
    agreement: np.ndarray
    judged: np.ndarray  # bool: it is assessed, and enough of the window around it is usable
    fit_on: np.ndarray  # the judged places that PCA and EM were fitted on
    coarse: np.ndarray  # (dims, places): the window's mean comprint, along the principal axes
    fine: np.ndarray  # the same for the place alone
    by_mixture: np.ndarray  # bool, for each of `fit_on`: EM put it in the second group


@dataclass(frozen=True)
class Split:
    """The lattice's places, flattened, as two groups."""

    second: np.ndarray  # bool: the window belongs to the group that is not the background
    separation: float  # between the groups' centres
    position: np.ndarray  # of each single place, on the line from the background's centre to the other
    distance: np.ndarray  # of each window from the median one


class Comprint(Method):
    name = "comprint"
    caption = "Comprint: compression history"
    version = 2
    has_weights = True
    gives_candidates = True
    options = (
        Option(
            "comprint_features",
            "means",
            "cooccurrences draws Comprint's map by the paper's route. The verdict is not affected.",
            ("means", "cooccurrences"),
        ),
    )
    feature_names = ("map", "towards_second_source", "distance", "agreement", "usable", "grid_strength")
    score_names = ("separation", "share")
    relative_cost = 1.5

    @classmethod
    def identity(cls) -> str:
        return identity_with(cls.version, mark_check.WEIGHTS_FILE)

    def fingerprint(self, scene: Scene) -> np.ndarray:
        return fingerprint.full_size(scene, self.model)

    def find(self, scene: Scene) -> Finding:
        blocks = fingerprint.pooled(scene, self.model, *self._sampling(scene.grid.cell))
        searched = _at_places(scene, blocks, scene.assessed)
        with scene.timed("comprint.clustering"):
            places = _places(scene, blocks, searched)
            usable, judged = places.usable, places.judged
            if judged.sum() < TUNING.min_windows:
                return self.nothing(scene.grid)
            split = _split(places, blocks.shape)
            assessed = (blocks.on_grid(scene, judged) > 0.5) & scene.assessed
            ceiling = self._ceiling(split) * assessed
            features = {
                "map": ceiling * self._outline(scene, blocks, split, usable * judged),
                "towards_second_source": blocks.on_grid(scene, split.position * usable),
                "distance": blocks.on_grid(scene, split.distance * judged),
                "agreement": blocks.on_grid(scene, places.agreement),
                "usable": blocks.on_grid(scene, usable),
                "grid_strength": np.full(scene.grid.shape, scene.jpeg_grid.strength, np.float32),
            }
        shown = features["map"]
        if self.chosen["comprint_features"] == "cooccurrences":
            shown = ceiling * self._by_cooccurrences(scene, blocks.on_grid(scene, split.second) > 0.5, assessed)
        with scene.timed("comprint.additions"):
            candidates = find_additions(scene)
            for candidate in candidates:
                shown = np.maximum(shown, candidate.fields[0] * assessed * logistic(np.float32(candidate.logit)))
        scores = {"separation": split.separation, "share": float(split.second.sum() / judged.sum())}
        details = {
            "grid_origin": [blocks.top, blocks.left],
            "grid_steps": scene.jpeg_grid.steps,
            "features": self.chosen["comprint_features"],
        }
        return Finding(shown, assessed, scores, features, candidates, details)

    def _sampling(self, cell: int) -> tuple[int, int]:
        """The stride between the blocks that are read, and how many of them a side are averaged."""
        if self.model.settings["input"] == "pixels":  # the paper's network needs blocks that touch
            return BLOCK, max(1, cell // BLOCK)
        return BLOCK * math.ceil(TUNING.stride * cell / BLOCK), 1

    def _ceiling(self, split: Split) -> np.float32:
        """Training makes distances logits of "another history", so one threshold serves every image."""
        excess = split.separation / self.model.settings["separation"] - 1
        return np.float32(TUNING.faintest + (1 - TUNING.faintest) * logistic(TUNING.ceiling_steepness * excess))

    def _outline(self, scene: Scene, blocks: Blocks, split: Split, trust: np.ndarray) -> np.ndarray:
        """From 0 in the background to 1 in the second group, spread within the photo's own edges."""
        trust = trust.reshape(blocks.shape)
        trust[[0, -1]] *= TUNING.border_trust
        trust[:, [0, -1]] *= TUNING.border_trust
        weights = blocks.on_grid(scene, trust)
        position = blocks.on_grid(scene, split.position * trust.ravel()) / np.maximum(weights, 1e-6)
        spread = scene.smoothed(position, weights, TUNING.smoothing)
        length = max(split.separation, self.model.settings["separation"])
        return logistic(TUNING.map_steepness * (spread / length - 0.5))

    def _by_cooccurrences(self, scene: Scene, second: np.ndarray, assessed: np.ndarray) -> np.ndarray:
        """The paper's route: root histograms, whitening, and a Gaussian against a uniform."""
        backend, dims = scene.backend, TUNING.cooccurrence_dims
        blocks = fingerprint.pooled(scene, self.model, BLOCK, max(1, scene.grid.cell // BLOCK), with_histograms=True)
        with scene.timed("comprint.clustering"):
            size = _window_size(scene.grid.cell) + 2
            features, _ = _window_means(backend, blocks.histograms, blocks.usable, size, root=True)
            judged = _at_places(scene, blocks, assessed)
            flags, halves = (judged | ~judged.any()).astype(np.float32), np.full(judged.size, 0.5)
            fit_on = backend.sample(backend.upload(flags), backend.upload(halves), 2 * TUNING.fitted_windows)
            rows = features.reshape(judged.size, features.shape[2])
            points = backend.project(rows, backend.principal_axes(rows, fit_on, dims)[0])
            log_density = backend.download(backend.mixture(points, fit_on, uniform_outliers=True)[0])[0]
            squared_distance = 2 * (log_density.max() - log_density)
            outside = blocks.on_grid(scene, squared_distance / (squared_distance + 2 * dims))
        settled_on_second = second.any() and assessed.any() and outside[second].mean() <= outside[assessed].mean()
        return 1 - outside if settled_on_second else outside


def _window_size(cell: int) -> int:
    """In places of the lattice."""
    return 7 if cell == BLOCK else 5


def _places(scene: Scene, blocks: Blocks, searched: np.ndarray) -> Places:
    """The device also chooses the windows to fit on, so that the host waits for it only once."""
    backend, size, count = scene.backend, _window_size(scene.grid.cell), searched.size
    windows, shares = _window_means(backend, blocks.means, blocks.usable, size)
    down, across = (np.convolve(np.ones(length), np.ones(size) / size)[size // 2 :][:length] for length in blocks.shape)
    floors = np.where(searched, TUNING.min_usable * np.outer(down, across).ravel(), np.inf)  # less at the edges
    sample = backend.sample(shares.reshape(count), backend.upload(floors), TUNING.fitted_windows)

    # Windows and single places go through one PCA: the first decide, the second draw the outline.
    rows = [part.reshape(count, BLOCK * BLOCK) for part in (windows, blocks.means)]
    basis, deviations = backend.principal_axes(rows[0], sample, TUNING.mean_dims)
    whitened = [backend.project(part, basis) for part in rows]
    log_densities, _ = backend.mixture(whitened[0], sample, restarts=4, iterations=20)

    usable, agreement, shares, sample, deviations, log_densities, *whitened = downloaded(
        backend, blocks.usable, blocks.agreement, shares, sample, deviations, log_densities, *whitened
    )
    fit_on = sample[sample >= 0]
    coarse, fine = (points * deviations.astype(np.float32)[:, None] for points in whitened)
    by_mixture = log_densities[1, fit_on] > log_densities[0, fit_on]
    return Places(usable.ravel(), agreement.ravel(), shares.ravel() >= floors, fit_on, coarse, fine, by_mixture)


def _split(places: Places, shape: tuple[int, int]) -> Split:
    coarse, fit_on, judged = places.coarse, places.fit_on, places.judged
    distance = np.linalg.norm(coarse - np.median(coarse[:, fit_on], axis=1)[:, None], axis=0)
    centres = _clearer_centres(coarse[:, fit_on], places.by_mixture, distance[fit_on])
    second = two_sources.nearer_second(coarse, centres)
    centres = two_sources.background_first(centres, second[judged], judged.reshape(shape))
    second = two_sources.nearer_second(coarse, centres) & judged
    return Split(second, two_sources.separation(centres), two_sources.position(places.fine, centres), distance)


def _clearer_centres(points: np.ndarray, by_mixture: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """EM follows the bulk of the windows and can miss a small paste, so the farthest windows start a second split."""

    def clarity(split: tuple[np.ndarray, np.ndarray]) -> float:
        centres, second = split
        balance = second.mean() * (1 - second.mean())
        return two_sources.separation(centres) * balance**0.25

    starts = by_mixture, distance > np.quantile(distance, 0.99)
    return max((two_sources.k_means(points, start) for start in starts), key=clarity)[0]


def _window_means(
    backend: _core.Backend, values: Array, weights: Array, size: int, root: bool = False
) -> tuple[Array, Array]:
    rows, columns = weights.shape
    values, weights = backend.window_means(values, weights, (-(size // 2), size, 1, rows), (0, 1, 1, columns))
    return backend.window_means(values, weights, (0, 1, 1, rows), (-(size // 2), size, 1, columns), root)


def _at_places(scene: Scene, blocks: Blocks, flags: np.ndarray) -> np.ndarray:
    """The flag of the cell under each place's centre, flattened."""
    indices = []
    for first, count, cells in zip((blocks.top, blocks.left), blocks.shape, scene.grid.shape, strict=True):
        centres = first + blocks.extent // 2 + blocks.step * np.arange(count)
        indices.append(np.minimum(centres // scene.grid.cell, cells - 1))
    return flags[np.ix_(*indices)].ravel()
