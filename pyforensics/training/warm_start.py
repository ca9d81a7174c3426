"""Begins a fusion's training from a bundle's weights."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from pyforensics.architectures import from_bundle
from pyforensics.errors import ModelError
from pyforensics.fusion.network import FusionNetwork
from pyforensics.models import Bundle

FAINT = 0.02  # scales the random weights of added channels and blocks, so that they hardly disturb the learnt ones
SCALES_OF_ADDED_PARTS = "body.1.weight", "texture.last.1.weight", "texture.from_fills.weight"


def start_from(parts: dict[str, nn.Module], folder: Path) -> None:
    """The bundle may be narrower than the recipe's network. Parts that it lacks keep their random weights."""
    bundle = Bundle.load(folder)
    if bundle.kind != "fusion":
        raise ModelError(f"{folder}: a {bundle.kind} model, where a fusion is needed")
    learnt = from_bundle(bundle).state_dict()
    for name, weights in parts["fusion"].state_dict().items():
        if name in learnt and not name.startswith(FusionNetwork.TRAINING_ONLY):
            if any(given > own for given, own in zip(learnt[name].shape, weights.shape, strict=True)):
                raise ModelError(f"{folder}: this fusion is wider than the recipe's")
            _fill_first_channels(weights, learnt[name])
        elif name.endswith(SCALES_OF_ADDED_PARTS):
            weights.mul_(FAINT)

    context = folder.parent / "context" if bundle.is_shipped else folder / "context"
    if "head" in parts and "context" in bundle.built_on:
        head = Bundle.load(context).weights()
        parts["head"].load_state_dict(
            {name: torch.from_numpy(head[f"head.{name}"]) for name in parts["head"].state_dict()}
        )


def _fill_first_channels(weights: Tensor, learnt: Tensor) -> None:
    if weights.dim() > 1:
        weights[: len(learnt)] *= FAINT
    weights[tuple(map(slice, learnt.shape))] = learnt
