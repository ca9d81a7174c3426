"""Copy-move: what is found in public sets and in seeded clones, and the time against a keypoint detector.

python benchmarks/copy_move.py --forgeries FOLDER --photos FOLDER [--release FOLDER] [--tiny]
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import click
import cv2
import numpy as np
from copy_move_baseline import keypoint_baseline
from speed_release import in_turns
from tables import Report, Table
from timing import DSO, Targets, photo, timed

from pyforensics import Analyzer
from pyforensics.backends import cpu_backend
from pyforensics.evaluation.datasets import Example, read_dataset
from pyforensics.evaluation.metrics import Confusion
from pyforensics.image import find_images, load_image
from pyforensics.methods.copy_move import CopyMove
from pyforensics.methods.scene import Scene
from pyforensics.training.cameras import Jpeg, Rng, log_uniform
from pyforensics.training.clones.forging import Edit, add_clones, both_copies

# The folder, then the least share found and the least F1. Sets without one mark only the pasted copy.
SETS = {
    "GRIP": ("grip", 0.95, None),
    "CoMoFoD": ("comofod", 0.85, 0.75),
    "COVERAGE": ("coverage", 0.75, 0.65),
    "CASIA v1": ("casia1_copymove", 0.7, None),
}
ALONE_THRESHOLD = 0.3
SHARES, SMALL_SHARES = (0.01, 0.08), (0.0025, 0.01)  # of the picture, for the smaller copy
TIMED_SIZES = ((640, 480), (1152, 768), DSO, (4000, 3000), (8160, 6120))
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@dataclass(frozen=True)
class Answer:
    flagged: bool
    mask: np.ndarray
    cloned: np.ndarray  # the part of the mask that is in cloned regions


Detector = Callable[[Path | np.ndarray], Answer]


def by_default(analyzer: Analyzer, source: Path | np.ndarray) -> Answer:
    result = analyzer.analyze(source)
    boxes = np.zeros_like(result.mask)
    for region in result.regions:
        boxes[region.y : region.y + region.height, region.x : region.x + region.width] |= region.kind == "cloned"
    return Answer(result.verdict == "spliced", result.mask, result.mask & boxes)


def alone(source: Path | np.ndarray) -> Answer:
    loaded = load_image(source)
    scene = Scene(cpu_backend(), loaded.pixels)
    field = np.zeros(scene.grid.shape, np.float32)
    for candidate in CopyMove().find(scene).candidates:
        if candidate.logit > ALONE_THRESHOLD:
            field = np.max([field, *candidate.fields], axis=0) * scene.assessed
    step = 1 / scene.grid.cell
    down, across = ((step / 2 - 0.5, step, side) for side in loaded.pixels.shape[:2])
    mask = loaded.display.apply(scene.backend.resample(field, down, across, over_half=True))
    return Answer(bool(mask.any()), mask, mask)


def found_and_f1(answer: Answer, truth: np.ndarray) -> tuple[bool, float]:
    found = bool((answer.cloned & truth).any())
    return found, float(Confusion.of_mask(answer.mask, truth).f1) if found else 0.0


def truth_of(example: Example, folder: Path, shape: tuple[int, ...]) -> np.ndarray:
    """With the other copy, where the set has it in `sources`. A few masks are not of their image's size."""
    assert example.mask
    paths = [path for path in (example.mask, folder / "sources" / example.mask.name) if path.exists()]
    masks = [np.asarray(replace(example, mask=path).truth(), np.uint8) for path in paths]
    return np.logical_or.reduce(
        [cv2.resize(mask, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) for mask in masks]
    )


