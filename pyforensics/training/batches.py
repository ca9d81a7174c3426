"""A batch of the fusion's examples on the training device, and the random changes that it goes through."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyforensics.layers import LEVELS_A_UNIT
from pyforensics.training.examples import Example

CONTEXT_SHARE = 0.4  # of a batch; with more, the context network learns the photos by heart
MISSING_SHARE = 0.07  # for each method, and for the pixels, so that the fusion works without any of them


class Batch(NamedTuple):
    """Arrays are (examples, rows, columns, channels), as stored."""

    cells: Tensor
    pixels: Tensor  # of the small pictures,
    small: Tensor  # which have these places in the batch
    reduced: Tensor  # of the first examples, which get context

    @classmethod
    def of(cls, examples: Sequence[Example], tensor: Callable[[np.ndarray], Tensor], share: float) -> Batch:
        def stacked(arrays: list[np.ndarray]) -> Tensor:
            return tensor(np.stack(arrays) if arrays else np.empty((0, 1, 1, 3), np.uint8))

        small = [place for place, example in enumerate(examples) if example.pixels.size]
        return cls(
            stacked([example.cells for example in examples]),
            stacked([examples[place].pixels for place in small]),
            tensor(np.array(small, np.int64)),
            stacked([example.reduced for example in examples[: math.ceil(share * len(examples))]]),
        )

    @property
    def inputs(self) -> Tensor:
        return self.cells[..., :-1].permute(0, 3, 1, 2) / LEVELS_A_UNIT

    @property
    def edited(self) -> Tensor:
        return self.cells[:, None, :, :, -1] / LEVELS_A_UNIT

    def flipped(self, flags: Tensor, axis: int, with_reduced: bool) -> Batch:
        cells, pixels = flipped(self.cells, flags, axis), flipped(self.pixels, flags[self.small], axis)
        return Batch(cells, pixels, self.small, flipped(self.reduced, flags, axis) if with_reduced else self.reduced)


def flipped(values: Tensor, flags: Tensor, axis: int) -> Tensor:
    return torch.where(flags[: len(values), None, None, None], values.flip(axis), values)


def at_random(like: Tensor, share: float) -> Tensor:
    """A flag for each example."""
    return torch.rand(len(like), device=like.device) < share


def sometimes_missing(maps: Tensor) -> Tensor:
    return maps * ~at_random(maps, MISSING_SHARE)[:, None, None, None]


def with_turned_colours(inputs: Tensor) -> Tensor:
    """Scales the cells' brightness and mixes their hues, so that scenes cannot be learnt by heart."""

    def normal(deviation: float, channels: int = 1) -> Tensor:
        return torch.randn(len(inputs), channels, 1, 1, device=inputs.device) * deviation

    luma, hues, rest = inputs[:, :1], inputs[:, 1:3], inputs[:, 3:]
    hues = (hues * (1 + normal(0.3, 2)) + hues.flip(1) * normal(0.3, 2)) * normal(1).sign()
    colours = torch.cat([luma * normal(0.13).exp(), hues], dim=1) + normal(0.2, 3)
    return torch.cat([colours, rest], dim=1).contiguous(memory_format=torch.channels_last)


def regraded(pictures: Tensor) -> Tensor:
    """Float grey levels with another exposure, white balance and saturation, for the same reason."""

    def factor(deviation: float, channels: int = 1) -> Tensor:
        return (torch.randn(len(pictures), 1, 1, channels, device=pictures.device) * deviation).exp()

    levels = pictures.float()
    grey = levels.mean(dim=3, keepdim=True)
    return ((grey + (levels - grey) * factor(0.2)) * factor(0.1) * factor(0.04, 3)).clamp(0, 255)
