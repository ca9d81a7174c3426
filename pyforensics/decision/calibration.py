"""The evidence that untouched photos give, from which a false-alarm rate becomes a threshold."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from pyforensics.errors import ModelError
from pyforensics.stored import read_versioned

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parents[1] / "models" / "calibration.json"
TAIL_SHARE = 0.1


def key_of(methods: Iterable[str]) -> str:
    return "+".join(sorted(methods, reverse=True))


def photos_needed(false_alarm_rate: float) -> int:
    """A new photo tops n untouched ones with a chance of 1 in n + 1."""
    return math.ceil(1 / false_alarm_rate) - 1


@dataclass(frozen=True)
class Calibration:
    models: dict[str, str]  # the SHA-256 of each model that it was fitted with
    photos: int
    evidence: dict[str, dict[str, list[float]]]  # for each choice of methods and each condition, a value a photo

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Calibration:
        content = read_versioned(Path(path), "calibration", FORMAT_VERSION)
        try:
            evidence = {
                key: {condition: [float(value) for value in values] for condition, values in conditions.items()}
                for key, conditions in content["evidence"].items()
            }
            if not all(conditions and all(conditions.values()) for conditions in evidence.values()):
                raise ValueError("a condition has no values")
            return cls(dict(content["models"]), int(content["photos"]), evidence)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"{path}: this calibration is damaged ({error!r})") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(json.dumps({"format_version": FORMAT_VERSION} | asdict(self)) + "\n")

    def covers(self, methods: Iterable[str], models: dict[str, str]) -> bool:
        return key_of(methods) in self.evidence and models.items() <= self.models.items()

    def threshold(self, methods: Iterable[str], false_alarm_rate: float) -> float:
        """The rate holds in the worst condition, and so in each."""
        return max(upper_quantile(values, false_alarm_rate) for values in self.evidence[key_of(methods)].values())


def upper_quantile(values: list[float], rate: float) -> float:
    """The level that a new value tops at that rate. Past what the sample can show, its tail goes on exponentially."""
    ordered = np.sort(values)[::-1]
    rank = rate * (len(ordered) + 1)
    if rank >= 1:
        return float(np.interp(rank, np.arange(1, len(ordered) + 1), ordered))
    tail = ordered[: max(2, round(TAIL_SHARE * len(ordered)))]
    return float(ordered[0] + max(float(tail.mean() - tail[-1]), 1.0) * math.log(1 / rank))
