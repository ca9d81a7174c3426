"""From views along an outline to the logit that it was cut by an editor, and is no natural edge or drawn mark."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyforensics.layers import convolution, dense

FAINT, STRONG = 3.0, 24.0  # grey levels: a difference that noise makes, and one that an edge makes
SPREAD = 48.0  # grey levels
VIEW_FEATURES = 48  # for each of four bands, from the inside outwards


def _planes(view: Tensor) -> Tensor:
    """Green and two colour differences, less the view's mean, and their residuals at two gains."""
    red, green, blue = view.split(1, dim=1)
    colours = torch.cat([green, red - green, blue - green], dim=1)
    colours = colours - colours.mean(dim=(2, 3), keepdim=True)
    mean = functional.conv2d(colours, colours.new_full((3, 1, 3, 3), 1 / 9), groups=3)
    colours = colours[:, :, 1:-1, 1:-1]
    residuals = colours - mean
    return torch.cat([colours / SPREAD, torch.tanh(residuals / FAINT), residuals[:, :2] / STRONG], dim=1)


class ViewNetwork(nn.Module):
    """Features of one kind of view, from (sites, RGB, side, side)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(8, width, 4, 2, 2, bias=False), nn.BatchNorm2d(width), nn.ReLU(True))
        self.second = convolution(width, 2 * width, 3, 2)
        self.detail = convolution(2 * width, 2 * width, relu=False)
        self.third = nn.Sequential(convolution(2 * width, 64, 3, 2), convolution(64, VIEW_FEATURES, 1))

    def forward(self, view: Tensor) -> Tensor:
        """Pooled along the outline only, since the left is the inside."""
        x = self.second(self.first(_planes(view)))
        return self.third(functional.relu(x + self.detail(x))).mean(dim=2).flatten(1)


class OutlineNetwork(nn.Module):
    TRAINING_ONLY = ("site_logit",)

    def __init__(self, width: int = 24, features: int = 128) -> None:
        super().__init__()
        self.close, self.wide = ViewNetwork(width), ViewNetwork(width)
        self.site = nn.Sequential(dense(2 * 4 * VIEW_FEATURES + 1, features), dense(features, features))
        self.site_logit = nn.Linear(features, 1)
        self.whole = nn.Sequential(nn.Linear(features, features), nn.ReLU(), nn.Linear(features, 1))

    def site_features(self, views: Tensor, log_cell: Tensor) -> Tensor:
        """From (sites, 2, side, side, RGB) grey levels, and (sites, 1)."""
        close, wide = (view.permute(0, 3, 1, 2) for view in views.unbind(1))
        return self.site(torch.cat([self.close(close), self.wide(wide), log_cell], dim=1))

    def outline_logits(self, features: Tensor) -> Tensor:
        """From (outlines, sites, features)."""
        return self.whole(features.mean(dim=1))

    def forward(self, views: Tensor, log_cell: Tensor) -> Tensor:
        return self.outline_logits(self.site_features(views, log_cell)[None])


ARCHITECTURES = {"outline": OutlineNetwork}
