"""An analyzer's figures on a set with ground truth."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from pyforensics.analyzer import Analyzer
from pyforensics.errors import ImageError
from pyforensics.evaluation.datasets import Example
from pyforensics.evaluation.metrics import Confusion, area_under_roc, at_one_threshold, average_precision, best_mcc
from pyforensics.image import ImageSource
from pyforensics.parallel import in_order
from pyforensics.result import Failure

# Gives the source to analyse and its ground truth; a robustness test changes both on the way.
Loader = Callable[[Any], tuple[ImageSource, np.ndarray | None]]


@dataclass(frozen=True)
class Outcome:
    verdict: str
    scores: dict[str, float]
    mask: Confusion | None = None  # these three only for a forged image
    maps: dict[str, Confusion] | None = None
    best: dict[str, float] | None = None


def as_published(example: Example) -> tuple[ImageSource, np.ndarray | None]:
    return example.image, example.truth()


def _outcome(analyzer: Analyzer, load: Loader, example: Any, threads: int) -> Outcome | str:
    try:
        source, truth = load(example)
    except ImageError as error:
        return str(error)
    result = analyzer.attempt(source, threads)
    if isinstance(result, Failure):
        return str(result.error)
    scores = {"score": result.score} | result.scores
    if truth is None:
        return Outcome(result.verdict, scores)
    if truth.shape != result.heatmap.shape:
        return f"{result.file}: its mask has another size"
    maps = {"heatmap": result.heatmap, **result.maps}
    curves = {name: Confusion.of_map(values, truth) for name, values in maps.items()}
    best = {name: best_mcc(values, truth) for name, values in maps.items()}
    return Outcome(result.verdict, scores, Confusion.of_mask(result.mask, truth), curves, best)


def score(analyzer: Analyzer, examples: Sequence[Any], load: Loader = as_published) -> dict[str, Any]:
    """Localisation is averaged over the forged images; detection needs authentic ones too."""
    work = in_order(lambda example, threads: _outcome(analyzer, load, example, threads), examples, analyzer.threads)
    found = list(tqdm(work, total=len(examples), unit="image", disable=None, leave=False))
    outcomes = [one for one in found if isinstance(one, Outcome)]
    flags = [one.mask is not None for one in outcomes]
    figures: dict[str, Any] = {"errors": [one for one in found if isinstance(one, str)]}
    for name, wanted in (("forged", True), ("authentic", False)):
        verdicts = Counter(one.verdict for one, flag in zip(outcomes, flags, strict=True) if flag == wanted)
        figures[name] = {"images": verdicts.total()} | {key: verdicts[key] for key in ("spliced", "inconclusive")}
    if any(flags):
        masks = [one.mask for one in outcomes if one.mask]
        figures["mask"] = {name: float(np.mean([getattr(m, name) for m in masks])) for name in ("mcc", "f1", "iou")}
        figures["maps"] = {
            name: {
                "at_one_threshold": at_one_threshold([one.maps[name] for one in outcomes if one.maps]),
                "best_mcc": float(np.mean([one.best[name] for one in outcomes if one.best])),
            }
            for name in ("heatmap", *analyzer.methods)
        }
    if any(flags) and not all(flags):
        columns = {name: [one.scores[name] for one in outcomes] for name in outcomes[0].scores}
        figures["detection"] = {
            name: {"ap": average_precision(values, flags), "auc": area_under_roc(values, flags)}
            for name, values in columns.items()
        }
    return figures


def as_text(figures: dict[str, Any]) -> str:
    lines = [f"Layout: {figures['layout']}"]
    for name in ("forged", "authentic"):
        lines.append(
            "{name}: {images} images, {spliced} flagged, {inconclusive} inconclusive".format(name=name, **figures[name])
        )
    if "mask" in figures:
        lines.append("\nmask: MCC {mcc:.3f}, F1 {f1:.3f}, IoU {iou:.3f}".format(**figures["mask"]))
    for name, found in figures.get("maps", {}).items():
        shared = "MCC at one threshold {mcc:.3f} (at {threshold:.2f}), F1 {f1:.3f}, IoU {iou:.3f}".format(
            **found["at_one_threshold"]
        )
        lines.append(f"{name}: {shared}; best MCC {found['best_mcc']:.3f}")
    lines += [""] * ("detection" in figures)
    lines += [
        f"{name}: AP {found['ap']:.3f}, AUC {found['auc']:.3f}" for name, found in figures.get("detection", {}).items()
    ]
    return "\n".join(lines)
