"""The first blocks of DINOv2-small, frozen, and the head that we train on them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyforensics.colour import IMAGENET_DEVIATION, IMAGENET_MEAN
from pyforensics.layers import INPUT_LIMIT
from pyforensics.methods.context.method import FEATURES, TOKEN

BACKBONE = {
    "repository": "facebook/dinov2-small",
    "revision": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "file": "model.safetensors",
    "sha256": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
}
WIDTH, HEADS, TRAINED_SIDE = 384, 6, 37  # the backbone's channels, attention heads, and tokens a side
READ_BLOCKS = (4, 8)  # 12 found no more, and 4 alone far less
BACKBONE_FEATURES = WIDTH * len(READ_BLOCKS)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    queries, keys, values = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in (queries, keys, values))
    # Written out, since the fused call is slower on a CPU in bfloat16, and exports with needless guards.
    shares = (queries * queries.shape[3] ** -0.5 @ keys.transpose(2, 3)).softmax(dim=3)
    return (shares @ values).transpose(1, 2).flatten(2)


def _bicubic_weights(length: int, device: torch.device) -> Tensor:
    """The matrix that stretches a side of the trained positions to `length`. ONNX Runtime takes 16 ms to resize all
    their channels itself."""
    identity = torch.eye(TRAINED_SIDE, device=device)[None, None]
    return functional.interpolate(identity, (length, TRAINED_SIDE), mode="bicubic")[0, 0]


def _group(**parts: nn.Module | nn.Parameter) -> nn.Module:
    """Holds parts under the names that the published weights have."""
    group = nn.Module()
    for name, part in parts.items():
        setattr(group, name, part)
    return group


class BackboneBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        projections = _group(**{name: nn.Linear(WIDTH, WIDTH) for name in ("query", "key", "value")})
        self.attention: Any = _group(attention=projections, output=_group(dense=nn.Linear(WIDTH, WIDTH)))
        self.mlp: Any = _group(fc1=nn.Linear(WIDTH, 4 * WIDTH), fc2=nn.Linear(4 * WIDTH, WIDTH))
        self.layer_scale1: Any = _group(lambda1=nn.Parameter(torch.empty(WIDTH)))
        self.layer_scale2: Any = _group(lambda1=nn.Parameter(torch.empty(WIDTH)))

    def forward(self, x: Tensor) -> Tensor:
        normed, project = self.norm1(x), self.attention.attention
        attended = _attend(project.query(normed), project.key(normed), project.value(normed), HEADS)
        x = x + self.attention.output.dense(attended) * self.layer_scale1.lambda1
        return x + self.mlp.fc2(functional.gelu(self.mlp.fc1(self.norm2(x)))) * self.layer_scale2.lambda1


class Backbone(nn.Module):
    """From (batch, rows, columns, each token's pixels) to (batch, rows, columns, BACKBONE_FEATURES)."""

    def __init__(self) -> None:
        super().__init__()
        self.embeddings: Any = _group(
            cls_token=nn.Parameter(torch.empty(1, 1, WIDTH)),
            position_embeddings=nn.Parameter(torch.empty(1, 1 + TRAINED_SIDE**2, WIDTH)),
            patch_embeddings=_group(projection=nn.Conv2d(3, WIDTH, TOKEN, TOKEN)),
        )
        self.encoder: Any = _group(layer=nn.ModuleList(BackboneBlock() for _ in range(max(READ_BLOCKS))))

    def forward(self, tokens: Tensor) -> Tensor:
        batch, rows, columns = tokens.shape[:3]
        colours = zip(tokens.chunk(3, dim=3), IMAGENET_MEAN.tolist(), IMAGENET_DEVIATION.tolist(), strict=True)
        levels = torch.cat([(plane - mean) / deviation for plane, mean, deviation in colours], dim=3)
        projection, positions = self.embeddings.patch_embeddings.projection, self.embeddings.position_embeddings
        x = functional.linear(levels.flatten(1, 2), projection.weight.flatten(1), projection.bias)
        down = _bicubic_weights(rows, x.device) @ positions[0, 1:].reshape(TRAINED_SIDE, -1)
        x = x + (_bicubic_weights(columns, x.device) @ down.unflatten(1, (TRAINED_SIDE, WIDTH))).flatten(0, 1)
        x = torch.cat([(self.embeddings.cls_token + positions[:, :1]).expand(batch, -1, -1), x], dim=1)
        read = []
        for number, block in enumerate(self.encoder.layer, 1):
            x = block(x)
            if number in READ_BLOCKS:
                read.append(functional.layer_norm(x[:, 1:], (WIDTH,)))
        return torch.cat(read, dim=2).clamp(-INPUT_LIMIT, INPUT_LIMIT).unflatten(1, (rows, columns))


class HeadBlock(nn.Module):
    """Each token is compared with its neighbours, then perhaps with all others."""

    def __init__(self, width: int, attends: bool) -> None:
        super().__init__()
        self.neighbours = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.attention = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)) if attends else None
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.neighbours(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        if self.attention is not None:
            queries, keys, values = self.attention(x.flatten(1, 2)).chunk(3, dim=2)
            x = x + _attend(queries, keys, values, 2).reshape(x.shape)
        return x + self.mix(x)


class Head(nn.Module):
    """Features for the fusion, and the logit that a place was edited: each (batch, rows, columns, 2, 2, channels)."""

    def __init__(self, width: int = 128, blocks: int = 3) -> None:
        super().__init__()
        self.reduce = nn.Linear(BACKBONE_FEATURES, width)
        self.blocks = nn.Sequential(*(HeadBlock(width, attends=index == 1) for index in range(blocks)))
        self.norm = nn.LayerNorm(width)
        self.features = nn.Linear(width, 4 * FEATURES)
        self.logits = nn.Linear(width, 4)

    def forward(self, backbone_features: Tensor) -> tuple[Tensor, Tensor]:
        x = self.norm(self.blocks(self.reduce(backbone_features)))
        return self.features(x).unflatten(3, (2, 2, FEATURES)), self.logits(x).unflatten(3, (2, 2, 1))


class ContextNetwork(nn.Module):
    def __init__(self, **head: int) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.head = Head(**head)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(self.backbone(tokens))


ARCHITECTURES = {"dinov2": ContextNetwork}
