"""The weights of the small networks that run in NumPy, which ship beside their code."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from pyforensics.errors import ModelError

Weights = Mapping[str, np.ndarray]


@cache
def read_weights(path: Path) -> Weights:
    try:
        with np.load(path) as stored:
            return dict(stored)
    except (OSError, ValueError) as error:
        raise ModelError(f"{path}: cannot read these weights ({error})") from error


def identity_with(version: int, path: Path) -> str:
    """That of a method whose findings depend on these weights."""
    return f"{version} {hashlib.sha256(path.read_bytes()).hexdigest()}"
