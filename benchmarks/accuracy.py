"""Every accuracy figure in the docs, but those of copy-move and the file facts.

DATA holds forgery sets, each in a layout that `pyforensics evaluate` reads; test/ and threshold/, untouched photos that
were not trained on (see split_calibration.py); and, for the two sections that train, train/ and validation/.
"""

from __future__ import annotations

import argparse
import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import comprint_experiment
import everyday_edits
import numpy as np
import sisl_variants
from judging import Judge, Judged, counted, mean_mcc
from PIL import Image
from tables import Report, Table

from pyforensics import Analyzer
from pyforensics.evaluation.datasets import Example, read_dataset
from pyforensics.evaluation.halves import grey_square, halves_mcc, saved_as_jpeg, two_halves
from pyforensics.evaluation.metrics import area_under_roc, average_precision
from pyforensics.evaluation.scoring import score
from pyforensics.image import find_images, load_image
from pyforensics.training.photos import PhotoPool, texture

SETS = (
    "casia1_splice",
    "columbia",
    "dso1",
    "korus",
    "psbattles",
    "imd2020_unmasked",
    "ifstc",
    "ldm_lama",
    "csafe_genfill",
)
PUBLISHED = {  # AP and MCC at one threshold on the whole of Columbia, from the SISL paper's Tables 1 and 2
    "SISL": (0.918, 0.710),
    "EXIF-SC": (0.962, 0.785),
    "Forensic graph": (0.955, 0.860),
}
HEADS = ["mask MCC", "MCC at one threshold", "best MCC", "AP", "AUC", "forged flagged", "authentic flagged"]


def set_row(forged: list[Judged], authentic: list[Judged]) -> list:
    scores, flags = [one.score for one in forged + authentic], [True] * len(forged) + [False] * len(authentic)
    detection = [
        metric(scores, flags) if forged and authentic else None for metric in (area_under_roc, average_precision)
    ]
    return [counted(forged), counted(authentic), mean_mcc(forged), *detection]


def figures_row(figures: dict, name: str = "heatmap", score_name: str = "score") -> list:
    detection = figures.get("detection", {}).get(score_name, {})
    found, whole = figures["maps"][name], name == "heatmap"
    counts = [
        "{spliced}/{images}".format(**figures[key]) if whole and figures[key]["images"] else None
        for key in ("forged", "authentic")
    ]
    mask = figures["mask"]["mcc"] if whole else None
    return [
        mask,
        found["at_one_threshold"]["mcc"],
        found["best_mcc"],
        detection.get("ap"),
        detection.get("auc"),
        *counts,
    ]


