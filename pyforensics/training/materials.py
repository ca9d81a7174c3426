"""What a run may be given beside its photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pyforensics.evaluation import datasets


@dataclass(frozen=True)
class Materials:
    models: Sequence[Path] = ()  # bundles in place of the shipped SISL or Comprint
    start_from: Path | None = None  # a fusion bundle, whose weights the run begins with
    segments: Path | None = None
    autoencoder: Path | None = None
    forgeries: Sequence[datasets.Example] = ()
    backbone: Path | None = None


NO_MATERIALS = Materials()
