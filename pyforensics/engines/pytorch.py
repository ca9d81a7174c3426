"""Networks under PyTorch, with the tensors of the bundle's ONNX file."""

from __future__ import annotations

import numpy as np
import torch

from pyforensics import _core
from pyforensics.errors import DeviceError
from pyforensics.methods.scene import Array
from pyforensics.models import Bundle
from pyforensics.networks import build


class PyTorch:
    version = str(torch.__version__)

    def __init__(self, bundle: Bundle, backend: _core.Backend) -> None:
        if not backend.on_host and not torch.cuda.is_available():
            raise DeviceError("this PyTorch cannot use the GPU: install a CUDA build of it")
        self._bundle, self._backend = bundle, backend
        with torch.device("meta"):  # draws no random numbers, so the caller's generator is left alone
            network = build(bundle.network)
        self._network = network.to_empty(device="cpu" if backend.on_host else "cuda:0").eval()
        weights = {name: torch.from_numpy(array) for name, array in bundle.weights().items()}
        unused = {name: torch.zeros_like(tensor) for name, tensor in self._network.state_dict().items()}
        self._network.load_state_dict(unused | weights)
        if not backend.on_host:
            torch.cuda.synchronize(0)  # the weights went up on another stream

    @torch.no_grad()
    def __call__(self, *inputs: Array) -> Array:
        if self._backend.on_host:
            return np.ascontiguousarray(self._network(*map(torch.from_numpy, inputs)).numpy())
        output = self._backend.empty(self._bundle.output_shape(*(array.shape for array in inputs)))
        try:
            with torch.cuda.stream(torch.cuda.ExternalStream(self._backend.stream, device=0)):
                target, *sources = (torch.as_tensor(array, device="cuda:0") for array in (output, *inputs))
                target.copy_(self._network(*sources))
        except RuntimeError as error:
            raise DeviceError(f"PyTorch failed on the GPU: {error}") from error
        return output
