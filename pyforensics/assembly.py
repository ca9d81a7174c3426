"""Chooses the methods, loads their bundles, and joins them into a pipeline."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyforensics.engines import Runtime
from pyforensics.errors import ModelError
from pyforensics.fusion.inference import Fusion
from pyforensics.methods.base import Model
from pyforensics.methods.registry import METHODS
from pyforensics.models import CHECK_KINDS, Bundle, backbone
from pyforensics.notes import Note
from pyforensics.outline.check import OutlineCheck
from pyforensics.overlay.check import OverlayCheck
from pyforensics.pipeline import SCORING_VERSION, Pipeline


class Selection:
    """The methods that will run, and the bundles that they need."""

    def __init__(
        self, asked: Sequence[str] | None, models: Sequence[str | os.PathLike[str]], backbone_folder: Path
    ) -> None:
        if asked is not None and (not asked or not set(asked) <= set(METHODS)):
            raise ValueError(f"methods must be some of {tuple(METHODS)}, not {list(asked)}")
        given = _load_given(models)
        names = [name for name in METHODS if asked is None or name in asked]
        weighted = {name: given.get(name) or Bundle.shipped(name) for name in names if METHODS[name].has_weights}
        fusion = given.get("fusion") or Bundle.shipped("fusion")

        self.notes: list[Note] = []
        for name, bundle in list(weighted.items()):
            if asked is None and not backbone.is_installed(bundle, backbone_folder):
                text = f"The {name} method lacks its backbone, so fewer edits are found: {backbone.ADVICE}."
                self.notes.append(Note("missing_backbone", text))
                names.remove(name)
                del weighted[name]
            elif METHODS[name].trained_with_fusion and fusion.built_on.get(name, bundle.sha256) != bundle.sha256:
                raise ModelError(f"the fusion was trained together with another {name} model: give both, or neither")
        self.methods = tuple(names)
        self.bundles = {name: backbone.with_backbone(one, backbone_folder) for name, one in weighted.items()}
        self.bundles["fusion"] = fusion
        # No engine of a device loads these.
        self.checks = {kind: given.get(kind) or Bundle.shipped(kind) for kind in CHECK_KINDS}

    def pipeline(self, runtime: Runtime, options: Mapping[str, Any]) -> Pipeline:
        models = {kind: Model(runtime.networks[kind], bundle.settings) for kind, bundle in self.bundles.items()}
        methods = {name: METHODS[name](models.get(name), **options) for name in self.methods}
        fusion = Fusion(self.bundles["fusion"], runtime.networks["fusion"])
        checks = OutlineCheck(self.checks["outline"]), OverlayCheck(self.checks["overlay"])
        return Pipeline(runtime.backend, methods, fusion, checks)

    def identities(self, pipeline: Pipeline) -> dict[str, str]:
        """All that the logits depend on, which a calibration must have been fitted with."""
        fused = pipeline.fused_among(self.methods)
        found = {"scoring": str(SCORING_VERSION)}
        if fused:
            found |= {bundle.kind: bundle.sha256 for bundle in (self.bundles["fusion"], *self.checks.values())}
        for name in self.methods:
            if name in fused or METHODS[name].gives_candidates:
                weights = f" {self.bundles[name].sha256}" if name in self.bundles else ""
                found[name] = f"{METHODS[name].identity()}{weights}"
        return found


def _load_given(folders: Sequence[str | os.PathLike[str]]) -> dict[str, Bundle]:
    """A bundle's folder may hold further bundles, which were trained together with it."""
    kinds = {"fusion", *CHECK_KINDS, *(name for name, method in METHODS.items() if method.has_weights)}
    given = {}
    for folder in folders:
        for path in (folder, *(inner.parent for inner in Path(folder).glob("*/bundle.json"))):
            bundle = Bundle.load(path)
            if bundle.kind not in kinds:
                raise ModelError(f"{path}: unknown kind of model {bundle.kind!r}; known are {', '.join(sorted(kinds))}")
            given[bundle.kind] = bundle
    return given
