"""`pyforensics train` and `segment`."""

from __future__ import annotations

import json
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from pyforensics.cli.options import FOLDER, NEW_FOLDER, option
from pyforensics.engines import DEVICES
from pyforensics.models import CHECK_KINDS
from pyforensics.report.wording import printable

FUSION_OPTIONS = ("models", "start_from", "segments", "autoencoder", "forgeries", "backbone")


@click.command()
@click.argument("kind", type=click.Choice(["sisl", "comprint", "fusion", *CHECK_KINDS]))
@click.argument("photos", type=FOLDER)
@option("--recipe", default="default", help="An unknown name lists the known ones.")
@option("--out", type=NEW_FOLDER, help="For checkpoints and the bundle.  [default: runs/KIND-RECIPE]")
@option("--validation", type=FOLDER, help="Held-out photos; if left out, a tenth of PHOTOS.")
@option("--steps", type=click.IntRange(1), help="In place of the recipe's.")
@option("--set", "changes", multiple=True, metavar="FIELD=VALUE", help="Changes the recipe, e.g. network.width=16.")
@option("--seed", type=click.IntRange(0), default=0)
@option("--device", type=click.Choice(DEVICES), default="auto")
@option("--cache", type=NEW_FOLDER, help="For decoded photos and the fusion's examples.  [default: OUT/.cache]")
@option("--model", "models", type=FOLDER, multiple=True, help="Fusion: a SISL or Comprint of your own to build on.")
@option("--start-from", type=FOLDER, help="Fusion: a bundle whose weights to begin with.")
@option("--segments", type=FOLDER, help="Fusion and its checks: from `pyforensics segment`, for real cut-outs.")
@option("--autoencoder", type=FOLDER, help="Fusion: a copy of stabilityai/sd-vae-ft-mse, for generative fills.")
@option("--forgeries", type=FOLDER, help="Fusion: your own, with masks, laid out as for `evaluate`.")
@option("--backbone", type=FOLDER, help="Fusion: a folder that `download --to` filled.")
def train(kind: str, recipe: str, out: Path | None, steps: int | None, changes: tuple[str, ...], **others: Any) -> None:
    """Trains a model on a folder of untouched photos. The same command again goes on from its last checkpoint."""
    from pyforensics.training.materials import Materials
    from pyforensics.training.run import recipe_for, train_bundle

    given = {name: value for name in FUSION_OPTIONS if (value := others.pop(name))}
    if kind != "fusion" and given.keys() - ({"segments"} if kind in CHECK_KINDS else set()):
        raise click.UsageError(
            "--model, --start-from, --autoencoder, --forgeries and --backbone are for the fusion, "
            "and --segments for it and its checks"
        )
    if "forgeries" in given:
        given["forgeries"] = _examples_with_masks(given["forgeries"])
    fields: dict[str, Any] = {"steps": steps} if steps else {}
    for name, _, value in (change.partition("=") for change in changes):
        fields[name] = value
        with suppress(ValueError):
            fields[name] = json.loads(value)
    try:
        chosen = recipe_for(kind, recipe, fields)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    bundle = train_bundle(kind, chosen, out or Path("runs", f"{kind}-{recipe}"), materials=Materials(**given), **others)
    click.echo(f"Wrote {bundle}. Fit its threshold with: pyforensics calibrate UNTOUCHED --model {bundle}")


def _examples_with_masks(folder: Path) -> list[Any]:
    from pyforensics.evaluation.datasets import read_dataset

    dataset = read_dataset(folder)
    for problem in dataset.problems:
        click.echo(f"Left out: {printable(problem)}", err=True)
    if not any(one.mask for one in dataset.examples):
        raise click.UsageError("--forgeries holds no forged image with a mask")
    return [one for one in dataset.examples if not one.is_unmasked_forgery]


@click.command()
@click.argument("photos", type=FOLDER)
@option("--sam", type=FOLDER, required=True, help="A copy of facebook/sam-vit-base.")
@option("--out", type=NEW_FOLDER, default="segments")
@option("--bfloat16", is_flag=True, help="Faster with AVX-512 BF16 or AMX, and far slower without.")
def segment(photos: Path, sam: Path, out: Path, bfloat16: bool) -> None:
    """Outlines the objects in training photos, for `train --segments`. It goes on where it stopped."""
    from pyforensics.training.photos import PhotoPool
    from pyforensics.training.segmenter import Segmenter
    from pyforensics.training.segments import Segments

    with tempfile.TemporaryDirectory() as cache:
        pool = PhotoPool.from_folder(photos, Path(cache))
        Segments(out, pool).make_missing(Segmenter(sam, bfloat16))
    click.echo(f"Outlined {len(pool)} photos in {printable(str(out))}")
