"""python -m pyforensics.training.mark_check PHOTOS: makes the weights that tell marks from edits."""

from __future__ import annotations

import math
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from pyforensics.colour import CHROMA_WEIGHTS
from pyforensics.methods.comprint.colour_steps import MACROBLOCK, squares_around
from pyforensics.methods.comprint.mark_check import CHANNELS, LAYERS, MARGIN, WEIGHTS_FILE, photo_logits, planes_of
from pyforensics.training.cameras import Jpeg, Rng, standard_tables
from pyforensics.training.edits.canvas import Sources, make_canvas
from pyforensics.training.edits.pictures import with_edits
from pyforensics.training.marks import MARKS, with_marks
from pyforensics.training.photos import PhotoPool
from pyforensics.training.segments import Segments

SHAPES = ((512, 768), (768, 1024), (1152, 1536))
SQUARES_A_PICTURE = 12  # of a mark, and as many of an edit
MIN_COLOUR_CHANGE = 0.8  # levels within a macroblock, from which it leaves the first save's steps
BATCH, LEARNING_RATE = 128, 3e-3
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def changed_squares(before: np.ndarray, after: np.ndarray, rng: Rng) -> np.ndarray:
    """Around some of the macroblocks whose colours changed, as an editor then saves them."""
    change = cv2.transform(cv2.subtract(after, before, dtype=cv2.CV_32F), CHROMA_WEIGHTS)
    size = before.shape[1] // MACROBLOCK, before.shape[0] // MACROBLOCK
    mean, square = (cv2.resize(part, size, interpolation=cv2.INTER_AREA) for part in (change, change * change))
    places = np.argwhere((square - mean * mean).sum(axis=2)[2:-2, 2:-2] > MIN_COLOUR_CHANGE**2) + 2
    saved = Jpeg.of_an_editor(rng) if rng.random() < 0.6 else Jpeg(standard_tables(int(rng.integers(85, 100))), 0)
    return squares_around(saved(after), rng.permutation(places)[:SQUARES_A_PICTURE], MARGIN)


def make_squares(sources: Sources, pictures: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Those of marks, and those of edits."""
    marks, edits = [], []
    for _ in trange(pictures, desc="pictures", disable=None):
        canvas = make_canvas(sources, SHAPES[rng.integers(len(SHAPES))], rng)
        marked = with_marks(canvas.pixels, rng, kind=str(rng.choice(list(MARKS))))
        marks.append(changed_squares(canvas.pixels, marked, rng))
        edits.append(changed_squares(canvas.pixels, with_edits(sources, canvas, rng)[0], rng))
    return np.concatenate(marks), np.concatenate(edits)


def first_weights() -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    channels = CHANNELS
    for index, (size, width) in enumerate(LAYERS):
        inputs, channels = size * size * channels, width
        weights |= {f"weight_{index}": torch.randn(inputs, width) / inputs**0.5, f"bias_{index}": torch.zeros(width)}
    weights |= {"weight_out": torch.zeros(channels), "bias_out": torch.zeros(())}
    return {name: values.requires_grad_() for name, values in weights.items()}


def fit(marks: np.ndarray, edits: np.ndarray, steps: int, rng: Rng) -> dict[str, np.ndarray]:
    weights = first_weights()
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.05)
    is_edit = (torch.arange(BATCH) >= BATCH // 2).float()
    for step in trange(steps, desc="steps", disable=None):
        squares = np.concatenate([kind[rng.integers(len(kind), size=BATCH // 2)] for kind in (marks, edits)])
        down, across = rng.choice((1, -1), 2)
        squares = squares[:, ::down, ::across].swapaxes(1, 1 + rng.integers(2))
        logits = photo_logits(weights, torch.from_numpy(planes_of(squares)))
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, is_edit).backward()
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 100, math.cos(step / steps * math.pi / 2))
        optimiser.step()
    return {name: values.detach().numpy() for name, values in weights.items()}


@click.command()
@click.argument("photos", type=FOLDER)
@click.option("--segments", type=FOLDER, help="Outlines from `pyforensics segment`, for real cut-outs.")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), default="runs/cache", show_default=True)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=WEIGHTS_FILE.name, show_default=True)
@click.option("--pictures", type=click.IntRange(4), default=4000, show_default=True)
@click.option("--steps", type=click.IntRange(1), default=10000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(photos: Path, segments: Path | None, cache: Path, out: Path, pictures: int, steps: int, seed: int) -> None:
    """Trains on marks and synthetic edits of the untouched PHOTOS."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    pool = PhotoPool.from_folder(photos, cache)
    marks, edits = make_squares(Sources(pool, Segments(segments, pool)), pictures, rng)
    np.savez(out, **fit(marks, edits, steps, rng))  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
