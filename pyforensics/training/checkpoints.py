"""Checkpoints: a run's weights, and the description of each bundle that can be exported from them."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from pyforensics.errors import ModelError
from pyforensics.models.bundle import Shape
from pyforensics.models.migration import migrated_manifest, migrated_network, migrated_weights
from pyforensics.stored import check_version, replacing

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Part:
    """One bundle of a run. The fields are those of `Bundle`."""

    kind: str
    network: dict[str, Any]
    settings: dict[str, Any]
    inputs: dict[str, Shape]
    axes: dict[str, list[int]]
    output_names: list[str] = field(default_factory=lambda: ["output"])
    channels: dict[str, list[str]] = field(default_factory=dict)
    built_on: dict[str, str] = field(default_factory=dict)
    backbone: dict[str, str] | None = None
    prefix: str = ""  # of its tensors' names among the run's weights


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise ModelError(f"{path}: cannot read this checkpoint ({str(error).splitlines()[:1]})") from error
    return _migrated(check_version(content, path, "checkpoint", FORMAT_VERSION))


def save_checkpoint(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        torch.save({"format_version": FORMAT_VERSION} | content, file)


def _migrated(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held one network, described as its bundles of that format were."""
    if content["format_version"] > 1:
        return content
    recipe = content["recipe"] | {"network": migrated_network(content["recipe"]["network"]), "bfloat16": False}
    content = content | {"weights": migrated_weights(content["weights"]), "recipe": recipe}
    if "settings" in content:  # it was validated
        manifest = migrated_manifest(content | {"network": recipe["network"], "output": [], "sha256": ""})
        described = ("kind", "network", "settings", "inputs", "axes", "channels")
        content["parts"] = [{name: manifest[name] for name in described}]
    return content
