"""What users receive: objects pasted into camera photos, forgeries framed or circled, and harmless marks."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from judging import Case, Judge, Judged, counted
from tables import Table
from unfamiliar_marks import UNFAMILIAR_MARKS, with_unfamiliar_mark

from pyforensics.evaluation.datasets import Example
from pyforensics.evaluation.halves import saved_as_jpeg
from pyforensics.evaluation.untouched import within
from pyforensics.image import load_image
from pyforensics.training.cameras import Jpeg, photoshop_tables
from pyforensics.training.edits.canvas import Sources
from pyforensics.training.edits.cut_outs import find_subject
from pyforensics.training.edits.fills import generated_look
from pyforensics.training.edits.layers import Layer
from pyforensics.training.marks import MARKS, with_marks
from pyforensics.training.photos import PhotoPool
from pyforensics.training.segments import Segments

MIN_ORIGINAL_PIXELS = 2_000_000
OBJECTS_A_PHOTO = 3  # one at a time
FEATHER = 1.5  # pixels
SKY = (160, 190, 240)


def cut_outs(judge: Judge, pool: PhotoPool, segments: Path) -> Table:
    """Objects of the test photos in the large test photos. One counts as found if the mask touches it."""
    sources = Sources(pool, Segments(segments, pool))
    originals = _large_photos(sources)

    def make(area: float, messaged: bool, in_sky: bool, trial: tuple[int, int]) -> Case:
        photo, draw = trial
        rng, pixels = np.random.default_rng([7, photo, draw]), pool.upright(photo).copy()
        height, width = pixels.shape[:2]
        layer = _object(sources, area * height * width, rng)
        rows, columns = layer.alpha.shape
        if in_sky:
            pixels[: height * 2 // 5] = SKY
        top = int(rng.integers(max(1, (height * 2 // 5 if in_sky else height) - rows)))
        left = int(rng.integers(max(1, width - columns)))
        truth = Layer(layer.pixels, layer.alpha, top, left).paste_into(pixels).view(np.uint8)
        pixels = saved_as_jpeg(pixels, 92)
        if messaged:
            pixels = saved_as_jpeg(within(pixels, 1600), 75)
        return pixels, cv2.resize(truth, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0

    trials = list(itertools.product(originals, range(OBJECTS_A_PHOTO)))
    table = Table(f"{len(trials)} unseen cut-outs in {len(originals)} large photos: found", ["", *judge.choices])
    for label, how in {
        "3% of the area, at quality 92": (0.03, False, False),
        "then at 1600 pixels and quality 75": (0.03, True, False),
        "in a flat sky": (0.03, False, True),
        "0.3% of the area, at quality 92": (0.003, False, False),
    }.items():
        found = judge.each(trials, partial(make, *how))
        table.add(label, *map(_share_found, found.values()))
    return table


def saved_by_an_editor(judge: Judge, pool: PhotoPool, segments: Path) -> Table:
    """The large test photos at their own pixels, changed or not, and saved at Photoshop's "high", which is 4:4:4."""
    sources = Sources(pool, Segments(segments, pool))
    save = Jpeg(photoshop_tables("high"), subsampling=0)

    def make(change: str, photo: int) -> Case:
        rng, pixels = np.random.default_rng([9, photo]), pool.upright(photo).copy()
        if change in MARKS:
            pixels = with_marks(pixels, rng, kind=change)
        if change != "object":
            return save(pixels), None
        layer = _object(sources, 0.001 * pixels[..., 0].size, rng)
        layer = layer.anywhere_in(pixels.shape[:2], rng)
        truth = replace(layer, pixels=generated_look(layer.pixels, rng, max(pixels.shape))).paste_into(pixels)
        return save(pixels), truth

    originals = _large_photos(sources)
    table = Table(f"{len(originals)} large photos saved by an editor", ["", *judge.choices])
    found = judge.each(originals, partial(make, "object")).values()
    table.add("a generated-looking object, 0.1% of the area: found", *map(_share_found, found))
    table.add("unchanged: flagged", *map(counted, judge.each(originals, partial(make, "nothing")).values()))
    marked = [(kind, photo) for i, kind in enumerate(MARKS) for photo in originals[i % 3 :: 3]]
    table.add("with a harmless mark: flagged", *map(counted, judge.each(marked, lambda pair: make(*pair)).values()))
    return table


