"""From a photo to the evidence on it. Analysis, calibration and training all go through here."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pyforensics import _core, limits
from pyforensics.crew import Results, Task
from pyforensics.fusion.check import Check
from pyforensics.fusion.inference import Fused, Fusion, Logits
from pyforensics.grid import Grid
from pyforensics.methods.base import Candidate, Finding, Method
from pyforensics.methods.scene import Scene
from pyforensics.notes import Note
from pyforensics.view import View

SCORING_VERSION = 8  # raise it when the same models give other logits: calibrations are tied to it


@dataclass(frozen=True)
class Evidence:
    """All that the decision reads. Maps are on the view's grid."""

    view: View
    findings: Mapping[str, Finding]
    assessed: np.ndarray
    obstacle: str | None  # why the photo cannot be judged
    condition: str = "small_fine"
    fused: Fused | None = None
    fused_methods: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    timings: Mapping[str, float] = field(default_factory=dict)

    @property
    def fusion_name(self) -> str:
        """The fusion is another detector for each choice of the methods that feed it."""
        return fusion_name(self.fused_methods)

    def candidates(self) -> dict[str, tuple[Candidate, ...]]:
        """By detector."""
        own = {name: finding.candidates for name, finding in self.findings.items() if finding.candidates}
        return own | ({self.fusion_name: self.fused.candidates} if self.fused else {})

    def without_features(self) -> Evidence:
        """What a result keeps: neither the fusion's features nor any GPU memory."""
        findings = {name: replace(one, features={}) for name, one in self.findings.items()}
        return replace(self, findings=findings, view=replace(self.view, photo=replace(self.view.photo, on_device=None)))


def fusion_name(methods: Iterable[str]) -> str:
    return f"fusion({'+'.join(sorted(methods))})"


class Pipeline:
    def __init__(
        self,
        backend: _core.Backend,
        methods: Mapping[str, Method],
        fusion: Fusion | None,
        checks: Sequence[Check] = (),
    ) -> None:
        self.backend = backend
        self.methods = methods
        self.fusion = fusion
        self.checks = checks

    def on_own_stream(self) -> Pipeline:
        """The same methods and networks, for one more photo on the GPU at the same time."""
        return Pipeline(self.backend.sibling(), self.methods, self.fusion, self.checks)

    def fused_among(self, methods: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in methods if self.fusion and name in self.fusion.methods)

    def detectors(self) -> list[str]:
        """The names under which this pipeline gives candidates."""
        fused = self.fused_among(self.methods)
        own = [name for name, method in self.methods.items() if method.gives_candidates]
        return [fusion_name(fused), *own] if fused else own

    def scene(self, view: View, threads: int, grid: Grid | None = None) -> Scene:
        photo, backend = view.photo, self.backend
        if backend.on_host:  # the methods run side by side, so a kernel that one of them calls gets only its share
            backend = _core.cpu_backend(max(1, threads // len(self.methods)), backend.name)
        usable = None if photo.usable is None else view.cut(photo.usable)
        on_device = photo.on_device if view.is_whole else None
        return Scene(backend, view.cut(photo.pixels), usable, threads, grid or view.grid, photo.display, on_device)

    def findings(self, scene: Scene) -> dict[str, Finding]:
        with scene.crew:
            return dict(Results(self._start_methods(scene)))

    def run(self, view: View, threads: int) -> Evidence:
        return self.run_choices(view, threads, [self.methods])[0]

    def run_choices(self, view: View, threads: int, choices: Collection[Collection[str]]) -> list[Evidence]:
        """The evidence that each choice of this pipeline's methods gives. Each method runs once."""
        if obstacle := limits.too_small(view.grid):
            nothing = {name: method.nothing(view.grid) for name, method in self.methods.items()}
            return [Evidence(view, nothing, np.zeros(view.grid.shape, bool), obstacle)] * len(choices)
        scene = self.scene(view, threads)
        with scene.crew as crew:
            tasks = self._start_methods(scene)
            fusions = [self._start_fusion(scene, tasks, names) for names in choices]
            ruined = crew.start(partial(_ruined, scene))
            crew.start(lambda: scene.cells)  # on a GPU, these two then come with the first wait, whoever needs them
            crew.start(lambda: scene.jpeg_grid)
            crew.join_in()
            found = [
                self._weigh(view, scene, {name: tasks[name].result() for name in names}, fusion, ruined.result())
                for names, fusion in zip(choices, fusions, strict=True)
            ]
        timings = scene.stopwatch.read()
        return [replace(evidence, timings=timings) for evidence in found]

    def _start_methods(self, scene: Scene) -> dict[str, Task[Finding]]:
        """Those that feed the fusion go first, so that the others keep a thread busy while it runs."""
        fused = self.fused_among(self.methods)
        order = sorted(self.methods.values(), key=lambda method: (method.name not in fused, -method.relative_cost))
        tasks = {method.name: scene.crew.start(partial(method.find, scene)) for method in order}
        return {name: tasks[name] for name in self.methods}

    def _start_fusion(
        self, scene: Scene, tasks: Mapping[str, Task[Finding]], names: Collection[str]
    ) -> Task[Logits] | None:
        fused = {name: tasks[name] for name in self.fused_among(names)}
        return scene.crew.start(partial(self.fusion.logits, scene, Results(fused))) if self.fusion and fused else None

    def _weigh(
        self, view: View, scene: Scene, findings: dict[str, Finding], logits: Task[Logits] | None, ruined: str | None
    ) -> Evidence:
        assessed = np.logical_or.reduce([finding.assessed for finding in findings.values()])
        fused = logits.result().fused(assessed & scene.assessed) if logits else None
        if fused:
            for check in self.checks:
                fused = check.revised(scene, fused)
        obstacle = limits.too_flat(view.grid, assessed) or ruined
        condition = limits.condition_of(scene)
        notes = () if obstacle else limits.degradation_notes(scene)
        return Evidence(view, findings, assessed, obstacle, condition, fused, self.fused_among(findings), notes)


def _ruined(scene: Scene) -> str | None:
    with scene.timed("limits"):
        return limits.too_compressed(scene) or limits.too_few_colours(scene)
