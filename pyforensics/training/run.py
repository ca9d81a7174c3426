"""From a recipe's name and a folder of photos to a model bundle."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from pyforensics.architectures import build
from pyforensics.errors import ImageError, ModelError
from pyforensics.image import find_images
from pyforensics.training import comprint, fusion, outline, overlay, sisl
from pyforensics.training.export import export
from pyforensics.training.loop import Recipe, Task, train
from pyforensics.training.materials import NO_MATERIALS, Materials
from pyforensics.training.photos import PhotoPool

TASKS: dict[str, type[Task]] = {
    "sisl": sisl.SislTask,
    "comprint": comprint.ComprintTask,
    "fusion": fusion.FusionTask,
    "outline": outline.OutlineTask,
    "overlay": overlay.OverlayTask,
}
RECIPES: dict[str, dict[str, Any]] = {
    "sisl": sisl.RECIPES,
    "comprint": comprint.RECIPES,
    "fusion": fusion.RECIPES,
    "outline": outline.RECIPES,
    "overlay": overlay.RECIPES,
}
HELD_OUT_EVERY = 10


def recipe_for(kind: str, name: str, changes: dict[str, Any]) -> Recipe:
    """`changes` has fields of the recipe, or of its network as `network.FIELD`."""
    if name not in RECIPES[kind]:
        raise ValueError(f"the {kind} recipes are {', '.join(RECIPES[kind])}")
    recipe = RECIPES[kind][name]
    for field, value in changes.items():
        if field.startswith("network."):
            field, value = "network", recipe.network | {field.removeprefix("network."): value}
        if field not in asdict(recipe):
            raise ValueError(f"a {kind} recipe has the fields {', '.join(asdict(recipe))}")
        usual = getattr(recipe, field)
        value = {(list, tuple): tuple, (int, float): float}.get((type(value), type(usual)), lambda same: same)(value)
        if type(value) is not type(usual):
            raise ValueError(f"{field} must be like {usual!r}")
        recipe = replace(recipe, **{field: value})
    try:
        with torch.device("meta"):
            build(kind, recipe.network)
    except (TypeError, KeyError, ModelError) as error:
        raise ValueError(f"no such network: {recipe.network} ({error})") from error
    return recipe


def train_bundle(
    kind: str,
    recipe: Recipe,
    out: Path,
    photos: Path,
    validation: Path | None = None,
    cache: Path | None = None,
    seed: int = 0,
    device: str = "auto",
    materials: Materials = NO_MATERIALS,
) -> Path:
    cache = cache or out / ".cache"
    paths = [path for path in find_images(photos) if not path.resolve().is_relative_to(out.resolve())]
    pool = PhotoPool(paths, cache)
    if validation:
        held_out = PhotoPool.from_folder(validation, cache)
    elif len(pool) < 3:
        raise ImageError("training needs at least 3 photos, or a validation folder", "invalid_input")
    else:
        held_out = PhotoPool(pool.paths[::HELD_OUT_EVERY], cache)
        pool = PhotoPool([path for index, path in enumerate(pool.paths) if index % HELD_OUT_EVERY], cache)
    task = TASKS[kind](recipe, pool, held_out, seed, device, materials)
    export(train(task, out), out / "model", materials.backbone)
    return out / "model"