def _large_photos(sources: Sources) -> list[int]:
    sizes = sources.sizes.prod(axis=1)
    return np.flatnonzero(sizes >= min(MIN_ORIGINAL_PIXELS, sizes.max())).tolist()


def _share_found(judged: Sequence[Judged]) -> str:
    return f"{np.mean([one.touches_truth for one in judged]):.1%}"


def _object(sources: Sources, pixels: float, rng: np.random.Generator) -> Layer:
    """In its own colours, along the segmenter's outline. It is enlarged if no photo has one so large."""
    wanted = pixels
    while (found := find_subject(sources, pixels, rng)) is None or not (found.field > 0).any():
        pixels *= 0.7
    scale = (wanted / np.count_nonzero(found.field > 0)) ** 0.5
    colours, field = (
        cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        for part in (found.colours, found.field)
    )
    return Layer(colours, cv2.GaussianBlur((field > 0).astype(np.float32), (0, 0), FEATHER))


def framed_and_circled(judge: Judge, forged: Sequence[Example]) -> Table:
    """Saved losslessly, so that only the frame or the circle differs."""

    def in_story(pixels: np.ndarray, _truth: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        x, y = width // 16 + 3, max(width * 8 // 9 - height // 2, height // 8)
        small = cv2.GaussianBlur(cv2.resize(pixels, (36, 64), interpolation=cv2.INTER_AREA), (0, 0), 2)
        story = cv2.resize(small // 4 * 3, (width + 2 * x, height + 2 * y))
        story[y : y + height, x : x + width] = pixels
        return story

    def circled(pixels: np.ndarray, truth: np.ndarray) -> np.ndarray:
        x, y, width, height = cv2.boundingRect(truth.astype(np.uint8))
        ellipse = (x + width / 2, y + height / 2), (1.45 * width + 8, 1.45 * height + 8), 0
        return cv2.ellipse(pixels.copy(), ellipse, (255, 0, 0), max(2, max(truth.shape) // 150))

    def make(change: Callable[[np.ndarray, np.ndarray], np.ndarray], example: Example) -> Case:
        truth = example.truth()
        assert truth is not None
        return change(load_image(example.image).pixels, truth), None

    table = Table("Forgeries of CASIA and Columbia, as people pass them on: flagged", ["", *judge.choices])
    for label, change in {
        "as they are": lambda pixels, _: pixels,
        "in a story frame": in_story,
        "circled": circled,
    }.items():
        table.add(label, *map(counted, judge.each(forged, partial(make, change)).values()))
    return table


def false_alarms(judge: Judge, pool: PhotoPool) -> Table:
    """A mark goes on every other photo, an unfamiliar one on all, at 1600 pixels; half are saved at quality 90."""

    def marked(kind: str, photo: int) -> Case:
        rng = np.random.default_rng([8, photo])
        draw = with_marks if kind in MARKS else with_unfamiliar_mark
        pixels = draw(within(np.ascontiguousarray(pool.upright(photo)), 1600), rng, kind=kind)
        return saved_as_jpeg(pixels, 90) if rng.random() < 0.5 else pixels, None

    def messaged(photo: int) -> Case:
        return saved_as_jpeg(within(np.ascontiguousarray(pool.upright(photo)), 1600), 75), None

    everything = range(len(pool))
    runs: dict[str, tuple[range, Callable[[int], Case]]] = {
        "as given": (everything, lambda photo: (pool.paths[photo], None)),
        "at 1600 pixels and quality 75": (everything, messaged),
    }
    runs |= {kind.replace("_", " "): (everything[i % 2 :: 2], partial(marked, kind)) for i, kind in enumerate(MARKS)}
    runs |= {f"unfamiliar {kind.replace('_', ' ')}": (everything, partial(marked, kind)) for kind in UNFAMILIAR_MARKS}
    table = Table("Untouched test photos: flagged", ["", *judge.choices, "inconclusive"])
    for label, (photos, make) in runs.items():
        found = list(judge.each(photos, make).values())
        table.add(label, *map(counted, found), sum(one.verdict == "inconclusive" for one in found[0]))
    return table
