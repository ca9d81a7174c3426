"""The fusion's own look at the pixels of a small picture, whose cells are too few pixels for statistics to say much."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyforensics.layers import Block, convolution

FAINT, STRONG = 3.0, 32.0  # grey levels of a residual: that of noise, and that of an edge


def _halving(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, 2, size // 2 - 1, bias=False), nn.BatchNorm2d(outputs))


def _high_pass() -> Tensor:
    """Nine times what a 3x3 mean takes out of green and of the two colour differences: whole numbers, so that
    bfloat16 holds them exactly."""
    planes = torch.tensor([[0.0, 1, 0], [1, -1, 0], [0, -1, 1]])
    return planes[:, :, None, None] * torch.tensor([[-1.0, -1, -1], [-1, 8, -1], [-1, -1, -1]])


class Texture(nn.Module):
    """From (batch, 3, height, width) grey levels to features for each 8x8 pixels. It reads their residuals, where a
    seam or a decoder shows and the scene hardly does.

    A decoder's texture is faint, so `fill_blocks` look further around, and are also asked directly whether the pixels
    were generated.
    """

    def __init__(self, width: int, outputs: int, fill_blocks: int) -> None:
        super().__init__()
        self.high_pass = nn.Buffer(_high_pass())
        self.first = nn.Sequential(_halving(6, width, 4), nn.ReLU(inplace=True), convolution(width, width))
        self.second = nn.Sequential(_halving(width, 2 * width, 2), nn.ReLU(inplace=True))
        self.last = _halving(2 * width, outputs, 2)
        self.fill_blocks = fill_blocks
        if fill_blocks:
            blocks = (Block(width) for _ in range(fill_blocks))
            self.fills = nn.Sequential(_halving(2 * width, width, 2), nn.ReLU(inplace=True), *blocks)
            self.from_fills = nn.Conv2d(width, outputs, 1, bias=False)
            self.generated = nn.Conv2d(width, 1, 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor | None]:
        """The features; and for training, the logits that the pixels were generated."""
        residuals = functional.conv2d(functional.pad(pixels, (1, 1, 1, 1), "replicate"), self.high_pass)
        scaled = torch.cat([torch.tanh(residuals / (9 * FAINT)), residuals / (9 * STRONG)], dim=1)
        fine = self.second(self.first(scaled))
        if not self.fill_blocks:
            return self.last(fine), None
        fills = self.fills(fine)
        return self.last(fine) + self.from_fills(fills), self.generated(fills)