def public_sets(root: Path, detect: Detector, limit: int | None, targets: Targets) -> Table:
    """The even images of each set, in name order, informed the design. The odd ones did not."""
    table = Table("Public sets", ["set", "images", "forged", "found", "F1", "authentic", "flagged"])
    alarms: dict[str, list[bool]] = {}
    for name, (folder, min_found, min_f1) in SETS.items():
        examples = sorted(read_dataset(root / folder).examples, key=lambda example: str(example.image))
        answers = ((example, detect(example.image)) for example in [e for e in examples if e.mask][:limit])
        scores = np.array([found_and_f1(a, truth_of(e, root / folder, a.mask.shape)) for e, a in answers])
        alarms[name] = [detect(example.image).flagged for example in [e for e in examples if not e.mask][:limit]]
        for label, part in {"all": np.s_[:], "even": np.s_[::2], "odd": np.s_[1::2]}.items():
            found, f1 = scores[part].mean(axis=0)
            flags = alarms[name][part]
            table.add(name, label, len(scores[part]), found, f1 if min_f1 else None, len(flags), sum(flags))
        targets.check(f"{name}: found", scores[:, 0].mean(), ">=", min_found)
        if min_f1:
            targets.check(f"{name}: F1", scores[:, 1].mean(), ">=", min_f1)
    targets.check("COVERAGE: authentic flagged", float(np.mean(alarms["COVERAGE"])), "<=", 0.1)
    targets.check("GRIP and CoMoFoD: authentic flagged", float(np.mean(alarms["GRIP"] + alarms["CoMoFoD"])), "<=", 0.03)
    return table


def _edit(rng: Rng) -> Edit:
    return Edit(log_uniform(rng, *SHARES), follow_edges=rng.random() < 0.5)


# Each row's edits, and the JPEG quality that follows.
SEEDED: dict[str, tuple[Callable[[Rng], list[Edit]], int | None]] = {
    "shifted": (lambda rng: [_edit(rng)], None),
    "turned": (lambda rng: [replace(_edit(rng), degrees=rng.uniform(-180, 180))], None),
    "scaled": (lambda rng: [replace(_edit(rng), scale=log_uniform(rng, 0.5, 2))], None),
    "mirrored": (lambda rng: [replace(_edit(rng), mirrored=True)], None),
    "feathered": (lambda rng: [replace(_edit(rng), feather=rng.uniform(0.01, 0.05))], None),
    "adjusted in tone": (lambda rng: [replace(_edit(rng), tone=1)], None),
    "several": (lambda rng: [_edit(rng) for _ in range(rng.integers(2, 4))], None),
    "smooth": (lambda rng: [replace(_edit(rng), smoothest_of=4)], None),
    "JPEG 70": (lambda rng: [_edit(rng)], 70),
}
BEYOND_THE_TARGETS: dict[str, tuple[Callable[[Rng], list[Edit]], int | None]] = {
    "smooth, JPEG 70": (SEEDED["smooth"][0], 70),
    "small, JPEG 90": (lambda rng: [replace(_edit(rng), share=log_uniform(rng, *SMALL_SHARES))], 90),
}