class Benchmark:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.data, self.out = args, args.data, args.out
        self.judge = Judge(Analyzer())

    @functools.cache  # noqa: B019
    def pool(self, name: str) -> PhotoPool:
        return PhotoPool(self.some(list(find_images(self.data / name))), self.args.cache)

    def some(self, items: list) -> list:
        return items[:: -(-len(items) // self.args.limit)] if self.args.limit else items

    def examples(self, name: str) -> list[Example]:
        return self.some(read_dataset(self.data / name).examples)

    def sets(self) -> Iterator[Table]:
        """Designs were chosen on the first, third, fifth... image of each kind. The others are the unseen half."""
        heads = ["forged flagged", "authentic flagged", "mask MCC", "AUC", "AP"]
        tables = {choice: Table(f"Public sets: {choice}", ["set", "part", *heads]) for choice in self.judge.choices}
        pooled: dict[str, list[Judged]] = {choice: [] for choice in tables}
        for name in (name for name in SETS if (self.data / name).is_dir()):
            examples = self.examples(name)
            found = self.judge.each(examples, lambda example: (example.image, example.truth()))
            is_forged = [bool(one.mask or one.is_unmasked_forgery) for one in examples]
            for choice, table in tables.items():
                forged = [one for one, flag in zip(found[choice], is_forged, strict=True) if flag]
                authentic = [one for one, flag in zip(found[choice], is_forged, strict=True) if not flag]
                table.add(name, "all", *set_row(forged, authentic))
                if len(forged) > 1:
                    table.add("", "unseen half", *set_row(forged[1::2], authentic[1::2]))
                pooled[choice] += authentic
        for choice, table in tables.items():
            table.add("pooled", "all", None, counted(pooled[choice]), None, None, None)
            yield table

    def methods(self) -> Iterator[Table]:
        table, examples = Table("Each method on Columbia", ["", *HEADS]), self.examples("columbia")
        for method, own_score in (("sisl", "sisl.pct_area"), ("comprint", "comprint.separation")):
            figures = score(Analyzer([method]), examples)
            table.add(f"{method} only: heatmap, score", *figures_row(figures))
            table.add(f"{method} only: own map, {own_score}", *figures_row(figures, method, own_score))
        forged, authentic = self.judge.without_methods(
            examples, self.some(list(find_images(self.data / "threshold"))[::4])
        )
        flagged, false_alarms, mcc, auc, precision = set_row(forged, authentic)
        table.add("no method: the cell statistics alone", mcc, None, None, precision, auc, flagged, false_alarms)
        for paper, (precision, mcc) in PUBLISHED.items():
            table.add(f"{paper}, as published", None, mcc, None, precision, None, None, None)
        yield table

    def cut_outs(self) -> Iterator[Table]:
        yield everyday_edits.cut_outs(self.judge, self.pool("test"), self.args.segments)
        yield everyday_edits.saved_by_an_editor(self.judge, self.pool("test"), self.args.segments)

    def passed_on(self) -> Iterator[Table]:
        forged = [one for name in ("casia1_splice", "columbia") for one in self.examples(name) if one.mask]
        yield everyday_edits.framed_and_circled(self.judge, forged[1::2])

    def false_alarms(self) -> Iterator[Table]:
        yield everyday_edits.false_alarms(self.judge, self.pool("test"))

    def halves(self) -> Iterator[Table]:
        pool, analyzer = self.pool("test"), Analyzer(["comprint"])
        greys = (
            grey_square(pool.view(index, "scene")) for index in np.random.default_rng(1).permutation(len(pool)).tolist()
        )
        chosen = list(itertools.islice((grey for grey in greys if texture(grey) >= 2), 20))
        qualities = range(30, 90, 10)
        title = f"Two halves, shipped Comprint, {len(chosen)} photos: best MCC over assessed pixels"
        table = Table(title, ["saved", *(f"{q}/{q + 10}" for q in qualities), "mean", "share assessed"])
        for label, again, corner in (
            ("losslessly", None, 0),
            ("again at 90", 90, 0),
            ("losslessly, cropped by 3", None, 3),
        ):
            images = (
                two_halves(grey, q, again)[corner:, corner : -corner or None] for q in qualities for grey in chosen
            )
            found = [
                (halves_mcc(r.maps["comprint"], r.assessed), r.assessed.mean()) for r in map(analyzer.analyze, images)
            ]
            scores, assessed = np.transpose(found)
            table.add(label, *scores.reshape(len(qualities), -1).mean(axis=1), scores.mean(), assessed.mean())
        yield table

    def robustness(self) -> Iterator[Table]:
        def scaled(pixels: np.ndarray, scale: float) -> np.ndarray:
            size = round(pixels.shape[1] * scale), round(pixels.shape[0] * scale)
            return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS))

        def noisy(pixels: np.ndarray, deviation: float) -> np.ndarray:
            noise = np.random.default_rng(0).standard_normal(pixels.shape, np.float32) * deviation
            return np.clip(np.rint(pixels + noise), 0, 255).astype(np.uint8)

        def load(change: Callable, level: float, example: Example) -> tuple[np.ndarray, np.ndarray | None]:
            pixels, truth = change(load_image(example.image).pixels, level), example.truth()
            return pixels, None if truth is None else np.asarray(Image.fromarray(truth).resize(pixels.shape[1::-1]))

        curves: dict[str, tuple[Callable, tuple]] = {
            "JPEG quality": (saved_as_jpeg, (95, 85, 75, 50)),
            "scale": (scaled, (0.9, 0.75, 0.5)),
            "noise, in grey levels": (noisy, (1, 3, 8)),
        }
        table = Table("Columbia, changed after the splice", ["change", *HEADS])
        for name, (change, levels) in curves.items():
            for level in levels:
                figures = score(self.judge.analyzer, self.examples("columbia"), functools.partial(load, change, level))
                table.add(f"{name}: {level}", *figures_row(figures))
        yield table

    def experiment(self) -> Iterator[Table]:
        yield comprint_experiment.run(
            self.pool("train"), self.pool("validation"), self.out / "halves", self.args.images
        )

    def variants(self) -> Iterator[Table]:
        pools = self.pool("train"), self.pool("validation")
        yield sisl_variants.run(*pools, self.examples("columbia"), self.out / "variants", self.args.seconds)


def main() -> None:
    usual = ["sets", "methods", "cut_outs", "passed_on", "false_alarms", "halves"]
    slow = ["robustness", "experiment", "variants"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=usual + slow, help="default: all but the last three")
    parser.add_argument("--segments", type=Path, help="the test photos' outlines, from `pyforensics segment`")
    parser.add_argument("--limit", type=int, help="images of each set, for a quick look")
    parser.add_argument("--out", type=Path, default=Path("out/benchmarks"))
    parser.add_argument("--cache", type=Path, default=Path("out/cache"), help="for decoded photos, 9 MB each")
    parser.add_argument("--images", type=int, default=10, help="test photos of the experiment (the paper has 50)")
    parser.add_argument("--seconds", type=float, default=60, help="of training, for each variant")
    args = parser.parse_args()
    sections = args.only or [name for name in usual if name != "cut_outs" or args.segments]
    if "cut_outs" in sections and not args.segments:
        parser.error("cut_outs needs --segments")
    benchmark, report = Benchmark(args), Report(args.out, "-".join(["accuracy", *(args.only or [])]))
    for section in sections:
        for table in getattr(benchmark, section)():
            report.add(table)


if __name__ == "__main__":
    main()
