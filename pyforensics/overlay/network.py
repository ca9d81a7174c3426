"""From the view of an area to the logit that it is an overlay, and no part of a photo."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyforensics.layers import Block, convolution


def _planes(views: Tensor) -> Tensor:
    """The colours, the area, and the colours' detail. Ink and blur have none, which the logarithm brings out."""
    red, green, blue, area = views.permute(0, 3, 1, 2).split(1, dim=1)
    colours = torch.cat([green - 128, red - green, blue - green], dim=1)
    detail = colours - functional.avg_pool2d(colours, 3, 1, 1, count_include_pad=False)
    energy = (detail.abs() + 0.3).log()
    return torch.cat([colours / 64, area / 128 - 1, torch.tanh(detail[:, :1] / 8), energy], dim=1)


class OverlayNetwork(nn.Module):
    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(8, width, 4, 2, 1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            convolution(width, 2 * width, 3, 2),
            Block(2 * width),
            convolution(2 * width, 3 * width, 3, 2),
            Block(3 * width),
            convolution(3 * width, 4 * width, 3, 2),
            Block(4 * width),
        )
        self.logit = nn.Linear(4 * width, 1)

    def forward(self, views: Tensor) -> Tensor:
        """From (areas, side, side, 4) grey levels."""
        planes = _planes(views).contiguous(memory_format=torch.channels_last)
        return self.logit(self.body(planes).mean(dim=(2, 3)))


ARCHITECTURES = {"overlay": OverlayNetwork}