def seeded_pictures(paths: list[Path], row: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row draws its own photos, and takes them at their full size."""
    edits, quality = (SEEDED | BEYOND_THE_TARGETS)[row]
    rng = np.random.default_rng(list(row.encode()))
    for index in rng.permutation(len(paths)):
        pixels = np.array(load_image(paths[index]).pixels)
        if clones := add_clones(pixels, edits(rng), rng):
            yield Jpeg.standard(quality)(pixels) if quality else pixels, both_copies(clones)


def seeded_clones(folder: Path, detect: Detector, count: int, targets: Targets) -> Table:
    table = Table("Seeded clones", ["copy", "pictures", "found", "F1"])
    paths = sorted(find_images(folder))
    for row in SEEDED | BEYOND_THE_TARGETS:
        scores = [found_and_f1(detect(pixels), truth) for pixels, truth in islice(seeded_pictures(paths, row), count)]
        found, f1 = np.mean(scores, axis=0)
        table.add(row, len(scores), found, f1)
        if row in SEEDED:
            targets.check(f"{row}: found", found, ">=", 0.85)
            targets.check(f"{row}: F1", f1, ">=", 0.8)
    return table


def speed(untouched: Path | None, release: Path | None, tiny: bool, targets: Targets) -> Table:
    """From decoded pixels, for both detectors. The release's whole analysis starts from the file."""
    table = Table("Milliseconds", ["size", "threads", "copy_move", "its CPU time", "keypoint baseline", "times faster"])
    seconds, runs = (0.0, 1) if tiny else (1.5, 5)
    with tempfile.TemporaryDirectory() as folder:
        files = [photo(Path(folder), size) for size in ([DSO] if tiny else TIMED_SIZES)]
        judged = untouched or photo(Path(folder), DSO)
        for path in files + [judged] * (judged not in files):
            pixels = load_image(path).pixels
            for threads in (1, 2):
                cv2.setNumThreads(threads)
                find = partial(CopyMove().find, Scene(cpu_backend(threads), pixels, threads=threads))
                ours, start = timed(find, seconds, runs), time.process_time()
                find()
                row = [
                    f"{pixels.shape[1]}x{pixels.shape[0]}",
                    threads,
                    str(ours),
                    round(1e3 * (time.process_time() - start)),
                ]
                if path != judged:
                    table.add(*row, None, None)
                    continue
                theirs = timed(partial(keypoint_baseline, pixels), seconds, runs, warm=not tiny)
                table.add(*row, str(theirs), round(theirs.median / ours.median))
                targets.check(
                    f"times faster than the baseline, {threads} thread(s)", theirs.median / ours.median, ">=", 15
                )
            if release and path == judged:
                whole = in_turns(path, [(release, [])])[0].median
                targets.check(f"share of the release's {whole * 1e3:.0f} ms", ours.median / whole, "<=", 0.3)
    return table


@click.command()
@click.option("--forgeries", type=FOLDER, help="Holds grip, comofod, coverage and casia1_copymove.")
@click.option("--photos", type=FOLDER, help="Untouched photos to make seeded clones in.")
@click.option("--count", default=100, show_default=True, help="Pictures for each kind of seeded clone.")
@click.option("--release", type=FOLDER, help="Holds the package of release 0.1.0, to time its whole analysis.")
@click.option("--untouched", type=click.Path(exists=True, path_type=Path), help="A 3 MP photo to judge the speed on.")
@click.option("--alone", "is_alone", is_flag=True, help=f"The method alone, at a logit of {ALONE_THRESHOLD}.")
@click.option("--speed/--no-speed", "with_speed", default=True)
@click.option("--tiny", is_flag=True, help="Two pictures of each kind, to see that it runs.")
@click.option("--check", is_flag=True, help="Fail on a missed target.")
@click.option("--out", type=Path, default=Path("out/benchmarks"), show_default=True)
def main(
    forgeries: Path | None,
    photos: Path | None,
    count: int,
    release: Path | None,
    untouched: Path | None,
    is_alone: bool,
    with_speed: bool,
    tiny: bool,
    check: bool,
    out: Path,
) -> None:
    """Measures what the folders given allow, at the default settings."""
    report, targets = Report(out, "copy_move"), Targets()
    detect: Detector = alone
    if not is_alone and (forgeries or photos):
        analyzer = Analyzer(device="cpu")
        if not analyzer.is_calibrated or CopyMove.name not in analyzer.methods:
            raise click.UsageError("the default analysis has no threshold for copy_move: calibrate, or pass --alone")
        detect = partial(by_default, analyzer)
    if forgeries:
        report.add(public_sets(forgeries, detect, 2 if tiny else None, targets))
    if photos:
        report.add(seeded_clones(photos, detect, 2 if tiny else count, targets))
    if with_speed:
        report.add(speed(untouched, release, tiny, targets))
    report.add(targets)
    if check and any(row[-1] != "yes" for row in targets.rows):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
