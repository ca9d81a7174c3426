"""Weighs each macroblock of a photo that went from a camera's JPEG to an editor's, which kept the colours whole.

The untouched part still shows the camera's colour steps. So an edit that is too small for the comprint, such as a
generated object, stands out by lacking them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyforensics.crew import Pieces
from pyforensics.methods.comprint.colour_steps import (
    INTERPOLATED,
    MACROBLOCK,
    REPEATED,
    ColourSteps,
    Halving,
    seen_steps,
    squares_around,
)
from pyforensics.methods.jpeg_grid import BLOCK
from pyforensics.methods.scene import Scene


@dataclass(frozen=True)
class Tuning:
    """Chosen on synthetic edits of the training photos."""

    fitted: int = 1024  # macroblocks, the most colourful, in which the first save's steps are measured
    min_sample: int = 128
    blurred_zero: tuple[float, float] = (1.0, 2.5)  # above the rounding to 8 bits, and below most steps
    min_blurred: float = 0.12  # of the middle frequencies
    min_seen: int = 4  # of the low frequencies' steps
    clipping_margin: int = 3  # grey levels from black or white
    max_clipped: float = 0.02  # of a macroblock's values
    piece: int = 2048  # macroblocks


TUNING = Tuning()
GLIMPSED, TRIED = np.s_[:256:8], np.s_[:512:2]  # of those macroblocks; spread out, or one vivid mark would be them all
_ORDERS = np.add.outer(np.arange(BLOCK), np.arange(BLOCK)).ravel()[1:]  # of each frequency: down plus across
_LOW, _MIDDLE = _ORDERS <= 5, (_ORDERS >= 5) & (_ORDERS <= 9)


def evidence_map(scene: Scene) -> np.ndarray | None:
    """For each macroblock, the log-likelihood ratio of an edit. None where the photo has no such history."""
    pixels, busiest = scene.host_pixels, _busiest_places(scene)
    if len(busiest) < TUNING.min_sample or not _was_saved_again(pixels, _unclipped(pixels, busiest[GLIMPSED])):
        return None
    sample = _unclipped(pixels, busiest)
    halving = _halving_that_fits(pixels, sample[TRIED])
    if halving is None:
        return None
    steps = ColourSteps.fit(halving.coefficients(pixels, sample))

    def weigh(places: np.ndarray) -> np.ndarray:
        return steps.evidence(halving.coefficients(pixels, places)) * _is_unclipped(pixels, places)

    evidence = np.zeros(np.floor_divide(pixels.shape[:2], MACROBLOCK), np.float32)
    inner = evidence[1:-1, 1:-1]
    places = np.indices(inner.shape).reshape(2, -1).T + 1
    pieces = np.split(places, range(TUNING.piece, len(places), TUNING.piece))
    inner[:] = np.concatenate(Pieces(scene.crew, weigh, pieces).outputs()).reshape(inner.shape)
    return evidence


def _busiest_places(scene: Scene) -> np.ndarray:
    """Macroblocks off the border, those with the most colour detail first: plain ones are 0 at every step."""
    skip = max(1, MACROBLOCK // scene.grid.cell)
    detail = scene.statistic("chroma_wide_second_difference") * (scene.statistic("clipped") == 0) * scene.assessed
    inner = detail[::skip, ::skip][1:-2, 1:-2]
    count = min(TUNING.fitted, inner.size // 4)
    chosen = np.argpartition(-inner, count, axis=None)[:count] if count else np.zeros(0, int)
    chosen = chosen[np.argsort(-inner.flat[chosen])]
    return (np.column_stack(np.unravel_index(chosen, inner.shape)) + 1) * skip * scene.grid.cell // MACROBLOCK


def _was_saved_again(pixels: np.ndarray, places: np.ndarray) -> bool:
    """A quick test that most photos fail. In a 4:2:0 JPEG, the middle frequencies are 0 or a whole step, and a later
    save puts many a little above 0."""
    sizes, (low, high) = np.abs(INTERPOLATED.coefficients(pixels, places)[..., _MIDDLE]), TUNING.blurred_zero
    return np.count_nonzero((sizes > low) & (sizes < high)) > TUNING.min_blurred * sizes.size


def _is_unclipped(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Clipping moves colours off their steps."""
    values = squares_around(pixels, places, 0).reshape(len(places), 3 * MACROBLOCK**2)
    clipped = (values < TUNING.clipping_margin) | (values > 255 - TUNING.clipping_margin)
    return np.count_nonzero(clipped, axis=1) <= TUNING.max_clipped * values.shape[1]


def _unclipped(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
    return places[_is_unclipped(pixels, places)]


def _halving_that_fits(pixels: np.ndarray, places: np.ndarray) -> Halving | None:
    def seen(halving: Halving) -> int:
        low = halving.coefficients(pixels, places)[..., _LOW]
        return int(np.count_nonzero(seen_steps(low.reshape(-1, low.shape[-1]))))

    counts = [(seen(halving), halving) for halving in (REPEATED, INTERPOLATED)]
    count, best = max(counts, key=lambda pair: pair[0])
    return best if count >= TUNING.min_seen else None
