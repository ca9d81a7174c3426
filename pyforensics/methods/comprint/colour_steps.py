"""The steps to which a camera's JPEG rounded the colours, at half resolution, read from a copy that was saved again."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyforensics.colour import CHROMA_WEIGHTS
from pyforensics.grid import squares_at
from pyforensics.methods.jpeg_grid import BLOCK, COSINES

MACROBLOCK = 2 * BLOCK  # pixels that one block of 4:2:0 colour covers
STEPS = np.arange(4, 33, dtype=np.float32)  # that are tried; a later save drowns finer ones
CHANCE_DEVIATIONS, MIN_COMB = 5.0, 0.3  # from which a step counts as seen
MIN_NOISE = 0.5  # levels of a coefficient
MIN_STEP_TO_NOISE = 4.5  # a coefficient with less tells nothing
MAX_EVIDENCE = 3.0  # nats from one coefficient, since the noise has long tails


class Halving(NamedTuple):
    """Undoes one way of enlarging the colours, and takes a macroblock's DCT."""

    down: np.ndarray  # (8, side)
    across: np.ndarray  # (side * RGB, 2 * 8)

    @classmethod
    def with_taps(cls, taps: np.ndarray) -> Halving:
        filtered = np.array([np.pad(taps, (place, BLOCK - 1 - place)) for place in range(BLOCK)])
        down = np.repeat(COSINES @ filtered, 2, axis=1) / 2
        across = np.einsum("vx,pc->xcpv", down, CHROMA_WEIGHTS).reshape(-1, 2 * BLOCK)
        return cls(down.astype(np.float32), across.astype(np.float32))

    @property
    def margin(self) -> int:
        """Pixels that are read around a macroblock."""
        return (self.down.shape[1] - MACROBLOCK) // 2

    def coefficients(self, pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(places, 2, 63): both colour planes' AC coefficients, for macroblocks at (row, column) off the border."""
        squares = squares_around(pixels, places, self.margin)
        # A product for each macroblock: one for all of them would wake BLAS's threads, which then spin beside ours.
        both = self.down @ (squares.reshape(*squares.shape[:2], len(self.across)).astype(np.float32) @ self.across)
        return both.reshape(-1, BLOCK, 2, BLOCK).swapaxes(1, 2).reshape(-1, 2, BLOCK * BLOCK)[..., 1:]


# Photoshop repeats each colour sample. libjpeg interpolates, which after halving is a filter of (1, 6, 1) / 8.
REPEATED = Halving.with_taps(np.ones(1))
INTERPOLATED = Halving.with_taps(2**0.5 * (8**0.5 - 3) ** np.abs(np.arange(-3, 4)))


def squares_around(pixels: np.ndarray, places: np.ndarray, margin: int) -> np.ndarray:
    return squares_at(pixels, places * MACROBLOCK - margin, MACROBLOCK + 2 * margin)


def seen_steps(coefficients: np.ndarray) -> np.ndarray:
    """For each column of (samples, frequencies), the step whose multiples its values lie near, or 0."""
    turns = np.abs(coefficients) / STEPS[:, None, None]
    counted = turns > 0.5  # zero is a multiple of every step
    counts = np.maximum(counted.sum(axis=1), 1)
    combs = (np.cos(np.float32(2 * np.pi) * turns) * counted).sum(axis=1) / counts
    deviations = combs * np.sqrt(2 * counts) * (combs > MIN_COMB)
    return STEPS[deviations.argmax(axis=0)] * (deviations.max(axis=0) > CHANCE_DEVIATIONS)


def off_step(coefficients: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return coefficients - np.rint(coefficients / steps) * steps


@dataclass(frozen=True)
class ColourSteps:
    """The frequencies that clearly show the first save's step, and the noise that the later save added to each."""

    frequencies: np.ndarray
    steps: np.ndarray
    noise: np.ndarray

    @classmethod
    def fit(cls, coefficients: np.ndarray) -> ColourSteps:
        """The other frequencies' steps are not guessed: a wrong one makes every vivid edge look edited."""
        samples = coefficients.reshape(-1, coefficients.shape[-1])
        steps = seen_steps(samples)
        seen = np.flatnonzero(steps)
        noise = np.maximum(np.sqrt((off_step(samples[:, seen], steps[seen]) ** 2).mean(axis=0)), MIN_NOISE)
        is_clear = steps[seen] > MIN_STEP_TO_NOISE * noise
        return cls(seen[is_clear], steps[seen][is_clear], noise[is_clear])

    def evidence(self, coefficients: np.ndarray) -> np.ndarray:
        """For each macroblock, the log-likelihood ratio of never having been rounded to these steps."""
        values = coefficients[..., self.frequencies]
        deviations = off_step(values, self.steps) / self.noise
        ratios = deviations**2 / 2 - np.log(self.steps / (self.noise * math.sqrt(2 * math.pi)))
        return (np.minimum(ratios, MAX_EVIDENCE) * (np.abs(values) > self.noise)).sum(axis=(1, 2))
