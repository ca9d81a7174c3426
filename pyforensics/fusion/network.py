"""From the cell statistics and the methods' features to the logits that a cell was pasted, and that it has a seam."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyforensics.fusion.texture import Texture
from pyforensics.layers import Block, convolution
from pyforensics.methods.statistics import STATISTICS

SHARED, PLANE = 5, 13  # the cell statistics: shared ones, then as many for luma and for chroma
CHANNELS = 44  # the statistics, SISL's and Comprint's features, and what is known of the cell


class Outputs(NamedTuple):
    """Logits. A seam is asked for apart from the pasted side, since it can be certain when the side is not."""

    pasted: Tensor  # that a cell is pasted, supposing that some are
    seam: Tensor  # that two sources meet, at a quarter of the grid's size
    first_guess: Tensor  # `pasted` after the first pass, at a quarter of the size
    local_seam: Tensor  # from the nearest cells alone, at half the size; trained, never used

    def on_grid(self) -> Tensor:
        return torch.cat([self.pasted, functional.interpolate(self.seam, scale_factor=4.0)], dim=1)


def _enlarged(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


def _halved(x: Tensor) -> Tensor:
    """The mean of each 2x2 cells. ONNX Runtime pools an odd number of channels four times more slowly."""
    return functional.interpolate(x, scale_factor=0.5, mode="bilinear")


def _weighted_mean(x: Tensor, weights: Tensor) -> Tensor:
    return (x * weights).mean(dim=(2, 3), keepdim=True) / (weights.mean(dim=(2, 3), keepdim=True) + 1e-4)


class Hourglass(nn.Module):
    """Halves the grid once for each further width, lets the coarsest cells attend to each other, and comes back."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        outer, inner = widths[:2]
        self.down = nn.Sequential(convolution(outer, inner, 3, 2), Block(inner))
        self.middle = Hourglass(widths[1:]) if len(widths) > 2 else Attention(inner)
        self.up = convolution(inner, outer, 1, relu=False)
        self.merge = Block(outer)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(x + _enlarged(self.up(self.middle(self.down(x)))))


class Attention(nn.Module):
    HEADS = 2

    def __init__(self, width: int) -> None:
        super().__init__()
        self.parts = convolution(width, 3 * width, 1, relu=False)
        self.out = convolution(width, width, 1)
        self.block = Block(width)

    def forward(self, x: Tensor) -> Tensor:
        size = x.shape[1] // self.HEADS
        queries, keys, values = self.parts(x).flatten(2).unflatten(1, (3, self.HEADS, size)).unbind(1)
        shares = (queries.transpose(2, 3) @ keys / size**0.5).softmax(dim=3)
        return self.block(x + self.out((values @ shares.transpose(2, 3)).reshape(x.shape)))


