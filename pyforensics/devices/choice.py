"""What was asked for is used or raises `DeviceError`; only "auto" moves on to the next choice."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterable, Mapping
from functools import cached_property

from pyforensics import _core
from pyforensics.backends import cpu_backend
from pyforensics.devices.probe import Assemble, Probe
from pyforensics.devices.runner import Runner, Setup
from pyforensics.engines import DEVICES, ENGINE_NAMES, ENGINES, open_engine
from pyforensics.errors import DeviceError
from pyforensics.models import Bundle

MIN_PHOTOS_FOR_GPU = 32  # an estimate: about as many as the CPU analyses in the seconds that a GPU takes to start
logger = logging.getLogger("pyforensics")


def device_for(photos: Iterable[object], device: str, engine: str) -> str:
    """The device for a process that will analyse only these photos."""
    if device != "auto" or not _runs_on_cpu(engine):
        return device
    is_few = len(list(itertools.islice(photos, MIN_PHOTOS_FOR_GPU))) < MIN_PHOTOS_FOR_GPU
    return "cpu" if is_few else device


def _runs_on_cpu(engine: str) -> bool:
    return engine == "auto" or engine in ENGINES["cpu"]


class Chooser:
    """Opens one set of bundles on a device."""

    def __init__(self, bundles: Mapping[str, Bundle], assemble: Assemble, threads: int) -> None:
        self._bundles, self._assemble, self._threads = bundles, assemble, threads
        self._cpu_setups: dict[str, Setup] = {}

    def choose(self, device: str, engine: str) -> Runner:
        if device not in DEVICES or engine not in ENGINE_NAMES:
            raise ValueError(f"device must be one of {DEVICES}, and engine one of {ENGINE_NAMES}")
        if device == "cpu":
            return Runner(self._on_cpu(engine))
        if device == "cuda" or not _runs_on_cpu(engine):
            return Runner(self._first_on_gpu(open_gpu(), engine))

        cpu, gpu = self._on_cpu(engine), None
        try:
            gpu = open_gpu()
            return Runner(self._first_on_gpu(gpu, engine), fallback=cpu)
        except DeviceError as error:
            logger.log(logging.WARNING if gpu else logging.INFO, "Using the CPU: %s", error)  # having no GPU is no news
            return Runner(cpu)

    def on_gpu(self, gpu: _core.Backend, engine: str) -> Setup:
        """Raises `DeviceError` unless that engine gives the CPU's answer."""
        self._on_cpu("auto")  # a bad model raises here, and is not blamed on the GPU
        try:
            runtime = open_engine(self._bundles, gpu, engine)
            pipeline = self._assemble(runtime)
            self._probe.check(runtime, pipeline)
        except DeviceError:
            raise
        except Exception as error:  # a half-installed library can raise anything
            raise DeviceError(f"{type(error).__name__}: {error}") from error
        return Setup(runtime, pipeline)

    def _first_on_gpu(self, gpu: _core.Backend, engine: str) -> Setup:
        problems = []
        for name in ENGINES["cuda"] if engine == "auto" else [engine]:
            try:
                return self.on_gpu(gpu, name)
            except DeviceError as error:
                logger.info("Not using %s on the GPU: %s", name, error)
                problems.append(f"{name}: {error}")
        raise DeviceError(f"no engine works on the {gpu.name} ({'; '.join(problems)})")

    def _on_cpu(self, engine: str) -> Setup:
        problems = []
        for name in ENGINES["cpu"] if engine == "auto" else [engine]:
            try:
                if name not in self._cpu_setups:
                    runtime = open_engine(self._bundles, cpu_backend(self._threads), name, self._threads)
                    self._cpu_setups[name] = Setup(runtime, self._assemble(runtime))
                return self._cpu_setups[name]
            except DeviceError as error:
                logger.info("Not using %s on the CPU: %s", name, error)
                problems.append(str(error))
        raise DeviceError("; ".join(problems))

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self._on_cpu("auto").runtime, self._assemble)


def open_gpu() -> _core.Backend:
    try:
        return _core.cuda_backend()
    except MemoryError as error:  # other programs have filled it
        raise DeviceError(str(error)) from error
