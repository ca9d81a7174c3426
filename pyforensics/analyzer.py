"""The public entry point."""

from __future__ import annotations

import functools
import hashlib
import os
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import PIL
from PIL import Image

from pyforensics import _core, limits
from pyforensics.assembly import Selection
from pyforensics.backends import cpu_backend
from pyforensics.decision import calibration as calibrations
from pyforensics.decision.calibration import DEFAULT_FALSE_ALARM_RATE, Calibration, Thresholds
from pyforensics.devices.choice import Chooser
from pyforensics.engines import Runtime
from pyforensics.errors import ImageError, ModelError
from pyforensics.facts import load_trust_list, read_facts
from pyforensics.framing import choose_view
from pyforensics.image import MAX_PIXELS, ImageSource, Photo, load_image, name_of, snapshot
from pyforensics.methods.base import Method
from pyforensics.methods.comprint import Comprint
from pyforensics.methods.registry import checked_options
from pyforensics.methods.scene import Scene
from pyforensics.methods.sisl import PatchLayout, Sisl
from pyforensics.models.backbone import backbone_folder
from pyforensics.parallel import available_cores, in_order
from pyforensics.pipeline import Evidence, Pipeline, fusion_name
from pyforensics.result import Analysis, Failure, Result, checked_rate
from pyforensics.version import __version__
from pyforensics.view import View

__all__ = ["Analyzer", "analyze"]
MAX_COMPARED_PATCHES = 16384
PathLike = str | os.PathLike[str]
Crop = Sequence[int]
SomeMethod = TypeVar("SomeMethod", bound=Method)


