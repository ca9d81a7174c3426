"""Finds a network's PyTorch definition: `network.py` in the folder that is named after the bundle's kind."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from pyforensics.errors import ModelError
from pyforensics.models import CHECK_KINDS, Bundle


def build(kind: str, description: dict[str, Any]) -> nn.Module:
    """The network that a recipe or a bundle describes: an `architecture` and its arguments."""
    package = f"pyforensics.{kind}" if kind in ("fusion", *CHECK_KINDS) else f"pyforensics.methods.{kind}"
    architectures = importlib.import_module(f"{package}.network").ARCHITECTURES
    arguments = dict(description)
    name = arguments.pop("architecture")
    if name not in architectures:
        raise ModelError(f"unknown {kind} architecture {name!r}")
    return architectures[name](**arguments)


def from_bundle(bundle: Bundle) -> nn.Module:
    """With the bundle's weights. A network lists in `TRAINING_ONLY` the parts that an export leaves out."""
    with torch.device("meta"):  # draws no random numbers, so the caller's generator is left alone
        network = build(bundle.kind, bundle.network)
    weights, optional = bundle.weights(), getattr(network, "TRAINING_ONLY", ())
    state = {}
    for name, tensor in network.state_dict().items():
        if name in weights:
            state[name] = torch.from_numpy(weights[name])
        elif name.startswith(optional) or name.endswith("num_batches_tracked"):
            state[name] = torch.zeros_like(tensor, device="cpu")
        else:
            raise ModelError(f"the {bundle.kind} model lacks the tensor {name}")
    try:
        network.load_state_dict(state, assign=True)
    except RuntimeError as error:
        raise ModelError(f"the {bundle.kind} model's tensors do not fit its description: {error}") from error
    return network


def run(network: nn.Module, inputs: Iterable[Tensor]) -> tuple[Tensor, ...]:
    """The outputs as a tuple, also where there is only one."""
    outputs = network(*inputs)
    return (outputs,) if isinstance(outputs, Tensor) else tuple(outputs)
