"""A second look at the fusion's candidates, by a network of its own."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

from pyforensics.backends import Network, cpu_backend
from pyforensics.engines import open_engine
from pyforensics.fusion.inference import Fused
from pyforensics.methods.scene import Scene
from pyforensics.models import Bundle


class Check(ABC):
    """Runs on the CPU whatever the device, since the host cuts its views and a GPU would be waited for once more."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    @cached_property
    def _network(self) -> Network:
        """Most photos never need it."""
        kind = self._bundle.kind
        return open_engine({kind: self._bundle}, cpu_backend(), "onnxruntime").networks[kind]

    @abstractmethod
    def revised(self, scene: Scene, fused: Fused) -> Fused: ...