class Analyzer:
    """Loads the models once. Safe to share between threads, and to send to other processes.

    Args:
        methods: The methods to run; by default, every one that is installed.
        device: "cpu", "cuda", or "auto", which takes a GPU once it has given the CPU's answer on a small splice.
        threads: How many to use; by default, one for each core.
        false_alarm_rate: The share of untouched photos that may be flagged, by all detectors together.
        models: Bundle folders, each in place of the shipped model of its kind.
        calibration: A file from `pyforensics calibrate`, in place of the shipped one.
        engine: What runs the networks: "onnxruntime", "tensorrt", "torch", or "auto".
        backbone: A folder that `pyforensics download --to` filled.
        max_pixels: A larger image is refused, from its header.
        metadata: Whether the file facts include private ones, such as place, dates and serial numbers.
        trust_list: A PEM file of the certificates whose content credentials are to be called trusted.
        hash_device_images: Whether an image that is given on a GPU gets a `sha256` in its provenance, as others do.
        **options: The methods' own, such as `comprint_features`.

    Raises:
        ValueError: If an argument is wrong.
        ModelError: If a method that was asked for is not installed, or a model or calibration cannot be used.
        DeviceError: If the device or engine that was asked for cannot be used.
    """

    def __init__(
        self,
        methods: Sequence[str] | None = None,
        device: str = "auto",
        threads: int | None = None,
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
        *,
        models: PathLike | Sequence[PathLike] = (),
        calibration: PathLike | None = None,
        engine: str = "auto",
        backbone: PathLike | None = None,
        max_pixels: int = MAX_PIXELS,
        metadata: bool = False,
        trust_list: PathLike | None = None,
        hash_device_images: bool = False,
        **options: Any,
    ) -> None:
        if threads is not None and threads < 1:
            raise ValueError("threads must be at least 1")
        if not 0 < max_pixels <= MAX_PIXELS:
            raise ValueError(f"max_pixels must be from 1 to {MAX_PIXELS}")
        methods = [methods] if isinstance(methods, str) else methods if methods is None else list(methods)
        models = [models] if isinstance(models, str | os.PathLike) else models
        options = checked_options(options)
        self.threads = threads or available_cores()
        self.false_alarm_rate = checked_rate(false_alarm_rate)
        self.max_pixels = max_pixels
        self._metadata = metadata
        self._hash_device_images = hash_device_images
        self._trust_list = load_trust_list(trust_list) if trust_list else None
        self.arguments: dict[str, Any] = options | {
            "methods": methods,
            "device": device,
            "threads": threads,
            "false_alarm_rate": false_alarm_rate,
            "models": [os.path.abspath(folder) for folder in models],
            "calibration": calibration and os.path.abspath(calibration),
            "engine": engine,
            "backbone": backbone and os.path.abspath(backbone),
            "max_pixels": max_pixels,
            "metadata": metadata,
            "trust_list": trust_list and os.path.abspath(trust_list),
            "hash_device_images": hash_device_images,
        }

        self._selection = Selection(methods, models, backbone_folder(backbone))
        self.methods, self.bundles = self._selection.methods, self._selection.bundles
        assemble = functools.partial(self._selection.pipeline, options=options)
        self.runner = Chooser(self.bundles, assemble, self.threads).choose(device, engine)
        self.pipeline = self.runner.current.pipeline
        self.identities = self._selection.identities(self.pipeline)

        source = Path(calibration or calibrations.SHIPPED)
        fitted = Calibration.load(source)
        self.thresholds = self._thresholds_from(fitted, calibration)
        self.settings: dict[str, Any] = {
            "pyforensics": __version__,
            "methods": list(self.methods),
            "false_alarm_rate": self.false_alarm_rate,
            **options,
            "options": options,
            "metadata": metadata,
            "trust_list": self._trust_list and hashlib.sha256(self._trust_list.encode()).hexdigest(),
            "models": {kind: bundle.summary() for kind, bundle in (self.bundles | self._selection.checks).items()},
            "calibration": {
                "shipped": not calibration,
                "sha256": hashlib.sha256(source.read_bytes()).hexdigest(),
                "photos": fitted.photos,
                "extrapolated": fitted.photos < calibrations.photos_needed(false_alarm_rate),
            },
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the arguments, so that the receiver loads the models itself."""
        return functools.partial(Analyzer, **self.arguments), ()

    @property
    def device(self) -> str:
        """Where the next photo will be analysed: "cpu" or "cuda"."""
        return self.runner.current.runtime.device

    @property
    def engine(self) -> str:
        """What will run its networks."""
        return self.runner.current.runtime.engine

    @property
    def is_calibrated(self) -> bool:
        """Whether there is a threshold for these models. Without one, every verdict is "inconclusive"."""
        return self.thresholds is not None

    def analyze(self, source: ImageSource, name: str | None = None, crop: Crop | None = None) -> Result:
        """Analyses one photo.

        Args:
            source: A path, bytes, a binary file, a PIL image, or a uint8 array in grey, RGB or RGBA. The array may be
                any library's that supports DLPack, on the host or on a GPU.
            name: What to call it in the result; by default, its path.
            crop: The (x, y, width, height) to look at, as displayed. By default, the photo is sought within any frame.

        Raises:
            ImageError: If it cannot be read, or the crop lies outside it.
        """
        return self._analyze(source, self.threads, name, crop)

    def analyze_many(self, sources: Iterable[ImageSource]) -> Iterator[Result | Failure]:
        """Yields one item for each source, in order, reading only a few ahead. A bad file gives a `Failure`.

        Each source is read as soon as it is taken, so a generator may reuse or close it afterwards.
        """
        if isinstance(sources, str | bytes | os.PathLike):
            raise TypeError(
                "analyze_many takes several sources; for a folder, pass pyforensics.image.find_images(folder)"
            )
        return in_order(self.attempt, (snapshot(source, self.max_pixels) for source in sources), self.threads)

    def attempt(
        self, source: ImageSource, threads: int = 1, name: str | None = None, crop: Crop | None = None
    ) -> Result | Failure:
        """Like `analyze` on that many threads, but returns a `Failure` in place of raising `ImageError`."""
        name = name or name_of(source)
        try:
            return self._analyze(source, threads, name, crop)
        except ImageError as error:
            return Failure(name, ImageError(str(error), error.code))  # without the traceback, which holds the pixels
        except MemoryError:
            return Failure(name, ImageError(f"{name or 'the image'}: not enough memory for it", "out_of_memory"))

    def comprint(self, source: ImageSource) -> np.ndarray:
        """Returns the compression fingerprint: float32 (height, width), in standard deviations, as displayed."""
        return self._with_method(Comprint, source, lambda method, scene: scene.display.apply(method.fingerprint(scene)))

    def comprint_picture(self, source: ImageSource) -> Image.Image:
        """Returns the fingerprint in grey, from -3 to 3 standard deviations."""
        levels = self.comprint(source)
        levels *= 255 / 6
        levels += 128
        return Image.fromarray(np.clip(levels, 0, 255, out=levels).astype(np.uint8, order="C"))

    def consistency(self, source: ImageSource) -> np.ndarray:
        """Returns the paper's consistency matrix: the cosines between all SISL patches, numbered along stored rows."""
        return self._with_method(Sisl, source, _consistency)

    def _thresholds_from(self, fitted: Calibration, given: PathLike | None) -> Thresholds | None:
        detectors = self.pipeline.detectors()
        if fitted.covers(detectors, self.identities):
            return fitted.thresholds(detectors, fusion_name(self.pipeline.fused_among(self.methods)))
        if not given:
            return None
        words = ["pyforensics", "calibrate", "UNTOUCHED_PHOTOS", "--methods", ",".join(self.methods)]
        words += [word for folder in self.arguments["models"] for word in ("--model", folder)]
        command = shlex.join([*words, "--out", os.fspath(given)])
        raise ModelError(f"{given}: fitted for other models, methods or scoring. Fit it again with: {command}")

    def _with_method(
        self, kind: type[SomeMethod], source: ImageSource, work: Callable[[SomeMethod, Scene], np.ndarray]
    ) -> np.ndarray:
        if not isinstance(self.pipeline.methods.get(kind.name), kind):
            raise ValueError(f"this needs an Analyzer with {kind.name!r} among its methods")
        view = View.whole(load_image(source, max_pixels=self.max_pixels))
        if reason := limits.too_small(view.grid):
            raise ImageError(reason, "too_small")

        def run(pipeline: Pipeline) -> np.ndarray:
            scene = pipeline.scene(view, self.threads)
            with scene.crew:
                return work(cast(SomeMethod, pipeline.methods[kind.name]), scene)

        return self.runner.run(run)[0]

    def _analyze(self, source: ImageSource, threads: int, name: str | None, crop: Crop | None) -> Result:
        start = time.perf_counter()
        photo = load_image(source, name, self.max_pixels, threads, self._hash_device_images)
        decoded = time.perf_counter()
        view, view_notes = choose_view(replace(photo, encoded=None), crop)  # a result does not keep the file
        framed = time.perf_counter()
        evidence, runtime = self.runner.run(lambda pipeline: pipeline.run(view, threads))
        weighed = time.perf_counter()
        provenance = self._provenance(photo, evidence, runtime)
        facts = read_facts(photo, provenance["details"], metadata=self._metadata, trust_list=self._trust_list)
        described = time.perf_counter()

        notes = (*photo.notes, *view_notes, *evidence.notes, *self._selection.notes)
        captions = {name: method.caption for name, method in self.pipeline.methods.items()}
        analysis = Analysis(
            evidence.without_features(), self.thresholds, notes, provenance, captions, threads, _Reports()
        )
        timings = {"decode": decoded - start, "frame": framed - decoded, **evidence.timings}
        result = Result(name or name_of(source), self.false_alarm_rate, facts, timings, analysis)
        end = time.perf_counter()
        timings |= {"file_facts": described - weighed, "decision": end - described, "total": end - start}
        return result

    def _provenance(self, photo: Photo, evidence: Evidence, runtime: Runtime) -> dict[str, Any]:
        return {
            "sha256": photo.sha256 or None,
            "format": photo.format,
            "orientation": photo.orientation,
            "conversions": list(photo.conversions),
            "crop": None if evidence.view.is_whole else list(evidence.view.box),
            "condition": evidence.condition,
            **self.settings,
            "device": runtime.device,
            "engine": runtime.engine,
            "kernels": runtime.backend.name,
            "versions": {"numpy": np.__version__, "pillow": PIL.__version__, runtime.engine: runtime.version},
            "details": _details(evidence),
        }


def _consistency(method: Sisl, scene: Scene) -> np.ndarray:
    corners = PatchLayout.for_model(scene.grid.height, scene.grid.width, method.model.settings).corners
    if len(corners) > MAX_COMPARED_PATCHES:
        message = f"{len(corners)} patches: the matrix is limited to {MAX_COMPARED_PATCHES} (68 megapixels)"
        raise ImageError(message, "too_large")
    backend = cpu_backend(scene.crew.threads) if scene.backend.on_host else scene.backend
    return backend.download(backend.cosine_similarity(method.embed(scene, corners)))


def _details(evidence: Evidence) -> dict[str, dict[str, Any]]:
    """Each method's, with the JPEG grid's origin counted from the whole photo's corner."""
    details = {name: dict(finding.details) for name, finding in evidence.findings.items()}
    box = evidence.view.stored_box
    for found in details.values():
        if "grid_origin" in found:
            top, left = found["grid_origin"]
            found["grid_origin"] = [(top + box.y) % _core.BLOCK, (left + box.x) % _core.BLOCK]
    return details


class _Reports:
    """Imports the drawing code only when a result is drawn, which keeps start-up short."""

    def overlay(self, result: Result, longest_side: int | None) -> Image.Image:
        from pyforensics.report.pictures import overlay

        return overlay(result.cells, longest_side, result.regions)

    def save_report(self, result: Result, path: PathLike) -> None:
        from pyforensics.report.page import save_report

        save_report(result, path)


@functools.cache
def _default_analyzer() -> Analyzer:
    return Analyzer(device="cpu")  # a GPU takes seconds to start, and is then lost to forked children


def analyze(source: ImageSource, name: str | None = None, crop: Crop | None = None) -> Result:
    """Analyses one photo on the CPU, with the default settings. The models are loaded by the first call, and kept.

    The arguments and errors are those of `Analyzer.analyze`.
    """
    return _default_analyzer().analyze(source, name, crop)
