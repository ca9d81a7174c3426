"""SISL's recipes, each trained for the same time on one core."""

from __future__ import annotations

import itertools
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tables import Table

from pyforensics import Analyzer
from pyforensics.evaluation.datasets import Example
from pyforensics.evaluation.scoring import score
from pyforensics.training.export import export
from pyforensics.training.loop import load_checkpoint, train
from pyforensics.training.photos import PhotoPool
from pyforensics.training.sisl import RECIPES, SislTask

WIDTH, PAIRS = 16, 32  # the paper's 64 and 256 would not finish ten steps in this budget


def _seconds_a_step(task: SislTask) -> float:
    """The median of a few, once the first examples have been made."""
    times: list[float] = []
    for step in itertools.chain([0] * 12 * task.recipe.simulated_cameras, range(0, 9)):
        start = time.process_time()
        task.loss(step, np.random.default_rng(len(times))).backward()
        times.append(time.process_time() - start)
    return float(np.median(times[-7:]))


def run(photos: PhotoPool, held_out: PhotoPool, columbia: list[Example], out: Path, seconds: float) -> Table:
    torch.set_num_threads(1)
    title = f"SISL's recipes on Columbia, after about {seconds:g} s on one core ({PAIRS} pairs, ResNets {WIDTH} wide)"
    table = Table(title, ["recipe", "steps", "MCC at one threshold", "AP of sp_avg", "AP of pct_area"])
    for name, recipe in RECIPES.items():
        narrow = {"width": WIDTH} if recipe.network["architecture"] == "resnet" else {}
        recipe = replace(recipe, network=recipe.network | narrow, pairs=PAIRS, validations=1, validation_images=20)
        if (out / name / "last.pt").exists():
            steps = load_checkpoint(out / name / "last.pt")["recipe"]["steps"]
        else:
            steps = max(1, round(seconds / _seconds_a_step(SislTask(recipe, photos, held_out, 0, "cpu"))))
        export(
            train(SislTask(replace(recipe, steps=steps), photos, held_out, 0, "cpu"), out / name), out / name / "model"
        )
        figures = score(Analyzer(["sisl"], models=[out / name / "model"]), columbia)
        precisions = (figures["detection"][f"sisl.{key}"]["ap"] for key in ("sp_avg", "pct_area"))
        table.add(name, steps, figures["maps"]["sisl"]["at_one_threshold"]["mcc"], *precisions)
    return table