class FusionNetwork(nn.Module):
    """Two passes. The first compares each cell with the whole image; the second with the background and the pasted
    part as the first outlined them. The grid's sides must be multiples of 16.

    The last `context` input channels are coarse, and join at half the size. Scaled inputs are clamped to `limit`.
    `texture` is the width of the branch that reads a small picture's pixels, and `fill_blocks` the depth of its part
    that looks for a generative model's texture.
    """

    TRAINING_ONLY = ("local_seam", "texture.generated")

    def __init__(
        self,
        fine: int = 24,
        widths: tuple[int, ...] = (32, 48, 64, 96),
        features: int = 16,
        context: int = 0,
        limit: float = 12,
        local_blocks: int = 0,
        texture: int = 0,
        fill_blocks: int = 0,
    ) -> None:
        super().__init__()
        half, quarter = widths[:2]
        self.context, self.limit = context, limit
        self.cells = convolution(CHANNELS, fine, 1)
        self.halve = nn.Sequential(
            nn.Conv2d(fine, half, 4, 2, 1, bias=False),
            nn.BatchNorm2d(half),
            nn.ReLU(inplace=True),
            convolution(half, half, 1),
            *(Block(half) for _ in range(local_blocks)),
        )
        self.local_seam = nn.Conv2d(half, 1, 1)
        self.features = convolution(half, features, 1, relu=False)
        self.against_all = convolution(features, half, 1, relu=False)
        self.quarter = nn.Sequential(convolution(half, quarter, 3, 2), Block(quarter))
        self.first_look = Hourglass(list(widths[1:]))
        self.first_guess = nn.Conv2d(quarter, 1, 1)
        self.group_features = convolution(quarter, features, 1, relu=False)
        self.against_groups = convolution(3 * features, quarter, 1, relu=False)
        self.second_look = Hourglass([quarter, quarter, widths[2]])
        self.seam = nn.Conv2d(quarter, 1, 1)
        self.to_half = convolution(quarter, half, 1, relu=False)
        self.half_block = Block(half)
        self.to_fine = nn.Conv2d(half, 9, 1)
        self.fine_detail = nn.Conv2d(fine, 8, 1)
        self.last = nn.Conv2d(8, 1, 1)
        if texture:
            self.texture = Texture(texture, half, fill_blocks)
        if context:
            self.context_to_half = nn.Conv2d(context, half, 1, bias=False)
            self.context_to_quarter = nn.Conv2d(context, quarter, 1, bias=False)

    @staticmethod
    def scaled(inputs: Tensor) -> Tensor:
        """The part without weights: logarithms of energies, and products divided by the energies they came from."""
        shared, *planes, rest = inputs.split([SHARED, PLANE, PLANE, CHANNELS - len(STATISTICS)], dim=1)
        luma, colour, clipped, noise_product = shared.split([1, 2, 1, 1], dim=1)
        luma_residual, chroma_residual = (plane[:, 4:5] for plane in planes)
        parts = [luma / 64 - 2, colour / 32, clipped, noise_product / (luma_residual * chroma_residual + 0.5)]
        for plane in planes:
            means, energy, products, maxima = plane.split([7, 1, 2, 3], dim=1)
            parts += [(means + 0.1).log(), (energy + 0.1).log(), products / (energy + 0.1), (maxima + 1).log()]
        return torch.cat([*parts, rest], dim=1)

    def outputs(self, scaled: Tensor, context: Tensor | None, texture: Tensor | None) -> Outputs:
        """`context` and `texture` are at half the grid's size."""
        fine = self.cells(scaled)
        half = self.halve[:2](fine)
        half = self.halve[2:](half if texture is None else half + texture)
        local_seam, features = self.local_seam(half), self.features(half)
        half = half + self.against_all((features - features.mean(dim=(2, 3), keepdim=True)).abs())
        if context is not None:
            half = half + self.context_to_half(context)
        half = functional.relu(half)
        quarter = self.quarter(half)
        if context is not None:
            quarter = quarter + self.context_to_quarter(_halved(context))
        first = self.first_look(quarter)
        guess = self.first_guess(first)

        features = self.group_features(quarter) + functional.avg_pool2d(features, 2)
        background = _weighted_mean(features, torch.sigmoid(-guess))
        pasted = _weighted_mean(features, torch.sigmoid(guess))
        gaps = [features - background, features - pasted, (background - pasted).expand_as(features)]
        second = self.second_look(first + self.against_groups(torch.cat(gaps, dim=1).abs()))

        half = self.half_block(half + _enlarged(self.to_half(second)))
        coarse = functional.interpolate(self.to_fine(half), scale_factor=2.0, mode="bilinear")
        detail = self.last(functional.relu(coarse[:, 1:] + self.fine_detail(fine)))
        return Outputs(coarse[:, :1] + detail, self.seam(second), guess, local_seam)

    def forward(self, inputs: Tensor, pixels: Tensor | None = None) -> Tensor:
        """`pixels` of any size that are all 0 stand for none, since an exported graph takes every input."""
        context = _halved(inputs[:, CHANNELS:]) if self.context else None
        texture = None
        if pixels is not None:
            is_given = pixels.amax(dim=(1, 2, 3), keepdim=True).sign()
            features, _ = self.texture(pixels)
            texture = functional.interpolate(features * is_given, [side // 2 for side in inputs.shape[2:]])
        scaled = self.scaled(inputs[:, :CHANNELS]).clamp(-self.limit, self.limit)
        return self.outputs(scaled, context, texture).on_grid()


ARCHITECTURES = {"fusion": FusionNetwork}
