"""Outlines the objects in a photo with Segment Anything (Kirillov et al., 2023), so that they can be cut out."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from transformers import SamModel

from pyforensics.colour import IMAGENET_DEVIATION, IMAGENET_MEAN
from pyforensics.training.segments import LEVELS_A_LOGIT

TOKEN = 16  # pixels
LONG_SIDE, SHORT_SIDE = 42, 28  # tokens: whole attention windows, at a third of the cost of the model's own 64 x 64
PROMPTS = [  # (x, y) as shares of the sides: a lattice, and more points in the middle, where subjects stand
    *((x, y) for x in (0.14, 0.38, 0.62, 0.86) for y in (0.14, 0.48, 0.8)),
    *((0.5, y) for y in (0.3, 0.55)),
    *((x, 0.62) for x in (0.27, 0.73)),
]
MIN_PREDICTED_IOU, MIN_STABILITY, MAX_OVERLAP = 0.8, 0.85, 0.7
MIN_AREA, MAX_AREA = 0.004, 0.7


class Segmenter:
    """`folder` holds `facebook/sam-vit-base` as its hub has it."""

    def __init__(self, folder: Path, bfloat16: bool = False) -> None:
        self._precision = torch.bfloat16 if bfloat16 else torch.float32
        self._model = SamModel.from_pretrained(folder, local_files_only=True).eval()
        self._model.vision_encoder.to(self._precision)
        self._global_attention = [
            (layer.attn, layer.attn.rel_pos_h.data, layer.attn.rel_pos_w.data)
            for layer in self._model.vision_encoder.layers
            if not layer.window_size
        ]

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """int8 (segments, rows, columns) of logits, each stretched over the whole photo."""
        rows, columns = (LONG_SIDE, SHORT_SIDE) if pixels.shape[0] > pixels.shape[1] else (SHORT_SIDE, LONG_SIDE)
        small = cv2.resize(pixels, (columns * TOKEN, rows * TOKEN), interpolation=cv2.INTER_AREA)
        embedding = self._embed(torch.from_numpy((small - IMAGENET_MEAN) / IMAGENET_DEVIATION))
        points = torch.tensor(PROMPTS) * torch.tensor([columns, rows]) * TOKEN
        labels = torch.ones(1, len(PROMPTS), 1, dtype=torch.int)
        sparse, dense = self._model.prompt_encoder(points[None, :, None], labels, None, None)
        positions = self._model.get_image_wide_positional_embeddings()[..., :rows, :columns]
        with torch.autocast("cpu", enabled=self._precision == torch.bfloat16):
            logits, quality = self._model.mask_decoder(embedding, positions, sparse, dense[..., :rows, :columns], True)
        kept = _distinct(logits[0].flatten(0, 1).float(), quality.flatten().float())
        return (kept * LEVELS_A_LOGIT).round().clamp(-127, 127).to(torch.int8).numpy()

    def _embed(self, pixels: Tensor) -> Tensor:
        """The picture takes the top left of the model's canvas, and the empty rest is not computed."""
        encoder = self._model.vision_encoder
        tokens = encoder.patch_embed.projection(pixels.permute(2, 0, 1)[None].to(self._precision)).permute(0, 2, 3, 1)
        rows, columns = tokens.shape[1:3]
        for attention, down, across in self._global_attention:
            middle = len(down) // 2
            attention.rel_pos_h.data = down[middle - rows + 1 : middle + rows]
            attention.rel_pos_w.data = across[middle - columns + 1 : middle + columns]
        tokens = tokens + encoder.pos_embed[:, :rows, :columns]
        for layer in encoder.layers:
            tokens = layer(tokens)
        return encoder.neck(tokens).float()


def _distinct(logits: Tensor, quality: Tensor) -> Tensor:
    """The confident masks, without near repeats."""
    masks = (logits > 0).flatten(1).float()
    areas = masks.sum(dim=1)
    stability = (logits > 1).sum(dim=(1, 2)) / (logits > -1).sum(dim=(1, 2)).clamp(min=1)
    shares = areas / masks.shape[1]
    good = (quality > MIN_PREDICTED_IOU) & (stability > MIN_STABILITY) & (shares > MIN_AREA) & (shares < MAX_AREA)
    common = masks @ masks.T
    overlap = common / (areas[:, None] + areas - common).clamp(min=1)
    kept: list[int] = []
    for index in quality.argsort(descending=True).tolist():
        if good[index] and all(overlap[index, other] < MAX_OVERLAP for other in kept):
            kept.append(index)
    return logits[kept]
