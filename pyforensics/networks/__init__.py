"""The PyTorch definitions of all networks, for training and for the PyTorch engine."""

from __future__ import annotations

from typing import Any

from torch import nn

from pyforensics.errors import ModelError
from pyforensics.networks.comprint import BlockNetwork, PlainNetwork
from pyforensics.networks.fusion import FusionNetwork
from pyforensics.networks.sisl import ResNetSignature, SpectrumNetwork

ARCHITECTURES: dict[str, type[nn.Module]] = {
    "resnet": ResNetSignature,
    "spectrum": SpectrumNetwork,
    "block": BlockNetwork,
    "plain": PlainNetwork,
    "fusion": FusionNetwork,
}


def build(description: dict[str, Any]) -> nn.Module:
    """The network that a recipe or a bundle describes: an `architecture` and its arguments."""
    arguments = dict(description)
    name = arguments.pop("architecture")
    if name not in ARCHITECTURES:
        raise ModelError(f"unknown architecture {name!r}")
    return ARCHITECTURES[name](**arguments)
