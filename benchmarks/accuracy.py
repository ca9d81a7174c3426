"""Every accuracy figure in the docs.

DATA holds any of columbia/, casia1_splice/, dso1/ and korus/, in a layout that `pyforensics evaluate` reads;
calibrate/, untouched photos that were not trained on; and, for the two sections that train, train/.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import comprint_experiment
import numpy as np
import sisl_variants
from matplotlib.figure import Figure
from PIL import Image
from tables import Report, Table

from pyforensics import Analyzer
from pyforensics.decision.calibration import key_of
from pyforensics.evaluation.datasets import Example, read_dataset
from pyforensics.evaluation.halves import grey_square, halves_mcc, saved_as_jpeg, two_halves
from pyforensics.evaluation.metrics import wilson_interval
from pyforensics.evaluation.scoring import score
from pyforensics.evaluation.untouched import fit, survey
from pyforensics.image import find_images, load_image
from pyforensics.training.photos import PhotoPool, texture
from pyforensics.training.splices import AFTERWARDS, synthesise

SETS = ("columbia", "casia1_splice", "dso1", "korus")
PUBLISHED = {  # AP and MCC at one threshold on the whole sets, from the SISL paper's Tables 1 and 2
    "columbia": {"SISL": (0.918, 0.710), "EXIF-SC": (0.962, 0.785), "Forensic graph": (0.955, 0.860)},
    "dso1": {"SISL": (0.946, 0.650), "EXIF-SC": (0.784, 0.381), "Forensic graph": (0.947, 0.744)},
    "korus": {"SISL": (0.538, 0.154), "EXIF-SC": (0.545, 0.109), "Forensic graph": (0.688, 0.265)},
}
HEADS = ["mask MCC", "MCC at one threshold", "best MCC", "AP", "AUC", "forged flagged", "authentic flagged"]
FOLDS = 5
Change = Callable[[np.ndarray], np.ndarray]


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
        self.analyzer = Analyzer()

    @functools.cache  # noqa: B019
    def pool(self, name: str) -> PhotoPool:
        return PhotoPool.from_folder(self.data / name, self.args.cache)

    def examples(self, name: str) -> list[Example]:
        return read_dataset(self.data / name).examples

    def sets(self) -> Iterator[Table]:
        for name in (name for name in SETS if (self.data / name).is_dir()):
            table = Table(name, ["", *HEADS])
            table.add("default", *figures_row(score(self.analyzer, self.examples(name))))
            for method, own_score in (("sisl", "sisl.pct_area"), ("comprint", "comprint.separation")):
                figures = score(Analyzer([method]), self.examples(name))
                table.add(f"{method} only: heatmap, score", *figures_row(figures))
                table.add(f"{method} only: own map, {own_score}", *figures_row(figures, method, own_score))
            for paper, (precision, mcc) in PUBLISHED.get(name, {}).items():
                table.add(f"{paper}, as published", None, mcc, None, precision, None, None, None)
            yield table

    def synthetic(self) -> Iterator[Table]:
        def load(case: tuple[int, str]) -> tuple[np.ndarray, np.ndarray | None]:
            number, afterwards = case
            # Other seeds than training's validation, though the same photos.
            sample = synthesise(
                self.pool("calibrate"), (768, 1152), np.random.default_rng([9, number]), number % 3 > 0, afterwards
            )
            return sample.pixels, sample.mask if sample.mask.any() else None

        table = Table("Synthetic splices of held-out photos, 1152x768", ["after the paste", *HEADS])
        self.pool("calibrate")
        for afterwards in AFTERWARDS:
            table.add(afterwards, *figures_row(score(self.analyzer, [(n, afterwards) for n in range(150)], load)))
        yield table

    def halves(self) -> Iterator[Table]:
        pool, analyzer = self.pool("calibrate"), Analyzer(["comprint"])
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

    def false_alarms(self) -> Iterator[Table]:
        """Each photo is judged by a threshold fitted without its camera."""
        found = survey(self.analyzer, list(find_images(self.data / "calibrate")), copies=True)
        cameras = [str(Image.open(one.path).getexif().get(0x0110) or "") for one in found]
        folds = [
            zlib.crc32((camera or one.sha256).encode()) % FOLDS for camera, one in zip(cameras, found, strict=True)
        ]
        methods, rate = self.analyzer.methods, self.analyzer.false_alarm_rate
        thresholds = [
            fit(self.analyzer, [one for one, its in zip(found, folds, strict=True) if its != fold]).threshold(
                methods, rate
            )
            for fold in range(FOLDS)
        ]
        title = f"Untouched photos, cross-validated by camera ({len(set(cameras) - {''})} models)"
        table = Table(title, ["photos", "condition", "flagged", "rate", "95% interval", "inconclusive"])
        for label, has_camera in (("from cameras", True), ("without camera data", False)):
            group = [
                (one, thresholds[fold])
                for one, fold, camera in zip(found, folds, cameras, strict=True)
                if bool(camera) == has_camera
            ]
            for condition in group[0][0].evidence if group else ():
                values = [(one.evidence[condition].get(key_of(methods)), threshold) for one, threshold in group]
                flagged = sum(value is not None and value > threshold for value, threshold in values)
                interval = "{:.1%} to {:.1%}".format(*wilson_interval(flagged, len(group)))
                unjudged = sum(value is None for value, _ in values)
                table.add(
                    label, condition, f"{flagged}/{len(group)}", f"{flagged / len(group):.1%}", interval, unjudged
                )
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
        table, figure = (
            Table("Columbia, changed after the splice", ["change", *HEADS]),
            Figure((11, 3.2), layout="constrained"),
        )
        for axes, (name, (change, levels)) in zip(figure.subplots(1, 3, sharey=True), curves.items(), strict=True):
            rows = [
                figures_row(score(self.analyzer, self.examples("columbia"), functools.partial(load, change, level)))
                for level in levels
            ]
            for column in (0, 2, 3):
                axes.plot(list(map(str, levels)), [row[column] for row in rows], marker="o", label=HEADS[column])
            axes.set(xlabel=name, ylim=(0, 1.02))
            table.rows += [[f"{name}: {level}", *row] for level, row in zip(levels, rows, strict=True)]
        axes.legend()
        figure.savefig(self.out / "robustness.png", dpi=90)
        yield table

    def experiment(self) -> Iterator[Table]:
        yield comprint_experiment.run(self.pool("train"), self.pool("calibrate"), self.out / "halves", self.args.images)

    def variants(self) -> Iterator[Table]:
        pools = self.pool("train"), self.pool("calibrate")
        yield sisl_variants.run(*pools, self.examples("columbia"), self.out / "variants", self.args.seconds)


def main() -> None:
    usual, training = ["sets", "synthetic", "halves", "false_alarms", "robustness"], ["experiment", "variants"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=usual + training, help="default: those that do not train")
    parser.add_argument("--out", type=Path, default=Path("out/benchmarks"))
    parser.add_argument("--cache", type=Path, default=Path("out/cache"), help="for decoded photos, 9 MB each")
    parser.add_argument("--images", type=int, default=10, help="test photos of the experiment (the paper has 50)")
    parser.add_argument("--seconds", type=float, default=60, help="of training, for each variant")
    args = parser.parse_args()
    needs = {"sets": ".", "robustness": "columbia"}
    sections = args.only or [name for name in usual if (args.data / needs.get(name, "calibrate")).is_dir()]
    benchmark, report = Benchmark(args), Report(args.out, "-".join(["accuracy", *(args.only or [])]))
    for section in sections:
        for table in getattr(benchmark, section)():
            report.add(table)


if __name__ == "__main__":
    main()
